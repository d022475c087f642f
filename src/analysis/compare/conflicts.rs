//! Decides whether a kernel and its lines conflict more or less than they did, for `diff` and `check`.
//!
//! Like is compared with like. If the later launch is predicted and the earlier one was measured, the earlier code is
//! predicted too (see `replay::prediction::recount`), and a line counts as worse only if no comparable counts excuse it:
//!
//! | the later line | is compared with |
//! |---|---|
//! | measured, or predicted exactly | the measurement, and an exact prediction |
//! | predicted on a guess | predictions alone. With none, it may pass but cannot fail |

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::effects::{is_same_launch, is_same_shape, size_factor};
use super::line_changes::{EarlierCounts, LineComparison, LineVerdict, compare_lines};
use super::rate::{ConflictRate, LOOSE_TOLERANCE, TOLERANCE};
use crate::analysis::explain::{AnalysisDepth, DiagnosisOptions, Finding, LaunchAnalysis, LineSummary, diagnose};
use crate::profile::Profile;
use crate::replay::prediction::{Hindsight, recount};

/// What happened to a kernel between two runs. A diff lists kernels in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KernelChange {
    Regressed,
    Improved,
    /// The excess of one side is unknown: it lacks the Source counters, or its prediction is incomplete.
    Unknown,
    Added,
    Removed,
    Unchanged,
}

/// Why a line that looks worse may not be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineDoubt {
    /// Nothing comparable is known of the earlier line.
    Incomparable,
    /// An unknown decides how often the line runs, which none did before.
    Count,
    /// The line runs more often only if the launch still has its earlier shape.
    Shape,
}

/// What happened to the address conflicts of one launch, whatever happened to its time.
pub struct ConflictChange<'a> {
    pub overall: KernelChange,
    /// Whether the launches could be compared line by line.
    pub has_compared_lines: bool,
    /// The lines that conflict more than they did, the most excess first.
    pub worse: Vec<LineComparison<'a>>,
    pub doubtful: Vec<(&'a LineSummary, LineDoubt)>,
    /// The launch's wavefronts as a share of the earlier ones, if they can be compared.
    pub wavefronts_left: Option<f64>,
    /// The out-of-bounds and misaligned accesses that the earlier code did not have.
    pub new_faults: Vec<&'a Finding>,
}

impl<'a> ConflictChange<'a> {
    pub fn of(old: &LaunchAnalysis<'_>, new: &'a LaunchAnalysis<'a>) -> Self {
        if new.is_predicted() && is_same_launch(old.launch, new.launch) {
            return Self {
                overall: KernelChange::Unchanged,
                has_compared_lines: true,
                worse: Vec::new(),
                doubtful: Vec::new(),
                wavefronts_left: Some(1.0),
                new_faults: Vec::new(),
            };
        }
        let directly = Self::against(&[old], new);
        // A prediction that equals the measurement, or improves on it for sure, needs no second opinion.
        let is_settled = directly.worse.is_empty()
            && directly.doubtful.is_empty()
            && directly.new_faults.is_empty()
            && new.launch.has_totals();
        if is_settled || old.is_predicted() || !new.is_predicted() {
            return directly;
        }
        let hindsights =
            if new.launch.has_totals() { &[Hindsight::Full][..] } else { &[Hindsight::Full, Hindsight::AsEdited] };
        let launches = hindsights.iter().filter_map(|&hindsight| recount(old.launch, new.launch, hindsight)).collect();
        let profiles = [Profile { launches, ..Profile::default() }];
        let options = DiagnosisOptions { depth: AnalysisDepth::Causes, ..DiagnosisOptions::default() };
        let predicted = diagnose(&profiles, &options, &|_| {}).launches;
        Self::against(&Vec::from_iter([old].into_iter().chain(&predicted)), new)
    }

