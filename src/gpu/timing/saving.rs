//! What a change is worth.

use schemars::JsonSchema;
use serde::Serialize;

use crate::gpu::Estimate;

/// A saving under this is lost in the noise of a timing.
pub const NEGLIGIBLE: f64 = 0.02;

/// What bounds a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    Dram,
    L2,
    /// Instruction issue and the arithmetic pipes.
    Compute,
    /// The remaining shared and global accesses.
    L1,
    /// No unit is near its peak.
    Latency,
}

#[derive(Clone, Copy, Debug)]
pub struct Saving {
    /// Of the launch's duration; negative for a slowdown.
    pub share: Estimate,
    pub next_limit: Limit,
}

impl Saving {
    /// Whether even the top of its range is small.
    pub fn is_negligible(&self) -> bool {
        self.share.estimate < NEGLIGIBLE && self.share.high < 4.0 * NEGLIGIBLE
    }
}
