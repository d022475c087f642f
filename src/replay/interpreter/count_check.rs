//! Checks a replayed block against how often each instruction really ran, and with how many lanes.
//!
//! A report does not hold the kernel's arguments. `evidence` guesses values, and `Replayer::check` runs the interpreter
//! with a [`CountCheck`] as its mode to see whether they give the measured counts. The check stops as soon as it has
//! proof that they do not.
//!
//! Up to the first guessed branch, the block must run each instruction as often as the grid's mean block did. A guess
//! breaks the link between the counts before it and after it. So the code is cut into segments at both edges of each
//! guessed branch. In each later segment, the first instruction that can be compared (see `is_comparable`) sets the
//! scale, the ratio of replayed to measured threads, for the others:
//!
//! ```text
//! a grid of 10 blocks      measured threads   replayed   expected
//! IADD3                    2560               256        256 = 2560 / 10
//! @P0 BRA (guessed)
//! IMAD                     1280               256        sets the scale to 256 / 1280
//! LDS (in a loop)          5120               512        1024, so the loop's bound is wrong
//! ```

use std::collections::BTreeSet;
use std::fmt;

use rustc_hash::FxHashMap;

use super::branching::{BranchDecision, DecisionBasis, Fork};
use super::execution_counts::ExecutionCounts;
use super::program::{Program, ProgramPosition};
use super::taint::Taint;
use crate::gpu::banks::{LaneMask, LaneRequest, lanes};
use crate::profile::{InstructionId, LANES};
use crate::replay::kernel::Kernel;
use crate::sass::{Action, Instruction, Predicate};

/// After a guess, a warp may run any instruction this often, even one that few blocks of the grid really ran.
const SPARE_VISITS: u32 = 32;

/// Why an argument check ended early. Each reason but the last shows that an assumed value is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckStop {
    /// An address lies past the end of the block's shared memory, or before its start.
    OutOfBounds { at: InstructionId, is_before: bool },
    /// An instruction ran more often than the measurement allows.
    RanTooOften(InstructionId),
    /// A branch led to code that never ran.
    WrongEdge,
    /// A warp used up its steps, so the check says nothing.
    OutOfSteps,
}

impl fmt::Display for CheckStop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfBounds { at, .. } => write!(formatter, "the access at {} is out of bounds", at.offset),
            Self::RanTooOften(instruction) => {
                write!(formatter, "the instruction at {} ran more often than was measured", instruction.offset)
            }
            Self::WrongEdge => formatter.write_str("a branch led to code that never ran"),
            Self::OutOfSteps => formatter.write_str("a warp ran out of steps"),
        }
    }
}

/// How many threads ran an instruction in the replayed block, and how many the measurement calls for. If the report has
/// no counts of threads, both numbers count warps.
#[derive(Clone, Copy, Debug)]
pub struct ThreadCount {
    pub instruction: InstructionId,
    pub replayed: f64,
    pub expected: f64,
}

/// The unknowns that decide which lanes run an instruction, in two parts. Elsewhere, a `lane_taint` is a single
/// [`Taint`]: at an access it is the union of both parts, and at a branch it is `of_group` alone.
#[derive(Clone, Copy)]
pub struct LaneTaint {
    /// The taint of the branches that decided which lanes came to the instruction.
    pub of_group: Taint,
    /// The taint of the instruction's own guard.
    pub of_guard: Taint,
}

/// The state of one argument check.
pub struct CountCheck<'a> {
    program: &'a Program<'a>,
    execution_counts: &'a ExecutionCounts,
    /// The number of blocks in the grid.
    blocks: f64,
    /// The first address past the block's shared memory, if its size is known.
    shared_end: Option<u32>,
    /// How many threads ran the instruction at each position, or how many warps if the report does not count threads.
    /// For a branch, only whether it is zero matters.
    replayed: Vec<u64>,
    /// How often the current warp has run each position since the first guess.
    visits: Vec<u32>,
    /// For each position, whether a guess picked the lanes that ran it, so that its count cannot be compared.
    has_guessed_lanes: Vec<bool>,
    /// The positions that guessed branches lead to, on either edge.
    segment_starts: BTreeSet<ProgramPosition>,
    /// Branches that led to code which never ran, but only for lanes that were themselves a guess.
    pub wrong_edges: BTreeSet<InstructionId>,
    /// The distinct taints of the branches and guards that had to be guessed.
    pub guesses: Vec<Taint>,
    /// The thread that last stored to an address, keyed by the number of barriers passed and that address.
    writers: FxHashMap<(u32, u32), u32>,
    /// The index of the current warp within the block.
    warp: u32,
    /// The number of `__syncthreads` that the current warp has passed.
    barriers_passed: u32,
    /// Whether two threads stored to one address with no barrier between them.
    pub has_race: bool,
    /// Why the check has ended early, once it has.
    pub stop: Option<CheckStop>,
}

