//! Applies the model of other traffic to one launch, and sets its prediction beside what the launch counted.
//!
//! The ledger says how many of the counter's conflicts no address explains, and `gpu::arbitration` says how many other
//! L1 traffic should cause. `figures` keeps both for each launch. [`Interference::project`] also estimates them for a
//! grid size that was not profiled.

use schemars::JsonSchema;
use serde::Serialize;

use super::ledger::{CounterPart, Ledger};
use crate::gpu::Estimate;
use crate::gpu::arbitration::{ArbitrationEstimate, CompetingTraffic, L1Traffic, predict};
use crate::gpu::specs::MeasuredModels;
use crate::profile::{Dim3, Launch, Metric, Offset};
use crate::sass::{Action, Listing, SharedAccesses};

/// Fewer conflicts than this say too little to correct the model by, or to contradict it.
pub const SIGNIFICANT: u64 = 2000;
/// The factor by which a corrected model can still be off at another grid size.
const SIZE_ERROR: f64 = 3.0;
/// If none of DRAM, L2, L1 and the SMs reaches this fraction of its peak throughput, the launch's time is mostly
/// overhead. The throughputs then do not tell how long a larger grid would take.
const LEAST_TELLING_USE: f64 = 0.15;
/// The bytes that one SM of an H100 gets from DRAM in a cycle, when all SMs share it.
const DRAM_BYTES_PER_CYCLE: f64 = 11.0;

/// Conflicts that other L1 traffic causes.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Expectation {
    /// The counter minus the excess that it sees; null where the two cannot be told apart.
    pub observed: Option<u64>,
    pub predicted: Option<u64>,
    pub low: Option<u64>,
    pub high: Option<u64>,
}

impl Expectation {
    fn new(observed: Option<u64>, estimate: Option<Estimate>) -> Self {
        let Some(Estimate { estimate, low, high }) = estimate else { return Self { observed, ..Self::default() } };
        Self { observed, predicted: Some(estimate as u64), low: Some(low as u64), high: Some(high as u64) }
    }

    /// Returns the prediction with its range, if the model had its inputs.
    pub fn estimate(self) -> Option<Estimate> {
        Some(Estimate { estimate: self.predicted? as f64, low: self.low? as f64, high: self.high? as f64 })
    }
}

// The observed and predicted conflicts from other traffic, in total and by kind of access. A doc comment here would
// become part of the JSON schema.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Arbitration {
    #[serde(flatten)]
    pub total: Expectation,
    pub loads: Expectation,
    /// With atomics and cp.async, where those were counted.
    pub stores: Expectation,
    /// The largest term of the prediction.
    pub rival: Option<CompetingTraffic>,
    /// The GPU's own count of lost arbitration, where it has one. It includes global accesses.
    pub counter: Option<u64>,
}

/// An estimate of both parts of the conflict counter, for a grid size that was not profiled.
#[derive(Clone, Copy, Debug)]
pub struct GridProjection {
    pub grid: Dim3,
    /// The waves of blocks that the grid would take.
    pub waves: Option<f64>,
    /// The excess wavefronts from addresses, which grow in proportion to the grid.
    pub excess: Option<u64>,
    /// The conflicts from other traffic. This is None if the model lacks its inputs, or if they are too many to count.
    pub other_traffic: Option<Estimate>,
    /// How `other_traffic` was obtained, if there is such an estimate.
    pub calibration: Option<Calibration>,
}

/// Whether a projection corrects the model by what the profiled launch counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calibration {
    /// The model's figure is scaled by how far it was off for the profiled launch.
    Corrected,
    /// The model's figure is used as it is. The launch's observed or predicted conflicts are unknown, or too few to
    /// scale it by.
    Uncorrected,
}

/// The conflicts that other L1 traffic causes in one launch.
#[derive(Clone, Copy, Debug)]
pub struct Interference {
    /// The model's input, if the launch has all of it.
    traffic: Option<L1Traffic>,
    pub arbitration: Arbitration,
}

impl Interference {
    /// Compares the launch's conflicts from other traffic with the model's. `ledger` is the split of the launch's whole
    /// conflict counter, if it has one.
    pub fn new(launch: &Launch, accesses: &SharedAccesses<'_>, ledger: Option<&Ledger>) -> Self {
        // The model is not linear, so it cannot use sums over several runs.
        let traffic = if launch.is_summed() { None } else { l1_traffic(launch, accesses) };
        let predicted = traffic.map(|traffic| predict_for(launch, traffic));
        let in_total = ledger.and_then(|ledger| ledger.other);
        let in_loads = observed(launch, accesses, CounterPart::Loads, &[]);
        let in_stores = observed(launch, accesses, CounterPart::Stores, &[CounterPart::Atomics, CounterPart::Copies]);
        let arbitration = Arbitration {
            total: Expectation::new(in_total, predicted.map(|predicted| predicted.total)),
            loads: Expectation::new(in_loads, predicted.map(|predicted| predicted.loads)),
            stores: Expectation::new(in_stores, predicted.map(|predicted| predicted.stores)),
            rival: predicted.and_then(|predicted| predicted.main_cause),
            counter: launch.metrics.count(Metric::ArbitrationConflicts),
        };
        Self { traffic, arbitration }
    }

