//! Holds a patched kernel against the unpatched one, both compiled and replayed.

use crate::compare::effects::{self, Split};
use crate::correlate::{Access, accesses};
use crate::diagnose::Analysis;
use crate::evidence::Status;
use crate::kernel::Kernel;
use crate::model::Estimate;
use crate::model::occupancy::blocks_per_sm;
use crate::profile::{AccessKind, Argument, Launch, Metric, PerAccess, total};
use crate::replay::{Difference, Exchanges, Replayer};
use crate::timing::{Clock, Totals};

/// Tried in turn for the arguments that are unknown, until the unpatched kernel is sound with one.
const STAND_INS: [u32; 3] = [256, 64, 16];

/// What the compiled patch does.
#[derive(Clone, Debug)]
pub struct Proof {
    /// Of the whole launch.
    pub excess_after: u64,
    /// Wavefronts as a multiple of those before.
    pub work: f64,
    pub time_saved: Option<Estimate>,
    pub splits: Vec<Split>,
    /// Before and after.
    pub registers: Option<[u64; 2]>,
    pub blocks_per_sm: Option<[u64; 2]>,
    pub more_stack_bytes: u32,
}

impl Proof {
    pub fn has_no_drawback(&self) -> bool {
        self.splits.is_empty()
            && self.more_stack_bytes == 0
            && self.blocks_per_sm.is_none_or(|[before, after]| after >= before)
    }
}

#[derive(Clone, Debug)]
pub enum Rejection {
    /// With the compiler's message.
    DoesNotBuild(String),
    /// The build does not read the copy that was patched.
    HasNoEffect,
    CannotLaunch,
    LeavesBounds,
    Dataflow(Difference),
    Slower(Box<Proof>),
}

/// The profiled kernel, built again without a patch.
pub struct Baseline<'a> {
    analysis: &'a Analysis<'a>,
    launch: Launch,
    arguments: Vec<Argument>,
    stand_in: u32,
    exchanges: Option<Exchanges>,
    clock: Option<Clock<'a>>,
}

/// Replayed counts, in which an access that data decides costs what such accesses were measured to.
#[derive(Clone, Copy, Default)]
struct Work {
    wavefronts: f64,
    excess: f64,
    copy_excess: f64,
    bytes: f64,
    instructions: f64,
}

impl<'a> Baseline<'a> {
    pub fn new(analysis: &'a Analysis<'a>, launch: Launch, arguments: Vec<Argument>) -> Self {
        let clock = Clock::of(analysis.launch, &PerAccess::new());
        let mut baseline = Self { clock, analysis, launch, arguments, stand_in: 0, exchanges: None };
        let end = Kernel::of(&baseline.launch, &[]).ok().and_then(|kernel| kernel.shared_end());
        for stand_in in STAND_INS {
            baseline.stand_in = stand_in;
            baseline.exchanges = baseline.exchanges_of(&baseline.launch);
            let is_sound =
                |exchanges: &Exchanges| !exchanges.reads_unwritten() && end.is_none_or(|end| exchanges.end <= end);
            if baseline.exchanges.as_ref().is_none_or(is_sound) {
                break;
            }
        }
        baseline
    }

    fn exchanges_of(&self, launch: &Launch) -> Option<Exchanges> {
        let kernel = Kernel::of(launch, &self.arguments).ok()?;
        Some(Replayer::new(&kernel, None).exchanges(&kernel.stand_ins(self.stand_in)))
    }

    /// `left_by_data` is the share of their excess that accesses keep whose addresses data decides.
    pub fn judge(&self, patched: &Launch, left_by_data: f64) -> Result<Proof, Rejection> {
        let overruns =
            |launch: &Launch| launch.prediction.as_ref().is_some_and(|prediction| !prediction.overruns.is_empty());
        let (before, after) = (self.launch.executions.first(), patched.executions.first());
        if before.map(|each| &each.function.code) == after.map(|each| &each.function.code) {
            return Err(Rejection::HasNoEffect);
        } else if blocks_per_sm(patched, 0) == Some(0) {
            return Err(Rejection::CannotLaunch);
        } else if overruns(patched) && !overruns(&self.launch) {
            return Err(Rejection::LeavesBounds);
        }
        let exchanges = self.exchanges_of(patched).zip(self.exchanges.as_ref());
        match exchanges.and_then(|(after, before)| after.difference_from(before)) {
            Some(difference) => Err(Rejection::Dataflow(difference)),
            None => Ok(self.effects(patched, left_by_data)),
        }
    }

