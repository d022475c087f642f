use super::facts::Facts;
use crate::analysis::explain::figures::Verdict;
use crate::analysis::explain::lines::{Line, Place};
use crate::profile::Cost;

/// The launch has excess.
#[derive(Clone, Debug, PartialEq)]
pub struct AddressConflict {
    /// None where an unknown decides the totals.
    pub cost: Option<Cost>,
    pub is_predicted: bool,
    /// Empty if the input has only totals.
    pub places: Vec<Place>,
}

impl AddressConflict {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        (facts.figures.verdict == Verdict::AddressConflicts).then(|| Self {
            cost: facts.figures.cost,
            is_predicted: facts.launch.prediction.is_some(),
            places: facts.places(Line::has_excess).unwrap_or_default(),
        })
    }
}
