//! What `fix` did and left, and its diff.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use similar::TextDiff;

use super::document::{Block, Document, Span, Tone, clipped};
use super::excerpt::MAX_COLUMNS;
use super::json::SCHEMA;
use super::names::Names;
use super::words::{count, counted, percent_range, places, some_of};
use super::{arguments, findings, fix, markdown};
use crate::compare::effects::Split;
use crate::diagnose::{Analysis, Code, Diagnosis, Verdict};
use crate::fix::{Caution, Edit, Fix, Replacement};
use crate::model::Estimate;
use crate::patch::{Mismatch, Obstacle, Patch, Plan, Proof, Rejection, Unpatched, apply};
use crate::profile::{Provenance, file_name};
use crate::replay::Difference;

const CONTEXT_LINES: usize = 3;
/// The findings that say why a line has no layout, the most telling first.
const EXPLAINING: [Code; 9] = [
    Code::NotMeasured,
    Code::ClosedLibrary,
    Code::DataDependent,
    Code::AtomicContention,
    Code::Unverified,
    Code::NotPredicted,
    Code::CpAsyncExcess,
    Code::InactiveLanes,
    Code::WideAccess,
];

/// As `git apply` takes it, with the file's own bytes.
pub fn unified_diff(path: &Path, before: &[u8], after: &[u8]) -> Vec<u8> {
    let path = path.to_string_lossy();
    let name = |side: char| match path.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        true => format!("{:?}", format!("{side}/{path}")),
        false => format!("{side}/{path}{}", if path.contains(' ') { "\t" } else { "" }),
    };
    let lines = |bytes| <[u8]>::split_inclusive(bytes, |&byte| byte == b'\n').collect::<Vec<_>>();
    let (before, after) = (lines(before), lines(after));
    let mut diff = format!("--- {}\n+++ {}\n", name('a'), name('b')).into_bytes();
    let changes = TextDiff::configure().newline_terminated(true).diff_slices(&before, &after);
    for hunk in changes.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        hunk.to_writer(&mut diff).expect("a vector takes every write");
    }
    diff
}

/// The changed lines and their neighbours, from the source that the launch holds. It is for reading, not for applying.
pub fn preview(patch: &Patch<'_>) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    for replacements in patch.replacements.chunk_by(|a, b| a.file == b.file) {
        let file = &replacements[0].file;
        let source =
            patch.analysis.launch.sources.0.get(file).filter(|source| source.provenance != Provenance::Excerpt)?;
        let before: String = source.lines.values().flat_map(|line| [line, "\n"]).collect();
        let after = String::from_utf8_lossy(&apply(before.as_bytes(), replacements.iter())).into_owned();
        let changes = TextDiff::from_lines(&before, &after);
        for hunk in changes.grouped_ops(1) {
            lines.push(format!("@ {}:{}", file_name(file), hunk[0].old_range().start + 1));
            let changes = hunk.iter().flat_map(|operation| changes.iter_changes(operation));
            lines.extend(
                changes.map(|change| format!("{}{}", change.tag(), clipped(change.value().trim_end(), MAX_COLUMNS))),
            );
        }
    }
    Some(lines)
}

pub fn story(plan: &Plan<'_>, diagnosis: &Diagnosis<'_>, is_written: bool) -> Document {
    let (mut document, names) = (Document::default(), Names::of(diagnosis));
    let lead = |tone: Tone, analysis: &Analysis<'_>| tone.of(format!("{}:", names.short(analysis.kernel())));
    for patch in &plan.patches {
        document.lead(
            lead(Tone::Good, patch.analysis),
            format!("{}.{}", changes(&patch.fixes), saving(patch.time_saved())),
        );
        document.depth = 1;
        document.say(trust(patch));
        for caution in cautions(patch) {
            document.say(caution);
        }
        document.depth = 0;
    }
    for unpatched in &plan.unpatched {
        let array = unpatched.advice.map_or(String::new(), |advice| format!(" for {}", fix::array_name(&advice.array)));
        document.lead(lead(Tone::Doubtful, unpatched.analysis), format!("no patch{array}: {}.", reason(unpatched)));
        document.depth = 1;
        if let Obstacle::Rejected(Rejection::DoesNotBuild(message)) = &unpatched.obstacle {
            document.push(Block::Drawing(message.lines().map(|line| vec![Span::from(line)]).collect()));
        }

        document.lead(Tone::Strong.of("Advice:"), advice(unpatched) + &saving(unpatched.time_saved));
        document.depth = 0;
    }
    for analysis in &plan.left_alone {
        let saved =
            analysis.worth.time_saved.map_or(String::new(), |saved| format!(" (est. saving {})", percent_range(saved)));
        document.lead(
            lead(Tone::Plain, analysis),
            format!("left alone, since its conflicts are not worth a patch{saved}."),
        );
    }
    for analysis in diagnosis.worst_launches().filter(|analysis| analysis.verdict() == Verdict::Undetermined) {
        document.lead(
            lead(Tone::Doubtful, analysis),
            "it is not known whether it has conflicts; `smemlens explain` says what is missing.",
        );
    }
    if document.blocks.is_empty() {
        document.say("No kernel has a conflict that a layout can remove.");
    } else if is_written {
        document.say("The patch was written.");
    }
    document
}