    fn effects(&self, patched: &Launch, left_by_data: f64) -> Proof {
        let measured = self.analysis.launch;
        let (before, mut after) = (self.work(&self.launch, 1.0), self.work(patched, left_by_data));
        // Where loops were only guessed at, both guesses must be brought to the same amount of data.
        let is_guessed = [&self.launch, patched]
            .iter()
            .any(|launch| launch.prediction.as_ref().is_some_and(|each| !each.uncounted.is_empty()));
        if is_guessed {
            let scale = before.bytes / after.bytes.max(1.0);
            let Work { wavefronts, excess, copy_excess, instructions, .. } = after;
            after = Work {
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
        let totals = Totals {
            removed: (before.wavefronts - after.wavefronts) * scale,
            removed_of_copies: (before.copy_excess - after.copy_excess) * scale,
            instructions: after.instructions / before.instructions.max(1.0),
            occupancy: blocks_per_sm.map_or(1.0, |[before, after]| after as f64 / before.max(1) as f64),
        };
        // The model needs the counts of the profiled problem, which guessed loops do not give.
        let is_counted = !is_guessed && patched.instructions_executed().is_some();
        let time_saved = self.clock.as_ref().map(|clock| {
            let (_, unseen_excess) = self.unseen_request(left_by_data);
            let simulated = if is_counted { clock.price_patch(patched, unseen_excess) } else { None };
            simulated.unwrap_or_else(|| clock.price_totals(totals)).share
        });
        let widths = effects::widths(&self.launch).zip(effects::widths(patched));
        Proof {
            excess_after: (cost.map_or(0, |cost| cost.excess) as f64 * after.excess / before.excess.max(1.0)).round()
                as u64,
            work: after.wavefronts / before.wavefronts.max(1.0),
            time_saved,
            splits: widths.map_or(Vec::new(), |(before, after)| effects::splits(&before, &after)),
            registers: both(&|launch| launch.metrics.count(Metric::Registers)),
            blocks_per_sm,
            more_stack_bytes: stack(patched).saturating_sub(stack(&self.launch)),
        }
    }

    /// The wavefronts and the excess of a request whose addresses data decides.
    fn unseen_request(&self, left_by_data: f64) -> (f64, f64) {
        let details = self.analysis.details.iter().flat_map(|details| &details.instructions);
        let by_data: Vec<_> =
            details.filter(|each| !matches!(each.status, Status::Verified | Status::Predicted)).collect();
        let requests = total(by_data.iter().filter_map(|each| each.requests)).max(1) as f64;
        let wavefronts_each = total(by_data.iter().filter_map(|each| each.cost.wavefronts)) as f64 / requests;
        let excess_each = total(by_data.iter().map(|each| each.cost.excess)) as f64 / requests;
        (wavefronts_each - excess_each * (1.0 - left_by_data), excess_each * left_by_data)
    }

    fn work(&self, launch: &Launch, left_by_data: f64) -> Work {
        let (wavefronts_each, excess_each) = self.unseen_request(left_by_data);
        let executed = total(launch.executions.iter().flat_map(|each| each.executed.iter().copied()));
        let spills = effects::local_accesses(launch).unwrap_or(0);
        let add = |work: Work, access: &Access<'_>| {
            let requests = access.requests().unwrap_or(0) as f64;
            let (wavefronts, excess) = match access.cost.wavefronts {
                Some(wavefronts) => (wavefronts as f64, access.cost.excess as f64),
                None => (requests * wavefronts_each, requests * excess_each),
            };
            Work {
                wavefronts: work.wavefronts + wavefronts,
                excess: work.excess + excess,
                copy_excess: work.copy_excess
                    + if access.kind().is_some_and(AccessKind::is_copy) { excess } else { 0.0 },
                bytes: work.bytes + requests * access.op.map_or(0.0, |op| f64::from(op.bytes * op.lanes)),
                ..work
            }
        };
        accesses(launch)
            .values()
            .fold(Work { wavefronts: spills as f64, instructions: executed as f64, ..Work::default() }, add)
    }
}
