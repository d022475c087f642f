//! Prices changes to one profiled launch: by the model where it can run the code, and else by the formula.

use schemars::JsonSchema;
use serde::Serialize;

use super::change::{AccessChange, LaunchChange};
use super::chip::Chip;
use super::formula::{ChangedTotals, UnitLoad};
use super::saving::Saving;
use super::simulation::Simulation;
use super::work::LaunchWork;
use crate::gpu::Estimate;
use crate::gpu::occupancy::blocks_per_sm;
use crate::profile::{AccessId, AccessKind, Launch, Metric, PerAccess};
use crate::sass::accesses;

/// How much wider a range is on an architecture that the constants were not measured on.
const UNMEASURED_WIDENING: f64 = 1.5;
/// Where L2 is used less, DRAM cannot be the limit.
const LIGHT_L2_USE: f64 = 0.05;
/// A model that is further from the measured time, by this factor, has missed what the kernel waits for.
const WORST_FIT: f64 = 2.0;
/// The compiler may make this multiple of the usual instructions of an index map, or none.
const COSTLY_MAP: f64 = 2.0;
/// Of 32 lanes with random addresses, about 3.5 meet in the fullest bank.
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

#[derive(Clone, Debug)]
pub struct TimeEstimator<'a> {
    launch: &'a Launch,
    chip: Chip,
    load: UnitLoad,
    simulation: Option<Simulation>,
}

impl<'a> TimeEstimator<'a> {
    /// None without the throughputs of one run. `hidden` is excess that the launch's counts do not show.
    pub fn of(launch: &'a Launch, hidden: &PerAccess<u64>) -> Option<Self> {
        Self::on(Chip::of(launch.arch), launch, hidden)
    }

    pub(super) fn on(chip: Chip, launch: &'a Launch, hidden: &PerAccess<u64>) -> Option<Self> {
        let load = UnitLoad::of(launch).filter(|_| !launch.is_summed())?;
        let fits = |simulation: &Simulation| (WORST_FIT.recip()..WORST_FIT).contains(&simulation.fit);
        Some(Self { launch, chip, load, simulation: Simulation::of(launch, hidden, chip).filter(fits) })
    }

    pub fn grounds(&self) -> EstimateBasis {
        EstimateBasis {
            method: if self.simulation.is_some() { EstimateMethod::Simulation } else { EstimateMethod::Formula },
            is_calibrated: self.chip.is_measured,
            has_dram_metric: self.launch.metrics.get(Metric::DramUse).is_some(),
        }
    }

    pub fn price(&self, change: &LaunchChange) -> Saving {
        let Some(simulation) = self.simulation.as_ref().filter(|_| change.unplaced == 0) else {
            return self.price_totals(self.totals(change));
        };
        let blocks = blocks_per_sm(self.launch, change.extra_bytes).unwrap_or(1).max(1);
        let with_map = |instructions| simulation.saving(&simulation.work.changed(change, blocks, instructions));
        let mut saving = with_map(self.chip.fitted.map_instructions);
        let share = &mut saving.share;
        if change.has_map() {
            let free = with_map(0.0).share;
            share.high = share.high.max(free.estimate);
            share.low -= (COSTLY_MAP - 1.0) * (free.estimate - share.estimate).max(0.0);
        } else if change.is_free() && blocks == simulation.work.blocks_per_sm {
            *share = Estimate { estimate: share.estimate.max(0.0), low: share.low.max(0.0), high: share.high.max(0.0) };
        }
        self.widened(saving)
    }

    /// For the edited kernel, with counts for the same problem. None if the model cannot run both.
    pub fn price_edit(&self, edited: &Launch) -> Option<Saving> {
        let simulation = self.simulation.as_ref()?;
        let work = LaunchWork::of(edited, &PerAccess::new())?;
        let unseen = work.sum(|op| if edited.unknown_addresses(AccessId(op.id)).is_some() { op.executed } else { 0.0 });
        if unseen == 0.0 {
            return Some(self.widened(simulation.saving(&work)));
        }
        // Unknown addresses may be free of conflicts or have all of the old ones, and are taken to be random.
        let of_old = self.launch.cost()?.excess as f64 / unseen;
        let with = |excess: &dyn Fn(f64) -> f64| simulation.saving(&work.assuming(edited, excess));
        let mut saving = with(&|ideal| of_old.min(RANDOM_EXCESS * ideal));
        saving.share.low = saving.share.low.min(with(&|ideal| of_old.max(RANDOM_EXCESS * ideal)).share.low);
        saving.share.high = saving.share.high.max(with(&|_| 0.0).share.high);
        Some(self.widened(saving))
    }

    /// For a patch of ours, which is known to leave `excess` in each request whose addresses are unknown.
    pub fn price_patch(&self, patched: &Launch, excess: f64) -> Option<Saving> {
        let work = LaunchWork::of(patched, &PerAccess::new())?.assuming(patched, |_| excess);
        Some(self.widened(self.simulation.as_ref()?.saving(&work)))
    }

    pub fn price_totals(&self, totals: ChangedTotals) -> Saving {
        let mut saving = self.widened(self.load.saving(totals, &self.chip.fitted));
        if let Some(ceiling) = self.load.ceiling(totals) {
            saving.share.high = saving.share.high.min(ceiling).max(saving.share.estimate);
        }
        saving
    }

    fn totals(&self, change: &LaunchChange) -> ChangedTotals {
        let accesses = accesses(self.launch);
        let sum = |figure: &dyn Fn(AccessId, &AccessChange) -> f64| {
            change.accesses.iter().map(|(&id, access)| figure(id, access)).sum::<f64>()
        };
        let is_copy = |id| accesses.get(&id).and_then(|access| access.kind()).is_some_and(AccessKind::is_copy);
        let requests = |id| accesses.get(&id).and_then(|access| access.requests()).unwrap_or(0) as f64;
        let added = sum(&|id, access| requests(id) * (f64::from(access.is_mapped) + f64::from(access.pieces) - 1.0));
        let blocks = |extra_bytes| Some(blocks_per_sm(self.launch, extra_bytes)?.max(1) as f64);
        ChangedTotals {
            removed: change.unplaced as f64 + sum(&|_, access| access.removed),
            removed_of_copies: sum(&|id, access| if is_copy(id) { access.removed } else { 0.0 }),
            instructions: 1.0 + self.launch.instructions_executed().map_or(0.0, |all| added / all.max(1) as f64),
            occupancy: blocks(change.extra_bytes).zip(blocks(0)).map_or(1.0, |(after, before)| after / before),
        }
    }

    fn widened(&self, Saving { share, next_limit }: Saving) -> Saving {
        let Estimate { estimate, mut low, mut high } = share;
        let grounds = self.grounds();
        if !grounds.is_calibrated {
            let wider = estimate - UNMEASURED_WIDENING * (estimate - low);
            low = if low >= 0.0 { wider.max(0.0) } else { wider };
            high = (estimate + UNMEASURED_WIDENING * (high - estimate)).min(high.max(0.99));
        }
        if !grounds.has_dram_metric && self.launch.metrics.fraction(Metric::L2Use) >= Some(LIGHT_L2_USE) {
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        Saving { share: Estimate { estimate, low, high: high.min(estimate.max(0.99)) }, next_limit }
    }
}
