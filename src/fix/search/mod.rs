//! The layout search: finds the best layouts for each array of a launch, and ranks them by what else they cost.
//!
//! `analysis/explain` calls [`fixes`] once for each launch that it analyses. For each array the search does this:
//!
//! 1. It collects the requests that replay found for the array's trusted accesses (`problem`).
//! 2. Each kind of layout lists its candidates, and those that wmma, wgmma or TMA could not use are dropped.
//! 3. It moves the requests by each candidate and counts their wavefronts. Of each kind it keeps the best candidate
//!    that can be written into the source without an index map, and the best that can be with one (`writer`).
//! 4. It drops the layouts that gain too little, and sorts the rest by their drawbacks (`ranking`).
//! 5. If a template's other instances are in the way of every patch, it tries again for the profiled instance alone.
//! 6. If no layout with a patch is left, it takes the best of each kind whether it can be written or not, and ranks
//!    those as *advice*: fixes that are described to the user and have no patch.
//!
//! An array that Numba or Gluon declares takes fewer kinds of edit, and `python` has its search.
//!
//! # Invariants
//!
//! - Only the wavefronts of trusted accesses are counted. The others are assumed to keep their excess, and a caution
//!   names them.
//! - A layout's wavefronts are counted over all trusted accesses of the array together, so it cannot win by moving a
//!   conflict from one access to another.
//! - If several values of an unknown argument fit the report, a fix must help under each, and shows its worst figures.
//! - The result is deterministic: of candidates that are about equally good, the one that is listed first wins.
//!
//! # Example
//!
//! ```text
//! __shared__ float tile[32][32];       x is threadIdx.x
//! tile[y][x] = ...;  ... = tile[x][y];
//!
//!                                      wavefronts a request
//! best of its kind                       store     load       outcome
//! as it is                                  1       32
//! pad 4 bytes after every 128               1        1        tile[32][33]
//! transpose                                32        1        no better, so it is dropped
//! swizzle with a 5-bit key                  1        1        column x ^ (y & 31)
//! ```
//!
//! The padding and the swizzle gain the same. The padding is listed first because it is the plainer edit, unless its
//! 128 extra bytes pass a limit or cost a block on each SM.
//!
//! `SMEMLENS_LOG=debug` prints why each layout was dropped or refused.

mod cautions;
mod changes;
mod dialect;
mod interleaving;
mod pitch_rounding;
mod problem;
mod python;
mod ranking;
mod writer;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use log::debug;

use self::changes::access_changes;
use self::dialect::triton_operation;
use self::pitch_rounding::pitch_rounding;
use self::problem::{LayoutProblem, ProblemWorkloads};
use self::ranking::{CLOSE_FRACTION, PricedLayout, rank};
use self::writer::LayoutWriter;
use super::arrays::PlacedArrays;
use super::layouts::{
    AdviceBesidePatch, ArrayWorkload, CandidateInputs, CandidateLayouts, KindCandidates, Layout, LayoutCost,
    PitchRounding, SourceEdit, WIDEST_ACCESS_BYTES, candidates_by_kind,
};
use super::proposal::LayoutFix;
use super::refusal::{Refusal, RefusalReason};
use super::rewrite::Rewrite;
use crate::profile::{Launch, PerAccess, total};
use crate::replay::evidence::Evidence;
use crate::sass::SharedAccesses;

/// The fixes for all arrays of a launch. The array with the most to gain comes first, and its best fix first of all.
///
/// `hidden_excess` has the unreported excess of each access.
pub fn fixes(
    launch: &Launch,
    accesses: &SharedAccesses<'_>,
    evidence: &Evidence,
    hidden_excess: &PerAccess<u64>,
    arrays: &PlacedArrays,
) -> Vec<LayoutFix> {
    let (source, string) = (arrays.source.as_ref(), arrays.string.as_ref());
    // Each entry has the fixes of one array, and is never empty.
    let mut by_array: Vec<Vec<LayoutFix>> = Vec::new();
    for array in &arrays.all {
        let problem = LayoutProblem { launch, accesses, evidence, hidden_excess, array, source, string };
        let fixes = solve(&problem);

        // A joint array stands for several arrays that share an index, here called its parts. It comes after them, and
        // replaces them if its patch does clearly better than theirs, or if it has a fix and they have no patch.
        let is_part = |other: &[LayoutFix]| other[0].array.buffers().iter().any(|id| array.buffers().contains(id));
        let gain_apart = total(by_array.iter().filter(|other| is_part(other)).map(|other| patch_gain(other)));
        let is_kept = !by_array.iter().any(|other| is_part(other))
            || patch_gain(&fixes) as f64 > gain_apart as f64 * (1.0 + CLOSE_FRACTION)
            || gain_apart == 0 && !fixes.is_empty();
        if !is_kept {
            debug!("{problem}: changing these arrays together does no better than changing them one by one");
            continue;
        }
        by_array.retain(|other| !is_part(other));
        if !fixes.is_empty() {
            by_array.push(fixes);
        }
    }
    by_array.sort_by_key(|fixes| Reverse(fixes[0].gain()));
    by_array.concat()
}

