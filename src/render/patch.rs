//! This words the summary that `fix` prints beside its diff: which kernels were patched and how that was checked, and
//! which were not. `unpatched` words the reasons for those, and `source_diff` makes the diff.

use std::io::{self, Write};

use rustc_hash::FxHashSet;

use super::document::{Document, DocumentBlock, TextSpan, Tone};
use super::names::ShortNames;
use super::savings::{self, saving};
pub use super::unpatched::Compiler;
use super::unpatched::{advice, advice_cautions, doubt, effects, reason, slowdown};
use super::words::{about_percent, counted, some_of};
use super::{adjustment, arguments, fix, markdown};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, Verdict};
use crate::analysis::patch::{
    AdvisedPatch, Patch, PatchDoubt, PatchObstacle, PatchPlan, Rejection, Unpatched, is_worth_fixing, outdated_comments,
};
use crate::fix::{BlocksPerSm, Caution, LayoutFix, Refusal, RefusalReason, SourceEdit};
use crate::gpu::Estimate;
use crate::gpu::timing::NEGLIGIBLE;
use crate::profile::Launch;
use crate::python::is_script;

/// The most lines of a compiler's message that are shown. Its first error is the one that matters.
const COMPILER_LINES: usize = 8;

/// Says what became of each kernel that has conflicts, or may have. `is_written` is whether the patch was applied.
pub fn summary(plan: &PatchPlan<'_>, diagnosis: &Diagnosis<'_>, compiler: Compiler, is_written: bool) -> Document {
    let mut writer = PatchSummaryWriter::start(plan, diagnosis, compiler);
    for patch in &plan.patches {
        writer.patched(patch);
    }
    let mut document = writer.finish(plan, diagnosis);
    if is_written {
        document.say("The patch was written.");
    }
    document
}

/// Adds a paragraph for each kernel to the summary.
pub(super) struct PatchSummaryWriter {
    pub document: Document,
    names: ShortNames,
    compiler: Compiler,
    /// The launches whose headline figure has been given, by their addresses.
    with_cost: FxHashSet<*const Launch>,
}

impl PatchSummaryWriter {
    /// Writes what comes before the patches.
    pub fn start(plan: &PatchPlan<'_>, diagnosis: &Diagnosis<'_>, compiler: Compiler) -> Self {
        let mut writer = Self {
            document: Document::default(),
            names: ShortNames::of(diagnosis),
            compiler,
            with_cost: FxHashSet::default(),
        };
        writer.uncompiled(plan);
        writer
    }

    /// Writes what comes after the patches: the kernels and arrays that have none.
    pub fn finish(mut self, plan: &PatchPlan<'_>, diagnosis: &Diagnosis<'_>) -> Document {
        for advised in &plan.advised {
            self.advised(advised);
        }
        for unpatched in &plan.unpatched {
            self.unpatched(unpatched);
        }
        for analysis in &plan.left_alone {
            self.left_alone(analysis);
        }
        for analysis in diagnosis.worst_launches().filter(|analysis| analysis.verdict() == Verdict::Undetermined) {
            let text = "it is not known whether it has conflicts; `smemlens explain` says what is missing.";
            self.about_kernel(Tone::Doubtful, analysis, text);
        }
        if self.document.blocks.is_empty() {
            self.document.say("No kernel has a conflict that a layout can remove.");
        }
        self.document
    }

    /// Starts a paragraph with the kernel's name.
    pub fn about_kernel(&mut self, tone: Tone, analysis: &LaunchAnalysis<'_>, text: impl Into<String>) {
        self.document.lead(tone.of(format!("{}:", self.names.short(analysis.kernel()))), text);
    }

    /// Gives the kernel's headline figure, unless an earlier paragraph has.
    pub fn cost(&mut self, analysis: &LaunchAnalysis<'_>) {
        if let Some(cost) = savings::cost(analysis)
            && self.with_cost.insert(analysis.launch)
        {
            self.document.say(cost);
        }
    }

    /// Writes the kernels whose unpatched source could not be compiled. Kernels of one file have the same error, so
    /// each error is shown once.
    fn uncompiled(&mut self, plan: &PatchPlan<'_>) {
        let mut shown_errors = Vec::new();
        for (analysis, error) in &plan.uncompiled {
            let problem = match error {
                Some(_) => "nvcc cannot compile its file",
                None => "compiling its file does not give this kernel",
            };
            let text = format!("{problem}, so only a longer row can be patched; {}.", self.compiler.remedy());
            self.about_kernel(Tone::Doubtful, analysis, text);
            if let Some(error) = error
                && !shown_errors.contains(&&error.0)
            {
                shown_errors.push(&error.0);
                self.document.depth = 1;
                self.document.push(compiler_message(&error.0));
                self.document.depth = 0;
            }
        }
    }

