//! Holds a patched kernel against the unpatched one, both compiled and replayed.

use std::sync::Arc;

use super::builder::MacroChange;
use super::soundness::{Behaviour, Breakage};
use crate::analysis::compare::effects::{self, VectorSplit};
use crate::analysis::explain::LaunchAnalysis;
use crate::fix::Caution;
use crate::gpu::Estimate;
use crate::gpu::occupancy::blocks_per_sm;
use crate::gpu::timing::{ChangedTotals, TimeEstimator};
use crate::profile::{AccessId, AccessKind, Argument, Dim3, Launch, Metric, PerAccess, total};
use crate::replay::evidence::ReplayStatus;
use crate::replay::kernel::Kernel;
use crate::sass::{SharedAccess, accesses};

/// A thread is given registers in multiples of this.
const REGISTER_STEP: u64 = 8;

/// What the compiled patch does.
#[derive(Clone, Debug)]
pub struct PatchMeasures {
    /// Of the whole launch.
    pub excess_after: u64,
    /// Wavefronts as a multiple of those before.
    pub work: f64,
    pub time_saved: Option<Estimate>,
    pub splits: Vec<VectorSplit>,
    /// Before and after.
    pub registers: Option<[u64; 2]>,
    pub blocks_per_sm: Option<[u64; 2]>,
    pub more_stack_bytes: u32,
    /// Whether the unpatched source gave the very code that was profiled.
    pub is_same_code: bool,
    /// Of the other launches that were checked, the one that loses most, if that is noticeable.
    pub worst_elsewhere: Option<Slowdown>,
}

#[derive(Clone, Debug)]
pub enum Rejection {
    /// With the compiler's message.
    DoesNotBuild(String),
    /// The build does not read the copy that was patched.
    HasNoEffect,
    /// In the profiled launch, or else in this one.
    Breaks(Breakage, Option<Box<LaunchShape>>),
    /// With its new count of registers, a block of `kernel` can have only so many threads.
    TooManyRegisters {
        kernel: Arc<str>,
        registers: u64,
        most_threads: u64,
    },
    /// With more registers fewer blocks may fit on an SM, and a cooperative launch may need them all at once.
    LosesResidentBlocks,
    /// Another number of blocks fits on an SM, and the host asks for that number.
    ChangesQueriedOccupancy,
    /// It splits vectors in code that the launch did not run, where that cannot be priced.
    SplitsIdleVectors,
    /// The code of this other kernel changes too.
    ChangesOtherKernel(Arc<str>),
    /// In a build with another flag.
    InOtherBuild(MacroChange, Box<Rejection>),
    Slower(Box<PatchMeasures>),
    SlowerElsewhere(Box<Slowdown>),
}

impl Rejection {
    /// Whether it speaks against the layout itself, and not only against our way of building it.
    pub fn refutes_layout(&self) -> bool {
        match self {
            Self::DoesNotBuild(_) | Self::HasNoEffect | Self::ChangesOtherKernel(_) => false,
            Self::InOtherBuild(_, rejection) => rejection.refutes_layout(),
            _ => true,
        }
    }
}

/// One way to launch one instance of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchShape {
    pub kernel: Arc<str>,
    pub grid: Option<Dim3>,
    pub block: Dim3,
    /// None if it is as much as the kernel needs.
    pub dynamic_bytes: Option<u64>,
    pub arguments: Vec<Argument>,
    /// Those of the arguments that set it apart from the profiled launch.
    pub varied: Vec<Argument>,
    pub likelihood: Likelihood,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likelihood {
    /// The source has this launch.
    Seen,
    /// The source leaves its block or arguments to run time.
    Possible,
    /// The source would have to pass another constant, or a flag set a size that we have guessed.
    AfterAnEdit,
}

/// The estimated time of another launch, as a multiple of its time without the patch.
#[derive(Clone, Debug)]
pub struct Slowdown {
    pub launch: LaunchShape,
    pub time: f64,
}

