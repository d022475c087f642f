//! Detects `hidden-conflict`, where the timing model says that other work overlaps the cost of the excess. It has
//! nothing to do with `hidden_excess`, which is excess that the Source page does not show.

use super::facts::LaunchFacts;
use crate::gpu::Estimate;
use crate::gpu::timing::Limit;

/// The conflicts are real, but removing them would save next to nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HiddenConflict {
    /// The share of the launch's time that removing all excess would save.
    pub time_saved: Estimate,
    /// What limits the kernel's speed instead.
    pub limit: Limit,
}

impl HiddenConflict {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        // What limits a debug build says nothing of a release build.
        if facts.figures.is_debug_build {
            return None;
        }
        let (time_saved, limit) = (facts.savings.excess_cost?, facts.savings.next_limit?);
        facts.savings.is_negligible.then_some(Self { time_saved, limit })
    }
}
