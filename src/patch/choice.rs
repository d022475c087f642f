//! The patch of one kernel: at most one fix for each array.

use super::proof::{Proof, Rejection};
use super::trial::{Builder, Mismatch, Trial};
use crate::diagnose::{Analysis, Line};
use crate::fix::{self, Caution, Fix, Replacement};
use crate::model::Estimate;
use crate::model::occupancy::{DEFAULT_LIMIT_BYTES, blocks_per_sm, static_limit};
use crate::profile::{Metric, total};
use crate::timing::NEGLIGIBLE;

/// For each array.
const MAX_BUILT_FIXES: usize = 3;
/// An index map that no compiler has vetted must promise so much, since it may cost vectors and registers.
const LEAST_SAVING_OF_MAP: f64 = 0.05;
/// Where the estimate stops at another limit, fewer wavefronts are still better, by this weight.
const TIE_BREAK: f64 = 0.05;

#[derive(Clone)]
pub struct Patch<'a> {
    pub analysis: &'a Analysis<'a>,
    pub fixes: Vec<&'a Fix>,
    pub replacements: Vec<Replacement>,
    /// None if it was not compiled.
    pub proof: Option<Proof>,
}

/// A conflict that stays.
pub struct Unpatched<'a> {
    pub analysis: &'a Analysis<'a>,
    pub obstacle: Obstacle<'a>,
    /// What a person could do.
    pub advice: Option<&'a Fix>,
    pub time_saved: Option<Estimate>,
}

pub enum Obstacle<'a> {
    /// The advice has the reason among its cautions, or lacks the source.
    NotWritten,
    /// No layout was found for these lines.
    NoLayout(Vec<&'a Line>),
    NotInRoot(String),
    Changed(String),
    /// It could cost more than it saves, or pass a limit together with the other fixes.
    Risky,
    /// Another patch changes the same text, or the same kernel.
    Clash,
    /// Another launch of the kernel has no such conflict.
    Bystander,
    Mismatch(Mismatch),
    Rejected(Rejection),
}

impl<'a> Patch<'a> {
    pub fn new(analysis: &'a Analysis<'a>, fixes: Vec<&'a Fix>) -> Self {
        let rewrites = fixes.iter().filter_map(|fix| fix.rewrite.as_ref());
        let replacements = fix::replacements(rewrites, total(fixes.iter().map(|fix| fix.extra_launch_bytes())));
        Self { analysis, fixes, replacements, proof: None }
    }

    fn with(&self, fix: &'a Fix) -> Self {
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
        let launch = self.analysis.launch;
        let (fixed, dynamic) = (self.extra_bytes(false), self.extra_bytes(true));
        let static_bytes = launch.metrics.count(Metric::StaticShared).unwrap_or(0);
        // A launch that does not opt in has 48 KB for both kinds together.
        let squeezes_dynamic = fixed > 0
            && dynamic == 0
            && launch.shared_bytes().is_some_and(|all| {
                all > static_bytes && all <= DEFAULT_LIMIT_BYTES && all + fixed > DEFAULT_LIMIT_BYTES
            });
        !has_overlap(&self.replacements)
            && !squeezes_dynamic
            && (fixed == 0 || static_bytes + fixed <= static_limit(launch))
            && blocks_per_sm(launch, fixed + dynamic) != Some(0)
    }

    /// Lower is better: the estimated time, or without one, the wavefronts.
    fn cost(&self) -> f64 {
        let of_proof =
            |proof: &Proof| proof.time_saved.map_or(proof.work, |saved| 1.0 - saved.estimate + TIE_BREAK * proof.work);
        self.proof.as_ref().map_or(1.0 + TIE_BREAK, of_proof)
    }

