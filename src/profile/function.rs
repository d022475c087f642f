//! A function's code, and what each of its instructions did in one launch.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Cost, Location};

/// Every instruction from sm_70 on has this size.
pub const INSTRUCTION_BYTES: u32 = 16;

/// Bytes from the start of a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Offset(pub u32);

impl Offset {
    /// The offset of the instruction at this position.
    pub fn of_index(index: usize) -> Self {
        Self((index as u32).saturating_mul(INSTRUCTION_BYTES))
    }

    /// The instruction's position in its function.
    pub fn index(self) -> usize {
        (self.0 / INSTRUCTION_BYTES) as usize
    }
}

impl std::fmt::Display for Offset {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "+{:#06x}", self.0)
    }
}

/// A function's instructions, in the form that the input had.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum FunctionCode {
    #[default]
    Absent,
    Binary(Vec<u8>),
    /// One line of SASS for each instruction. Its branches name addresses counted from `base`.
    Text {
        base: u64,
        lines: Vec<String>,
    },
}

/// A kernel or a separately linked callee. Launches of the same code share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    /// Demangled, without parameters.
    pub name: String,
    pub code: FunctionCode,
    pub lines: LineTable,
    /// In the order of their declarations.
    pub arrays: Vec<SharedArray>,
    pub parameters: Vec<Parameter>,
    /// Where they start in constant bank 0. Over 4 KB of them may lie elsewhere than usual.
    pub parameter_base: Option<u32>,
    /// The module's `__constant__` variables that are small enough to be sizes.
    pub constants: Vec<ConstantVariable>,
    /// Calls to separately linked functions, with the callee's `name`.
    pub calls: Vec<(Offset, String)>,
    /// Its frame in local memory, which holds spills and arrays that are indexed at run time.
    pub stack_bytes: Option<u32>,
    /// Whether it was compiled for one architecture alone, as with `sm_90a`.
    pub is_arch_specific: bool,
}

/// A `__shared__` variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SharedArray {
    pub name: String,
    /// Unknown for `extern __shared__`.
    pub bytes: Option<u32>,
    pub align: u32,
}

/// A kernel parameter's place among the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub offset: u32,
    pub bytes: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConstantVariable {
    pub name: String,
    /// In the bank of `__constant__` memory.
    pub offset: u32,
    pub bytes: u32,
}

/// An index into [`LineTable::frames`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameId(pub u32);

/// A line in one inlined copy of a function, or in the function itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub location: Location,
    /// The call that was inlined; always an earlier frame.
    pub caller: Option<FrameId>,
    /// How many lines of the source function left code.
    pub function_lines: u32,
}

/// A file that a line table mentions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub path: Arc<str>,
    /// Its size when it was compiled.
    pub bytes: Option<u64>,
}

/// Maps instructions to source lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LineTable {
    pub files: Vec<SourceFile>,
    pub frames: Vec<Frame>,
    /// Sorted; a row holds until the next.
    pub rows: Vec<(Offset, FrameId)>,
}

impl LineTable {
    /// The position in `rows` of the one that holds at `offset`.
    pub fn row(&self, offset: Offset) -> Option<usize> {
        self.rows.partition_point(|&(start, _)| start <= offset).checked_sub(1)
    }

    /// The instruction's own line, then each call that it was inlined into.
    pub fn chain(&self, offset: Offset) -> impl Iterator<Item = &Frame> {
        let frame = |id: FrameId| self.frames.get(id.0 as usize);
        let innermost = self.row(offset).and_then(|row| frame(self.rows[row].1));
        std::iter::successors(innermost, move |inner| frame(inner.caller?))
            .take(self.frames.len())
            // Line 0 marks code that the compiler made up.
            .filter(|frame| frame.location.line > 0)
    }
}

/// The measurement of one instruction that touched shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedCounts {
    pub offset: Offset,
    pub cost: Cost,
}

/// What one function did in one launch.
#[derive(Clone, Debug, Default)]
pub struct Execution {
    pub function: Arc<Function>,
    /// Warps that executed each instruction; empty if not collected.
    pub executed: Vec<u64>,
    /// Threads whose guard was true at each instruction; empty if not collected.
    pub threads: Vec<u64>,
    /// Sorted by offset.
    pub shared: Vec<SharedCounts>,
}

impl Execution {
    pub fn requests(&self, offset: Offset) -> Option<u64> {
        count_at(&self.executed, offset)
    }

    pub fn active_threads(&self, offset: Offset) -> Option<u64> {
        count_at(&self.threads, offset)
    }
}

/// ncu leaves out trailing instructions that never ran.
fn count_at(counts: &[u64], offset: Offset) -> Option<u64> {
    (!counts.is_empty()).then(|| counts.get(offset.index()).copied().unwrap_or(0))
}
