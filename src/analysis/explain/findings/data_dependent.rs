//! Detects `data-dependent`, on lines whose conflicting addresses come from loaded data.

use super::facts::LaunchFacts;
use crate::analysis::explain::cause::Cause;
use crate::analysis::explain::lines::{EditPlace, LineSummary};

/// Loaded data decides which banks the lanes want.
#[derive(Clone, Debug, PartialEq)]
pub struct DataDependent {
    pub places: Vec<EditPlace>,
    /// Whether some of the accesses take far more wavefronts than random indexes do.
    pub is_beyond_random: bool,
}

impl DataDependent {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let mut causes = facts.lines.iter().flat_map(LineSummary::causes);
        let is_beyond_random = causes.any(|cause| *cause == Cause::DataDependent { is_beyond_random: true });
        Some(Self { places: facts.places(concerns)?, is_beyond_random })
    }
}

/// Whether the line has excess whose addresses come from loaded data.
pub(super) fn concerns(line: &LineSummary) -> bool {
    line.causes().any(|cause| matches!(cause, Cause::DataDependent { .. }))
}
