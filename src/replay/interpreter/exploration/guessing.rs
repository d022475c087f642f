//! How path exploration decides a branch.
//!
//! An exact condition is followed. Otherwise the explorer uses the branch's main edge, the one with the kernel's work
//! on it (see [`BranchSummary::is_main_edge_taken`]), unless one of these calls for the other edge:
//!
//! - The branch profile says that the other edge was the only one used, or, outside loops, the more common one.
//! - The main edge stays in a loop whose further iterations are unlikely to show a new shape of request (a new set of
//!   lanes, or new distances between their addresses), or which has made its profiled number of iterations.
//! - This is an alternate path, a further replay of the block to see the code that earlier ones left out, and the other
//!   edge promises something new.

use super::journal::{BranchEdge, JournalEvent, UnknownCondition, WeightSource, is_same_work, periods_until_change};
use super::{PathExplorer, PredicateName};
use crate::profile::BranchWeights;
use crate::replay::interpreter::branching::{BranchDecision, DecisionBasis, Fork};
use crate::replay::interpreter::program::ProgramPosition;
use crate::replay::interpreter::reconvergence::BranchSummary;
use crate::replay::interpreter::taint::Taint;
use crate::sass::{Action, Instruction, Modifier, Predicate};

/// A loop with an unknown bound is continued this often before it can be left for showing nothing new.
const MIN_ITERATIONS: u32 = 2;
/// A loop with an unknown bound is left after being continued this often, even if it keeps changing.
const MAX_ITERATIONS: u32 = 12;

/// A guessed branch whose reconvergence point the warp has not reached yet.
#[derive(Clone)]
pub struct OpenBranch {
    branch: ProgramPosition,
    pub reconvergence: Option<ProgramPosition>,
    /// The weight source from before the branch, which applies again from the reconvergence point on.
    pub outer_weight_source: WeightSource,
    /// How often in a row the branch was guessed to stay in its loop.
    pub iterations: u32,
    /// The number of shapes that the explorer knew when the warp last came to the branch.
    known_shapes: usize,
    /// The length of the journal when the warp came to the branch the time before last, and last.
    journal_lengths: [usize; 2],
}

/// What the iterations of a loop with an unknown bound have shown so far. Outside a loop, all fields are 0 or false.
#[derive(Clone, Copy)]
struct LoopProgress {
    /// How often in a row the branch was guessed to stay in the loop.
    iterations: u32,
    /// Whether further iterations are unlikely to show a new shape of request, or cannot be afforded.
    has_shown_all: bool,
    /// Whether a known comparison will change its result, but only after too many iterations to wait for.
    changes_too_late: bool,
}

