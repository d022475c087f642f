//! What changed between two runs.

use std::sync::Arc;

use serde::Serialize;

use super::effects::{self, Split, Width};
use super::matching::{Kernel, Pair, counterparts, lines};
use crate::diagnose::findings::out_of_bounds::OutOfBounds;
use crate::diagnose::{Analysis, Diagnosis, Finding, Line, Verdict};
use crate::model::time::NEGLIGIBLE;
use crate::model::{Estimate, occupancy};
use crate::profile::{Basis, Cost, Dim3, Metric, known_total};

/// Conflicts that depend on data differ a little from run to run.
const TOLERANCE: f64 = 0.01;
/// A saving is predicted for removing all of the excess, so it is judged once this much is gone.
const MOSTLY: f64 = 0.9;

#[derive(Debug, thiserror::Error)]
#[error("--pair names `{name}`, but the {side} input has no such kernel or launch")]
pub struct UnknownKernel {
    name: String,
    side: &'static str,
}

/// What happened to the address conflicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Regressed,
    Improved,
    /// One side lacks the Source counters, or a prediction.
    Unknown,
    Added,
    Removed,
    Unchanged,
}

#[derive(Debug)]
pub struct Diff {
    /// Regressions first.
    pub kernels: Vec<KernelDiff>,
}

#[derive(Debug, Serialize)]
pub struct KernelDiff {
    pub change: Change,
    pub before: Option<Side>,
    pub after: Option<Side>,
    /// The measured fraction of the time that was saved, if the grid and block are the same.
    pub time_saved: Option<f64>,
    /// What was estimated before, if the excess is now gone. For compiled code, the expected change: negative for a slowdown.
    pub predicted_saving: Option<Estimate>,
    pub prediction_held: Option<bool>,
    pub splits: Vec<Split>,
    /// Those of the later side.
    #[serde(skip)]
    pub overruns: Vec<OutOfBounds>,
    /// Lines with excess on either side.
    pub lines: Vec<LineDiff>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub kernel: Arc<str>,
    pub grid: Option<Dim3>,
    pub block: Option<Dim3>,
    pub launches: usize,
    pub basis: Basis,
    pub verdict: Verdict,
    pub wavefronts: Option<u64>,
    pub excess: Option<u64>,
    pub excess_per_request: Option<f64>,
    pub hardware_conflicts: Option<u64>,
    /// The median.
    pub duration_ns: Option<u64>,
    pub registers: Option<u64>,
    pub shared_bytes: Option<u64>,
    pub occupancy: Option<f64>,
    pub blocks_per_sm: Option<u64>,
    /// Executed, counted by warp.
    pub instructions: Option<u64>,
    /// Those that load or store spills and other local memory.
    pub local_accesses: Option<u64>,
    pub stack_bytes: Option<u32>,
    pub widths: Option<Vec<Width>>,
    pub is_out_of_bounds: bool,
}

#[derive(Debug, Serialize)]
pub struct LineDiff {
    pub text: Option<Arc<str>>,
    pub before: Option<LineSide>,
    pub after: Option<LineSide>,
}

#[derive(Debug, Serialize)]
pub struct LineSide {
    pub place: String,
    pub excess: Option<u64>,
    pub excess_per_request: Option<f64>,
}

/// With `only_pairs`, as within one report, other kernels are left out.
pub fn diff(
    before: &Diagnosis<'_>,
    after: &Diagnosis<'_>,
    pairs: &[Pair],
    only_pairs: bool,
) -> Result<Diff, UnknownKernel> {
    let old = Kernel::all(before, pairs.iter().map(|pair| &pair.before));
    let mut new = Kernel::all(after, pairs.iter().map(|pair| &pair.after));
    check_pairs(&old, &new, pairs)?;
    // A program holds kernels that the report did not profile.
    new.retain(|kernel| !kernel.worst().is_predicted() || kernel.worst().launch.block.is_some());
    new.retain(|kernel| !only_pairs || pairs.iter().any(|pair| kernel.is_called(&pair.after)));
    let matches = counterparts(&old, &new, pairs);
    let mut kernels: Vec<_> =
        new.iter().zip(&matches).map(|(&new, found)| kernel_diff(found.map(|n| old[n]), Some(new))).collect();
    let gone = (0..old.len()).filter(|&n| !only_pairs && !matches.contains(&Some(n)));
    kernels.extend(gone.map(|n| kernel_diff(Some(old[n]), None)));
    kernels.sort_by_key(|kernel| kernel.change);
    Ok(Diff { kernels })
}

