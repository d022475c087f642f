//! The patches of all kernels, and the conflicts that get none.

use super::builder::{BuildError, Builder};
use super::choice::{self, Patch, PatchObstacle, RefusedArray, Unpatched, has_overlap};
use super::comparison::Rejection;
use super::verification::{MismatchKind, PatchVerifier};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, LineSummary, Verdict};
use crate::fix::{LayoutFix, Replacement};
use crate::gpu::timing::NEGLIGIBLE;
use crate::profile::Argument;

/// A conflict without a patch is worth an author's time from this estimate on.
const WORTH_FIXING: f64 = 0.05;
/// An array with less of a kernel's wavefronts to gain is left alone.
const LEAST_SHARE: f64 = 0.01;

#[derive(Default)]
pub struct PatchPlan<'a> {
    pub patches: Vec<Patch<'a>>,
    pub unpatched: Vec<Unpatched<'a>>,
    /// Kernels with conflicts that are not worth fixing.
    pub left_alone: Vec<&'a LaunchAnalysis<'a>>,
    /// Kernels whose unpatched source could not be compiled, with the compiler's message. None if it lacked the kernel.
    pub uncompiled: Vec<(&'a LaunchAnalysis<'a>, Option<BuildError>)>,
}

/// Why a compiled file cannot be patched.
#[derive(Clone, Copy)]
pub enum WhyNotInProject {
    NotInRoot,
    Changed,
    Ambiguous,
}

struct PatchPlanner<'a, 'b> {
    diagnosis: &'a Diagnosis<'a>,
    plan: PatchPlan<'a>,
    absence: &'b dyn Fn(&str) -> Option<WhyNotInProject>,
    arguments: &'b [Argument],
    builder: Option<&'b mut dyn Builder>,
}

/// Fails only if the unpatched source does not build with a builder that the user asked for.
pub fn plan<'a, 'b>(
    diagnosis: &'a Diagnosis<'a>,
    arguments: &'b [Argument],
    absence: &'b dyn Fn(&str) -> Option<WhyNotInProject>,
    builder: Option<&'b mut dyn Builder>,
) -> Result<PatchPlan<'a>, BuildError> {
    let mut planner = PatchPlanner { diagnosis, plan: PatchPlan::default(), absence, arguments, builder };
    for analysis in diagnosis.worst_launches() {
        if analysis.verdict() == Verdict::AddressConflicts || !analysis.fixes().is_empty() {
            planner.add(analysis)?;
        }
    }
    Ok(planner.plan)
}

/// The patch of one launch, as if no other were patched.
pub fn derive_alone<'a>(
    diagnosis: &'a Diagnosis<'a>,
    analysis: &'a LaunchAnalysis<'a>,
    absence: &dyn Fn(&str) -> Option<WhyNotInProject>,
) -> Option<Patch<'a>> {
    analysis.fixes().iter().find(|fix| fix.needs_no_compiler())?;
    let planner = PatchPlanner { diagnosis, plan: PatchPlan::default(), absence, arguments: &[], builder: None };
    let mut left = Vec::new();
    let arrays = planner.patchable(analysis, &mut left);
    Some(choice::derive(analysis, &arrays, &mut left)).filter(|patch| !patch.fixes.is_empty())
}

impl PatchPlan<'_> {
    /// In the order of files and places.
    pub fn replacements(&self) -> Vec<Replacement> {
        let mut all: Vec<_> = self.patches.iter().flat_map(|patch| patch.replacements.iter().cloned()).collect();
        choice::sort(&mut all);
        all
    }
}

impl Unpatched<'_> {
    /// So is one whose time is unknown.
    pub fn is_worth_fixing(&self) -> bool {
        self.time_saved.is_none_or(|saved| saved.estimate >= WORTH_FIXING)
    }
}

