//! Detects `atomic-contention`, on lines whose atomics have excess that no stride explains.

use super::facts::LaunchFacts;
use crate::analysis::explain::cause::Conflict;
use crate::analysis::explain::lines::{EditPlace, LineSummary};
use crate::profile::AccessKind;

/// Lanes of one atomic take turns, and not because of a stride.
#[derive(Clone, Debug, PartialEq)]
pub struct AtomicContention {
    pub places: Vec<EditPlace>,
}

impl AtomicContention {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        Some(Self { places: facts.places(concerns)? })
    }
}

/// Whether the line has atomics with excess, and no strided conflict.
pub(super) fn concerns(line: &LineSummary) -> bool {
    line.has_excess_in(AccessKind::is_atomic)
        && !line.conflicts().any(|conflict| matches!(conflict, Conflict::Strided { .. }))
}
