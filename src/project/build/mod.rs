//! Compiles a kernel's source with and without a patch, outside the user's tree.
//!
//! There are two implementations of `analysis::patch::Builder`, and `cli::fix` chooses one. `command` runs the command
//! that the user gives with `--build`. `nvcc` runs nvcc on the kernel's file alone. Both work in a `workspace`, a
//! temporary folder that is removed even after an interrupt.
//!
//! nvcc needs the flags of the user's build. `databases` finds the build's commands (with `ninja` for that format),
//! `flags` keeps the flags that affect device code, and `recipes` makes of them the ways to compile that are tried.
//! `strings` adapts all that to a kernel in a Python string.

mod command;
mod databases;
mod flags;
mod ninja;
mod nvcc;
mod recipes;
mod strings;
mod workspace;

use std::path::Path;

pub use self::command::{BuildCommand, OUTPUT};
pub use self::databases::{DatabaseError, Databases, source_folder_of_build};
pub use self::nvcc::Nvcc;
pub use self::recipes::Recipes;
pub use self::workspace::{BuildObserver, Workspace};
use crate::analysis::patch::{BuildError, BuildResult};
use crate::input::{self, Selection};
use crate::profile::{Arch, InputForm};

/// Loads the kernels of a binary that a compiler has written, for the architecture `arch` if one is given.
fn kernels_in(binary: &Path, arch: Option<Arch>) -> BuildResult {
    let loaded = input::load(&[binary.to_owned()], &Selection { arch, ..Selection::default() }, &[], &|_| {});
    if let Some(error) = loaded.errors.first() {
        return Err(BuildError(error.to_string()));
    }
    let compiled = loaded.profiles.into_iter().filter(|profile| profile.form == InputForm::Compiled);
    Ok(compiled.flat_map(|profile| profile.launches).collect())
}
