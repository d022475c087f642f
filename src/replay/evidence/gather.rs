//! Replays a launch with growing effort, until its counts are explained or the budget is spent.

use schemars::JsonSchema;
use serde::Serialize;

use super::argument_search::{Solution, search};
use super::copy_sources::find_sources;
use super::judge::AccessJudge;
use super::judgement::{AccessJudgement, AccessJudgements, ReplayGap, ReplayStatus, improve};
use super::pitches::{ShapingArguments, shaping};
use super::sampling::{self, QUICK, THOROUGH_STEPS};
use super::static_count::{judgements, static_count};
use crate::gpu::banks::BANK_BYTES;
use crate::gpu::request::Request;
use crate::profile::{
    AccessId, AccessKind, Argument, ArgumentName, BranchProfile, Launch, Offset, Prediction, SharedOp,
};
use crate::replay::interpreter::{AddressCertainty, Replayer, RequestPattern, Taint};
use crate::replay::kernel::{ArgumentWord, Assignment, Kernel, Measurement, MissingForReplay};

/// With more sets of arguments than this, none is replayed for a cause or a fix.
const MAX_ALTERNATIVES: usize = 16;

/// Why a launch was not replayed, or not all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplayObstacle {
    Lacks(MissingForReplay),
    UnknownOpcode(Offset),
    NoExecutionCounts,
}

/// An argument that would settle some instructions with excess.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[schemars(rename = "Needed")]
pub struct NeededArgument {
    pub name: ArgumentName,
    /// The values that fit the counts, sorted; none if they are too many or unknown.
    pub candidates: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// With the given and the inferred arguments. Empty if the launch was not replayed.
    pub accesses: AccessJudgements,
    /// Where a few sets of further arguments fit, the same with each.
    pub alternatives: Vec<AccessJudgements>,
    /// The arguments that the user gave.
    pub given: Vec<Argument>,
    /// Those for which one value alone fits all counts and the launch's shared memory.
    pub inferred: Vec<Argument>,
    pub needed: Vec<NeededArgument>,
    pub shaping: ShapingArguments,
    pub obstacle: Option<ReplayObstacle>,
    /// The requests of wgmma and TMA, which no count confirms.
    pub without_lanes: Vec<Request>,
}

impl Evidence {
    pub fn gather(launch: &Launch, given: &[Argument]) -> Self {
        if launch.executions.iter().all(|execution| execution.shared.is_empty()) {
            return Self::default();
        }
        let blocked = |obstacle| Self { obstacle: Some(obstacle), ..Self::default() };
        if let Some(prediction) = &launch.prediction {
            return predicted(launch, prediction);
        }
        match (Kernel::of(launch, given), Measurement::of(launch)) {
            (Err(lack), _) => blocked(ReplayObstacle::Lacks(lack)),

            (_, None) => blocked(ReplayObstacle::NoExecutionCounts),
            (Ok(kernel), Some(measurement)) => {
                Self { given: given.to_vec(), ..replay(&kernel, measurement, WhenToSearch::IfConflictsNeedIt) }
            }
        }
    }

    pub fn status(&self, access: AccessId) -> Option<ReplayStatus> {
        Some(self.accesses.get(&access)?.status)
    }

    /// One of these is true. A cause or a fix must hold in all.
    pub fn possibilities(&self) -> &[AccessJudgements] {
        if self.alternatives.is_empty() { std::slice::from_ref(&self.accesses) } else { &self.alternatives }
    }

    /// Wavefronts above the ideal that replay shows and the Source page does not: those of paired wide loads, by the
    /// hardware's rule, and those of a copy whose counts are lost.
    pub fn hidden_excess(&self, access: AccessId, op: SharedOp, is_lost: bool) -> u64 {
        let Some(judgement) = self.accesses.get(&access) else { return 0 };
        let hidden = |pattern: &RequestPattern| match judgement.status {
            ReplayStatus::Predicted if is_lost => pattern.excess(),
            ReplayStatus::Verified | ReplayStatus::Predicted
                if op.kind == AccessKind::Load && op.bytes > BANK_BYTES =>
            {
                pattern.request.on_hardware(op).map_or(0, |service| service.excess().saturating_sub(pattern.excess()))
            }
            _ => 0,
        };
        let replayed: f64 =
            judgement.patterns.iter().map(|pattern| f64::from(hidden(pattern)) * judgement.times(pattern)).sum();
        replayed.round() as u64
    }