/// The diff has the details, so arrays with one kind of edit share a phrase.
fn changes(fixes: &[&Fix]) -> String {
    let mut phrases: Vec<((&str, String), Vec<String>)> = Vec::new();
    for fix in fixes {
        let around_names = match &fix.edit {
            Edit::PadDimension { .. } | Edit::PadPitch { .. } => ("pad the rows of", String::new()),
            Edit::RoundPitch(rounding) => ("round the pitch p of", format!(" up to `{}`", rounding.to_c("p"))),
            Edit::PadStruct { .. } => ("pad the elements of", String::new()),
            Edit::StructOfArrays { .. } => ("make a struct of arrays of", String::new()),
            Edit::Reorder { .. } => ("swap the dimensions of", String::new()),
            Edit::PadFlat { .. } => ("leave gaps in", String::new()),
            Edit::SwizzleColumns { .. } | Edit::SwizzleFlat | Edit::DropPadding { .. } | Edit::InTriton(..) => {
                ("swizzle", String::new())
            }
        };
        let names = fix.array.names().map(|name| format!("`{name}`"));
        match phrases.iter_mut().find(|(words, _)| *words == around_names) {
            Some((_, all)) => all.extend(names),
            None => phrases.push((around_names, names.collect())),
        }
    }
    let phrase =
        |((before, after), names): ((&str, String), Vec<String>)| format!("{before} {}{after}", some_of(names));
    phrases.into_iter().map(phrase).collect::<Vec<_>>().join("; ")
}

fn saving(saved: Option<Estimate>) -> String {
    saved.map_or(String::new(), |saved| format!(" Est. saving {}.", percent_range(saved)))
}

fn trust(patch: &Patch<'_>) -> String {
    let excess = match (patch.excess_after(), patch.analysis.figures.excess()) {
        (Some(0), _) => "no excess left".to_owned(),
        (Some(after), Some(before)) => format!("{} of {} left", count(after), counted(before, "excess wavefront")),
        _ => "less excess".to_owned(),
    };
    match &patch.proof {
        Some(proof) => format!("Compiled and replayed: {excess}, {}.", effects(proof)),
        None => format!("Derived from the source, and not compiled: {excess}. `--build` compiles and checks it."),
    }
}

fn effects(proof: &Proof) -> String {
    let split = |split: &Split| format!("some {}-bit accesses split into {}-bit ones", split.from_bits, split.to_bits);
    let mut effects: Vec<_> = proof.splits.iter().map(split).collect();
    effects.dedup();
    if effects.is_empty() {
        effects.push("no vector split".to_owned());
    }
    effects.extend(proof.registers.map(|[before, after]| match before == after {
        true => format!("{after} registers as before"),
        false => format!("{after} registers for {before}"),
    }));
    if proof.more_stack_bytes > 0 {
        effects.push(format!("{} more of spills", counted(proof.more_stack_bytes.into(), "byte")));
    }
    if let Some([before, after]) = proof.blocks_per_sm.filter(|[before, after]| before != after) {
        effects.push(format!("{} on an SM for {before}", counted(after, "block")));
    }
    effects.join(", ")
}

