//! Assigns to variables, to tables of pointers and to shared memory.

use super::Walker;
use super::value::{SourceValue, either};
use crate::cuda::buffer::{Pin, UseKind};
use crate::cuda::syntax::{Expression, ExpressionKind, Operator};
use crate::cuda::term::Term;
use crate::cuda::types::Type;

impl Walker<'_> {
    pub(super) fn assignment(
        &mut self,
        operator: Option<Operator>,
        target: &Expression,
        value: Option<&Expression>,
    ) -> SourceValue {
        let (is_step, mut earlier_places) = (value.is_none(), Vec::new());
        let value = value.map_or(SourceValue::Number(Term::literal(1)), |value| self.value(value));
        let value = match operator {
            None => value,
            Some(operator) => {
                let before = self.expression(target);
                if let SourceValue::Object(places) = &before {
                    self.lose(&value);
                    self.access(places, &UseKind::Read);
                    self.access(places, &UseKind::Write);
                    return SourceValue::unknown();
                }
                if is_step {
                    earlier_places = before.places().to_vec();
                }
                let after = self.combine(operator, before, value);
                if self.variable_named(&target.form).is_none() {
                    self.lose(&after);
                    self.forget_assigned(target);
                    return SourceValue::unknown();
                }
                after
            }
        };
        // `p++` gives the address from before, and `++p` the new one.
        let result = match &value {
            SourceValue::Pointer(places) => SourceValue::Pointer(either(earlier_places, places.clone())),
            _ => SourceValue::unknown(),
        };
        self.store(target, value);
        result
    }

    pub(super) fn store(&mut self, target: &Expression, value: SourceValue) {
        let is_local =
            |walker: &Self, variable: &usize| !matches!(walker.variables[*variable].value, SourceValue::Object(_));
        if let Some(variable) = self.variable_named(&target.form).filter(|variable| is_local(self, variable)) {
            self.read_names.extend(target.tokens.range());
            let value = self.convert(value, &self.variables[variable].variable_type.clone(), target.tokens);
            return self.assign(variable, value);
        }
        if let ExpressionKind::Subscript(parts) = &target.form
            && let Some(table) = self.variable_named(&parts[0].form)
            && matches!(&self.variables[table].variable_type, Type::Array(element, _) if matches!(**element, Type::Pointer(_)))
        {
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

    /// For the target of an assignment that is neither a variable nor in shared memory.
    pub(super) fn forget_assigned(&mut self, target: &Expression) {
        match &target.form {
            ExpressionKind::Member { .. } => self.forget_owner(&target.form),
            ExpressionKind::Subscript(_) | ExpressionKind::Unary(..) => {}
            // A conditional or a call may stand for any variable that it mentions.
            _ => drop(self.skip(target.tokens)),
        }
    }

    pub(super) fn assign(&mut self, variable: usize, mut value: SourceValue) {
        if !self.variables[variable].left_with.is_empty() {
            value = self.join(value, SourceValue::Pointer(self.variables[variable].left_with.clone()), None);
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
        self.journal.push((variable, before));
    }
}