    pub fn is_trusted(&self, access: AccessId) -> bool {
        let trusts = |judgements: &AccessJudgements| {
            judgements.get(&access).is_some_and(|judgement| judgement.status.is_trusted())
        };
        self.possibilities().iter().all(trusts)
    }
}

/// When to search for arguments.
#[derive(Clone, Copy, PartialEq)]
enum WhenToSearch {
    IfConflictsNeedIt,
    Always,
}

/// All that the counts of a profiled launch settle, beyond the given ones.
pub fn infer_arguments(launch: &Launch, given: &[Argument]) -> Vec<Argument> {
    match (Kernel::of(launch, given), Measurement::of(launch)) {
        (Ok(kernel), Some(measurement)) => replay(&kernel, measurement, WhenToSearch::Always).inferred,
        _ => Vec::new(),
    }
}

/// Takes the census again, since its requests are too many to keep for every kernel of a library.
fn predicted(launch: &Launch, prediction: &Prediction) -> Evidence {
    let Ok(kernel) = Kernel::of(launch, &prediction.arguments) else { return Evidence::default() };
    let replayer = Replayer::new(&kernel, None);
    let static_count = static_count(&replayer, &[], &prediction.branch_profile);
    Evidence {
        without_lanes: static_count.trace.without_lanes.iter().copied().collect(),
        accesses: judgements(static_count),
        given: prediction.arguments.clone(),
        shaping: shaping(&replayer, &[]),
        ..Evidence::default()
    }
}

fn replay(kernel: &Kernel<'_>, measurement: Measurement<'_>, when: WhenToSearch) -> Evidence {
    let replayer = Replayer::new(kernel, Some(measurement));
    let judge = AccessJudge::new(&replayer, measurement);
    let mut run = replayer.start(&[]);
    run.block(sampling::middle_block(kernel.grid), QUICK);
    let without_lanes = run.trace().without_lanes.iter().copied().collect();
    let first = judge.judge(run.into_trace());

    let has_excess = judge.measured.values().any(|measured| measured.cost.excess > 0);
    let wants_arguments = |judgement: &AccessJudgement| {
        let is_open = !judgement.is_verified() && judgement.taint.include(Taint::ARGUMENTS);
        judgement.status == ReplayStatus::NeedsArgument
            || has_excess && (is_open || judgement.has(AddressCertainty::UpToBase))
    };
    let mut solutions = if when == WhenToSearch::Always || first.values().any(wants_arguments) {
        search(&judge)
    } else {
        vec![Vec::new()]
    };
    let mut common = solutions[0].clone();
    common.retain(|assignment| solutions.iter().all(|solution| solution.contains(assignment)));

    let mut accesses = judge_under(&judge, &common, &first);
    if !is_borne_out(&first, &accesses) {
        (solutions, common) = (vec![Vec::new()], Vec::new());
        accesses = judge_under(&judge, &common, &first);
    }
    let few = if (2..=MAX_ALTERNATIVES).contains(&solutions.len()) { &solutions[..] } else { &[] };
    let alternatives = few.iter().map(|solution| judge_under(&judge, solution, &first));
    let unreadable = measurement.instructions_that_ran().find(|&instruction| !replayer.can_read(instruction));
    Evidence {
        alternatives: alternatives.collect(),
        given: Vec::new(),
        inferred: arguments(kernel, &common),
        needed: needed(&judge, &accesses, &solutions),
        shaping: shaping(&replayer, &common),
        obstacle: unreadable.map(|instruction| ReplayObstacle::UnknownOpcode(instruction.offset)),
        without_lanes,
        accesses,
    }
}

