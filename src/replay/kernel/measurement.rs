//! Looks up what ncu counted at each instruction of a launch.
//!
//! The interpreter follows these counts at branches that it cannot decide, and `evidence` checks its results by them.

use crate::profile::{AccessId, Cost, Execution, FunctionId, InstructionId, Launch, Offset};

/// The per-instruction counts of one profiled launch.
#[derive(Clone, Copy)]
pub struct Measurement<'a> {
    /// The counts of each function, indexed by [`FunctionId`].
    executions: &'a [Execution],
}

impl<'a> Measurement<'a> {
    /// Returns None unless ncu counted how often each instruction ran. Predicted counts are no measurement.
    pub fn of(launch: &'a Launch) -> Option<Self> {
        let is_counted = launch.executions.first().is_some_and(|kernel| !kernel.executed.is_empty());
        if is_counted && launch.prediction.is_none() { Some(Self { executions: &launch.executions }) } else { None }
    }

    /// Returns how often warps reached an instruction, whether or not its guard held.
    pub fn executed(self, instruction: InstructionId) -> u64 {
        self.executions[instruction.function.index()].requests(instruction.offset).unwrap_or(0)
    }

    /// Returns how often threads reached an instruction with its guard true, if ncu counted that.
    pub fn threads(self, instruction: InstructionId) -> Option<u64> {
        self.executions[instruction.function.index()].active_threads(instruction.offset)
    }

    /// Iterates over the instructions that some warp reached, in the order of the code.
    pub fn instructions_that_ran(self) -> impl Iterator<Item = InstructionId> {
        FunctionId::enumerate(self.executions).flat_map(|(function, execution)| {
            let ran = execution.executed.iter().enumerate().filter(|&(_, &warps)| warps > 0);
            ran.map(move |(index, _)| InstructionId { function, offset: Offset::of_index(index) })
        })
    }

    /// Iterates over the instructions that touched shared memory, each with its wavefronts.
    pub fn costs(self) -> impl Iterator<Item = (AccessId, Cost)> {
        FunctionId::enumerate(self.executions).flat_map(|(function, execution)| {
            execution.shared.iter().map(move |counts| (AccessId::new(function, counts.offset), counts.cost))
        })
    }
}