/// The excess wavefronts that the first fix with a patch removes.
fn patch_gain(fixes: &[LayoutFix]) -> u64 {
    fixes.iter().find(|fix| fix.rewrite.is_some()).map_or(0, LayoutFix::gain)
}

/// The fixes for one array, the best first.
fn solve(problem: &LayoutProblem<'_>) -> Vec<LayoutFix> {
    if problem.is_mostly_unseen() {
        debug!("{problem}: no layout is tried, since its trusted accesses have no excess or only a small part of it");
        return Vec::new();
    }
    let workloads = ProblemWorkloads::new(problem);
    let writer = LayoutWriter::new(problem);
    let kinds = usable_candidates(problem, &workloads.combined, writer.as_ref());
    let search = ArraySearch { problem, workloads: &workloads, kinds: &kinds, writer: writer.as_ref() };
    if let Some(declared) = &problem.array.in_script {
        return search.fixes_in_script(declared);
    }

    let patches_by = |writer: &LayoutWriter<'_>| {
        let search = ArraySearch { writer: Some(writer), ..search };
        let fixes =
            if writer.has_buffers() { rank(problem, search.written_layouts(writer), &workloads) } else { Vec::new() };
        fixes.iter().any(|fix| fix.rewrite.is_some()).then_some(fixes)
    };
    let proved = writer.as_ref().and_then(patches_by);
    if let Some(fixes) = proved.or_else(|| patches_by(&LayoutWriter::for_profiled_instance(problem)?)) {
        return fixes;
    }
    debug!("{problem}: no layout that gains enough can be written, so the search looks for advice");
    let best_of_each_kind = kinds.iter().filter_map(|kind| search.best_of_kind(kind)).collect();
    let mut fixes = rank(problem, best_of_each_kind, &workloads);

    // A Triton kernel cannot choose its layout. The best one only shows what there is to gain.
    if let Some((operation, location)) = triton_operation(problem) {
        fixes.truncate(1);
        for fix in &mut fixes {
            fix.edit = SourceEdit::InTriton(operation, location.clone());
            fix.cautions.clear();
            fix.changes = access_changes(problem, fix.layout, false);
        }
    }
    fixes
}

/// The candidates of each kind, without those that wmma, wgmma or TMA could not use.
fn usable_candidates(
    problem: &LayoutProblem<'_>,
    workload: &ArrayWorkload<'_>,
    writer: Option<&LayoutWriter<'_>>,
) -> Vec<KindCandidates> {
    let mut sizes = CandidateLayouts::for_array(problem.array, &problem.ops(), workload);
    if let Some(writer) = writer {
        let pitches = writer.pitches_in_bytes().into_iter().filter(|&bytes| bytes > WIDEST_ACCESS_BYTES);
        sizes.seen.extend(pitches.collect::<BTreeSet<_>>());
    }
    let mut kinds = candidates_by_kind(&CandidateInputs { sizes: &sizes, array: problem.array, workload });
    for KindCandidates { name, layouts, .. } in &mut kinds {
        let listed = layouts.len();
        layouts.retain(|layout| {
            (!problem.array.is_used_by_wmma || layout.suits_wmma(problem.array))
                && problem.requests_without_lanes().all(|request| layout.suits(request))
        });
        let dropped = listed - layouts.len();
        if dropped > 0 {
            debug!("{problem}: {dropped} of {listed} {name} layouts fell, since wmma, wgmma or TMA cannot use them");
        }
    }
    kinds
}

/// The search for one array, once its requests and candidates are known.
struct ArraySearch<'a> {
    problem: &'a LayoutProblem<'a>,
    workloads: &'a ProblemWorkloads,
    kinds: &'a [KindCandidates],
    /// There is no writer without the array's source.
    writer: Option<&'a LayoutWriter<'a>>,
}

