//! This words the result of `smemlens check`, as a document and as JSON. The result consists of remarks, each on a line
//! or a kernel that fails or cannot be judged. `annotations` puts the same words into the formats of CI systems.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::arguments::block_flag;
use super::document::{Document, Tone};
use super::json::SCHEMA;
use super::names::ShortNames;
use super::words::{counted, ratio, some_of};
use super::{cause, diff, findings, fix};
use crate::analysis::compare::LineDoubt;
use crate::analysis::compare::gate_result::{GateRemark, GateResult, GateStatus, RemarkReason};
use crate::analysis::explain::{Finding, FindingCode, LineSummary};
use crate::profile::{Basis, Location};

/// The outcome as a highlighted word, and the sentence that follows it.
pub fn summary(result: &GateResult<'_>) -> (&'static str, String) {
    let launches = match result.predicted {
        0 => counted(result.launches as u64, "launch"),
        all if all == result.launches => counted(all as u64, "predicted launch"),
        some => format!("{some} predicted and {}", counted((result.launches - some) as u64, "measured launch")),
    };
    let unjudged = what_was_not_judged(result);
    match result.status {
        GateStatus::Passed if result.tolerated > 0 => {
            let kernels = counted(result.tolerated as u64, "kernel");
            let allower = if result.has_baseline { "the baseline allows" } else { "the flags allow" };
            let mut sentence =
                format!("in {launches}, {allower} the address conflicts of {kernels}; `smemlens explain` shows them.");
            if result.outweighed > 0 {
                let kernels = counted(result.outweighed as u64, "kernel");
                sentence += &format!(" In {kernels} a line got worse, but far more was gained elsewhere.");
            }
            ("Passed:", sentence)
        }
        GateStatus::Passed => ("Passed:", format!("nothing to report in {launches}.")),
        GateStatus::Undetermined => ("Undetermined:", format!("{unjudged}.")),
        GateStatus::Failed => {
            let faults: BTreeSet<_> = result.violations.iter().map(kind_of_violation).collect();
            let faults = some_of(faults.into_iter().map(String::from).collect());
            let also = if unjudged.is_empty() { String::new() } else { format!(", and {unjudged}") };
            (
                "Failed:",
                format!("{faults} at {} ({launches} checked){also}.", counted(result.violations.len() as u64, "place")),
            )
        }
    }
}

/// The clauses on kernels and launches that the gate could not judge. It is empty if there are none.
fn what_was_not_judged(result: &GateResult<'_>) -> String {
    let mut clauses = Vec::new();
    if !result.undetermined.is_empty() {
        clauses.push(format!("{} could not be judged", counted(result.undetermined.len() as u64, "kernel")));
    }
    if !result.incomplete_code.is_empty() {
        let files = counted(result.incomplete_code.len() as u64, "file");
        clauses.push(format!("some kernels in {files} have no code to check"));
    }
    if !result.input_errors.is_empty() {
        let errors = counted(result.input_errors.len() as u64, "error");
        clauses.push(format!("after {errors} in the input, launches may be missing"));
    }
    clauses.join(", and ")
}

/// A message for each input of which some launches or kernels were not seen.
pub fn unseen_inputs(result: &GateResult<'_>) -> Vec<String> {
    let incomplete = result.incomplete_code.iter();
    let of_code = incomplete.filter_map(|profile| Some(format!("{}: {}", profile.input, profile.fault.as_ref()?)));
    result.input_errors.iter().cloned().chain(of_code).collect()
}

