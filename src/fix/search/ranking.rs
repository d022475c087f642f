//! The last step of the search for one array: drops the layouts that gain too little, makes a [`LayoutFix`] of each
//! other one, and sorts those by their drawbacks.

use log::debug;

use super::cautions::cautions;
use super::changes::access_changes;
use super::interleaving::find_interleaving;
use super::problem::{LayoutProblem, ProblemWorkloads};
use crate::fix::layouts::{ArrayWorkload, Layout, LayoutCost, SourceEdit};
use crate::fix::proposal::{BlocksPerSm, Caution, LayoutFix};
use crate::fix::refusal::RewriteResult;
use crate::fix::rewrite::{EditStyle, Rewrite};
use crate::gpu::banks::RequestCost;
use crate::gpu::request::Request;
use crate::profile::SharedOp;

/// A layout that removes less than this fraction of an array's trusted excess is not worth typing.
const LEAST_GAIN_FRACTION: f64 = 0.25;
/// Two results that differ by less than this fraction of the excess count as equally good.
pub const CLOSE_FRACTION: f64 = 0.05;

/// A layout that is the best of its kind, with its cost in wavefronts and its edit.
pub struct PricedLayout {
    pub layout: Layout,
    /// The cost of `ProblemWorkloads::combined` under the layout.
    pub cost: LayoutCost,
    pub edit: SourceEdit,
    /// The result of writing the edit, or `None` without the array's source.
    pub outcome: Option<RewriteResult<Rewrite>>,
}

/// What counts against a fix. Fixes are sorted by this, so an earlier field outweighs all later ones.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    slows_copies: bool,
    /// How far the fix is behind the layout with the fewest wavefronts, in steps of [`CLOSE_FRACTION`] of the excess.
    steps_behind: u64,
    /// Whether the patch turns an array with rows into a flat one.
    flattens: bool,
    /// Whether the array would grow past a limit of shared memory.
    passes_limit: bool,
    is_for_these_arguments: bool,
    is_issue_bound: bool,
    /// Whether fewer blocks would fit on an SM.
    loses_blocks: bool,
    splits_vectors: bool,
    /// The style of the patch. A fix that is only advice has none, and so comes before a patch that is otherwise its
    /// equal.
    style: Option<EditStyle>,
}

impl Drawbacks {
    fn new(fix: &LayoutFix, steps_behind: u64) -> Self {
        let style = fix.rewrite.as_ref().map(|rewrite| rewrite.style);
        let is_limit =
            |caution: &Caution| matches!(caution, Caution::PassesStaticLimit { .. } | Caution::PassesBlockLimit { .. });
        Self {
            slows_copies: fix.cautions.contains(&Caution::SlowsCopies),
            steps_behind,
            flattens: style == Some(EditStyle::Flattening),
            passes_limit: fix.cautions.iter().any(is_limit),
            is_for_these_arguments: fix.cautions.contains(&Caution::ForTheseArguments),
            is_issue_bound: fix.cautions.contains(&Caution::IssueBound),
            loses_blocks: fix.blocks_per_sm.is_some_and(BlocksPerSm::is_loss),
            splits_vectors: fix.splits_vectors(),
            style,
        }
    }
}

/// The fixes for those of `found` that gain enough, the best first.
pub fn rank(problem: &LayoutProblem<'_>, mut found: Vec<PricedLayout>, workloads: &ProblemWorkloads) -> Vec<LayoutFix> {
    let present = workloads.combined.price_now();
    drop_needless_unpadding(problem, &mut found, present);
    let fewest_wavefronts = found.iter().map(|priced| priced.cost.wavefronts).fold(present.wavefronts, f64::min);
    // A layout must also gain at least half as much as the best one does.
    let least_gain = (LEAST_GAIN_FRACTION * present.excess).max((present.wavefronts - fewest_wavefronts) / 2.0);

    let mut ranked = Vec::new();
    for priced in found {
        let (layout, gain) = (priced.layout, present.wavefronts - priced.cost.wavefronts);
        let gains_enough = gain >= least_gain;
        if !gains_enough {
            debug!("{problem}: {layout:?} fell, since it saves {gain:.0} wavefronts and {least_gain:.0} are needed");
        } else if !helps_each(&workloads.by_possibility, layout) {
            debug!("{problem}: {layout:?} fell, since it gains too little for some value of an unknown argument");
        } else {
            let steps_behind =
                ((priced.cost.wavefronts - fewest_wavefronts) / (CLOSE_FRACTION * present.excess)) as u64;
            let fix = make_fix(problem, priced, &workloads.by_possibility);
            let drawbacks = Drawbacks::new(&fix, steps_behind);
            debug!("{problem}: {layout:?} saves {gain:.0} wavefronts, and is ranked by {drawbacks:?}");
            ranked.push((drawbacks, fix));
        }
    }
    ranked.sort_by(|(a, _), (b, _)| a.cmp(b));

    // Nobody would flatten an array when a plainer fix does as well.
    let may_flatten = ranked.first().is_some_and(|(best, _)| best.flattens);
    let mut fixes = Vec::new();
    for (drawbacks, fix) in ranked {
        if drawbacks.flattens && !may_flatten {
            debug!("{problem}: {:?} fell, since it flattens the array and the best fix does not", fix.layout);
        } else {
            fixes.push(fix);
        }
    }
    // If even the best layout leaves much of the excess, the lanes may be taking the wrong elements.
    if let Some(best) = fixes.first_mut()
        && best.excess_after as f64 > LEAST_GAIN_FRACTION * best.excess_before as f64
    {
        best.cautions.extend(find_interleaving(problem).map(Caution::Interleave));
    }
    fixes
}

