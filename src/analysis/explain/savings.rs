//! What a launch's excess costs in time, and what each fix of it saves.

use rayon::prelude::*;

use super::figures::{LaunchFigures, Verdict};
use super::kernel_analysis::{AnalysisDepth, KernelAnalysis};
use super::lines::LineSummary;
use crate::fix::{self, LayoutFix};
use crate::gpu::Estimate;
use crate::gpu::timing::{EstimateBasis, LaunchChange, Limit, NEGLIGIBLE, Saving, TimeEstimator};
use crate::profile::{Launch, Metric, total};
use crate::sass::SharedAccesses;

/// So many lines are priced one by one. The others get their share of what they save together.
const PRICED_LINES: usize = 4;
/// Launches of the same counts whose figures are within this share of each other have one price.
const ALIKE: f64 = 0.04;

/// Shares of the duration. Unknown is `None`.
#[derive(Clone, Debug, Default)]
pub struct LaunchSavings {
    pub grounds: Option<EstimateBasis>,
    /// What removing all of the excess would save, if that cost nothing.
    pub excess_cost: Option<Estimate>,
    /// What the best fixes save together. Without any, the cost of the excess.
    pub time_saved: Option<Estimate>,
    /// What bounds the kernel then.
    pub next_limit: Option<Limit>,
    /// Whether the excess costs next to nothing.
    pub is_negligible: bool,
    /// For each fix of the study, alone.
    pub of_fixes: Vec<Option<Estimate>>,
    /// For each of its lines with excess, alone.
    pub of_lines: Vec<Estimate>,
}

impl LaunchSavings {
    pub fn new(launch: &Launch, figures: &LaunchFigures, kernel_analysis: &KernelAnalysis<'_>) -> Self {
        let fixes = kernel_analysis.fixes();
        let excess = figures.excess().filter(|_| figures.verdict == Verdict::AddressConflicts);
        let is_clean = !matches!(figures.verdict, Verdict::AddressConflicts | Verdict::Undetermined);
        let nothing = is_clean.then_some(Estimate::ZERO);
        let unpriced =
            Self { excess_cost: nothing, time_saved: nothing, of_fixes: vec![None; fixes.len()], ..Self::default() };
        if excess.is_none() && fixes.is_empty() {
            return unpriced;
        }
        let Some(estimator) = TimeEstimator::of(launch, &kernel_analysis.hidden) else { return unpriced };
        let of_fixes: Vec<_> = fixes.par_iter().map(|fix| estimator.price(&fix::change(&[fix]))).collect();
        let savings = Self {
            grounds: Some(estimator.grounds()),
            of_fixes: of_fixes.iter().map(|saving| Some(saving.share)).collect(),
            ..unpriced
        };
        let Some(excess) = excess else { return savings };

        let shown_or_hidden = kernel_analysis.accesses.values().map(|access| {
            (access.id, access.cost.excess.saturating_add(kernel_analysis.hidden.get(&access.id).copied().unwrap_or(0)))
        });
        let cost = estimator.price(&LaunchChange::removing(excess, shown_or_hidden));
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

    /// Whether the excess costs clearly more than the fixes gain.
    pub fn falls_short(&self) -> bool {
        self.excess_cost
            .zip(self.time_saved)
            .is_some_and(|(cost, saved)| cost.estimate - saved.estimate > 1.5 * NEGLIGIBLE)
    }
}

/// Whether two launches of the same code and counts also ran so alike that they have one price.
pub fn cost_alike(a: &Launch, b: &Launch) -> bool {
    let is_near = |a: Option<f64>, b: Option<f64>, slack: f64| match (a, b) {
        (Some(a), Some(b)) => (a - b).abs() <= (ALIKE * a).max(slack),
        _ => a == b,
    };
    let uses = [Metric::L1Use, Metric::L2Use, Metric::DramUse, Metric::SmUse];
    !a.executions.is_empty()
        && a.arch == b.arch
        && is_near(a.metrics.elapsed_cycles(), b.metrics.elapsed_cycles(), 0.0)
        && uses.into_iter().all(|metric| is_near(a.metrics.fraction(metric), b.metrics.fraction(metric), ALIKE / 2.0))
}

/// The first fix of each array, but for those that lose time where others gain.
fn of_best_fixes(estimator: &TimeEstimator<'_>, fixes: &[LayoutFix], alone: &[Saving]) -> Option<Saving> {
    let is_first = |&position: &usize| position == 0 || !fixes[position].is_alternative_to(&fixes[position - 1]);
    let firsts: Vec<_> = (0..fixes.len()).filter(is_first).collect();
    let harmless: Vec<_> =
        firsts.iter().copied().filter(|&position| alone[position].share.estimate > -NEGLIGIBLE).collect();
    let together = |positions: &[usize]| match *positions {
        [] => None,
        [only] => Some(alone[only]),
        _ => {
            Some(estimator.price(&fix::change(&positions.iter().map(|&position| &fixes[position]).collect::<Vec<_>>())))
        }
    };
    let without_harmful = if harmless.len() < firsts.len() { together(&harmless) } else { None };
    together(&firsts).into_iter().chain(without_harmful).max_by(|a, b| a.share.estimate.total_cmp(&b.share.estimate))
}

fn of_lines(
    estimator: &TimeEstimator<'_>,
    launch: &Launch,
    kernel_analysis: &KernelAnalysis<'_>,
    of_all: Estimate,
) -> Vec<Estimate> {
    let lines = kernel_analysis.lines_of(launch);
    let conflicted: Vec<_> = lines.iter().filter(|line| line.has_excess()).collect();
    if conflicted.len() == 1 && kernel_analysis.hidden.is_empty() && !kernel_analysis.accesses.is_empty() {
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

/// The removal of these lines' excess at no cost.
pub fn removal(lines: &[&LineSummary], accesses: &SharedAccesses<'_>) -> LaunchChange {
    let placed = lines.iter().flat_map(|line| line.accesses.iter()).map(|id| (*id, accesses[id].cost.excess));
    LaunchChange::removing(total(lines.iter().map(|line| line.cost.excess)), placed)
}