impl<'a> CountCheck<'a> {
    pub fn new(kernel: &Kernel<'_>, program: &'a Program<'a>, execution_counts: &'a ExecutionCounts) -> Self {
        Self {
            program,
            execution_counts,
            blocks: kernel.grid.count() as f64,
            shared_end: kernel.shared_end(),
            replayed: vec![0; program.len()],
            visits: vec![0; program.len()],
            has_guessed_lanes: vec![false; program.len()],
            segment_starts: BTreeSet::new(),
            wrong_edges: BTreeSet::new(),
            guesses: Vec::new(),
            writers: FxHashMap::default(),
            warp: 0,
            barriers_passed: 0,
            has_race: false,
            stop: None,
        }
    }

    /// Begins the warp with this index within the block.
    pub fn start_warp(&mut self, warp: u32) {
        (self.warp, self.barriers_passed) = (warp, 0);
        self.visits.fill(0);
    }

    /// The grid's count of an instruction, in the same unit as `replayed`.
    fn measured(&self, position: ProgramPosition) -> f64 {
        self.execution_counts.threads(position).unwrap_or(self.execution_counts.executed(position)) as f64
    }

    fn note_guess(&mut self, taint: Taint) {
        if !self.guesses.contains(&taint) {
            self.guesses.push(taint);
        }
    }

    /// Counts an instruction that is not control flow. `mask` has the lanes whose guard may hold.
    pub fn count_instruction(
        &mut self,
        position: ProgramPosition,
        instruction: &Instruction,
        mask: LaneMask,
        taint: LaneTaint,
    ) {
        if instruction.action() == Action::BlockBarrier {
            self.barriers_passed += 1;
        }
        self.replayed[position] +=
            if self.execution_counts.threads(position).is_some() { mask.count_ones().into() } else { 1 };
        let has_known_lanes = taint.of_group == Taint::NONE;
        // If the group's lanes are a guess, then so is the share of them that even an exact guard picks.
        if taint.of_guard != Taint::NONE || (!has_known_lanes && instruction.guard != Predicate::TRUE) {
            self.has_guessed_lanes[position] = true;
            self.note_guess(taint.of_guard);
        } else if is_comparable(instruction) && self.ran_too_often(position) {
            self.stop = Some(CheckStop::RanTooOften(self.program.id(position)));
        }
    }

    /// Whether the instruction that was just counted has run more often than the measurement allows.
    fn ran_too_often(&mut self, position: ProgramPosition) -> bool {
        if self.guesses.is_empty() {
            return self.replayed[position] as f64 * self.blocks > self.measured(position);
        }
        // Guesses can send more warps and lanes along an edge than really used it. But no single warp runs an
        // instruction twice as often as the mean block does.
        self.visits[position] += 1;
        self.visits[position] > SPARE_VISITS
            && f64::from(self.visits[position]) * self.blocks > 2.0 * self.execution_counts.executed(position) as f64
    }

    /// Counts a branch, and starts new segments at its edges unless it is known which lanes use them. `lane_taint` has
    /// the unknowns that decided which lanes came to the branch.
    pub fn count_branch(&mut self, fork: Fork, decision: BranchDecision, lane_taint: Taint) {
        self.replayed[fork.position] += 1;
        let has_known_lanes = lane_taint == Taint::NONE;
        let stays_together = decision.taken == 0 || decision.taken == fork.mask;
        match decision.basis {
            DecisionBasis::Known if has_known_lanes || stays_together => return,
            DecisionBasis::Overruled if has_known_lanes => self.stop = Some(CheckStop::WrongEdge),
            DecisionBasis::Overruled if fork.condition.imprecision.lanes() == 0 && fork.is_unanimous() => {
                self.wrong_edges.insert(self.program.id(fork.position));
            }
            _ => {}
        }
        self.segment_starts.extend(fork.target.into_iter().chain([fork.position + 1]));
        self.note_guess(fork.condition.imprecision.taint);
    }

