//! Names for the functions, instructions and shared accesses of one launch.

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

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstructionId {
    pub function: FunctionId,
    pub offset: Offset,
}

/// An instruction that touches shared memory. It is named by its place, so the code and the counts
/// agree on it without knowing of each other.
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

/// Something for each access, in the order of the code.
pub type PerAccess<T> = BTreeMap<AccessId, T>;
