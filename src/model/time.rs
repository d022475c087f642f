//! The share of a launch's time that removing its excess saves.

use schemars::JsonSchema;
use serde::Serialize;

use super::Estimate;

// Fitted on an H100 to the twins of `validation/probes/rivals.py`, and to all of ours but those of `heldout.cu`.
/// The use of memory and of the SM, as a fraction of peak, at which each stops a kernel.
const MEMORY_CEILING: f64 = 0.91;
const SM_CEILING: f64 = 0.74;
/// Two limits slow a kernel before either is reached; they combine as a norm of this order.
const OVERLAP: f64 = 2.7;
/// What the compiler's new schedule alone can gain or lose.
const EDIT_MARGIN: f64 = 0.03;
/// A saving under this is lost in the noise of a timing.
pub const NEGLIGIBLE: f64 = 0.02;

/// Fractions of each unit's peak over the launch.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Excess wavefronts over elapsed L1 cycles.
    pub excess: f64,
    /// The part of `excess` that belongs to cp.async.
    pub copy_excess: f64,
    pub l1: f64,
    pub dram: f64,
    pub l2: f64,
    pub sm: f64,
    /// The share of stall samples that wait for the shared-memory pipe.
    pub stalls: Option<f64>,
}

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
    pub share: Estimate,
    pub next_limit: Limit,
}

pub fn saving(load: Load) -> Saving {
    // At most, all time is L1's and shrinks with its work.
    let most = load.excess / load.l1.max(load.excess).max(f64::MIN_POSITIVE);
    let is_copy = load.copy_excess > load.excess / 2.0;
    // An excess cycle costs time only as far as warps wait for it. Waits for cp.async go by other names.
    let exposed = match load.stalls.filter(|_| !is_copy) {
        Some(stalls) => 1.58 * stalls * load.l1.powf(0.85),
        None => load.l1 * (0.19 + 0.88 * load.l1),
    };
    let memory = load.dram.max(load.l2) / MEMORY_CEILING;
    let floor = (memory.powf(OVERLAP) + (load.sm / SM_CEILING).powf(OVERLAP)).powf(OVERLAP.recip());
    let estimate = (most * exposed.min(0.96)).min(1.0 - floor).max(0.0);

    let margin = 0.04_f64.min(load.excess) + 0.3 * estimate.min(0.3);
    // A misplaced cp.async fetches its sectors again, so that L2's load shrinks with the fix.
    let high = if is_copy { most } else { (estimate + margin).min(most * 1.2).min(0.99) };

    let rest = 1.0 - estimate;
    // L2's figure is that of its busiest part, and runs ahead of DRAM's on the same traffic.
    let uses = [
        (Limit::Dram, load.dram),
        (Limit::L2, load.l2 * 0.8),
        (Limit::Compute, load.sm),
        (Limit::L1, load.l1 - load.excess),
    ];
    let busiest = uses.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, used)| used / rest > 0.5);
    let share = Estimate { estimate, low: (estimate - margin).max(0.0), high };
    Saving { share, next_limit: busiest.map_or(Limit::Latency, |(limit, _)| limit) }
}

/// A launch, and how its edited code differs.
#[derive(Clone, Copy, Debug)]
pub struct Edit {
    /// Its `excess` is the wavefronts that go away, and negative if there are more.
    pub load: Load,
    /// Those executed, as a multiple of the launch's.
    pub instructions: f64,
    /// As a multiple of the launch's.
    pub occupancy: f64,
}

/// Negative for a slowdown. Added work costs nothing while its unit has room, and at most its own cycles.
pub fn saving_of_edit(Edit { load, instructions, occupancy }: Edit) -> Estimate {
    let gain = if load.excess > 0.0 { saving(load).share } else { Estimate::ZERO };
    let (added_l1, added_sm) = ((-load.excess).max(0.0), load.sm * (instructions - 1.0).max(0.0));
    let least = (load.l1 + added_l1).max(load.sm + added_sm) * f64::from(added_l1 + added_sm > 0.0);
    let least = if added_l1 > 0.0 { least } else { least.min(load.sm + added_sm) };
    let most_added = added_l1 + added_sm / SM_CEILING;
    let time = |saved: f64, share_of_added: f64| (1.0 - saved + share_of_added * most_added).max(least);
    let margin = if load.excess == 0.0 && instructions == 1.0 { 0.0 } else { EDIT_MARGIN };
    Estimate {
        estimate: 1.0 - time(gain.estimate, 0.5),
        low: 1.0 - time(gain.low, 1.0) / occupancy.clamp(0.25, 1.0) - margin,
        high: 1.0 - time(gain.high, 0.0) * instructions.min(1.0) / occupancy.clamp(1.0, 4.0) + margin,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUND_BY_CONFLICTS: Load =
        Load { excess: 0.8, copy_excess: 0.0, l1: 0.95, dram: 0.02, l2: 0.05, sm: 0.05, stalls: Some(0.8) };

    #[test]
    fn a_kernel_bound_by_conflicts_gains_their_share() {
        let Estimate { estimate, low, high } = saving(BOUND_BY_CONFLICTS).share;
        assert!((estimate - 0.8).abs() < 0.02 && low < 0.8 && high > 0.8 / 0.95);
    }

    #[test]
    fn saturated_dram_hides_them() {
        let saving = saving(Load { excess: 0.2, l1: 0.3, dram: 0.92, ..BOUND_BY_CONFLICTS });
        assert_eq!((saving.share.estimate, saving.share.low, saving.next_limit), (0.0, 0.0, Limit::Dram));
    }
}
