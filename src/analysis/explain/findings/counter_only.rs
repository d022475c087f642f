//! Detects `counter-only`, which explains a hardware counter above 0 in a launch that has no excess.

use super::facts::LaunchFacts;
use crate::analysis::explain::figures::Verdict;
use crate::gpu::arbitration::CompetingTraffic;

/// The hardware counted conflicts, but the Source page shows no excess.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CounterOnly {
    /// The conflicts are real, and the Source page's ideal for wide loads hides them. `has_lines` is set if replay
    /// found where.
    Masked { counter: u64, has_lines: bool },
    /// Shared accesses lost arbitration to competing traffic. `chief` is the kind of traffic that the model blames
    /// most.
    OtherTraffic { counter: u64, chief: Option<CompetingTraffic> },
}

impl CounterOnly {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let figures = facts.figures;
        let counter = figures.hardware_conflicts()?;
        if figures.verdict != Verdict::CounterOnly {
            None
        } else if facts.has_masked_conflicts() {
            Some(Self::Masked { counter, has_lines: facts.lines.iter().any(|line| line.hidden_excess() > 0) })
        } else {
            Some(Self::OtherTraffic { counter, chief: figures.interference.arbitration.rival })
        }
    }
}
