//! This words a launch's verdict: as a short label for tables, and as the headline that opens its section in `explain`,
//! `heatmap`, the pictures and the HTML page.

use super::savings::time_at_stake;
use super::words::counted;
use crate::analysis::explain::{FindingCode, LaunchAnalysis, Verdict};

/// The name of a verdict, in lower case.
pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::AddressConflicts => "address conflicts",
        Verdict::Undetermined => "undetermined",
        Verdict::CounterOnly => "counter only",
        Verdict::ConflictFree => "conflict-free",
        Verdict::NoSharedMemory => "no shared memory",
    }
}

/// A launch's verdict for a table, marked if it is predicted. A sure fault takes the verdict's place.
pub fn label(analysis: &LaunchAnalysis<'_>) -> String {
    let verdict = match analysis.sure_fault() {
        Some(FindingCode::Misaligned) => "misaligned",
        Some(_) => "out of bounds",
        None => verdict(analysis.verdict()),
    };
    if analysis.sure_fault().is_some() || analysis.is_predicted() && analysis.verdict() != Verdict::Undetermined {
        format!("{verdict} (predicted)")
    } else {
        verdict.into()
    }
}

/// The verdict as the highlighted start of a paragraph, and the sentence that follows it.
pub fn headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    if analysis.is_predicted() { predicted_headline(analysis) } else { measured_headline(analysis) }
}

fn predicted_headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    match analysis.verdict() {
        Verdict::AddressConflicts => {
            let total = match analysis.figures.excess() {
                Some(excess) => format!("The grid takes {}. ", counted(excess, "excess wavefront")),
                None => String::new(),
            };
            ("Address conflicts, predicted.", format!("{total}What they cost in time needs a profile."))
        }
        Verdict::Undetermined => {
            ("Undetermined:", "the code alone cannot tell whether all addresses are free of conflicts.".into())
        }
        Verdict::NoSharedMemory => ("No shared memory:", "no instruction is predicted to touch it.".into()),
        _ if analysis.has_masked_conflicts() => {
            ("No excess, predicted:", "but the Source page's ideal hides conflicts of wide loads.".into())
        }
        _ => ("Conflict-free, predicted:", "every shared access is at its ideal.".into()),
    }
}

fn measured_headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    match analysis.verdict() {
        Verdict::AddressConflicts => ("Address conflicts.", time_at_stake(analysis)),
        Verdict::Undetermined if analysis.launch.has_failed => ("Undetermined:", "ncu measured nothing.".into()),
        Verdict::Undetermined if analysis.figures.impossibility.is_some() => {
            ("Undetermined:", "ncu's counts cannot be right.".into())
        }
        Verdict::Undetermined if analysis.figures.has_lost_copies => {
            ("Undetermined:", "ncu lost the counts of a cp.async. What it did count has no excess.".into())
        }
        Verdict::Undetermined => ("Undetermined:", "this input cannot tell whether the addresses conflict.".into()),
        Verdict::CounterOnly if analysis.has_masked_conflicts() => {
            ("Counter only:", "the Source page shows no excess, but its ideal hides conflicts of wide loads.".into())
        }
        Verdict::CounterOnly => (
            "Counter only:",
            "the layout is fine, and there is nothing to fix. Every shared access is at its ideal.".into(),
        ),
        Verdict::ConflictFree if analysis.figures.ledger.is_none() => {
            ("Conflict-free:", "every shared access is at its ideal. ncu's counter was not collected.".into())
        }
        Verdict::ConflictFree => {
            ("Conflict-free:", "every shared access is at its ideal, and ncu's counter is 0.".into())
        }
        Verdict::NoSharedMemory => ("No shared memory:", "no instruction touched it.".into()),
    }
}
