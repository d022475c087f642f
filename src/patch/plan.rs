//! The patches of all kernels, and the conflicts that get none.

use super::choice::{self, Obstacle, Patch, Unpatched, has_overlap};
use super::trial::{BuildError, Builder, Trial};
use crate::diagnose::{Analysis, Diagnosis, Line, Verdict};
use crate::fix::{Fix, Replacement};

use crate::profile::{Argument, Launch};
use crate::timing::NEGLIGIBLE;

/// A conflict without a patch is worth an author's time from this estimate on.
const WORTH_FIXING: f64 = 0.05;
/// An array with less of a kernel's wavefronts to gain is left alone.
const LEAST_SHARE: f64 = 0.01;

#[derive(Default)]
pub struct Plan<'a> {
    pub patches: Vec<Patch<'a>>,
    pub unpatched: Vec<Unpatched<'a>>,
    /// Kernels with conflicts that are not worth fixing.
    pub left_alone: Vec<&'a Analysis<'a>>,
}

/// Why a compiled file cannot be patched.
#[derive(Clone, Copy)]
pub enum Absence {
    NotInRoot,
    Changed,
}

struct Planner<'a, 'b> {
    diagnosis: &'a Diagnosis<'a>,
    plan: Plan<'a>,
    absence: &'b dyn Fn(&str) -> Option<Absence>,
    arguments: &'b [Argument],
    builder: Option<&'b mut dyn Builder>,
    unpatched_kernels: Option<Vec<Launch>>,
}

/// Fails only if the unpatched source does not build.
pub fn plan<'a, 'b>(
    diagnosis: &'a Diagnosis<'a>,
    arguments: &'b [Argument],
    absence: &'b dyn Fn(&str) -> Option<Absence>,
    builder: Option<&'b mut dyn Builder>,
) -> Result<Plan<'a>, BuildError> {
    let mut planner =
        Planner { diagnosis, plan: Plan::default(), absence, arguments, builder, unpatched_kernels: None };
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
    analysis: &'a Analysis<'a>,
    absence: &dyn Fn(&str) -> Option<Absence>,
) -> Option<Patch<'a>> {
    analysis.fixes().iter().find(|fix| fix.rewrite.is_some())?;

    let planner =
        Planner { diagnosis, plan: Plan::default(), absence, arguments: &[], builder: None, unpatched_kernels: None };
    let mut left = Vec::new();
    let arrays = planner.patchable(analysis, &mut left);
    Some(choice::derive(analysis, &arrays, &mut left)).filter(|patch| !patch.fixes.is_empty())
}

impl Plan<'_> {
    /// In the order of files and places.
    pub fn replacements(&self) -> Vec<Replacement> {
        let mut all: Vec<_> = self.patches.iter().flat_map(|patch| patch.replacements.iter().cloned()).collect();
        all.sort_by_key(|each| (each.file.clone(), each.range.start, each.range.end));
        all
    }
}

impl Unpatched<'_> {
    /// So is one whose time is unknown.
    pub fn is_worth_fixing(&self) -> bool {
        self.time_saved.is_none_or(|saved| saved.estimate >= WORTH_FIXING)
    }
}

