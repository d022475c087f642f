//! A kernel's functions as one list of instructions.

use std::cell::OnceCell;

use super::environment::reads_shared_window;
use crate::profile::{FunctionId, InstructionId, Offset};
use crate::replay::kernel::Kernel;
use crate::sass::{Action, Instruction};

/// A place in the list.
pub type ProgramPosition = usize;

struct DecodedInstruction {
    instruction: Instruction,
    /// Where it branches or calls to.
    target: Option<ProgramPosition>,
    /// Whether it stands in for an opcode that we do not know.
    is_placeholder: bool,
}

pub struct Program<'a> {
    kernel: &'a Kernel<'a>,
    /// Where each function begins, and last where the list ends. An empty place closes each function.
    starts: Vec<ProgramPosition>,
    /// A library's kernel runs little of its code, so each instruction is decoded when it is first asked for.
    decoded: Vec<OnceCell<Option<Box<DecodedInstruction>>>>,
    has_shared_pointers: OnceCell<bool>,
}

impl<'a> Program<'a> {
    pub fn new(kernel: &'a Kernel<'a>) -> Self {
        let mut starts = vec![0];
        let mut end = 0;
        for (function, _) in FunctionId::enumerate(&kernel.functions) {
            end += kernel.listing(function).len() + 1;
            starts.push(end);
        }
        Self {
            kernel,
            starts,
            decoded: (0..end).map(|_| OnceCell::new()).collect(),
            has_shared_pointers: OnceCell::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.decoded.len()
    }

    /// Whether it makes any generic pointer to shared memory.
    pub fn has_shared_pointers(&self) -> bool {
        let reads =
            |at| self.instruction(at).is_some_and(|instruction| reads_shared_window(instruction, self.kernel.arch));
        *self.has_shared_pointers.get_or_init(|| (0..self.len()).any(reads))
    }

    pub fn id(&self, position: ProgramPosition) -> InstructionId {
        let function = self.starts.partition_point(|&start| start <= position) - 1;
        InstructionId {
            function: FunctionId(function as u32),
            offset: Offset::of_index(position - self.starts[function]),
        }
    }

    /// An instruction past the end of its function gets the place that closes it.
    pub fn position(&self, instruction: InstructionId) -> ProgramPosition {
        let function = instruction.function.index();
        (self.starts[function] + instruction.offset.index()).min(self.starts[function + 1] - 1)
    }

    /// Whether the place lies within a function's code.
    pub fn has_code(&self, position: ProgramPosition) -> bool {
        position < self.len() && self.starts.binary_search(&(position + 1)).is_err()
    }

    /// None if we cannot even tell what it overwrites.
    pub fn instruction(&self, position: ProgramPosition) -> Option<&Instruction> {
        Some(&self.decoded(position)?.instruction)
    }

    pub fn can_read(&self, position: ProgramPosition) -> bool {
        self.decoded(position).is_some_and(|decoded| !decoded.is_placeholder)
    }

    pub fn target(&self, position: ProgramPosition) -> Option<ProgramPosition> {
        self.decoded(position)?.target
    }

    fn decoded(&self, position: ProgramPosition) -> Option<&DecodedInstruction> {
        self.decoded.get(position)?.get_or_init(|| self.decode(self.id(position)).map(Box::new)).as_deref()
    }

    fn decode(&self, id: InstructionId) -> Option<DecodedInstruction> {
        let listing = self.kernel.listing(id.function);
        let Some(instruction) = listing.at(id.offset) else {
            return Some(DecodedInstruction {
                instruction: listing.placeholder(id.offset)?,
                target: None,
                is_placeholder: true,
            });
        };
        let within_function = instruction.target().map(|offset| self.position(InstructionId { offset, ..id }));
        let callee = if instruction.action() == Action::Call { self.callee(id) } else { None };
        Some(DecodedInstruction { instruction, target: callee.or(within_function), is_placeholder: false })
    }

    /// The start of the separately linked function that a call goes to.
    fn callee(&self, call: InstructionId) -> Option<ProgramPosition> {
        let calls = &self.kernel.functions[call.function.index()].calls;
        let (_, name) = calls.iter().find(|(offset, _)| *offset == call.offset)?;
        let callee = self.kernel.functions.iter().position(|function| function.name == *name)?;
        Some(self.starts[callee])
    }
}
