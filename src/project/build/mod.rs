//! Compiles a kernel's source with and without a patch, outside the user's tree: with nvcc and the flags of the user's
//! build, or with a command that the user gives.

mod command;
mod databases;
mod flags;
mod ninja;
mod nvcc;
mod recipes;
mod workspace;

use std::path::Path;

pub use self::command::{BuildCommand, OUTPUT};
pub use self::databases::{DatabaseError, Databases, source_folder_of_build};
pub use self::nvcc::{Nvcc, find_nvcc};
pub use self::recipes::Recipes;
pub use self::workspace::{BuildObserver, hold_off_interrupts};
use crate::analysis::patch::{BuildError, BuildResult};
use crate::input::{self, Selection};
use crate::profile::{Arch, InputForm};

/// The kernels in what a compiler has written.
fn kernels_in(binary: &Path, arch: Option<Arch>) -> BuildResult {
    let loaded = input::load(&[binary.to_owned()], &Selection { arch, ..Selection::default() }, &[], &|_| {});
    if let Some(error) = loaded.errors.first() {
        return Err(BuildError(error.to_string()));
    }
    let compiled = loaded.profiles.into_iter().filter(|profile| profile.form == InputForm::Compiled);
    Ok(compiled.flat_map(|profile| profile.launches).collect())
}
