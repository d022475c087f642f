//! This words the summary that `tune` prints beside its diff: what was kept, what was taken back and why, and what was
//! compared.

use super::document::{Document, DocumentBlock, TextSpan, Tone};
use super::escape::clipped;
use super::fix;
use super::patch::{Compiler, PatchSummaryWriter, cautions, changes};
use super::savings::saving;
use super::words::{counted, duration, percent};
use crate::analysis::explain::Diagnosis;
use crate::analysis::patch::PatchPlan;
use crate::analysis::tune::{
    BehaviourChange, BehaviourCheck, ComparedOutput, Ending, KernelTrials, MeasuredChange, ProgramRun, ShapeTimes,
    TIMED_LAUNCHES, Trial, TrialFailure, Tuning,
};

/// The most lines that are shown of what a failed command printed. They are its last.
const FAILURE_LINES: usize = 8;
/// The most columns of a line of the program's output that are quoted.
const QUOTED_COLUMNS: usize = 100;
/// The most shapes of one kernel whose times are listed.
const MAX_SHAPES: usize = 6;

/// Says what became of each kernel. There is no `tuning` if no kernel had a patch to try.
pub fn summary(
    plan: &PatchPlan<'_>,
    tuning: Option<&Tuning<'_>>,
    diagnosis: &Diagnosis<'_>,
    compiler: Compiler,
) -> Document {
    let mut writer = PatchSummaryWriter::start(plan, diagnosis, compiler);
    if let Some(tuning) = tuning {
        for kernel in &tuning.kernels {
            write_kernel(&mut writer, kernel);
        }
        if !tuning.kernels.is_empty() {
            let tone = if shows_results(&tuning.check) { Tone::Plain } else { Tone::Doubtful };
            writer.document.lead(tone.of("Compared:"), what_was_compared(&tuning.check));
        }
        if tuning.stopped.is_some() {
            writer.document.say("Tuning stopped before every patch was tried.");
        }
    }
    writer.finish(plan, diagnosis)
}

fn write_kernel(writer: &mut PatchSummaryWriter, kernel: &KernelTrials<'_>) {
    let analysis = kernel.trials[0].patch.analysis;
    match kernel.kept() {
        Some((patch, change)) => {
            let text = format!("{}. {}.{}", changes(patch), measured(change), saving(patch.time_saved()));
            writer.about_kernel(Tone::Good, analysis, text);
            writer.document.depth = 1;
            writer.cost(analysis);
            for sentence in shapes(change) {
                writer.document.say(sentence);
            }
            writer.document.depth = 0;
            writer.document.list(cautions(patch));
        }
        None => writer.about_kernel(Tone::Plain, analysis, "no change."),
    }
    writer.document.depth = 1;
    for trial in kernel.taken_back() {
        let text =
            format!("{}. {}{}", trial_changes(trial, kernel), why_taken_back(trial), saving(trial.patch.time_saved()));
        writer.document.lead(Tone::Strong.of("Taken back:"), text);
        if let Some(run) = failed_run(trial) {
            let lines = last_lines(run).into_iter().map(|line| vec![TextSpan::from(line)]);
            writer.document.push(DocumentBlock::Drawing(lines.collect()));
        }
    }
    writer.document.depth = 0;
}

/// Names a trial's edits. Where their summary is also that of another trial, it spells the layouts out.
fn trial_changes(trial: &Trial<'_>, kernel: &KernelTrials<'_>) -> String {
    let summary = changes(&trial.patch);
    let has_namesake = kernel.trials.iter().filter(|other| changes(&other.patch) == summary).count() > 1;
    if !has_namesake || !trial.patch.adjustments.is_empty() {
        return summary;
    }
    Vec::from_iter(trial.patch.fixes.iter().map(|&layout| fix::change(layout))).join("; ")
}

/// `86.4 µs → 43.8 µs, measured (49% faster)`. A kernel with one shape has the time of a launch, and any other its total.
fn measured(change: &MeasuredChange) -> String {
    let times = match &change.shapes[..] {
        [only] => from_to(only.nanoseconds()),
        all => {
            let launches = all.iter().map(|shape| shape.launches as u64).sum();
            format!("{} for {}", from_to(change.nanoseconds()), counted(launches, "launch"))
        }
    };
    let direction = if change.saving() < 0.0 { "slower" } else { "faster" };
    format!("{times}, measured ({} {direction})", percent(change.saving().abs()))
}

fn from_to(nanoseconds: [f64; 2]) -> String {
    nanoseconds.map(|time| duration(time.round() as u64)).join(" → ")
}

/// A sentence for each shape, if there are several.
fn shapes(change: &MeasuredChange) -> Vec<String> {
    if change.shapes.len() == 1 {
        return Vec::new();
    }
    let sentence = |shape: &ShapeTimes| {
        let more = if shape.launches >= TIMED_LAUNCHES { " or more" } else { "" };
        let launches = counted(shape.launches as u64, "launch");
        format!("{}: {} each, {launches}{more}.", shape_name(shape, change), from_to(shape.nanoseconds()))
    };
    let mut sentences: Vec<_> = change.shapes.iter().take(MAX_SHAPES).map(sentence).collect();
    if change.shapes.len() > MAX_SHAPES {
        sentences.push(format!("`--format json` has all {} shapes.", change.shapes.len()));
    }
    sentences
}