pub(super) fn check_pairs(before: &[Kernel<'_>], after: &[Kernel<'_>], pairs: &[Pair]) -> Result<(), UnknownKernel> {
    let names = pairs.iter().flat_map(|pair| [(&pair.before, before, "earlier"), (&pair.after, after, "later")]);
    let mut unknown = names.filter(|(name, kernels, _)| !kernels.iter().any(|kernel| kernel.is_called(name)));
    unknown.next().map_or(Ok(()), |(name, _, side)| Err(UnknownKernel { name: name.clone(), side }))
}

fn kernel_diff(old: Option<Kernel<'_>>, new: Option<Kernel<'_>>) -> KernelDiff {
    let (before, after) = (old.map(side), new.map(side));
    let Some((old, new)) = old.map(Kernel::worst).zip(new.map(Kernel::worst)) else {
        let change = if after.is_some() { Change::Added } else { Change::Removed };
        return KernelDiff {
            change,
            before,
            after,
            time_saved: None,
            predicted_saving: None,
            prediction_held: None,
            splits: Vec::new(),
            overruns: new.map_or(Vec::new(), |new| overruns(new.worst())),
            lines: Vec::new(),
        };
    };
    let duration = |side: &Option<Side>| {
        side.as_ref()?.duration_ns.filter(|&ns| ns > 0 && is_same_shape(old, new)).map(|ns| ns as f64)
    };
    let time_saved = duration(&before).zip(duration(&after)).map(|(before, after)| 1.0 - after / before);
    let is_gone = old
        .figures
        .excess()
        .zip(new.figures.excess())
        .is_some_and(|(old, new)| old > 0 && new as f64 <= (1.0 - MOSTLY) * old as f64);
    let overruns = overruns(new);
    let predicted_saving = if !new.is_predicted() {
        old.figures.time_saved.filter(|_| is_gone)
    } else if is_same_shape(old, new) && old.launch.arch == new.launch.arch && overruns.is_empty() {
        effects::expected_saving(old, new)
    } else {
        None
    };
    let held = |(predicted, saved): (Estimate, f64)| {
        (predicted.low..=predicted.high).contains(&if saved.abs() < NEGLIGIBLE { saved.max(0.0) } else { saved })
    };

    let line_side = |line: &Line| LineSide {
        place: line.place.to_string(),
        excess: line.excess(),
        excess_per_request: if line.is_total { Rate::of([line]).per_request() } else { excess_of_conflicted(line) },
    };
    let mut lines = lines(old, new);
    lines.retain(|sides| sides.iter().flatten().any(|line| line.has_excess() || line.is_unknown()));
    lines.sort_by_key(|sides| std::cmp::Reverse(sides.iter().flatten().map(|line| line.cost.excess).max()));
    let line_diff = |[old, new]: [Option<&Line>; 2]| LineDiff {
        text: new.or(old).and_then(|line| line.text.clone()),
        before: old.map(line_side),
        after: new.map(line_side),
    };
    let (lines, prediction_held) =
        (lines.into_iter().map(line_diff).collect(), predicted_saving.zip(time_saved).map(held));
    let splits = match (&before, &after) {
        (Some(Side { widths: Some(old), .. }), Some(Side { widths: Some(new), .. })) => effects::splits(old, new),
        _ => Vec::new(),
    };
    let wavefronts = |side: &Option<Side>| side.as_ref()?.wavefronts;
    let has_more_wavefronts = wavefronts(&before).zip(wavefronts(&after)).is_some_and(|(old, new)| new > old);
    let is_worse = new.is_out_of_bounds() || !splits.is_empty() && has_more_wavefronts && is_same_shape(old, new);
    let change = match change(old, new) {
        _ if is_worse => Change::Regressed,
        // Without the totals, nothing tells whether the gain pays for the splits.
        Change::Improved if !splits.is_empty() && !new.launch.has_totals() => Change::Unknown,
        change => change,
    };
    KernelDiff { change, before, after, time_saved, predicted_saving, prediction_held, splits, overruns, lines }
}

/// For a line without totals.
fn excess_of_conflicted(line: &Line) -> Option<f64> {
    let tally = line.tally.as_ref().filter(|tally| tally.cost.wavefronts.is_some())?;
    Some(tally.cost.excess as f64 / tally.requests?.max(1) as f64)
}

fn overruns(analysis: &Analysis<'_>) -> Vec<OutOfBounds> {
    let overrun = |finding: &Finding| match finding {
        Finding::OutOfBounds(overrun) => Some(overrun.clone()),
        _ => None,
    };
    analysis.findings.iter().filter_map(overrun).collect()
}

