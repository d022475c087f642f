use super::facts::Facts;
use crate::diagnose::lines::{Line, Place};
use crate::profile::Cost;

/// The launch has excess.
#[derive(Clone, Debug, PartialEq)]
pub struct AddressConflict {
    pub cost: Cost,
    /// Empty if the input has only totals.
    pub places: Vec<Place>,
}

impl AddressConflict {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        let cost = facts.figures.cost.filter(|cost| cost.excess > 0)?;
        Some(Self { cost, places: facts.places(Line::has_excess).unwrap_or_default() })
    }
}