/// The profiled kernel, built again without a patch.
pub struct UnpatchedBuild<'a> {
    analysis: &'a LaunchAnalysis<'a>,
    pub launch: Launch,
    pub behaviour: Behaviour,
    pub estimator: Option<TimeEstimator<'a>>,
}

/// Replayed counts, in which an access that data decides costs what such accesses were measured to.
#[derive(Clone, Copy, Default)]
struct ReplayedWork {
    wavefronts: f64,
    excess: f64,
    copy_excess: f64,
    bytes: f64,
    instructions: f64,
}

impl<'a> UnpatchedBuild<'a> {
    pub fn new(analysis: &'a LaunchAnalysis<'a>, launch: Launch, arguments: &[Argument]) -> Self {
        let estimator = TimeEstimator::of(analysis.launch, &PerAccess::new());
        Self { estimator, analysis, behaviour: Behaviour::of(&launch, arguments), launch }
    }

    /// `left_by_data` is the share of their excess that accesses keep whose addresses data decides.
    pub fn judge(&self, patched: &Launch, left_by_data: f64) -> Result<PatchMeasures, Rejection> {
        if self.launch.code() == patched.code() {
            return Err(Rejection::HasNoEffect);
        }
        self.behaviour.check(patched).map_err(|breakage| Rejection::Breaks(breakage, None))?;
        let mut cautions = self.analysis.fixes().iter().flat_map(|fix| &fix.cautions);
        if cautions.any(|caution| matches!(caution, Caution::Unvisited(_)))
            && let (Some(before), Some(after)) = (widest_idle_access(&self.launch), widest_idle_access(patched))
            && after < before
        {
            return Err(Rejection::SplitsIdleVectors);
        }
        let proof = self.effects(patched, left_by_data);
        let takes_more = |[before, after]: [u64; 2]| after > before.next_multiple_of(REGISTER_STEP);
        if self.analysis.seen_launches().may_be_cooperative && proof.registers.is_none_or(takes_more) {
            return Err(Rejection::LosesResidentBlocks);
        }
        if self.analysis.seen_launches().queries_occupancy
            && proof.blocks_per_sm.is_none_or(|[before, after]| before != after)
        {
            return Err(Rejection::ChangesQueriedOccupancy);
        }
        Ok(proof)
    }

    fn effects(&self, patched: &Launch, left_by_data: f64) -> PatchMeasures {
        let measured = self.analysis.launch;
        let (before, mut after) = (self.work(&self.launch, 1.0), self.work(patched, left_by_data));
        // Where loops were only guessed at, both guesses must be brought to the same amount of data.
        let is_guessed = [&self.launch, patched]
            .iter()
            .any(|launch| launch.prediction.as_ref().is_some_and(|each| !each.uncounted.is_empty()));
        if is_guessed {
            let scale = before.bytes / after.bytes.max(1.0);
            let ReplayedWork { wavefronts, excess, copy_excess, instructions, .. } = after;
            after = ReplayedWork {
                wavefronts: wavefronts * scale,
                excess: excess * scale,
                copy_excess: copy_excess * scale,
                instructions: instructions * scale,
                ..before
            };
        }
        let cost = measured.cost();
        let scale = cost
            .and_then(|cost| cost.wavefronts)
            .map_or(1.0, |wavefronts| wavefronts as f64 / before.wavefronts.max(1.0));
        let both = |figure: &dyn Fn(&Launch) -> Option<u64>| Some([figure(&self.launch)?, figure(patched)?]);
        let blocks_per_sm = both(&|launch| blocks_per_sm(launch, 0));
        let stack = |launch: &Launch| launch.executions.first().and_then(|each| each.function.stack_bytes).unwrap_or(0);
        let totals = ChangedTotals {
            removed: (before.wavefronts - after.wavefronts) * scale,
            removed_of_copies: (before.copy_excess - after.copy_excess) * scale,
            instructions: after.instructions / before.instructions.max(1.0),
            occupancy: blocks_per_sm.map_or(1.0, |[before, after]| after as f64 / before.max(1) as f64),
        };
        // The model needs the counts of the profiled problem, which guessed loops do not give.
        let is_counted = !is_guessed && patched.instructions_executed().is_some();
        let time_saved = self.estimator.as_ref().map(|estimator| {
            let (_, unseen_excess) = self.unseen_request(left_by_data);
            let simulated = if is_counted { estimator.price_patch(patched, unseen_excess) } else { None };
            simulated.unwrap_or_else(|| estimator.price_totals(totals)).share
        });
        let widths = effects::widths(&self.launch).zip(effects::widths(patched));
        PatchMeasures {
            excess_after: (cost.map_or(0, |cost| cost.excess) as f64 * after.excess / before.excess.max(1.0)).round()
                as u64,
            work: after.wavefronts / before.wavefronts.max(1.0),
            time_saved,
            splits: widths.map_or(Vec::new(), |(before, after)| effects::splits(&before, &after)),
            registers: both(&|launch| launch.metrics.count(Metric::Registers)),
            blocks_per_sm,
            worst_elsewhere: None,
            is_same_code: self.launch.code() == measured.code(),
            more_stack_bytes: stack(patched).saturating_sub(stack(&self.launch)),
        }
    }

