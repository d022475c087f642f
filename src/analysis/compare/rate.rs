//! Whether a kernel and its lines conflict more or less than they did.

use serde::Serialize;

use super::effects::is_same_shape;
use super::matching::lines;
use crate::analysis::explain::{LaunchAnalysis, LineSummary, Verdict};
use crate::profile::{Cost, known_total};

/// Conflicts that depend on data differ a little from run to run.
pub const TOLERANCE: f64 = 0.01;

/// What happened to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum KernelChange {
    Regressed,
    Improved,
    /// One side lacks the Source counters, or a prediction.
    Unknown,
    Added,
    Removed,
    Unchanged,
}

/// Excess beside the work that it belongs to, so that a larger problem is no regression.
#[derive(Clone, Copy)]
pub struct ConflictRate {
    cost: Cost,
    requests: Option<u64>,
}

impl ConflictRate {
    pub fn of<'a>(lines: impl IntoIterator<Item = &'a LineSummary> + Clone) -> Self {
        let requests = known_total(lines.clone().into_iter().map(|line| line.requests));
        Self { cost: lines.into_iter().map(|line| line.cost).sum(), requests }
    }

    pub fn per_request(self) -> Option<f64> {
        Some(self.cost.excess as f64 / self.requests?.max(1) as f64)
    }

    /// Goes by the ideal where it can, since wider accesses make fewer requests of more wavefronts.
    fn exceeds(self, other: Self) -> bool {
        let over_ideal = |rate: Self| Some(rate.cost.excess as f64 / rate.cost.ideal?.max(1) as f64);
        let (ours, theirs) = (over_ideal(self).zip(over_ideal(other)))
            .or(self.per_request().zip(other.per_request()))
            .unwrap_or((self.cost.excess as f64, other.cost.excess as f64));
        ours > theirs * (1.0 + TOLERANCE)
    }
}

/// The lines of `new` that conflict more than they did. New lines are compared all together with those that are gone.
pub fn worse_lines<'a>(old: &'a LaunchAnalysis<'a>, new: &'a LaunchAnalysis<'a>) -> Vec<&'a LineSummary> {
    let (mut worse, mut edited) = (Vec::new(), [Vec::new(), Vec::new()]);
    for sides in lines(old, new) {
        match sides {
            [Some(old), Some(new)] => {
                worse.extend(ConflictRate::of([new]).exceeds(ConflictRate::of([old])).then_some(new))
            }
            _ => (0..2).for_each(|side| edited[side].extend(sides[side].filter(|line| line.has_excess()))),
        }
    }
    let [was, is] = edited.each_ref().map(|lines| ConflictRate::of(lines.iter().copied()));
    if is.exceeds(was)
        || edited[1].len() > edited[0].len()
            && is_same_shape(old, new)
            && is.cost.excess as f64 > was.cost.excess as f64 * (1.0 + TOLERANCE)
    {
        worse.append(&mut edited[1]);
    }
    worse
}

/// Where compiled code hides some lines, the others can still show a regression.
fn change_of_known_lines(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> KernelChange {
    let is_comparable = new.is_predicted() && !old.lines.is_empty();
    if is_comparable && !worse_lines(old, new).is_empty() { KernelChange::Regressed } else { KernelChange::Unknown }
}

pub fn change(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> KernelChange {
    let rate = |analysis: &LaunchAnalysis<'_>| match analysis.verdict() {
        Verdict::NoSharedMemory => Some(ConflictRate { cost: Cost::ZERO, requests: Some(0) }),
        // Where only the number of rounds is unknown, the ratio to the ideal still holds.
        _ if analysis.launch.prediction.as_ref().is_some_and(|prediction| prediction.sees_all()) => {
            Some(ConflictRate { cost: analysis.launch.cost()?, requests: analysis.figures.requests })
        }
        _ => Some(ConflictRate { cost: analysis.figures.cost?, requests: analysis.figures.requests }),
    };
    let Some((was, is)) = rate(old).zip(rate(new)) else { return change_of_known_lines(old, new) };
    let has_lines = !old.lines.is_empty() && !new.lines.is_empty();
    // Clean accesses that were added or removed move the rate, but leave the excess as it is.
    let (fell, rose) = (is.cost.excess < was.cost.excess, is.cost.excess > was.cost.excess);
    let resized = !is_same_shape(old, new) || !old.launch.has_totals() || !new.launch.has_totals();
    let is_worse = if has_lines { !worse_lines(old, new).is_empty() } else { is.exceeds(was) && (rose || resized) };
    if was.exceeds(is) && (fell || resized) {
        KernelChange::Improved
    } else if is_worse {
        KernelChange::Regressed
    } else {
        KernelChange::Unchanged
    }
}
