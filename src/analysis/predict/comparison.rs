//! One row for each value of the names that were given a list.

use super::bindings::LoopVariable;
use super::question::{Occurrence, Question};
use crate::gpu::banks::RequestCost;

/// Longer lists are taken as loops only.
const MAX_CASES: usize = 64;

#[derive(Clone, Debug)]
pub struct ComparedCase {
    pub values: Vec<LoopVariable>,
    /// The worst request of each access; none where no thread is active.
    pub worst: Vec<Option<RequestCost>>,
}

impl ComparedCase {
    pub fn is_ideal(&self) -> bool {
        self.worst.iter().any(Option::is_some) && self.worst.iter().flatten().all(|service| service.excess() == 0)
    }
}

pub(super) fn cases(question: &Question, requests: &[Vec<Occurrence>]) -> Vec<ComparedCase> {
    let mut cases: Vec<ComparedCase> = Vec::new();
    for (access, (&(op, _), occurrences)) in question.accesses.iter().zip(requests).enumerate() {
        for occurrence in occurrences {
            let values: Vec<_> = occurrence.case().cloned().collect();
            let position = cases.iter().position(|case| case.values == values).unwrap_or(cases.len());
            if values.is_empty() || position == MAX_CASES {
                return Vec::new();
            }
            if position == cases.len() {
                cases.push(ComparedCase { values, worst: vec![None; requests.len()] });
            }
            let worst = &mut cases[position].worst[access];
            let both = question.serve(op, &occurrence.request).into_iter().chain(worst.take());
            *worst = both.max_by_key(|service| (service.wavefronts, service.excess()));
        }
    }
    cases
}
