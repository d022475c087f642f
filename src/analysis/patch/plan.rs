//! Collects the patches of all kernels, and the conflicts that get none.
//!
//! This is the entry point of `patch`. It goes through the kernels in the order of their ranking, drops the fixes that
//! cannot be applied, lets `choice` pick among the rest, and keeps the patches of different kernels out of each other's
//! way.

use super::builder::{BuildError, Builder};
use super::candidate::{AdvisedPatch, Patch, PatchEdit, has_overlap, replacements_of};
use super::choice::{EditGroups, Judge, KernelChoice, PatchChooser};
use super::derivation::derive;
use super::outcome::Rejection;
use super::trace;
use super::unpatched::{PatchObstacle, RefusedArray, Unpatched};
use super::verification::{MismatchKind, PatchVerifier};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, LineSummary, Verdict};
use crate::fix::{Adjustment, LayoutFix, Replacement};
use crate::gpu::Estimate;
use crate::profile::{Argument, Launch};

/// A conflict without a patch is worth the author's attention if fixing it saves this share of the launch's time.
const WORTH_FIXING: f64 = 0.05;
/// An array is left alone if its best fix removes less than this share of the kernel's wavefronts.
const LEAST_SHARE: f64 = 0.01;

/// The answer of `smemlens fix`: what to change, and what stays as it is and why.
#[derive(Default)]
pub struct PatchPlan<'a> {
    pub patches: Vec<Patch<'a>>,
    /// The conflicts that get no patch and that the user should hear of.
    pub unpatched: Vec<Unpatched<'a>>,
    /// The edits that were compiled and are faster, but that only the author can decide on.
    pub advised: Vec<AdvisedPatch<'a>>,
    /// Kernels with conflicts that are not worth fixing.
    pub left_alone: Vec<&'a LaunchAnalysis<'a>>,
    /// Kernels whose unpatched source could not be compiled, with the compiler's message, or with None if the build
    /// lacked the kernel. They get only the fixes that need no compiler.
    pub uncompiled: Vec<(&'a LaunchAnalysis<'a>, Option<BuildError>)>,
}

/// Why a compiled file cannot be patched.
#[derive(Clone, Copy)]
pub enum WhyNotInProject {
    /// No such file is under the project's root.
    NotInRoot,
    /// The file has changed since it was compiled.
    Changed,
    /// Several files under the root are equally like the compiled one.
    Ambiguous,
    /// The file was generated from a Python string, so an edit of it would not last.
    Generated,
}

/// Builds a [`PatchPlan`], one kernel at a time.
struct PatchPlanner<'a, 'b> {
    diagnosis: &'a Diagnosis<'a>,
    plan: PatchPlan<'a>,
    /// Takes the path of a compiled file, and returns None if the project has that file to patch.
    why_not_in_project: &'b dyn Fn(&str) -> Option<WhyNotInProject>,
    /// The kernel arguments that the user gave.
    arguments: &'b [Argument],
    builder: Option<&'b mut dyn Builder>,
    judge: Judge,
}

/// Plans a patch for each kernel with address conflicts. Fails only if the user asked for the builder and the unpatched
/// source does not build with it.
pub fn plan<'a, 'b>(
    diagnosis: &'a Diagnosis<'a>,
    arguments: &'b [Argument],
    why_not_in_project: &'b dyn Fn(&str) -> Option<WhyNotInProject>,
    builder: Option<&'b mut dyn Builder>,
    judge: Judge,
) -> Result<PatchPlan<'a>, BuildError> {
    let mut planner =
        PatchPlanner { diagnosis, plan: PatchPlan::default(), why_not_in_project, arguments, builder, judge };
    for analysis in diagnosis.worst_launches() {
        if analysis.verdict() == Verdict::AddressConflicts || !analysis.fixes().is_empty() {
            planner.add(analysis)?;
        }
    }
    Ok(planner.plan)
}

impl PatchPlan<'_> {
    /// The replacements of all patches, sorted by file and position.
    pub fn replacements(&self) -> Vec<Replacement> {
        replacements_of(&self.patches, &mut Vec::new())
    }

    /// The replacements of each patch alone. Any of these lists can be applied together.
    pub fn replacements_by_patch(&self) -> Vec<Vec<Replacement>> {
        let mut taken_names = Vec::new();
        self.patches.iter().map(|patch| replacements_of([patch], &mut taken_names)).collect()
    }

    /// Whether a conflict that is worth fixing gets no patch.
    pub fn leaves_costly_conflict(&self) -> bool {
        self.unpatched.iter().any(|unpatched| is_worth_fixing(unpatched.time_saved))
            || self.advised.iter().any(|advised| is_worth_fixing(advised.patch.time_saved()))
    }
}

