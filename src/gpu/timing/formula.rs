//! A saving from a launch's totals alone, for code that the model cannot run.

use super::constants::FittedConstants;
use super::saving::{Limit, Saving};
use crate::gpu::Estimate;
use crate::profile::{Arch, Launch, Metric, total};

/// What the compiler's new schedule alone can gain or lose.
const EDIT_MARGIN: f64 = 0.03;
/// A warp that is alone waits so many cycles for each wavefront.
const LONE_WAVEFRONT_CYCLES: f64 = 2.2;
/// Among many warps, no wavefront has been seen to cost more.
const CROWDED_WAVEFRONT_CYCLES: f64 = 1.45;
const CROWD_OF_WARPS: u64 = 16;
const FIRST_WITH_COPIES: Arch = Arch(80);

/// Fractions of each unit's peak over the launch, on the SMs that have a block.
#[derive(Clone, Copy, Debug)]
pub struct UnitLoad {
    cycles: f64,
    l1: f64,
    dram: f64,
    l2: f64,
    sm: f64,
    /// The share of stall samples that wait for the shared-memory pipe.
    stalls: Option<f64>,
    /// The most that an excess wavefront can cost.
    wavefront_cycles: f64,
    /// Whether nothing rules out that the excess is cp.async's.
    may_be_copies: bool,
}

/// How changed code differs from a launch's.
#[derive(Clone, Copy, Debug)]
pub struct ChangedTotals {
    /// Wavefronts that go away; negative if there are more.
    pub removed: f64,
    /// The part of them that is cp.async's.
    pub removed_of_copies: f64,
    /// Those executed, as a multiple of the launch's.
    pub instructions: f64,
    /// As a multiple of the launch's.
    pub occupancy: f64,
}

impl UnitLoad {
    pub fn of(launch: &Launch) -> Option<Self> {
        let used = |metric| launch.metrics.fraction(metric);
        // ncu averages over all SMs, also those that a small grid leaves idle.
        let blocks_and_sms = launch.grid.zip(launch.metrics.get(Metric::Sms));
        let working = blocks_and_sms.map_or(1.0, |(grid, sms)| (grid.count() as f64 / sms).min(1.0));
        let l1 = used(Metric::L1Use).map(|all| all / working).or(used(Metric::L1Throughput))?;
        let is_crowded = launch.block.is_some_and(|block| block.warps() >= CROWD_OF_WARPS);
        Some(Self {
            wavefront_cycles: if is_crowded { CROWDED_WAVEFRONT_CYCLES } else { LONE_WAVEFRONT_CYCLES },
            may_be_copies: may_be_copies(launch),
            cycles: launch.metrics.elapsed_cycles()? * working,
            l1: l1.min(1.0),
            dram: used(Metric::DramUse).unwrap_or(0.0),
            l2: used(Metric::L2Use)?,
            sm: (used(Metric::SmUse)? / working).min(1.0),
            stalls: launch.metrics.shared_stalls(),
        })
    }

    /// Negative for a slowdown. Added work costs nothing while its unit has room, and at most its own cycles.
    pub fn saving(self, totals: ChangedTotals, fitted: &FittedConstants) -> Saving {
        let ChangedTotals { removed, instructions, occupancy, .. } = totals;
        let gain = self.gain(totals, fitted);
        if removed >= 0.0 && instructions == 1.0 && occupancy == 1.0 {
            return gain;
        }
        let (added_l1, added_sm) = ((-removed / self.cycles).max(0.0), self.sm * (instructions - 1.0).max(0.0));
        let least_l1 = if added_l1 > 0.0 { self.l1 + added_l1 } else { 0.0 };
        let least_sm = if added_l1 + added_sm > 0.0 { self.sm + added_sm } else { 0.0 };
        let most_added = added_l1 + added_sm / fitted.sm_ceiling;
        let time =
            |saved: f64, share_of_added: f64| (1.0 - saved + share_of_added * most_added).max(least_l1).max(least_sm);
        let share = Estimate {
            estimate: 1.0 - time(gain.share.estimate, 0.5),
            low: 1.0 - time(gain.share.low, 1.0) / occupancy.clamp(0.25, 1.0) - EDIT_MARGIN,
            high: 1.0 - time(gain.share.high, 0.0) * instructions.min(1.0) / occupancy.clamp(1.0, 4.0) + EDIT_MARGIN,
        };
        Saving { share, ..gain }
    }