fn side(kernel: Kernel<'_>) -> Side {
    let analysis = kernel.worst();
    let mut durations: Vec<_> = kernel.launches().filter_map(|launch| launch.duration_ns()).collect();
    durations.sort_unstable();
    Side {
        kernel: analysis.kernel().clone(),
        grid: analysis.launch.grid,
        block: analysis.launch.block,
        launches: kernel.launches().len(),
        basis: analysis.launch.basis(),
        verdict: analysis.verdict(),
        wavefronts: analysis.figures.cost.and_then(|cost| cost.wavefronts),
        excess: analysis.figures.excess(),
        excess_per_request: analysis.figures.excess_per_request(),
        hardware_conflicts: analysis.figures.hardware_conflicts(),
        duration_ns: durations.get(durations.len() / 2).copied(),
        registers: analysis.launch.metrics.count(Metric::Registers),
        shared_bytes: analysis.launch.shared_bytes(),
        occupancy: analysis.figures.occupancy,
        blocks_per_sm: occupancy::blocks_per_sm(analysis.launch, 0),
        instructions: analysis.launch.instructions_executed(),
        local_accesses: effects::local_accesses(analysis.launch),
        stack_bytes: analysis.launch.executions.first().and_then(|kernel| kernel.function.stack_bytes),
        widths: effects::widths(analysis.launch),
        is_out_of_bounds: analysis.is_out_of_bounds(),
    }
}

fn is_same_shape(old: &Analysis<'_>, new: &Analysis<'_>) -> bool {
    (old.launch.grid, old.launch.block) == (new.launch.grid, new.launch.block)
}

/// Excess beside the work that it belongs to, so that a larger problem is no regression.
#[derive(Clone, Copy)]
struct Rate {
    cost: Cost,
    requests: Option<u64>,
}

impl Rate {
    fn of<'a>(lines: impl IntoIterator<Item = &'a Line> + Clone) -> Self {
        let requests = known_total(lines.clone().into_iter().map(|line| line.requests));
        Self { cost: lines.into_iter().map(|line| line.cost).sum(), requests }
    }

    fn per_request(self) -> Option<f64> {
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

/// The lines of `new` that conflict more than they did. Edited lines are compared all together.
pub(super) fn worse_lines<'a>(old: &'a Analysis<'a>, new: &'a Analysis<'a>) -> Vec<&'a Line> {
    let (mut worse, mut edited) = (Vec::new(), [Vec::new(), Vec::new()]);
    for sides in lines(old, new) {
        match sides {
            [Some(old), Some(new)] => worse.extend(Rate::of([new]).exceeds(Rate::of([old])).then_some(new)),
            _ => (0..2).for_each(|side| edited[side].extend(sides[side].filter(|line| line.has_excess()))),
        }
    }
    let [was, is] = edited.each_ref().map(|lines| Rate::of(lines.iter().copied()));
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
fn change_of_known_lines(old: &Analysis<'_>, new: &Analysis<'_>) -> Change {
    let is_comparable = new.is_predicted() && !old.lines.is_empty();
    if is_comparable && !worse_lines(old, new).is_empty() { Change::Regressed } else { Change::Unknown }
}

pub(super) fn change(old: &Analysis<'_>, new: &Analysis<'_>) -> Change {
    let rate = |analysis: &Analysis<'_>| match analysis.verdict() {
        Verdict::NoSharedMemory => Some(Rate { cost: Cost::ZERO, requests: Some(0) }),
        // Where only the number of rounds is unknown, the ratio to the ideal still holds.
        _ if analysis.launch.prediction.as_ref().is_some_and(|prediction| prediction.sees_all()) => {
            Some(Rate { cost: analysis.launch.cost()?, requests: analysis.figures.requests })
        }
        _ => Some(Rate { cost: analysis.figures.cost?, requests: analysis.figures.requests }),
    };
    let Some((was, is)) = rate(old).zip(rate(new)) else { return change_of_known_lines(old, new) };
    let has_lines = !old.lines.is_empty() && !new.lines.is_empty();
    // Clean accesses that were added or removed move the rate, but leave the excess as it is.
    let (fell, rose) = (is.cost.excess < was.cost.excess, is.cost.excess > was.cost.excess);
    let resized = !is_same_shape(old, new) || !old.launch.has_totals() || !new.launch.has_totals();
    let is_worse = if has_lines { !worse_lines(old, new).is_empty() } else { is.exceeds(was) && (rose || resized) };
    if was.exceeds(is) && (fell || resized) {
        Change::Improved
    } else if is_worse {
        Change::Regressed
    } else {
        Change::Unchanged
    }
}
