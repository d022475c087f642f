//! Prices changes to one profiled launch, that is, estimates the fraction of its time that they save. This is the
//! timing model's entry point.
//!
//! It uses the simulation where that reproduces the launch's time well enough, and the formula otherwise. It then
//! widens the range for what neither knows: an unmeasured or unnamed GPU, or a missing DRAM metric.

use schemars::JsonSchema;
use serde::Serialize;

use super::change::LaunchChange;
use super::chip::Chip;
use super::formula::{ChangedTotals, UnitLoad};
use super::saving::{LARGEST_SAVING, Saving};
use super::simulation::Simulation;
use super::work::LaunchWork;
use crate::gpu::Estimate;
use crate::gpu::occupancy::blocks_per_sm;
use crate::gpu::specs::HALF_RATE;
use crate::profile::{AccessId, AccessKind, Launch, Metric, PerAccess};
use crate::sass::{accesses, is_debug_build};

/// A range is this many times as wide on an architecture that the constants were not measured on.
const UNMEASURED_WIDENING: f64 = 1.5;
/// Where L2 runs at less than this fraction of its peak, DRAM cannot be the limit.
const LIGHT_L2_USE: f64 = 0.05;
/// A simulation that misses the measured time by more than this factor has missed what the kernel waits for.
const WORST_FIT: f64 = 2.0;
/// Guessed counts stand for the launch only if their instructions are within this factor of the measured ones.
const WORST_GUESS: f64 = 1.5;
/// The compiler may turn an index map into anything from no instructions to this multiple of the usual number.
const COSTLY_MAP: f64 = 2.0;
/// The excess of random addresses for each ideal wavefront: of 32 lanes, about 3.5 meet in the fullest bank, and one of
/// those wavefronts is the ideal.
const RANDOM_EXCESS: f64 = 2.5;

/// What an estimate of time rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Grounds")]
pub struct EstimateBasis {
    pub method: EstimateMethod,
    /// Whether the constants were measured on this architecture.
    pub is_calibrated: bool,
    /// Whether the use of DRAM is known. If not, DRAM may hide all of a saving.
    pub has_dram_metric: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Method")]
pub enum EstimateMethod {
    /// The code was run on a model of one SM.
    Simulation,
    /// From the launch's totals, with a wider range.
    Formula,
}

/// The timing model, set up for one profiled launch.
#[derive(Clone, Debug)]
pub struct TimeEstimator<'a> {
    launch: &'a Launch,
    chip: Chip,
    /// The input of the formula.
    load: UnitLoad,
    /// This is None if the code cannot be simulated, or if the simulated time is too far from the measured one.
    simulation: Option<Simulation>,
}

impl<'a> TimeEstimator<'a> {
    /// Sets the model up for a launch. Returns None if the launch lacks throughput metrics, if they are sums over
    /// several runs, or if it is a debug build, whose times say nothing of a release build. `hidden_excess` is the excess of each access that the Source page does not report.
    pub fn of(launch: &'a Launch, hidden_excess: &PerAccess<u64>) -> Option<Self> {
        Self::on(Chip::of(launch.arch), launch, hidden_excess)
    }

    /// Works like [`Self::of`], but with the given constants instead of those in the table of GPUs.
    pub fn on(chip: Chip, launch: &'a Launch, hidden_excess: &PerAccess<u64>) -> Option<Self> {
        let load = UnitLoad::of(launch, chip.l1)?;
        if launch.is_summed() || is_debug_build(launch) {
            return None;
        }
        let simulation = Simulation::of(launch, hidden_excess, chip)
            .inspect(|simulation| {
                log::debug!("launch {} simulates in {:.2} of its measured time", launch.id, simulation.fit)
            })
            .filter(|simulation| (WORST_FIT.recip()..WORST_FIT).contains(&simulation.fit));
        Some(Self { launch, chip, load, simulation })
    }

    /// Returns what this estimator's figures rest on.
    pub fn basis(&self) -> EstimateBasis {
        EstimateBasis {
            method: if self.simulation.is_some() { EstimateMethod::Simulation } else { EstimateMethod::Formula },
            is_calibrated: self.chip.has_own_constants,
            has_dram_metric: self.launch.metrics.get(Metric::DramUse).is_some(),
        }
    }

