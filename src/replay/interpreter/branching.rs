//! Which way a branch goes where its condition is unknown or its loop has shown all it has.

use std::ops::RangeInclusive;

use super::execution_counts::ExecutionCounts;
use super::program::{Program, ProgramPosition};
use super::taint::Taint;
use super::value::PredicateValue;
use crate::gpu::banks::LaneMask;
use crate::sass::Instruction;

const SHORT_LOOP_STEPS: u64 = 256;
const MAX_SWITCH_CASES: usize = 64;
/// A way that depends on the block and that fewer threads take is for the edge of the grid.
const EDGE_SHARE: f64 = 0.3;

/// The lanes that take a branch, and how sure that is.
#[derive(Clone, Copy)]
pub struct BranchDecision {
    pub taken: LaneMask,
    pub basis: DecisionBasis,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DecisionBasis {
    /// By the condition, or by counts that leave one way only.
    Known,
    /// The condition leads to code that never ran.
    Overruled,
    /// The lanes go together, but how often they go this way is a guess.
    GuessedEdge,
    /// Which lanes go is a guess.
    GuessedLanes,
}

/// A conditional branch, exit or return that some lanes have reached.
#[derive(Clone, Copy)]
pub struct Fork {
    pub at: ProgramPosition,
    /// Absent for an exit or a return.
    pub target: Option<ProgramPosition>,
    pub mask: LaneMask,
    pub condition: PredicateValue,
}

impl Fork {
    pub fn unknown_lanes(self) -> LaneMask {
        self.condition.imprecision.lanes() & self.mask
    }

    pub fn is_unanimous(self) -> bool {
        self.condition.bits & self.mask == 0 || self.condition.bits & self.mask == self.mask
    }

    /// The first instruction of the loop that it closes.
    fn loop_head(self) -> Option<ProgramPosition> {
        self.target.filter(|&target| target <= self.at)
    }
}

#[derive(Clone, Copy, Default)]
struct BranchHistory {
    visited: bool,
    /// Grows at each visit by the measured share of the branch's rarer way, which is taken on reaching 1.
    rare_edge_due: f64,
    /// The count of discoveries when this loop last came round.
    discoveries: u64,
    /// Rounds since that count grew.
    stale_iterations: u32,
    /// Rounds since the loop was entered.
    iterations: u64,
}

pub struct BranchChooser<'a> {
    program: &'a Program<'a>,
    execution_counts: Option<&'a ExecutionCounts>,
    history: Vec<BranchHistory>,
    /// Instructions and requests seen for the first time.
    discoveries: u64,
    /// Rounds without a discovery after which a loop is left.
    patience: u32,
    /// A loop that is to be left by the next branch out of it.
    leaving: Option<RangeInclusive<ProgramPosition>>,
    /// Whether to keep to the measured path, rather than to show as much of the code as soon as it can.
    is_faithful: bool,
}

impl<'a> BranchChooser<'a> {
    pub fn new(program: &'a Program<'a>, execution_counts: Option<&'a ExecutionCounts>, is_faithful: bool) -> Self {
        let history = vec![BranchHistory::default(); program.len()];
        Self { program, execution_counts, history, discoveries: 0, patience: 0, leaving: None, is_faithful }
    }

    pub fn start_warp(&mut self, patience: u32) {
        self.patience = patience;
        self.leaving = None;
    }

    /// From here on every loop is left at once, so that the rest of the kernel is still reached.
    pub fn hurry(&mut self) {
        self.patience = 0;
    }

    pub fn can_reach(&self, position: ProgramPosition) -> bool {
        match self.execution_counts {
            Some(execution_counts) => execution_counts.executed(position) > 0,
            None => self.program.has_code(position),
        }
    }

    pub fn visit(&mut self, position: ProgramPosition) {
        if !self.history[position].visited {
            self.history[position].visited = true;
            self.discover();
        }
    }

    pub fn discover(&mut self) {
        self.discoveries += 1;
    }

    pub fn decide(&mut self, fork: Fork) -> BranchDecision {
        let is_conditional = self.program.instruction(fork.at).is_some_and(Instruction::is_conditional);
        let can_fall = is_conditional && self.can_reach(fork.at + 1);
        let can_take = fork.target.is_none_or(|target| self.can_reach(target)) && !self.was_never_taken(fork);
        let decision = self.by_condition(fork, can_fall, can_take);
        let cut_short = |taken| BranchDecision {
            taken,
            basis: if decision.basis == DecisionBasis::Known { DecisionBasis::GuessedEdge } else { decision.basis },
        };

        let Some(head) = fork.loop_head() else {
            let may_leave = can_take && (!self.is_faithful || fork.unknown_lanes() != 0);
            return if may_leave && self.leaves_loop(fork) { cut_short(fork.mask) } else { decision };
        };
        let may_cut = if self.is_faithful {
            fork.unknown_lanes() != 0 || !can_fall
        } else {
            self.patience == 0 || self.is_long(head, fork)
        };
        self.history[fork.at].iterations += 1;
        if decision.taken == 0 {
            (self.history[fork.at].stale_iterations, self.history[fork.at].iterations) = (0, 0);
        } else if may_cut && (self.is_stale(fork.at) || self.has_outrun_measurement(head, fork)) {
            self.history[fork.at].iterations = 0;
            if can_fall {
                return cut_short(0);
            }
            self.leaving = Some(head..=fork.at);
        }
        decision
    }

