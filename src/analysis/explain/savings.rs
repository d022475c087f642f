//! Estimates what a launch's excess costs in time, and what each fix and each line would save. It asks the timing model
//! in `gpu::timing`, and `launch_analysis` keeps the result. To "price" a change is to have that model estimate the
//! time that it saves.

use rayon::prelude::*;

use super::figures::{LaunchFigures, Verdict};
use super::kernel_analysis::{AnalysisDepth, KernelAnalysis};
use super::lines::LineSummary;
use crate::fix::{self, LayoutFix};
use crate::gpu::Estimate;
use crate::gpu::timing::{EstimateBasis, LaunchChange, Limit, Saving, TimeEstimator};
use crate::profile::{Launch, Metric, PerAccess, total};
use crate::sass::SharedAccesses;

/// This many of the worst lines are estimated one by one. The others get one joint estimate, which is shared out in
/// proportion to their excess.
const PRICED_LINES: usize = 4;
/// A further fix is recommended only if it saves this much more of the launch's time.
const LEAST_ADDED_SAVING: f64 = 0.005;
/// Launches with the same counts share one estimate if their cycles and unit throughputs differ by at most this share.
const TIMING_TOLERANCE: f64 = 0.04;

/// Estimated savings, each as a share of the launch's time. An unknown one is `None`.
#[derive(Clone, Debug, Default)]
pub struct LaunchSavings {
    /// What the timing model had to go by.
    pub basis: Option<EstimateBasis>,
    /// What removing all of the excess would save, if that cost nothing. It is the launch's headline figure, and is the
    /// same at every depth of analysis.
    pub excess_cost: Option<Estimate>,
    /// What limits the kernel's speed without the excess.
    pub limit_without_excess: Option<Limit>,
    /// Whether the excess costs next to nothing.
    pub is_negligible: bool,
    /// The positions among the kernel's fixes of those that save most together. Each is the best of its array.
    pub recommended: Vec<usize>,
    /// What the recommended fixes save together. If there is no fix, it is `excess_cost`.
    pub time_saved: Option<Estimate>,
    /// What limits the kernel's speed once those fixes are made.
    pub next_limit: Option<Limit>,
    /// What each of the kernel's fixes saves alone, in their order. Below [`AnalysisDepth::Fixes`], only the best of each
    /// array has an estimate.
    pub of_fixes: Vec<Option<Estimate>>,
    /// What each conflicted line's excess costs, in the order of the lines. It is empty at the depths that print none.
    pub of_lines: Vec<Estimate>,
}

impl LaunchSavings {
    pub fn new(launch: &Launch, figures: &LaunchFigures, kernel_analysis: &KernelAnalysis<'_>) -> Self {
        let KernelAnalysis { depth, hidden_excess, .. } = kernel_analysis;
        let fixes = kernel_analysis.fixes();
        let is_best = |position: usize| position == 0 || !fixes[position].is_alternative_to(&fixes[position - 1]);
        let excess = if figures.verdict == Verdict::AddressConflicts { figures.excess() } else { None };
        let is_clean = !matches!(figures.verdict, Verdict::AddressConflicts | Verdict::Undetermined);
        let zero_if_clean = is_clean.then_some(Estimate::ZERO);
        let mut savings = Self {
            excess_cost: zero_if_clean,
            time_saved: zero_if_clean,
            recommended: (0..fixes.len()).filter(|&position| is_best(position)).collect(),
            of_fixes: vec![None; fixes.len()],
            ..Self::default()
        };
        if excess.is_none() && fixes.is_empty() {
            return savings;
        }
        let Some(estimator) = TimeEstimator::of(launch, hidden_excess) else { return savings };
        let price_alone = |(position, fix)| {
            let is_printed = *depth == AnalysisDepth::Fixes || is_best(position);
            is_printed.then(|| estimator.price(&fix::combined_change(&[fix])))
        };
        let alone: Vec<_> = fixes.par_iter().enumerate().map(price_alone).collect();
        savings.basis = Some(estimator.basis());
        savings.of_fixes = alone.iter().map(|saving| Some(saving.as_ref()?.share)).collect();
        let Some(excess) = excess else { return savings };

        let cost = cost_of_excess(&estimator, launch, figures, kernel_analysis, excess);
        let best = savings.recommended.iter().filter_map(|&position| Some((position, alone[position]?)));
        let (recommended, fixed) = recommend(&estimator, fixes, best.collect()).unwrap_or((Vec::new(), cost));
        let prints_lines = matches!(depth, AnalysisDepth::Causes | AnalysisDepth::Fixes);
        Self {
            excess_cost: Some(cost.share),
            limit_without_excess: Some(cost.next_limit),
            is_negligible: cost.is_negligible(),
            recommended,
            time_saved: Some(fixed.share),
            next_limit: Some(fixed.next_limit),
            of_lines: if prints_lines { of_lines(&estimator, launch, kernel_analysis, cost.share) } else { Vec::new() },
            ..savings
        }
    }
}