impl ArraySearch<'_> {
    /// The best layouts that can be written into the source, and the advice that is worth giving beside them.
    fn written_layouts(&self, writer: &LayoutWriter<'_>) -> Vec<PricedLayout> {
        let mut found = Vec::new();
        for (layout, edit, rewrite) in writer.pitch_swizzles() {
            let cost = self.workloads.combined.price_under(layout);
            found.push(PricedLayout { layout, cost, edit, outcome: Some(Ok(rewrite)) });
        }
        for kind in self.kinds {
            let plain = self.best_written(writer, kind, false);
            let mapped = self.best_written(writer, kind, true);
            let plain_layout = plain.as_ref().map(|plain| plain.layout);
            found.extend(plain);
            found.extend(mapped.filter(|mapped| Some(mapped.layout) != plain_layout));
        }
        found.extend(self.kinds.iter().filter_map(|kind| self.advice_beside_patch(kind)));
        found
    }

    /// The best layout of a kind that can be written, either with an index map or without one.
    fn best_written(&self, writer: &LayoutWriter<'_>, kind: &KindCandidates, is_map: bool) -> Option<PricedLayout> {
        let has_such_edit =
            |&layout: &Layout| writer.edits(layout, || None).iter().any(|edit| edit.is_index_map() == is_map);
        let candidates = kind.layouts.iter().copied().filter(has_such_edit);
        let can_be_written = |layout| self.write(writer, layout, is_map).is_some();
        let (layout, cost) = self.workloads.combined.best_allowed(candidates, can_be_written)?;
        let (edit, rewrite) = self.write(writer, layout, is_map)?;
        Some(PricedLayout { layout, cost, edit, outcome: Some(Ok(rewrite)) })
    }

    /// Writes a layout into the source, either with an index map or without one. Returns `None` if that is not
    /// possible.
    fn write(&self, writer: &LayoutWriter<'_>, layout: Layout, is_map: bool) -> Option<(SourceEdit, Rewrite)> {
        let edits = writer.edits(layout, || self.pitch_rounding(layout));
        let edit = edits.into_iter().find(|edit| edit.is_index_map() == is_map)?;
        let rewrite = writer.write(layout, &edit).ok()?;
        Some((edit, rewrite))
    }

    /// The best layout of a kind, if the kind asks for it to be shown although other layouts have a patch.
    fn advice_beside_patch(&self, kind: &KindCandidates) -> Option<PricedLayout> {
        match kind.advice_beside_patch {
            AdviceBesidePatch::Never => None,
            AdviceBesidePatch::Always => self.best_of_kind(kind).filter(|best| !matches!(best.outcome, Some(Ok(_)))),
            AdviceBesidePatch::IfOnlyRoomIsLacking => {
                let best = self.best_of_kind(kind)?;
                let lacks_room = matches!(&best.outcome, Some(Err(refusal)) if refusal.reason.is_lack_of_room());
                (self.problem.array.is_dynamic && lacks_room).then_some(best)
            }
        }
    }

    /// The best layout of a kind, whether it can be written or not.
    fn best_of_kind(&self, kind: &KindCandidates) -> Option<PricedLayout> {
        let best = self.workloads.combined.best(kind.layouts.iter().copied());
        if best.is_none() && !kind.layouts.is_empty() {
            let (problem, count, name) = (self.problem, kind.layouts.len(), kind.name);
            debug!(
                "{problem}: all {count} {name} layouts fell, since none takes fewer wavefronts than the present one"
            );
        }
        best.map(|(layout, cost)| self.with_plainest_edit(layout, cost))
    }

    /// Describes a layout by its most natural edit, and tries to write that if there is source.
    fn with_plainest_edit(&self, layout: Layout, cost: LayoutCost) -> PricedLayout {
        let Some(writer) = self.writer else {
            let edit = match self.pitch_rounding(layout) {
                Some(rounding) => SourceEdit::RoundPitch(rounding),
                None => layout.source_edit(self.problem.array),
            };
            let built_string = self.problem.string.filter(|string| !string.is_whole_code);
            let refusal =
                built_string.map(|string| Refusal { reason: RefusalReason::BuiltString, location: string.location() });
            return PricedLayout { layout, cost, edit, outcome: refusal.map(Err) };
        };
        let edit = writer.edits(layout, || self.pitch_rounding(layout)).remove(0);
        let outcome = Some(writer.write(layout, &edit));
        PricedLayout { layout, cost, edit, outcome }
    }

    fn pitch_rounding(&self, layout: Layout) -> Option<PitchRounding> {
        pitch_rounding(self.problem, layout, &self.workloads.by_possibility[0])
    }
}