    fn patched(&mut self, patch: &Patch<'_>) {
        self.about_kernel(Tone::Good, patch.analysis, format!("{}.{}", changes(patch), saving(patch.time_saved())));
        self.document.depth = 1;
        self.cost(patch.analysis);
        self.document.say(how_it_was_checked(patch, self.compiler));
        self.document.depth = 0;
        self.document.list(cautions(patch));
    }

    fn unpatched(&mut self, unpatched: &Unpatched<'_>) {
        self.about_kernel(Tone::Doubtful, unpatched.analysis, no_patch(unpatched, self.compiler));
        self.document.depth = 1;
        if let PatchObstacle::Rejected(Rejection::DoesNotBuild(message)) = &unpatched.obstacle {
            self.document.push(compiler_message(message));
        }
        self.cost(unpatched.analysis);
        // Advice without a layout has not been priced.
        let saved = unpatched.best.and(advised_saving(unpatched));
        self.document.lead(Tone::Strong.of("Advice:"), advice(unpatched) + &saving(saved));
        self.document.list(advice_cautions(unpatched));
        self.document.depth = 0;
    }

    fn advised(&mut self, advised: &AdvisedPatch<'_>) {
        let patch = &advised.patch;
        self.about_kernel(Tone::Doubtful, patch.analysis, format!("no patch: {}.", doubt(advised, self.compiler)));
        self.document.depth = 1;
        self.cost(patch.analysis);
        self.document.lead(Tone::Strong.of("Advice:"), advised_changes(advised) + &saving(patch.time_saved()));
        self.document.say(how_it_was_checked(patch, self.compiler));
        self.document.depth = 0;
    }

    fn left_alone(&mut self, analysis: &LaunchAnalysis<'_>) {
        self.about_kernel(Tone::Plain, analysis, why_left_alone(analysis));
    }
}

/// Says which array gets no patch, and why.
pub(super) fn no_patch(unpatched: &Unpatched<'_>, compiler: Compiler) -> String {
    let array = unpatched.best.map_or(String::new(), |best| format!(" for {}", fix::array_name(&best.array)));
    format!("no patch{array}: {}.", reason(unpatched, compiler))
}

/// Says why a kernel with conflicts gets neither a patch nor advice.
pub(super) fn why_left_alone(analysis: &LaunchAnalysis<'_>) -> String {
    let cost = savings::cost(analysis).map_or(String::new(), |cost| format!(" {cost}"));
    let reason = if analysis.savings.excess_cost.is_some_and(|cost| !is_worth_fixing(Some(cost))) {
        "there is too little to gain"
    } else {
        "no edit that smemlens can write gains enough"
    };
    format!("left alone, since {reason}.{cost}")
}

fn compiler_message(message: &str) -> DocumentBlock {
    let lines = message.lines().filter(|line| !line.trim().is_empty()).take(COMPILER_LINES);
    DocumentBlock::Drawing(lines.map(|line| vec![TextSpan::from(line)]).collect())
}

/// The saving to print with the advice. There is none if the best layout is no longer advised, as when a build has
/// refuted it.
pub(super) fn advised_saving(unpatched: &Unpatched<'_>) -> Option<Estimate> {
    if unpatched.best.is_some() && unpatched.advice.is_none() { None } else { unpatched.time_saved }
}

/// Sums up a patch's edits: ``pad the rows of `a` and `b`; swizzle `c` ``. The diff has the details, so arrays with the
/// same kind of edit share a phrase.
pub(super) fn changes(patch: &Patch<'_>) -> String {
    let mut phrases: Vec<(&str, Vec<String>)> = Vec::new();
    for fix in &patch.fixes {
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
            | SourceEdit::InTriton(..)
            | SourceEdit::InGluon(_) => "swizzle",
        };
        let names = fix.array.names().map(|name| format!("`{name}`"));
        match phrases.iter_mut().find(|(words, _)| *words == verb) {
            Some((_, all)) => all.extend(names),
            None => phrases.push((verb, names.collect())),
        }
    }
    let layouts = phrases.into_iter().map(|(verb, names)| format!("{verb} {}", some_of(names)));
    let adjustments = patch.adjustments.iter().map(|adjustment| adjustment::change(&adjustment.kind));
    let bounds =
        patch.least_blocks.map(|blocks| format!("keep {} on an SM with `__launch_bounds__`", counted(blocks, "block")));
    layouts.chain(adjustments).chain(bounds).collect::<Vec<_>>().join("; ")
}

/// The sentence that advises the edits of a patch which was not made.
pub(super) fn advised_changes(advised: &AdvisedPatch<'_>) -> String {
    match &advised.doubt {
        PatchDoubt::Refused(Refusal { reason: RefusalReason::ReachesOtherCode, location }) => {
            format!("{}, but only if {location} and any other such use keep their values.", changes(&advised.patch))
        }
        _ => format!("{}.", changes(&advised.patch)),
    }
}