/// Whether fixing a conflict saves enough time to matter. An unknown saving counts as enough.
pub fn is_worth_fixing(time_saved: Option<Estimate>) -> bool {
    time_saved.is_none_or(|saved| saved.estimate >= WORTH_FIXING)
}

impl Unpatched<'_> {
    /// Whether its edits were turned down only because they are not expected to be faster, which a measurement may refute.
    fn rests_on_estimate(&self) -> bool {
        match &self.obstacle {
            PatchObstacle::NoLayout { fruitless, .. } => !fruitless.is_empty(),
            obstacle => matches!(obstacle, PatchObstacle::Rejected(Rejection::Slower(_))),
        }
    }

    /// Whether to tell the user of it. A problem with the files or the build is reported however small the saving is.
    fn is_worth_reporting(&self) -> bool {
        is_worth_fixing(self.time_saved)
            || matches!(
                self.obstacle,
                PatchObstacle::Mismatch(_)
                    | PatchObstacle::NotInRoot(_)
                    | PatchObstacle::Changed(_)
                    | PatchObstacle::Ambiguous(_)
                    | PatchObstacle::Rejected(_)
            )
    }
}

impl<'a> PatchPlanner<'a, '_> {
    /// Adds one kernel's patch to the plan, and the conflicts that the patch leaves.
    fn add(&mut self, analysis: &'a LaunchAnalysis<'a>) -> Result<(), BuildError> {
        let mut refused = Vec::new();
        let groups = EditGroups {
            pitches: self.applicable(analysis, &analysis.adjustments().pitches),
            layouts: self.patchable(analysis, &mut refused),
            others: self.applicable(analysis, &analysis.adjustments().others),
        };
        let KernelChoice { patch, refused: rejected, advised, fruitless } = self.choose(analysis, &groups)?;
        refused.extend(rejected);
        let mut unpatched: Vec<_> = refused.into_iter().map(|array| unpatched_array(analysis, array)).collect();
        unpatched.extend(lines_without_layout(analysis, fruitless));
        unpatched.retain(Unpatched::is_worth_reporting);
        if self.judge == Judge::Measurement && !patch.is_empty() {
            unpatched.retain(|unpatched| !unpatched.rests_on_estimate());
        }
        // The reasons and the advice above are for the code as it was, so they go once most of its excess has.
        let guessed = advised.iter().map(|advised| &advised.patch).chain([&patch]);
        if guessed.filter(|patch| !patch.adjustments.is_empty()).any(Patch::leaves_little) {
            unpatched.clear();
        }
        if patch.is_empty() && advised.is_none() && unpatched.is_empty() && !self.is_patched(analysis) {
            self.plan.left_alone.push(analysis);
        }
        if !patch.is_empty() {
            self.plan.patches.push(patch);
        }
        self.plan.advised.extend(advised);
        self.plan.unpatched.extend(unpatched);
        Ok(())
    }

    /// The adjustments of each group that can be applied beside the patches so far. Without a compiler there are none.
    fn applicable(&self, analysis: &LaunchAnalysis<'_>, groups: &'a [Vec<Adjustment>]) -> Vec<Vec<&'a Adjustment>> {
        let is_advised = self.plan.advised.iter().any(|advised| have_one_source(advised.patch.analysis, analysis));
        let has_little_to_gain =
            self.judge == Judge::Estimate && analysis.savings.excess_cost.is_some_and(|cost| cost.high < WORTH_FIXING);
        if self.builder.is_none() || self.is_patched(analysis) || is_advised || has_little_to_gain {
            return Vec::new();
        }
        let planned = self.plan.replacements();
        let can_be_applied = |adjustment: &&Adjustment| {
            adjustment.replacements.iter().all(|replacement| (self.why_not_in_project)(&replacement.file).is_none())
                && !has_overlap(&[&planned[..], &adjustment.replacements].concat())
        };
        let applicable = groups.iter().map(|group| Vec::from_iter(group.iter().filter(can_be_applied)));
        applicable.filter(|group| !group.is_empty()).collect()
    }

    /// Whether the plan already has a patch for this kernel's source, as from another template instance or launch.
    fn is_patched(&self, analysis: &LaunchAnalysis<'_>) -> bool {
        self.plan.patches.iter().any(|patch| have_one_source(patch.analysis, analysis))
    }

    /// If `fix` is an index map, finds another launch of the kernel that needs no fix for this array, and would only pay
    /// for the added arithmetic.
    fn bystander(&self, analysis: &LaunchAnalysis<'_>, fix: &LayoutFix) -> Option<&'a Launch> {
        if !fix.edit.is_index_map() {
            return None;
        }
        let wants_it =
            |other: &LaunchAnalysis<'_>| other.fixes().iter().any(|wanted| wanted.array.name == fix.array.name);
        let mut others = self.diagnosis.worst_launches();
        others.find(|other| have_one_source(other, analysis) && !wants_it(other)).map(|other| other.launch)
    }

    /// Returns the fixes that can be applied, grouped by array, for each array that is worth a patch. An array that has
    /// no such fix is added to `refused`, unless an earlier patch already makes one of its edits.
    fn patchable(
        &self,
        analysis: &'a LaunchAnalysis<'a>,
        refused: &mut Vec<RefusedArray<'a>>,
    ) -> Vec<Vec<&'a LayoutFix>> {
        let by_array = analysis.fixes().chunk_by(LayoutFix::is_alternative_to);
        if self.judge == Judge::Estimate && analysis.has_negligible_fixes() {
            log::debug!("{}: no patch, since its best fixes save next to nothing", analysis.kernel());
            return Vec::new();
        }
        let wavefronts = analysis.figures.cost.and_then(|cost| cost.wavefronts).unwrap_or(0);
        let planned = self.plan.replacements();
        let mut arrays = Vec::new();
        for fixes in by_array {
            if (fixes[0].gain() as f64) < LEAST_SHARE * wavefronts as f64 {
                trace::decision(
                    analysis,
                    PatchEdit::Layout(&fixes[0]),
                    "skipped, since the array has too few wavefronts to gain",
                );
                continue;
            }
            let mut usable = Vec::new();
            for fix in fixes {
                match self.obstacle(analysis, fix, &planned) {
                    Some(obstacle) => {
                        trace::decision(analysis, PatchEdit::Layout(fix), format_args!("skipped: {obstacle:?}"))
                    }
                    None => usable.push(fix),
                }
            }
            if !usable.is_empty() {
                arrays.push(usable);
            } else if !fixes.iter().any(|fix| is_already_planned(fix, &planned)) {
                let best = fixes.iter().find(|fix| fix.rewrite.is_some()).unwrap_or(&fixes[0]);
                if let Some(obstacle) = self.obstacle(analysis, best, &planned) {
                    refused.push(RefusedArray::new(best, obstacle));
                }
            }
        }
        arrays
    }

    /// What keeps a fix from being applied on top of the `planned` replacements, if anything does.
    fn obstacle(
        &self,
        analysis: &LaunchAnalysis<'_>,
        fix: &LayoutFix,
        planned: &[Replacement],
    ) -> Option<PatchObstacle<'a>> {
        if fix.rewrite.is_none() {
            return Some(PatchObstacle::NotWritten);
        }
        for replacement in fix.replacements() {
            if let Some(reason) = (self.why_not_in_project)(&replacement.file) {
                let file = replacement.file.to_string();
                return Some(match reason {
                    WhyNotInProject::NotInRoot => PatchObstacle::NotInRoot(file),
                    WhyNotInProject::Changed => PatchObstacle::Changed(file),
                    WhyNotInProject::Ambiguous => PatchObstacle::Ambiguous(file),
                    WhyNotInProject::Generated => PatchObstacle::Generated,
                });
            }
        }
        if let Some(launch) = self.bystander(analysis, fix) {
            return Some(PatchObstacle::Bystander(launch));
        }
        if self.is_patched(analysis) || has_overlap(&[planned, fix.replacements()].concat()) {
            return Some(PatchObstacle::Clash);
        }
        None
    }

    /// Chooses a kernel's patch: with the compiler if that gives the profiled kernel, and from the source alone if
    /// there is no compiler or it cannot build the kernel. The patch is empty if no edit is acceptable.
    fn choose(
        &mut self,
        analysis: &'a LaunchAnalysis<'a>,
        groups: &EditGroups<'a>,
    ) -> Result<KernelChoice<'a>, BuildError> {
        let derived = || {
            let mut refused = Vec::new();
            KernelChoice::of_layouts(derive(analysis, &groups.layouts, &mut refused), refused)
        };
        let refused_for = |obstacle| {
            let refused = groups.layouts.first().map(|fixes| RefusedArray::new(fixes[0], obstacle));
            KernelChoice::of_layouts(Patch::empty(analysis), Vec::from_iter(refused))
        };
        let builder = match self.builder.as_deref_mut() {
            Some(builder) if !groups.is_empty() && !analysis.is_written_in_python() => builder,
            _ => return Ok(derived()),
        };
        let unpatched = match builder.unpatched(analysis.launch) {
            Ok(kernels) => kernels,
            Err(error) if builder.is_required() => return Err(error),
            Err(error) => {
                log::debug!("{}: the unpatched source does not build: {}", analysis.kernel(), error.0);
                self.plan.uncompiled.push((analysis, Some(error)));
                return Ok(derived());
            }
        };
        let verifier = match PatchVerifier::new(analysis, &unpatched, self.arguments) {
            Ok(verifier) => verifier,
            Err(mismatch) => {
                log::debug!(
                    "{}: the unpatched build is not the profiled kernel: {:?}",
                    analysis.kernel(),
                    mismatch.kind
                );
                if matches!(mismatch.kind, MismatchKind::NoKernel) && !builder.is_required() {
                    self.plan.uncompiled.push((analysis, None));
                    return Ok(derived());
                }
                // An optimised build never gives a debug build's code, but a longer row is right in both.
                if analysis.figures.is_debug_build {
                    return Ok(derived());
                }
                return Ok(refused_for(PatchObstacle::Mismatch(mismatch)));
            }
        };
        let choice = PatchChooser::new(analysis, &verifier, builder, self.judge).choose(groups);
        // Each kernel's patch was built alone, and the user will build them all at once.
        if !choice.patch.is_empty() && !self.plan.patches.is_empty() {
            let together = replacements_of(self.plan.patches.iter().chain([&choice.patch]), &mut Vec::new());
            if let Some(Err(BuildError(message))) = builder.patched(analysis.launch, &[&together]).pop() {
                log::debug!(
                    "{}: patch dropped, since it does not build with earlier ones: {message}",
                    analysis.kernel()
                );
                return Ok(refused_for(PatchObstacle::Rejected(Rejection::DoesNotBuild(message))));
            }
        }
        Ok(choice)
    }
}