/// Those that the patch or its proof has not settled.
fn cautions(patch: &Patch<'_>) -> Vec<String> {
    let is_open = |caution: &&Caution| {
        !(fix::is_in_patch(caution) || patch.proof.is_some() && matches!(caution, Caution::SplitsVectors { .. }))
    };
    let mut sentences: Vec<String> = Vec::new();
    for sentence in patch.fixes.iter().flat_map(|fix| &fix.cautions).filter(is_open).map(fix::caution) {
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    sentences.extend(arguments::inferred(&patch.analysis.inferred_arguments, patch.analysis.launch));
    sentences
}

fn reason(Unpatched { obstacle, advice, analysis, .. }: &Unpatched<'_>) -> String {
    match obstacle {
        Obstacle::NotWritten => match advice.map(|advice| (advice.refusal(), &advice.edit)) {
            Some((Some(refusal), _)) => fix::refusal(refusal),
            Some((_, Edit::InTriton(..))) => "it is Triton's".into(),
            _ if analysis.lines.iter().all(|line| line.place.location().is_none()) => {
                "it was compiled without `-lineinfo`".into()
            }
            _ if analysis.lines.iter().all(|line| line.text.is_none()) => {
                "its source was not found, or has changed since; give --source-root".into()
            }
            _ => "smemlens cannot trace it to a declaration in the source".into(),
        },
        Obstacle::NoLayout(lines) if lines.is_empty() => "the input has no counts for its instructions".into(),
        Obstacle::NoLayout(lines) => {
            format!(
                "no layout is known to help {}",
                places(&lines.iter().map(|line| line.place.clone()).collect::<Vec<_>>())
            )
        }
        Obstacle::NotInRoot(file) => {
            format!("{file} is not under the source root, or only as a link; give --source-root")
        }
        Obstacle::Changed(file) => format!("{file} has changed since it was compiled; profile it again"),
        Obstacle::Risky => "it could cost more in occupancy or arithmetic than it saves; `--build` can tell".into(),
        Obstacle::Bystander => "it could slow down another launch of this kernel, which has no such conflict".into(),
        Obstacle::Clash => "another launch's patch changes the same code".into(),
        Obstacle::Mismatch(mismatch) => {
            let how = match mismatch {
                Mismatch::NoKernel => "lacks that kernel".to_owned(),
                Mismatch::Memory => "has another amount of shared memory".to_owned(),
                Mismatch::Wavefronts(location) => format!("has other conflicts at {location}"),
            };
            format!("the unpatched source does not build to the profiled kernel: the binary {how}")
        }
        Obstacle::Rejected(rejection) => match rejection {
            Rejection::DoesNotBuild(_) => "the patched source does not build".into(),
            Rejection::HasNoEffect => {
                "the build ignores the patched copy; its paths must be relative to the source root".into()
            }
            Rejection::CannotLaunch => "compiled, a block no longer fits on an SM".into(),
            Rejection::LeavesBounds => "compiled, it leaves the block's shared memory".into(),
            Rejection::Dataflow(Difference::ReadsUnwritten) => "compiled, it reads bytes that no thread wrote".into(),
            Rejection::Dataflow(Difference::OtherWriters) => {
                "compiled, it changes which threads read what which threads wrote".into()
            }
            Rejection::Slower(proof) => format!("compiled, it is not expected to be faster ({})", effects(proof)),
        },
    }
}

fn advice(Unpatched { advice, analysis, .. }: &Unpatched<'_>) -> String {
    if let Some(advice) = advice {
        let cautions =
            advice.cautions.iter().filter(|caution| !matches!(caution, Caution::Refused(_))).map(fix::caution);
        return std::iter::once(format!("{}.", fix::change(advice))).chain(cautions).collect::<Vec<_>>().join(" ");
    }
    let finding = EXPLAINING.iter().find_map(|&code| analysis.finding(code));
    finding.map_or("change which lane takes which element.".into(), findings::message)
}

pub fn write_markdown(story: &Document, diff: &[u8], mut output: impl Write) -> io::Result<()> {
    markdown::write(story, &mut output)?;
    let diff = String::from_utf8_lossy(diff);
    let fence = "`".repeat(diff.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    if diff.is_empty() { Ok(()) } else { write!(output, "\n{fence}diff\n{diff}{fence}\n") }
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Trust {
    Compiled,
    Derived,
}

#[derive(Serialize)]
struct PatchView<'a> {
    kernel: &'a str,
    diff: String,
    trust: Trust,
    excess_before: Option<u64>,
    excess_after: Option<u64>,
    time_saved: Option<Estimate>,
    change: String,
    cautions: Vec<String>,
}

#[derive(Serialize)]
struct UnpatchedView<'a> {
    kernel: &'a str,
    array: Option<&'a str>,
    reason: String,
    advice: String,
    time_saved: Option<Estimate>,
}

#[derive(Serialize)]
pub struct PlanView<'a> {
    schema: u32,
    patches: Vec<PatchView<'a>>,
    unpatched: Vec<UnpatchedView<'a>>,
}

pub fn json<'a>(plan: &'a Plan<'a>, diff: &dyn Fn(&[Replacement]) -> Vec<u8>) -> PlanView<'a> {
    let patch = |patch: &'a Patch<'a>| PatchView {
        kernel: patch.analysis.kernel(),
        diff: String::from_utf8_lossy(&diff(&patch.replacements)).into_owned(),
        trust: if patch.proof.is_some() { Trust::Compiled } else { Trust::Derived },
        excess_before: patch.analysis.figures.excess(),
        excess_after: patch.excess_after(),
        time_saved: patch.time_saved(),
        change: changes(&patch.fixes),
        cautions: cautions(patch),
    };
    let unpatched = |unpatched: &'a Unpatched<'a>| UnpatchedView {
        kernel: unpatched.analysis.kernel(),
        array: unpatched.advice.and_then(|advice| advice.array.name.as_deref()),
        reason: match &unpatched.obstacle {
            Obstacle::Rejected(Rejection::DoesNotBuild(message)) => format!("{}:\n{message}", reason(unpatched)),
            _ => reason(unpatched),
        },
        advice: advice(unpatched),
        time_saved: unpatched.time_saved,
    };
    PlanView {
        schema: SCHEMA,
        patches: plan.patches.iter().map(patch).collect(),
        unpatched: plan.unpatched.iter().map(unpatched).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_has_the_bytes_of_a_file_that_is_not_utf_8() {
        let diff = unified_diff(Path::new("k.cu"), b"// caf\xe9\na\n", b"// caf\xe9\nb");
        assert_eq!(
            diff,
            b"--- a/k.cu\n+++ b/k.cu\n@@ -1,2 +1,2 @@\n // caf\xe9\n-a\n+b\n\\ No newline at end of file\n"
        );
    }
}
