//! Watches a replay that has no measurement beside it: decides unknown branches, and writes all into a journal.

mod control;
mod journal;

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub use self::control::{BranchSummary, ControlFlow};
use self::journal::iterations_to_turn;
pub use self::journal::{
    AccessVisit, BranchEdge, EventCounts, JournalEntry, JournalEvent, UnknownCondition, WeightSource, are_same_shapes,
    comparisons, is_same_work, periods_alike,
};
use super::access::AccessExecution;
use super::branching::{BranchDecision, DecisionBasis, Fork};
use super::environment::Environment;
use super::program::{Program, ProgramPosition};
use super::registers::Registers;
use super::taint::Taint;
use super::trace::{AccessTrace, PricedRequest};
use super::value::PerLane;
use crate::gpu::banks::{LaneMask, LaneRequest, lanes};
use crate::profile::{BranchProfile, BranchWeights};
use crate::sass::{Action, Instruction, Modifier, Predicate};

/// A loop with an unknown bound is gone round this often, and on while it shows new shapes of request.
const MIN_ITERATIONS: u32 = 2;
const MAX_ITERATIONS: u32 = 12;

/// What an unknown condition belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConditionOwner {
    Loop,
    Branch,
    /// The guard of a shared access.
    Guard {
        is_load: bool,
    },
}

/// An unknown branch whose ways have not met again.
#[derive(Clone)]
struct OpenBranch {
    branch: ProgramPosition,
    reconvergence: Option<ProgramPosition>,
    /// The stretch that goes on where they meet.
    outer: WeightSource,
    iterations: u32,
    /// How many shapes were known when it was last passed.
    shapes: usize,
    /// The length of the journal at the last two passes.
    passes: [usize; 2],
}

/// What the guesses of one warp have led to.
#[derive(Clone)]
pub struct WarpPath {
    stretch: WeightSource,
    open: Vec<OpenBranch>,
}

pub struct PathExplorer<'a> {
    program: &'a Program<'a>,
    branch_profile: &'a BranchProfile,
    trusts_placeholders: bool,
    control: OnceCell<ControlFlow<'a>>,
    branchings: FxHashMap<ProgramPosition, Rc<BranchSummary>>,
    pub journal: Vec<JournalEntry>,
    pub path: WarpPath,
    is_alternate_path: bool,
    /// Whether to leave every loop at once.
    pub hurries: bool,
    warp: u32,
    /// How often each warp has gone each way.
    gone: FxHashMap<(u32, BranchEdge), u32>,
    /// The accesses that each warp has come to.
    visited: FxHashSet<(u32, ProgramPosition)>,
    /// The lanes and their distances, for each access.
    shapes: FxHashSet<(ProgramPosition, u64)>,
    /// How far apart the two sides were in the comparison that last set a predicate, going by the stand-ins.
    last_gaps: FxHashMap<(u8, bool), i32>,
    /// Loops that were left although later rounds would go another way.
    pub changing_loops: FxHashSet<ProgramPosition>,
    /// The first two of those at each unknown branch.
    gaps: FxHashMap<ProgramPosition, Vec<i32>>,
}

impl<'a> PathExplorer<'a> {
    pub fn new(program: &'a Program<'a>, branch_profile: &'a BranchProfile, trusts_placeholders: bool) -> Self {
        Self {
            program,
            branch_profile,
            trusts_placeholders,
            control: OnceCell::new(),
            branchings: FxHashMap::default(),
            journal: Vec::new(),
            path: WarpPath { stretch: WeightSource::Blocks, open: Vec::new() },
            is_alternate_path: false,
            hurries: false,
            warp: 0,
            gone: FxHashMap::default(),
            visited: FxHashSet::default(),
            shapes: FxHashSet::default(),
            last_gaps: FxHashMap::default(),
            gaps: FxHashMap::default(),
            changing_loops: FxHashSet::default(),
        }
    }

    pub fn start_warp(&mut self, warp: u32, stretch: WeightSource) {
        self.warp = warp;
        self.path = WarpPath { stretch, open: Vec::new() };
        (self.is_alternate_path, self.hurries) = (stretch == WeightSource::AlternatePath, false);
    }

