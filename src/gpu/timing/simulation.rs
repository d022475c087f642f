//! The model of one profiled launch, held to its measured duration.

use strum::IntoEnumIterator;

use super::chip::Chip;
use super::launch_time::{LaunchTime, run};
use super::saving::Saving;
use super::sm::QUARTERS;
use super::traffic::GlobalTraffic;
use super::work::LaunchWork;
use crate::gpu::Estimate;
use crate::profile::{Launch, Metric, PerAccess};
use crate::sass::{ExecutionUnit, Pipe};

/// A model that falls short by a smaller share of the time is left as it is.
const NEAR: f64 = 0.02;
const SHORT_LAUNCH_OVERHEAD: f64 = 0.25;
/// Loads are never taken to be slower than this multiple of the usual.
const MOST_SLOWNESS: f64 = 2.5;
/// A change to less of the units' time than this share has a narrower range.
const SIZEABLE: f64 = 0.15;
/// What is left of the range at a saving of nothing, beside what a saving of a third adds.
const LEAST_DOUBT: f64 = 0.4;
/// The range doubles where the model misses the measured time by this share.
const POOR_FIT: f64 = 0.2;
/// No kernel gets more of DRAM than this share of its peak.
const BEST_DRAM_USE: f64 = 0.94;
/// Lanes that index a local array may agree, or each take a line of their own.
const SCATTERED_WAVEFRONTS: f64 = 32.0;

#[derive(Clone, Debug)]
pub struct Simulation {
    chip: Chip,
    pub work: LaunchWork,
    traffic: GlobalTraffic,
    measured_cycles: f64,
    unchanged: LaunchTime,
    /// The time that the model gives before it is held to the measured one, as a multiple of that.
    pub fit: f64,
}

impl Simulation {
    pub fn of(launch: &Launch, hidden: &PerAccess<u64>, mut chip: Chip) -> Option<Self> {
        let mut work = LaunchWork::of(launch, hidden)?;
        let mut traffic = GlobalTraffic::of(launch, &mut work)?;
        let all_cycles = launch.metrics.elapsed_cycles()?;
        let measured_cycles = all_cycles / traffic.sms;
        if let Some(used) = launch.metrics.fraction(Metric::SmUse) {
            hold_pipes_to(used * all_cycles, &work, &mut chip);
        }
        // A short launch has less overhead than the usual, and no more than the time for which its SMs were idle.
        let working = traffic.sms.min(work.blocks as f64);
        if let Some(active) = launch.metrics.active_cycles() {
            let most = (measured_cycles - active / working).max(SHORT_LAUNCH_OVERHEAD * measured_cycles);
            chip.fitted.launch_cycles = chip.fitted.launch_cycles.min(most);
        }
        let first = run(&work, &traffic, &chip);
        let missing = measured_cycles - first.cycles;
        let mut unchanged = first;
        if missing > NEAR * measured_cycles {
            let slow = run(&work, &traffic.with_slowness(MOST_SLOWNESS), &chip);
            let reach = (slow.cycles - first.cycles).max(missing);
            traffic = traffic.with_slowness(1.0 + (MOST_SLOWNESS - 1.0) * chip.fitted.latency_share * missing / reach);
            unchanged = run(&work, &traffic, &chip);
        }
        Some(Self { chip, work, traffic, measured_cycles, unchanged, fit: first.cycles / measured_cycles })
    }

    /// What doing `work` instead saves.
    pub fn saving(&self, work: &LaunchWork) -> Saving {
        let changed = run(work, &self.traffic, &self.chip);
        let estimate = self.share_saved(&changed);
        let occupancy = (work.blocks_per_sm as f64 / self.work.blocks_per_sm as f64).ln().abs();
        let size = changed.busy.distance(self.unchanged.busy) / self.unchanged.cycles + occupancy + estimate.abs();
        let doubt = doubt(estimate) * (size / SIZEABLE).min(1.0) * (1.0 + self.fit.ln().abs() / POOR_FIT);
        let margin = self.chip.fitted.spread * doubt;

        let least_time = changed.busy.dram * self.chip.fitted.dram_ceiling / BEST_DRAM_USE / self.measured_cycles;
        let mut share = Estimate {
            estimate,
            low: estimate - margin,
            high: (estimate + margin).min(1.0 - least_time).min(0.99).max(estimate),
        };
        if work.indexed_local_requests() > self.work.indexed_local_requests() {
            let scattered = self.traffic.with_indexed_wavefronts(SCATTERED_WAVEFRONTS);
            share.low = share.low.min(self.share_saved(&run(work, &scattered, &self.chip)) - margin);
            share.estimate = 1.0 - ((1.0 - share.estimate) * (1.0 - share.low)).sqrt();
        }
        Saving { share, next_limit: changed.limit }
    }

    fn share_saved(&self, changed: &LaunchTime) -> f64 {
        let simulated = 1.0 - changed.cycles / self.unchanged.cycles;
        // Units get in each other's way more than the model's queues do, and L1 less so once it has less to do.
        let unaccounted = (1.0 - self.unchanged.cycles / self.measured_cycles).max(0.0);
        let relief = ((self.unchanged.busy.l1 - changed.busy.l1) / self.unchanged.cycles).clamp(0.0, 1.0);
        simulated + (1.0 - simulated) * (self.chip.fitted.blame_share * unaccounted * relief).min(unaccounted)
    }
}

/// The error is small where one unit is the limit throughout: for next to no saving, and for a large one. It peaks
/// at a saving of a third, where limits compete. That of a slowdown grows with the longer time.
fn doubt(saved: f64) -> f64 {
    /// Brings the peak of x(1 − x)² to 1.
    const SCALE: f64 = 6.75;
    if saved >= 0.0 {
        LEAST_DOUBT + SCALE * saved * (1.0 - saved).powi(2)
    } else {
        (LEAST_DOUBT - SCALE * saved).min(1.0) * (1.0 - saved)
    }
}

/// An opcode's forms differ in cost, but no pipe was busy for more than the `cycles` of the SMs' busiest unit.
fn hold_pipes_to(cycles: f64, work: &LaunchWork, chip: &mut Chip) {
    for pipe in Pipe::iter().filter(|pipe| matches!(pipe, Pipe::Double | Pipe::Tensor | Pipe::Transcendental)) {
        let executed = work.sum(|op| if op.schedule.unit == ExecutionUnit::Pipe(pipe) { op.executed } else { 0.0 });
        let held = &mut chip.pipe_cycles[pipe as usize];
        *held = held.min(cycles * QUARTERS as f64 / executed.max(1.0)).max(1.0);
    }
}
