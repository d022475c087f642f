//! Logs what became of each candidate fix. `plan` and `choice` call it, and `SMEMLENS_LOG=debug` shows the lines.

use std::fmt::Display;

use super::outcome::{LaunchShape, Rejection};
use crate::analysis::explain::LaunchAnalysis;
use crate::fix::LayoutFix;

/// Logs a decision about one fix, after the kernel, the array and the layout that identify it.
pub fn decision(analysis: &LaunchAnalysis<'_>, fix: &LayoutFix, decision: impl Display) {
    let array = fix.array.name.as_deref().unwrap_or("an unnamed array");
    log::debug!("{}: {array} as {:?}: {decision}", analysis.kernel(), fix.layout);
}

/// Logs that a fix failed to build or failed a check.
pub fn rejected(analysis: &LaunchAnalysis<'_>, fix: &LayoutFix, rejection: &Rejection) {
    if log::log_enabled!(log::Level::Debug) {
        decision(analysis, fix, format_args!("rejected, since {}", reason(rejection)));
    }
}

fn reason(rejection: &Rejection) -> String {
    match rejection {
        Rejection::DoesNotBuild(message) => format!("it does not build: {message}"),
        Rejection::HasNoEffect => "the build lacks the kernel, or its code did not change".into(),
        Rejection::Breaks(breakage, None) => format!("it breaks the profiled launch: {breakage:?}"),
        Rejection::Breaks(breakage, Some(shape)) => format!("it breaks {}: {breakage:?}", launch(shape)),
        Rejection::TooManyRegisters { kernel, registers, most_threads } => {
            format!("with {registers} registers a block of {kernel} can have only {most_threads} threads")
        }
        Rejection::LosesResidentBlocks => "it may take more registers, and the launch may be cooperative".into(),
        Rejection::ChangesQueriedOccupancy => "it may change the blocks per SM, which the host asks for".into(),
        Rejection::SplitsIdleVectors => "it splits vector accesses in code that the launch did not run".into(),
        Rejection::ChangesOtherKernel(kernel) => format!("it also changes {kernel}"),
        Rejection::InOtherBuild(change, rejection) => match change.value {
            Some(value) => format!("with -D{}={value} {}", change.name, reason(rejection)),
            None => format!("with {} undefined {}", change.name, reason(rejection)),
        },
        Rejection::Slower(measures) => {
            format!(
                "it is not clearly faster: wavefronts ×{:.2}, time saved {:.3?}",
                measures.work, measures.time_saved
            )
        }
        Rejection::SlowerElsewhere(slowdown) => {
            format!("{} would take {:.2} times as long", launch(&slowdown.launch), slowdown.time)
        }
    }
}

fn launch(shape: &LaunchShape) -> String {
    format!("the launch of {} with block {} and changed arguments {:?}", shape.kernel, shape.block, shape.varied)
}
