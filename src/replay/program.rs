//! A launch's functions as one list of instructions, each with its measured counts.

use super::environment::{ArgumentWord, Bank};
use crate::profile::{Arch, Launch, Offset};
use crate::sass::{Action, Instruction, Listing, Operand, Register};

/// A position in [`Program::steps`].
pub type Position = usize;

pub struct Step {
    /// Absent if it never ran, or if we cannot read it.
    pub instruction: Option<Box<Instruction>>,
    pub executed: u64,
    pub threads: Option<u64>,
    /// Where it branches or calls to.
    pub target: Option<Position>,
    /// Whether a branch leads here.
    pub is_target: bool,
    /// Its position among the launch's shared instructions.
    pub access: Option<usize>,
}

pub struct Program {
    pub steps: Vec<Step>,
    pub read_words: Vec<ArgumentWord>,
    /// The first instruction that ran and that we cannot read.
    pub unreadable: Option<Offset>,
}

impl Program {
    pub fn new(launch: &Launch, arch: Arch) -> Self {
        let mut starts = vec![0];
        // A step that never ran closes each function.
        launch
            .executions
            .iter()
            .for_each(|execution| starts.push(starts[starts.len() - 1] + execution.executed.len() + 1));
        let mut program =
            Self { steps: Vec::with_capacity(starts[starts.len() - 1]), read_words: Vec::new(), unreadable: None };
        let mut accesses = 0;
        for (execution, &start) in launch.executions.iter().zip(&starts) {
            let listing = Listing::new(&execution.function.code, Some(arch));
            let callee = |offset| {
                let (_, name) = execution.function.calls.iter().find(|(call, _)| *call == offset)?;
                Some(starts[launch.executions.iter().position(|other| other.function.name == *name)?])
            };
            for (index, &executed) in execution.executed.iter().chain(&[0]).enumerate() {
                let offset = Offset::of_index(index);
                let instruction = (executed > 0).then(|| listing.at(offset)).flatten().map(Box::new);
                program.unreadable = program.unreadable.or((executed > 0 && instruction.is_none()).then_some(offset));
                let target = instruction.as_ref().and_then(|instruction| {
                    program.note_arguments(instruction, Bank::of(arch));
                    let within = instruction.sources.iter().find_map(|source| match source {
                        Operand::Target(target) => Some(start + target.index().min(execution.executed.len())),
                        _ => None,
                    });
                    if instruction.action() == Action::Call { callee(offset).or(within) } else { within }
                });
                program.steps.push(Step {
                    instruction,
                    executed,
                    threads: execution.active_threads(offset),
                    target,
                    is_target: false,
                    access: None,
                });
            }
            for counts in &execution.shared {
                if counts.offset.index() < execution.executed.len() {
                    program.steps[start + counts.offset.index()].access = Some(accesses);
                }
                accesses += 1;
            }
        }
        for position in 0..program.steps.len() {
            program.steps[position].target.into_iter().for_each(|target| program.steps[target].is_target = true);
        }
        program.read_words.sort_unstable();
        program.read_words.dedup();
        program
    }

    fn note_arguments(&mut self, instruction: &Instruction, bank: Bank) {
        for source in &instruction.sources {
            if let &Operand::Constant { bank: 0, index: Register::Zero, offset, .. } = source
                && let Some(first) = (offset as u32 & !3).checked_sub(bank.parameters)
            {
                self.read_words.extend(
                    (0..instruction.width().min(4)).map(|word| ArgumentWord(first.saturating_add(4 * u32::from(word)))),
                );
            }
        }
    }

    pub fn executed(&self, position: Position) -> u64 {
        self.steps.get(position).map_or(0, |step| step.executed)
    }
}