impl PathExplorer<'_> {
    /// Decides which lanes take a branch, and records it in the journal if its condition had to be guessed.
    pub fn decide(&mut self, fork: Fork, instruction: &Instruction) -> BranchDecision {
        // The interpreter keeps the lanes of a warp together, so a test for convergence always finds it.
        if instruction.depends_on_convergence() {
            let taken = if instruction.has(Modifier::Conv) { fork.mask } else { 0 };
            return BranchDecision { taken, basis: DecisionBasis::Known };
        }
        if self.leaves_all_loops && instruction.is_conditional() {
            let summary = self.summary(fork.position);
            if summary.is_in_loop() {
                let taken = if summary.taken.loops { 0 } else { fork.mask };
                return BranchDecision { taken, basis: DecisionBasis::GuessedEdge };
            }
        }
        let lanes = fork.mask.count_ones();
        if instruction.action() == Action::IndirectBranch {
            // Its target is a guess, even if its condition is exact.
            let condition = UnknownCondition { taint: Taint::UNCOMPUTED, is_uniform: true, lanes };
            self.record(JournalEvent::Guessed(BranchEdge { branch: fork.position, is_taken: true }, condition));
        }
        if fork.unknown_lanes() == 0 {
            return BranchDecision { taken: fork.known_to_take(), basis: DecisionBasis::Known };
        }

        self.keep_gap(fork.position, instruction);
        let edge = self.guess(fork.position);
        let condition =
            UnknownCondition { taint: fork.condition.imprecision.taint, is_uniform: fork.is_uniform(), lanes };
        self.record(JournalEvent::Guessed(edge, condition));
        *self.edge_uses.entry((self.warp, edge)).or_default() += 1;
        if self.branch_weights(fork.position).is_some_and(BranchWeights::is_mixed) {
            self.path.weight_source = WeightSource::After(edge);
        }
        fork.guessed(edge.is_taken)
    }

    /// Whether some warp could find something new on the other edge of a branch that was guessed for it.
    pub fn wants_alternate_path(&self) -> bool {
        self.edge_uses.keys().any(|&(warp, edge)| self.is_promising(warp, edge.opposite()))
    }

    /// Whether an edge has an access that the warp has not come to. With a branch profile, an edge that the profiled
    /// launch never used is not promising. One that it did use is promising until this warp has taken it and reached
    /// all its accesses.
    fn is_promising(&self, warp: u32, edge: BranchEdge) -> bool {
        let accesses = &self.summaries[&edge.branch].edge(edge.is_taken).accesses;
        let has_unvisited = || accesses.iter().any(|&access| !self.visited_accesses.contains(&(warp, access)));
        match self.branch_weights(edge.branch) {
            Some(weights) => {
                weights.count(edge.is_taken) > 0.0 && (!self.edge_uses.contains_key(&(warp, edge)) || has_unvisited())
            }
            None => has_unvisited(),
        }
    }

    /// Keeps the gap, `a - b`, of the comparison that decides a branch, the first two times that the branch is guessed.
    fn keep_gap(&mut self, branch: ProgramPosition, instruction: &Instruction) {
        let predicate =
            if instruction.guard == Predicate::TRUE { instruction.read_predicate(0) } else { instruction.guard };
        let gaps = self.branch_gaps.entry(branch).or_default();
        if gaps.len() < 2
            && let Some(&gap) = self.predicate_gaps.get(&PredicateName::of(predicate))
        {
            gaps.push(gap);
        }
    }

    /// Picks the edge of a branch whose condition is unknown, by the rules at the top of this file.
    fn guess(&mut self, branch: ProgramPosition) -> BranchEdge {
        let summary = self.summary(branch);
        let main = BranchEdge { branch, is_taken: summary.is_main_edge_taken() };
        let index = self.open_branch(branch, &summary);
        let progress = self.loop_progress(index);
        let leaves_main = self.leaves_main_edge(main, &summary, progress);

        let has_accesses = !summary.edge(main.is_taken).accesses.is_empty();
        let has_made_profiled_iterations = self.branch_weights(branch).is_some_and(|weights| {
            f64::from(progress.iterations) * weights.count(!main.is_taken) >= weights.count(main.is_taken)
        });
        if leaves_main && has_accesses && progress.changes_too_late && !has_made_profiled_iterations {
            self.changing_loops.insert(branch);
        }

        let stays_in_loop = !leaves_main && summary.is_in_loop();
        self.path.open_branches[index].iterations = if stays_in_loop { progress.iterations + 1 } else { 0 };
        if leaves_main { main.opposite() } else { main }
    }

    /// Adds a branch to the warp's [`OpenBranch`]es unless it is among them already, and returns its index there.
    fn open_branch(&mut self, branch: ProgramPosition, summary: &BranchSummary) -> usize {
        let open_branches = &mut self.path.open_branches;
        if let Some(index) = open_branches.iter().position(|open| open.branch == branch) {
            return index;
        }
        open_branches.push(OpenBranch {
            branch,
            reconvergence: summary.reconvergence,
            outer_weight_source: self.path.weight_source,
            iterations: 0,
            known_shapes: 0,
            journal_lengths: [0; 2],
        });
        open_branches.len() - 1
    }

    /// Notes that the warp has come to the open branch at `index`, and judges the iterations that led there.
    fn loop_progress(&mut self, index: usize) -> LoopProgress {
        let open = &mut self.path.open_branches[index];
        let has_new_shape = open.known_shapes != self.shapes.len();
        let [earlier_start, later_start] = open.journal_lengths;
        open.known_shapes = self.shapes.len();
        open.journal_lengths = [later_start, self.journal.len()];

        let iterations = open.iterations;
        if iterations < MIN_ITERATIONS {
            return LoopProgress { iterations, has_shown_all: false, changes_too_late: false };
        }
        let (earlier, later) = (&self.journal[earlier_start..later_start], &self.journal[later_start..]);
        // A known comparison that changes its result, such as `i < 8`, may lead to code that has not run yet.
        let until_change = if is_same_work(earlier, later) { periods_until_change(earlier, later) } else { None };
        let changes_soon = until_change.is_some_and(|remaining| remaining <= MAX_ITERATIONS.into());
        LoopProgress {
            iterations,
            has_shown_all: iterations >= MAX_ITERATIONS || (!has_new_shape && !changes_soon),
            changes_too_late: until_change.is_some() && !changes_soon,
        }
    }

    /// Whether to use the edge opposite to `main`.
    fn leaves_main_edge(&self, main: BranchEdge, summary: &BranchSummary, progress: LoopProgress) -> bool {
        let Some(weights) = self.branch_weights(main.branch) else {
            // A loop without accesses is usually a wait, and one further iteration is enough to show its step.
            let is_idle = summary.edge(main.is_taken).accesses.is_empty() && progress.iterations > 0;
            let is_loop_done = summary.is_in_loop() && (progress.has_shown_all || is_idle);
            return is_loop_done || self.is_other_edge_due(main);
        };
        let (main_weight, other_weight) = (weights.count(main.is_taken), weights.count(!main.is_taken));
        if main_weight == 0.0 {
            true
        } else if other_weight == 0.0 {
            false
        } else if summary.is_in_loop() {
            progress.has_shown_all || f64::from(progress.iterations) >= main_weight / other_weight
        } else if self.is_alternate_path {
            self.is_other_edge_due(main)
        } else {
            main_weight < other_weight
        }
    }

    /// Whether this is an alternate path, and should try the edge opposite to `main`. If both edges are promising, the
    /// one that this warp has used less goes first.
    fn is_other_edge_due(&self, main: BranchEdge) -> bool {
        let uses = |edge| self.edge_uses.get(&(self.warp, edge)).copied().unwrap_or(0);
        let other = main.opposite();
        self.is_alternate_path
            && self.is_promising(self.warp, other)
            && (!self.is_promising(self.warp, main) || uses(other) < uses(main))
    }
}
