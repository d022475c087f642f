//! Finds the best layouts for each array of a launch, and ranks them by what else they cost.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::candidates::CandidateLayouts;
use super::cautions::cautions;
use super::changes::changes;
use super::edit::{PitchRounding, SourceEdit, index_bytes};
use super::layout::Layout;
use super::outcome::{EditStyle, Refusal, Rewrite};
use super::placing::PlacedArrays;
use super::problem::LayoutProblem;
use super::proposal::{BlocksPerSm, Caution, LayoutFix};
use super::rewrite;
use super::workload::{ArrayWorkload, LayoutCost};
use super::writer::{self, LayoutWriter};
use crate::gpu::banks::{RequestCost, WAVEFRONT_BYTES};
use crate::gpu::occupancy;
use crate::gpu::request::Request;
use crate::profile::{Launch, PerAccess, SharedOp, total};
use crate::replay::evidence::Evidence;
use crate::sass::SharedAccesses;

/// A layout that removes less of an array's trusted excess than this is not worth typing.
const LEAST_GAIN: f64 = 0.25;
/// Layouts within this share of the excess of each other are ranked by their other costs.
const CLOSE: f64 = 0.05;
/// In bytes.
const WIDEST_ELEMENT: u32 = 16;

/// wmma takes only a leading dimension, in steps of this many bytes.
const MATRIX_PITCH_BYTES: u32 = 16;

/// The fixes for every array, the array with the most to gain first, and within it the best.
pub fn fixes(
    launch: &Launch,
    accesses: &SharedAccesses<'_>,
    evidence: &Evidence,
    hidden: &PerAccess<u64>,
    arrays: &PlacedArrays,
) -> Vec<LayoutFix> {
    let solved =
        |array| solve(&LayoutProblem { launch, accesses, evidence, hidden, array, source: arrays.source.as_ref() });
    let mut groups: Vec<Vec<LayoutFix>> = Vec::new();
    for array in &arrays.all {
        let is_part = |fixes: &Vec<LayoutFix>| fixes[0].array.buffers().iter().any(|id| array.buffers().contains(id));
        let written_gain =
            |fixes: &Vec<LayoutFix>| fixes.iter().find(|fix| fix.rewrite.is_some()).map_or(0, LayoutFix::gain);
        let fixes = solved(array);
        let apart = total(groups.iter().filter(|fixes| is_part(fixes)).map(written_gain));
        // Arrays that share code change together only where that does better.
        if !groups.iter().any(is_part)
            || written_gain(&fixes) as f64 > apart as f64 * (1.0 + CLOSE)
            || apart == 0 && !fixes.is_empty()
        {
            groups.retain(|fixes| !is_part(fixes));
            groups.extend((!fixes.is_empty()).then_some(fixes));
        }
    }
    groups.sort_by_key(|fixes| Reverse(fixes[0].gain()));
    groups.concat()
}

/// What counts against a fix, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    slows_copies: bool,
    /// How far it is behind the layout with the fewest wavefronts, in steps of [`CLOSE`].
    steps_behind: u64,
    flattens: bool,
    passes_limit: bool,
    is_for_these_arguments: bool,
    is_issue_bound: bool,
    loses_blocks: bool,
    splits_vectors: bool,
    style: Option<EditStyle>,
}

impl Drawbacks {
    fn of(fix: &LayoutFix, steps_behind: u64) -> Self {
        Self {
            slows_copies: fix.cautions.contains(&Caution::SlowsCopies),
            steps_behind,
            flattens: fix.rewrite.as_ref().is_some_and(|rewrite| rewrite.style == EditStyle::Flattening),
            passes_limit: fix
                .cautions
                .iter()
                .any(|caution| matches!(caution, Caution::PassesStaticLimit { .. } | Caution::PassesBlockLimit { .. })),
            is_for_these_arguments: fix.cautions.contains(&Caution::ForTheseArguments),
            is_issue_bound: fix.cautions.contains(&Caution::IssueBound),
            loses_blocks: fix.blocks_per_sm.is_some_and(|blocks| blocks.after < blocks.before),
            splits_vectors: fix.splits_vectors(),
            style: fix.rewrite.as_ref().map(|rewrite| rewrite.style),
        }
    }
}

