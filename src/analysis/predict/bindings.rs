//! Gives the names in a question their values, for each thread and in each iteration of the question's loops.
//!
//! A name with a list or a range of values is a loop, and `question` makes requests for every combination of them. A
//! name with one formula is evaluated once per iteration if it is the same for all threads, and else for each thread.
//!
//! ```text
//! k = 0..2   pad = 0, 1   row = tid + k
//!
//! iterations (k, pad):  (0, 0)  (1, 0)  (0, 1)  (1, 1)      row is left for each thread to work out
//! ```

use std::cell::Cell;
use std::sync::Arc;

use super::error::{MAX_REQUESTS, PredictError};
use crate::cuda::index::{IndexError, IndexExpression, NameLookup};
use crate::profile::{Dim3, LANES};

/// A name that `--let` defines. The indexes and later bindings may use it.
#[derive(Clone, Debug)]
pub struct LetBinding {
    pub name: String,
    pub values: BoundValues,
}

/// The value or values of a [`LetBinding`].
#[derive(Clone, Debug)]
pub enum BoundValues {
    /// One formula, whose value may differ between threads.
    One(IndexExpression),
    /// Several values. They are run through as a loop, and the answer also compares them in a table.
    List(Vec<IndexExpression>),
    /// The values of a loop.
    Range(Box<ValueRange>),
}

/// The values from `first` up to `end`, in steps of `step` or of 1.
#[derive(Clone, Debug)]
pub struct ValueRange {
    pub first: IndexExpression,
    pub end: IndexExpression,
    pub includes_end: bool,
    pub step: Option<IndexExpression>,
}

impl LetBinding {
    /// The binding's formula, unless it has a list or a range.
    pub(super) fn formula(&self) -> Option<&IndexExpression> {
        if let BoundValues::One(formula) = &self.values { Some(formula) } else { None }
    }
}

/// A name with several values, and the one that it has in some iteration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopVariable {
    pub name: String,
    pub value: i64,
    /// Whether its values come from a list, and so are compared in a table.
    pub is_listed: bool,
}

/// One choice of a value for each loop.
#[derive(Clone, Default)]
pub(super) struct LoopIteration {
    /// The value of each binding so far, in order. It is None for a binding that each thread must work out.
    values: Vec<Option<i64>>,
    /// The bindings that have several values, each with its value in this iteration.
    pub counters: Arc<[LoopVariable]>,
}

/// Resolves the names of a question: its bindings, and the built-in names such as `tid` and `blockDim.x`.
#[derive(Clone, Copy)]
pub(super) struct QuestionScope<'a> {
    pub bindings: &'a [LetBinding],
    pub block: Dim3,
}