/// Keeps the layout that drops a padding only if the padding is surely unused, and no plainer edit does as well. An array
/// that cp.async.cg fills always keeps it, since the copy's time follows its sectors and not its wavefronts.
fn drop_needless_unpadding(problem: &LayoutProblem<'_>, found: &mut Vec<PricedLayout>, present: LayoutCost) {
    let Some(position) = found.iter().position(|priced| matches!(priced.layout, Layout::Unpad { .. })) else { return };
    if problem.has_bypass_copy() {
        return;
    }
    let unpadding = &found[position];
    let lead = if unpadding.edit.is_index_map() { CLOSE_FRACTION * present.excess } else { 0.0 };
    let mut others = found.iter().filter(|other| other.layout != unpadding.layout);
    let is_best = others.all(|other| unpadding.cost.wavefronts + lead <= other.cost.wavefronts);
    if !is_best || !problem.is_wholly_seen() {
        debug!("{problem}: {:?} fell, since another layout does as well or the padding may be used", unpadding.layout);
        found.remove(position);
    }
}

/// Whether a layout gains enough under each set of arguments that fits the report.
fn helps_each(workloads: &[ArrayWorkload<'_>], layout: Layout) -> bool {
    // A single workload is the same as the combined one, on which the gain is known already.
    workloads.len() == 1
        || workloads.iter().all(|workload| {
            let present = workload.price_now();
            present.wavefronts - workload.price_under(layout).wavefronts >= LEAST_GAIN_FRACTION * present.excess
        })
}

/// Makes a fix of a layout, by adding its figures and cautions. The figures are those of the worst of `workloads`.
fn make_fix(problem: &LayoutProblem<'_>, priced: PricedLayout, workloads: &[ArrayWorkload<'_>]) -> LayoutFix {
    let PricedLayout { layout, edit, outcome, .. } = priced;
    let left = ExcessLeft::under(problem, layout, workloads);
    let (rewrite, refused) = match outcome {
        Some(Ok(rewrite)) => (Some(rewrite), Vec::new()),
        Some(Err(refusal)) => (None, vec![Caution::Refused(refusal)]),
        None => (None, Vec::new()),
    };
    // An array whose declaration is unknown is taken to have rows. Padding those adds no index arithmetic.
    let is_longer_row = problem.array.declaration.is_none() && matches!(edit, SourceEdit::PadFlat { .. });
    let mut fix = LayoutFix {
        array: problem.array.clone(),
        layout,
        changes: access_changes(problem, layout, edit.is_index_map() && !is_longer_row),
        edit,
        rewrite,
        narrowest_access_bytes: problem.ops().iter().map(|op| op.bytes).min(),
        excess_before: problem.trusted_excess().saturating_add(problem.untrusted_excess()),
        excess_after: left.reported.saturating_add(problem.untrusted_excess()),
        hidden_before: problem.total_hidden_excess(),
        hidden_after: left.unreported,
        has_totals: problem.members().all(|access| problem.launch.knows_count_of(access.id)),
        blocks_per_sm: None,
        cautions: refused,
    };
    fix.blocks_per_sm = BlocksPerSm::with_extra_bytes(problem.launch, fix.extra_launch_bytes());
    fix.cautions.extend(cautions(problem, &fix, left.reported > 0));
    fix
}

/// The excess wavefronts that the trusted accesses keep under a layout.
#[derive(Default)]
struct ExcessLeft {
    /// The excess that ncu's Source page would show.
    reported: u64,
    /// The further excess on the hardware. It is counted only for an array that has some to begin with.
    unreported: u64,
}

impl ExcessLeft {
    /// The highest figures that any of `workloads` gives.
    fn under(problem: &LayoutProblem<'_>, layout: Layout, workloads: &[ArrayWorkload<'_>]) -> Self {
        let excess = |workload: &ArrayWorkload<'_>| workload.price_under(layout).excess.round() as u64;
        let mut worst = Self::default();
        for workload in workloads {
            let demands = workload.requests.clone();
            let reported =
                excess(&ArrayWorkload { start: workload.start, requests: demands, rule: &cost_on_source_page });
            worst.reported = worst.reported.max(reported);
            if problem.total_hidden_excess() > 0 {
                worst.unreported = worst.unreported.max(excess(workload).saturating_sub(reported));
            }
        }
        worst
    }
}

fn cost_on_source_page(op: SharedOp, request: &Request) -> Option<RequestCost> {
    request.on_source_page(op)
}