    /// Prices a change that has not been compiled.
    pub fn price(&self, change: &LaunchChange) -> Saving {
        match &self.simulation {
            Some(simulation) if change.unplaced == 0 => self.widened(self.simulate_change(simulation, change)),
            _ => self.price_totals(self.totals(change)),
        }
    }

    /// Prices a change by running the changed work on the simulated SM.
    fn simulate_change(&self, simulation: &Simulation, change: &LaunchChange) -> Saving {
        let blocks = blocks_per_sm(self.launch, change.extra_bytes).unwrap_or(1).max(1);
        let mut saving = simulation.saving(&simulation.work.changed(change, blocks, self.chip.fitted.map_instructions));
        let share = &mut saving.share;
        if change.has_map() {
            // The range must hold a map that costs nothing, and one that costs more than usual.
            let with_free_map = simulation.saving(&simulation.work.changed(change, blocks, 0.0)).share.estimate;
            share.high = share.high.max(with_free_map);
            share.low -= (COSTLY_MAP - 1.0) * (with_free_map - share.estimate).max(0.0);
        } else if change.only_removes_wavefronts() && blocks == simulation.work.blocks_per_sm {
            // Less work cannot take longer, so a negative saving is the simulation's noise.
            *share = Estimate { estimate: share.estimate.max(0.0), low: share.low.max(0.0), high: share.high.max(0.0) };
        }
        saving
    }

    /// Prices the change from the profiled kernel to an `edited` one, whose counts must be for the same problem size.
    /// Returns None unless both kernels can be simulated.
    pub fn price_edit(&self, edited: &Launch) -> Option<Saving> {
        let simulation = self.simulation.as_ref()?;
        let work = LaunchWork::of(edited, &PerAccess::new())?;
        let unknown_requests =
            work.executions_where(|instruction| edited.unknown_addresses(AccessId(instruction.id)).is_some());
        if unknown_requests == 0.0 {
            return Some(self.widened(simulation.saving(&work)));
        }
        // Requests with unknown addresses may be free of conflicts, or have all of the old ones. The estimate takes
        // their addresses to be random, but no worse than before.
        let old_excess = self.launch.cost()?.excess as f64 / unknown_requests;
        let likely = work.with_assumed_excess(edited, |ideal| old_excess.min(RANDOM_EXCESS * ideal));
        let worst = work.with_assumed_excess(edited, |ideal| old_excess.max(RANDOM_EXCESS * ideal));
        let best = work.with_assumed_excess(edited, |_| 0.0);
        let mut saving = simulation.saving(&likely);
        saving.share.low = saving.share.low.min(simulation.saving(&worst).share.low);
        saving.share.high = saving.share.high.max(simulation.saving(&best).share.high);
        Some(self.widened(saving))
    }

    /// Prices a compiled patch from `smemlens fix`. Each request whose addresses are unknown is taken to have `excess`
    /// wavefronts above its ideal. Returns None unless both kernels can be simulated.
    pub fn price_patch(&self, patched: &Launch, excess: f64) -> Option<Saving> {
        let work = LaunchWork::of(patched, &PerAccess::new())?.with_assumed_excess(patched, |_| excess);
        Some(self.widened(self.simulation.as_ref()?.saving(&work)))
    }

    /// Prices an edit whose counts rest on guesses, as where data decides a branch, by comparing it with the `unedited` code
    /// under the same guesses. Returns None unless those give about the measured number of instructions.
    pub fn price_guessed(&self, unedited: &Launch, edited: &Launch) -> Option<Saving> {
        let simulation = self.simulation.as_ref()?;
        let work_of = |launch| {
            Some(LaunchWork::of(launch, &PerAccess::new())?.with_assumed_excess(launch, |ideal| RANDOM_EXCESS * ideal))
        };
        let (before, after) = (work_of(unedited)?, work_of(edited)?);
        let misfit = (before.executions_where(|_| true) / simulation.work.executions_where(|_| true)).ln().abs();
        if misfit > WORST_GUESS.ln() {
            return None;
        }
        let (time_before, saving) = (1.0 - simulation.saving(&before).share.estimate, simulation.saving(&after));
        let corrected = |saved: f64| 1.0 - (1.0 - saved) / time_before;
        let Estimate { estimate, low, high } = saving.share;
        let doubt = misfit * corrected(estimate).abs();
        let share =
            Estimate { estimate: corrected(estimate), low: corrected(low) - doubt, high: corrected(high) + doubt };
        Some(self.widened(Saving { share, ..saving }))
    }