impl<'a> PatchPlanner<'a, '_> {
    fn add(&mut self, analysis: &'a LaunchAnalysis<'a>) -> Result<(), BuildError> {
        let known = self.plan.unpatched.len();
        let mut left = Vec::new();
        let arrays = self.patchable(analysis, &mut left);
        let patch = self.choose(analysis, &arrays, &mut left)?;
        let has_patch = !patch.fixes.is_empty();
        if has_patch {
            self.plan.patches.push(patch);
        }
        for RefusedArray { best, obstacle, refuted } in left {
            let is_open = |fix: &&LayoutFix| {
                fix.is_alternative_to(best) && refuted.iter().all(|other| other.layout != fix.layout)
            };
            let advice = if refuted.is_empty() {
                Some(best)
            } else {
                analysis.fixes().iter().filter(is_open).find(|fix| fix.rewrite.is_none())
            };
            let time_saved = analysis.saving_of(&[advice.unwrap_or(best)]);
            self.plan.unpatched.push(Unpatched { analysis, obstacle, best: Some(best), advice, time_saved });
        }
        let has_fix = |line: &LineSummary| {
            line.accesses.iter().any(|id| analysis.fixes().iter().any(|fix| fix.array.members.contains(id)))
        };
        let lines: Vec<_> = analysis.conflicted_lines().filter(|line| !has_fix(line)).collect();
        if !lines.is_empty() || analysis.lines.is_empty() {
            let time_saved = if lines.is_empty() { analysis.savings.time_saved } else { analysis.cost_of(&lines) };
            self.plan.unpatched.push(Unpatched {
                analysis,
                obstacle: PatchObstacle::NoLayout(lines),
                best: None,
                advice: None,
                time_saved,
            });
        }
        let is_told = |each: &Unpatched<'_>| {
            each.is_worth_fixing()
                || matches!(
                    each.obstacle,
                    PatchObstacle::Mismatch(_)
                        | PatchObstacle::NotInRoot(_)
                        | PatchObstacle::Changed(_)
                        | PatchObstacle::Ambiguous(_)
                        | PatchObstacle::Rejected(_)
                )
        };
        self.plan.unpatched.extract_if(known.., |each| !is_told(each)).for_each(drop);
        if !has_patch && self.plan.unpatched.len() == known && !self.is_patched(analysis) {
            self.plan.left_alone.push(analysis);
        }
        Ok(())
    }

    fn is_patched(&self, analysis: &LaunchAnalysis<'_>) -> bool {
        self.plan.patches.iter().any(|patch| have_one_source(patch.analysis, analysis))
    }

    /// Whether an index map would also reach a launch that has no use for it, and may only lose by it.
    fn has_bystander(&self, analysis: &LaunchAnalysis<'_>, fix: &LayoutFix) -> bool {
        let wants_it = |other: &LaunchAnalysis<'_>| other.fixes().iter().any(|own| own.array.name == fix.array.name);
        fix.edit.is_index_map()
            && self.diagnosis.worst_launches().any(|other| have_one_source(other, analysis) && !wants_it(other))
    }

    /// For each array that is worth it, the fixes that can be applied.
    fn patchable(&self, analysis: &'a LaunchAnalysis<'a>, left: &mut Vec<RefusedArray<'a>>) -> Vec<Vec<&'a LayoutFix>> {
        let all: Vec<_> = analysis.fixes().chunk_by(LayoutFix::is_alternative_to).map(|fixes| &fixes[0]).collect();
        if analysis.saving_of(&all).is_some_and(|saved| saved.estimate < NEGLIGIBLE && saved.high < 2.0 * WORTH_FIXING)
        {
            return Vec::new();
        }
        let wavefronts = analysis.figures.cost.and_then(|cost| cost.wavefronts).unwrap_or(0);
        let (taken, mut arrays) = (self.plan.replacements(), Vec::new());
        for fixes in analysis
            .fixes()
            .chunk_by(LayoutFix::is_alternative_to)
            .filter(|fixes| fixes[0].gain() as f64 >= LEAST_SHARE * wavefronts as f64)
        {
            let obstacle = |fix: &'a LayoutFix| {
                let replacements = fix.replacements();
                let absent =
                    replacements.iter().find_map(|each| Some(((self.absence)(&each.file)?, each.file.to_string())));
                match absent {
                    _ if fix.rewrite.is_none() => Some(PatchObstacle::NotWritten),
                    Some((WhyNotInProject::NotInRoot, file)) => Some(PatchObstacle::NotInRoot(file)),
                    Some((WhyNotInProject::Changed, file)) => Some(PatchObstacle::Changed(file)),
                    Some((WhyNotInProject::Ambiguous, file)) => Some(PatchObstacle::Ambiguous(file)),
                    None if self.has_bystander(analysis, fix) => Some(PatchObstacle::Bystander),
                    None => (self.is_patched(analysis) || has_overlap(&[&taken[..], replacements].concat()))
                        .then_some(PatchObstacle::Clash),
                }
            };
            let is_done = |fix: &LayoutFix| {
                fix.rewrite.as_ref().is_some_and(|rewrite| rewrite.replacements.iter().all(|each| taken.contains(each)))
            };
            let usable: Vec<_> = fixes.iter().filter(|fix| obstacle(fix).is_none()).collect();
            if !usable.is_empty() {
                arrays.push(usable);
            } else if !fixes.iter().any(is_done) {
                let best = fixes.iter().find(|fix| fix.rewrite.is_some()).unwrap_or(&fixes[0]);
                left.extend(obstacle(best).map(|obstacle| RefusedArray::new(best, obstacle)));
            }
        }
        arrays
    }

    fn choose(
        &mut self,
        analysis: &'a LaunchAnalysis<'a>,
        arrays: &[Vec<&'a LayoutFix>],
        left: &mut Vec<RefusedArray<'a>>,
    ) -> Result<Patch<'a>, BuildError> {
        let mut together = self.plan.replacements();
        let Some(builder) = self.builder.as_deref_mut().filter(|_| !arrays.is_empty()) else {
            return Ok(choice::derive(analysis, arrays, left));
        };
        let verifier = match builder
            .unpatched(analysis.launch)
            .map(|kernels| PatchVerifier::new(analysis, &kernels, self.arguments))
        {
            Ok(Ok(verifier)) => verifier,
            Err(error) if builder.is_required() => return Err(error),
            Ok(Err(mismatch)) if builder.is_required() || !matches!(mismatch.kind, MismatchKind::NoKernel) => {
                left.push(RefusedArray::new(arrays[0][0], PatchObstacle::Mismatch(mismatch)));
                return Ok(Patch::new(analysis, Vec::new()));
            }
            failure => {
                self.plan.uncompiled.push((analysis, failure.err()));
                return Ok(choice::derive(analysis, arrays, left));
            }
        };
        let patch = choice::prove(analysis, arrays, &verifier, builder, left);
        // Each patch was built alone, and the user will build them all at once.
        if let (Some(&first), false) = (patch.fixes.first(), together.is_empty()) {
            together.extend(patch.replacements.iter().cloned());
            choice::sort(&mut together);
            if let Some(Err(error)) = builder.patched(analysis.launch, &[&together]).pop() {
                left.push(RefusedArray::new(first, PatchObstacle::Rejected(Rejection::DoesNotBuild(error.0))));
                return Ok(Patch::new(analysis, Vec::new()));
            }
        }
        Ok(patch)
    }
}

fn have_one_source(a: &LaunchAnalysis<'_>, b: &LaunchAnalysis<'_>) -> bool {
    let file =
        |analysis: &LaunchAnalysis<'_>| analysis.lines.iter().filter_map(|line| line.place.file().cloned()).min();
    a.launch.name.function() == b.launch.name.function() && file(a) == file(b)
}
