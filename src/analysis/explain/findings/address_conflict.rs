//! Detects `address-conflict`, which every launch with the verdict `address-conflicts` has. Other findings tell the
//! cause.

use super::facts::LaunchFacts;
use crate::analysis::explain::figures::Verdict;
use crate::analysis::explain::lines::{EditPlace, LineSummary};
use crate::profile::Cost;

/// Some instruction takes more wavefronts than its ideal.
#[derive(Clone, Debug, PartialEq)]
pub struct AddressConflict {
    /// The launch's totals. None where they depend on a value that is not known.
    pub cost: Option<Cost>,
    pub is_predicted: bool,
    /// The lines with excess. It is empty if the input has only totals.
    pub places: Vec<EditPlace>,
}

impl AddressConflict {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        if facts.figures.verdict != Verdict::AddressConflicts {
            return None;
        }
        Some(Self {
            cost: facts.figures.cost,
            is_predicted: facts.launch.prediction.is_some(),
            places: facts.places(LineSummary::has_excess).unwrap_or_default(),
        })
    }
}
