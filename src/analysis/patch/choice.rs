//! The patch of one kernel: at most one fix for each array.

use std::cmp::Reverse;

use rayon::iter::Either;
use rayon::prelude::*;

use super::builder::Builder;
use super::comparison::{PatchMeasures, Rejection, Slowdown};
use super::verification::{Mismatch, PatchVerifier};
use crate::analysis::explain::{LaunchAnalysis, LineSummary};
use crate::fix::{Caution, LayoutFix, Replacement};
use crate::gpu::Estimate;
use crate::gpu::occupancy::blocks_per_sm;
use crate::gpu::timing::NEGLIGIBLE;
use crate::profile::{Launch, total};

/// For each array.
const MAX_BUILT_FIXES: usize = 4;
/// A patch whose range reaches a clear loss must promise so much.
const LEAST_UNSURE_SAVING: f64 = 0.05;
/// Where the estimate stops at another limit, fewer wavefronts are still better, by this weight.
const TIE_BREAK: f64 = 0.05;

#[derive(Clone)]
pub struct Patch<'a> {
    pub analysis: &'a LaunchAnalysis<'a>,
    pub fixes: Vec<&'a LayoutFix>,
    pub replacements: Vec<Replacement>,
    /// None if it was not compiled.
    pub proof: Option<PatchMeasures>,
}

/// A conflict that stays.
pub struct Unpatched<'a> {
    pub analysis: &'a LaunchAnalysis<'a>,
    pub obstacle: PatchObstacle<'a>,
    /// The best layout for the array that it is in, whether or not that is still advised.
    pub best: Option<&'a LayoutFix>,
    /// What a person could do.
    pub advice: Option<&'a LayoutFix>,
    /// What the advice saves, or without advice, what the conflict costs.
    pub time_saved: Option<Estimate>,
}

/// An array that gets no patch.
pub struct RefusedArray<'a> {
    pub best: &'a LayoutFix,
    pub obstacle: PatchObstacle<'a>,
    /// The layouts that a build has shown to be wrong or no faster.
    pub refuted: Vec<&'a LayoutFix>,
}

impl<'a> RefusedArray<'a> {
    pub fn new(best: &'a LayoutFix, obstacle: PatchObstacle<'a>) -> Self {
        Self { best, obstacle, refuted: Vec::new() }
    }
}

pub enum PatchObstacle<'a> {
    /// The advice has the reason among its cautions, or lacks the source.
    NotWritten,
    /// No layout was found for these lines.
    NoLayout(Vec<&'a LineSummary>),
    NotInRoot(String),
    Changed(String),
    /// Several files under the root are equally like the compiled one.
    Ambiguous(String),
    /// The edit is only made once a compiler has checked it.
    NeedsCompiler,
    /// Together with the kernel's other fixes it would pass a limit, or change the same text.
    NoRoom,
    /// Another patch changes the same text, or the same kernel.
    Clash,
    /// Another launch of the kernel has no such conflict.
    Bystander,
    Mismatch(Mismatch),
    Rejected(Rejection),
}

impl<'a> Patch<'a> {
    pub fn new(analysis: &'a LaunchAnalysis<'a>, fixes: Vec<&'a LayoutFix>) -> Self {
        let mut replacements: Vec<_> = fixes.iter().flat_map(|fix| fix.replacements()).cloned().collect();
        sort(&mut replacements);
        Self { analysis, fixes, replacements, proof: None }
    }

    fn with(&self, fix: &'a LayoutFix) -> Self {
        let others = self.fixes.iter().copied().filter(|other| !other.is_alternative_to(fix));
        Self::new(self.analysis, others.chain([fix]).collect())
    }

    pub fn time_saved(&self) -> Option<Estimate> {
        self.proof.as_ref().map_or_else(|| self.analysis.saving_of(&self.fixes), |proof| proof.time_saved)
    }

    pub fn excess_after(&self) -> Option<u64> {
        let before = self.analysis.figures.excess()?;
        let removed = total(self.fixes.iter().map(|fix| fix.excess_before.saturating_sub(fix.excess_after)));
        Some(self.proof.as_ref().map_or(before.saturating_sub(removed), |proof| proof.excess_after))
    }

    fn extra_bytes(&self, is_dynamic: bool) -> u64 {
        total(self.fixes.iter().filter(|fix| fix.array.is_dynamic == is_dynamic).map(|fix| fix.extra_launch_bytes()))
    }

    /// Whether its fixes leave each other's text alone, and fit together.
    fn is_possible(&self) -> bool {
        let growths = || self.fixes.iter().filter_map(|fix| Some(fix.rewrite.as_ref()?.growth));
        let most_bytes = total(growths().map(|growth| growth.most_bytes));
        !has_overlap(&self.replacements)
            && growths().filter_map(|growth| growth.room).all(|room| most_bytes <= room)
            && blocks_per_sm(self.analysis.launch, self.extra_bytes(false) + self.extra_bytes(true)) != Some(0)
    }

