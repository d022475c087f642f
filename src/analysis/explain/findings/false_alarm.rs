//! Detects `false-alarm`, where ncu's rule on the hardware counter fired although the addresses cause no conflict.

use super::facts::LaunchFacts;
use crate::analysis::explain::figures::Verdict;
use crate::profile::NcuRule;

/// ncu warns of bank conflicts in a kernel that has none to fix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FalseAlarm;

impl FalseAlarm {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let is_fine = facts.figures.verdict == Verdict::CounterOnly && !facts.has_masked_conflicts();
        (is_fine && facts.launch.ncu_rules.contains(&NcuRule::Counter)).then_some(Self)
    }
}