fn on_hardware(op: SharedOp, request: &Request) -> Option<RequestCost> {
    request.on_hardware(op)
}

fn on_source_page(op: SharedOp, request: &Request) -> Option<RequestCost> {
    request.on_source_page(op)
}

fn solve(problem: &LayoutProblem<'_>) -> Vec<LayoutFix> {
    if is_mostly_unseen(problem) {
        return Vec::new();
    }
    let start = problem.array.addresses.start;
    let workload = |judgements| ArrayWorkload { start, demands: problem.demands(judgements), rule: &on_hardware };
    let each: Vec<_> = problem.evidence.possibilities().iter().map(workload).collect();
    let all = ArrayWorkload {
        start,
        demands: each.iter().flat_map(|one| one.demands.iter().copied()).collect(),
        rule: &on_hardware,
    };

    let family = writer::family(problem);
    let mut candidates = CandidateLayouts::for_array(problem.array, &problem.ops(), &all);
    let pitches = family.iter().flatten().flat_map(rewrite::row_lengths);
    candidates.seen.extend(pitches.filter(|&bytes| bytes > WIDEST_ELEMENT).collect::<BTreeSet<_>>());
    let suits_matrices = |layout: &Layout| {
        !problem.has_wmma()
            || matches!(*layout, Layout::Pad { row_bytes, pad_bytes }
                if pad_bytes.is_multiple_of(MATRIX_PITCH_BYTES) && problem.array.row_bytes().is_none_or(|declared| declared == row_bytes))
    };
    let families = [
        candidates.unpaddings(&all),
        candidates.paddings(),
        candidates.transpositions(),
        candidates.reorderings(problem.array),
        candidates.swizzles(),
    ];
    let families = families.map(|mut family| {
        family.retain(|layout| suits_matrices(layout) && problem.without_lanes().all(|request| layout.suits(request)));
        family
    });
    let rounding = |layout| rounding(problem, layout, &each[0]);
    let writer = family.as_ref().map(|family| LayoutWriter::new(problem, family));

    let advice = |(layout, price): (Layout, LayoutCost)| {
        let edit = match &writer {
            Some(writer) => writer.edits(layout, || rounding(layout)).remove(0),
            None => rounding(layout).map_or_else(|| SourceEdit::choose(problem.array, layout), SourceEdit::RoundPitch),
        };
        BestLayout { layout, price, outcome: writer.as_ref().map(|writer| writer.write(layout, &edit)), edit }
    };
    if let Some(writer) = writer.as_ref().filter(|_| matches!(family, Some(Ok(_)))) {
        let mut found = Vec::new();
        for (layout, edit, rewrite) in writer.pitch_swizzles() {
            found.push(BestLayout { layout, price: all.price_under(layout), edit, outcome: Some(Ok(rewrite)) });
        }
        found.extend(written_layouts(writer, &families, &all, &rounding));
        // These are often better than any patch, and their author can make them: by dropping a padding, or by finding room.
        let [unpaddings, paddings, ..] = &families;
        found.extend(all.best(unpaddings.iter().copied()).map(&advice));
        let lacks_room =
            |found: &BestLayout| matches!(&found.outcome, Some(Err(refusal)) if refusal.reason.is_lack_of_room());
        found.extend(
            all.best(paddings.iter().copied())
                .map(&advice)
                .filter(|found| problem.array.is_dynamic && lacks_room(found)),
        );
        let fixes = ranked(problem, found, &all, &each);
        if fixes.iter().any(|fix| fix.rewrite.is_some()) {
            return fixes;
        }
    }
    let mut fixes =
        ranked(problem, families.into_iter().filter_map(|family| all.best(family)).map(advice).collect(), &all, &each);
    if let Some((operation, location)) = problem.triton_operation() {
        fixes.truncate(1);
        for fix in &mut fixes {
            (fix.edit, fix.cautions) = (SourceEdit::InTriton(operation, location.clone()), Vec::new());
            fix.changes = changes(problem, fix.layout, false);
        }
    }
    fixes
}

