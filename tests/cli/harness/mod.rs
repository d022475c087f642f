//! What all tests share: running the binary, picking launches from its answers, asserting on them, and finding inputs.
//!
//! Each test file imports all of it with `use crate::harness::*`.

mod assertions;
mod files;
mod launches;
mod process;

pub use assertions::*;
pub use files::*;
pub use launches::*;
pub use process::*;
