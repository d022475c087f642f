//! The static count: how often each instruction runs in a whole grid, and how many wavefronts each shared access takes,
//! found from the code alone.
//!
//! `prediction` uses it, through `Replayer::static_count`, for a kernel that was compiled but never run. It takes two
//! stages:
//!
//! 1. `counter` replays blocks, with path exploration and loop skipping, and adds up their events. If nothing depends
//!    on `blockIdx`, one block stands for all. Otherwise `block_sampling` picks some.
//! 2. `summary` weights those events, turns them into counts, and works out which counts rest on a guess.

mod counter;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

use self::counter::StaticCounter;
use super::environment::Environment;
use super::exploration::ByteRange;
use super::program::Program;
use super::taint::Taint;
use super::trace::Trace;
use crate::profile::{AccessId, BranchProfile, InstructionId, PerAccess};
use crate::replay::kernel::Assignment;

/// What a static count takes for granted.
#[derive(Clone, Copy)]
pub struct CountAssumptions<'a> {
    /// Values for arguments. They take precedence over the kernel's known ones.
    pub assumed: &'a [Assignment],
    /// The number to compute with for any other argument. If it is not 0, the sources of copies are trusted to be as
    /// this number makes them.
    pub placeholder: u32,
    /// How often unknown branches and guards held in a measured launch. It may be empty.
    pub branch_profile: &'a BranchProfile,
}

/// What an unknown condition decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConditionOwner {
    /// It decides whether a loop goes on.
    Loop,
    /// It decides which edge of any other branch is used.
    Branch,
    /// It decides whether a guarded shared access takes effect.
    Guard { is_load: bool },
}

/// A branch or guard that the replay came to and could not compute.
#[derive(Clone, Debug)]
pub struct GuessedCondition {
    /// The branch, or the guarded access.
    pub at: InstructionId,
    pub owner: ConditionOwner,
    pub taint: Taint,
    /// Whether all lanes always agreed on it.
    pub is_uniform: bool,
    /// The most lanes that it applied to at once.
    pub lanes: u32,
    /// For a branch, whether the edge with the kernel's work on it is the taken one.
    pub is_main_edge_taken: bool,
    /// For a loop, about how many iterations it would make if the placeholders were the real values.
    pub implied_iterations: Option<f64>,
    /// Whether the branch profile says how often it holds, and the replay saw enough to make use of that.
    pub is_settled: bool,
    /// Whether `is_settled` is false, and the condition decides how often some shared access runs.
    pub leaves_uncounted: bool,
}

/// The counts of a whole grid, and how far they can be trusted.
#[derive(Debug, Default)]
pub struct StaticCount {
    /// The requests of each shared access, with the counts of the whole grid.
    pub trace: Trace,
    /// How often a warp comes to each instruction. Instructions that never run are left out.
    pub executed: BTreeMap<InstructionId, u64>,
    /// The unknown conditions, in the order of the code.
    pub guesses: Vec<GuessedCondition>,
    /// The accesses in `trace` whose number of requests is decided by an unknown.
    pub uncounted: BTreeSet<AccessId>,
    /// The accesses that an unknown may lead to, but that the replay never came to.
    pub unreached: BTreeSet<AccessId>,
    /// The bytes that each access touches in the replayed blocks, where its addresses are exact.
    pub byte_ranges: PerAccess<ByteRange>,
    /// Whether some warp ran out of steps, which makes every count uncertain.
    pub was_cut_short: bool,
    /// Whether some threads are sure to trap.
    pub traps: bool,
    /// The share by which the wavefronts or the excess may be off because blocks were sampled, unless it is negligible.
    pub sampling_error: Option<f64>,
    /// Whether later iterations of a loop with an unknown bound would take another path than the replayed ones.
    pub has_changing_loop: bool,
}

impl StaticCount {
    /// Counts the grid of the environment's kernel. The environment's block and warp are ignored.
    pub(super) fn compute<'a>(
        program: &'a Program<'a>,
        environment: Environment<'a>,
        assumptions: CountAssumptions<'a>,
    ) -> Self {
        let replayed = StaticCounter::replay_grid(program, environment, assumptions);
        summary::summarize(program, assumptions.branch_profile, replayed)
    }
}