    /// Prices a change by the formula, from its totals alone.
    pub fn price_totals(&self, totals: ChangedTotals) -> Saving {
        let mut saving = self.widened(self.load.saving(totals, &self.chip.fitted));
        if let Some(ceiling) = self.load.ceiling(totals) {
            saving.share.high = saving.share.high.min(ceiling).max(saving.share.estimate);
        }
        if let Some(on_turing) = self.load_if_turing() {
            saving.share.high = saving.share.high.max(on_turing.saving(totals, &self.chip.fitted).share.high);
        }
        saving
    }

    /// Returns the load as it would be at Turing's rates, if the input does not name its GPU and its figures allow that
    /// it is a Turing. The range must then hold what a wavefront costs there.
    fn load_if_turing(&self) -> Option<UnitLoad> {
        if self.launch.arch.is_some() {
            return None;
        }
        let cost = self.launch.cost()?;
        let wavefronts = cost.wavefronts.unwrap_or(cost.excess);
        UnitLoad::of(self.launch, HALF_RATE).filter(|load| load.has_room_for(wavefronts as f64))
    }

    /// Sums a change up for the formula.
    fn totals(&self, change: &LaunchChange) -> ChangedTotals {
        let accesses = accesses(self.launch);
        let (mut removed, mut removed_of_copies, mut added_instructions) = (0.0, 0.0, 0.0);
        for (id, access_change) in &change.accesses {
            let access = accesses.get(id);
            removed += access_change.removed;
            if access.and_then(|access| access.kind()).is_some_and(AccessKind::is_copy) {
                removed_of_copies += access_change.removed;
            }
            // A usual index map adds one instruction to each request, and so does each piece beyond the first.
            let requests = access.and_then(|access| access.requests()).unwrap_or(0) as f64;
            added_instructions += requests * (access_change.map_length + f64::from(access_change.pieces) - 1.0);
        }
        let instructions = match self.launch.instructions_executed() {
            Some(executed) => 1.0 + added_instructions / executed.max(1) as f64,
            None => 1.0,
        };
        let occupancy = match (blocks_per_sm(self.launch, change.extra_bytes), blocks_per_sm(self.launch, 0)) {
            (Some(after), Some(before)) => after.max(1) as f64 / before.max(1) as f64,
            _ => 1.0,
        };
        ChangedTotals { removed: change.unplaced as f64 + removed, removed_of_copies, instructions, occupancy }
    }

    /// Widens a saving's range if the GPU has no constants of its own, or if the use of DRAM is unknown.
    fn widened(&self, Saving { share, next_limit }: Saving) -> Saving {
        let Estimate { estimate, mut low, mut high } = share;
        let basis = self.basis();
        if !basis.is_calibrated {
            // Widening alone never turns a gain into a possible loss.
            let wider_low = estimate - UNMEASURED_WIDENING * (estimate - low);
            low = if low >= 0.0 { wider_low.max(0.0) } else { wider_low };
            high = (estimate + UNMEASURED_WIDENING * (high - estimate)).min(high.max(LARGEST_SAVING));
        }
        if !basis.has_dram_metric && self.launch.metrics.fraction(Metric::L2Use) >= Some(LIGHT_L2_USE) {
            // DRAM may be the limit, and then the change makes no difference.
            low = low.min(0.0);
            high = high.max(0.0);
        }
        Saving { share: Estimate { estimate, low, high: high.min(estimate.max(LARGEST_SAVING)) }, next_limit }
    }
}
