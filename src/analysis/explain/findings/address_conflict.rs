use super::facts::LaunchFacts;
use crate::analysis::explain::figures::Verdict;
use crate::analysis::explain::lines::{EditPlace, LineSummary};
use crate::profile::Cost;

/// The launch has excess.
#[derive(Clone, Debug, PartialEq)]
pub struct AddressConflict {
    /// None where an unknown decides the totals.
    pub cost: Option<Cost>,
    pub is_predicted: bool,
    /// Empty if the input has only totals.
    pub places: Vec<EditPlace>,
}

impl AddressConflict {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        (facts.figures.verdict == Verdict::AddressConflicts).then(|| Self {
            cost: facts.figures.cost,
            is_predicted: facts.launch.prediction.is_some(),
            places: facts.places(LineSummary::has_excess).unwrap_or_default(),
        })
    }
}
