//! Replays a launch with growing effort, until its counts are explained or the budget is spent.

use super::judge::{Judge, Judgement, Status, improve};
use super::sampling::{self, QUICK, THOROUGH_STEPS};
use super::search::search;
use crate::kernel::{Argument, ArgumentName, Assignment, Kernel, Lack, Measurement};
use crate::model::request::Request;
use crate::profile::{AccessId, Launch, Offset, PerAccess};
use crate::replay::{Origins, Pattern, Replayer};

/// Why a launch was not replayed, or not all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Lacks(Lack),
    UnknownOpcode(Offset),
    NoExecutionCounts,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Empty if the launch was not replayed.
    pub accesses: PerAccess<Judgement>,
    /// The arguments that the user gave.
    pub given: Vec<Argument>,
    /// Values that reproduce the counts and fit the launch's shared memory. Others may too.
    pub inferred: Vec<Argument>,
    /// The arguments that would settle the instructions which need one.
    pub needed: Vec<ArgumentName>,
    pub obstacle: Option<Obstacle>,
    /// The requests of wgmma and TMA, which no count confirms.
    pub without_lanes: Vec<Request>,
}

impl Evidence {
    pub fn gather(launch: &Launch, given: &[Argument]) -> Self {
        if launch.executions.iter().all(|execution| execution.shared.is_empty()) {
            return Self::default();
        }
        let blocked = |obstacle| Self { obstacle: Some(obstacle), ..Self::default() };
        match (Kernel::of(launch, given), Measurement::of(launch)) {
            (Err(lack), _) => blocked(Obstacle::Lacks(lack)),
            (_, None) => blocked(Obstacle::NoExecutionCounts),
            (Ok(kernel), Some(measurement)) => Self { given: given.to_vec(), ..replay(&kernel, measurement) },
        }
    }

    pub fn status(&self, access: AccessId) -> Option<Status> {
        Some(self.accesses.get(&access)?.status)
    }

    /// The requests of an instruction, if the measurement confirms them.
    pub fn verified(&self, access: AccessId) -> &[Pattern] {
        self.accesses.get(&access).map_or(&[], Judgement::verified)
    }
}

fn replay(kernel: &Kernel<'_>, measurement: Measurement<'_>) -> Evidence {
    let replayer = Replayer::new(kernel, Some(measurement));
    let judge = Judge::new(kernel, measurement);
    let mut run = replayer.start(&[]);
    run.block(sampling::middle_block(kernel.grid), QUICK);
    let without_lanes = run.trace().without_lanes.iter().copied().collect();
    let mut accesses = judge.judge(run.into_trace());

    let mut assumed = Vec::new();
    if let Some(found) = search(&replayer, &judge, &accesses) {
        improve(&mut accesses, found.judgements);
        assumed = found.values;
    }
    look_closer(&replayer, &judge, &assumed, &mut accesses);

    let parameters = &kernel.parameters;
    let inferred = assumed
        .iter()
        .filter(|assumed| !parameters.is_upper_half(assumed.word))
        .map(|assumed| Argument { name: parameters.name(assumed.word), value: assumed.value.into() });
    let waiting = accesses.values().filter(|judgement| judgement.status == Status::NeedsArgument);
    let needed = replayer.words(waiting.fold(Origins::NONE, |all, judgement| all | judgement.origins));
    let needed = needed.into_iter().filter(|&word| !parameters.is_upper_half(word)).map(|word| parameters.name(word));
    let unreadable = measurement.instructions_that_ran().find(|&instruction| !replayer.can_read(instruction));
    Evidence {
        given: Vec::new(),
        inferred: inferred.collect(),
        needed: needed.collect(),
        obstacle: unreadable.map(|instruction| Obstacle::UnknownOpcode(instruction.offset)),
        without_lanes,
        accesses,
    }
}

/// Runs loops to their end, and more blocks, since rounds and blocks can differ in cost.
fn look_closer(replayer: &Replayer<'_>, judge: &Judge, assumed: &[Assignment], accesses: &mut PerAccess<Judgement>) {
    let kernel = replayer.kernel;
    let mut run = replayer.start(assumed);
    for block in sampling::spread_blocks(kernel.grid) {
        let is_settled = accesses.values().all(|judgement| judgement.status != Status::Unverified);
        if is_settled || run.trace().steps > THOROUGH_STEPS {
            return;
        }
        run.block(block, sampling::thorough(kernel.block));
        improve(accesses, judge.judge(run.trace().clone()));
    }
}
