//! Estimates what a launch's excess costs in time, and what each fix and each line would save. It asks the timing model
//! in `gpu::timing`, and `launch_analysis` keeps the result. To "price" a change is to have that model estimate the
//! time that it saves.

use rayon::prelude::*;

use super::figures::{LaunchFigures, Verdict};
use super::kernel_analysis::{AnalysisDepth, KernelAnalysis};
use super::lines::LineSummary;
use crate::fix::{self, LayoutFix};
use crate::gpu::Estimate;
use crate::gpu::timing::{EstimateBasis, LaunchChange, Limit, NEGLIGIBLE, Saving, TimeEstimator};
use crate::profile::{Launch, Metric, total};
use crate::sass::SharedAccesses;

/// This many of the worst lines are estimated one by one. The others get one joint estimate, which is shared out in
/// proportion to their excess.
const PRICED_LINES: usize = 4;
/// Launches with the same counts share one estimate if their cycles and unit throughputs differ by at most this share.
const TIMING_TOLERANCE: f64 = 0.04;

/// Estimated savings, each as a share of the launch's time. An unknown one is `None`.
#[derive(Clone, Debug, Default)]
pub struct LaunchSavings {
    /// What the timing model had to go by.
    pub basis: Option<EstimateBasis>,
    /// What removing all of the excess would save, if that cost nothing.
    pub excess_cost: Option<Estimate>,
    /// What the best fixes save together. If there is no fix, it is `excess_cost`.
    pub time_saved: Option<Estimate>,
    /// What limits the kernel's speed once the conflicts are fixed.
    pub next_limit: Option<Limit>,
    /// Whether the excess costs next to nothing.
    pub is_negligible: bool,
    /// What each of the kernel's fixes saves alone, in their order.
    pub of_fixes: Vec<Option<Estimate>>,
    /// What removing each conflicted line's excess alone saves, in the order of the lines.
    pub of_lines: Vec<Estimate>,
}

impl LaunchSavings {
    pub fn new(launch: &Launch, figures: &LaunchFigures, kernel_analysis: &KernelAnalysis<'_>) -> Self {
        let fixes = kernel_analysis.fixes();
        let excess = if figures.verdict == Verdict::AddressConflicts { figures.excess() } else { None };
        let is_clean = !matches!(figures.verdict, Verdict::AddressConflicts | Verdict::Undetermined);
        let zero_if_clean = is_clean.then_some(Estimate::ZERO);
        let unpriced = Self {
            excess_cost: zero_if_clean,
            time_saved: zero_if_clean,
            of_fixes: vec![None; fixes.len()],
            ..Self::default()
        };
        if excess.is_none() && fixes.is_empty() {
            return unpriced;
        }
        let Some(estimator) = TimeEstimator::of(launch, &kernel_analysis.hidden_excess) else { return unpriced };
        let of_fixes: Vec<_> = fixes.par_iter().map(|fix| estimator.price(&fix::combined_change(&[fix]))).collect();
        let savings = Self {
            basis: Some(estimator.basis()),
            of_fixes: of_fixes.iter().map(|saving| Some(saving.share)).collect(),
            ..unpriced
        };
        let Some(excess) = excess else { return savings };

        let excess_by_access = kernel_analysis.accesses.values().map(|access| {
            (
                access.id,
                access.cost.excess.saturating_add(kernel_analysis.hidden_excess.get(&access.id).copied().unwrap_or(0)),
            )
        });
        let cost = estimator.price(&LaunchChange::removing(excess, excess_by_access));
        let fixed = of_best_fixes(&estimator, fixes, &of_fixes).unwrap_or(cost);
        Self {
            excess_cost: Some(cost.share),
            time_saved: Some(fixed.share),
            next_limit: Some(fixed.next_limit),
            is_negligible: cost.is_negligible() && fixed.is_negligible(),
            of_lines: if kernel_analysis.depth == AnalysisDepth::Counts {
                Vec::new()
            } else {
                of_lines(&estimator, launch, kernel_analysis, cost.share)
            },
            ..savings
        }
    }

    /// Whether the excess costs clearly more than the fixes gain, which is by over 3% of the launch's time.
    pub fn falls_short(&self) -> bool {
        self.excess_cost
            .zip(self.time_saved)
            .is_some_and(|(cost, saved)| cost.estimate - saved.estimate > 1.5 * NEGLIGIBLE)
    }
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

/// What the best fix of each array saves together. Fixes that lose time on their own are left out if that saves more.
/// `alone` is what each of `fixes` saves by itself.
fn of_best_fixes(estimator: &TimeEstimator<'_>, fixes: &[LayoutFix], alone: &[Saving]) -> Option<Saving> {
    let is_best = |&position: &usize| position == 0 || !fixes[position].is_alternative_to(&fixes[position - 1]);
    let best: Vec<_> = (0..fixes.len()).filter(is_best).collect();
    let harmless: Vec<_> =
        best.iter().copied().filter(|&position| alone[position].share.estimate > -NEGLIGIBLE).collect();
    let without_harmful =
        if harmless.len() < best.len() { joint_saving(estimator, fixes, alone, &harmless) } else { None };
    let with_all = joint_saving(estimator, fixes, alone, &best);
    with_all.into_iter().chain(without_harmful).max_by(|a, b| a.share.estimate.total_cmp(&b.share.estimate))
}

/// What the fixes at `positions` save together. None if there are none.
fn joint_saving(
    estimator: &TimeEstimator<'_>,
    fixes: &[LayoutFix],
    alone: &[Saving],
    positions: &[usize],
) -> Option<Saving> {
    match *positions {
        [] => None,
        [only] => Some(alone[only]),
        _ => {
            let chosen: Vec<_> = positions.iter().map(|&position| &fixes[position]).collect();
            Some(estimator.price(&fix::combined_change(&chosen)))
        }
    }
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