impl QuestionScope<'_> {
    /// Every combination of the loops' values. The first loop varies fastest.
    pub fn iterations(self) -> Result<Vec<LoopIteration>, PredictError> {
        let most = (MAX_REQUESTS / self.block.warps()) as usize;
        let mut iterations = vec![LoopIteration::default()];
        for binding in self.bindings {
            let mut longer = Vec::new();
            for iteration in &iterations {
                let values = self.values_of(binding, iteration, most + 1)?;
                let extended = values.iter().map(|&value| iteration.with(binding, value, values.len() > 1));
                longer.extend(extended.enumerate());
                if longer.len() > most {
                    return Err(PredictError::TooManyRequests);
                }
            }
            if longer.is_empty() {
                return Err(PredictError::EmptyLoop(binding.name.clone()));
            }
            // The sort is stable, so all iterations with this binding's first value come first, in their old order.
            longer.sort_by_key(|&(position, _)| position);
            iterations = longer.into_iter().map(|(_, iteration)| iteration).collect();
        }
        Ok(iterations)
    }

    /// The values that a binding takes within an iteration of the earlier loops. A range is cut off after `most` of
    /// them. A formula that has no one value for all threads gives `None`.
    fn values_of(
        self,
        binding: &LetBinding,
        iteration: &LoopIteration,
        most: usize,
    ) -> Result<Vec<Option<i64>>, PredictError> {
        let loop_value = |expression: &IndexExpression| self.loop_value(expression, binding, iteration);
        match &binding.values {
            BoundValues::One(formula) => Ok(vec![formula.evaluate(&|name| self.uniform(name, iteration)).ok()]),
            BoundValues::List(expressions) => {
                expressions.iter().map(|expression| loop_value(expression).map(Some)).collect()
            }
            BoundValues::Range(range) => {
                let ValueRange { first, end, includes_end, step } = &**range;
                let step = step.as_ref().map_or(Ok(1), loop_value)?;
                let Ok(step @ 1..) = usize::try_from(step) else {
                    return Err(PredictError::EmptyLoop(binding.name.clone()));
                };
                let end = loop_value(end)?.saturating_add((*includes_end).into());
                Ok((loop_value(first)?..end).step_by(step).take(most).map(Some).collect())
            }
        }
    }

    /// Evaluates an item of `binding`'s list or a bound of its range, which must be the same for all threads.
    fn loop_value(
        self,
        expression: &IndexExpression,
        binding: &LetBinding,
        iteration: &LoopIteration,
    ) -> Result<i64, PredictError> {
        match expression.evaluate(&|name| self.uniform(name, iteration)) {
            Ok(value) => Ok(value),
            Err(_) if self.of_thread(iteration, 0, |names| expression.evaluate(names)).is_ok() => {
                Err(PredictError::LoopOfThread(binding.name.clone()))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Calls `work` with the names as one thread sees them. A binding that has no value for this thread matters only
    /// once it is used, since `--if` may leave the thread out.
    pub fn of_thread<T, E: From<IndexError>>(
        self,
        iteration: &LoopIteration,
        thread: u64,
        work: impl FnOnce(NameLookup<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut values: Vec<Result<i64, IndexError>> = Vec::with_capacity(iteration.values.len());
        for (binding, &uniform) in self.bindings.iter().zip(&iteration.values) {
            if let Some(value) = uniform {
                values.push(Ok(value));
            } else if let Some(formula) = binding.formula() {
                let value = self.with_values(&values, thread, |names| formula.evaluate(names));
                values.push(value);
            }
        }
        self.with_values(&values, thread, work)
    }

    /// Calls `work` with the bindings at `values`. If it fails after using a binding that has no value, the error is
    /// that binding's, which is the real cause.
    fn with_values<T, E: From<IndexError>>(
        self,
        values: &[Result<i64, IndexError>],
        thread: u64,
        work: impl FnOnce(NameLookup<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let cause = Cell::new(None);
        let names = |name: &str| match self.bindings.iter().zip(values).rfind(|(binding, _)| binding.name == name) {
            Some((_, Ok(value))) => Some(*value),
            Some((_, Err(error))) => {
                cause.set(Some(error));
                None
            }
            None => self.built_in(name, Some(thread)),
        };
        work(&names).map_err(|error| match cause.get() {
            Some(cause) => cause.clone().into(),
            None => error,
        })
    }

    /// Returns a lookup of the names that have one value for all threads in all iterations. It knows no name if the
    /// loops are invalid.
    pub fn constants(self) -> impl Fn(&str) -> Option<i64> {
        let iterations = self.iterations().unwrap_or_default();
        move |name| {
            let first = self.uniform(name, iterations.first()?)?;
            iterations.iter().all(|iteration| self.uniform(name, iteration) == Some(first)).then_some(first)
        }
    }

    /// The value of a name that is the same for all threads.
    fn uniform(self, name: &str, iteration: &LoopIteration) -> Option<i64> {
        match self.bindings.iter().zip(&iteration.values).rfind(|(binding, _)| binding.name == name) {
            Some((_, &value)) => value,
            None => self.built_in(name, None),
        }
    }

    /// The value of a built-in name. Without a `thread`, only those that are the same for all threads have one.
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
    /// This iteration, extended by the value of the next binding.
    fn with(&self, binding: &LetBinding, value: Option<i64>, is_one_of_several: bool) -> Self {
        let mut longer = self.clone();
        longer.values.push(value);
        if is_one_of_several && let Some(value) = value {
            let is_listed = matches!(binding.values, BoundValues::List(_));
            let counter = LoopVariable { name: binding.name.clone(), value, is_listed };
            longer.counters = self.counters.iter().cloned().chain([counter]).collect();
        }
        longer
    }
}
