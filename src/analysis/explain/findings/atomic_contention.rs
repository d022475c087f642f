use super::facts::Facts;
use crate::analysis::explain::cause::Conflict;
use crate::analysis::explain::lines::{Line, Place};
use crate::profile::AccessKind;

/// Lanes of one atomic take turns, and not because of a stride.
#[derive(Clone, Debug, PartialEq)]
pub struct AtomicContention {
    pub places: Vec<Place>,
}

impl AtomicContention {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        Some(Self { places: facts.places(concerns)? })
    }
}

pub(super) fn concerns(line: &Line) -> bool {
    line.has_excess_in(AccessKind::is_atomic)
        && !line.conflicts().any(|conflict| matches!(conflict, Conflict::Strided { .. }))
}
