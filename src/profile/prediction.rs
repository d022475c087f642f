//! What goes with counts that were worked out from a kernel's code, and not measured.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::argument::{Argument, ArgumentName};
use super::ids::{AccessId, InstructionId, PerAccess};

/// Where a launch's counts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// From ncu.
    Measured,
    /// From compiled code alone.
    Predicted,
}

#[derive(Clone, Debug, Default)]
pub struct Prediction {
    /// The profiled launch that it takes after.
    pub like: Option<LikeLaunch>,
    /// Those that the user gave, and those of that launch.
    pub arguments: Vec<Argument>,
    /// The latter alone.
    pub inferred: Vec<Argument>,
    pub branch_profile: BranchProfile,
    /// Whether it may use shared memory, and was not replayed for want of a block.
    pub lacks_block: bool,
    /// Whether nothing said how large the grid is, so that it has one block.
    pub lacks_grid: bool,
    /// The most threads that the code allows in a block, if it says.
    pub most_threads: Option<u64>,
    /// Whether the linker has yet to place its shared arrays.
    pub is_unlinked: bool,
    /// An unknown decides how often these run. Their counts are those of a guess, and hold only for each request.
    pub uncounted: BTreeSet<AccessId>,
    /// Nothing is known of the wavefronts of these.
    pub unseen: PerAccess<UnknownAddresses>,
    /// The arguments that would settle some of either.
    pub needed: Vec<ArgumentName>,
    /// Whether the counts of all other instructions hold too, but for rare paths.
    pub counts_instructions: bool,
    pub shortfall: Option<PredictionLimit>,
    /// Whether replay used up its steps before it had seen all accesses.
    pub was_cut_short: bool,
    /// By what share the wavefronts may be off, if the blocks differ too much to be sorted into kinds.
    pub spread: Option<f64>,
    pub overruns: PerAccess<Overrun>,
    pub misalignments: PerAccess<Misalignment>,
    /// For each `cp.async.cg`, the sectors that it fetches, as a multiple of those that it needs.
    pub fetches: PerAccess<f64>,
    /// What the accesses need of dynamic shared memory, if its size was not given.
    pub least_dynamic_bytes: Option<u32>,
}

impl Prediction {
    /// Whether the launch's totals are known.
    pub fn is_whole(&self) -> bool {
        self.uncounted.is_empty() && self.sees_all()
    }

    /// Whether it is known how often each instruction runs, but not where some accesses go.
    pub fn lacks_only_addresses(&self) -> bool {
        !self.unseen.is_empty() && self.uncounted.is_empty() && self.counts_instructions && self.shortfall.is_none()
    }

    /// Whether a conflict, if there were one, would have been found.
    pub fn sees_all(&self) -> bool {
        self.unseen.is_empty() && !self.was_cut_short && !self.lacks_block && self.shortfall.is_none()
    }
}

#[derive(Clone, Debug)]
pub struct LikeLaunch {
    pub input: String,
    pub id: u32,
    /// Whether the size of dynamic shared memory is that launch's.
    pub gave_dynamic_bytes: bool,
}

/// Why this launch does not show all that the code can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PredictionLimit {
    /// Threads trap, as after a failed check.
    Trap,
    /// It comes to none of its shared accesses.
    NoAccess,
    /// More blocks would come to more of them.
    OneBlock,
    /// Later rounds of a loop with an unknown bound go another way than those that were replayed.
    LaterIterations,
    /// The block has more threads than the code allows, or more shared memory than the GPU.
    TooLarge,
}

/// Why an access has no known addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnknownAddresses {
    NeedsArgument,
    NotFollowed,
    Data,
}

/// An access that leaves the block's shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Overrun {
    /// The size that would hold it; none for an access before the start.
    pub needed_bytes: Option<u32>,
    /// False if an unknown decides whether it runs.
    pub is_sure: bool,
}

/// An address that is no multiple of the width of its access. The GPU stops the kernel there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Misalignment {
    pub access_bytes: u32,
    /// How far the address lies past a multiple of `access_bytes`.
    pub bytes_off: u32,
    /// False if an unknown decides whether the access runs.
    pub is_sure: bool,
}

/// What a profiled launch says of conditions that replay cannot know.
#[derive(Clone, Debug, Default)]
pub struct BranchProfile {
    pub branches: BTreeMap<InstructionId, BranchWeights>,
    /// The share of an access's requests in which its guard holds.
    pub guards: PerAccess<f64>,
}

/// How many warps of the grid went each way at a branch.
#[derive(Clone, Copy, Debug)]
pub struct BranchWeights {
    pub taken: f64,
    pub fallen_through: f64,
}

impl BranchWeights {
    /// If not, only the way matters, and not how often it was gone.
    pub fn is_mixed(self) -> bool {
        self.taken > 0.0 && self.fallen_through > 0.0
    }

    pub fn count(self, is_taken: bool) -> f64 {
        if is_taken { self.taken } else { self.fallen_through }
    }
}
