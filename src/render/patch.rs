//! What `fix` did and left, and its diff.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use similar::TextDiff;

use super::document::{Document, DocumentBlock, TextSpan, Tone, clipped};
use super::excerpt::MAX_COLUMNS;
use super::json::SCHEMA;
use super::names::ShortNames;
pub use super::unpatched::Compiler;
use super::unpatched::{advice, effects, reason, slowdown};
use super::words::{count, counted, percent_range, some_of};
use super::{arguments, fix, markdown};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, Verdict};
use crate::analysis::patch::{BuildError, Patch, PatchObstacle, PatchPlan, Rejection, Unpatched, apply};
use crate::fix::{Caution, LayoutFix, Replacement, SourceEdit};
use crate::gpu::Estimate;
use crate::profile::{Provenance, file_name};

const CONTEXT_LINES: usize = 3;
/// The first error is the one that matters.
const COMPILER_LINES: usize = 8;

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

pub fn story(plan: &PatchPlan<'_>, diagnosis: &Diagnosis<'_>, compiler: Compiler, is_written: bool) -> Document {
    let (mut document, names) = (Document::default(), ShortNames::of(diagnosis));
    let lead = |tone: Tone, analysis: &LaunchAnalysis<'_>| tone.of(format!("{}:", names.short(analysis.kernel())));
    for (position, (analysis, error)) in plan.uncompiled.iter().enumerate() {
        let problem = if error.is_some() {
            "nvcc cannot compile its file"
        } else {
            "compiling its file does not give this kernel"
        };
        document.lead(
            lead(Tone::Doubtful, analysis),
            format!("{problem}, so only a longer row can be patched; {}.", compiler.remedy()),
        );
        let is_repeated = |error: &BuildError| {
            plan.uncompiled[..position]
                .iter()
                .any(|(_, earlier)| earlier.as_ref().is_some_and(|earlier| earlier.0 == error.0))
        };
        if let Some(error) = error.as_ref().filter(|error| !is_repeated(error)) {
            document.depth = 1;
            document.push(compiler_message(&error.0));
            document.depth = 0;
        }
    }
    for patch in &plan.patches {
        document.lead(
            lead(Tone::Good, patch.analysis),
            format!("{}.{}", changes(&patch.fixes), saving(patch.time_saved())),
        );
        document.depth = 1;
        document.say(trust(patch, compiler));
        for caution in cautions(patch) {
            document.say(caution);
        }
        document.depth = 0;
    }
    for unpatched in &plan.unpatched {
        let array = unpatched.best.map_or(String::new(), |best| format!(" for {}", fix::array_name(&best.array)));
        document.lead(
            lead(Tone::Doubtful, unpatched.analysis),
            format!("no patch{array}: {}.", reason(unpatched, compiler)),
        );
        document.depth = 1;
        if let PatchObstacle::Rejected(Rejection::DoesNotBuild(message)) = &unpatched.obstacle {
            document.push(compiler_message(message));
        }
        document.lead(Tone::Strong.of("Advice:"), advice(unpatched) + &saving(advised_saving(unpatched)));
        document.depth = 0;
    }
    for analysis in &plan.left_alone {
        let saved = analysis
            .savings
            .time_saved
            .map_or(String::new(), |saved| format!(" (est. saving {})", percent_range(saved)));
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

fn compiler_message(message: &str) -> DocumentBlock {
    let lines = message.lines().filter(|line| !line.trim().is_empty()).take(COMPILER_LINES);
    DocumentBlock::Drawing(lines.map(|line| vec![TextSpan::from(line)]).collect())
}

/// A layout that a build has refuted saves nothing that we could promise.
fn advised_saving(unpatched: &Unpatched<'_>) -> Option<Estimate> {
    if unpatched.best.is_some() && unpatched.advice.is_none() { None } else { unpatched.time_saved }
}

/// The diff has the details, so arrays with one kind of edit share a phrase.
fn changes(fixes: &[&LayoutFix]) -> String {
    let mut phrases: Vec<(&str, Vec<String>)> = Vec::new();
    for fix in fixes {
        let verb = match &fix.edit {
            SourceEdit::PadDimension { .. } | SourceEdit::PadPitch { .. } | SourceEdit::RoundPitch(_) => {
                "pad the rows of"
            }
            SourceEdit::PadStruct { .. } => "pad the elements of",
            SourceEdit::StructOfArrays { .. } => "make a struct of arrays of",
            SourceEdit::Reorder { .. } => "swap the dimensions of",
            SourceEdit::PadFlat { .. } => "leave gaps in",
            SourceEdit::SwizzleColumns { .. }
            | SourceEdit::SwizzleFlat
            | SourceEdit::SwizzleByPitch(_)
            | SourceEdit::DropPadding { .. }
            | SourceEdit::InTriton(..) => "swizzle",
        };
        let names = fix.array.names().map(|name| format!("`{name}`"));
        match phrases.iter_mut().find(|(words, _)| *words == verb) {
            Some((_, all)) => all.extend(names),
            None => phrases.push((verb, names.collect())),
        }
    }
    phrases.into_iter().map(|(verb, names)| format!("{verb} {}", some_of(names))).collect::<Vec<_>>().join("; ")
}

fn saving(saved: Option<Estimate>) -> String {
    saved.map_or(String::new(), |saved| format!(" Est. saving {}.", percent_range(saved)))
}

fn trust(patch: &Patch<'_>, compiler: Compiler) -> String {
    let excess = match (patch.excess_after(), patch.analysis.figures.excess()) {
        (Some(0), _) => "no excess left".to_owned(),
        (Some(after), Some(before)) => format!("{} of {} left", count(after), counted(before, "excess wavefront")),
        _ => "less excess".to_owned(),
    };
    match &patch.proof {
        Some(proof) => format!("Compiled and replayed: {excess}, {}.", effects(proof)),
        None if compiler == Compiler::NotFound => {
            format!(
                "Derived from the source, and not compiled: {excess}. With nvcc on PATH, `fix` compiles and checks it."
            )
        }
        None => format!("Derived from the source, and not compiled: {excess}."),
    }
}

/// Those that the patch or its proof has not settled.
fn cautions(patch: &Patch<'_>) -> Vec<String> {
    let is_open = |caution: &&Caution| {
        !(fix::is_in_patch(caution)
            || patch.proof.is_some() && matches!(caution, Caution::SplitsVectors { .. } | Caution::Unvisited(_)))
    };
    let mut sentences: Vec<String> = Vec::new();
    for sentence in patch.fixes.iter().flat_map(|fix| &fix.cautions).filter(is_open).map(fix::caution) {
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    if let Some(worst) = patch.proof.as_ref().and_then(|proof| proof.worst_elsewhere.as_ref()) {
        sentences.push(format!("It is {}.", slowdown(worst, patch.analysis)));
    }
    if patch.proof.as_ref().is_some_and(|proof| !proof.is_same_code) {
        sentences.push("Unpatched, this build has the profiled conflicts but other code, so its flags or its nvcc differ from the profiled build's.".into());
    }
    for swizzle in patch.fixes.iter().filter(|fix| fix.edit.is_index_map()) {
        let is_padding = |fix: &&LayoutFix| {
            fix.is_alternative_to(swizzle) && fix.refusal().is_some_and(|why| why.reason.is_lack_of_room())
        };
        if let Some(padding) = patch.analysis.fixes().iter().find(is_padding) {
            sentences.push(format!(
                "If every launch has room for more shared memory, this takes fewer instructions: {}.",
                fix::change(padding)
            ));
        }
    }
    sentences.extend(arguments::inferred(&patch.analysis.inferred_arguments, patch.analysis.launch));
    sentences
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
struct PatchJson<'a> {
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
struct UnpatchedJson<'a> {
    kernel: &'a str,
    array: Option<&'a str>,
    reason: String,
    advice: String,
    time_saved: Option<Estimate>,
}

#[derive(Serialize)]
pub struct PlanJson<'a> {
    schema: u32,
    patches: Vec<PatchJson<'a>>,
    unpatched: Vec<UnpatchedJson<'a>>,
    uncompiled: Vec<UncompiledJson<'a>>,
}

/// A kernel whose unpatched source nvcc could not compile.
#[derive(Serialize)]
struct UncompiledJson<'a> {
    kernel: &'a str,
    /// None if the file compiled, and lacked the kernel.
    message: Option<&'a str>,
}

pub fn json<'a>(plan: &'a PatchPlan<'a>, compiler: Compiler, diff: &dyn Fn(&[Replacement]) -> Vec<u8>) -> PlanJson<'a> {
    let patch = |patch: &'a Patch<'a>| PatchJson {
        kernel: patch.analysis.kernel(),
        diff: String::from_utf8_lossy(&diff(&patch.replacements)).into_owned(),
        trust: if patch.proof.is_some() { Trust::Compiled } else { Trust::Derived },
        excess_before: patch.analysis.figures.excess(),
        excess_after: patch.excess_after(),
        time_saved: patch.time_saved(),
        change: changes(&patch.fixes),
        cautions: cautions(patch),
    };
    let unpatched = |unpatched: &'a Unpatched<'a>| UnpatchedJson {
        kernel: unpatched.analysis.kernel(),
        array: unpatched.best.and_then(|best| best.array.name.as_deref()),
        reason: match &unpatched.obstacle {
            PatchObstacle::Rejected(Rejection::DoesNotBuild(message)) => {
                format!("{}:\n{message}", reason(unpatched, compiler))
            }
            _ => reason(unpatched, compiler),
        },
        advice: advice(unpatched),
        time_saved: advised_saving(unpatched),
    };
    PlanJson {
        schema: SCHEMA,
        patches: plan.patches.iter().map(patch).collect(),
        unpatched: plan.unpatched.iter().map(unpatched).collect(),
        uncompiled: plan
            .uncompiled
            .iter()
            .map(|(analysis, error)| UncompiledJson {
                kernel: analysis.kernel(),
                message: error.as_ref().map(|error| &*error.0),
            })
            .collect(),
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