    fn was_never_taken(&self, fork: Fork) -> bool {
        self.execution_counts.is_some_and(|execution_counts| execution_counts.always_had_lanes(fork.at, 0))
    }

    fn by_condition(&mut self, fork: Fork, can_fall: bool, can_take: bool) -> BranchDecision {
        let unknown = fork.unknown_lanes();
        let known_to_take = fork.condition.bits & fork.mask & !unknown;
        if !can_fall || !can_take {
            // The hints know better than values that a shortened loop has left wrong.
            let taken = if can_fall { 0 } else { fork.mask };
            let basis = if known_to_take == taken & !unknown { DecisionBasis::Known } else { DecisionBasis::Overruled };
            return BranchDecision { taken, basis };
        }
        if unknown == 0 {
            return BranchDecision { taken: known_to_take, basis: DecisionBasis::Known };
        }
        let (is_taken, basis) = match self.edge_of_inner_blocks(fork) {
            Some(is_taken) => (is_taken, DecisionBasis::GuessedEdge),
            None if fork.condition.imprecision.unknown & fork.mask == 0 => {
                (self.guess(fork), DecisionBasis::GuessedEdge)
            }
            None => (self.guess(fork), DecisionBasis::GuessedLanes),
        };
        BranchDecision { taken: if is_taken { known_to_take | unknown } else { known_to_take }, basis }
    }

    /// Whether a guard against the edge of the grid is taken elsewhere.
    fn edge_of_inner_blocks(&self, fork: Fork) -> Option<bool> {
        let taint = fork.condition.imprecision.taint;
        if !taint.include(Taint::BLOCK) || taint.include(Taint::LANE_DATA) || fork.loop_head().is_some() {
            return None;
        }
        let execution_counts = self.execution_counts?;
        let share = execution_counts.threads(fork.at)? as f64
            / execution_counts.executed(fork.at) as f64
            / f64::from(fork.mask.count_ones());
        (share < EDGE_SHARE).then_some(false)
    }

    /// Whether this branch is the way out of a loop that is to be left.
    fn leaves_loop(&mut self, fork: Fork) -> bool {
        let leads_out = |body: &mut RangeInclusive<ProgramPosition>| {
            body.contains(&fork.at) && fork.target.is_none_or(|target| target > *body.end())
        };
        self.leaving.take_if(leads_out).is_some()
    }

    /// A short loop runs to its end, which keeps its weight right beside the code around it.
    fn is_long(&self, head: ProgramPosition, fork: Fork) -> bool {
        let length = (fork.at - head + 1) as u64;
        match self.execution_counts {
            Some(execution_counts) => execution_counts
                .iterations(fork.at)
                .is_none_or(|iterations| iterations.saturating_mul(length) > SHORT_LOOP_STEPS),
            None => fork.unknown_lanes() != 0,
        }
    }

    /// Whether a loop that is guessed to go on has made as many rounds as it was measured to.
    fn has_outrun_measurement(&self, head: ProgramPosition, fork: Fork) -> bool {
        let Some(execution_counts) = self.execution_counts.filter(|_| self.is_faithful && fork.unknown_lanes() != 0)
        else {
            return false;
        };
        let entries = execution_counts.executed(head.wrapping_sub(1));
        entries > 0 && self.history[fork.at].iterations >= execution_counts.executed(fork.at).div_ceil(entries)
    }

    fn is_stale(&mut self, at: ProgramPosition) -> bool {
        let history = &mut self.history[at];
        let was_quiet = history.discoveries == self.discoveries;
        history.discoveries = self.discoveries;
        history.stale_iterations = if was_quiet { history.stale_iterations + 1 } else { 0 };
        let is_stale = history.stale_iterations >= self.patience;
        if is_stale {
            history.stale_iterations = 0;
        }
        is_stale
    }

    /// Whether to take a branch whose condition is unknown: first a way that is still unseen, and
    /// then as often as it was measured to be taken.
    fn guess(&mut self, fork: Fork) -> bool {
        let is_seen = |position: ProgramPosition| self.history[position].visited;
        if let Some(target) = fork.target
            && !self.is_faithful
            && target > fork.at
            && is_seen(target) != is_seen(fork.at + 1)
        {
            return !is_seen(target);
        }
        let Some(execution_counts) = self.execution_counts else {
            // Staying in a loop and in the code that follows shows the most.
            return fork.loop_head().is_some();
        };
        let share = execution_counts.share_taken(fork.at, fork.mask.count_ones());
        let is_usually_taken = share > 0.5;
        let due = &mut self.history[fork.at].rare_edge_due;
        *due += (if is_usually_taken { 1.0 - share } else { share }).max(0.0);
        if *due > 1.0 - 1e-6 {
            *due -= 1.0;
            return !is_usually_taken;
        }
        is_usually_taken
    }

    /// The case of a `switch`: the nearest that nothing else leads to, an unseen one first.
    pub fn indirect_target(&self, at: ProgramPosition) -> Option<ProgramPosition> {
        let is_case = |&position: &ProgramPosition| {
            let is_fallen_into = self.can_reach(position - 1)
                && self.program.instruction(position - 1).is_some_and(Instruction::can_fall_through);
            self.can_reach(position)
                && !is_fallen_into
                && !self.execution_counts.is_some_and(|execution_counts| execution_counts.is_target(position))
        };
        let cases = (at + 1..self.program.len()).filter(is_case);
        cases.take(MAX_SWITCH_CASES).min_by_key(|&case| self.history[case].visited)
    }
}
