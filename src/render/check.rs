//! The gate's ruling, for a person and as JSON.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::document::{Document, Tone};
use super::json::SCHEMA;
use super::names::ShortNames;
use super::words::{counted, some_of};
use super::{cause, diff, findings, fix};
use crate::analysis::compare::check::{GateRemark, GateResult, GateStatus, RemarkReason};
use crate::analysis::explain::FindingCode;
use crate::profile::{Basis, Location};

pub fn summary(ruling: &GateResult<'_>) -> (&'static str, String) {
    let launches = match ruling.predicted {
        0 => counted(ruling.launches as u64, "launch"),
        all if all == ruling.launches => counted(all as u64, "predicted launch"),
        some => format!("{} ({some} predicted)", counted(ruling.launches as u64, "launch")),
    };
    let doubts = [
        (!ruling.undetermined.is_empty())
            .then(|| format!("{} could not be judged", counted(ruling.undetermined.len() as u64, "kernel"))),
        (!ruling.input_errors.is_empty()).then(|| {
            format!(
                "after {} in the input, launches may be missing",
                counted(ruling.input_errors.len() as u64, "error")
            )
        }),
    ];
    let unjudged = doubts.into_iter().flatten().collect::<Vec<_>>().join(", and ");
    match ruling.status {
        GateStatus::Passed if ruling.tolerated > 0 => {
            let kernels = counted(ruling.tolerated as u64, "kernel");
            (
                "Passed:",
                format!(
                    "in {launches}, the flags allow the address conflicts of {kernels}; `smemlens explain` shows them."
                ),
            )
        }
        GateStatus::Passed => ("Passed:", format!("nothing to report in {launches}.")),
        GateStatus::Undetermined => ("Undetermined:", format!("{unjudged}.")),
        GateStatus::Failed => {
            let fault = |remark: &GateRemark<'_>| match remark.code() {
                FindingCode::OutOfBounds => "accesses out of bounds",
                FindingCode::Misaligned => "misaligned accesses",
                FindingCode::Slowdown => "slowdowns",
                _ => "address conflicts",
            };
            let faults: BTreeSet<_> = ruling.violations.iter().map(fault).collect();
            let faults = some_of(faults.into_iter().map(String::from).collect());
            let also = if unjudged.is_empty() { String::new() } else { format!(", and {unjudged}") };
            (
                "Failed:",
                format!("{faults} at {} in {launches}{also}.", counted(ruling.violations.len() as u64, "place")),
            )
        }
    }
}

pub fn check(ruling: &GateResult<'_>) -> Document {
    let mut document = Document::default();
    let remarks = || ruling.violations.iter().chain(&ruling.undetermined);
    let names = ShortNames::new(remarks().map(|remark| &**remark.analysis.kernel()));
    for remark in remarks() {
        let place =
            remark.location().map_or(String::new(), |location| format!("{}:{}, ", location.file, location.line));
        let (id, input) = (remark.analysis.launch.id, remark.analysis.input());
        let origin = if remark.analysis.is_predicted() {
            format!("predicted from {input}")
        } else {
            format!("launch {id} of {input}")
        };
        document.heading(names.short(remark.analysis.kernel()), place + &origin);
        document.depth = 1;
        document.say(format!("{} [{}]", message(remark), remark.code()));
    }
    let (verdict, sentence) = summary(ruling);
    let tone = match ruling.status {
        GateStatus::Passed => Tone::Good,
        GateStatus::Failed => Tone::Bad,
        GateStatus::Undetermined => Tone::Doubtful,
    };
    document.depth = 0;
    document.gap();
    document.lead(tone.of(verdict), sentence);
    if ruling.unbounded > 0 {
        document.say(format!(
            "The bounds of {} were not checked; give `--shared BYTES`.",
            counted(ruling.unbounded as u64, "kernel")
        ));
    }
    document
}

pub fn message(remark: &GateRemark<'_>) -> String {
    let mut sentences = Vec::new();
    match &remark.reason {
        RemarkReason::Line(line) => {
            if line.place.location().is_none() {
                sentences.push(format!("At {}:", line.place));
            }
            sentences.push(cause::summary(line));
            sentences.extend(cause::of_line(line));
            sentences.extend(remark.analysis.fixes_of(line).next().map(|best| format!("Fix: {}", fix::brief(best))));
        }
        RemarkReason::Finding(finding) => sentences.push(findings::message(finding)),
        RemarkReason::UnknownRatio => {
            sentences.push("The input has the excess but not the ideal, so its ratio is unknown.".into())
        }
        RemarkReason::UnknownSaving => sentences.push(
            "It has address conflicts, and `--min-saving` needs a profile to price them. Use `--max-ratio` or \
             `--baseline`."
                .into(),
        ),
        RemarkReason::Slowdown(kernel) => {
            sentences.push(format!("Worse than the baseline: {}", diff::regression(kernel)))
        }
        RemarkReason::UnknownTimeChange => sentences.push(
            "`--max-slowdown` cannot compare its time with the baseline's. That takes one GPU, grid and block, and \
             both times or a whole prediction."
                .into(),
        ),
        RemarkReason::UnknownBaseline => sentences
            .push("It has address conflicts, and the baseline lacks the Source counters to compare them with.".into()),
    }
    if remark.is_new_kernel {
        sentences.push("The kernel is not in the baseline.".into());
    }
    sentences.join(" ")
}

#[derive(Serialize)]
pub struct RulingJson<'a> {
    schema: u32,
    status: GateStatus,
    launches: usize,
    tolerated: usize,
    violations: Vec<RemarkJson<'a>>,
    undetermined: Vec<RemarkJson<'a>>,
    input_errors: &'a [String],
    /// Files in folders that hold nothing to judge.
    skipped: Vec<String>,
}

#[derive(Serialize)]
struct RemarkJson<'a> {
    input: &'a str,
    id: u32,
    kernel: &'a str,
    basis: Basis,
    #[serde(flatten)]
    location: Option<&'a Location>,
    code: FindingCode,
    message: String,
}

pub fn json<'a>(ruling: &GateResult<'a>, skipped: &[PathBuf]) -> RulingJson<'a> {
    let remark = |remark: &GateRemark<'a>| RemarkJson {
        input: remark.analysis.input(),
        id: remark.analysis.launch.id,
        kernel: remark.analysis.kernel(),
        basis: remark.analysis.launch.basis(),
        location: remark.location(),
        code: remark.code(),
        message: message(remark),
    };
    RulingJson {
        schema: SCHEMA,
        status: ruling.status,
        launches: ruling.launches,
        tolerated: ruling.tolerated,
        violations: ruling.violations.iter().map(remark).collect(),
        undetermined: ruling.undetermined.iter().map(remark).collect(),
        input_errors: ruling.input_errors,
        skipped: skipped.iter().map(|path| path.display().to_string()).collect(),
    }
}
