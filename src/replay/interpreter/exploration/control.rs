//! Which code a branch controls: all that lies between it and the place where its two ways must meet.

use arrayvec::ArrayVec;
use petgraph::algo::dominators::{Dominators, simple_fast};
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashSet;

use crate::profile::BranchProfile;
use crate::replay::interpreter::program::{Program, ProgramPosition};
use crate::sass::Action;

pub struct ControlFlow<'a> {
    program: &'a Program<'a>,
    branch_profile: &'a BranchProfile,
    post_dominators: Dominators<NodeIndex>,
}

/// What one way of a branch leads through before the two meet.
#[derive(Default)]
pub struct EdgeSummary {
    pub accesses: Vec<ProgramPosition>,
    /// Whether it has a call or a trap, as slow paths and failed checks do.
    pub seems_rare: bool,
    /// Whether it can come back to the branch.
    pub loops: bool,
}

pub struct BranchSummary {
    /// None if they meet only by exiting.
    pub reconvergence: Option<ProgramPosition>,
    pub taken: EdgeSummary,
    pub fallen_through: EdgeSummary,
}

impl BranchSummary {
    pub fn side(&self, is_taken: bool) -> &EdgeSummary {
        if is_taken { &self.taken } else { &self.fallen_through }
    }

    pub fn is_in_loop(&self) -> bool {
        self.taken.loops || self.fallen_through.loops
    }

    /// Whether the way with the kernel's work on it is the taken one.
    pub fn main_edge(&self) -> bool {
        let weight = |side: &EdgeSummary| (side.loops, side.accesses.len(), !side.seems_rare);
        weight(&self.taken) > weight(&self.fallen_through)
    }
}

/// Where an instruction can go on, the end of the program standing for an exit. A plain call is stepped over,
/// and a trap leads nowhere, so that the code after a check does not depend on it.
fn successors(program: &Program<'_>, at: ProgramPosition) -> ArrayVec<ProgramPosition, 2> {
    let end = program.len();
    let mut next = ArrayVec::new();
    let Some(instruction) = program.instruction(at) else {
        next.push(if program.has_code(at) { at + 1 } else { end });
        return next;
    };
    if instruction.can_fall_through() {
        next.push(at + 1);
    }
    match instruction.action() {
        Action::Exit if instruction.is_trap() => {}
        Action::Branch => next.push(program.target(at).unwrap_or(end)),
        Action::Call if instruction.is_conditional() => next.extend(program.target(at)),
        Action::Exit | Action::Return | Action::IndirectBranch => next.push(end),
        _ => {}
    }
    next
}

impl<'a> ControlFlow<'a> {
    pub fn new(program: &'a Program<'a>, branch_profile: &'a BranchProfile) -> Self {
        let mut reversed = DiGraph::<(), ()>::new();
        let nodes: Vec<_> = (0..=program.len()).map(|_| reversed.add_node(())).collect();
        for at in 0..program.len() {
            for next in successors(program, at) {
                reversed.add_edge(nodes[next], nodes[at], ());
            }
        }
        Self { program, branch_profile, post_dominators: simple_fast(&reversed, nodes[program.len()]) }
    }

    fn reconvergence(&self, branch: ProgramPosition) -> Option<ProgramPosition> {
        let reconvergence = self.post_dominators.immediate_dominator(NodeIndex::new(branch))?.index();
        (reconvergence < self.program.len()).then_some(reconvergence)
    }

    /// With the functions that it calls. The cases of a `switch` are unknown, so all later code may be one.
    fn reached(
        &self,
        starts: impl IntoIterator<Item = ProgramPosition>,
        reconvergence: Option<ProgramPosition>,
        skips_dead_edges: bool,
    ) -> FxHashSet<ProgramPosition> {
        let mut reached = FxHashSet::default();
        let mut waiting: Vec<_> = starts.into_iter().collect();
        let mut has_switch = false;
        while let Some(at) = waiting.pop() {
            if Some(at) == reconvergence || at >= self.program.len() || !reached.insert(at) {
                continue;
            }
            let edges = self.branch_profile.branches.get(&self.program.id(at)).filter(|_| skips_dead_edges);
            waiting.extend(
                successors(self.program, at)
                    .into_iter()
                    .filter(|&next| edges.is_none_or(|edges| edges.count(next != at + 1) > 0.0)),
            );
            match self.program.instruction(at).map(|instruction| instruction.action()) {
                Some(Action::Call) => waiting.extend(self.program.target(at)),
                Some(Action::IndirectBranch) if !has_switch => {
                    has_switch = true;
                    waiting.extend(at + 1..self.program.len());
                }
                _ => {}
            }
        }
        reached
    }

    /// Without the ways that the profiled launch never went.
    pub fn controlled_by(&self, branch: ProgramPosition) -> FxHashSet<ProgramPosition> {
        match self.program.instruction(branch).map(|instruction| instruction.action()) {
            Some(Action::IndirectBranch) => self.reached([branch], None, true),
            _ => self.reached(successors(self.program, branch), self.reconvergence(branch), true),
        }
    }

    /// The code that no branch or direct call leads to.
    pub fn orphans(&self) -> impl Iterator<Item = ProgramPosition> {
        let reached = self.reached([0], None, false);
        (0..self.program.len()).filter(move |at| !reached.contains(at))
    }

    pub fn branching(&self, branch: ProgramPosition) -> BranchSummary {
        let reconvergence = self.reconvergence(branch);
        let side = |start: Option<ProgramPosition>| {
            let mut side = EdgeSummary::default();
            for at in self.reached(start, reconvergence, false) {
                let Some(instruction) = self.program.instruction(at) else { continue };
                side.accesses.extend(instruction.shared_op().map(|_| at));
                side.seems_rare |= instruction.action() == Action::Call || instruction.is_trap();
                side.loops |= at == branch;
            }
            side
        };
        BranchSummary {
            reconvergence,
            taken: side(self.program.target(branch)),
            fallen_through: side(Some(branch + 1)),
        }
    }
}