    /// The most that a removal can save on any GPU, unless it also spares fetches.
    pub fn ceiling(self, totals: ChangedTotals) -> Option<f64> {
        let is_plain = totals.removed_of_copies == 0.0 && totals.instructions >= 1.0 && totals.occupancy <= 1.0;
        (is_plain && totals.removed > 0.0 && !self.may_be_copies)
            .then(|| self.wavefront_cycles * totals.removed / self.cycles)
    }

    fn gain(self, totals: ChangedTotals, fitted: &FittedConstants) -> Saving {
        let excess = (totals.removed / self.cycles).max(0.0);
        // At most, all time is L1's and shrinks with its work.
        let most = (excess / self.l1.max(excess).max(f64::MIN_POSITIVE)).min(0.99);
        let is_copy = totals.removed_of_copies > totals.removed.max(0.0) / 2.0;
        // An excess cycle costs time only as far as warps wait for it. Waits for cp.async go by other names.
        let exposed = match self.stalls {
            Some(stalls) if !is_copy => fitted.stall_weight * stalls * self.l1.powf(fitted.stall_power),
            _ => self.l1 * (fitted.exposure_linear + fitted.exposure_square * self.l1),
        };
        let memory = self.dram.max(self.l2) / fitted.memory_ceiling;
        let floor = (memory.powf(fitted.overlap) + (self.sm / fitted.sm_ceiling).powf(fitted.overlap))
            .powf(fitted.overlap.recip());
        let estimate = (most * exposed.min(1.0)).min(1.0 - floor).max(0.0);

        let margin = (fitted.formula_spread * (estimate / 0.2).clamp(0.5, 1.0)).min(LONE_WAVEFRONT_CYCLES * excess);
        let high = if is_copy || self.may_be_copies {
            // A misplaced cp.async fetches its sectors again, so that L2's load shrinks with the fix.
            most
        } else if self.l1.max(floor) < 0.7 {
            // No unit is busy, and each wavefront may be latency.
            (LONE_WAVEFRONT_CYCLES * excess).min(most).min(1.0 - floor).max(estimate + margin)
        } else {
            (estimate + margin).min(most * 1.2)
        };

        // L2's figure is that of its busiest part, and runs ahead of DRAM's on the same traffic.
        let uses = [
            (Limit::Dram, self.dram),
            (Limit::L2, self.l2 * 0.8),
            (Limit::Compute, self.sm),
            (Limit::L1, self.l1 - excess),
        ];
        let busiest =
            uses.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, used)| used > 0.5 * (1.0 - estimate));
        let share = Estimate { estimate, low: (estimate - margin).max(0.0), high: high.clamp(estimate, 0.99) };
        Saving { share, next_limit: busiest.map_or(Limit::Latency, |(limit, _)| limit) }
    }
}

/// Without instructions, only the counters of loads and stores can show whose the excess is.
fn may_be_copies(launch: &Launch) -> bool {
    let count = |metric| launch.metrics.count(metric);
    let of_parts = total([Metric::LoadConflicts, Metric::StoreConflicts].into_iter().filter_map(count));
    launch.executions.is_empty()
        && launch.arch.is_none_or(|arch| arch >= FIRST_WITH_COPIES)
        && launch.cost().is_some_and(|cost| count(Metric::Conflicts).unwrap_or(of_parts) < cost.excess / 2)
}
