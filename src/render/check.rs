//! The gate's outcome for a person.

use super::document::{Document, Tone};
use super::names::Names;
use crate::compare::check::{Outcome, Status};
use crate::diagnose::words::counted;

pub fn summary(outcome: &Outcome) -> (&'static str, String) {
    let launches = counted(outcome.launches as u64, "launch");
    let unjudged = format!("{} could not be judged", counted(outcome.undetermined.len() as u64, "kernel"));
    match outcome.status {
        Status::Passed if outcome.tolerated > 0 => {
            let kernels = counted(outcome.tolerated as u64, "kernel");
            (
                "Passed:",
                format!(
                    "in {launches}, the flags allow the address conflicts of {kernels}; `smemlens explain` shows them."
                ),
            )
        }
        Status::Passed => ("Passed:", format!("nothing to report in {launches}.")),
        Status::Undetermined => ("Undetermined:", format!("{unjudged}.")),
        Status::Failed => {
            let also = if outcome.undetermined.is_empty() { String::new() } else { format!(", and {unjudged}") };
            (
                "Failed:",
                format!(
                    "address conflicts at {} in {launches}{also}.",
                    counted(outcome.violations.len() as u64, "place")
                ),
            )
        }
    }
}

pub fn check(outcome: &Outcome) -> Document {
    let mut document = Document::default();
    let remarks = || outcome.violations.iter().chain(&outcome.undetermined);
    let names = Names::new(remarks().map(|remark| &*remark.kernel));
    for remark in remarks() {
        let place =
            remark.location.as_ref().map_or(String::new(), |location| format!("{}:{}, ", location.file, location.line));
        document.heading(names.short(&remark.kernel), format!("{place}launch {} of {}", remark.id, remark.input));
        document.depth = 1;
        document.say(format!("{} [{}]", remark.message, remark.code));
    }
    let (verdict, sentence) = summary(outcome);
    let tone = match outcome.status {
        Status::Passed => Tone::Good,
        Status::Failed => Tone::Bad,
        Status::Undetermined => Tone::Doubtful,
    };
    document.depth = 0;
    document.gap();
    document.lead(tone.of(verdict), sentence);
    document
}