/// Values that were left over in the search, because replay is wrong somewhere, give addresses that do not match.
fn is_borne_out(before: &AccessJudgements, after: &AccessJudgements) -> bool {
    let waited =
        || before.values().zip(after.values()).filter(|(before, _)| before.status == ReplayStatus::NeedsArgument);
    let trusted = waited().filter(|(_, after)| after.status.is_trusted()).count();
    let refuted = waited().filter(|(_, after)| {
        after.status == ReplayStatus::Unverified && matches!(after.gap, ReplayGap::Mismatch | ReplayGap::NotReached)
    });
    refuted.count() <= trusted
}

/// `first` is the quick replay that assumes nothing.
fn judge_under(judge: &AccessJudge<'_>, assumed: &[Assignment], first: &AccessJudgements) -> AccessJudgements {
    let mut judgements = if assumed.is_empty() {
        first.clone()
    } else {
        let mut run = judge.replayer.start(assumed);
        run.block(sampling::middle_block(judge.replayer.kernel.grid), QUICK);
        judge.judge(run.into_trace())
    };
    look_closer(judge, assumed, &mut judgements);
    count_whole_grid(judge, assumed, &mut judgements);
    for (judgement, earlier) in judgements.values_mut().zip(first.values()) {
        if earlier.is_verified() && !judgement.is_verified() {
            *judgement = earlier.clone();
        }
    }
    find_sources(judge, assumed, &mut judgements);
    judgements
}

/// Runs loops to their end, and more blocks, since rounds and blocks can differ in cost.
fn look_closer(judge: &AccessJudge<'_>, assumed: &[Assignment], judgements: &mut AccessJudgements) {
    let kernel = judge.replayer.kernel;
    let mut run = judge.replayer.start(assumed);
    for (number, block) in sampling::spread_blocks(kernel.grid).enumerate() {
        // Bounds hold for few requests too, but a fix must suit all.
        let is_open = |(id, judgement): (&AccessId, &AccessJudgement)| match judgement.status {
            ReplayStatus::Unverified => true,
            ReplayStatus::Bounded => number == 0 && judge.measured[id].cost.excess > 0,
            _ => false,
        };
        if !judgements.iter().any(is_open) || run.trace().steps > THOROUGH_STEPS {
            return;
        }
        run.block(block, sampling::thorough(kernel.block));
        improve(judgements, judge.judge(run.trace().clone()));
    }
}

/// A few blocks give the wrong mix where those at the grid's edge have fewer lanes or rounds.
fn count_whole_grid(judge: &AccessJudge<'_>, assumed: &[Assignment], judgements: &mut AccessJudgements) {
    let is_off = |judgement: &AccessJudgement| {
        judgement.status == ReplayStatus::Unverified && judgement.wavefronts_per_request.is_some()
    };
    if !judgements.values().any(is_off) {
        return;
    }
    let whole = judge.judge(static_count(judge.replayer, assumed, &BranchProfile::default()).trace);
    for (judgement, later) in judgements.values_mut().zip(whole.into_values()) {
        if is_off(judgement) && later.is_verified() {
            *judgement = later;
        }
    }
}

fn arguments(kernel: &Kernel<'_>, assumed: &[Assignment]) -> Vec<Argument> {
    let parameters = &kernel.parameters;
    let mut whole: Vec<_> = assumed.iter().filter(|each| parameters.lower_half(each.word) == each.word).collect();
    whole.sort_by_key(|each| each.word);
    whole.iter().map(|each| Argument { name: parameters.name(each.word), value: each.value.into() }).collect()
}

fn needed(judge: &AccessJudge<'_>, judgements: &AccessJudgements, solutions: &[Solution]) -> Vec<NeededArgument> {
    let replayer = judge.replayer;
    let mut taint = Taint::NONE;
    for (id, judgement) in judgements {
        if judgement.status == ReplayStatus::NeedsArgument && judge.measured[id].cost.excess > 0 {
            taint |= judgement.taint;
        }
    }
    let words = replayer.words(taint);
    let needed = |word: ArgumentWord| {
        let value_in = |solution: &Solution| Some(solution.iter().find(|each| each.word == word)?.value);
        let mut candidates: Vec<_> = solutions.iter().map(value_in).collect::<Option<_>>().unwrap_or_default();
        candidates.sort_unstable();
        candidates.dedup();
        NeededArgument { name: replayer.kernel.parameters.name(word), candidates }
    };
    words.into_iter().map(needed).collect()
}
