//! Decides which lanes take a branch, in every mode but path exploration, which decides for itself.
//!
//! `execution` describes each branch as a [`Fork`], and the [`BranchChooser`] answers by these rules, in order:
//!
//! 1. An edge that leads to code which never ran is not used, whatever the condition says.
//! 2. Lanes whose condition is exact follow it.
//! 3. The other lanes all use one guessed edge. At a forward branch that is an edge which has not been seen yet, if
//!    there is one. Otherwise each edge is used as often as it was measured to be.
//! 4. A long loop is cut short once its iterations show no new instruction and no new request. The aim is to see each
//!    distinct request, since the report already says how many there were. Seeing an instruction or a request for the
//!    first time is a *discovery*.
//!
//! A *faithful* replay is one whose execution counts are compared with the measured ones, as in an argument check. It
//! does not prefer unseen edges, and cuts a loop short only if its closing branch is unknown or never falls through.

use std::ops::RangeInclusive;

use super::execution_counts::ExecutionCounts;
use super::program::{Program, ProgramPosition};
use super::taint::Taint;
use super::value::PredicateValue;
use crate::gpu::banks::LaneMask;
use crate::sass::Instruction;

/// A loop is short if all of its iterations together take at most this many instructions.
const SHORT_LOOP_STEPS: u64 = 256;
/// The most positions that are considered as targets of one indirect branch.
const MAX_SWITCH_CASES: usize = 64;
/// A branch that depends on the block's index, and that less than this share of threads took, is assumed to be taken
/// only at the boundary of the grid.
const BOUNDARY_SHARE: f64 = 0.3;

/// The lanes that take a branch, and how sure that is.
#[derive(Clone, Copy)]
pub struct BranchDecision {
    pub taken: LaneMask,
    pub basis: DecisionBasis,
}

/// What a decision at a branch rests on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DecisionBasis {
    /// The condition is exact, or the counts leave only one edge and the condition does not contradict them.
    Known,
    /// The condition leads to code that never ran, so the lanes were sent along the other edge.
    Overruled,
    /// The lanes go together, but which edge they use is a guess.
    GuessedEdge,
    /// The lanes may really disagree, so which of them take the branch is a guess.
    GuessedLanes,
}

impl BranchDecision {
    /// This decision, changed so that the lanes in `taken` take the branch, in order to leave a loop early.
    fn cut_short(self, taken: LaneMask) -> Self {
        let basis = if self.basis == DecisionBasis::Known { DecisionBasis::GuessedEdge } else { self.basis };
        Self { taken, basis }
    }
}

/// A branch, call, exit or return that some lanes have come to.
#[derive(Clone, Copy)]
pub struct Fork {
    pub position: ProgramPosition,
    /// Where it jumps to. An exit, a return and an indirect branch have no target.
    pub target: Option<ProgramPosition>,
    /// The lanes that have come to it.
    pub mask: LaneMask,
    /// The lanes in which it takes effect.
    pub condition: PredicateValue,
}

impl Fork {
    /// The lanes at the branch whose condition is not exact.
    pub fn unknown_lanes(self) -> LaneMask {
        self.condition.imprecision.lanes() & self.mask
    }

    /// Whether the condition, as computed, is the same in all lanes at the branch.
    pub fn is_unanimous(self) -> bool {
        self.condition.bits & self.mask == 0 || self.condition.bits & self.mask == self.mask
    }

    /// The lanes that are known to take the branch.
    pub fn known_to_take(self) -> LaneMask {
        self.condition.bits & self.mask & !self.unknown_lanes()
    }

    /// Whether the lanes are known to agree on the condition where it is imprecise.
    pub fn is_uniform(self) -> bool {
        self.condition.imprecision.unknown & self.mask == 0
    }

    /// The decision to send all lanes whose condition is imprecise along one edge.
    pub fn guessed(self, is_taken: bool) -> BranchDecision {
        BranchDecision {
            taken: if is_taken { self.known_to_take() | self.unknown_lanes() } else { self.known_to_take() },
            basis: if self.is_uniform() { DecisionBasis::GuessedEdge } else { DecisionBasis::GuessedLanes },
        }
    }

    /// The first instruction of the loop that the branch closes, if it jumps backwards.
    fn loop_head(self) -> Option<ProgramPosition> {
        self.target.filter(|&target| target <= self.position)
    }
}

/// What the chooser remembers of one instruction. All fields but `visited` are used for branches only.
#[derive(Clone, Copy, Default)]
struct BranchHistory {
    /// Whether any warp has run the instruction.
    visited: bool,
    /// A credit that grows at each guess by the measured share of the rarer edge. When it reaches 1, that edge is used.
    rare_edge_due: f64,
    /// The chooser's count of discoveries when the loop that this branch closes last ended an iteration.
    discoveries: u64,
    /// The iterations, since the last discovery, of the loop that this branch closes.
    stale_iterations: u32,
    /// The iterations of the loop that this branch closes, since that loop was entered.
    iterations: u64,
}

