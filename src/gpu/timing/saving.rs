//! Holds the timing model's answer: what a change saves, and what limits the kernel afterwards.

use schemars::JsonSchema;
use serde::Serialize;

use crate::gpu::Estimate;

/// A saving below this fraction of a launch's time is lost in the noise of a measurement.
pub const NEGLIGIBLE: f64 = 0.02;
/// The top of a range is cut off at this fraction of a launch's time, since no change saves all of it.
pub const LARGEST_SAVING: f64 = 0.99;
/// ncu's use of L2 is that of its busiest part, and comes out higher than DRAM's on the same traffic. So L2's use is
/// multiplied by this before the two are compared to name the limit.
pub const L2_USE_DISCOUNT: f64 = 0.8;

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

/// The estimated effect of a change on one launch.
#[derive(Clone, Copy, Debug)]
pub struct Saving {
    /// The fraction of the launch's duration that is saved. It is negative for a slowdown.
    pub share: Estimate,
    /// What limits the kernel after the change.
    pub next_limit: Limit,
}

impl Saving {
    /// Tells whether the estimate is negligible, and even the top of its range is small.
    pub fn is_negligible(&self) -> bool {
        self.share.estimate < NEGLIGIBLE && self.share.high < 4.0 * NEGLIGIBLE
    }
}
