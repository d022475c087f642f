//! Runs one kernel as often as its caller likes, under different assumptions.

use super::environment::Environment;
use super::hints::Hints;
use super::machine::{Effort, Machine};
use super::program::Program;
use super::trace::Trace;
use super::unknowns::Unknowns;
use super::value::Origins;
use crate::kernel::{ArgumentWord, Assignment, Kernel, Measurement};
use crate::profile::InstructionId;

pub struct Replayer<'a> {
    pub kernel: &'a Kernel<'a>,
    program: Program<'a>,
    hints: Option<Hints>,
    unknowns: Unknowns,
}

/// Blocks that are replayed into one trace.
pub struct Run<'a> {
    replayer: &'a Replayer<'a>,
    machine: Machine<'a>,
    assumed: &'a [Assignment],
}

impl<'a> Replayer<'a> {
    pub fn new(kernel: &'a Kernel<'a>, measurement: Option<Measurement<'_>>) -> Self {
        let program = Program::new(kernel);
        let hints = measurement.map(|measurement| Hints::new(&program, measurement));
        Self { kernel, program, hints, unknowns: Unknowns::default() }
    }

    pub fn start(&'a self, assumed: &'a [Assignment]) -> Run<'a> {
        Run { replayer: self, machine: Machine::new(&self.program, self.hints.as_ref(), None), assumed }
    }

    /// A run that stops at an address outside the block's shared memory.
    pub fn start_bounded(&'a self, assumed: &'a [Assignment]) -> Run<'a> {
        let machine = Machine::new(&self.program, self.hints.as_ref(), self.kernel.shared_end());
        Run { replayer: self, machine, assumed }
    }

    pub fn can_read(&self, instruction: InstructionId) -> bool {
        self.program.instruction(self.program.position(instruction)).is_some()
    }

    /// The argument words among `origins`, sorted.
    pub fn words(&self, origins: Origins) -> Vec<ArgumentWord> {
        self.unknowns.words(origins)
    }
}

impl Run<'_> {
    pub fn block(&mut self, block_index: [u32; 3], effort: Effort) {
        let Replayer { kernel, unknowns, .. } = self.replayer;
        self.machine.run_block(Environment { kernel, block_index, warp: 0, assumed: self.assumed, unknowns }, effort);
    }

    pub fn trace(&self) -> &Trace {
        &self.machine.trace
    }

    pub fn into_trace(self) -> Trace {
        self.machine.trace
    }
}