/// Whether two launches run the same kernel function from the same file, so that a patch of one reaches both.
fn have_one_source(a: &LaunchAnalysis<'_>, b: &LaunchAnalysis<'_>) -> bool {
    let file =
        |analysis: &LaunchAnalysis<'_>| analysis.lines.iter().filter_map(|line| line.place.file().cloned()).min();
    a.launch.name.function() == b.launch.name.function() && file(a) == file(b)
}

/// Whether all of a fix's edits are among the `planned` ones, as when another kernel's patch makes them.
fn is_already_planned(fix: &LayoutFix, planned: &[Replacement]) -> bool {
    let Some(rewrite) = &fix.rewrite else { return false };
    rewrite.replacements.iter().all(|replacement| planned.contains(replacement))
}

/// Describes an array that gets no patch. Its best fix is given as advice, unless a build refuted some layout, by
/// showing it to be wrong or no faster. The advice is then the first layout that was not refuted and has no edit, so
/// that no build could try it.
fn unpatched_array<'a>(analysis: &'a LaunchAnalysis<'a>, array: RefusedArray<'a>) -> Unpatched<'a> {
    let RefusedArray { best, obstacle, refuted } = array;
    let advice = if refuted.is_empty() {
        Some(best)
    } else {
        let is_refuted = |fix: &LayoutFix| refuted.iter().any(|other| other.layout == fix.layout);
        analysis.fixes().iter().find(|fix| fix.is_alternative_to(best) && !is_refuted(fix) && fix.rewrite.is_none())
    };
    let time_saved = analysis.saving_of(&[advice.unwrap_or(best)]);
    Unpatched { analysis, obstacle, best: Some(best), advice, time_saved }
}

/// Describes the conflicted lines that no fix covers. For an input without lines, that is the whole kernel.
fn lines_without_layout<'a>(analysis: &'a LaunchAnalysis<'a>, fruitless: Vec<&'a Adjustment>) -> Option<Unpatched<'a>> {
    let has_fix = |line: &LineSummary| {
        line.accesses.iter().any(|id| analysis.fixes().iter().any(|fix| fix.array.accesses.contains(id)))
    };
    let lines: Vec<_> = analysis.conflicted_lines().filter(|line| !has_fix(line)).collect();
    if lines.is_empty() && !analysis.lines.is_empty() {
        return None;
    }
    let time_saved = if lines.is_empty() { analysis.savings.time_saved } else { analysis.cost_of(&lines) };
    Some(Unpatched {
        analysis,
        obstacle: PatchObstacle::NoLayout { lines, fruitless },
        best: None,
        advice: None,
        time_saved,
    })
}
