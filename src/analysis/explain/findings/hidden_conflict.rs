//! Detects `hidden-conflict`, where the timing model says that other work overlaps the cost of the excess. It has
//! nothing to do with `hidden_excess`, which is excess that the Source page does not show.

use super::facts::LaunchFacts;
use crate::gpu::Estimate;
use crate::gpu::timing::Limit;

/// The conflicts are real, but removing them would save next to nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HiddenConflict {
    /// The share of the launch's time that removing all excess would save.
    pub cost: Estimate,
    /// What limits the kernel's speed instead.
    pub limit: Limit,
}

impl HiddenConflict {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let (cost, limit) = (facts.savings.excess_cost?, facts.savings.limit_without_excess?);
        facts.savings.is_negligible.then_some(Self { cost, limit })
    }
}
