//! Detects `inactive-lanes`, on lines whose active lanes are spread over more phases than their bytes need.

use super::facts::LaunchFacts;
use crate::analysis::explain::cause::Conflict;
use crate::analysis::explain::lines::{EditPlace, LineSummary};

/// A wide access has excess without a conflict.
#[derive(Clone, Debug, PartialEq)]
pub struct InactiveLanes {
    pub places: Vec<EditPlace>,
}

impl InactiveLanes {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        Some(Self { places: facts.places(concerns)? })
    }
}

/// Whether the line has excess that comes only from lanes spread over too many phases.
pub(super) fn concerns(line: &LineSummary) -> bool {
    line.conflicts().any(|conflict| *conflict == Conflict::ScatteredLanes)
}
