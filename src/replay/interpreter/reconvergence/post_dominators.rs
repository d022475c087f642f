//! Finds the code that a branch controls: all that lies between it and its immediate post-dominator, the first
//! instruction that every path from the branch to the program's end must pass.
//!
//! `exploration` uses a [`BranchSummary`] to choose an edge at a branch with an unknown condition. `static_count` uses
//! [`ControlFlow::controlled_by`] to tell which counts that choice makes uncertain.

use arrayvec::ArrayVec;
use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

use crate::profile::BranchProfile;
use crate::replay::interpreter::program::{Program, ProgramPosition};
use crate::sass::Action;

/// A program's control-flow graph, with one node for each instruction and one for the program's end.
pub struct ControlFlow<'a> {
    program: &'a Program<'a>,
    branch_profile: &'a BranchProfile,
    post_dominators: Dominators<NodeIndex>,
}

/// What the code on one edge of a branch does before the reconvergence point.
#[derive(Default)]
pub struct EdgeSummary {
    /// The instructions on the edge that may touch shared memory.
    pub accesses: Vec<ProgramPosition>,
    /// Whether the edge has a call or a trap, as slow paths and failed checks do.
    pub seems_rare: bool,
    /// Whether the edge can come back to the branch.
    pub loops: bool,
}

/// What lies on the two edges of a branch.
pub struct BranchSummary {
    /// The branch's immediate post-dominator, or `None` if the edges only come together by exiting.
    pub reconvergence: Option<ProgramPosition>,
    pub taken: EdgeSummary,
    pub fallen_through: EdgeSummary,
}

impl BranchSummary {
    pub fn edge(&self, is_taken: bool) -> &EdgeSummary {
        if is_taken { &self.taken } else { &self.fallen_through }
    }

    /// Whether the branch decides if a loop goes on. A branch that reconverges within a loop's body does not.
    pub fn is_in_loop(&self) -> bool {
        self.taken.loops || self.fallen_through.loops
    }

    /// Whether the main edge, which is the one with the kernel's work on it, is the taken edge. It is the edge that
    /// stays in a loop, else the one with more shared accesses, else the one that does not seem rare, else the
    /// fall-through.
    pub fn is_main_edge_taken(&self) -> bool {
        let rank = |edge: &EdgeSummary| (edge.loops, edge.accesses.len(), !edge.seems_rare);
        rank(&self.taken) > rank(&self.fallen_through)
    }
}

/// The positions that can run after an instruction, with `program.len()` standing for an exit. An unconditional call is
/// stepped over. A trap leads nowhere, so that the code after a check does not depend on that check.
fn successors(program: &Program<'_>, position: ProgramPosition) -> ArrayVec<ProgramPosition, 2> {
    let end = program.len();
    let mut next = ArrayVec::new();
    let Some(instruction) = program.instruction(position) else {
        next.push(if program.has_code(position) { position + 1 } else { end });
        return next;
    };
    if instruction.can_fall_through() {
        next.push(position + 1);
    }
    match instruction.action() {
        Action::Exit if instruction.is_trap() => {}
        Action::Branch => next.push(program.target(position).unwrap_or(end)),
        Action::Call if instruction.is_conditional() => next.extend(program.target(position)),
        Action::Exit | Action::Return | Action::IndirectBranch => next.push(end),
        _ => {}
    }
    next
}

impl<'a> ControlFlow<'a> {
    /// Builds the graph with its edges reversed, since post-dominators are the dominators of that graph.
    pub fn new(program: &'a Program<'a>, branch_profile: &'a BranchProfile) -> Self {
        let mut reversed = DiGraph::<(), ()>::new();
        let nodes: Vec<_> = (0..=program.len()).map(|_| reversed.add_node(())).collect();
        for position in 0..program.len() {
            for next in successors(program, position) {
                reversed.add_edge(nodes[next], nodes[position], ());
            }
        }
        Self { program, branch_profile, post_dominators: simple_fast(&reversed, nodes[program.len()]) }
    }

    fn reconvergence(&self, branch: ProgramPosition) -> Option<ProgramPosition> {
        let reconvergence = self.post_dominators.immediate_dominator(NodeIndex::new(branch))?.index();
        if reconvergence < self.program.len() { Some(reconvergence) } else { None }
    }

    /// The positions that can be reached from `starts` without passing `reconvergence`, including called functions. The
    /// cases of a `switch` are unknown, so all code after one counts as reached. With `skips_unused_edges`, edges that
    /// were never used according to the branch profile are not followed.
    fn reached(
        &self,
        starts: impl IntoIterator<Item = ProgramPosition>,
        reconvergence: Option<ProgramPosition>,
        skips_unused_edges: bool,
    ) -> FxHashSet<ProgramPosition> {
        let mut reached = FxHashSet::default();
        let mut pending: Vec<_> = starts.into_iter().collect();
        let mut has_switch = false;
        while let Some(position) = pending.pop() {
            if Some(position) == reconvergence || position >= self.program.len() || !reached.insert(position) {
                continue;
            }
            let weights =
                if skips_unused_edges { self.branch_profile.branches.get(&self.program.id(position)) } else { None };
            for next in successors(self.program, position) {
                let is_taken = next != position + 1;
                if weights.is_none_or(|weights| weights.count(is_taken) > 0.0) {
                    pending.push(next);
                }
            }
            match self.program.instruction(position).map(|instruction| instruction.action()) {
                Some(Action::Call) => pending.extend(self.program.target(position)),
                Some(Action::IndirectBranch) if !has_switch => {
                    has_switch = true;
                    pending.extend(position + 1..self.program.len());
                }
                _ => {}
            }
        }
        reached
    }

    /// The positions whose execution counts a branch decides, leaving out edges that the profiled launch never used.
    pub fn controlled_by(&self, branch: ProgramPosition) -> FxHashSet<ProgramPosition> {
        match self.program.instruction(branch).map(|instruction| instruction.action()) {
            Some(Action::IndirectBranch) => self.reached([branch], None, true),
            _ => self.reached(successors(self.program, branch), self.reconvergence(branch), true),
        }
    }

    /// The positions that no branch or direct call leads to. Only a call through a pointer can reach them.
    pub fn unreferenced_code(&self) -> impl Iterator<Item = ProgramPosition> {
        let reached = self.reached([0], None, false);
        (0..self.program.len()).filter(move |position| !reached.contains(position))
    }

    /// Describes both edges of a branch, up to its reconvergence point.
    pub fn summarize(&self, branch: ProgramPosition) -> BranchSummary {
        let reconvergence = self.reconvergence(branch);
        BranchSummary {
            reconvergence,
            taken: self.summarize_edge(branch, self.program.target(branch), reconvergence),
            fallen_through: self.summarize_edge(branch, Some(branch + 1), reconvergence),
        }
    }

    /// Describes the edge of `branch` that leads to `start`. The taken edge of an exit has no start.
    fn summarize_edge(
        &self,
        branch: ProgramPosition,
        start: Option<ProgramPosition>,
        reconvergence: Option<ProgramPosition>,
    ) -> EdgeSummary {
        let mut edge = EdgeSummary::default();
        for position in self.reached(start, reconvergence, false) {
            let Some(instruction) = self.program.instruction(position) else { continue };
            if instruction.shared_op().is_some() {
                edge.accesses.push(position);
            }
            edge.seems_rare |= instruction.action() == Action::Call || instruction.is_trap();
            edge.loops |= position == branch;
        }
        edge
    }
}