/// Says whether the patch was compiled or only derived, and how much excess it leaves.
pub(super) fn how_it_was_checked(patch: &Patch<'_>, compiler: Compiler) -> String {
    let excess = match (patch.excess_after(), patch.analysis.figures.excess()) {
        (Some(0), _) => "no excess left".to_owned(),
        (Some(after), Some(before)) if after >= before => "no less excess by ncu's count".to_owned(),
        (Some(after), Some(before)) => format!("{} of the excess left", about_percent(after as f64 / before as f64)),
        _ => "less excess".to_owned(),
    };
    match &patch.measures {
        Some(proof) => format!("Compiled and replayed: {excess}, {}.{}", effects(proof), change_by_compiling(patch)),
        None if compiler == Compiler::NotFound && !patch.analysis.is_written_in_python() => {
            format!(
                "Derived from the source, and not compiled: {excess}. With nvcc on PATH, `fix` compiles and checks it."
            )
        }
        None => format!("Derived from the source, and not compiled: {excess}."),
    }
}

/// A sentence with a leading space, if the compiled code gives another saving than `explain` gave for the same layouts.
fn change_by_compiling(patch: &Patch<'_>) -> String {
    if patch.adjustments.is_empty()
        && let Some(compiled) = patch.time_saved()
        && let Some(from_source) = patch.analysis.saving_of(&patch.fixes)
        && (compiled.estimate - from_source.estimate).abs() >= NEGLIGIBLE / 2.0
    {
        let earlier = if from_source.estimate < 0.0 { "none".into() } else { about_percent(from_source.estimate) };
        return format!(" The saving is estimated from the compiled code; before compiling, it was {earlier}.");
    }
    String::new()
}

/// What the user should know before applying a patch, a sentence each.
pub(super) fn cautions(patch: &Patch<'_>) -> Vec<String> {
    let mut sentences: Vec<String> = Vec::new();
    for caution in patch.fixes.iter().flat_map(|fix| &fix.cautions) {
        // A build shows what these cautions could only guess at.
        let is_settled_by_build =
            patch.measures.is_some() && matches!(caution, Caution::SplitsVectors { .. } | Caution::Unvisited(_));
        if fix::is_in_patch(caution) || is_settled_by_build {
            continue;
        }
        let sentence = fix::caution(caution);
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    if patch.measures.is_none()
        && let Some(BlocksPerSm { before, after }) = patch.blocks_per_sm().filter(|blocks| blocks.is_loss())
    {
        sentences.push(format!("An SM then holds {} instead of {before}.", counted(after, "block")));
    }
    if let Some(worst) = patch.measures.as_ref().and_then(|proof| proof.worst_elsewhere.as_ref()) {
        sentences.push(format!("It is {}.", slowdown(worst, patch.analysis)));
    }
    // Python mostly compiles with NVRTC, whose code is never quite nvcc's.
    let is_from_script = patch.analysis.launch.kernel_file().is_some_and(|file| is_script(file));
    if patch.measures.as_ref().is_some_and(|proof| !proof.is_same_code) && !is_from_script {
        sentences.push("Unpatched, this build has the profiled conflicts but other code, so its flags or its nvcc differ from the profiled build's.".into());
    }
    // A swizzle may have been chosen only because the cheaper padding might not fit.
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
    // A padding that may lack the room has had its sentence.
    for better in patch.better_advice().filter(|fix| !fix.refusal().is_some_and(|why| why.reason.is_lack_of_room())) {
        sentences.push(format!("By hand you can do better: {}. {}.", fix::change(better), fix::excess_left(better)));
    }
    if let Some(alternative) = &patch.alternative {
        let (edits, worth) = (advised_changes(alternative), saving(alternative.patch.time_saved()));
        sentences.push(format!("Instead of this patch, you could {edits}{worth}"));
    }
    let comments: Vec<_> = outdated_comments(patch).iter().map(ToString::to_string).collect();
    if !comments.is_empty() {
        sentences.push(format!("Check that the comment on banks or padding at {} still holds.", some_of(comments)));
    }
    sentences.extend(arguments::inferred(&patch.analysis.inferred_arguments, patch.analysis.launch));
    sentences
}

/// Writes the summary, and then the diff as a block of code.
pub fn write_markdown(summary: &Document, diff: &[u8], mut output: impl Write) -> io::Result<()> {
    markdown::write(summary, &mut output)?;
    let diff = String::from_utf8_lossy(diff);
    let fence = markdown::fence(&diff, 3);
    if diff.is_empty() { Ok(()) } else { write!(output, "\n{fence}diff\n{diff}{fence}\n") }
}
