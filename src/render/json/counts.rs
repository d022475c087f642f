//! Wavefronts in the JSON.

use schemars::JsonSchema;
use serde::Serialize;

use crate::profile::Cost;

/// Wavefronts as the Source page counts them.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct CountsJson {
    /// Wavefronts taken; null where the input holds the excess alone, or an unknown decides a prediction.
    pub wavefronts: Option<u64>,
    /// Wavefronts that the best layout would take; null likewise.
    pub ideal: Option<u64>,
    /// Wavefronts minus ideal. It is null only in a predicted launch.
    pub excess: Option<u64>,
}

impl CountsJson {
    pub fn new(cost: Cost, is_total: bool) -> Self {
        let total = |count: Option<u64>| count.filter(|_| is_total);
        Self { wavefronts: total(cost.wavefronts), ideal: total(cost.ideal), excess: total(Some(cost.excess)) }
    }

    pub fn ratio(self) -> Option<f64> {
        Cost::from_parts(self.wavefronts, self.ideal, self.excess)?.ratio()
    }
}
