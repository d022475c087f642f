//! Which way a branch goes where its condition is unknown or its loop has shown all it has.

use std::ops::RangeInclusive;

use super::hints::Hints;
use super::program::{Position, Program};
use super::value::Truth;
use crate::model::banks::Mask;
use crate::sass::Instruction;

const SHORT_LOOP_STEPS: u64 = 256;
const MAX_SWITCH_CASES: usize = 64;

/// A conditional branch, exit or return that some lanes have reached.
#[derive(Clone, Copy)]
pub struct Fork {
    pub at: Position,
    /// Absent for an exit or a return.
    pub target: Option<Position>,
    pub mask: Mask,
    pub condition: Truth,
}

impl Fork {
    fn unknown_lanes(self) -> Mask {
        self.condition.doubt.lanes() & self.mask
    }

    /// The first instruction of the loop that it closes.
    fn loop_head(self) -> Option<Position> {
        self.target.filter(|&target| target <= self.at)
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    visited: bool,
    /// Grows at each visit by the measured share of the branch's rarer way, which is taken on reaching 1.
    rare_way_due: f64,
    /// The count of discoveries when this loop last came round.
    discoveries: u64,
    /// Rounds since that count grew.
    stale_rounds: u32,
}

pub struct Flow<'a> {
    program: &'a Program<'a>,
    hints: Option<&'a Hints>,
    history: Vec<History>,
    /// Instructions and requests seen for the first time.
    discoveries: u64,
    /// Rounds without a discovery after which a loop is left.
    patience: u32,
    /// A loop that is to be left by the next branch out of it.
    leaving: Option<RangeInclusive<Position>>,
}

impl<'a> Flow<'a> {
    pub fn new(program: &'a Program<'a>, hints: Option<&'a Hints>) -> Self {
        let history = vec![History::default(); program.len()];
        Self { program, hints, history, discoveries: 0, patience: 0, leaving: None }
    }

    pub fn start_warp(&mut self, patience: u32) {
        self.patience = patience;
        self.leaving = None;
    }

    /// From here on every loop is left at once, so that the rest of the kernel is still reached.
    pub fn hurry(&mut self) {
        self.patience = 0;
    }

    pub fn can_reach(&self, position: Position) -> bool {
        match self.hints {
            Some(hints) => hints.executed(position) > 0,
            None => self.program.has_code(position),
        }
    }

    pub fn visit(&mut self, position: Position) {
        if !self.history[position].visited {
            self.history[position].visited = true;
            self.discover();
        }
    }

    pub fn discover(&mut self) {
        self.discoveries += 1;
    }

    /// The lanes that take the branch.
    pub fn decide(&mut self, fork: Fork) -> Mask {
        let is_conditional = self.program.instruction(fork.at).is_some_and(Instruction::is_conditional);
        let can_fall = is_conditional && self.can_reach(fork.at + 1);
        let can_take = match fork.target {
            Some(target) => self.can_reach(target),
            None => !self.hints.is_some_and(|hints| hints.always_had_lanes(fork.at, 0)),
        };
        // The hints know better than values that a shortened loop has left wrong.
        let taken = if !can_fall {
            fork.mask
        } else if !can_take {
            0
        } else if fork.unknown_lanes() != 0 && self.guess(fork) {
            fork.condition.bits & fork.mask | fork.unknown_lanes()
        } else {
            fork.condition.bits & fork.mask & !fork.unknown_lanes()
        };

        let Some(head) = fork.loop_head() else {
            return if can_take && self.leaves_loop(fork) { fork.mask } else { taken };
        };
        if taken == 0 {
            self.history[fork.at].stale_rounds = 0;
        } else if (self.patience == 0 || self.is_long(head, fork)) && self.is_stale(fork.at) {
            if can_fall {
                return 0;
            }
            self.leaving = Some(head..=fork.at);
        }
        taken
    }

    /// Whether this branch is the way out of a loop that is to be left.
    fn leaves_loop(&mut self, fork: Fork) -> bool {
        let leads_out = |body: &mut RangeInclusive<Position>| {
            body.contains(&fork.at) && fork.target.is_none_or(|target| target > *body.end())
        };
        self.leaving.take_if(leads_out).is_some()
    }

    /// A short loop runs to its end, which keeps its weight right beside the code around it.
    fn is_long(&self, head: Position, fork: Fork) -> bool {
        let length = (fork.at - head + 1) as u64;
        match self.hints {
            Some(hints) => hints.rounds(fork.at).is_none_or(|rounds| rounds.saturating_mul(length) > SHORT_LOOP_STEPS),
            None => fork.unknown_lanes() != 0,
        }
    }

    fn is_stale(&mut self, at: Position) -> bool {
        let history = &mut self.history[at];
        let was_quiet = history.discoveries == self.discoveries;
        history.discoveries = self.discoveries;
        history.stale_rounds = if was_quiet { history.stale_rounds + 1 } else { 0 };
        let is_stale = history.stale_rounds >= self.patience;
        if is_stale {
            history.stale_rounds = 0;
        }
        is_stale
    }

    /// Whether to take a branch whose condition is unknown: first a way that is still unseen, and
    /// then as often as it was measured to be taken.
    fn guess(&mut self, fork: Fork) -> bool {
        let is_seen = |position: Position| self.history[position].visited;
        if let Some(target) = fork.target
            && target > fork.at
            && is_seen(target) != is_seen(fork.at + 1)
        {
            return !is_seen(target);
        }
        let Some(hints) = self.hints else {
            // Staying in a loop and in the code that follows shows the most.
            return fork.loop_head().is_some();
        };
        let share = hints.share_taken(fork.at, fork.mask.count_ones());
        let is_usually_taken = share > 0.5;
        let due = &mut self.history[fork.at].rare_way_due;
        *due += (if is_usually_taken { 1.0 - share } else { share }).max(0.0);
        if *due > 1.0 - 1e-6 {
            *due -= 1.0;
            return !is_usually_taken;
        }
        is_usually_taken
    }

    /// The case of a `switch`: the nearest that nothing else leads to, an unseen one first.
    pub fn indirect_target(&self, at: Position) -> Option<Position> {
        let is_case = |&position: &Position| {
            let is_fallen_into = self.can_reach(position - 1)
                && self.program.instruction(position - 1).is_some_and(Instruction::can_fall_through);
            self.can_reach(position) && !is_fallen_into && !self.hints.is_some_and(|hints| hints.is_target(position))
        };
        let cases = (at + 1..self.program.len()).filter(is_case);
        cases.take(MAX_SWITCH_CASES).min_by_key(|&case| self.history[case].visited)
    }
}
