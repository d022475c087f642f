//! Works out the answer of `smemlens diff`: for each kernel, what changed between two runs and whether it is better.
//! `render::diff` words it, and the types serialise to its JSON. `check` uses [`kernel_diff`] to judge time.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::conflicts::ConflictChange;
pub use super::conflicts::KernelChange;
use super::counter_change::CounterChange;
use super::effects::{self, AccessesOfWidth, VectorSplit};
use super::matching::{ComparedKernel, LinePair, RenamedKernel, counterparts, lines};
use super::rate::TOLERANCE;
use super::time_change::{TimeChange, Trend};
use super::unprofiled::UnprofiledKernels;
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, LineSummary, Verdict};
use crate::analysis::explain::{Finding, FindingCode};
use crate::gpu::timing::NEGLIGIBLE;
use crate::gpu::{Estimate, occupancy};
use crate::profile::{Basis, Dim3, Metric};

/// A saving is estimated for removing all of the excess, so it is compared with the measured one only once this share
/// of the excess is gone.
const NEARLY_ALL_EXCESS: f64 = 0.9;

/// A `--pair` names a kernel that its run does not have.
#[derive(Debug, thiserror::Error)]
#[error("--pair names `{name}`, but the {side} input has no such kernel or launch")]
pub struct UnknownKernel {
    name: String,
    side: &'static str,
}

/// What changed between two runs.
#[derive(Debug)]
pub struct RunDiff {
    /// The kernels of both runs, regressions first.
    pub kernels: Vec<KernelDiff>,
}

/// What changed in one kernel. One side is `None` if the kernel was added or removed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelDiff {
    /// The overall judgement, from time, wavefronts and excess.
    pub change: KernelChange,
    pub before: Option<KernelSide>,
    pub after: Option<KernelSide>,
    /// The measured fraction of the time that was saved, if the grid and block are the same.
    pub time_saved: Option<f64>,
    /// The saving that was estimated for the earlier run, if its excess is nearly gone. For compiled code it is the
    /// expected saving, which is negative for a slowdown.
    pub predicted_saving: Option<Estimate>,
    /// Whether `time_saved` lies in the range of `predicted_saving`.
    pub prediction_held: Option<bool>,
    /// The vector accesses that became narrower.
    pub splits: Vec<VectorSplit>,
    /// The out-of-bounds and misaligned accesses of the later side that the earlier one did not have.
    #[serde(skip)]
    pub faults: Vec<Finding>,
    /// What happened to the address conflicts alone.
    #[serde(skip)]
    pub conflicts: KernelChange,
    #[serde(skip)]
    pub time_change: Option<TimeChange>,
    /// What the hardware counters show, if nothing else tells what happened to the conflicts.
    #[serde(skip)]
    pub counter_change: Option<CounterChange>,
    /// The lines with excess, or with unknown wavefronts, on either side.
    pub lines: Vec<LineDiff>,
}

/// A kernel's figures in one run. They are those of its worst launch.
#[derive(Debug, Serialize, JsonSchema)]
pub struct KernelSide {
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
    /// The median duration of its launches.
    pub duration_ns: Option<u64>,
    pub registers: Option<u64>,
    pub shared_bytes: Option<u64>,
    pub occupancy: Option<f64>,
    pub blocks_per_sm: Option<u64>,
    /// The instructions executed, counted by warp.
    pub instructions: Option<u64>,
    /// The executed instructions that load or store local memory, such as spills.
    pub local_accesses: Option<u64>,
    pub stack_bytes: Option<u32>,
    pub widths: Option<Vec<AccessesOfWidth>>,
    pub is_out_of_bounds: bool,
    pub is_misaligned: bool,
    /// Whether it was compiled with `-G`.
    pub is_debug_build: bool,
}

/// One line in both runs. One side is `None` if the line was added or removed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LineDiff {
    pub text: Option<Arc<str>>,
    pub before: Option<LineSide>,
    pub after: Option<LineSide>,
}

/// A line's figures in one run.
#[derive(Debug, Serialize, JsonSchema)]
pub struct LineSide {
    pub place: String,
    pub excess: Option<u64>,
    pub excess_per_request: Option<f64>,
}