    /// Checks a request whose addresses and lanes are both exact against the bounds of shared memory, and for races.
    /// `bytes` is the size of one lane's access.
    pub fn check_request(&mut self, position: ProgramPosition, request: &LaneRequest, bytes: u32, is_store: bool) {
        let Some(highest) = request.active_addresses().max() else { return };
        if self.shared_end.is_some_and(|end| highest.saturating_add(bytes) > end) {
            self.stop = Some(CheckStop::OutOfBounds { at: self.program.id(position), is_before: (highest as i32) < 0 });
        }
        if is_store && !self.has_race {
            for lane in lanes(request.active) {
                let thread = self.warp * LANES as u32 + lane as u32;
                let earlier = self.writers.insert((self.barriers_passed, request.addresses[lane]), thread);
                self.has_race |= earlier.is_some_and(|earlier| earlier != thread);
            }
        }
    }

    /// The number of places in the code whose counts rest on guesses.
    pub fn guessed_places(&self) -> usize {
        self.segment_starts.len() + self.has_guessed_lanes.iter().filter(|&&is_guessed| is_guessed).count()
    }

    /// The replayed and the expected count of each instruction whose count follows from its segment's scale.
    pub fn thread_counts(&self) -> Vec<ThreadCount> {
        let segment_starts = self.all_segment_starts();
        let mut counts = Vec::new();
        // The replayed count for each measured one. It is `None` until a new segment has found its scale.
        let mut scale = Some(1.0 / self.blocks);
        let mut previous = 0;
        for position in self.measured_positions() {
            if segment_starts.range(previous..=position).any(|&start| start > previous || position == 0) {
                scale = None;
            }
            previous = position;
            if self.has_guessed_lanes[position] || !self.program.instruction(position).is_some_and(is_comparable) {
                continue;
            }
            let (replayed, measured) = (self.replayed[position] as f64, self.measured(position));
            if let Some(scale) = scale {
                let instruction = self.program.id(position);
                counts.push(ThreadCount { instruction, replayed, expected: measured * scale });
            } else if replayed > 0.0 && measured > 0.0 {
                scale = Some(replayed / measured);
            }
        }
        counts
    }

    /// The positions that ran in the profiled launch, in order.
    fn measured_positions(&self) -> impl Iterator<Item = ProgramPosition> {
        (0..self.program.len()).filter(|&position| self.execution_counts.executed(position) > 0)
    }

    /// The edges of guessed branches, and the other places where measured threads came from elsewhere: by branches that
    /// this block did not reach, and into and out of functions, which may have several callers.
    fn all_segment_starts(&self) -> BTreeSet<ProgramPosition> {
        let mut starts = self.segment_starts.clone();
        for position in self.measured_positions() {
            let action = self.program.instruction(position).map(Instruction::action);
            let target = self.program.target(position);
            let is_missed_jump = self.replayed[position] == 0 && target.is_some();
            if is_missed_jump || matches!(action, Some(Action::Call | Action::IndirectBranch)) {
                starts.extend(target);
                if action != Some(Action::Branch) {
                    starts.insert(position + 1);
                }
            }
        }
        starts
    }
}

/// Whether ncu counts the instruction's threads as the interpreter does, however the real warp has diverged.
fn is_comparable(instruction: &Instruction) -> bool {
    !instruction.is_uniform()
        && matches!(
            instruction.action(),
            Action::Add
                | Action::MultiplyAdd
                | Action::ShiftAdd
                | Action::FunnelShift
                | Action::Logic
                | Action::Compare
                | Action::Move
                | Action::FloatAdd
                | Action::FloatMultiply
                | Action::FloatMultiplyAdd
                | Action::Data
                | Action::Shared(_)
        )
}
