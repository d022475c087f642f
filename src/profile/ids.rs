//! Identifiers for the functions, instructions and shared accesses of one launch.
//!
//! Measurements, replay and the analysis each keep their own tables, and use these as the common keys.

use std::collections::BTreeMap;

use super::function::Offset;

/// A function's position in its launch: the kernel, then its separately linked callees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(pub u32);

impl FunctionId {
    /// Pairs a launch's functions, or what is known of each, with their ids.
    pub fn enumerate<T>(functions: impl IntoIterator<Item = T>) -> impl Iterator<Item = (Self, T)> {
        (0..).map(Self).zip(functions)
    }

    /// The function's position in `Launch::executions`.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Identifies an instruction among all functions of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstructionId {
    pub function: FunctionId,
    pub offset: Offset,
}

/// Identifies an instruction that touches shared memory. The id is the instruction's place, so the decoded code and the
/// measured counts agree on it without knowing of each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccessId(pub InstructionId);

impl AccessId {
    pub fn new(function: FunctionId, offset: Offset) -> Self {
        Self(InstructionId { function, offset })
    }

    pub fn offset(self) -> Offset {
        self.0.offset
    }
}

/// A value for each access, in the order of the code.
pub type PerAccess<T> = BTreeMap<AccessId, T>;