    /// Lower is better: the estimated time, or without one, the wavefronts.
    fn cost(&self) -> f64 {
        let of_proof = |proof: &PatchMeasures| {
            proof.time_saved.map_or(proof.work, |saved| 1.0 - saved.estimate + TIE_BREAK * proof.work)
        };
        self.proof.as_ref().map_or(1.0 + TIE_BREAK, of_proof)
    }

    fn judge(&self, verifier: &PatchVerifier<'_>, kernels: &[Launch]) -> Result<PatchMeasures, Rejection> {
        // Compiled code cannot show what data picks, so the fixes' own figures stand for that.
        let by_data = || self.fixes.iter().filter(|fix| fix.cautions.contains(&Caution::DependsOnData));
        let (before, after) =
            (total(by_data().map(|fix| fix.excess_before)), total(by_data().map(|fix| fix.excess_after)));
        verifier.judge(kernels, self.extra_bytes(true), if before == 0 { 1.0 } else { after as f64 / before as f64 })
    }

    /// The checks that only the fastest candidate needs, the cheapest first. `newest` is the fix that is being added.
    fn check_everywhere(
        &self,
        newest: &LayoutFix,
        kernels: &[Launch],
        verifier: &PatchVerifier<'_>,
        builder: &mut dyn Builder,
    ) -> Result<Option<Slowdown>, Rejection> {
        verifier.check_more_blocks(kernels, self.extra_bytes(true), newest.rewrites_indexes())?;
        let worst = verifier.check_other_launches(kernels, self.most_dynamic_bytes())?;
        verifier.check_other_builds(&self.replacements, self.most_dynamic_bytes(), builder)?;
        Ok(worst)
    }

    fn most_dynamic_bytes(&self) -> u64 {
        let dynamic = self.fixes.iter().filter(|fix| fix.array.is_dynamic);
        total(dynamic.filter_map(|fix| Some(fix.rewrite.as_ref()?.growth.most_bytes)))
    }

    fn is_faster_than(&self, other: &Self) -> bool {
        self.cost() < other.cost()
            && self
                .time_saved()
                .is_none_or(|saved| saved.low > -2.0 * NEGLIGIBLE || saved.estimate >= LEAST_UNSURE_SAVING)
    }
}

/// Into the order of files and places.
pub fn sort(replacements: &mut [Replacement]) {
    replacements.sort_by_key(|each| (each.file.clone(), each.range.start, each.range.end));
}

pub fn has_overlap(replacements: &[Replacement]) -> bool {
    let overlaps_earlier =
        |(position, each): (usize, &Replacement)| replacements[..position].iter().any(|earlier| earlier.overlaps(each));
    replacements.iter().enumerate().any(overlaps_earlier)
}

/// Whether a lost block on each SM, or a split vector, is unlikely to cost more than a padding saves.
fn is_sure_to_gain(patch: &Patch<'_>, fix: &LayoutFix) -> bool {
    let launch = patch.analysis.launch;
    let loses_blocks = blocks_per_sm(launch, patch.extra_bytes(false)) < blocks_per_sm(launch, 0);
    if loses_blocks && patch.analysis.seen_launches().queries_occupancy {
        return false;
    }
    !(loses_blocks || fix.splits_vectors()) || patch.time_saved().is_none_or(|saved| saved.low > -NEGLIGIBLE)
}

/// Whether the source launches the kernel with a block that is not known to be the profiled one. The present pitch may
/// suit that block, and only compiled code can be priced for it.
fn may_have_another_block(analysis: &LaunchAnalysis<'_>) -> bool {
    let profiled = analysis.launch;
    analysis.seen_launches().of_instance(&profiled.name).any(|seen| seen.block != profiled.block)
}

/// Without a compiler: for each array, the first longer row that is safe.
pub fn derive<'a>(
    analysis: &'a LaunchAnalysis<'a>,
    arrays: &[Vec<&'a LayoutFix>],
    refused: &mut Vec<RefusedArray<'a>>,
) -> Patch<'a> {
    let mut patch = Patch::new(analysis, Vec::new());
    if may_have_another_block(analysis) {
        refused.extend(arrays.iter().map(|fixes| RefusedArray::new(fixes[0], PatchObstacle::NeedsCompiler)));
        return patch;
    }
    for fixes in arrays {
        let plain: Vec<_> = fixes.iter().copied().filter(|fix| fix.needs_no_compiler()).collect();
        let mut larger = plain.iter().map(|&fix| (patch.with(fix), fix));
        match larger.find(|(larger, fix)| larger.is_possible() && is_sure_to_gain(larger, fix)) {
            Some((larger, _)) => patch = larger,
            None => refused.push(RefusedArray::new(fixes[0], PatchObstacle::NeedsCompiler)),
        }
    }
    patch
}

/// A fix on top of those chosen so far, compiled and sound in the profiled launch.
struct BuiltCandidate<'a> {
    fix: &'a LayoutFix,
    patch: Patch<'a>,
    kernels: Vec<Launch>,
}

