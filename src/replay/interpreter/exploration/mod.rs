//! Path exploration: the mode in which the interpreter runs a kernel that has no measurement to guide it.
//!
//! `static_count` replays blocks with a [`PathExplorer`] as the mode. The explorer writes all that a warp does into a
//! journal, a list of events, and picks an edge at each branch whose condition is unknown. The first replay of a block,
//! its main path, follows the main edges, those with the kernel's work on them. While some other edge could still show
//! a new access, the block is replayed again on an alternate path. A loop with an unknown bound is left once it shows
//! nothing new.
//!
//! ```text
//! if (flag) { tile[a] = x; y = tile[b]; }        main path: this edge, which has more shared accesses
//! else      { y = tile[c]; }                     alternate path: this edge, whose access is still unseen
//! do { y += tile[i + lane]; } while (++i < n);   both paths: three iterations, as the last shows nothing new
//! ```
//!
//! With `flag` and `n` unknown, the wavefronts of each request of the four accesses are then known, but not how many
//! requests there are. A branch profile, taken from a measured launch of a similar kernel, can supply that.
//!
//! # Invariants
//!
//! - A condition that is exact is followed, until the warp runs out of steps.
//! - Until then, each guess is written to the journal, so that `static_count` can tell which counts rest on one.
//! - Each entry carries its [`WeightSource`]. A guess at a branch of which the profiled launch used both edges changes
//!   that source until the branch's reconvergence point.
//!
//! This file records events, `guessing` decides branches, and `journal` defines the entries.

mod guessing;
mod journal;

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use self::guessing::OpenBranch;
use self::journal::ComparedDifference;
pub use self::journal::{
    AccessVisit, BranchEdge, ByteRange, EventCounts, JournalEntry, JournalEvent, UnknownCondition, WeightSource,
    are_same_shapes, comparisons, is_same_work, periods_until_change,
};
use super::access::{AccessContext, AccessExecution};
use super::environment::Environment;
use super::program::{Program, ProgramPosition};
use super::reconvergence::{BranchSummary, ControlFlow};
use super::registers::Registers;
use super::taint::Taint;
use super::trace::{AccessTrace, PricedRequest, Trace};
use super::value::PerLane;
use crate::gpu::banks::{LaneMask, LaneRequest, lanes};
use crate::profile::{AccessId, BranchProfile, BranchWeights};
use crate::sass::{Instruction, Modifier, Predicate};

/// Names a predicate register, whether or not an instruction negates it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PredicateName {
    index: u8,
    is_uniform: bool,
}

impl PredicateName {
    fn of(predicate: Predicate) -> Self {
        Self { index: predicate.index, is_uniform: predicate.uniform }
    }
}

/// Where the guesses of the current warp have led it. `loop_skipping` saves and restores this with the warp.
#[derive(Clone)]
pub struct WarpPath {
    /// The weight source of the events that happen next.
    weight_source: WeightSource,
    /// The guessed branches that have not reconverged yet, with the outermost first.
    open_branches: Vec<OpenBranch>,
}

/// The state of path exploration, over all the blocks and paths that are replayed for one static count.
pub struct PathExplorer<'a> {
    program: &'a Program<'a>,
    branch_profile: &'a BranchProfile,
    /// Whether the source of a cp.async is used as the placeholders make it, when only arguments are missing.
    trusts_placeholders: bool,
    /// The control-flow graph. It is built on first use, since a kernel without unknown branches seldom needs it.
    control_flow: OnceCell<ControlFlow<'a>>,
    summaries: FxHashMap<ProgramPosition, Rc<BranchSummary>>,
    /// The events of the current warp. `static_count` empties it after each warp.
    pub journal: Vec<JournalEntry>,
    pub path: WarpPath,
    /// Whether the current replay is to prefer edges that earlier ones left out.
    is_alternate_path: bool,
    /// Whether the current warp is out of steps, and leaves every loop at once.
    leaves_all_loops: bool,
    /// The index of the current warp within its block.
    warp: u32,
    /// How often each edge was guessed for the warp with each index.
    edge_uses: FxHashMap<(u32, BranchEdge), u32>,
    /// The accesses that the warp with each index has come to.
    visited_accesses: FxHashSet<(u32, ProgramPosition)>,
    /// The shapes of request that each access has made between a guessed branch and its reconvergence point. See
    /// [`shape`].
    shapes: FxHashSet<(ProgramPosition, u64)>,
    /// The gap of the comparison that last set each predicate: `a - b` in its first active lane, as computed with the
    /// placeholders.
    predicate_gaps: FxHashMap<PredicateName, i32>,
    /// The first two gaps, from `predicate_gaps`, that were seen at each unknown branch. They show how fast a loop
    /// nears its bound.
    branch_gaps: FxHashMap<ProgramPosition, Vec<i32>>,
    /// The branches of loops that were left although a known comparison would change its result in a later iteration.
    pub changing_loops: FxHashSet<ProgramPosition>,
}