/// The best layout of a family.
struct BestLayout {
    layout: Layout,
    price: LayoutCost,
    edit: SourceEdit,
    /// None without the array's source.
    outcome: Option<Result<Rewrite, Refusal>>,
}

/// Of each family, the best that can be written without an index map, and the best with one.
fn written_layouts(
    writer: &LayoutWriter<'_>,
    families: &[Vec<Layout>],
    all: &ArrayWorkload<'_>,
    rounding: &dyn Fn(Layout) -> Option<PitchRounding>,
) -> Vec<BestLayout> {
    let mut found: Vec<BestLayout> = Vec::new();
    for (family, is_map) in families.iter().flat_map(|family| [(family, false), (family, true)]) {
        let written = |layout| {
            let edit =
                writer.edits(layout, || rounding(layout)).into_iter().find(|edit| edit.is_index_map() == is_map)?;
            Some((writer.write(layout, &edit).ok()?, edit))
        };
        let has_such_edit =
            |&layout: &Layout| writer.edits(layout, || None).iter().any(|edit| edit.is_index_map() == is_map);
        if let Some((layout, price)) =
            all.best_allowed(family.iter().copied().filter(has_such_edit), |layout| written(layout).is_some())
            && let Some((rewrite, edit)) = written(layout)
            && found.iter().all(|earlier| earlier.layout != layout)
        {
            found.push(BestLayout { layout, price, edit, outcome: Some(Ok(rewrite)) });
        }
    }
    found
}

/// Those that gain enough under each of the workloads, the best first.
fn ranked(
    problem: &LayoutProblem<'_>,
    found: Vec<BestLayout>,
    all: &ArrayWorkload<'_>,
    each: &[ArrayWorkload<'_>],
) -> Vec<LayoutFix> {
    let now = all.price_now();
    let fewest = found.iter().map(|found| found.price.wavefronts).fold(now.wavefronts, f64::min);
    let least_gain = (LEAST_GAIN * now.excess).max((now.wavefronts - fewest) / 2.0);
    let mut ranked = Vec::new();
    for found in found {
        let helps = |one: &ArrayWorkload<'_>| {
            let now = one.price_now();
            now.wavefronts - one.price_under(found.layout).wavefronts >= LEAST_GAIN * now.excess
        };
        if now.wavefronts - found.price.wavefronts >= least_gain && (each.len() == 1 || each.iter().all(helps)) {
            let steps_behind = ((found.price.wavefronts - fewest) / (CLOSE * now.excess)) as u64;
            let fix = fix(problem, found, each);
            ranked.push((Drawbacks::of(&fix, steps_behind), fix));
        }
    }
    ranked.sort_by(|(a, _), (b, _)| a.cmp(b));
    // Nobody flattens an array while something plainer does as well.
    if ranked.first().is_some_and(|(best, _)| !best.flattens) {
        ranked.retain(|(drawbacks, _)| !drawbacks.flattens);
    }
    let mut fixes: Vec<_> = ranked.into_iter().map(|(_, fix)| fix).collect();
    if let Some(best) =
        fixes.first_mut().filter(|best| best.excess_after as f64 > LEAST_GAIN * best.excess_before as f64)
    {
        best.cautions.extend(problem.interleaving().map(Caution::Interleave));
    }
    fixes
}

/// Where most of an array's excess is out of sight, mending the rest would mislead.
fn is_mostly_unseen(problem: &LayoutProblem<'_>) -> bool {
    let named = problem.suspects().filter(|access| problem.array.is_named_by(access));
    let unseen = total(named.map(|access| access.cost.excess)).saturating_add(problem.untrusted_excess());
    problem.trusted_excess().saturating_add(problem.hidden_excess()) <= unseen / 3
}

