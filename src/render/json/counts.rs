//! These are the three counts of wavefronts that each line and each instruction has in the JSON.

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
    /// Copies a cost. Without `is_total` the cost does not cover the whole launch, so all three counts are null.
    pub fn new(cost: Cost, is_total: bool) -> Self {
        if is_total {
            Self { wavefronts: cost.wavefronts, ideal: cost.ideal, excess: Some(cost.excess) }
        } else {
            Self { wavefronts: None, ideal: None, excess: None }
        }
    }

    /// The wavefronts as a multiple of the ideal, if that is known.
    pub fn ratio(self) -> Option<f64> {
        Cost::from_parts(self.wavefronts, self.ideal, self.excess)?.ratio()
    }
}