impl<'a> PathExplorer<'a> {
    pub fn new(program: &'a Program<'a>, branch_profile: &'a BranchProfile, trusts_placeholders: bool) -> Self {
        Self {
            program,
            branch_profile,
            trusts_placeholders,
            control_flow: OnceCell::new(),
            summaries: FxHashMap::default(),
            journal: Vec::new(),
            path: WarpPath { weight_source: WeightSource::Blocks, open_branches: Vec::new() },
            is_alternate_path: false,
            leaves_all_loops: false,
            warp: 0,
            edge_uses: FxHashMap::default(),
            visited_accesses: FxHashSet::default(),
            shapes: FxHashSet::default(),
            predicate_gaps: FxHashMap::default(),
            branch_gaps: FxHashMap::default(),
            changing_loops: FxHashSet::default(),
        }
    }

    /// Begins a warp. The weight source says whether it is on the main path or an alternate one.
    pub fn start_warp(&mut self, warp: u32, weight_source: WeightSource) {
        self.warp = warp;
        self.path = WarpPath { weight_source, open_branches: Vec::new() };
        self.is_alternate_path = weight_source == WeightSource::AlternatePath;
        self.leaves_all_loops = false;
    }

    /// Makes the current warp leave every loop at once, so that it still reaches the rest of the kernel.
    pub fn leave_all_loops(&mut self) {
        self.leaves_all_loops = true;
    }