/// Decides branches so that a replay sees much of a kernel in few steps, and keeps to the code that really ran.
pub struct BranchChooser<'a> {
    program: &'a Program<'a>,
    execution_counts: Option<&'a ExecutionCounts>,
    /// The history of each position in the program.
    history: Vec<BranchHistory>,
    /// The number of instructions and requests that were seen for the first time.
    discoveries: u64,
    /// The number of iterations without a discovery after which a long loop is left.
    patience: u32,
    /// The body of a loop that is to be left by the next branch that leads out of it.
    loop_to_leave: Option<RangeInclusive<ProgramPosition>>,
    /// Whether to keep to the measured path, rather than to see as much of the code as possible in few steps.
    is_faithful: bool,
}

impl<'a> BranchChooser<'a> {
    pub fn new(program: &'a Program<'a>, execution_counts: Option<&'a ExecutionCounts>, is_faithful: bool) -> Self {
        let history = vec![BranchHistory::default(); program.len()];
        Self { program, execution_counts, history, discoveries: 0, patience: 0, loop_to_leave: None, is_faithful }
    }

    /// Begins a warp, which leaves a long loop after `patience` iterations in a row without a discovery.
    pub fn start_warp(&mut self, patience: u32) {
        self.patience = patience;
        self.loop_to_leave = None;
    }

    /// Makes the current warp leave every loop at once, so that it still reaches the rest of the kernel.
    pub fn leave_all_loops(&mut self) {
        self.patience = 0;
    }

    /// Whether lanes may go to a position: it ran in the profiled launch, or without a measurement it holds code.
    pub fn can_reach(&self, position: ProgramPosition) -> bool {
        match self.execution_counts {
            Some(execution_counts) => execution_counts.executed(position) > 0,
            None => self.program.has_code(position),
        }
    }

    /// Notes that an instruction runs. The first time is a discovery.
    pub fn visit(&mut self, position: ProgramPosition) {
        if !self.history[position].visited {
            self.history[position].visited = true;
            self.note_discovery();
        }
    }

    /// Notes that the replay has seen something new, so that each loop it is in may run for `patience` more iterations.
    pub fn note_discovery(&mut self) {
        self.discoveries += 1;
    }

    /// Decides which lanes take a branch, by the rules at the top of this file.
    pub fn decide(&mut self, fork: Fork) -> BranchDecision {
        let is_conditional = self.program.instruction(fork.position).is_some_and(Instruction::is_conditional);
        let can_fall_through = is_conditional && self.can_reach(fork.position + 1);
        let can_take = fork.target.is_none_or(|target| self.can_reach(target)) && !self.was_never_taken(fork);
        let decision = self.by_condition(fork, can_fall_through, can_take);
        if let Some(head) = fork.loop_head() {
            return self.end_iteration(fork, head, decision, can_fall_through);
        }
        let may_leave = can_take && (!self.is_faithful || fork.unknown_lanes() != 0);
        if may_leave && self.leaves_loop(fork) { decision.cut_short(fork.mask) } else { decision }
    }

    /// Counts an iteration of the loop that `fork` closes, and overrides `decision` if the loop has run long enough.
    fn end_iteration(
        &mut self,
        fork: Fork,
        head: ProgramPosition,
        decision: BranchDecision,
        can_fall_through: bool,
    ) -> BranchDecision {
        let may_cut_short = if self.is_faithful {
            fork.unknown_lanes() != 0 || !can_fall_through
        } else {
            self.patience == 0 || self.is_long(head, fork)
        };
        let history = &mut self.history[fork.position];
        history.iterations += 1;
        if decision.taken == 0 {
            history.stale_iterations = 0;
            history.iterations = 0;
        } else if may_cut_short && (self.runs_out_of_patience(fork.position) || self.has_outrun_measurement(head, fork))
        {
            self.history[fork.position].iterations = 0;
            if can_fall_through {
                return decision.cut_short(0);
            }
            // This loop is only ever left by a branch within its body.
            self.loop_to_leave = Some(head..=fork.position);
        }
        decision
    }

    /// Whether ncu counted no thread in which the branch's guard held.
    fn was_never_taken(&self, fork: Fork) -> bool {
        self.execution_counts.is_some_and(|execution_counts| execution_counts.always_had_lanes(fork.position, 0))
    }

    /// Decides by the condition and the edges that are possible, without regard to loops.
    fn by_condition(&mut self, fork: Fork, can_fall_through: bool, can_take: bool) -> BranchDecision {
        let unknown = fork.unknown_lanes();
        let known_to_take = fork.known_to_take();
        if !can_fall_through || !can_take {
            // The counts outrank the condition, since a loop that was cut short leaves wrong values behind.
            let taken = if can_fall_through { 0 } else { fork.mask };
            let basis = if known_to_take == taken & !unknown { DecisionBasis::Known } else { DecisionBasis::Overruled };
            return BranchDecision { taken, basis };
        }
        if unknown == 0 {
            return BranchDecision { taken: known_to_take, basis: DecisionBasis::Known };
        }
        if self.is_for_grid_boundary(fork) {
            return BranchDecision { taken: known_to_take, basis: DecisionBasis::GuessedEdge };
        }
        let is_taken = self.guess(fork);
        fork.guessed(is_taken)
    }