    /// Estimates the counter for another grid, in which each block does the same work. Returns None if the launch's own
    /// grid is unknown.
    pub fn project(&self, launch: &Launch, grid: Dim3) -> Option<GridProjection> {
        let factor = grid.count() as f64 / launch.grid?.count() as f64;
        let excess = launch.cost().map(|cost| (cost.excess as f64 * factor).round());
        let mut projection = GridProjection {
            grid,
            waves: launch.metrics.get(Metric::Waves).map(|waves| waves * factor),
            excess: excess.filter(|&excess| fits_in_u64(excess)).map(|excess| excess as u64),
            other_traffic: None,
            calibration: None,
        };
        if let Some(traffic) = self.traffic {
            let (estimate, calibration) = self.calibrate(predict_for(launch, traffic.scaled(factor)).total);
            if fits_in_u64(estimate.high) {
                projection.other_traffic = Some(estimate);
                projection.calibration = Some(calibration);
            }
        }
        Some(projection)
    }

    /// Corrects the model's figure for another grid by its error on the profiled launch, if that error is known.
    fn calibrate(&self, model: Estimate) -> (Estimate, Calibration) {
        let Expectation { observed, predicted, .. } = self.arbitration.total;
        match (observed, predicted) {
            (Some(observed), Some(predicted)) if observed.min(predicted) >= SIGNIFICANT => {
                // With the error for this kernel taken out, what remains is the error from the change in size.
                let (low, high) = (model.low.min(model.estimate / SIZE_ERROR), model.estimate * SIZE_ERROR);
                (Estimate { low, high, ..model }.scaled(observed as f64 / predicted as f64), Calibration::Corrected)
            }
            _ => (model, Calibration::Uncorrected),
        }
    }
}

fn fits_in_u64(count: f64) -> bool {
    count < u64::MAX as f64
}

/// Runs the model for the GPU that `launch` ran on.
fn predict_for(launch: &Launch, traffic: L1Traffic) -> ArbitrationEstimate {
    predict(traffic, MeasuredModels::on(launch.arch).other_traffic)
}

/// Returns the conflicts that no address explains in the counter of the `required` part, together with those of the
/// `optional` parts whose counters were collected.
fn observed(
    launch: &Launch,
    accesses: &SharedAccesses<'_>,
    required: CounterPart,
    optional: &[CounterPart],
) -> Option<u64> {
    let mut parts = vec![required];
    parts.extend(optional.iter().filter(|part| launch.metrics.get(part.conflicts()).is_some()));
    Ledger::of_parts(launch, accesses, parts)?.other
}

/// Gathers the model's input, or returns None if the launch lacks a metric that it needs.
///
/// Wavefronts come from the instructions where possible, because the hardware's counts include the extra wavefronts
/// from lost arbitration, which the model is to predict.
fn l1_traffic(launch: &Launch, accesses: &SharedAccesses<'_>) -> Option<L1Traffic> {
    let metrics = &launch.metrics;
    let (fill_bytes, write_bytes) = (metrics.get(Metric::FillBytes)?, metrics.get(Metric::WriteBytes)?);
    let elapsed_cycles = metrics.elapsed_cycles()?;
    let uses = [Metric::DramUse, Metric::L2Use, Metric::L1Use, Metric::SmUse];
    let highest_use = uses.into_iter().filter_map(|metric| metrics.fraction(metric)).fold(0.0, f64::max);
    let busy_cycles = if highest_use > LEAST_TELLING_USE {
        elapsed_cycles * highest_use
    } else {
        (fill_bytes + write_bytes) / DRAM_BYTES_PER_CYCLE
    };
    Some(L1Traffic {
        fill_bytes,
        write_bytes,
        loads: wavefronts_of(accesses, &[CounterPart::Loads]).or(metrics.get(Metric::LoadWavefronts))?,
        stores: wavefronts_of(accesses, &[CounterPart::Stores]).or(metrics.get(Metric::StoreWavefronts))?,
        updates: wavefronts_of(accesses, &[CounterPart::Atomics, CounterPart::Copies])
            .or(metrics.get(Metric::AtomicWavefronts))
            .unwrap_or(0.0),
        warps: launch.warps()? as f64,
        block_threads: launch.block?.count() as f64,
        waves: metrics.get(Metric::Waves)?,
        active_cycles: metrics.active_cycles()?,
        l1_cycles: elapsed_cycles * metrics.fraction(Metric::L1Use)?,
        busy_cycles,
        sms: metrics.get(Metric::Sms)?,
        shuffles: shuffles(launch) as f64,
    })
}

/// Adds up the Source page's wavefronts of the accesses that belong to `parts`. Returns None if there are no accesses
/// at all, if the kind of any is unknown, or if one that belongs lacks its wavefronts.
fn wavefronts_of(accesses: &SharedAccesses<'_>, parts: &[CounterPart]) -> Option<f64> {
    if accesses.is_empty() {
        return None;
    }
    let mut wavefronts = 0_u64;
    for access in accesses.values() {
        if CounterPart::of(access.kind()?).is_some_and(|part| parts.contains(&part)) {
            wavefronts = wavefronts.saturating_add(access.cost.wavefronts?);
        }
    }
    Some(wavefronts as f64)
}

/// Returns how many shuffle instructions the launch's warps executed.
fn shuffles(launch: &Launch) -> u64 {
    let mut shuffles = 0_u64;
    for execution in &launch.executions {
        let listing = Listing::new(&execution.function.code, launch.arch);
        for (index, &executed) in execution.executed.iter().enumerate() {
            if executed > 0
                && let Some(instruction) = listing.at(Offset::of_index(index))
                && instruction.action() == Action::Shuffle
            {
                shuffles = shuffles.saturating_add(executed);
            }
        }
    }
    shuffles
}