fn kind_of_violation(remark: &GateRemark<'_>) -> &'static str {
    match remark.code() {
        FindingCode::OutOfBounds => "accesses out of bounds",
        FindingCode::Misaligned => "misaligned accesses",
        FindingCode::Slowdown => "slowdowns",
        _ => "address conflicts",
    }
}

/// A section for each remark, violations first, and then the summary.
pub fn check(result: &GateResult<'_>) -> Document {
    let mut document = Document::default();
    let remarks = || result.violations.iter().chain(&result.undetermined);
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
    let (verdict, sentence) = summary(result);
    let tone = match result.status {
        GateStatus::Passed => Tone::Good,
        GateStatus::Failed => Tone::Bad,
        GateStatus::Undetermined => Tone::Doubtful,
    };
    document.depth = 0;
    document.gap();
    document.lead(tone.of(verdict), sentence);
    if result.violations.iter().any(GateRemark::assumes_block) {
        document.say("The kernels were taken to be launched as in the report. If a block has changed, give `--block KERNEL=X,Y,Z`.");
    }
    for sentence in advice_on_new_kernels(result) {
        document.say(sentence);
    }
    if result.unbounded > 0 {
        document.say(format!(
            "The bounds of {} were not checked; give `--shared BYTES`.",
            counted(result.unbounded as u64, "kernel")
        ));
    }
    document
}

/// Says how to match the kernels that the baseline seems to lack, in case they are not really new.
fn advice_on_new_kernels(result: &GateResult<'_>) -> Vec<String> {
    let remarks = result.violations.iter().chain(&result.undetermined);
    let new_kernels: Vec<_> = remarks.filter(|remark| remark.is_new_kernel).map(|remark| remark.analysis).collect();
    let mut sentences = Vec::new();
    if new_kernels.is_empty() {
        return sentences;
    }
    if !result.vanished.is_empty() {
        let names = some_of(result.vanished.iter().map(|launch| format!("`{}`", launch.name.function())).collect());
        sentences.push(format!("Only the baseline has {names}. For a kernel that was renamed, give `--pair OLD=NEW`."));
    }
    if new_kernels.iter().any(|analysis| analysis.is_predicted()) {
        sentences
            .push("For an old kernel that was never profiled, give the old program as a second `--baseline`.".into());
    }
    sentences
}

/// The text of one remark, without its kernel or its source line, which each format shows in its own way.
pub fn message(remark: &GateRemark<'_>) -> String {
    let mut sentences = Vec::new();
    match &remark.reason {
        RemarkReason::Line(line) => sentences.extend(conflict(remark, line, None)),
        RemarkReason::BusierLine { line, growth } => {
            let growth = match growth {
                Some(growth) => format!("It has {}× the excess of the baseline.", ratio(*growth)),
                None => "It has more such accesses than in the baseline.".into(),
            };
            sentences.extend(conflict(remark, line, Some(growth)));
        }
        RemarkReason::DoubtfulLine(_, LineDoubt::Shape) => sentences.push(format!(
            "With the baseline's {}, this line conflicts more often and the kernel also stores more, so the launch may \
             have changed too. Say how it is launched, with {} and `--grid`, or profile a new baseline.",
            shape(remark),
            block_flag(remark.analysis.kernel(), "X,Y,Z")
        )),
        RemarkReason::DoubtfulLine(line, LineDoubt::Incomparable) => sentences.push(format!(
            "{} The baseline has nothing like that to compare it with: one side rests on a guess, or has no addresses. \
             Give the kernel's arguments with `--arg`, or profile the new code.",
            cause::summary(line)
        )),
        RemarkReason::DoubtfulLine(line, LineDoubt::Count) => sentences.push(format!(
            "{} Since the baseline, an argument or data has come to decide how often that runs.",
            cause::summary(line)
        )),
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
    if remark.code() == FindingCode::NotPredicted {
        let on_arguments =
            |finding: &&Finding| matches!(finding, Finding::NotPredicted(gap) if gap.is_about_arguments());
        sentences.extend(remark.analysis.findings.iter().filter(on_arguments).map(findings::message));
    }
    if remark.is_new_kernel {
        sentences.push("The kernel is not in the baseline.".into());
    }
    sentences.join(" ")
}

/// The sentences on a line's conflict: what it takes, how it has `grown`, why, and what fixes it.
fn conflict(remark: &GateRemark<'_>, line: &LineSummary, grown: Option<String>) -> Vec<String> {
    let mut sentences = Vec::new();
    if line.place.location().is_none() {
        sentences.push(format!("At {}:", line.place));
    }
    sentences.push(cause::summary(line));
    sentences.extend(grown);
    sentences.extend(cause::of_line(line));
    sentences.extend(remark.analysis.fixes_of(line).next().map(|best| format!("Fix: {}", fix::brief(best))));
    sentences
}

fn shape(remark: &GateRemark<'_>) -> String {
    let launch = remark.analysis.launch;
    launch.grid.zip(launch.block).map_or("launch".into(), |(grid, block)| format!("grid {grid} and block {block}"))
}

/// The whole output of `check --format json`.
#[derive(Serialize, JsonSchema)]
pub struct GateResultJson<'a> {
    schema: u32,
    status: GateStatus,
    /// The number of launches that were checked.
    launches: usize,
    /// How many kernels pass although they have address conflicts that cost time.
    tolerated: usize,
    /// What makes the check fail.
    violations: Vec<RemarkJson<'a>>,
    /// What the inputs lack the data to judge.
    undetermined: Vec<RemarkJson<'a>>,
    input_errors: Vec<String>,
    /// The files that were found in folders and are in no format that smemlens reads.
    skipped: Vec<String>,
}

/// One violation, or one thing that could not be judged.
#[derive(Serialize, JsonSchema)]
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

pub fn json<'a>(result: &GateResult<'a>, skipped: &[PathBuf]) -> GateResultJson<'a> {
    GateResultJson {
        schema: SCHEMA,
        status: result.status,
        launches: result.launches,
        tolerated: result.tolerated,
        violations: result.violations.iter().map(remark_json).collect(),
        undetermined: result.undetermined.iter().map(remark_json).collect(),
        input_errors: unseen_inputs(result),
        skipped: skipped.iter().map(|path| path.display().to_string()).collect(),
    }
}

fn remark_json<'a>(remark: &GateRemark<'a>) -> RemarkJson<'a> {
    RemarkJson {
        input: remark.analysis.input(),
        id: remark.analysis.launch.id,
        kernel: remark.analysis.kernel(),
        basis: remark.analysis.launch.basis(),
        location: remark.location(),
        code: remark.code(),
        message: message(remark),
    }
}