/// Names a shape by its sizes, and by its instance if the kernel ran in several.
fn shape_name(shape: &ShapeTimes, change: &MeasuredChange) -> String {
    let mut parts = Vec::new();
    if change.shapes.iter().any(|other| other.kernel != shape.kernel) {
        parts.push(format!("`{}`", shape.kernel));
    }
    parts.extend(shape.grid.map(|grid| format!("grid {grid}")));
    parts.extend(shape.block.map(|block| format!("block {block}")));
    parts.join(", ")
}

/// The sentences that say why a patch was not kept.
pub(super) fn why_taken_back(trial: &Trial<'_>) -> String {
    match &trial.outcome {
        Ok(change) if change.is_gain() => format!("{}, which is not clearly better than the patch that was kept.", measured(change)),
        Ok(change) if change.saving().abs() <= change.noise() => {
            format!("{}, which is within the noise of {}.", measured(change), percent(change.noise()))
        }
        Ok(change) => match change.slower_frequent_shape().filter(|_| change.saving() > 0.0) {
            Some(shape) => format!(
                "{}, but it slows the frequent launches with {}: {}.",
                measured(change),
                shape_name(shape, change),
                from_to(shape.nanoseconds())
            ),
            None => format!("{}.", measured(change)),
        },
        Err(TrialFailure::DoesNotBuild(run)) => format!("With it, --rebuild {}.", ending(run.ending)),
        Err(TrialFailure::FailsTest(run)) => format!("With it, --test {}.", ending(run.ending)),
        Err(TrialFailure::Misbehaves(BehaviourChange::Ending(other))) => format!("With it, the program {}.", ending(*other)),
        Err(TrialFailure::Misbehaves(BehaviourChange::Line { before, after })) => {
            let change = match (before, after) {
                (Some(before), Some(after)) => format!("prints {} instead of {}", quoted(after), quoted(before)),
                (Some(before), None) => format!("does not print {}", quoted(before)),
                (None, _) => format!("also prints {}", quoted(after.as_deref().unwrap_or_default())),
            };
            format!("With it, the program {change}. If that line does not depend on the results, give your own check with --test.")
        }
        Err(TrialFailure::OldCodeRan) => {
            "The kernel that ran was not the patched one. Check that --rebuild is given, and builds this program from these files.".into()
        }
        Err(TrialFailure::UnknownCodeRan) => {
            "It is not known whether the patched kernel ran, since ncu's report lacks its code.".into()
        }
        Err(TrialFailure::OtherLaunches) => "With it, the program does not launch the kernel as it did.".into(),
    }
}

/// The command whose failure had a patch taken back.
pub(super) fn failed_run<'a>(trial: &'a Trial<'_>) -> Option<&'a ProgramRun> {
    match &trial.outcome {
        Err(TrialFailure::DoesNotBuild(run) | TrialFailure::FailsTest(run)) => Some(run),
        _ => None,
    }
}

fn quoted(line: &str) -> String {
    format!("`{}`", clipped(&line.replace('`', "'"), QUOTED_COLUMNS))
}

/// Says how a process ended, worded to follow its name.
pub fn ending(ending: Ending) -> String {
    match ending {
        Ending::Status(status) => format!("exits with status {status}"),
        Ending::Killed => "crashes".into(),
        Ending::TimedOut(limit) => format!("does not end within {:.0} s", limit.as_secs_f64().ceil()),
    }
}

/// The end of what a command printed.
pub(super) fn last_lines(run: &ProgramRun) -> Vec<String> {
    let printed = [&run.stdout, &run.stderr].map(|stream| String::from_utf8_lossy(stream));
    let lines: Vec<_> = printed.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(FAILURE_LINES)..].iter().map(|&line| line.to_owned()).collect()
}

/// The error for a command that had to succeed, with the end of what it printed.
pub fn failed_command(name: &str, run: &ProgramRun) -> String {
    [vec![format!("{name} {}", ending(run.ending))], last_lines(run)].concat().join("\n")
}

/// Whether a change of the kernel's results can be expected to show.
pub(super) fn shows_results(check: &BehaviourCheck) -> bool {
    matches!(check, BehaviourCheck::Test | BehaviourCheck::Output(ComparedOutput { line_with_number: Some(_), .. }))
}

/// The sentences that say what was compared between the unpatched and the patched program.
pub(super) fn what_was_compared(check: &BehaviourCheck) -> String {
    let BehaviourCheck::Output(ComparedOutput { lines, line_with_number, varying_lines, first_varying_line }) = check
    else {
        return "the exit status of --test.".into();
    };
    let mut text = match lines {
        0 => "only the exit status.".to_owned(),
        _ => format!("the exit status, and {} of output.", counted(*lines as u64, "line")),
    };
    if let Some(example) = first_varying_line {
        let lines = counted(*varying_lines as u64, "line");
        text += &format!(
            " Times, and words that vary without any patch, were left out of {lines}, as in {}.",
            quoted(example)
        );
    }
    let doubt = match (lines, line_with_number) {
        (0, _) => "Nothing showed the kernels' results, unless the exit status does".to_owned(),
        (_, None) => "No number was among it, so it may not show the kernels' results".to_owned(),
        (_, Some(line)) => {
            format!("A wrong result shows only if it changes a line such as {}", quoted(line))
        }
    };
    format!("{text} {doubt}. Files are not compared; --test runs your own check.")
}