/// What all of a launch's `excess` costs.
///
/// Unreported excess counts only if the counts themselves show some. Else a triage, which does not replay the launch to
/// look for any, would give another figure than `explain`.
fn cost_of_excess(
    estimator: &TimeEstimator<'_>,
    launch: &Launch,
    figures: &LaunchFigures,
    KernelAnalysis { accesses, hidden_excess, .. }: &KernelAnalysis<'_>,
    excess: u64,
) -> Saving {
    let removal = |unreported: &PerAccess<u64>| {
        let excess_of = |id, reported: u64| reported.saturating_add(unreported.get(&id).copied().unwrap_or(0));
        LaunchChange::removing(
            excess,
            accesses.values().map(|access| (access.id, excess_of(access.id, access.cost.excess))),
        )
    };
    if !hidden_excess.is_empty()
        && !figures.shows_unreported_excess()
        && let Some(by_counts_alone) = TimeEstimator::of(launch, &PerAccess::new())
    {
        return by_counts_alone.price(&removal(&PerAccess::new()));
    }
    estimator.price(&removal(hidden_excess))
}

/// Whether two launches of the same code and counts also took about the same cycles, at about the same throughputs, so
/// that one estimate serves both.
pub fn cost_alike(a: &Launch, b: &Launch) -> bool {
    // `least_tolerance` is an absolute difference that always passes, so that throughputs near 0 can match too.
    let is_near = |a: Option<f64>, b: Option<f64>, least_tolerance: f64| match (a, b) {
        (Some(a), Some(b)) => (a - b).abs() <= (TIMING_TOLERANCE * a).max(least_tolerance),
        _ => a == b,
    };
    let uses = [Metric::L1Use, Metric::L2Use, Metric::DramUse, Metric::SmUse];
    !a.executions.is_empty()
        && a.arch == b.arch
        && is_near(a.metrics.elapsed_cycles(), b.metrics.elapsed_cycles(), 0.0)
        && uses
            .into_iter()
            .all(|metric| is_near(a.metrics.fraction(metric), b.metrics.fraction(metric), TIMING_TOLERANCE / 2.0))
}

/// Picks the fixes to make together, and returns their positions and their saving. `best` has the best fix of each array,
/// with what it saves alone. The one that saves most is always taken, and each other one if it adds to the saving.
fn recommend(
    estimator: &TimeEstimator<'_>,
    fixes: &[LayoutFix],
    mut best: Vec<(usize, Saving)>,
) -> Option<(Vec<usize>, Saving)> {
    best.sort_by(|(_, a), (_, b)| b.share.estimate.total_cmp(&a.share.estimate));
    let (&(first, mut saving), others) = best.split_first()?;
    let mut chosen = vec![first];
    for &(position, _) in others {
        let together: Vec<_> = chosen.iter().chain([&position]).map(|&position| &fixes[position]).collect();
        let larger = estimator.price(&fix::combined_change(&together));
        if larger.share.estimate >= saving.share.estimate + LEAST_ADDED_SAVING {
            chosen.push(position);
            saving = larger;
        }
    }
    Some((chosen, saving))
}

/// What removing each conflicted line's excess alone saves. `of_all` is the cost of all the launch's excess.
fn of_lines(
    estimator: &TimeEstimator<'_>,
    launch: &Launch,
    kernel_analysis: &KernelAnalysis<'_>,
    of_all: Estimate,
) -> Vec<Estimate> {
    let lines = kernel_analysis.lines_of(launch);
    let conflicted: Vec<_> = lines.iter().filter(|line| line.has_excess()).collect();
    if conflicted.len() == 1 && kernel_analysis.hidden_excess.is_empty() && !kernel_analysis.accesses.is_empty() {
        return vec![of_all];
    }
    let price = |lines: &[&LineSummary]| estimator.price(&removal(lines, &kernel_analysis.accesses)).share;
    let (first, rest) = conflicted.split_at(conflicted.len().min(PRICED_LINES));
    let mut priced: Vec<_> = first.par_iter().map(|&line| price(&[line])).collect();
    if !rest.is_empty() {
        let (together, excess) = (price(rest), rest.iter().map(|line| line.cost.excess as f64).sum::<f64>());
        priced.extend(rest.iter().map(|line| together.scaled(line.cost.excess as f64 / excess)));
    }
    priced
}

/// The change that removes these lines' excess and costs nothing, for the timing model to estimate.
pub fn removal(lines: &[&LineSummary], accesses: &SharedAccesses<'_>) -> LaunchChange {
    let placed = lines.iter().flat_map(|line| line.accesses.iter()).map(|id| (*id, accesses[id].cost.excess));
    LaunchChange::removing(total(lines.iter().map(|line| line.cost.excess)), placed)
}
