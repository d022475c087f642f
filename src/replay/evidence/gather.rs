//! Gathers the [`Evidence`] for one launch: the requests of each shared access, and how far they can be trusted.
//!
//! For a profiled launch, it replays one block quickly, searches for arguments if some access needs them, and lets
//! `refinement` finish the judgements under the values found. For compiled code, it takes a static count instead.
//! `analysis` calls it, and uses the result to name causes and to search for a better layout.

use log::debug;
use schemars::JsonSchema;
use serde::Serialize;

use super::argument_search::{Solution, search};
use super::copy_sources::find_sources;
use super::judge::AccessJudge;
use super::judgement::{AccessJudgement, AccessJudgements, ReplayGap, ReplayStatus};
use super::logging::{assignments_text, launch_text};
use super::pitches::{ShapingArguments, find_shaping_arguments};
use super::refinement::refine;
use super::sampling::quick_trace;
use super::static_count::{predicted_judgements, static_count};
use crate::gpu::banks::BANK_BYTES;
use crate::gpu::request::Request;
use crate::profile::{AccessId, AccessKind, Argument, ArgumentName, Launch, Offset, Prediction, SharedOp};
use crate::replay::interpreter::{AddressCertainty, Replayer, RequestPattern, Taint};
use crate::replay::kernel::{ArgumentWord, Kernel, Measurement, MissingForReplay};

/// If the search leaves more solutions than this, they are not replayed one by one for a cause or a fix.
const MAX_REPLAYED_ALTERNATIVES: usize = 16;

/// Why a launch was not replayed, or not all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplayObstacle {
    /// The input lacks something that replay needs.
    Lacks(MissingForReplay),
    /// The instruction at this offset ran, and cannot be decoded. The rest was replayed.
    UnknownOpcode(Offset),
    /// ncu did not count how often each instruction ran.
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

/// All that replay found out about one launch.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The judgements under the given and the inferred arguments. There are none if the launch was not replayed.
    pub accesses: AccessJudgements,
    /// Where a few different values of further arguments fit, the judgements under each set of them.
    pub alternatives: Vec<AccessJudgements>,
    /// The arguments that the user gave.
    pub given: Vec<Argument>,
    /// The arguments for which only one value fits all counts and the size of shared memory.
    pub inferred: Vec<Argument>,
    /// The arguments that the user would have to give to explain the remaining conflicts.
    pub needed: Vec<NeededArgument>,
    /// Which addresses change their shape with the known arguments.
    pub shaping: ShapingArguments,
    pub obstacle: Option<ReplayObstacle>,
    /// The requests of wgmma and TMA, which no count confirms.
    pub without_lanes: Vec<Request>,
}

impl Evidence {
    /// Replays a launch with the arguments that the user has `given`. Compiled code brings its own arguments.
    pub fn gather(launch: &Launch, given: &[Argument]) -> Self {
        if launch.executions.iter().all(|execution| execution.shared.is_empty()) {
            return Self::default();
        }
        if let Some(prediction) = &launch.prediction {
            return from_static_count(launch, prediction);
        }
        match from_measurement(launch, given, WhenToSearch::IfAccessesNeedIt) {
            Ok(evidence) => evidence,
            Err(obstacle) => {
                debug!("{}: no access is verified, since it cannot be replayed: {obstacle:?}", launch_text(launch));
                Self { obstacle: Some(obstacle), ..Self::default() }
            }
        }
    }

    /// Returns the status of an access under the given and the inferred arguments, if it was judged.
    pub fn status(&self, access: AccessId) -> Option<ReplayStatus> {
        Some(self.accesses.get(&access)?.status)
    }

    /// Returns the judgements under each set of arguments that may be the true one. A cause or a fix must hold in all.
    pub fn possibilities(&self) -> &[AccessJudgements] {
        if self.alternatives.is_empty() { std::slice::from_ref(&self.accesses) } else { &self.alternatives }
    }