    /// The program's control-flow graph, which the first call builds.
    pub fn control_flow(&self) -> &ControlFlow<'a> {
        self.control_flow.get_or_init(|| ControlFlow::new(self.program, self.branch_profile))
    }

    /// What lies on the two edges of a branch. It is worked out once for each branch.
    pub fn summary(&mut self, branch: ProgramPosition) -> Rc<BranchSummary> {
        if let Some(summary) = self.summaries.get(&branch) {
            return Rc::clone(summary);
        }
        let summary = Rc::new(self.control_flow().summarize(branch));
        self.summaries.insert(branch, Rc::clone(&summary));
        summary
    }

    /// How many warps of the grid used each edge of a branch, if the branch profile says.
    pub fn branch_weights(&self, branch: ProgramPosition) -> Option<BranchWeights> {
        self.branch_profile.branches.get(&self.program.id(branch)).copied()
    }

    /// About how many iterations a loop would make if the placeholders were the real values: its first gap, divided by
    /// the change of the gap in one iteration.
    pub fn implied_iterations(&self, branch: ProgramPosition) -> Option<f64> {
        let [first, second] = self.branch_gaps.get(&branch)?[..] else { return None };
        if first == second {
            return None;
        }
        Some((f64::from(first) / f64::from(second.wrapping_sub(first))).abs())
    }

    /// A number that grows whenever a warp comes to an access, or is sent along an edge, for the first time.
    pub fn discoveries(&self) -> usize {
        self.visited_accesses.len() + self.edge_uses.len()
    }

    fn record(&mut self, event: JournalEvent) {
        self.journal.push(JournalEntry { weight_source: self.path.weight_source, event, times: 1.0 });
    }

    /// Records that lanes have come to an instruction, and closes the guessed branches that reconverge there.
    pub fn record_step(&mut self, position: ProgramPosition, mask: LaneMask) {
        let open_branches = &mut self.path.open_branches;
        if let Some(index) = open_branches.iter().position(|open| open.reconvergence == Some(position)) {
            self.path.weight_source = open_branches[index].outer_weight_source;
            open_branches.truncate(index);
        }
        // Consecutive instructions share one entry.
        if let Some(last) = self.journal.last_mut()
            && let JournalEvent::Ran { end, mask: last_mask, .. } = &mut last.event
            && *end == position
            && *last_mask == mask
            && last.weight_source == self.path.weight_source
        {
            *end += 1;
        } else {
            self.record(JournalEvent::Ran { start: position, end: position + 1, mask });
        }
    }

    /// Records how far apart the two sides of an integer comparison are.
    pub fn record_comparison(
        &mut self,
        position: ProgramPosition,
        instruction: &Instruction,
        registers: &Registers,
        environment: &Environment<'_>,
    ) {
        let [a, b] = [0, 1].map(|source| registers.word(instruction.source(source), 0, 4, environment));
        // The upper half of a 64-bit comparison says nothing about a loop's step.
        if let Some(&predicate) = instruction.written_predicates.first()
            && !instruction.has(Modifier::Ex)
        {
            let gap = a.first(registers.mask).wrapping_sub(b.first(registers.mask));
            self.predicate_gaps.insert(PredicateName::of(predicate), gap as i32);
        }
        let is_signed = !instruction.has(Modifier::U32);
        let number = |word: u32| if is_signed { i64::from(word as i32) } else { i64::from(word) };
        let exact_lanes = registers.mask & !(a.imprecision | b.imprecision).lanes();
        let differences = || lanes(exact_lanes).map(|lane| number(a.lanes[lane]) - number(b.lanes[lane]));
        if let Some((least, most)) = differences().min().zip(differences().max()) {
            self.record(JournalEvent::Compared { position, difference: ComparedDifference { least, most } });
        }
    }

    /// Passes a comparison's gap, the difference between its two sides, on through predicate logic, which is how the
    /// compiler copies a uniform predicate to a plain one before a branch.
    pub fn forward_gap(&mut self, instruction: &Instruction) {
        if let Some(&input) = instruction.read_predicates.iter().find(|predicate| !predicate.is_constant())
            && let Some(&gap) = self.predicate_gaps.get(&PredicateName::of(input))
            && let Some(&output) = instruction.written_predicates.first()
        {
            self.predicate_gaps.insert(PredicateName::of(output), gap);
        }
    }

    /// Records one execution of a shared instruction. Its request is kept in `trace` with its cost, but not yet counted
    /// there.
    pub fn record_visit(&mut self, access: &AccessExecution, context: AccessContext<'_>, trace: &mut AccessTrace) {
        let AccessContext { position, registers, lane_taint, .. } = context;
        self.visited_accesses.insert((self.warp, position));
        let threads = registers.mask.count_ones();
        let guard = unknown_guard(registers);
        let mut visit = AccessVisit { position, threads, lane_taint, guard, ..AccessVisit::default() };
        if threads != 0 && access.space_taint != Taint::NONE && self.program.has_shared_pointers() {
            // This generic access may or may not go to shared memory.
            visit.address_taint = access.space_taint;
        } else if access.active != 0 {
            self.describe_request(&mut visit, access, trace);
        }
        self.record(JournalEvent::Accessed(visit));
    }

    /// Fills in what is known of the request of an access that has active lanes.
    fn describe_request(&mut self, visit: &mut AccessVisit, access: &AccessExecution, trace: &mut AccessTrace) {
        match access.single_request(self.trusts_placeholders) {
            Some((request, certainty)) => {
                visit.priced = trace.price(request, certainty).map(|(priced, _)| priced);
                visit.shape = request.lanes().map_or(0, shape);
                if !self.path.open_branches.is_empty() {
                    self.shapes.insert((visit.position, visit.shape));
                }
            }
            None => visit.address_taint = access.taint,
        }
        visit.base_taint = access.address.imprecision.taint;
        visit.source_taint = access.source_taint();
        // An iteration that was only guessed to happen may be out of bounds without the kernel being so.
        if self.path.open_branches.iter().all(|open| open.iterations == 0) {
            visit.bytes = access.exact_lanes().and_then(|request| byte_range(&request, trace.op.bytes));
        }
    }

    /// Records one execution of a `wgmma`, which has no lanes that could conflict.
    pub fn record_matrix_visit(
        &mut self,
        position: ProgramPosition,
        instruction: &Instruction,
        registers: &Registers,
        trace: &mut Trace,
    ) {
        let Some(op) = instruction.shared_op() else { return };
        // The visit is counted later, and only if the instruction has an entry in the trace.
        trace.access_entry(AccessId(self.program.id(position)), op);
        self.visited_accesses.insert((self.warp, position));
        let mut visit = AccessVisit { position, threads: registers.mask.count_ones(), ..AccessVisit::default() };
        if registers.mask != 0
            && let Some(group_wavefronts) = instruction.matrix_wavefronts()
        {
            // Four warps share the wavefronts. Rounding each share differently makes the four add up to the whole.
            let wavefronts = (group_wavefronts + self.warp % 4) / 4;
            visit.priced = Some(PricedRequest { pattern: None, wavefronts, ideal: wavefronts });
        }
        self.record(JournalEvent::Accessed(visit));
    }
}

/// The current instruction's guard, if it is not exact in some active lane.
fn unknown_guard(registers: &Registers) -> Option<UnknownCondition> {
    let imprecision = registers.guard_imprecision;
    if imprecision.lanes() & registers.mask == 0 {
        return None;
    }
    Some(UnknownCondition {
        taint: imprecision.taint,
        is_uniform: imprecision.unknown & registers.mask == 0,
        lanes: registers.mask.count_ones(),
    })
}

/// A hash of a request's shape: its active lanes, and how far each one's address is from the first one's.
fn shape(request: &LaneRequest) -> u64 {
    let first = request.active_addresses().next().unwrap_or(0);
    let distances: PerLane =
        std::array::from_fn(|lane| request.addresses[lane].wrapping_sub(first) * (request.active >> lane & 1));
    FxBuildHasher.hash_one((request.active, distances))
}

/// The bytes that a request touches when each lane accesses `bytes`, or `None` if no lane is active.
fn byte_range(request: &LaneRequest, bytes: u32) -> Option<ByteRange> {
    // The top byte names a block of the cluster. Extending the sign over it shows an address that went below zero.
    let addresses = || request.active_addresses().map(|address| (address << 8) as i32 >> 8);
    Some(ByteRange { lowest: addresses().min()?, highest: addresses().max()? + bytes as i32 - 1 })
}