/// Compares two runs. With `only_pairs`, as when both are one report, kernels that no pair names are left out.
pub fn diff<'a>(
    before: &'a Diagnosis<'a>,
    after: &'a Diagnosis<'a>,
    pairs: &[RenamedKernel],
    only_pairs: bool,
) -> Result<RunDiff, UnknownKernel> {
    let mut old = ComparedKernel::all(before, pairs.iter().map(|pair| &pair.before));
    let mut new = ComparedKernel::all(after, pairs.iter().map(|pair| &pair.after));
    check_pairs(&old, &new, pairs)?;
    // Compiled code also holds kernels that the report did not profile. They are not new, or do not matter here.
    let unprofiled = UnprofiledKernels::of(before);
    old.retain(|kernel| !is_idle(kernel.worst()));
    new.retain(|kernel| !is_idle(kernel.worst()) && !unprofiled.has(kernel.worst().launch));
    new.retain(|kernel| !only_pairs || pairs.iter().any(|pair| kernel.is_called(&pair.after)));
    let matches = counterparts(&old, &new, pairs);
    let mut kernels: Vec<_> = new
        .iter()
        .zip(&matches)
        .map(|(&new, found)| kernel_diff(found.map(|position| old[position]), Some(new)))
        .collect();
    let matched: FxHashSet<_> = matches.into_iter().flatten().collect();
    let gone = (0..old.len()).filter(|position| !only_pairs && !matched.contains(position));
    kernels.extend(gone.map(|position| kernel_diff(Some(old[position]), None)));
    kernels.sort_by_key(|kernel| kernel.change);
    Ok(RunDiff { kernels })
}

/// Whether this is compiled code that uses no shared memory, and that nothing says how to launch.
fn is_idle(analysis: &LaunchAnalysis<'_>) -> bool {
    analysis.is_predicted() && analysis.launch.block.is_none() && analysis.verdict() == Verdict::NoSharedMemory
}

