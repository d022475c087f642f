//! One instruction type for sm_70 to sm_120, decoded from code or parsed from a source page.

mod accesses;
mod attribution;
pub mod cubin;
mod decode;
mod encoding;
mod instruction;
mod modifier;
mod parse;
mod print;
mod schedule;
mod table;
#[cfg(test)]
mod tests;

pub use accesses::{SharedAccess, SharedAccesses, accesses};
pub use decode::knows as can_decode;
pub use encoding::Action;
pub use instruction::{Address, Instruction, Operand, Predicate, Register, SpecialRegister};
pub use modifier::Modifier;
pub use schedule::{ExecutionUnit, LocalAccess, Pipe, SCOREBOARDS, Schedule, Scoreboard, Scoreboards};

use crate::profile::{Arch, FunctionCode, INSTRUCTION_BYTES, Offset, SharedOp};

/// Reads a function's instructions on demand.
#[derive(Clone, Copy)]
pub struct Listing<'a> {
    code: &'a FunctionCode,
    arch: Option<Arch>,
}

impl<'a> Listing<'a> {
    pub fn new(code: &'a FunctionCode, arch: Option<Arch>) -> Self {
        Self { code, arch }
    }

    /// How many instructions can be read: none from the binary of an unknown architecture.
    pub fn len(self) -> usize {
        match self.code {
            FunctionCode::Binary(bytes) if self.arch.is_some_and(decode::knows) => {
                bytes.len() / INSTRUCTION_BYTES as usize
            }
            FunctionCode::Text { lines, .. } => lines.len(),
            FunctionCode::Binary(_) | FunctionCode::Absent => 0,
        }
    }

    /// The instruction at `offset`, unless it is missing or unknown.
    pub fn at(self, offset: Offset) -> Option<Instruction> {
        match self.code {
            FunctionCode::Binary(bytes) => {
                let word = bytes.get(offset.0 as usize..)?.first_chunk()?;
                decode::decode(u128::from_le_bytes(*word), self.arch?, offset)
            }
            FunctionCode::Text { base, lines } => parse::parse(lines.get(offset.index())?, *base),
            FunctionCode::Absent => None,
        }
    }

    /// The instruction at `offset`, if it is known, and its scheduling bits. A page's text has none.
    pub fn scheduled(self, offset: Offset) -> Option<(Option<Instruction>, Schedule)> {
        let FunctionCode::Binary(bytes) = self.code else { return None };
        let bits = u128::from_le_bytes(*bytes.get(offset.0 as usize..)?.first_chunk()?);
        let instruction = decode::decode(bits, self.arch.filter(|&arch| decode::knows(arch))?, offset);
        let schedule = schedule::schedule(bits, instruction.as_ref());
        Some((instruction, schedule))
    }

    /// The name of the instruction at `offset`, without its modifiers.
    pub fn mnemonic(self, offset: Offset) -> Option<&'a str> {
        match self.code {
            FunctionCode::Text { lines, .. } => opcode(lines.get(offset.index())?)?.split(['.', ';']).next(),
            _ => Some(self.at(offset)?.encoding.name),
        }
    }

    /// For an instruction that cannot be read: one that overwrites what it could, if that can be told.
    pub fn placeholder(self, offset: Offset) -> Option<Instruction> {
        let FunctionCode::Binary(bytes) = self.code else { return None };
        let word = bytes.get(offset.0 as usize..)?.first_chunk()?;
        Some(decode::unlisted(u128::from_le_bytes(*word), self.arch?))
    }

    /// The shared instruction at `offset` as nvdisasm prints it.
    pub fn text(self, offset: Offset) -> Option<String> {
        let instruction = self.at(offset);
        match self.code {
            // A page's own text is right where we could not print all of it.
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

/// The shared access that an opcode such as `LDSM.T.4` stands for.
pub fn shared_op(opcode: &str) -> Option<SharedOp> {
    // The probes write `.T` for the transposing form, which takes the same wavefronts.
    parse::parse(&opcode.replace(".T.", "."), 0).filter(|instruction| !instruction.has(Modifier::Other))?.shared_op()
}
