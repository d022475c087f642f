//! Detects `misaligned`, a fault that replay finds in compiled code. If some misaligned accesses are sure to run, only
//! those are reported.

use super::facts::LaunchFacts;
use crate::analysis::explain::lines::EditPlace;
use crate::profile::{AccessId, Misalignment};

/// Some access has an address that is no multiple of its width.
#[derive(Clone, Debug, PartialEq)]
pub struct Misaligned {
    pub places: Vec<EditPlace>,
    /// One of the accesses at those places.
    pub example: Misalignment,
}

impl Misaligned {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let all = &facts.launch.prediction.as_ref()?.misalignments;
        let &example = all.values().max_by_key(|misalignment| misalignment.is_sure)?;
        let is_as_sure =
            |access: &AccessId| all.get(access).is_some_and(|misalignment| misalignment.is_sure == example.is_sure);
        Some(Self { places: facts.places(|line| line.accesses.iter().any(is_as_sure))?, example })
    }
}