    /// Returns an access's unreported excess: the wavefronts above the ideal that replay shows and the Source page does
    /// not, over the whole launch.
    ///
    /// A cp.async has some if ncu failed to measure it and shows no wavefronts, which the caller says with `is_lost`. A
    /// load of more than 4 bytes has some if its lanes share addresses in pairs, since the page's ideal is then too
    /// high.
    pub fn hidden_excess(&self, access: AccessId, op: SharedOp, is_lost: bool) -> u64 {
        let Some(judgement) = self.accesses.get(&access) else { return 0 };
        let mut total = 0.0;
        for pattern in &judgement.patterns {
            total +=
                f64::from(hidden_excess_of_request(pattern, judgement.status, op, is_lost)) * judgement.times(pattern);
        }
        total.round() as u64
    }

    /// Tells whether an access's requests are trusted under every set of arguments that may be the true one.
    pub fn is_trusted(&self, access: AccessId) -> bool {
        self.possibilities()
            .iter()
            .all(|judgements| judgements.get(&access).is_some_and(|judgement| judgement.status.is_trusted()))
    }
}

/// Returns the unreported excess of one request. See [`Evidence::hidden_excess`].
fn hidden_excess_of_request(pattern: &RequestPattern, status: ReplayStatus, op: SharedOp, is_lost: bool) -> u32 {
    let is_wide_load = op.kind == AccessKind::Load && op.bytes > BANK_BYTES;
    match status {
        ReplayStatus::Predicted if is_lost => pattern.excess(),
        ReplayStatus::Verified | ReplayStatus::Predicted if is_wide_load => {
            pattern.request.on_hardware(op).map_or(0, |cost| cost.excess().saturating_sub(pattern.excess()))
        }
        _ => 0,
    }
}

/// When to run the argument search, which can take a second.
#[derive(Clone, Copy, PartialEq)]
enum WhenToSearch {
    IfAccessesNeedIt,
    Always,
}

/// Returns every argument beyond the `given` ones for which only one value fits the counts of a profiled launch,
/// whether or not its accesses need them. `prediction` uses them to count an edited kernel.
pub fn infer_arguments(launch: &Launch, given: &[Argument]) -> Vec<Argument> {
    match from_measurement(launch, given, WhenToSearch::Always) {
        Ok(evidence) => evidence.inferred,
        Err(_) => Vec::new(),
    }
}

/// Gathers the evidence for compiled code. `prediction` took the same static count, but did not keep its requests,
/// which are too many to keep for every kernel of a library.
fn from_static_count(launch: &Launch, prediction: &Prediction) -> Evidence {
    let Ok(kernel) = Kernel::of(launch, &prediction.arguments) else { return Evidence::default() };
    let replayer = Replayer::new(&kernel, None);
    let count = static_count(&replayer, &[], &prediction.branch_profile);
    Evidence {
        without_lanes: count.trace.without_lanes.iter().copied().collect(),
        accesses: predicted_judgements(count),
        given: prediction.arguments.clone(),
        shaping: find_shaping_arguments(&replayer, &[]),
        ..Evidence::default()
    }
}

/// Gathers the evidence for a profiled launch.
fn from_measurement(launch: &Launch, given: &[Argument], when: WhenToSearch) -> Result<Evidence, ReplayObstacle> {
    let kernel = Kernel::of(launch, given).map_err(ReplayObstacle::Lacks)?;
    let measurement = Measurement::of(launch).ok_or(ReplayObstacle::NoExecutionCounts)?;
    let replayer = Replayer::new(&kernel, Some(measurement));
    let judge = AccessJudge::new(launch, &replayer, measurement);

    let trace = quick_trace(&replayer, &[]);
    let without_lanes = trace.without_lanes.iter().copied().collect();
    let initial = judge.judge(trace);

    // A copy that lacks only its global addresses needs no search, since those are guessed in far fewer replays.
    let mut with_sources = initial.clone();
    find_sources(&judge, &[], &mut with_sources);
    let is_searched = when == WhenToSearch::Always || needs_search(&judge, &with_sources);
    let initial = if is_searched { initial } else { with_sources };
    let mut solutions = if is_searched { search(&judge) } else { vec![Solution::new()] };
    let mut inferred = common_values(&solutions);
    let mut accesses = refine(&judge, &inferred, &initial);
    if is_refuted(&initial, &accesses) {
        debug!(
            "{}: {}: ruled out: of the accesses that needed an argument, more are contradicted than confirmed",
            launch_text(launch),
            assignments_text(&replayer, &inferred),
        );
        solutions = vec![Solution::new()];
        inferred = Solution::new();
        accesses = refine(&judge, &inferred, &initial);
    }

    let mut alternatives = Vec::new();
    if (2..=MAX_REPLAYED_ALTERNATIVES).contains(&solutions.len()) {
        alternatives.extend(solutions.iter().map(|solution| refine(&judge, solution, &initial)));
    }
    let undecoded = measurement.instructions_that_ran().find(|&instruction| !replayer.can_read(instruction));
    Ok(Evidence {
        alternatives,
        given: given.to_vec(),
        inferred: kernel.parameters.arguments(&inferred),
        needed: needed_arguments(&judge, &accesses, &solutions),
        shaping: find_shaping_arguments(&replayer, &inferred),
        obstacle: undecoded.map(|instruction| ReplayObstacle::UnknownOpcode(instruction.offset)),
        without_lanes,
        accesses,
    })
}