impl<'a> Planner<'a, '_> {
    fn add(&mut self, analysis: &'a Analysis<'a>) -> Result<(), BuildError> {
        let known = self.plan.unpatched.len();
        let mut left = Vec::new();
        let arrays = self.patchable(analysis, &mut left);
        let patch = self.choose(analysis, &arrays, &mut left)?;
        let has_patch = patch.as_ref().is_some_and(|patch| !patch.fixes.is_empty());
        self.plan.patches.extend(patch.filter(|_| has_patch));
        for (fix, obstacle) in left {
            self.plan.unpatched.push(Unpatched {
                analysis,
                obstacle,
                advice: Some(fix),
                time_saved: analysis.saving_of(&[fix]),
            });
        }
        let has_fix = |line: &Line| {
            line.accesses.iter().any(|id| analysis.fixes().iter().any(|fix| fix.array.members.contains(id)))
        };
        let lines: Vec<_> = analysis.conflicted_lines().filter(|line| !has_fix(line)).collect();
        if !lines.is_empty() || analysis.lines.is_empty() {
            let time_saved = if lines.is_empty() { analysis.worth.time_saved } else { analysis.cost_of(&lines) };
            self.plan.unpatched.push(Unpatched {
                analysis,
                obstacle: Obstacle::NoLayout(lines),
                advice: None,
                time_saved,
            });
        }
        let is_told = |each: &Unpatched<'_>| {
            each.is_worth_fixing()
                || matches!(
                    each.obstacle,
                    Obstacle::Mismatch(_) | Obstacle::NotInRoot(_) | Obstacle::Changed(_) | Obstacle::Rejected(_)
                )
        };
        self.plan.unpatched.extract_if(known.., |each| !is_told(each)).for_each(drop);
        if !has_patch && self.plan.unpatched.len() == known && !self.is_patched(analysis) {
            self.plan.left_alone.push(analysis);
        }
        Ok(())
    }

    fn is_patched(&self, analysis: &Analysis<'_>) -> bool {
        self.plan.patches.iter().any(|patch| have_one_source(patch.analysis, analysis))
    }

    /// Whether an index map would also reach a launch that has no use for it, and may only lose by it.
    fn has_bystander(&self, analysis: &Analysis<'_>, fix: &Fix) -> bool {
        let wants_it = |other: &Analysis<'_>| other.fixes().iter().any(|own| own.array.name == fix.array.name);
        fix.edit.is_index_map()
            && self.diagnosis.worst_launches().any(|other| have_one_source(other, analysis) && !wants_it(other))
    }

    /// For each array that is worth it, the fixes that can be applied.
    fn patchable(&self, analysis: &'a Analysis<'a>, left: &mut Vec<(&'a Fix, Obstacle<'a>)>) -> Vec<Vec<&'a Fix>> {
        let all: Vec<_> = analysis.fixes().chunk_by(Fix::is_alternative_to).map(|fixes| &fixes[0]).collect();
        if analysis.saving_of(&all).is_some_and(|saved| saved.estimate < NEGLIGIBLE && saved.high < 2.0 * WORTH_FIXING)
        {
            return Vec::new();
        }
        let wavefronts = analysis.figures.cost.and_then(|cost| cost.wavefronts).unwrap_or(0);
        let (taken, mut arrays) = (self.plan.replacements(), Vec::new());
        for fixes in analysis
            .fixes()
            .chunk_by(Fix::is_alternative_to)
            .filter(|fixes| fixes[0].gain() as f64 >= LEAST_SHARE * wavefronts as f64)
        {
            let obstacle = |fix: &'a Fix| {
                let replacements = fix.replacements();
                let absent =
                    replacements.iter().find_map(|each| Some(((self.absence)(&each.file)?, each.file.to_string())));
                match absent {
                    _ if fix.rewrite.is_none() => Some(Obstacle::NotWritten),
                    Some((Absence::NotInRoot, file)) => Some(Obstacle::NotInRoot(file)),
                    Some((Absence::Changed, file)) => Some(Obstacle::Changed(file)),
                    None if self.has_bystander(analysis, fix) => Some(Obstacle::Bystander),
                    None => (self.is_patched(analysis) || has_overlap(&[&taken[..], &replacements].concat()))
                        .then_some(Obstacle::Clash),
                }
            };
            let is_done = |fix: &Fix| {
                fix.rewrite.as_ref().is_some_and(|rewrite| rewrite.replacements.iter().all(|each| taken.contains(each)))
            };
            let usable: Vec<_> = fixes.iter().filter(|fix| obstacle(fix).is_none()).collect();
            if !usable.is_empty() {
                arrays.push(usable);
            } else if !fixes.iter().any(is_done) {
                left.extend(obstacle(&fixes[0]).map(|obstacle| (&fixes[0], obstacle)));
            }
        }
        arrays
    }

    fn choose(
        &mut self,
        analysis: &'a Analysis<'a>,
        arrays: &[Vec<&'a Fix>],
        left: &mut Vec<(&'a Fix, Obstacle<'a>)>,
    ) -> Result<Option<Patch<'a>>, BuildError> {
        let Some(builder) = self.builder.as_deref_mut().filter(|_| !arrays.is_empty()) else {
            return Ok(Some(choice::derive(analysis, arrays, left)));
        };
        let unpatched = match &mut self.unpatched_kernels {
            Some(kernels) => kernels,
            none => none.insert(builder.build(&[])?),
        };
        match Trial::new(analysis, unpatched, self.arguments) {
            Ok(trial) => Ok(Some(choice::prove(analysis, arrays, &trial, builder, left))),
            Err(mismatch) => {
                left.push((arrays[0][0], Obstacle::Mismatch(mismatch)));
                Ok(None)
            }
        }
    }
}

fn have_one_source(a: &Analysis<'_>, b: &Analysis<'_>) -> bool {
    let file = |analysis: &Analysis<'_>| analysis.lines.iter().filter_map(|line| line.place.file().cloned()).min();
    a.launch.name.function() == b.launch.name.function() && file(a) == file(b)
}