    /// Whether the branch looks like a bounds check that only blocks at the boundary of the grid take: it depends on
    /// the block's index, and few threads took it. A block that stands for all does not take such a branch.
    fn is_for_grid_boundary(&self, fork: Fork) -> bool {
        let taint = fork.condition.imprecision.taint;
        if !taint.intersects(Taint::BLOCK) || taint.intersects(Taint::LANE_DATA) || fork.loop_head().is_some() {
            return false;
        }
        let Some(counts) = self.execution_counts else { return false };
        let Some(threads) = counts.threads(fork.position) else { return false };
        let share = threads as f64 / counts.executed(fork.position) as f64 / f64::from(fork.mask.count_ones());
        share < BOUNDARY_SHARE
    }

    /// Whether this branch leads out of `loop_to_leave`. If so, that loop counts as left.
    fn leaves_loop(&mut self, fork: Fork) -> bool {
        let Some(body) = &self.loop_to_leave else { return false };
        let leads_out = body.contains(&fork.position) && fork.target.is_none_or(|target| target > *body.end());
        if leads_out {
            self.loop_to_leave = None;
        }
        leads_out
    }

    /// Whether a loop is worth cutting short. A short loop runs to its end, which keeps its requests in proportion to
    /// those around it. Without a measurement, only a loop with an unknown bound counts as long.
    fn is_long(&self, head: ProgramPosition, fork: Fork) -> bool {
        let length = (fork.position - head + 1) as u64;
        match self.execution_counts {
            Some(execution_counts) => execution_counts
                .iterations(fork.position)
                .is_none_or(|iterations| iterations.saturating_mul(length) > SHORT_LOOP_STEPS),
            None => fork.unknown_lanes() != 0,
        }
    }

    /// Whether, in a faithful replay, a loop with an unknown bound has made its measured mean number of iterations.
    fn has_outrun_measurement(&self, head: ProgramPosition, fork: Fork) -> bool {
        if !self.is_faithful || fork.unknown_lanes() == 0 {
            return false;
        }
        let Some(execution_counts) = self.execution_counts else { return false };
        let entries = execution_counts.executed(head.wrapping_sub(1));
        entries > 0
            && self.history[fork.position].iterations >= execution_counts.executed(fork.position).div_ceil(entries)
    }

    /// Counts an iteration of the loop that the branch at `position` closes, and returns whether `patience` iterations
    /// in a row have passed without a discovery.
    fn runs_out_of_patience(&mut self, position: ProgramPosition) -> bool {
        let history = &mut self.history[position];
        let was_quiet = history.discoveries == self.discoveries;
        history.discoveries = self.discoveries;
        history.stale_iterations = if was_quiet { history.stale_iterations + 1 } else { 0 };
        let is_stale = history.stale_iterations >= self.patience;
        if is_stale {
            history.stale_iterations = 0;
        }
        is_stale
    }

    /// Guesses whether a branch with an unknown condition is taken. An unseen edge comes first, and after that each
    /// edge is used in its measured share.
    fn guess(&mut self, fork: Fork) -> bool {
        let is_seen = |position: ProgramPosition| self.history[position].visited;
        if let Some(target) = fork.target
            && !self.is_faithful
            && target > fork.position
            && is_seen(target) != is_seen(fork.position + 1)
        {
            return !is_seen(target);
        }
        let Some(execution_counts) = self.execution_counts else {
            // Staying in a loop, and otherwise falling through, shows the most code.
            return fork.loop_head().is_some();
        };
        let share = execution_counts.share_taken(fork.position, fork.mask.count_ones());
        let is_usually_taken = share > 0.5;
        let due = &mut self.history[fork.position].rare_edge_due;
        *due += (if is_usually_taken { 1.0 - share } else { share }).max(0.0);
        // The margin keeps rounding from delaying the rare edge by a visit.
        if *due > 1.0 - 1e-6 {
            *due -= 1.0;
            return !is_usually_taken;
        }
        is_usually_taken
    }

    /// Guesses the target of an indirect branch, whose jump table we do not have. It is the nearest case of the
    /// `switch` that has not been seen yet, or else the nearest of all.
    pub fn indirect_target(&self, branch: ProgramPosition) -> Option<ProgramPosition> {
        let cases = (branch + 1..self.program.len()).filter(|&position| self.may_be_switch_case(position));
        cases.take(MAX_SWITCH_CASES).min_by_key(|&case| self.history[case].visited)
    }

    /// Whether a position is reachable although no instruction falls into it and no measured branch leads to it.
    fn may_be_switch_case(&self, position: ProgramPosition) -> bool {
        let is_fallen_into = self.can_reach(position - 1)
            && self.program.instruction(position - 1).is_some_and(Instruction::can_fall_through);
        self.can_reach(position)
            && !is_fallen_into
            && !self.execution_counts.is_some_and(|counts| counts.is_target(position))
    }
}
