//! Which way a branch goes where its condition is unknown or its loop has shown all it has.

use std::ops::RangeInclusive;

use super::program::{Position, Program};
use super::value::Truth;
use crate::model::banks::Mask;

const SHORT_LOOP_STEPS: u64 = 256;

/// A conditional branch, exit or return that some lanes have reached.
#[derive(Clone, Copy)]
pub struct Fork {
    pub at: Position,
    /// Absent for an exit or a return.
    pub target: Option<Position>,
    pub mask: Mask,
    pub condition: Truth,
}

#[derive(Clone, Copy, Default)]
struct History {
    visited: bool,
    /// The fraction of a turn that the rarer way is owed.
    credit: f64,
    /// The count of discoveries when this loop last came round, and the rounds since it grew.
    discoveries: u64,
    stale_rounds: u32,
}

pub struct Flow<'a> {
    program: &'a Program,
    history: Vec<History>,
    /// Instructions and requests seen for the first time.
    discoveries: u64,
    /// Rounds without a discovery after which a loop is left.
    patience: u32,
    /// A loop that is to be left by the next branch out of it.
    leaving: Option<RangeInclusive<Position>>,
}

impl<'a> Flow<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            history: vec![History::default(); program.steps.len()],
            discoveries: 0,
            patience: 0,
            leaving: None,
        }
    }

    pub fn start_warp(&mut self, patience: u32) {
        (self.patience, self.leaving) = (patience, None);
    }

    /// From here on every loop is left at once, so that the rest of the kernel is still reached.
    pub fn hurry(&mut self) {
        self.patience = 0;
    }

    pub fn visit(&mut self, position: Position) {
        self.discoveries += u64::from(!std::mem::replace(&mut self.history[position].visited, true));
    }

    pub fn discover(&mut self) {
        self.discoveries += 1;
    }

    /// The lanes that take the branch.
    pub fn decide(&mut self, fork: Fork) -> Mask {
        let Fork { at, target, mask, condition } = fork;
        let unknown = condition.doubt.lanes() & mask;
        let can_fall = self.program.executed(at + 1) > 0 && self.is_conditional(at);
        let can_take =
            target.map_or(self.program.steps[at].threads != Some(0), |target| self.program.executed(target) > 0);
        let mut taken = match (can_take, can_fall) {
            // The measurement knows better than values that a shortened loop has left wrong.
            (_, false) => mask,
            (false, true) => 0,
            _ if unknown != 0 && self.follows_counts(fork) => condition.bits & mask | unknown,
            _ => condition.bits & mask & !unknown,
        };

        if let Some(head) = target.filter(|&target| target <= at) {
            if taken == 0 {
                self.history[at].stale_rounds = 0;
            } else if (self.patience == 0 || self.is_long(head, at)) && self.is_stale(at) {
                if can_fall { taken = 0 } else { self.leaving = Some(head..=at) }
            }
        } else if self
            .leaving
            .take_if(|body| can_take && body.contains(&at) && target.is_none_or(|target| target > *body.end()))
            .is_some()
        {
            taken = mask;
        }
        taken
    }

    fn is_conditional(&self, at: Position) -> bool {
        self.program.steps[at].instruction.as_ref().is_some_and(|branch| branch.is_conditional())
    }

    /// A short loop runs to its end, which keeps its weight right beside the code around it.
    fn is_long(&self, head: Position, at: Position) -> bool {
        let entries = self.program.executed(at + 1);
        entries == 0 || (self.program.executed(at) / entries).saturating_mul((at - head + 1) as u64) > SHORT_LOOP_STEPS
    }

    fn is_stale(&mut self, at: Position) -> bool {
        let history = &mut self.history[at];
        let quiet = std::mem::replace(&mut history.discoveries, self.discoveries) == self.discoveries;
        history.stale_rounds = if quiet { history.stale_rounds + 1 } else { 0 };
        let stale = history.stale_rounds >= self.patience;
        if stale {
            history.stale_rounds = 0;
        }
        stale
    }

    /// Takes the branch as often as it was measured to be taken, after trying a way that is still unseen.
    fn follows_counts(&mut self, Fork { at, target, mask, .. }: Fork) -> bool {
        let (step, next) = (&self.program.steps[at], &self.program.steps[at + 1]);
        let seen = |position: Position| self.history[position].visited;
        if let Some(target) = target.filter(|&target| target > at && seen(target) != seen(at + 1)) {
            return !seen(target);
        }
        let share = match step.threads {
            Some(threads) if next.is_target => threads as f64 / f64::from(mask.count_ones()) / step.executed as f64,
            _ => 1.0 - next.executed as f64 / step.executed as f64,
        };
        let usually = share > 0.5;
        let credit = &mut self.history[at].credit;
        *credit += (if usually { 1.0 - share } else { share }).max(0.0);
        let rare_turn = *credit > 1.0 - 1e-6;
        *credit -= f64::from(u8::from(rare_turn));
        usually != rare_turn
    }

    /// The case of a `switch`: the nearest that ran, an unseen one first.
    pub fn indirect_target(&self, at: Position) -> Option<Position> {
        let steps = &self.program.steps;
        let falls_through = |position: Position| {
            steps[position].instruction.as_ref().is_some_and(|instruction| instruction.can_fall_through())
        };
        let cases = (at + 1..steps.len())
            .filter(|&case| steps[case].executed > 0 && !steps[case].is_target && !falls_through(case - 1));
        cases.take(64).min_by_key(|&case| self.history[case].visited)
    }
}
