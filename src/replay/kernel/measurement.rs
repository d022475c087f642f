//! What ncu counted at each instruction of a launch.

use crate::profile::{AccessId, Cost, Execution, FunctionId, InstructionId, Launch, Offset};

#[derive(Clone, Copy)]
pub struct Measurement<'a> {
    /// By [`FunctionId`].
    executions: &'a [Execution],
}

impl<'a> Measurement<'a> {
    /// None unless ncu counted how often each instruction ran.
    pub fn of(launch: &'a Launch) -> Option<Self> {
        let is_counted = launch.executions.first().is_some_and(|kernel| !kernel.executed.is_empty());
        (is_counted && launch.prediction.is_none()).then_some(Self { executions: &launch.executions })
    }

    /// Warps that reached the instruction, whether or not its guard held.
    pub fn executed(self, instruction: InstructionId) -> u64 {
        self.executions[instruction.function.index()].requests(instruction.offset).unwrap_or(0)
    }

    /// Threads in which its guard held, if that was collected.
    pub fn threads(self, instruction: InstructionId) -> Option<u64> {
        self.executions[instruction.function.index()].active_threads(instruction.offset)
    }

    pub fn instructions_that_ran(self) -> impl Iterator<Item = InstructionId> {
        FunctionId::enumerate(self.executions).flat_map(|(function, execution)| {
            let ran = execution.executed.iter().enumerate().filter(|&(_, &warps)| warps > 0);
            ran.map(move |(index, _)| InstructionId { function, offset: Offset::of_index(index) })
        })
    }

    /// The instructions that touched shared memory.
    pub fn costs(self) -> impl Iterator<Item = (AccessId, Cost)> {
        FunctionId::enumerate(self.executions).flat_map(|(function, execution)| {
            execution.shared.iter().map(move |counts| (AccessId::new(function, counts.offset), counts.cost))
        })
    }
}
