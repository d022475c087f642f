//! Walks loops, so that one recorded walk of the body holds for every iteration.
//!
//! The body is first walked in *probe runs*, whose accesses are discarded, as code that may or may not run. That makes
//! each number which it assigns unknown, and gives each pointer all the places that it can reach. Then each variable
//! that only the loop's update changes becomes a counter, and the body is walked once more to record its uses.
//!
//! ```text
//! for (int i = 0; i < n; i += 2) { t[i] = t[k]; k++; }
//! ```
//!
//! Here `k` is unknown after the probe runs, and `i` is a counter from 0, in steps of 2, while it is `< n`.

use std::sync::Arc;

use super::Walker;
use super::value::{SourceValue, VariableId};
use crate::cuda::operator::Operator;
use crate::cuda::preprocessor::TokenRange;
use crate::cuda::syntax::{Expression, ExpressionKind, LoopStatement};
use crate::cuda::term::{LoopCounter, Term, TermKind};

/// The most probe runs of one loop. It is enough for pointers that trade places, or that move, to show all that they
/// can be.
const MAX_PROBE_RUNS: usize = 4;

/// A part of a loop's update, such as `i += 2`, that may make its variable a counter.
struct CounterUpdate<'e> {
    variable: VariableId,
    operator: Operator,
    /// The right side, or `None` for `++` and `--`.
    step: Option<&'e Expression>,
}

impl Walker<'_> {
    /// Walks a loop that has these tokens.
    pub(super) fn repeat(&mut self, parts: &LoopStatement, tokens: TokenRange) {
        if let Some(start) = &parts.start {
            self.statement(start);
        }
        // Probing an inner loop within a probe run would take time exponential in the depth of the nest.
        if self.is_probe_run {
            return self.perhaps(None, |walker| walker.iteration(parts, tokens));
        }
        let mut updates = Vec::new();
        if let Some(update) = &parts.update {
            self.find_counter_updates(update, &mut updates);
        }
        let assigned_in_body = self.widen(&|walker| walker.statement(&parts.body));
        let starts: Vec<_> = updates.iter().map(|update| self.variables[update.variable].value.clone()).collect();
        self.widen(&|walker| walker.iteration(parts, tokens));
        self.perhaps(None, |walker| {
            for (update, start) in updates.iter().zip(starts) {
                if let SourceValue::Number(start) = start
                    && !assigned_in_body.contains(&update.variable)
                {
                    let counter = walker.probe(|walker| walker.counter(update, start, parts, tokens));
                    walker
                        .assign(update.variable, SourceValue::Number(Term::new(TermKind::Counter(Arc::new(counter)))));
                }
            }
            walker.iteration(parts, tokens);
        });
    }

    /// Walks one iteration: the condition, the body and the update, or for a `do` loop the body and the condition.
    fn iteration(&mut self, LoopStatement { condition, update, body, .. }: &LoopStatement, tokens: TokenRange) {
        // The head is the text before the body. A `do` loop does not end with its body, and all of it counts as the
        // head.
        let head = if body.tokens.end == tokens.end { TokenRange { end: body.tokens.start, ..tokens } } else { tokens };
        let is_do_loop = head == tokens;
        let (before_body, after_body) = if is_do_loop { (&None, condition) } else { (condition, update) };
        self.move_to(head);
        if let Some(condition) = before_body {
            let test = self.condition(condition);
            self.guards.push(test);
        }
        self.statement(body);
        self.move_to(head);
        if let Some(last) = after_body {
            self.value(last);
        }
    }

    /// Makes probe runs of `walk`, which stands for code that runs any number of times, so that each variable's value
    /// covers all that the code may give it. Returns the variables that the code assigns.
    pub(super) fn widen(&mut self, walk: &dyn Fn(&mut Self)) -> Vec<VariableId> {
        let runs = if self.is_probe_run { 1 } else { MAX_PROBE_RUNS };
        let mut changed = Vec::new();
        for _ in 0..runs {
            ((), changed) = self.probe(|walker| walker.changes(|walker| walker.perhaps(None, walk)));
            // A number is unknown after one run. Only pointers can gain from another.
            if changed.iter().all(|change| self.variables[change.variable].value.places().is_empty()) {
                break;
            }
        }
        changed.into_iter().map(|change| change.variable).collect()
    }

    /// Runs `walk` as a probe run. Its accesses, calls and launches are discarded, but not what it did to the
    /// variables.
    fn probe<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let (uses, calls) = (self.instance.uses.len(), self.instance.calls.len());
        let (launches, sizes, returned) = (self.launches.len(), self.size_statements.len(), self.returned.len());
        let was_probe_run = std::mem::replace(&mut self.is_probe_run, true);
        let result = walk(self);
        self.is_probe_run = was_probe_run;
        // Pins are kept, because a pointer that the probe run gives up on may be unknown in the recorded walk, which
        // then could not pin its buffer.
        let pins: Vec<_> = self.instance.uses.drain(uses..).filter(|buffer_use| !buffer_use.is_access()).collect();
        self.instance.uses.extend(pins);
        self.instance.calls.truncate(calls);
        self.launches.truncate(launches);
        self.size_statements.truncate(sizes);
        self.returned.truncate(returned);
        result
    }

    /// Adds each compound assignment to a variable in a loop's update to `found`.
    fn find_counter_updates<'e>(&self, update: &'e Expression, found: &mut Vec<CounterUpdate<'e>>) {
        match &update.kind {
            ExpressionKind::Comma(sides) => {
                for side in sides.iter() {
                    self.find_counter_updates(side, found);
                }
            }
            ExpressionKind::Assignment { operator: Some(operator), target, value } => {
                if let Some(variable) = self.variable_named(&target.kind) {
                    found.push(CounterUpdate { variable, operator: *operator, step: value.as_deref() });
                }
            }
            _ => {}
        }
    }

    /// Evaluates the step and the bound of a counter.
    fn counter(
        &mut self,
        update: &CounterUpdate<'_>,
        start: Term,
        parts: &LoopStatement,
        tokens: TokenRange,
    ) -> LoopCounter {
        let step = match update.step {
            Some(step) => self.number(step),
            None => Term::literal(1),
        };
        let test = parts.condition.as_ref().and_then(|condition| self.test_of(update.variable, condition));
        LoopCounter { id: tokens.start, start, step: (update.operator, step), test }
    }

    /// The operator and right side of the first part of a loop's condition that has `variable` on its left. The
    /// variable alone counts as `variable != 0`.
    fn test_of(&mut self, variable: VariableId, condition: &Expression) -> Option<(Operator, Term)> {
        match &condition.kind {
            ExpressionKind::Binary(Operator::And, sides) => sides.iter().find_map(|side| self.test_of(variable, side)),
            ExpressionKind::Binary(operator, sides) if self.variable_named(&sides[0].kind) == Some(variable) => {
                Some((*operator, self.number(&sides[1])))
            }
            kind if self.variable_named(kind) == Some(variable) => Some((Operator::NotEqual, Term::literal(0))),
            _ => None,
        }
    }
}
