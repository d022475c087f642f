//! The names of a question, and their values in each round of its loops.

use std::cell::Cell;
use std::sync::Arc;

use super::error::{MAX_REQUESTS, PredictError};
use crate::cuda::index::{IndexError, IndexExpression, NameLookup};
use crate::profile::{Dim3, LANES};

/// A name that later ones may use.
#[derive(Clone, Debug)]
pub struct LetBinding {
    pub name: String,
    pub values: BoundValues,
}

#[derive(Clone, Debug)]
pub enum BoundValues {
    /// It may differ between threads.
    One(IndexExpression),
    /// A loop's values, or those of a constant that are to be compared.
    List(Vec<IndexExpression>),
    Range(Box<ValueRange>),
}

#[derive(Clone, Debug)]
pub struct ValueRange {
    pub first: IndexExpression,
    pub end: IndexExpression,
    pub includes_end: bool,
    pub step: Option<IndexExpression>,
}

impl LetBinding {
    pub(super) fn formula(&self) -> Option<&IndexExpression> {
        if let BoundValues::One(formula) = &self.values { Some(formula) } else { None }
    }
}

/// A name with several values, and the one that it has now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopVariable {
    pub name: String,
    pub value: i64,
    pub is_listed: bool,
}

/// One choice of a value for each loop.
#[derive(Clone, Default)]
pub(super) struct LoopIteration {
    /// Those of the first bindings; none for one that each thread must work out.
    values: Vec<Option<i64>>,
    pub counters: Arc<[LoopVariable]>,
}

/// The names of a question.
#[derive(Clone, Copy)]
pub(super) struct QuestionScope<'a> {
    pub bindings: &'a [LetBinding],
    pub block: Dim3,
}

impl QuestionScope<'_> {
    /// The first loop varies fastest.
    pub fn rounds(self) -> Result<Vec<LoopIteration>, PredictError> {
        let most = (MAX_REQUESTS / self.block.warps()) as usize;
        let mut rounds = vec![LoopIteration::default()];
        for binding in self.bindings {
            let mut longer = Vec::new();
            for round in &rounds {
                let values = self.values_of(binding, round, most + 1)?;
                let extended = values.iter().map(|&value| round.with(binding, value, values.len() > 1));
                longer.extend(extended.enumerate());
                if longer.len() > most {
                    return Err(PredictError::TooManyRequests);
                }
            }
            if longer.is_empty() {
                return Err(PredictError::EmptyLoop(binding.name.clone()));
            }
            longer.sort_by_key(|&(position, _)| position);
            rounds = longer.into_iter().map(|(_, round)| round).collect();
        }
        Ok(rounds)
    }

    fn values_of(
        self,
        binding: &LetBinding,
        round: &LoopIteration,
        most: usize,
    ) -> Result<Vec<Option<i64>>, PredictError> {
        let uniform = |expression: &IndexExpression| expression.evaluate(&|name| self.uniform(name, round));
        let bound = |expression: &IndexExpression| {
            uniform(expression).map_err(|error| match self.of_thread(round, 0, |names| expression.evaluate(names)) {
                Ok(_) => PredictError::LoopOfThread(binding.name.clone()),
                Err(_) => error.into(),
            })
        };
        match &binding.values {
            BoundValues::One(expression) => Ok(vec![uniform(expression).ok()]),
            BoundValues::List(expressions) => {
                expressions.iter().map(|expression| bound(expression).map(Some)).collect()
            }
            BoundValues::Range(range) => {
                let ValueRange { first, end, includes_end, step } = &**range;
                let step = step.as_ref().map_or(Ok(1), bound)?;
                let step = usize::try_from(step).ok().filter(|&step| step > 0);
                let step = step.ok_or_else(|| PredictError::EmptyLoop(binding.name.clone()))?;
                let end = bound(end)?.saturating_add((*includes_end).into());
                Ok((bound(first)?..end).step_by(step).take(most).map(Some).collect())
            }
        }
    }

    /// Calls `work` with the names as one thread sees them. A binding that has no value for this thread matters only
    /// once it is used, since `--if` may leave the thread out.
    pub fn of_thread<T, E: From<IndexError>>(
        self,
        round: &LoopIteration,
        thread: u64,
        work: impl FnOnce(NameLookup<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut values: Vec<Result<i64, IndexError>> = Vec::with_capacity(round.values.len());
        for (binding, &uniform) in self.bindings.iter().zip(&round.values) {
            let own = |formula: &IndexExpression| self.with_values(&values, thread, |names| formula.evaluate(names));
            values.extend(uniform.map(Ok).or_else(|| binding.formula().map(own)));
        }
        self.with_values(&values, thread, work)
    }

    /// Where `work` fails for want of a binding, the error is that binding's.
    fn with_values<T, E: From<IndexError>>(
        self,
        values: &[Result<i64, IndexError>],
        thread: u64,
        work: impl FnOnce(NameLookup<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let cause = Cell::new(None);
        let names = |name: &str| match self.bindings.iter().zip(values).rfind(|(binding, _)| binding.name == name) {
            Some((_, value)) => value.as_ref().inspect_err(|&error| cause.set(Some(error))).ok().copied(),
            None => self.built_in(name, Some(thread)),
        };
        work(&names).map_err(|error| cause.get().map_or(error, |cause| cause.clone().into()))
    }

    /// Gives the value of a name that is the same for all threads, in all rounds. Faulty loops have none.
    pub fn constants(self) -> impl Fn(&str) -> Option<i64> {
        let rounds = self.rounds().unwrap_or_default();
        move |name| {
            let first = self.uniform(name, rounds.first()?)?;
            rounds.iter().all(|round| self.uniform(name, round) == Some(first)).then_some(first)
        }
    }

    /// The value of a name that is the same for all threads.
    fn uniform(self, name: &str, round: &LoopIteration) -> Option<i64> {
        match self.bindings.iter().zip(&round.values).rfind(|(binding, _)| binding.name == name) {
            Some((_, &value)) => value,
            None => self.built_in(name, None),
        }
    }

    /// With no `thread`, only the names that are the same for all.
    fn built_in(self, name: &str, thread: Option<u64>) -> Option<i64> {
        let axis = |names: [&str; 3]| names.iter().position(|known| *known == name);
        if let Some(axis) = axis(["tx", "ty", "tz"]).or(axis(["threadIdx.x", "threadIdx.y", "threadIdx.z"])) {
            return Some(self.block.coordinates(thread?)[axis].into());
        }
        match name {
            "tid" | "t" => Some(thread? as i64),
            "lane" => Some((thread? % LANES as u64) as i64),
            "warp" => Some((thread? / LANES as u64) as i64),
            "warpSize" => Some(LANES as i64),
            _ => Some(self.block.0[axis(["blockDim.x", "blockDim.y", "blockDim.z"])?].into()),
        }
    }
}

impl LoopIteration {
    fn with(&self, binding: &LetBinding, value: Option<i64>, is_one_of_several: bool) -> Self {
        let mut longer = self.clone();
        longer.values.push(value);
        if let Some(value) = value.filter(|_| is_one_of_several) {
            let is_listed = matches!(binding.values, BoundValues::List(_));
            let counter = LoopVariable { name: binding.name.clone(), value, is_listed };
            longer.counters = self.counters.iter().cloned().chain([counter]).collect();
        }
        longer
    }
}
