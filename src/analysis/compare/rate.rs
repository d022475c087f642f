//! Decides whether a kernel and its lines conflict more or less than they did, for `diff` and `check`. It compares
//! rates and not totals, so that a larger problem is no regression.

use serde::Serialize;

use super::effects::is_same_shape;
use super::matching::lines;
use crate::analysis::explain::{LaunchAnalysis, LineSummary, Verdict};
use crate::profile::{Cost, known_total};

/// A rise by up to this share is no change, since conflicts that depend on data differ a little from run to run.
pub const TOLERANCE: f64 = 0.01;

/// What happened to a kernel between two runs. A diff lists kernels in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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

/// Some excess, together with the amount of work that it belongs to.
#[derive(Clone, Copy)]
pub struct ConflictRate {
    cost: Cost,
    requests: Option<u64>,
}

impl ConflictRate {
    /// The rate of some lines together.
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a LineSummary> + Clone) -> Self {
        let requests = known_total(lines.clone().into_iter().map(|line| line.requests));
        Self { cost: lines.into_iter().map(|line| line.cost).sum(), requests }
    }

    /// The excess wavefronts per request.
    pub fn per_request(self) -> Option<f64> {
        Some(self.cost.excess as f64 / self.requests?.max(1) as f64)
    }

    /// Whether this rate is clearly higher than `other`. It compares the excess per ideal wavefront where it can, since
    /// wider accesses make fewer requests of more wavefronts. Without the ideal it compares the excess per request, and
    /// without the requests the total excess.
    fn exceeds(self, other: Self) -> bool {
        let (ours, theirs) = if let (Some(ours), Some(theirs)) = (self.per_ideal(), other.per_ideal()) {
            (ours, theirs)
        } else if let (Some(ours), Some(theirs)) = (self.per_request(), other.per_request()) {
            (ours, theirs)
        } else {
            (self.cost.excess as f64, other.cost.excess as f64)
        };
        ours > theirs * (1.0 + TOLERANCE)
    }

    fn per_ideal(self) -> Option<f64> {
        Some(self.cost.excess as f64 / self.cost.ideal?.max(1) as f64)
    }

    /// The rate of a whole launch. None if its excess is unknown.
    fn of_launch(analysis: &LaunchAnalysis<'_>) -> Option<Self> {
        if analysis.verdict() == Verdict::NoSharedMemory {
            return Some(Self { cost: Cost::ZERO, requests: Some(0) });
        }
        // Where only the number of iterations is unknown, the ratio to the ideal still holds.
        let sees_all = analysis.launch.prediction.as_ref().is_some_and(|prediction| prediction.sees_all());
        let cost = if sees_all { analysis.launch.cost()? } else { analysis.figures.cost? };
        Some(Self { cost, requests: analysis.figures.requests })
    }
}

/// The lines of `new` that conflict more than they did. New lines are compared all together with those that are gone.
pub fn worse_lines<'a>(old: &'a LaunchAnalysis<'a>, new: &'a LaunchAnalysis<'a>) -> Vec<&'a LineSummary> {
    let (mut worse, mut removed, mut added) = (Vec::new(), Vec::new(), Vec::new());
    for [old_line, new_line] in lines(old, new) {
        if let (Some(old_line), Some(new_line)) = (old_line, new_line) {
            if ConflictRate::of([new_line]).exceeds(ConflictRate::of([old_line])) {
                worse.push(new_line);
            }
        } else {
            removed.extend(old_line.filter(|line| line.has_excess()));
            added.extend(new_line.filter(|line| line.has_excess()));
        }
    }
    let before = ConflictRate::of(removed.iter().copied());
    let after = ConflictRate::of(added.iter().copied());
    // More conflicted lines at the same rate are worse too, if the problem is the same and the excess has grown.
    let has_more_conflicts = added.len() > removed.len()
        && is_same_shape(old, new)
        && after.cost.excess as f64 > before.cost.excess as f64 * (1.0 + TOLERANCE);
    if after.exceeds(before) || has_more_conflicts {
        worse.append(&mut added);
    }
    worse
}

/// The change where a launch's total is unknown. If compiled code leaves only some lines unknown, the others can still
/// show a regression.
fn change_of_known_lines(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> KernelChange {
    let is_comparable = new.is_predicted() && !old.lines.is_empty();
    if is_comparable && !worse_lines(old, new).is_empty() { KernelChange::Regressed } else { KernelChange::Unknown }
}

/// What happened to a kernel's address conflicts, whatever happened to its time.
pub fn change(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> KernelChange {
    let (Some(before), Some(after)) = (ConflictRate::of_launch(old), ConflictRate::of_launch(new)) else {
        return change_of_known_lines(old, new);
    };
    let has_lines = !old.lines.is_empty() && !new.lines.is_empty();
    // Conflict-free accesses that were added or removed move the rate, but leave the excess as it is.
    let (fell, rose) = (after.cost.excess < before.cost.excess, after.cost.excess > before.cost.excess);
    // If the two runs may have problems of different sizes, their totals say nothing, and the rate alone decides.
    let may_be_resized = !is_same_shape(old, new) || !old.launch.has_totals() || !new.launch.has_totals();
    let is_worse =
        if has_lines { !worse_lines(old, new).is_empty() } else { after.exceeds(before) && (rose || may_be_resized) };
    if before.exceeds(after) && (fell || may_be_resized) {
        KernelChange::Improved
    } else if is_worse {
        KernelChange::Regressed
    } else {
        KernelChange::Unchanged
    }
}
