//! Reads what a Python script says of its kernels.
//!
//! | file | reads |
//! |---|---|
//! | `strings` | CUDA C++ in a string, as CuPy, PyTorch's `load_inline` and NVRTC take it |
//! | `alignment` | Which line of such a string each compiled line came from |
//! | `kernel_string` | The string of a launch whose lines lie in a script |
//! | `numba`, `gluon` | The declarations of shared arrays, each as a [`PythonArray`] |
//!
//! They stand on `script`, the syntax tree, and on `values`, which bounds integer expressions. A script is never run, and
//! what it imports is not read. So anything that another module defines is unknown.

mod alignment;
mod edit;
mod gluon;
mod kernel_string;
mod numba;
mod script;
mod strings;
#[cfg(test)]
mod tests;
mod values;

use std::ops::RangeInclusive;

pub use self::alignment::{Alignment, CompiledLines};
use self::edit::EditResult;
pub use self::edit::{EditObstacle, ObstacleKind, ScriptEdit};
pub use self::gluon::{GluonLayout, GluonSwizzle};
pub use self::kernel_string::{KernelString, is_generated};
use self::numba::RowLength;
pub use self::strings::CudaString;
use crate::profile::{Dim3, SourceText, file_name};

/// A shared array that a script declares.
#[derive(Clone, Debug)]
pub struct PythonArray {
    pub name: String,
    /// The line of its declaration.
    pub line: u32,
    /// The lines of each statement that uses it.
    pub statements: Vec<RangeInclusive<u32>>,
    pub element_bytes: Option<u32>,
    /// The length of each dimension, or `None` where it is unknown. The one that is contiguous in memory is the last.
    pub dimensions: Vec<Option<u32>>,
    pub framework: ArrayFramework,
}

/// What declares an array, with the part of the declaration that a patch would change.
#[derive(Clone, Debug)]
pub enum ArrayFramework {
    Numba(EditResult<RowLength>),
    Gluon(GluonLayout),
}

impl PythonArray {
    /// The size of the array, if the script shows it.
    pub fn bytes(&self) -> Option<u32> {
        self.dimensions.iter().try_fold(self.element_bytes?, |bytes, &length| bytes.checked_mul(length?))
    }

    pub fn is_used_on(&self, line: u32) -> bool {
        self.statements.iter().any(|lines| lines.contains(&line))
    }

    pub fn gluon_layout(&self) -> Option<&GluonLayout> {
        match &self.framework {
            ArrayFramework::Gluon(layout) => Some(layout),
            ArrayFramework::Numba(_) => None,
        }
    }
}

/// Whether a path names a Python script.
pub fn is_script(path: &str) -> bool {
    path.ends_with(".py")
}

/// Whether a script chooses layouts of Gluon. Compiled code shows nothing of those, so an edit of one would go unnoticed.
pub fn chooses_layouts(script: &SourceText) -> bool {
    script.lines.values().any(|line| line.contains(gluon::DECLARING_CALL))
}

/// The launch for which a script's arrays may be edited.
#[derive(Clone, Copy)]
pub struct KernelContext<'a> {
    pub name: &'a str,
    pub block: Option<Dim3>,
    /// The text of the scripts that may import the kernel's.
    pub other_scripts: &'a [String],
}

/// The shared arrays that a script declares in any of its functions.
pub fn shared_arrays(text: &str, kernel: KernelContext<'_>) -> Vec<PythonArray> {
    let read = |script: &script::Script<'_>| [numba::arrays(script, kernel), gluon::arrays(script)].concat();
    script::with_script(text, read).unwrap_or_default()
}

/// Whether a script's `text` may import the script at `path`.
pub fn may_import(text: &str, path: &str) -> bool {
    let module = file_name(path).trim_end_matches(".py");
    let module = if module == "__init__" { path.rsplit('/').nth(1).unwrap_or(module) } else { module };
    text.contains("import") && alignment::has_word(text, module)
}
