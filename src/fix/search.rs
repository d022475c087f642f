//! Finds the best layouts for each array of a launch, and ranks them by what else they cost.

use std::cmp::Reverse;
use std::sync::Arc;

use super::array::Array;
use super::candidates::Candidates;
use super::cautions::cautions;
use super::edit::{Edit, Rounding, index_bytes};
use super::layout::Layout;
use super::problem::Problem;
use super::proposal::{BlocksPerSm, Caution, Fix};
use super::workload::Workload;
use crate::correlate::Accesses;
use crate::evidence::Evidence;
use crate::model::banks::{Service, WAVEFRONT_BYTES};
use crate::model::occupancy;
use crate::model::request::Request;
use crate::profile::{Launch, PerAccess, SharedOp, total};

/// A layout that removes less of an array's trusted excess than this is not worth typing.
const LEAST_GAIN: f64 = 0.25;
/// Layouts within this share of the excess of each other are ranked by their other costs.
const CLOSE: f64 = 0.05;
/// In bytes.
const WIDEST_ELEMENT: u32 = 16;

/// The fixes for every array, the array with the most to gain first, and within it the best.
pub fn fixes(
    launch: &Launch,
    accesses: &Accesses<'_>,
    evidence: &Evidence,
    hidden: &PerAccess<u64>,
    arrays: &[Arc<Array>],
) -> Vec<Fix> {
    let for_array = |array| solve(&Problem { launch, accesses, evidence, hidden, array });
    let mut groups: Vec<_> = arrays.iter().map(for_array).filter(|fixes| !fixes.is_empty()).collect();
    groups.sort_by_key(|fixes| Reverse(fixes[0].gain()));
    groups.concat()
}

/// What counts against a fix, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    slows_copies: bool,
    /// How far it is behind the layout with the fewest wavefronts, in steps of [`CLOSE`].
    steps_behind: u64,
    passes_limit: bool,
    is_for_these_arguments: bool,
    is_issue_bound: bool,
    loses_blocks: bool,
    splits_vectors: bool,
}

impl Drawbacks {
    fn of(fix: &Fix, steps_behind: u64) -> Self {
        Self {
            slows_copies: fix.cautions.contains(&Caution::SlowsCopies),
            steps_behind,
            passes_limit: fix
                .cautions
                .iter()
                .any(|caution| matches!(caution, Caution::PassesStaticLimit { .. } | Caution::PassesBlockLimit { .. })),
            is_for_these_arguments: fix.cautions.contains(&Caution::ForTheseArguments),
            is_issue_bound: fix.cautions.contains(&Caution::IssueBound),
            loses_blocks: fix.blocks_per_sm.is_some_and(|blocks| blocks.after < blocks.before),
            splits_vectors: fix.splits_vectors(),
        }
    }
}

fn on_hardware(op: SharedOp, request: &Request) -> Option<Service> {
    request.on_hardware(op)
}

fn on_source_page(op: SharedOp, request: &Request) -> Option<Service> {
    request.on_source_page(op)
}

fn solve(problem: &Problem<'_>) -> Vec<Fix> {
    if is_mostly_unseen(problem) {
        return Vec::new();
    }
    let start = problem.array.addresses.start;
    let workload = |judgements| Workload { start, demands: problem.demands(judgements), rule: &on_hardware };
    let each: Vec<_> = problem.evidence.possibilities().iter().map(workload).collect();
    let all = Workload {
        start,
        demands: each.iter().flat_map(|one| one.demands.iter().copied()).collect(),
        rule: &on_hardware,
    };

    let candidates = Candidates::for_array(problem.array, &problem.ops(), &all);
    let families =
        [candidates.unpaddings(&all), candidates.paddings(), candidates.transpositions(), candidates.swizzles()];
    let is_allowed = |layout: &Layout| problem.without_lanes().all(|request| layout.suits(request));
    let best = |family: Vec<Layout>| all.best(family.into_iter().filter(is_allowed));
    let found: Vec<_> = families.into_iter().filter_map(best).collect();

    let now = all.price_now();
    let fewest = found.iter().map(|(_, price)| price.wavefronts).fold(now.wavefronts, f64::min);
    let least_gain = (LEAST_GAIN * now.excess).max((now.wavefronts - fewest) / 2.0);
    let mut ranked = Vec::new();
    for (layout, price) in found {
        let helps = |one: &Workload<'_>| {
            let now = one.price_now();
            now.wavefronts - one.price_under(layout).wavefronts >= LEAST_GAIN * now.excess
        };
        if now.wavefronts - price.wavefronts >= least_gain && (each.len() == 1 || each.iter().all(helps)) {
            let fix = fix(problem, layout, &each);
            let steps_behind = ((price.wavefronts - fewest) / (CLOSE * now.excess)) as u64;
            ranked.push((Drawbacks::of(&fix, steps_behind), fix));
        }
    }
    ranked.sort_by(|(a, _), (b, _)| a.cmp(b));
    ranked.into_iter().map(|(_, fix)| fix).collect()
}

/// Where most of an array's excess is out of sight, mending the rest would mislead.
fn is_mostly_unseen(problem: &Problem<'_>) -> bool {
    let named = problem.suspects().filter(|access| problem.array.is_named_by(access));
    let unseen = total(named.map(|access| access.cost.excess)).saturating_add(problem.untrusted_excess());
    problem.trusted_excess().saturating_add(problem.hidden_excess()) <= unseen / 3
}

/// Its figures are those of the worst of the workloads.
fn fix(problem: &Problem<'_>, layout: Layout, workloads: &[Workload<'_>]) -> Fix {
    let (mut shown, mut hidden) = (0, 0);
    for workload in workloads {
        let as_shown = Workload { start: workload.start, demands: workload.demands.clone(), rule: &on_source_page };
        let excess = as_shown.price_under(layout).excess.round() as u64;
        shown = excess.max(shown);
        if problem.hidden_excess() > 0 {
            hidden = (workload.price_under(layout).excess.round() as u64).saturating_sub(excess).max(hidden);
        }
    }
    let edit =
        rounding(problem, layout, &workloads[0]).map_or_else(|| Edit::choose(problem.array, layout), Edit::RoundPitch);
    let blocks = |extra_bytes: u32| occupancy::blocks_per_sm(problem.launch, extra_bytes.into());
    let blocks = blocks(0).zip(blocks(layout.extra_bytes(problem.array.bytes())));
    Fix {
        array: problem.array.clone(),
        layout,
        excess_before: problem.trusted_excess().saturating_add(problem.untrusted_excess()),
        excess_after: shown.saturating_add(problem.untrusted_excess()),
        hidden_before: problem.hidden_excess(),
        hidden_after: hidden,
        has_totals: problem.members().all(|access| problem.launch.counts(access.id)),
        blocks_per_sm: blocks.map(|(before, after)| BlocksPerSm { before, after }),
        cautions: cautions(problem, layout, &edit, shown > 0),
        edit,
    }
}

/// For a padding of rows whose pitch the arguments set: the rule that gives as good a pitch for any of their values.
fn rounding(problem: &Problem<'_>, layout: Layout, workload: &Workload<'_>) -> Option<Rounding> {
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
    Some(Rounding {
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