    pub fn control(&self) -> &ControlFlow<'a> {
        self.control.get_or_init(|| ControlFlow::new(self.program, self.branch_profile))
    }

    pub fn branching(&mut self, branch: ProgramPosition) -> Rc<BranchSummary> {
        let control = self.control.get_or_init(|| ControlFlow::new(self.program, self.branch_profile));
        self.branchings.entry(branch).or_insert_with(|| Rc::new(control.branching(branch))).clone()
    }

    pub fn branch_weights(&self, branch: ProgramPosition) -> Option<BranchWeights> {
        self.branch_profile.branches.get(&self.program.id(branch)).copied()
    }

    /// The rounds that a loop would make if the stand-ins were true.
    pub fn implied_iterations(&self, branch: ProgramPosition) -> Option<f64> {
        let [first, second] = self.gaps.get(&branch)?[..] else { return None };
        (first != second).then(|| (f64::from(first) / f64::from(second.wrapping_sub(first))).abs())
    }

    /// Whether a warp might find something new that way.
    fn promises(&self, warp: u32, edge: BranchEdge) -> bool {
        let accesses = &self.branchings[&edge.branch].side(edge.is_taken).accesses;
        let has_unvisited = || accesses.iter().any(|&at| !self.visited.contains(&(warp, at)));
        match self.branch_weights(edge.branch) {
            Some(edges) => {
                edges.count(edge.is_taken) > 0.0 && (!self.gone.contains_key(&(warp, edge)) || has_unvisited())
            }
            None => has_unvisited(),
        }
    }

    pub fn wants_alternate_path(&self) -> bool {
        self.gone.keys().any(|&(warp, edge)| self.promises(warp, BranchEdge { is_taken: !edge.is_taken, ..edge }))
    }

    /// Grows with each access and each way that a warp comes to for the first time.
    pub fn discoveries(&self) -> usize {
        self.visited.len() + self.gone.len()
    }

    fn note(&mut self, event: JournalEvent) {
        self.journal.push(JournalEntry { stretch: self.path.stretch, event, times: 1.0 });
    }

    pub fn ran(&mut self, at: ProgramPosition, mask: LaneMask) {
        if let Some(met) = self.path.open.iter().position(|open| open.reconvergence == Some(at)) {
            self.path.stretch = self.path.open[met].outer;
            self.path.open.truncate(met);
        }
        match self.journal.last_mut() {
            Some(JournalEntry { event: JournalEvent::Ran { end, mask: same, .. }, stretch, .. })
                if *end == at && *same == mask && *stretch == self.path.stretch =>
            {
                *end += 1
            }
            _ => self.note(JournalEvent::Ran { start: at, end: at + 1, mask }),
        }
    }

    pub fn compared(
        &mut self,
        at: ProgramPosition,
        instruction: &Instruction,
        registers: &Registers,
        environment: &Environment<'_>,
    ) {
        let [a, b] = [0, 1].map(|position| registers.word(instruction.source(position), 0, 4, environment));
        // The upper half of a 64-bit comparison says nothing of the steps.
        if let Some(predicate) = instruction.sets.first().filter(|_| !instruction.has(Modifier::Ex)) {
            let gap = a.first(registers.mask).wrapping_sub(b.first(registers.mask));
            self.last_gaps.insert((predicate.index, predicate.uniform), gap as i32);
        }
        let is_signed = !instruction.has(Modifier::U32);
        let number = |word: u32| if is_signed { i64::from(word as i32) } else { i64::from(word) };
        let known = registers.mask & !(a.imprecision | b.imprecision).lanes();
        let differences = || lanes(known).map(|lane| number(a.lanes[lane]) - number(b.lanes[lane]));
        if let Some((least, most)) = differences().min().zip(differences().max()) {
            self.note(JournalEvent::Compared { at, least, most });
        }
    }

    /// A uniform predicate is copied to a plain one before a branch.
    pub fn combined(&mut self, instruction: &Instruction) {
        let input = instruction.tests.iter().find(|predicate| !predicate.is_constant());
        let gap = input.and_then(|input| self.last_gaps.get(&(input.index, input.uniform))).copied();
        if let Some((output, gap)) = instruction.sets.first().zip(gap) {
            self.last_gaps.insert((output.index, output.uniform), gap);
        }
    }

    pub fn decide(&mut self, fork: Fork, instruction: &Instruction) -> BranchDecision {
        // Replay keeps the lanes of a warp together.
        if instruction.depends_on_convergence() {
            let taken = if instruction.has(Modifier::Conv) { fork.mask } else { 0 };
            return BranchDecision { taken, basis: DecisionBasis::Known };
        }
        if self.hurries && instruction.is_conditional() && self.branching(fork.at).is_in_loop() {
            let taken = if self.branching(fork.at).taken.loops { 0 } else { fork.mask };
            return BranchDecision { taken, basis: DecisionBasis::GuessedEdge };
        }
        let unknown = fork.unknown_lanes();
        let known_to_take = fork.condition.bits & fork.mask & !unknown;
        if instruction.action() == Action::IndirectBranch {
            let imprecision =
                UnknownCondition { taint: Taint::UNCOMPUTED, is_uniform: true, lanes: fork.mask.count_ones() };
            self.note(JournalEvent::Guessed(BranchEdge { branch: fork.at, is_taken: true }, imprecision));
        }
        if unknown == 0 {
            return BranchDecision { taken: known_to_take, basis: DecisionBasis::Known };
        }
        self.keep_gap(fork.at, instruction);
        let edge = self.guess(fork.at);
        let is_uniform = fork.condition.imprecision.unknown & fork.mask == 0;
        let taint = fork.condition.imprecision.taint;
        self.note(JournalEvent::Guessed(edge, UnknownCondition { taint, is_uniform, lanes: fork.mask.count_ones() }));
        *self.gone.entry((self.warp, edge)).or_default() += 1;
        if self.branch_weights(fork.at).is_some_and(BranchWeights::is_mixed) {
            self.path.stretch = WeightSource::After(edge);
        }
        BranchDecision {
            taken: if edge.is_taken { known_to_take | unknown } else { known_to_take },
            basis: if is_uniform { DecisionBasis::GuessedEdge } else { DecisionBasis::GuessedLanes },
        }
    }

    fn keep_gap(&mut self, branch: ProgramPosition, instruction: &Instruction) {
        let predicate = if instruction.guard == Predicate::TRUE { instruction.test(0) } else { instruction.guard };
        let gaps = self.gaps.entry(branch).or_default();
        if gaps.len() < 2 {
            gaps.extend(self.last_gaps.get(&(predicate.index, predicate.uniform)));
        }
    }

    /// The main way, unless that is round a loop which has shown what it has, or a detour is due.
    fn guess(&mut self, branch: ProgramPosition) -> BranchEdge {
        let (branching, branch_weights) = (self.branching(branch), self.branch_weights(branch));
        let main = BranchEdge { branch, is_taken: branching.main_edge() };
        let other = BranchEdge { branch, is_taken: !main.is_taken };
        let times_gone = |edge| self.gone.get(&(self.warp, edge)).copied().unwrap_or(0);
        let is_alternate_path_due = self.is_alternate_path
            && self.promises(self.warp, other)
            && (!self.promises(self.warp, main) || times_gone(other) < times_gone(main));

        let (shapes, open) = (self.shapes.len(), &mut self.path.open);
        let position = open.iter().position(|open| open.branch == branch).unwrap_or_else(|| {
            open.push(OpenBranch {
                branch,
                reconvergence: branching.reconvergence,
                outer: self.path.stretch,
                iterations: 0,
                shapes: 0,
                passes: [0; 2],
            });
            open.len() - 1
        });
        let open = &mut open[position];
        let is_stale = std::mem::replace(&mut open.shapes, shapes) == shapes;
        let [earlier, later] = std::mem::replace(&mut open.passes, [0, self.journal.len()]);
        open.passes[0] = later;
        // Some comparison that replay knows gives another result after so many more rounds.
        let turn = (open.iterations >= MIN_ITERATIONS)
            .then(|| iterations_to_turn(&self.journal[earlier..later], &self.journal[later..]))
            .flatten();
        let awaits_turn = turn.is_some_and(|iterations| iterations <= MAX_ITERATIONS.into());
        let has_shown_all =
            open.iterations >= MAX_ITERATIONS || open.iterations >= MIN_ITERATIONS && is_stale && !awaits_turn;
        let has_accesses = !branching.side(main.is_taken).accesses.is_empty();
        let leaves = match branch_weights.map(|edges| (edges.count(main.is_taken), edges.count(other.is_taken))) {
            Some((0.0, _)) => true,
            Some((_, 0.0)) => false,
            Some((stayed, left)) if branching.is_in_loop() => {
                has_shown_all || f64::from(open.iterations) >= stayed / left
            }
            Some((main, other)) if !self.is_alternate_path => main < other,
            Some(_) => is_alternate_path_due,
            // A loop without accesses is mostly a wait, and one round shows its step.
            None if branching.is_in_loop() => {
                has_shown_all || !has_accesses && open.iterations > 0 || is_alternate_path_due
            }
            None => is_alternate_path_due,
        };
        let has_run_its_course = branch_weights.is_some_and(|edges| {
            f64::from(open.iterations) * edges.count(other.is_taken) >= edges.count(main.is_taken)
        });
        if leaves && has_accesses && turn.is_some() && !awaits_turn && !has_run_its_course {
            self.changing_loops.insert(branch);
        }
        open.iterations = if leaves || !branching.is_in_loop() { 0 } else { open.iterations + 1 };
        if leaves { other } else { main }
    }

    pub fn accessed(
        &mut self,
        at: ProgramPosition,
        access: &AccessExecution,
        trace: &mut AccessTrace,
        registers: &Registers,
        lane_taint: Taint,
    ) {
        self.visited.insert((self.warp, at));
        let threads = registers.mask.count_ones();
        let imprecision = registers.guard_doubt;
        let guard = UnknownCondition {
            taint: imprecision.taint,
            is_uniform: imprecision.unknown & registers.mask == 0,
            lanes: threads,
        };
        let guard = (imprecision.lanes() & registers.mask != 0).then_some(guard);
        let mut visit = AccessVisit { at, threads, lane_taint, guard, ..AccessVisit::default() };
        if threads != 0 && access.space_taint != Taint::NONE && self.program.has_shared_pointers() {
            visit.address_taint = access.space_taint;
        } else if access.active != 0 {
            match access.only_request(self.trusts_placeholders) {
                Some((request, certainty)) => {
                    visit.priced = trace.price(request, certainty).map(|(priced, _)| priced);
                    visit.shape = request.lanes().map_or(0, shape);
                    if !self.path.open.is_empty() {
                        self.shapes.insert((at, visit.shape));
                    }
                }
                None => visit.address_taint = access.taint,
            }
            visit.base_taint = access.address.imprecision.taint;
            visit.source_taint = access.source_taint();
            if self.path.open.iter().all(|open| open.iterations == 0) {
                visit.bytes = access.exact_lanes().and_then(|request| extent(&request, trace.op.bytes));
            }
        }
        self.note(JournalEvent::Accessed(visit));
    }

    /// For `wgmma`, which has no lanes to conflict.
    pub fn multiplied(&mut self, at: ProgramPosition, instruction: &Instruction, registers: &Registers) {
        self.visited.insert((self.warp, at));
        let wavefronts = instruction
            .matrix_wavefronts()
            .filter(|_| registers.mask != 0)
            .map(|of_four| (of_four + self.warp % 4) / 4);
        let priced = wavefronts.map(|wavefronts| PricedRequest { pattern: None, wavefronts, ideal: wavefronts });
        self.note(JournalEvent::Accessed(AccessVisit {
            at,
            threads: registers.mask.count_ones(),
            priced,
            ..AccessVisit::default()
        }));
    }
}

fn shape(request: &LaneRequest) -> u64 {
    let first = request.active_addresses().next().unwrap_or(0);
    let distances: PerLane =
        std::array::from_fn(|lane| request.addresses[lane].wrapping_sub(first) * (request.active >> lane & 1));
    FxBuildHasher.hash_one((request.active, distances))
}

fn extent(request: &LaneRequest, bytes: u32) -> Option<(i32, i32)> {
    // The top byte names a block of the cluster, unless the address has gone below zero.
    let addresses = || request.active_addresses().map(|address| (address << 8) as i32 >> 8);
    Some((addresses().min()?, addresses().max()? + bytes as i32 - 1))
}