    /// Compares `new` with some sets of counts for the earlier launch. The first is that launch as it was given.
    fn against(earlier: &[&LaunchAnalysis<'_>], new: &'a LaunchAnalysis<'a>) -> Self {
        let mut by_line: BTreeMap<_, Vec<LineComparison<'a>>> = BTreeMap::new();
        for old in earlier.iter().filter(|old| has_comparable_lines(old, new)) {
            for comparison in compare_lines(old, new) {
                by_line.entry(&comparison.line.place).or_default().push(comparison);
            }
        }
        let (mut worse, mut doubtful) = (Vec::new(), Vec::new());
        for comparisons in new.lines.iter().filter_map(|line| by_line.get(&line.place)) {
            match fairest(comparisons) {
                Ok(LineComparison { verdict: LineVerdict::NoWorse, .. }) => {}
                Ok(LineComparison { verdict: LineVerdict::ShapeInDoubt, line, .. }) => {
                    doubtful.push((line, LineDoubt::Shape))
                }
                Ok(LineComparison { verdict: LineVerdict::CountInDoubt, line, .. }) => {
                    doubtful.push((line, LineDoubt::Count))
                }
                Ok(comparison) => worse.push(comparison),
                Err(doubt) => doubtful.push((comparisons[0].line, doubt)),
            }
        }
        // The last set of counts has the same handicaps as `new`.
        let alike = if new.launch.has_totals() {
            earlier.first()
        } else {
            earlier.iter().rfind(|old| ConflictRate::of_launch(old).is_some())
        };
        let old = alike.unwrap_or(&earlier[0]);
        Self {
            overall: overall_change(old, new, !worse.is_empty(), !doubtful.is_empty()),
            has_compared_lines: !by_line.is_empty(),
            worse,
            doubtful,
            wavefronts_left: wavefronts_left(old, new),
            new_faults: new.faults().filter(|fault| !earlier.iter().any(|old| had_fault(old, fault))).collect(),
        }
    }
}

/// The wavefronts of `new` as a share of those of `old`. If either is a guess, both must be predictions. Unrolling changes
/// a guessed total, and clean accesses change the ratio to the ideal, so the smaller gain of those two counts.
fn wavefronts_left(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> Option<f64> {
    let (before, after) = (old.launch.cost()?, new.launch.cost()?);
    let share =
        after.wavefronts? as f64 / before.wavefronts? as f64 / size_factor(old.launch, new.launch).unwrap_or(1.0);
    if old.launch.has_totals() && new.launch.has_totals() {
        Some(share)
    } else if old.is_predicted() && new.is_predicted() {
        Some(share.max(after.ratio()? / before.ratio()?))
    } else {
        None
    }
}

/// Whether both launches have their excess by line, or the earlier one is known to have had none.
fn has_comparable_lines(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> bool {
    let had_none = ConflictRate::of_launch(old).is_some_and(|rate| rate.excess() == 0);
    !new.lines.is_empty() && (!old.lines.is_empty() || had_none)
}

/// Picks the comparison that decides one line, by the table at the top of this file.
fn fairest<'a>(comparisons: &[LineComparison<'a>]) -> Result<LineComparison<'a>, LineDoubt> {
    let mildest_of = |kinds: &[EarlierCounts]| {
        let of_kinds = comparisons.iter().filter(|comparison| kinds.contains(&comparison.earlier));
        of_kinds.min_by_key(|comparison| comparison.verdict).copied()
    };
    let found = if comparisons[0].line.is_total {
        mildest_of(&[EarlierCounts::Measured, EarlierCounts::Exact]).or(mildest_of(&[EarlierCounts::Guessed]))
    } else {
        let passing =
            mildest_of(&[EarlierCounts::Measured]).filter(|measured| measured.verdict == LineVerdict::NoWorse);
        mildest_of(&[EarlierCounts::Exact, EarlierCounts::Guessed]).or(passing)
    };
    found.ok_or(LineDoubt::Incomparable)
}

/// Whether the earlier launch had a fault of the same kind, in at least as many places.
fn had_fault(old: &LaunchAnalysis<'_>, fault: &Finding) -> bool {
    let extent = |finding: &Finding| finding.fault().map(|fault| (fault.is_sure, fault.places.len()));
    old.faults().any(|earlier| earlier.code() == fault.code() && extent(earlier) >= extent(fault))
}

/// The change of the whole launch, given whether some of its lines are worse or may be.
fn overall_change(
    old: &LaunchAnalysis<'_>,
    new: &LaunchAnalysis<'_>,
    is_worse: bool,
    is_doubtful: bool,
) -> KernelChange {
    let Some((before, after)) = ConflictRate::of_launch(old).zip(ConflictRate::of_launch(new)) else {
        return if is_worse { KernelChange::Regressed } else { KernelChange::Unknown };
    };
    let has_totals = old.launch.has_totals() && new.launch.has_totals();
    let tolerance = if has_totals { TOLERANCE } else { LOOSE_TOLERANCE };
    // If the two runs may have problems of different sizes, their totals say nothing, and the rate alone decides.
    // Otherwise the totals must agree, since conflict-free accesses that come or go move the rate too.
    let may_be_resized = !is_same_shape(old, new) || !has_totals;
    let has_fallen =
        before.exceeds(after, tolerance) && (after.excess() < before.excess() || (may_be_resized && !is_worse));
    let has_risen =
        if may_be_resized { after.exceeds(before, tolerance) } else { after.has_more_than(before, tolerance) };
    let is_guess_beside_measurement = !new.launch.has_totals() && !old.is_predicted();
    if has_fallen {
        KernelChange::Improved
    } else if is_worse {
        KernelChange::Regressed
    } else if is_doubtful {
        KernelChange::Unknown
    } else if has_risen && !has_comparable_lines(old, new) {
        if is_guess_beside_measurement { KernelChange::Unknown } else { KernelChange::Regressed }
    } else {
        KernelChange::Unchanged
    }
}