    pub fn prove(&self, trial: &Trial<'_>, builder: &mut dyn Builder) -> Result<Proof, Rejection> {
        let kernels = builder.build(&self.replacements).map_err(|error| Rejection::DoesNotBuild(error.0))?;
        // Compiled code cannot show what data picks, so the fixes' own figures stand for that.
        let by_data = || self.fixes.iter().filter(|fix| fix.cautions.contains(&Caution::DependsOnData));
        let (before, after) =
            (total(by_data().map(|fix| fix.excess_before)), total(by_data().map(|fix| fix.excess_after)));
        trial.judge(&kernels, self.extra_bytes(true), if before == 0 { 1.0 } else { after as f64 / before as f64 })
    }
}

pub fn has_overlap(replacements: &[Replacement]) -> bool {
    let overlaps_earlier =
        |(position, each): (usize, &Replacement)| replacements[..position].iter().any(|earlier| earlier.overlaps(each));
    replacements.iter().enumerate().any(overlaps_earlier)
}

/// Whether a lost block on each SM, or an index map, is unlikely to cost more than the patch saves.
fn is_sure_to_gain(patch: &Patch<'_>, fix: &Fix) -> bool {
    let Some((own, all)) = patch.analysis.saving_of(&[fix]).zip(patch.time_saved()) else { return true };
    let loses_blocks = blocks_per_sm(patch.analysis.launch, patch.extra_bytes(false) + patch.extra_bytes(true))
        < blocks_per_sm(patch.analysis.launch, 0);
    (!loses_blocks || all.low > -NEGLIGIBLE)
        && (!fix.edit.is_index_map() || own.estimate > 0.0 && all.estimate >= LEAST_SAVING_OF_MAP)
}

/// Without a compiler: for each array, the first fix that is safe.
pub fn derive<'a>(
    analysis: &'a Analysis<'a>,
    arrays: &[Vec<&'a Fix>],
    left: &mut Vec<(&'a Fix, Obstacle<'a>)>,
) -> Patch<'a> {
    let mut patch = Patch::new(analysis, Vec::new());
    for fixes in arrays {
        let mut larger = fixes.iter().map(|&fix| (patch.with(fix), fix));
        match larger.find(|(larger, fix)| larger.is_possible() && is_sure_to_gain(larger, fix)) {
            Some((larger, _)) => patch = larger,
            None => left.push((fixes[0], Obstacle::Risky)),
        }
    }
    patch
}

/// Builds each array's best few fixes on top of those chosen so far, and keeps the fastest.
pub fn prove<'a>(
    analysis: &'a Analysis<'a>,
    arrays: &[Vec<&'a Fix>],
    trial: &Trial<'_>,
    builder: &mut dyn Builder,
    left: &mut Vec<(&'a Fix, Obstacle<'a>)>,
) -> Patch<'a> {
    let mut patch = Patch::new(analysis, Vec::new());
    for fixes in arrays {
        let (mut best, mut obstacle) = (None, None);
        for &fix in fixes.iter().take(MAX_BUILT_FIXES) {
            let mut larger = patch.with(fix);
            if !larger.is_possible() {
                continue;
            }
            match larger.prove(trial, builder) {
                Ok(proof) => larger.proof = Some(proof),
                Err(rejection) => {
                    obstacle.get_or_insert(rejection);
                    continue;
                }
            }
            // An edit that a person would rather read wins unless the other is clearly faster.
            let to_beat = best.as_ref().map_or(patch.cost(), |best: &Patch<'_>| best.cost() - NEGLIGIBLE / 2.0);
            let is_flawless = larger
                .proof
                .as_ref()
                .is_some_and(|proof| !fix.edit.is_index_map() && fix.excess_after == 0 && proof.has_no_drawback());
            if larger.cost() < to_beat
                && larger
                    .time_saved()
                    .is_none_or(|saved| saved.low > -2.0 * NEGLIGIBLE || saved.estimate >= LEAST_SAVING_OF_MAP)
            {
                best = Some(larger);
                if is_flawless {
                    break;
                }
            } else if let Some(proof) = larger.proof {
                obstacle.get_or_insert(Rejection::Slower(Box::new(proof)));
            }
        }
        match best {
            Some(best) => patch = best,
            None => left.push((fixes[0], obstacle.map_or(Obstacle::Risky, Obstacle::Rejected))),
        }
    }
    patch
}
