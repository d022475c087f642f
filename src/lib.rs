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

// Data flows down this list: a module imports only from those above it.
mod profile;

mod sass;

mod store;

mod input;

mod gpu;

mod cuda;

mod replay;

mod fix;

mod analysis;

mod project;

mod render;

mod cli;

use std::path::PathBuf;

use crate::analysis::explain;
pub use crate::analysis::explain::Verdict;
#[doc(hidden)]
pub use crate::cli::main;
pub use crate::gpu::Estimate;
pub use crate::input::Error;
pub use crate::render::json::{Answer, Fix, Line, Report};
use crate::replay::prediction;

/// Answers for every launch in `inputs`: reports, pages, stores, compiled code that fixes its block size, or folders of them.
///
/// Pages of one run are joined. Source files that a report names and does not hold are read from
/// disk if they are unchanged since they were compiled.
///
/// # Errors
///
/// If any input is missing, foreign, cut off or past a limit.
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