/// Tells whether the argument search is worth its time.
///
/// It is if some access's addresses need an argument. If the launch has conflicts to fix, it also is if arguments may
/// verify another access, or show where in its array an access lies.
fn needs_search(judge: &AccessJudge<'_>, judgements: &AccessJudgements) -> bool {
    let has_excess = judge.measured.values().any(|measured| measured.cost.excess > 0);
    judgements.values().any(|judgement| {
        judgement.status == ReplayStatus::NeedsArgument || (has_excess && may_gain_from_arguments(judgement))
    })
}

/// Tells whether an access is not verified and depends on an argument, or has addresses with an unknown base.
fn may_gain_from_arguments(judgement: &AccessJudgement) -> bool {
    (!judgement.is_verified() && judgement.taint.intersects(Taint::ARGUMENTS))
        || judgement.has(AddressCertainty::UpToBase)
}

/// Returns the values on which all solutions agree.
fn common_values(solutions: &[Solution]) -> Solution {
    let mut common = solutions[0].clone();
    common.retain(|assignment| solutions.iter().all(|solution| solution.contains(assignment)));
    common
}

/// Tells whether the inferred values contradict more of the accesses that needed an argument than they confirm.
///
/// Where replay is wrong somewhere, the search can rule out the true value and leave a false one. The addresses under
/// that value then do not give the measured wavefronts.
fn is_refuted(without_values: &AccessJudgements, with_values: &AccessJudgements) -> bool {
    let (mut confirmed, mut contradicted) = (0, 0);
    for (before, after) in without_values.values().zip(with_values.values()) {
        if before.status != ReplayStatus::NeedsArgument {
            continue;
        }
        if after.status.is_trusted() {
            confirmed += 1;
        } else if after.status == ReplayStatus::Unverified
            && matches!(after.gap, ReplayGap::Mismatch | ReplayGap::NotReached)
        {
            contradicted += 1;
        }
    }
    contradicted > confirmed
}

/// Returns the arguments that accesses with excess still need.
fn needed_arguments(
    judge: &AccessJudge<'_>,
    judgements: &AccessJudgements,
    solutions: &[Solution],
) -> Vec<NeededArgument> {
    let mut taint = Taint::NONE;
    for (id, judgement) in judgements {
        if judgement.status == ReplayStatus::NeedsArgument && judge.measured[id].cost.excess > 0 {
            taint |= judgement.taint;
        }
    }
    let parameters = &judge.replayer.kernel.parameters;
    let words = judge.replayer.argument_words(taint).into_iter();
    words.map(|word| NeededArgument { name: parameters.name(word), candidates: candidates(word, solutions) }).collect()
}

/// Returns the distinct values that the solutions give an argument, sorted. There are none if any solution leaves it
/// open, since it may then have any value.
fn candidates(word: ArgumentWord, solutions: &[Solution]) -> Vec<u32> {
    let mut values = Vec::new();
    for solution in solutions {
        let Some(assignment) = solution.iter().find(|assignment| assignment.word == word) else { return Vec::new() };
        values.push(assignment.value);
    }
    values.sort_unstable();
    values.dedup();
    values
}