/// Its figures are those of the worst of the workloads.
fn fix(
    problem: &LayoutProblem<'_>,
    BestLayout { layout, edit, outcome, .. }: BestLayout,
    workloads: &[ArrayWorkload<'_>],
) -> LayoutFix {
    let (mut shown, mut hidden) = (0, 0);
    for workload in workloads {
        let as_shown =
            ArrayWorkload { start: workload.start, demands: workload.demands.clone(), rule: &on_source_page };
        let excess = as_shown.price_under(layout).excess.round() as u64;
        shown = excess.max(shown);
        if problem.hidden_excess() > 0 {
            hidden = (workload.price_under(layout).excess.round() as u64).saturating_sub(excess).max(hidden);
        }
    }
    let changes = changes(problem, layout, edit.is_index_map());
    let mut fix = LayoutFix {
        array: problem.array.clone(),
        layout,
        edit,
        rewrite: outcome.clone().and_then(Result::ok),
        changes,
        excess_before: problem.trusted_excess().saturating_add(problem.untrusted_excess()),
        excess_after: shown.saturating_add(problem.untrusted_excess()),
        hidden_before: problem.hidden_excess(),
        hidden_after: hidden,
        has_totals: problem.members().all(|access| problem.launch.counts(access.id)),
        blocks_per_sm: None,
        cautions: outcome.and_then(Result::err).map(Caution::Refused).into_iter().collect(),
    };
    let blocks = |extra_bytes| occupancy::blocks_per_sm(problem.launch, extra_bytes);
    fix.blocks_per_sm =
        blocks(0).zip(blocks(fix.extra_launch_bytes())).map(|(before, after)| BlocksPerSm { before, after });
    fix.cautions.extend(cautions(problem, &fix, shown > 0));
    fix
}

/// For a padding of rows whose pitch the arguments set: the rule that gives as good a pitch for any of their values.
fn rounding(problem: &LayoutProblem<'_>, layout: Layout, workload: &ArrayWorkload<'_>) -> Option<PitchRounding> {
    let Layout::Pad { row_bytes, pad_bytes } = layout else { return None };
    let evidence = problem.evidence;
    let growing = evidence.shaping.pitches.iter().filter(|(access, _)| problem.array.members.contains(access));
    let distances: Vec<_> = growing.map(|&(_, distance)| distance).collect();
    // A walk along a diagonal also grows with the pitch, but is off by an element.
    if !distances.contains(&row_bytes)
        || distances.iter().any(|&other| other != row_bytes && other.abs_diff(row_bytes) <= WIDEST_ELEMENT)
    {
        return None;
    }
    let element_bytes = match index_bytes(problem.array, layout) {
        1 => problem.ops().iter().map(|op| op.bytes).min()?.min(layout.whole_bytes()),
        declared => declared,
    };
    // The banks repeat, so that one cycle of pitches stands for all.
    let wavefronts = |pad_bytes| workload.price_under(Layout::Pad { row_bytes, pad_bytes }).wavefronts;
    let allowed = wavefronts(pad_bytes) + CLOSE * workload.price_now().excess;
    let is_period = |&period: &u32| {
        (period..WAVEFRONT_BYTES).step_by(period as usize).all(|more| wavefronts(pad_bytes + more) <= allowed)
    };
    let periods = (0..WAVEFRONT_BYTES.ilog2()).map(|exponent| 1 << exponent);
    let period = periods.filter(|&period| period > pad_bytes).find(is_period).unwrap_or(WAVEFRONT_BYTES);

    let before = row_bytes / element_bytes;
    let mut arguments =
        evidence.given.iter().chain(&evidence.inferred).filter(|argument| argument.value == i64::from(before));
    Some(PitchRounding {
        element_bytes,
        before,
        after: before + pad_bytes / element_bytes,
        modulus: period / element_bytes,
        argument: match (arguments.next(), arguments.next()) {
            (Some(only), None) => Some(only.name),
            _ => None,
        },
    })
}
