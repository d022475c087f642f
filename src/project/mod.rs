//! Reads the user's project, and compiles it to check a patch.
//!
//! `files` reads the source files under the source root and matches them with those that a report names. `build`
//! compiles them with and without a patch. The commands in `cli` call both. Nothing here writes to the user's files.

pub mod build;
mod files;

pub use self::files::{Links, MainFile, PatchedFile, Project, ProjectError, entries};
