//! What a measurement says of the path through the code. Replay asks only where it cannot know.

use super::program::{Program, ProgramPosition};
use crate::replay::kernel::Measurement;

#[derive(Clone, Copy, Default)]
struct InstructionCounts {
    warps: u64,
    threads: Option<u64>,
    /// Whether a branch that ran leads here.
    is_target: bool,
}

/// By position in the program.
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

    /// Warps that reached the instruction.
    pub fn executed(&self, position: ProgramPosition) -> u64 {
        self.0.get(position).map_or(0, |counts| counts.warps)
    }

    /// Threads in which its guard held, if they were counted.
    pub fn threads(&self, position: ProgramPosition) -> Option<u64> {
        self.0[position].threads
    }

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

    /// The mean number of rounds of the loop that `branch` closes; none if it is left some other way.
    pub fn iterations(&self, branch: ProgramPosition) -> Option<u64> {
        self.executed(branch).checked_div(self.executed(branch + 1))
    }
}
