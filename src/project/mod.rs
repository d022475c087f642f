//! The user's project: its source files, which a patch changes, and the builds that check a patch.

pub mod build;
mod files;

pub use self::files::{Links, MainFile, PatchedFile, Project, ProjectError, entries};