    /// The wavefronts and the excess of a request whose addresses data decides.
    fn unseen_request(&self, left_by_data: f64) -> (f64, f64) {
        let details = self.analysis.details.iter().flat_map(|details| &details.instructions);
        let by_data: Vec<_> =
            details.filter(|each| !matches!(each.status, ReplayStatus::Verified | ReplayStatus::Predicted)).collect();
        let requests = total(by_data.iter().filter_map(|each| each.requests)).max(1) as f64;
        let wavefronts_each = total(by_data.iter().filter_map(|each| each.cost.wavefronts)) as f64 / requests;
        let excess_each = total(by_data.iter().map(|each| each.cost.excess)) as f64 / requests;
        (wavefronts_each - excess_each * (1.0 - left_by_data), excess_each * left_by_data)
    }

    fn work(&self, launch: &Launch, left_by_data: f64) -> ReplayedWork {
        let (wavefronts_each, excess_each) = self.unseen_request(left_by_data);
        let executed = total(launch.executions.iter().flat_map(|each| each.executed.iter().copied()));
        let spills = effects::local_accesses(launch).unwrap_or(0);
        let add = |work: ReplayedWork, access: &SharedAccess<'_>| {
            let requests = access.requests().unwrap_or(0) as f64;
            let (wavefronts, excess) = match access.cost.wavefronts {
                Some(wavefronts) => (wavefronts as f64, access.cost.excess as f64),
                None => (requests * wavefronts_each, requests * excess_each),
            };
            ReplayedWork {
                wavefronts: work.wavefronts + wavefronts,
                excess: work.excess + excess,
                copy_excess: work.copy_excess
                    + if access.kind().is_some_and(AccessKind::is_copy) { excess } else { 0.0 },
                bytes: work.bytes + requests * access.op.map_or(0.0, |op| f64::from(op.bytes * op.lanes)),
                ..work
            }
        };
        accesses(launch).values().fold(
            ReplayedWork { wavefronts: spills as f64, instructions: executed as f64, ..ReplayedWork::default() },
            add,
        )
    }
}

/// The bytes of a lane in the widest shared instruction that a launch never runs.
fn widest_idle_access(launch: &Launch) -> Option<u32> {
    let (kernel, ran) = (Kernel::of(launch, &[]).ok()?, accesses(launch));
    let idle = kernel.shared_instructions().filter(|id| ran.get(id).is_none_or(|access| access.requests() == Some(0)));
    idle.filter_map(|AccessId(at)| Some(kernel.listing(at.function).at(at.offset)?.shared_op()?.bytes)).max()
}
