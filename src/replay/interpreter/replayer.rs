//! Runs one kernel as often as its caller likes, under different assumptions.

use std::collections::BTreeSet;

use super::argument_words::ArgumentWords;
use super::count_check::{CheckStop, CountCheck, ThreadCount};
use super::dataflow::{AccessLog, Dataflow};
use super::environment::Environment;
use super::execution::{Effort, Interpreter};
use super::execution_counts::ExecutionCounts;
use super::made_up_data::MadeUpData;
use super::program::Program;
use super::static_count::{CountAssumptions, StaticCount};
use super::taint::Taint;
use super::trace::Trace;
use crate::profile::InstructionId;
use crate::replay::kernel::{ArgumentWord, Assignment, Kernel, Measurement};

/// For the block whose exchanges are followed.
const DATAFLOW_STEPS: usize = 2_000_000;

pub struct Replayer<'a> {
    pub kernel: &'a Kernel<'a>,
    program: Program<'a>,
    execution_counts: Option<ExecutionCounts>,
    unknowns: ArgumentWords,
}

/// The block whose exchanges are followed, and what it loads from global memory.
#[derive(Clone, Copy, Default)]
pub struct DataflowScenario {
    pub block: [u32; 3],
    pub data: Option<MadeUpData>,
}

/// Blocks that are replayed into one trace.
pub struct ReplayRun<'a> {
    replayer: &'a Replayer<'a>,
    interpreter: Interpreter<'a>,
    assumed: &'a [Assignment],
}

/// One block that stands for all, replayed in full and held against the execution counts.
pub struct ArgumentCheck {
    pub trace: Trace,
    pub stop: Option<CheckStop>,
    /// Empty if it was stopped.
    pub counts: Vec<ThreadCount>,
    /// What each guess of a way or of lanes depended on.
    pub guesses: Vec<Taint>,
    /// How much of the path rests on them.
    pub doubts: usize,
    /// Branches that led lanes, which may not have been there, to code that never ran.
    pub wrong_edges: BTreeSet<InstructionId>,
    /// Whether two threads stored to one address with no barrier between them.
    pub has_race: bool,
}

impl<'a> Replayer<'a> {
    pub fn new(kernel: &'a Kernel<'a>, measurement: Option<Measurement<'_>>) -> Self {
        let program = Program::new(kernel);
        let execution_counts = measurement.map(|measurement| ExecutionCounts::new(&program, measurement));
        Self { kernel, program, execution_counts, unknowns: ArgumentWords::default() }
    }

    pub fn start(&'a self, assumed: &'a [Assignment]) -> ReplayRun<'a> {
        ReplayRun {
            replayer: self,
            interpreter: Interpreter::new(&self.program, self.execution_counts.as_ref(), None),
            assumed,
        }
    }

    /// None without a measurement.
    pub fn check(&self, assumed: &[Assignment], effort: Effort) -> Option<ArgumentCheck> {
        let Self { kernel, program, unknowns, .. } = self;
        let execution_counts = self.execution_counts.as_ref()?;
        let mut interpreter =
            Interpreter::new(program, Some(execution_counts), Some(CountCheck::new(kernel, program, execution_counts)));
        interpreter
            .run_block(Environment { kernel, block_index: None, warp: 0, assumed, unknowns, placeholder: 0 }, effort);
        let count_check = interpreter.count_check?;
        Some(ArgumentCheck {
            trace: interpreter.trace,
            stop: count_check.stop,
            counts: if count_check.stop.is_none() { count_check.counts() } else { Vec::new() },
            doubts: count_check.doubts(),
            has_race: count_check.has_race,
            guesses: count_check.guesses,
            wrong_edges: count_check.wrong_edges,
        })
    }

    /// Counts the whole grid, with no help from a measurement.
    pub fn static_count(&self, assumptions: CountAssumptions<'_>) -> StaticCount {
        let Self { kernel, program, unknowns, .. } = self;
        let CountAssumptions { assumed, placeholder, .. } = assumptions;
        StaticCount::take(
            program,
            Environment { kernel, block_index: None, warp: 0, assumed, unknowns, placeholder },
            assumptions,
        )
    }

    pub fn dataflow(&self, assumed: &[Assignment], DataflowScenario { block, data }: DataflowScenario) -> Dataflow {
        let mut run = self.start(assumed);
        (run.interpreter.log, run.interpreter.data) = (Some(AccessLog::default()), data);
        run.block(block, Effort { patience: 2, steps: DATAFLOW_STEPS / self.kernel.block.warps() as usize });
        run.interpreter.log.unwrap_or_default().dataflow()
    }

    pub fn can_read(&self, instruction: InstructionId) -> bool {
        self.program.can_read(self.program.position(instruction))
    }

    /// The arguments among `origins`, each by its first word, sorted.
    pub fn words(&self, taint: Taint) -> Vec<ArgumentWord> {
        let words = self.unknowns.words(taint).into_iter();
        let mut words: Vec<_> = words.map(|word| self.kernel.parameters.lower_half(word)).collect();
        words.sort_unstable();
        words.dedup();
        words
    }

    /// An instruction among `origins` that replay did not compute.
    pub fn culprit(&self, taint: Taint) -> Option<InstructionId> {
        Some(self.program.id(taint.culprit()?))
    }
}

impl ReplayRun<'_> {
    /// Takes the source of each cp.async to lie this many bytes past an aligned one.
    pub fn shift_sources(&mut self, bytes: u32) {
        self.interpreter.source_shift = bytes;
    }

    pub fn block(&mut self, block_index: [u32; 3], effort: Effort) {
        let Replayer { kernel, unknowns, .. } = self.replayer;
        let environment = Environment {
            kernel,
            block_index: Some(block_index),
            warp: 0,
            assumed: self.assumed,
            unknowns,
            placeholder: 0,
        };
        self.interpreter.run_block(environment, effort);
    }

    pub fn trace(&self) -> &Trace {
        &self.interpreter.trace
    }

    pub fn into_trace(self) -> Trace {
        self.interpreter.trace
    }
}
