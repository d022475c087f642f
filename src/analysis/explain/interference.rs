//! Sets the arbitration model beside what a launch counted, at its own size and at another.

use schemars::JsonSchema;
use serde::Serialize;

use super::ledger::{CounterPart, Ledger};
use crate::gpu::Estimate;
use crate::gpu::arbitration::{ArbitrationEstimate, CompetingTraffic, L1Traffic, predict};
use crate::profile::{Arch, Dim3, Launch, Metric, Offset, known_total, total};
use crate::sass::{Action, Listing};
use crate::sass::{SharedAccess, SharedAccesses};

/// Below this a count says too little to correct the model by, or to contradict it.
pub const SIGNIFICANT: u64 = 2000;
/// The factor by which a corrected model can still be off at another size.
const SIZE_ERROR: f64 = 3.0;
/// A lower use of every unit is mostly the launch's own overhead, and does not grow with the grid.
const TELLING_USE: f64 = 0.15;
/// What an SM of an H100 gets when all share its DRAM.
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
        let part = |pick: fn(Estimate) -> f64| estimate.map(|estimate| pick(estimate) as u64);
        Self { observed, predicted: part(|e| e.estimate), low: part(|e| e.low), high: part(|e| e.high) }
    }

    pub fn estimate(self) -> Option<Estimate> {
        Some(Estimate { estimate: self.predicted? as f64, low: self.low? as f64, high: self.high? as f64 })
    }
}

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

/// Both parts of the counter at a grid size that was not profiled.
#[derive(Clone, Copy, Debug)]
pub struct GridProjection {
    pub grid: Dim3,
    pub waves: Option<f64>,
    pub excess: Option<u64>,
    pub other_traffic: Option<Estimate>,
    /// None where the model lacks its inputs.
    pub calibration: Option<Calibration>,
}

/// Whether a projection corrects the model by what the launch counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calibration {
    Corrected,
    /// The launch counted too little for that.
    Uncorrected,
}

#[derive(Clone, Copy, Debug)]
pub struct Interference {
    traffic: Option<L1Traffic>,
    pub arbitration: Arbitration,
}

impl Interference {
    pub fn new(launch: &Launch, accesses: &SharedAccesses<'_>, ledger: Option<&Ledger>) -> Self {
        let traffic = traffic(launch, accesses).filter(|_| !launch.is_summed());
        let prediction = traffic.map(|traffic| predict(traffic, launch.arch == Some(Arch::MEASURED)));
        let part = |parts: &[CounterPart], pick: fn(ArbitrationEstimate) -> Estimate| {
            let collected = parts
                .iter()
                .copied()
                .filter(|&part| part == parts[0] || launch.metrics.get(part.conflicts()).is_some());
            Expectation::new(
                Ledger::of_parts(launch, accesses, collected.collect()).and_then(|ledger| ledger.other),
                prediction.map(pick),
            )
        };
        let arbitration = Arbitration {
            total: Expectation::new(
                ledger.and_then(|ledger| ledger.other),
                prediction.map(|prediction| prediction.total),
            ),
            loads: part(&[CounterPart::Loads], |prediction| prediction.loads),
            stores: part(&[CounterPart::Stores, CounterPart::Atomics, CounterPart::Copies], |prediction| {
                prediction.stores
            }),
            rival: prediction.and_then(|prediction| prediction.rival),
            counter: launch.metrics.count(Metric::ArbitrationConflicts),
        };
        Self { traffic, arbitration }
    }

    pub fn project(&self, launch: &Launch, grid: Dim3) -> Option<GridProjection> {
        let factor = grid.count() as f64 / launch.grid?.count() as f64;
        let model =
            self.traffic.map(|traffic| predict(traffic.scaled(factor), launch.arch == Some(Arch::MEASURED)).total);
        let is_countable = |count: f64| count < u64::MAX as f64;
        let calibrated = model.map(|model| self.calibrate(model));
        let (other_traffic, calibration) = calibrated.filter(|(model, _)| is_countable(model.high)).unzip();
        let excess = launch.cost().map(|cost| (cost.excess as f64 * factor).round());
        Some(GridProjection {
            grid,
            waves: launch.metrics.get(Metric::Waves).map(|waves| waves * factor),
            excess: excess.filter(|&excess| is_countable(excess)).map(|excess| excess as u64),
            other_traffic,
            calibration,
        })
    }

    fn calibrate(&self, model: Estimate) -> (Estimate, Calibration) {
        let Expectation { observed, predicted, .. } = self.arbitration.total;
        match observed.zip(predicted) {
            Some((observed, predicted)) if observed.min(predicted) >= SIGNIFICANT => {
                // The model's error for this kernel is known, which leaves that of the change in size.
                let (low, high) = (model.low.min(model.estimate / SIZE_ERROR), model.estimate * SIZE_ERROR);
                (Estimate { low, high, ..model }.scaled(observed as f64 / predicted as f64), Calibration::Corrected)
            }
            _ => (model, Calibration::Uncorrected),
        }
    }
}

fn traffic(launch: &Launch, accesses: &SharedAccesses<'_>) -> Option<L1Traffic> {
    let metric = |metric| launch.metrics.get(metric);
    let by_instruction = |parts: &[CounterPart]| {
        let wavefronts = |access: &SharedAccess<'_>| {
            Some(if CounterPart::of(access.kind()?).is_some_and(|part| parts.contains(&part)) {
                access.cost.wavefronts?
            } else {
                0
            })
        };
        if accesses.is_empty() { None } else { Some(known_total(accesses.values().map(wavefronts))? as f64) }
    };
    let busiest = [Metric::DramUse, Metric::L2Use, Metric::L1Use, Metric::SmUse]
        .into_iter()
        .filter_map(|used| launch.metrics.fraction(used))
        .fold(0.0, f64::max);
    Some(L1Traffic {
        fill_bytes: metric(Metric::FillBytes)?,
        write_bytes: metric(Metric::WriteBytes)?,
        loads: by_instruction(&[CounterPart::Loads]).or(metric(Metric::LoadWavefronts))?,
        stores: by_instruction(&[CounterPart::Stores]).or(metric(Metric::StoreWavefronts))?,
        updates: by_instruction(&[CounterPart::Atomics, CounterPart::Copies])
            .or(metric(Metric::AtomicWavefronts))
            .unwrap_or(0.0),
        warps: launch.warps()? as f64,
        block_threads: launch.block?.count() as f64,
        waves: metric(Metric::Waves)?,
        active_cycles: launch.metrics.active_cycles()?,
        l1_cycles: launch.metrics.elapsed_cycles()? * launch.metrics.fraction(Metric::L1Use)?,
        busy_cycles: if busiest > TELLING_USE {
            launch.metrics.elapsed_cycles()? * busiest
        } else {
            (metric(Metric::FillBytes)? + metric(Metric::WriteBytes)?) / DRAM_BYTES_PER_CYCLE
        },
        sms: metric(Metric::Sms)?,
        shuffles: shuffles(launch) as f64,
    })
}

fn shuffles(launch: &Launch) -> u64 {
    total(launch.executions.iter().flat_map(|execution| {
        let listing = Listing::new(&execution.function.code, launch.arch);
        let is_shuffle = move |index| {
            listing.at(Offset::of_index(index)).is_some_and(|instruction| instruction.action() == Action::Shuffle)
        };
        execution
            .executed
            .iter()
            .enumerate()
            .filter(move |&(index, &executed)| executed > 0 && is_shuffle(index))
            .map(|(_, &executed)| executed)
    }))
}
