//! A kernel argument, named as on the command line and in the output.
//!
//! Reports do not record arguments. Their values come from the user, or replay infers them from the measured counts.

use schemars::JsonSchema;
use serde::Serialize;

/// Names an argument, or a word of one that is a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ArgumentName {
    /// Its position, counted from 0.
    Position(u32),
    /// Bytes from the start of the first argument.
    Offset(u32),
    /// Bytes from the start of `__constant__` memory.
    Constant(u32),
}

impl std::fmt::Display for ArgumentName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Position(position) => write!(f, "{position}"),
            Self::Offset(offset) => write!(f, "+{offset}"),
            Self::Constant(offset) => write!(f, "c+{offset}"),
        }
    }
}

/// The value of a kernel argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Argument {
    pub name: ArgumentName,
    pub value: i64,
}
