//! Walks assignments: to variables, to *tables*, which are arrays of pointers, and to shared memory.
//!
//! Every assignment to a variable goes through [`Walker::assign`], which logs the old value in `Walker::journal`, so
//! that a branch or a loop can tell what it has changed. To *lose* a value is to pin the buffers that it points into,
//! and to *forget* a variable is to make it unknown (see `unseen.rs`).

use super::Walker;
use super::value::{SourceValue, VariableChange, VariableId, either};
use crate::cuda::buffer::{Pin, UseKind};
use crate::cuda::operator::Operator;
use crate::cuda::syntax::{Expression, ExpressionKind};
use crate::cuda::term::Term;

impl Walker<'_> {
    /// Walks `target = value` or `target operator= value`. Without a value, it is `++` or `--`.
    pub(super) fn assignment(
        &mut self,
        operator: Option<Operator>,
        target: &Expression,
        value: Option<&Expression>,
    ) -> SourceValue {
        let mut assigned = match value {
            Some(value) => self.value(value),
            None => SourceValue::Number(Term::literal(1)),
        };
        let mut earlier_places = Vec::new();
        if let Some(operator) = operator {
            let before = self.expression(target);
            if let SourceValue::Object(places) = &before {
                self.lose(&assigned);
                self.access(places, &UseKind::Read);
                self.access(places, &UseKind::Write);
                return SourceValue::unknown();
            }
            if value.is_none() {
                earlier_places = before.places().to_vec();
            }
            assigned = self.combine(operator, before, assigned);
            if self.variable_named(&target.kind).is_none() {
                self.lose(&assigned);
                self.forget_assigned(target);
                return SourceValue::unknown();
            }
        }
        // `p++` gives the address from before and `++p` the new one. The tree does not say which is written.
        let result = match &assigned {
            SourceValue::Pointer(places) => SourceValue::Pointer(either(earlier_places, places.clone())),
            _ => SourceValue::unknown(),
        };
        self.store(target, assigned);
        result
    }

    /// Stores a value in whatever `target` names. An address that is stored anywhere but in a variable or a table is
    /// lost.
    pub(super) fn store(&mut self, target: &Expression, value: SourceValue) {
        if let Some(variable) = self.private_variable_named(&target.kind) {
            self.read_names.extend(target.tokens.range());
            let value = self.convert(value, &self.variables[variable].variable_type.clone(), target.tokens);
            return self.assign(variable, value);
        }
        if let ExpressionKind::Subscript(parts) = &target.kind
            && let Some(table) = self.variable_named(&parts[0].kind)
            && self.variables[table].variable_type.is_pointer_table()
        {
            // The entries of a table are not told apart: each may be any pointer that was ever put in.
            self.read_names.extend(parts[0].tokens.range());
            self.number(&parts[1]);
            let entry = if let SourceValue::Pointer(places) = value { SourceValue::Table(places) } else { value };
            let all = self.join(self.variables[table].value.clone(), entry, None);
            return self.assign(table, all);
        }
        self.lose(&value);
        match self.expression(target) {
            SourceValue::Object(places) => self.access(&places, &UseKind::Write),
            other => {
                self.lose(&other);
                self.forget_assigned(target);
            }
        }
    }

    /// Forgets the variables that an assignment to `target` may have changed. The target is neither a variable's name
    /// nor in shared memory.
    pub(super) fn forget_assigned(&mut self, target: &Expression) {
        match &target.kind {
            ExpressionKind::Member { .. } => self.forget_owner(&target.kind),
            ExpressionKind::Subscript(_) | ExpressionKind::Unary(..) => {}
            // A conditional or a call may stand for any variable that it mentions.
            _ => {
                self.skip(target.tokens);
            }
        }
    }

    /// Gives a variable a new value. If unseen code may use the variable, an address in the value is pinned.
    pub(super) fn assign(&mut self, variable: VariableId, mut value: SourceValue) {
        // An earlier `break`, `continue` or `return` may have skipped this assignment, so the pointer may still be
        // where it was at that jump.
        if !self.variables[variable].places_at_jumps.is_empty() {
            value = self.join(value, SourceValue::Pointer(self.variables[variable].places_at_jumps.clone()), None);
        }
        if self.variables[variable].is_used_unseen {
            self.pin(value.places(), Pin::Overridable);
        } else if self.variables[variable].has_escaped {
            self.pin(value.places(), Pin::NotFollowed);
        }
        self.variables[variable].binding.note_assignment();
        self.note_holder(&self.variables[variable].binding.text.clone(), &value);
        let before = std::mem::replace(&mut self.variables[variable].value, value.clone());
        self.tie(&before, &value);
        self.journal.push(VariableChange { variable, before });
    }
}
