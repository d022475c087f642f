use super::facts::LaunchFacts;
use crate::analysis::explain::interference::SIGNIFICANT;
use crate::gpu::Estimate;
use crate::profile::Arch;

/// The counter's remainder is far from what other L1 traffic should cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnexplainedCounter {
    pub observed: u64,
    pub expected: Estimate,
    /// Whether the model was fitted on this architecture.
    pub is_fitted: bool,
}

impl UnexplainedCounter {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let arbitration = facts.figures.interference.arbitration;
        let (observed, expected) = (arbitration.total.observed?, arbitration.total.estimate()?);
        let slack = SIGNIFICANT as f64;
        let is_near = (expected.low / 2.0 - slack..=expected.high * 2.0 + slack).contains(&(observed as f64));
        let is_confirmed = arbitration.counter.is_some_and(|direct| direct >= observed / 2);
        if is_near || is_confirmed {
            return None;
        }
        Some(Self { observed, expected, is_fitted: facts.launch.arch == Some(Arch::MEASURED) })
    }
}