/// Checks that both sides of every pair name a kernel of their run.
pub(super) fn check_pairs(
    before: &[ComparedKernel<'_>],
    after: &[ComparedKernel<'_>],
    pairs: &[RenamedKernel],
) -> Result<(), UnknownKernel> {
    for pair in pairs {
        for (name, kernels, side) in [(&pair.before, before, "earlier"), (&pair.after, after, "later")] {
            if !kernels.iter().any(|kernel| kernel.is_called(name)) {
                return Err(UnknownKernel { name: name.clone(), side });
            }
        }
    }
    Ok(())
}

/// Compares one kernel's two sides, of which at least one must be given.
pub(super) fn kernel_diff<'a>(earlier: Option<ComparedKernel<'a>>, later: Option<ComparedKernel<'a>>) -> KernelDiff {
    let mut diff = KernelDiff {
        change: if later.is_some() { KernelChange::Added } else { KernelChange::Removed },
        before: earlier.map(side),
        after: later.map(side),
        time_saved: None,
        predicted_saving: None,
        prediction_held: None,
        splits: Vec::new(),
        faults: later.map_or(Vec::new(), |later| later.worst().faults().cloned().collect()),
        conflicts: KernelChange::Unknown,
        time_change: None,
        counter_change: None,
        lines: Vec::new(),
    };
    let Some((earlier, later)) = earlier.zip(later) else { return diff };
    let (old, new) = later.representatives(earlier);
    diff.time_change = TimeChange::of(earlier, later);
    match diff.time_change {
        Some(TimeChange::Measured { saved, .. }) => diff.time_saved = Some(saved),
        Some(TimeChange::Expected { saving, .. }) => diff.predicted_saving = Some(saving),
        None => {}
    }
    let excess = old.figures.excess().zip(new.figures.excess());
    if !new.is_predicted()
        && excess.is_some_and(|(old, new)| old > 0 && new as f64 <= (1.0 - NEARLY_ALL_EXCESS) * old as f64)
    {
        diff.predicted_saving = old.savings.excess_cost;
    }
    if let (Some(predicted), Some(saved)) = (diff.predicted_saving, diff.time_saved) {
        // A loss within the noise counts as no change.
        let saved = if saved.abs() < NEGLIGIBLE { saved.max(0.0) } else { saved };
        diff.prediction_held = Some((predicted.low..=predicted.high).contains(&saved));
    }
    if let (Some(KernelSide { widths: Some(old), .. }), Some(KernelSide { widths: Some(new), .. })) =
        (&diff.before, &diff.after)
    {
        diff.splits = effects::splits(old, new);
    }
    diff.lines = line_diffs(old, new);
    let conflicts = ConflictChange::of(old, new);
    diff.conflicts = conflicts.overall;
    diff.faults = conflicts.new_faults.into_iter().cloned().collect();
    diff.change = overall_change(&diff, old, new);
    if diff.change == KernelChange::Unknown {
        diff.counter_change = CounterChange::of(old, new);
        diff.change = diff.counter_change.map_or(diff.change, |counted| counted.change);
    }
    diff
}

impl KernelDiff {
    /// A figure of the later side, as a multiple of the earlier side's. None if either is unknown, or the earlier is 0.
    pub fn growth(&self, figure: impl Fn(&KernelSide) -> Option<u64>) -> Option<f64> {
        Some(figure(self.after.as_ref()?)? as f64 / figure(self.before.as_ref()?).filter(|&old| old > 0)? as f64)
    }

    /// Whether the kernel takes more wavefronts than it did, with the same grid and block.
    pub fn has_more_wavefronts(&self) -> bool {
        let shape = |side: &Option<KernelSide>| side.as_ref().map(|side| (side.grid, side.block));
        shape(&self.before) == shape(&self.after) && self.growth(|side| side.wavefronts) > Some(1.0 + TOLERANCE)
    }

    pub fn trend(&self) -> Trend {
        self.time_change.map_or(Trend::Unclear, TimeChange::trend)
    }
}

/// Judges a kernel's change. An out-of-bounds or misaligned access that is sure to happen decides first, then the time
/// where it is clear, then the wavefronts, then the excess.
fn overall_change(diff: &KernelDiff, old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> KernelChange {
    // The same code with the same conflicts differs in time only through its input, or by chance.
    let is_edited = effects::has_same_code(old.launch, new.launch) == Some(false)
        || matches!(diff.conflicts, KernelChange::Improved | KernelChange::Regressed)
        || diff.growth(|side| side.blocks_per_sm).is_some_and(|growth| growth != 1.0);
    let trend = if is_edited { diff.trend() } else { Trend::Unclear };
    let has_splits = !diff.splits.is_empty();
    match (trend, diff.conflicts) {
        _ if diff.faults.iter().any(Finding::is_sure_fault) => KernelChange::Regressed,
        (_, conflicts) if !diff.faults.is_empty() && conflicts != KernelChange::Regressed => KernelChange::Unknown,
        _ if new.launch.prediction.as_ref().is_some_and(|prediction| prediction.fitting_block.is_some()) => {
            KernelChange::Unknown
        }
        (Trend::Slower, _) => KernelChange::Regressed,
        (Trend::Faster, KernelChange::Improved | KernelChange::Unchanged) => KernelChange::Improved,
        (Trend::Faster, KernelChange::Regressed) if !diff.has_more_wavefronts() => KernelChange::Improved,
        (_, conflicts) if diff.has_more_wavefronts() && (has_splits || conflicts == KernelChange::Improved) => {
            KernelChange::Regressed
        }
        // Without the totals, nothing tells whether the gain pays for the splits.
        (_, KernelChange::Improved) if has_splits && !new.launch.has_totals() => KernelChange::Unknown,
        (_, conflicts) => conflicts,
    }
}

/// The lines that have excess, or unknown wavefronts, on either side. The most excess comes first.
fn line_diffs(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> Vec<LineDiff> {
    let mut lines = lines(&old.lines, &new.lines);
    lines.retain(|(old, new)| old.iter().chain(new).any(|line| line.has_excess() || line.is_unknown()));
    lines.sort_by_key(|(old, new)| std::cmp::Reverse(old.iter().chain(new).map(|line| line.cost.excess).max()));
    lines.into_iter().map(line_diff).collect()
}

fn line_diff((old, new): LinePair<'_, '_>) -> LineDiff {
    let has_totals = old.iter().chain(&new).all(|line| line.is_total);
    let side = |line: &LineSummary| LineSide {
        place: line.place.to_string(),
        excess: line.excess(),
        excess_per_request: excess_per_request(line, has_totals),
    };
    LineDiff { text: new.or(old).and_then(|line| line.text.clone()), before: old.map(side), after: new.map(side) }
}

/// A line's excess per request. Unless both sides have totals, it is that of only the conflicted instructions, since
/// the share of the clean ones would be a guess.
fn excess_per_request(line: &LineSummary, has_totals: bool) -> Option<f64> {
    let (cost, requests) = match &line.totals {
        Some(conflicted) if !has_totals => (conflicted.cost, conflicted.requests),
        _ => (line.cost, line.requests),
    };
    let is_known = line.is_total || cost.wavefronts.is_some();
    is_known.then_some(cost.excess as f64 / requests?.max(1) as f64)
}

fn side(kernel: ComparedKernel<'_>) -> KernelSide {
    let analysis = kernel.worst();
    KernelSide {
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
        duration_ns: kernel.duration_ns(),
        registers: analysis.launch.metrics.count(Metric::Registers),
        shared_bytes: analysis.launch.shared_bytes(),
        occupancy: analysis.figures.occupancy,
        blocks_per_sm: occupancy::blocks_per_sm(analysis.launch, 0),
        instructions: analysis.launch.instructions_executed(),
        local_accesses: effects::local_accesses(analysis.launch),
        stack_bytes: analysis.launch.executions.first().and_then(|kernel| kernel.function.stack_bytes),
        widths: effects::widths(analysis.launch),
        is_out_of_bounds: analysis.sure_fault() == Some(FindingCode::OutOfBounds),
        is_misaligned: analysis.finding(FindingCode::Misaligned).is_some_and(Finding::is_sure_fault),
        is_debug_build: analysis.figures.is_debug_build,
    }
}
