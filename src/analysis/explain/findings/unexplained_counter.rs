//! Finds a conflict counter that neither the addresses nor other L1 traffic explain.
//!
//! What is left of the counter after the conflicts from addresses is normally put down to other traffic. This finding
//! warns that the remainder is far from what the model of that traffic predicts, so that explanation may be wrong.

use super::facts::LaunchFacts;
use crate::analysis::explain::interference::SIGNIFICANT;
use crate::gpu::Estimate;
use crate::gpu::specs::MeasuredModels;

/// The finding that the counter's remainder is far from what other L1 traffic should cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnexplainedCounter {
    /// The conflicts that the counter has beyond those from addresses.
    pub observed: u64,
    /// The conflicts that the model of other traffic predicts.
    pub expected: Estimate,
    /// Whether that model was fitted on the launch's architecture.
    pub is_fitted: bool,
}

impl UnexplainedCounter {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let arbitration = facts.figures.interference.arbitration;
        let (observed, expected) = (arbitration.total.observed?, arbitration.total.estimate()?);
        // The model is rough, so its range is doubled each way, and small counts never contradict it.
        let margin = SIGNIFICANT as f64;
        let is_plausible = (expected.low / 2.0 - margin..=expected.high * 2.0 + margin).contains(&(observed as f64));
        // Some GPUs count lost arbitration directly, which is better evidence than the model.
        let is_confirmed = arbitration.counter.is_some_and(|counted| counted >= observed / 2);
        if is_plausible || is_confirmed {
            return None;
        }
        Some(Self { observed, expected, is_fitted: MeasuredModels::on(facts.launch.arch).other_traffic })
    }
}