/// Builds each array's best few fixes on top of those chosen so far, and keeps the fastest that no launch loses by.
pub fn prove<'a>(
    analysis: &'a LaunchAnalysis<'a>,
    arrays: &[Vec<&'a LayoutFix>],
    verifier: &PatchVerifier<'_>,
    builder: &mut dyn Builder,
    refused: &mut Vec<RefusedArray<'a>>,
) -> Patch<'a> {
    let mut patch = Patch::new(analysis, Vec::new());
    let mut left = Vec::new();
    for fixes in arrays {
        match extended(&patch, fixes, verifier, builder) {
            Ok(larger) => patch = larger,
            Err(refusal) => left.push((fixes, refusal, patch.fixes.len())),
        }
    }
    for (fixes, refusal, fixes_before) in left {
        // What one fix costs another launch, a later fix may win back there.
        let is_slower_elsewhere = matches!(refusal.obstacle, PatchObstacle::Rejected(Rejection::SlowerElsewhere(_)));
        if is_slower_elsewhere
            && patch.fixes.len() > fixes_before
            && let Ok(larger) = extended(&patch, fixes, verifier, builder)
        {
            patch = larger;
        } else {
            refused.push(refusal);
        }
    }
    patch.fixes.sort_by_key(|fix| Reverse(fix.gain()));
    patch
}

/// The patch with the best of one more array's fixes.
fn extended<'a>(
    patch: &Patch<'a>,
    fixes: &[&'a LayoutFix],
    verifier: &PatchVerifier<'_>,
    builder: &mut dyn Builder,
) -> Result<Patch<'a>, RefusedArray<'a>> {
    let possible = fixes.iter().map(|&fix| (fix, patch.with(fix))).filter(|(_, larger)| larger.is_possible());
    let (candidates, mut rejections) = build(possible.take(MAX_BUILT_FIXES).collect(), patch, verifier, builder);
    if let Some(best) = fastest_everywhere(candidates, verifier, builder, &mut rejections) {
        return Ok(best);
    }
    let refutations = rejections.iter().filter(|(_, rejection)| rejection.refutes_layout());
    let refuted = refutations.map(|&(fix, _)| fix).collect();
    rejections.sort_by_key(|&(fix, _)| fixes.iter().position(|&each| std::ptr::eq(each, fix)));
    let (best, obstacle) = match rejections.into_iter().next() {
        Some((fix, rejection)) => (fix, PatchObstacle::Rejected(rejection)),
        None => (fixes[0], PatchObstacle::NoRoom),
    };
    Err(RefusedArray { best, obstacle, refuted })
}

type Rejections<'a> = Vec<(&'a LayoutFix, Rejection)>;

/// Gives those that are faster than the patch `so_far` in the profiled launch, and why the others are not.
fn build<'a>(
    tried: Vec<(&'a LayoutFix, Patch<'a>)>,
    so_far: &Patch<'a>,
    verifier: &PatchVerifier<'_>,
    builder: &mut dyn Builder,
) -> (Vec<BuiltCandidate<'a>>, Rejections<'a>) {
    let replacements: Vec<_> = tried.iter().map(|(_, patch)| &patch.replacements[..]).collect();
    let built = builder.patched(so_far.analysis.launch, &replacements);
    tried.into_par_iter().zip(built).partition_map(|((fix, mut patch), built)| {
        let kernels = built.map_err(|error| Rejection::DoesNotBuild(error.0));
        match kernels.and_then(|kernels| Ok((patch.judge(verifier, &kernels)?, kernels))) {
            Err(rejection) => Either::Right((fix, rejection)),
            Ok((proof, kernels)) => {
                patch.proof = Some(proof.clone());
                if patch.is_faster_than(so_far) {
                    Either::Left(BuiltCandidate { fix, patch, kernels })
                } else {
                    Either::Right((fix, Rejection::Slower(Box::new(proof))))
                }
            }
        }
    })
}

fn fastest_everywhere<'a>(
    mut candidates: Vec<BuiltCandidate<'a>>,
    verifier: &PatchVerifier<'_>,
    builder: &mut dyn Builder,
    rejections: &mut Rejections<'a>,
) -> Option<Patch<'a>> {
    loop {
        let least = candidates.iter().map(|candidate| candidate.patch.cost()).reduce(f64::min)?;
        // They come in the order in which a person would rather read them, which wins unless another is clearly faster.
        let position = candidates.iter().position(|candidate| candidate.patch.cost() <= least + NEGLIGIBLE)?;
        let BuiltCandidate { fix, patch, kernels } = candidates.remove(position);
        match patch.check_everywhere(fix, &kernels, verifier, builder) {
            Ok(worst_elsewhere) => {
                return Some(Patch {
                    proof: patch.proof.clone().map(|proof| PatchMeasures { worst_elsewhere, ..proof }),
                    ..patch
                });
            }
            Err(rejection) => rejections.push((fix, rejection)),
        }
    }
}
