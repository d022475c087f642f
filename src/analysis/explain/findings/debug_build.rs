//! Detects `debug-build`, for a kernel that uses shared memory and was compiled for debugging. Its counts say nothing
//! of a release build.

use super::facts::LaunchFacts;
use crate::analysis::explain::figures::Verdict;

/// The kernel was compiled with `-G`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DebugBuild;

impl DebugBuild {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        (facts.figures.is_debug_build && facts.figures.verdict != Verdict::NoSharedMemory).then_some(Self)
    }
}
