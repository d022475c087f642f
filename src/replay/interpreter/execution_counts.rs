//! How often each instruction ran in the profiled launch, indexed by position in the program.
//!
//! `branching` and `execution` use these counts to decide branches and guards that the interpreter cannot compute, and
//! `count_check` compares a replay with them. All counts are sums over the whole grid.

use super::program::{Program, ProgramPosition};
use crate::replay::kernel::Measurement;

/// What ncu counted for one instruction.
#[derive(Clone, Copy, Default)]
struct InstructionCounts {
    /// How often a warp came to it.
    warps: u64,
    /// How often a thread ran it with its guard holding, if the report has that count.
    threads: Option<u64>,
    /// Whether a branch that ran leads here.
    is_target: bool,
}

/// The counts of each position in the program. They are zero for code that never ran.
pub struct ExecutionCounts(Vec<InstructionCounts>);

impl ExecutionCounts {
    pub fn new(program: &Program<'_>, measurement: Measurement<'_>) -> Self {
        let mut counts = vec![InstructionCounts::default(); program.len()];
        for instruction in measurement.instructions_that_ran() {
            let position = program.position(instruction);
            if !program.has_code(position) {
                continue;
            }
            counts[position].warps = measurement.executed(instruction);
            counts[position].threads = measurement.threads(instruction);
            if let Some(target) = program.target(position) {
                counts[target].is_target = true;
            }
        }
        Self(counts)
    }

    /// How often a warp came to the instruction.
    pub fn executed(&self, position: ProgramPosition) -> u64 {
        self.0.get(position).map_or(0, |counts| counts.warps)
    }

    /// How often a thread ran the instruction with its guard holding, if the report has that count.
    pub fn threads(&self, position: ProgramPosition) -> Option<u64> {
        self.0[position].threads
    }

    /// Whether a branch or call that ran leads to this position.
    pub fn is_target(&self, position: ProgramPosition) -> bool {
        self.0[position].is_target
    }

    /// Whether the instruction's guard held in this many lanes, on average, whenever it ran.
    pub fn always_had_lanes(&self, position: ProgramPosition, lanes: u32) -> bool {
        let counts = self.0[position];
        counts.threads == Some(counts.warps.saturating_mul(lanes.into()))
    }

    /// How often a branch that `lanes` lanes reach was taken, from 0 to 1.
    pub fn share_taken(&self, branch: ProgramPosition, lanes: u32) -> f64 {
        let (counts, next) = (self.0[branch], self.0[branch + 1]);
        match counts.threads {
            // Other branches add to the next instruction's count, so the threads must tell.
            Some(threads) if next.is_target => threads as f64 / f64::from(lanes) / counts.warps as f64,
            _ => 1.0 - next.warps as f64 / counts.warps as f64,
        }
    }

    /// The mean number of iterations of the loop that `branch` closes, or `None` if the loop is left some other way.
    pub fn iterations(&self, branch: ProgramPosition) -> Option<u64> {
        self.executed(branch).checked_div(self.executed(branch + 1))
    }
}
