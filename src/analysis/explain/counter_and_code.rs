//! Sets ncu's counter beside what the compiled code predicts, for a user who has no Source counters but gives the binary
//! too. Neither alone tells whether the counter's conflicts are real, and together they do.

use super::hint::CostCeiling;
use super::ledger::{self, visible_excess};
use crate::profile::Launch;
use crate::sass::accesses;

/// The counter may fall short of the prediction by this share, since a prediction may rest on a sample of the blocks.
const TOLERANCE: f64 = 0.05;

/// A measured counter, and the part of it that the code's addresses should cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterAndCode {
    pub counter: u64,
    /// The predicted excess, as far as that counter sees it.
    pub predicted: u64,
    pub ceiling: Option<CostCeiling>,
}

impl CounterAndCode {
    /// Compares the counter of the `measured` launch with the `predicted` launch, whose whole `excess` is given.
    pub(super) fn new(measured: &Launch, ledger: &ledger::Ledger, predicted: &Launch, excess: u64) -> Option<Self> {
        let predicted = visible_excess(Some(excess), &accesses(predicted), &ledger.parts)?;
        Some(Self { counter: ledger.counter, predicted, ceiling: CostCeiling::of(measured, ledger.counter) })
    }

    /// Whether the code predicts more than was counted, so that it cannot be the launch that was measured.
    pub fn is_contradictory(self) -> bool {
        self.predicted as f64 * (1.0 - TOLERANCE) > self.counter.saturating_add(ledger::noise(self.predicted)) as f64
    }
}
