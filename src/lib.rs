//! Reads Nsight Compute reports, and tells whether a CUDA kernel's shared-memory bank conflicts are
//! real, on which line, why, what fixes them and what that is worth.
//!
//! The library is small on purpose: [`explain`] gives a [`Report`] with the main figures, lines and fixes. A report
//! also serialises, with serde, to all that `smemlens explain --format json` prints.
//!
//! ```
//! use smemlens::Verdict;
//!
//! let report = smemlens::explain(["sample-reports/transpose.ncu-repz"])?;
//! for launch in report.launches() {
//!     if let (Verdict::AddressConflicts, Some(saved)) = (launch.verdict(), launch.time_saved()) {
//!         println!("{}: fixing saves about {:.0}%", launch.kernel(), saved.estimate * 100.0);
//!     }
//! }
//!
//! let naive = &report.launches()[0];
//! assert_eq!(naive.excess(), Some(16_252_928));
//! assert_eq!((naive.lines()[0].line(), naive.lines()[0].excess()), (Some(19), Some(16_252_928)));
//! assert_eq!((naive.fixes()[0].array(), naive.fixes()[0].excess_after()), (Some("tile"), Some(0)));
//! # Ok::<(), smemlens::Error>(())
//! ```

// Data flows down this list: a module imports only from those above it, which tests/architecture.rs checks.

// The types that hold what a profiler recorded, whichever file it came from.
mod profile;

// Reads the kernels and the shared arrays of Python scripts.
mod python;

// Decodes SASS, the GPU's machine code, and reads cubins.
mod sass;

// Keeps imported runs in an SQLite database.
mod store;

// Reads reports, pages, stores and compiled code into profiles.
mod input;

// Models the hardware: banks, occupancy, other traffic and time.
mod gpu;

// Reads CUDA C++ source and index expressions.
mod cuda;

// Interprets a kernel's SASS to recover the address of every lane.
mod replay;

// Searches for layouts that remove conflicts, and rewrites the source to use them.
mod fix;

// Works out the answer of each command, as data.
mod analysis;

// Changes the user's source files, and builds them to check a patch.
mod project;

// Turns answers into text, JSON, plots and pages.
mod render;

// Parses the command line and runs the commands.
mod cli;

// Fits the timing model's constants. It is a tool for maintainers, and no part of the command.
#[cfg(any(test, feature = "fit-timing"))]
mod fit_timing;

use std::path::PathBuf;

use crate::analysis::explain;
pub use crate::analysis::explain::Verdict;
#[doc(hidden)]
pub use crate::cli::main;
#[cfg(any(test, feature = "fit-timing"))]
#[doc(hidden)]
pub use crate::fit_timing::fit_timing;
pub use crate::gpu::Estimate;
pub use crate::input::Error;
pub use crate::render::json::{Answer, Fix, Line, Report};
use crate::replay::prediction;

/// Explains every launch in `inputs`. An input is a report, a page that ncu exported, a store, compiled code that fixes
/// its block size, or a folder of these.
///
/// Pages of one run are joined. Source files that a report names and does not hold are read from
/// disk if they are unchanged since they were compiled.
///
/// # Errors
///
/// Fails if any input is missing, is of an unknown kind, is cut off, or exceeds a size limit.
pub fn explain(inputs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<Report, Error> {
    let inputs: Vec<_> = inputs.into_iter().map(Into::into).collect();
    let selection = input::Selection::default();
    let mut loaded = input::load(&inputs, &selection, &[], &|_| {});
    prediction::predict(&mut loaded.profiles, &prediction::LaunchOptions::default(), &selection, &[], &|_| {});
    match loaded.errors.into_iter().next() {
        Some(error) => Err(error),
        None => Ok(Report::new(&explain::diagnose(&loaded.profiles, &explain::DiagnosisOptions::default(), &|_| {}))),
    }
}
