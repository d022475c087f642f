//! The values that a term takes: in each thread, and in the first, the last and some other rounds of its loops.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::syntax::Operator;
use super::term::{LoopCounter, Term, TermKind, apply};
use crate::profile::Dim3;

/// Of a loop that multiplies or shifts its variable.
const MAX_DOUBLINGS: usize = 40;

#[derive(Clone, Copy, Debug)]
enum SampledIteration {
    First,
    Last,
    /// Each loop is in a round of its own, which this seed picks.
    Any(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct TermSample {
    block: Option<Dim3>,
    thread: u64,
    round: SampledIteration,
    /// The value of the arguments that are unknown.
    placeholder: Option<i64>,
}

impl TermSample {
    /// Without a block, all that depends on the thread is unknown.
    pub fn all(block: Option<Dim3>, placeholder: Option<i64>) -> impl Iterator<Item = Self> + Clone {
        (0..block.map_or(1, Dim3::count)).flat_map(move |thread| {
            [SampledIteration::First, SampledIteration::Last, SampledIteration::Any(thread)].map(|round| Self {
                block,
                thread,
                round,
                placeholder,
            })
        })
    }

    pub fn first(block: Option<Dim3>, placeholder: Option<i64>) -> Self {
        Self { block, thread: 0, round: SampledIteration::First, placeholder }
    }

    pub fn value(&self, term: &Term) -> Option<i64> {
        if let Some(constant) = term.constant() {
            return Some(constant);
        }
        match term.shape() {
            TermKind::Name(_, inner) | TermKind::Same(inner) | TermKind::Result(inner) => self.value(inner),
            TermKind::Thread(axis) => Some(self.block?.coordinates(self.thread)[*axis].into()),
            TermKind::BlockSize(axis) => Some(self.block?.0[*axis].into()),
            TermKind::Argument(argument) => argument.value.or(self.placeholder),
            TermKind::Counter(counter) => self.counter(counter),
            TermKind::Operation(operator, a, b) => match (operator, self.value(a), self.value(b)) {
                (Operator::And, Some(0), _) | (Operator::And, _, Some(0)) => Some(0),
                (_, a, b) => apply(*operator, a?, b?),
            },
            TermKind::Choice(test, yes, no) => self.value(if self.value(test)? != 0 { yes } else { no }),
            _ => None,
        }
    }

    /// A loop with an unknown bound stays in its first round.
    fn counter(&self, counter: &LoopCounter) -> Option<i64> {
        let start = self.value(&counter.start)?;
        Some(self.later_value(counter, start).unwrap_or(start))
    }

    fn later_value(&self, counter: &LoopCounter, start: i64) -> Option<i64> {
        let pick = |rounds: u64| match self.round {
            SampledIteration::First => 0,
            SampledIteration::Last => rounds - 1,
            SampledIteration::Any(seed) => xxh3_64_with_seed(&counter.id.to_le_bytes(), seed) % rounds,
        };
        let (comparison, bound) = counter.test.as_ref().filter(|_| !matches!(self.round, SampledIteration::First))?;
        let (operator, step, bound) = (counter.step.0, self.value(&counter.step.1)?, self.value(bound)?);
        let goes_on = |value: &i64| apply(*comparison, *value, bound) == Some(1);
        if !goes_on(&start) {
            return None;
        }
        if matches!(operator, Operator::Add | Operator::Subtract) {
            let is_inclusive = matches!(comparison, Operator::LessOrEqual | Operator::GreaterOrEqual);
            let distance = start.abs_diff(bound).saturating_sub((!is_inclusive).into());
            let round = pick(distance.checked_div(step.unsigned_abs())?.checked_add(1)?);
            return apply(operator, start, step.checked_mul(round.try_into().ok()?)?);
        }
        let values = std::iter::successors(Some(start), |&value| apply(operator, value, step));
        let values: Vec<_> = values.take(MAX_DOUBLINGS).take_while(goes_on).collect();
        Some(values[pick(values.len() as u64) as usize])
    }
}
