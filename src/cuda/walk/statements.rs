//! Walks statements, and joins what branches and loops do to the variables.

use std::sync::Arc;

use super::Walker;
use super::value::{SourceValue, Variable, either};
use crate::cuda::buffer::Pin;
use crate::cuda::preprocessor::{NOT_COMPILED, TokenRange};
use crate::cuda::syntax::{Expression, ExpressionKind, LoopStatement, Operator, Statement, StatementKind, Storage};
use crate::cuda::term::{LoopCounter, Term, TermKind};

/// Enough for pointers that trade places, or that move, to show all that they can be.
const POINTER_REHEARSALS: usize = 4;

impl Walker<'_> {
    pub(super) fn statement(&mut self, statement: &Statement) {
        self.at(statement.tokens);
        if !self.is_rehearsal && self.has_conditional_head(statement) {
            self.conditional_head.get_or_insert(statement.tokens);
        }
        if self.deeper(|walker| walker.perform(statement)).is_none() {
            self.skip(statement.tokens);
            self.note_unread_jumps(statement.tokens);
        }
    }

    fn at(&mut self, statement: TokenRange) {
        self.statements.pop();
        self.statements.push(statement);
    }

    fn perform(&mut self, Statement { tokens, action }: &Statement) {
        match action {
            StatementKind::Block(statements) => self.in_block(|walker| {
                for statement in statements {
                    let is_conditional = walker.text.may_lack(statement.tokens, *tokens);
                    if is_conditional && !matches!(statement.action, StatementKind::Declare(_) | StatementKind::Faulty)
                    {
                        walker.perhaps(None, |walker| walker.statement(statement));
                    } else {
                        walker.statement(statement);
                    }
                }
            }),
            StatementKind::Declare(declarators) => {
                for declarator in declarators {
                    self.declare(declarator);
                }
            }
            StatementKind::Evaluate(expression) => drop(self.expression(expression)),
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
            StatementKind::Return(value) => {
                let returns_reference = self.current_call().is_some_and(|call| call.function.returns_reference);
                let value = value
                    .as_ref()
                    .map(|value| if returns_reference { self.expression(value) } else { self.value(value) });
                self.returned.extend(value.map(|value| (value, self.guards.clone())));
                if !self.is_in_kernel() {
                    self.note_jump();
                }
            }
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

    pub(super) fn note_jump(&mut self) {
        for &(_, variable) in &self.scope {
            let Variable { value, left_with, .. } = &mut self.variables[variable];
            if let SourceValue::Pointer(places) = value {
                *left_with = either(std::mem::take(left_with), places.clone());
            }
        }
    }

    /// Whether some build compiles a part of an `if`, loop or `switch` without its head, or with another head.
    fn has_conditional_head(&self, Statement { tokens, action }: &Statement) -> bool {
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
        tokens.range().any(|at| self.text.may_lack(*tokens, TokenRange { start: at, end: at + 1 }))
            || bodies.iter().any(is_cut_off)
    }

    fn in_block<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let (names, guards) = (self.scope.len(), self.guards.len());
        self.blocks += 1;
        let result = walk(self);
        self.blocks -= 1;
        self.scope.truncate(names);
        self.guards.truncate(guards);
        result
    }

    fn branch(&mut self, condition: &Expression, then: &Statement, otherwise: Option<&Statement>) {
        self.at(condition.tokens);
        if self.text.words(condition.tokens).any(|word| word == NOT_COMPILED) {
            self.perhaps(None, |walker| walker.left_out(then));
            return self.hide_declared(then);
        }
        let names = self.scope.len();
        // The condition may declare a variable, as in `if (int i = f(); i < n)`.
        if matches!(condition.form, ExpressionKind::Opaque)
            || matches!(&condition.form, ExpressionKind::Bracketed(inner) if matches!(inner.form, ExpressionKind::Opaque))
        {
            self.skip_declaration(condition.tokens);
        }
        let test = self.condition(condition);
        let opposite = test.with_number(Operator::Equal, 0);
        self.perhaps(Some(&test), |walker| walker.statement(then));
        if let Some(otherwise) = otherwise {
            self.perhaps(Some(&opposite), |walker| walker.statement(otherwise));
        }
        self.scope.truncate(names);
        if leaves(then) && !self.text.is_split_by_condition(then.tokens) {
            self.guards.push(opposite);
        }
    }

    /// In a build that has these statements, what they declare lives on after them.
    fn left_out(&mut self, block: &Statement) {
        let StatementKind::Block(statements) = &block.action else { return self.statement(block) };
        for statement in statements {
            self.statement(statement);
            let StatementKind::Declare(declarators) = &statement.action else { continue };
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

    /// In a build that has these statements, their variables hide the outer ones of the same names.
    fn hide_declared(&mut self, block: &Statement) {
        let StatementKind::Block(statements) = &block.action else { return };
        for statement in statements {
            let StatementKind::Declare(declarators) = &statement.action else { continue };
            for declarator in declarators {
                let Some(outer) = self.local(&declarator.name) else { continue };
                self.let_escape(declarator.name_tokens);
                let value = self.overridden(self.variables[outer].value.clone(), &declarator.name);
                self.scope.push((declarator.name.clone(), self.variables.len()));
                self.variables.push(Variable { value, ..self.variables[outer].clone() });
            }
        }
    }

    /// Walks what runs only where `test` holds, or where something unknown does.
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
    pub(super) fn join_changes(&mut self, changed: Vec<(usize, SourceValue)>, test: Option<&Term>) {
        for (variable, before) in changed {
            self.variables[variable].value = self.join(self.variables[variable].value.clone(), before, test);
        }
    }

    /// The older variables that `walk` assigns, each with its value from before.
    pub(super) fn changes<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> (T, Vec<(usize, SourceValue)>) {
        let (entries, variables) = (self.journal.len(), self.variables.len());
        let result = walk(self);
        let mut changed: Vec<_> = self.journal.drain(entries..).filter(|&(variable, _)| variable < variables).collect();
        changed.sort_by_key(|&(variable, _)| variable);
        changed.dedup_by_key(|&mut (variable, _)| variable);
        self.journal.extend(changed.iter().cloned());
        (result, changed)
    }

    /// Walks something and forgets its uses, but not what it did to the variables.
    fn rehearse<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let (uses, calls) = (self.instance.uses.len(), self.instance.calls.len());
        let (launches, sizes, returned) = (self.launches.len(), self.size_statements.len(), self.returned.len());
        let was_rehearsal = std::mem::replace(&mut self.is_rehearsal, true);
        let result = walk(self);
        self.is_rehearsal = was_rehearsal;
        // A pointer that is lost here is no longer there to be lost later.
        let pins: Vec<_> = self.instance.uses.drain(uses..).filter(|each| !each.is_access()).collect();
        self.instance.uses.extend(pins);
        self.instance.calls.truncate(calls);
        self.launches.truncate(launches);
        self.size_statements.truncate(sizes);
        self.returned.truncate(returned);
        result
    }

    /// Walks something that runs any number of times. Gives the variables that it assigns.
    pub(super) fn widen(&mut self, walk: &dyn Fn(&mut Self)) -> Vec<usize> {
        let mut changed = Vec::new();
        for _ in 0..if self.is_rehearsal { 1 } else { POINTER_REHEARSALS } {
            changed = self.rehearse(|walker| walker.changes(|walker| walker.perhaps(None, walk)).1);
            if changed.iter().all(|&(variable, _)| self.variables[variable].value.places().is_empty()) {
                break;
            }
        }
        changed.into_iter().map(|(variable, _)| variable).collect()
    }

    fn repeat(&mut self, LoopStatement { start, condition, update, body }: &LoopStatement, tokens: TokenRange) {
        if let Some(start) = start {
            self.statement(start);
        }
        let head = if body.tokens.end == tokens.end { TokenRange { end: body.tokens.start, ..tokens } } else { tokens };
        let is_do_loop = head == tokens;
        let (before_body, after_body) =
            if is_do_loop { (None, condition.as_ref()) } else { (condition.as_ref(), update.as_ref()) };
        let round = |walker: &mut Self| {
            walker.at(head);
            let test = before_body.map(|condition| walker.condition(condition));
            walker.guards.extend(test);
            walker.statement(body);
            walker.at(head);
            if let Some(last) = after_body {
                walker.value(last);
            }
        };
        if self.is_rehearsal {
            return self.perhaps(None, round);
        }
        let mut counters = Vec::new();
        self.find_counters(update.as_ref(), &mut counters);
        let in_body = self.widen(&|walker| walker.statement(body));
        let starts: Vec<_> = counters.iter().map(|&(variable, ..)| self.variables[variable].value.clone()).collect();
        self.widen(&round);
        self.perhaps(None, |walker| {
            for ((variable, operator, step), start) in counters.into_iter().zip(starts) {
                if let (SourceValue::Number(start), false) = (start, in_body.contains(&variable)) {
                    let counter = walker.rehearse(|walker| LoopCounter {
                        id: tokens.start,
                        start,
                        step: (operator, step.map_or(Term::literal(1), |step| walker.number(step))),
                        test: condition.as_ref().and_then(|condition| walker.test_of(variable, condition)),
                    });
                    walker.assign(variable, SourceValue::Number(Term::new(TermKind::Counter(Arc::new(counter)))));
                }
            }
            round(walker);
        });
    }

    fn find_counters<'e>(
        &self,
        update: Option<&'e Expression>,
        found: &mut Vec<(usize, Operator, Option<&'e Expression>)>,
    ) {
        match update.map(|update| &update.form) {
            Some(ExpressionKind::Comma(sides)) => {
                for side in sides.iter() {
                    self.find_counters(Some(side), found);
                }
            }
            Some(ExpressionKind::Assignment { operator: Some(operator), target, value }) => {
                found.extend(self.variable_named(&target.form).map(|variable| (variable, *operator, value.as_deref())));
            }
            _ => {}
        }
    }

    fn test_of(&mut self, variable: usize, condition: &Expression) -> Option<(Operator, Term)> {
        match &condition.form {
            ExpressionKind::Binary(Operator::And, sides) => sides.iter().find_map(|side| self.test_of(variable, side)),
            ExpressionKind::Binary(operator, sides) if self.variable_named(&sides[0].form) == Some(variable) => {
                Some((*operator, self.number(&sides[1])))
            }
            form if self.variable_named(form) == Some(variable) => Some((Operator::NotEqual, Term::literal(0))),
            _ => None,
        }
    }
}

/// Whether the rest of the block is skipped after it.
fn leaves(statement: &Statement) -> bool {
    match &statement.action {
        StatementKind::Return(_) | StatementKind::Leave => true,
        StatementKind::Block(statements) => statements.last().is_some_and(leaves),
        _ => false,
    }
}
