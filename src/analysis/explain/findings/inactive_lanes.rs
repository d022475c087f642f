use super::facts::Facts;
use crate::analysis::explain::cause::Conflict;
use crate::analysis::explain::lines::{Line, Place};

/// A wide access has excess without a conflict.
#[derive(Clone, Debug, PartialEq)]
pub struct InactiveLanes {
    pub places: Vec<Place>,
}

impl InactiveLanes {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        Some(Self { places: facts.places(concerns)? })
    }
}

pub(super) fn concerns(line: &Line) -> bool {
    line.conflicts().any(|conflict| *conflict == Conflict::ScatteredLanes)
}
