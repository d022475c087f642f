//! Reads SASS, the GPU's machine code, for sm_70 to sm_121, without any of NVIDIA's tools.
//!
//! A function's code comes either as the bytes of a cubin or as the text of a source page. [`Listing`] hides the
//! difference, and gives the same [`Instruction`] for both:
//!
//! ```text
//! bytes  -> decode  \
//!                    Instruction  -> replay, the timing model, and print
//! text   -> parse   /
//! ```
//!
//! Both go by the opcode table in `table`, whose rows `encoding` defines. Only what addresses and control flow depend
//! on is read in full. Of any other instruction it is mostly enough to know which registers it overwrites, and
//! `data_operands` has the rest for the emulation of a block.
//!
//! Beside those, `cubin` takes functions and line tables out of a cubin, `schedule` reads the scheduling bits,
//! `debug_build` recognises `-G`, and
//! `accesses`, `attribution` and `libraries` list a launch's shared accesses with their source lines.

mod accesses;
mod attribution;
pub mod cubin;
mod data_operands;
mod debug_build;
mod decode;
mod encoding;
mod instruction;
mod libraries;
mod modifier;
mod parse;
mod print;
mod schedule;
mod table;
#[cfg(test)]
mod tests;

pub use accesses::{SharedAccess, SharedAccesses, accesses};
pub use attribution::call_site;
pub use data_operands::{DataOperation, Fragment, HalfArithmetic, HalfFormat, HalfSelection, HalfSource};
pub use debug_build::is_debug_build;
pub use decode::can_decode;
pub use encoding::Action;
pub use instruction::{Address, Instruction, Operand, Predicate, Register, SpecialRegister};
pub use modifier::Modifier;
pub use schedule::{ExecutionUnit, LocalAccess, Pipe, SCOREBOARDS, Schedule, Scoreboard, Scoreboards};

use crate::profile::{Arch, FunctionCode, INSTRUCTION_BYTES, Offset, SharedOp};

/// A function's instructions, which are decoded or parsed each time that one is asked for.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    code: &'a FunctionCode,
    /// The architecture, without which binary code cannot be decoded. Text needs none.
    arch: Option<Arch>,
}

impl<'a> Listing<'a> {
    pub fn new(code: &'a FunctionCode, arch: Option<Arch>) -> Self {
        Self { code, arch }
    }

    /// How many instructions can be read. It is 0 for the binary of an unknown architecture.
    pub fn len(self) -> usize {
        match self.code {
            FunctionCode::Binary(bytes) if self.arch.is_some_and(can_decode) => {
                bytes.len() / INSTRUCTION_BYTES as usize
            }
            FunctionCode::Text { lines, .. } => lines.len(),
            FunctionCode::Binary(_) | FunctionCode::Absent => 0,
        }
    }

    /// The instruction at `offset`, unless it is missing or unknown.
    pub fn at(self, offset: Offset) -> Option<Instruction> {
        match self.code {
            FunctionCode::Binary(_) => decode::decode(self.bits(offset)?, self.arch?, offset),
            FunctionCode::Text { base, lines } => parse::parse(lines.get(offset.index())?, *base),
            FunctionCode::Absent => None,
        }
    }

    /// The instruction at `offset`, if its opcode is known, and its schedule. A page's text has no scheduling bits, and
    /// gives `None`.
    pub fn scheduled(self, offset: Offset) -> Option<(Option<Instruction>, Schedule)> {
        let bits = self.bits(offset)?;
        let instruction = decode::decode(bits, self.arch.filter(|&arch| can_decode(arch))?, offset);
        let schedule = schedule::schedule(bits, instruction.as_ref());
        Some((instruction, schedule))
    }

    /// What the instruction at `offset` does with data, if it is binary and one of those that `data_operands` knows.
    pub fn data_operation(self, offset: Offset) -> Option<DataOperation> {
        decode::InstructionWord::new(self.bits(offset)?, self.arch?)?.data_operation()
    }

    /// The name of the instruction at `offset`, without its modifiers.
    pub fn mnemonic(self, offset: Offset) -> Option<&'a str> {
        match self.code {
            FunctionCode::Text { lines, .. } => opcode(lines.get(offset.index())?)?.split(['.', ';']).next(),
            _ => Some(self.at(offset)?.encoding.name),
        }
    }

    /// An instruction that stands in for a binary one that cannot be decoded. It overwrites whatever the real one
    /// could.
    pub fn placeholder(self, offset: Offset) -> Option<Instruction> {
        Some(decode::placeholder(self.bits(offset)?, self.arch?))
    }

    /// The 128 bits at `offset`, if the code is binary and reaches that far.
    fn bits(self, offset: Offset) -> Option<u128> {
        let FunctionCode::Binary(bytes) = self.code else { return None };
        Some(u128::from_le_bytes(*bytes.get(offset.0 as usize..)?.first_chunk()?))
    }

    /// The shared access at `offset`, as nvdisasm prints it.
    pub fn text(self, offset: Offset) -> Option<String> {
        let instruction = self.at(offset);
        match self.code {
            // Where parsing lost a part of the instruction, the page's own text is better.
            FunctionCode::Text { lines, .. } if instruction.as_ref().is_none_or(|parsed| !parsed.is_printable()) => {
                let line = lines.get(offset.index()).filter(|line| !line.is_empty())?;
                Some(line.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            _ => instruction.map(|instruction| instruction.to_string()),
        }
    }
}

/// The mnemonic and modifiers of an instruction's text, such as `LDS.64`.
pub fn opcode(text: &str) -> Option<&str> {
    text.split_whitespace().find(|word| !word.starts_with('@'))
}

/// The shared access that an opcode such as `LDSM.T.4` stands for, unless it has an unknown modifier.
pub fn shared_op(opcode: &str) -> Option<SharedOp> {
    // The tables of measurements from `validation/` write `.T` for the transposing form, which takes the same
    // wavefronts.
    let instruction = parse::parse(&opcode.replace(".T.", "."), 0)?;
    if instruction.has(Modifier::Other) { None } else { instruction.shared_op() }
}
