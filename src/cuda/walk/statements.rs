//! Walks statements, and joins what the sides of a branch do to the variables.
//!
//! Code that may not run is walked by [`Walker::perhaps`]. Afterwards each variable that it assigned holds a choice
//! between its new value and its old one.

use super::value::{SourceValue, Variable, VariableChange, either};
use super::{ReturnedValue, Walker};
use crate::cuda::buffer::Pin;
use crate::cuda::operator::Operator;
use crate::cuda::preprocessor::{NOT_COMPILED, TokenRange};
use crate::cuda::syntax::{Expression, ExpressionKind, Statement, StatementKind, Storage};
use crate::cuda::term::Term;

impl Walker<'_> {
    /// Walks a statement. Past the limit on depth or work, it assumes the worst of the statement instead.
    pub(super) fn statement(&mut self, statement: &Statement) {
        self.move_to(statement.tokens);
        if !self.is_probe_run && self.has_conditional_head(statement) {
            self.conditional_head.get_or_insert(statement.tokens);
        }
        if self.deeper(|walker| walker.perform(statement)).is_none() {
            self.skip(statement.tokens);
            self.note_unread_jumps(statement.tokens);
        }
    }

    /// Sets the statement that uses are attributed to from here on.
    pub(super) fn move_to(&mut self, statement: TokenRange) {
        self.statements.pop();
        self.statements.push(statement);
    }

    /// Walks a statement according to its kind, once [`Self::statement`] has checked the limits.
    fn perform(&mut self, Statement { tokens, kind: action }: &Statement) {
        match action {
            StatementKind::Block(statements) => self.in_block(|walker| walker.block(statements, *tokens)),
            StatementKind::Declare(declarators) => {
                for declarator in declarators {
                    self.declare(declarator);
                }
            }
            StatementKind::Evaluate(expression) => {
                self.expression(expression);
            }
            StatementKind::If { condition, then, otherwise } => self.branch(condition, then, otherwise.as_deref()),
            StatementKind::Loop(parts) => {
                self.loops.push(tokens.start);
                self.in_block(|walker| walker.repeat(parts, *tokens));
                self.loops.pop();
            }
            StatementKind::Switch { value, cases } => {
                self.number(value);
                for case in cases {
                    self.perhaps(None, |walker| walker.statement(case));
                }
            }
            StatementKind::Return(value) => self.return_statement(value.as_ref()),
            StatementKind::Leave => self.note_jump(),
            StatementKind::Opaque => {
                self.skip(*tokens);
                self.note_unread_jumps(*tokens);
            }
            StatementKind::Faulty => {
                self.skip_declaration(*tokens);
                self.note_unread_jumps(*tokens);
            }
        }
    }

    /// Walks the statements of a block. A statement under an `#if` inside the block is walked as code that may not run.
    /// A declaration is exempt, because its name must stay in scope. Each mention of that name is checked instead.
    fn block(&mut self, statements: &[Statement], block: TokenRange) {
        for statement in statements {
            let is_conditional = self.text.may_lack(statement.tokens, block);
            if is_conditional && !matches!(statement.kind, StatementKind::Declare(_) | StatementKind::Faulty) {
                self.perhaps(None, |walker| walker.statement(statement));
            } else {
                self.statement(statement);
            }
        }
    }

    fn return_statement(&mut self, value: Option<&Expression>) {
        if let Some(value) = value {
            let returns_reference = self.current_call().is_some_and(|call| call.function.returns_reference);
            let value = if returns_reference { self.expression(value) } else { self.value(value) };
            self.returned.push(ReturnedValue { value, guards: self.guards.clone() });
        }
        // Nothing runs after the kernel's own `return`, so the variables do not matter there.
        if !self.is_in_kernel() {
            self.note_jump();
        }
    }

    /// Notes where each pointer in sight points at a `break`, `continue` or `return`, since the jump may skip its later
    /// assignments.
    pub(super) fn note_jump(&mut self) {
        for &(_, variable) in &self.scope {
            let Variable { value, places_at_jumps, .. } = &mut self.variables[variable];
            if let SourceValue::Pointer(places) = value {
                *places_at_jumps = either(std::mem::take(places_at_jumps), places.clone());
            }
        }
    }

    /// Whether some build compiles a part of an `if`, loop or `switch` without its head, or with another head. The head
    /// is the keyword with the brackets after it.
    fn has_conditional_head(&self, Statement { tokens, kind: action }: &Statement) -> bool {
        let bodies = match action {
            StatementKind::If { then, otherwise, .. } => std::iter::once(&**then).chain(otherwise.as_deref()).collect(),
            StatementKind::Loop(parts) => vec![&parts.body],
            StatementKind::Switch { .. } => Vec::new(),
            _ => return false,
        };
        let is_cut_off = |body: &&Statement| {
            let start = TokenRange { start: body.tokens.start, end: body.tokens.start };
            self.text.is_split_by_condition(start) || self.text.may_lack(body.tokens, *tokens)
        };
        tokens.range().any(|position| self.text.may_lack(*tokens, TokenRange::single(position)))
            || bodies.iter().any(is_cut_off)
    }

    /// Runs `walk` in a block of its own, whose variables and guards end with it.
    fn in_block<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let (names, guards) = (self.scope.len(), self.guards.len());
        self.open_blocks += 1;
        let result = walk(self);
        self.open_blocks -= 1;
        self.scope.truncate(names);
        self.guards.truncate(guards);
        result
    }

    /// Walks an `if`, which may be the one that the preprocessor has put around uncompiled statements.
    fn branch(&mut self, condition: &Expression, then: &Statement, otherwise: Option<&Statement>) {
        self.move_to(condition.tokens);
        if self.text.words(condition.tokens).any(|word| word == NOT_COMPILED) {
            self.perhaps(None, |walker| walker.uncompiled_block(then));
            return self.hide_declared(then);
        }
        let names = self.scope.len();
        // The condition may declare a variable, as in `if (int i = f(); i < n)`.
        if is_opaque(condition) {
            self.skip_declaration(condition.tokens);
        }
        let test = self.condition(condition);
        let opposite = test.with_number(Operator::Equal, 0);
        self.perhaps(Some(&test), |walker| walker.statement(then));
        if let Some(otherwise) = otherwise {
            self.perhaps(Some(&opposite), |walker| walker.statement(otherwise));
        }
        self.scope.truncate(names);
        // After `if (test) return;`, the rest of the block runs only where the test failed.
        if leaves(then) && !self.text.is_split_by_condition(then.tokens) {
            self.guards.push(opposite);
        }
    }

    /// Walks statements that this build leaves out. In a build that has them, what they declare lives on after them,
    /// where the walk does not see it. So their pointers are pinned, and their shared variables noted.
    fn uncompiled_block(&mut self, block: &Statement) {
        let StatementKind::Block(statements) = &block.kind else { return self.statement(block) };
        for statement in statements {
            self.statement(statement);
            let StatementKind::Declare(declarators) = &statement.kind else { continue };
            for declarator in declarators {
                if matches!(declarator.storage, Storage::Shared | Storage::Dynamic) {
                    self.not_compiled.push((declarator.name.clone(), declarator.statement));
                } else if let Some(variable) = self.local(&declarator.name) {
                    let value = self.variables[variable].value.clone();
                    self.pin(value.places(), Pin::NotCompiled);
                }
            }
        }
    }

    /// Marks each variable as overridable whose name the uncompiled statements in `block` declare again. In a build
    /// that has those statements, the name means the new variable.
    fn hide_declared(&mut self, block: &Statement) {
        let StatementKind::Block(statements) = &block.kind else { return };
        for statement in statements {
            let StatementKind::Declare(declarators) = &statement.kind else { continue };
            for declarator in declarators {
                let Some(outer) = self.local(&declarator.name) else { continue };
                self.let_escape(declarator.name_tokens);
                let value = self.overridden(self.variables[outer].value.clone(), &declarator.name);
                self.scope.push((declarator.name.clone(), self.variables.len()));
                self.variables.push(Variable { value, ..self.variables[outer].clone() });
            }
        }
    }

    /// Walks code that runs only where `test` holds, or, without a test, under an unknown condition. Afterwards, each
    /// variable that it assigned has a value that covers both the new one and the old.
    pub(super) fn perhaps<T>(&mut self, test: Option<&Term>, walk: impl FnOnce(&mut Self) -> T) -> T {
        let (result, changed) = self.changes(|walker| {
            walker.in_block(|walker| {
                walker.guards.push(test.cloned().unwrap_or_else(Term::unknown));
                walk(walker)
            })
        });
        self.join_changes(changed, test);
        result
    }

    /// Gives each changed variable its new value where `test` holds, and else the one from before.
    pub(super) fn join_changes(&mut self, changed: Vec<VariableChange>, test: Option<&Term>) {
        for VariableChange { variable, before } in changed {
            self.variables[variable].value = self.join(self.variables[variable].value.clone(), before, test);
        }
    }

    /// Runs `walk`, and returns its result with the variables that it has assigned, each with its old value. Variables
    /// that `walk` itself declares are left out.
    pub(super) fn changes<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> (T, Vec<VariableChange>) {
        let (entries, variables) = (self.journal.len(), self.variables.len());
        let result = walk(self);
        let mut changed: Vec<_> = self.journal.drain(entries..).filter(|change| change.variable < variables).collect();
        // The sort is stable, so the first assignment to each variable stays, which has the value from before the walk.
        changed.sort_by_key(|change| change.variable);
        changed.dedup_by_key(|change| change.variable);
        self.journal.extend(changed.iter().cloned());
        (result, changed)
    }
}

/// Whether the parser did not understand a condition, which may be in brackets.
fn is_opaque(condition: &Expression) -> bool {
    match &condition.kind {
        ExpressionKind::Bracketed(inner) => matches!(inner.kind, ExpressionKind::Opaque),
        kind => matches!(kind, ExpressionKind::Opaque),
    }
}

/// Whether a statement ends in a `return`, `break` or `continue`.
fn leaves(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Return(_) | StatementKind::Leave => true,
        StatementKind::Block(statements) => statements.last().is_some_and(leaves),
        _ => false,
    }
}
