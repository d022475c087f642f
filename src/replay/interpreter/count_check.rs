//! Holds a replayed path against how often each instruction ran, and with how many lanes.
//!
//! A guessed branch breaks the link between the counts before it and after it. So the code is cut into
//! stretches at each guess, and counts are compared in proportion within a stretch.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::branching::{BranchDecision, DecisionBasis, Fork};
use super::execution_counts::ExecutionCounts;
use super::program::{Program, ProgramPosition};
use super::taint::Taint;
use crate::gpu::banks::{LaneMask, LaneRequest, lanes};
use crate::profile::{InstructionId, LANES};
use crate::replay::kernel::Kernel;
use crate::sass::{Action, Instruction, Predicate};

/// Code that few blocks run may be visited this often all the same.
const SPARE_VISITS: u32 = 32;

/// What ended a trial early. Each but the last shows that an assumption is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckStop {
    /// An address lies past the end of the block's shared memory, or before its start.
    OutOfBounds {
        at: InstructionId,
        is_before: bool,
    },
    RanTooOften(InstructionId),
    /// A branch led to code that never ran.
    WrongEdge,
    OutOfSteps,
}

/// The threads that ran an instruction in the trial, and those that the measurement calls for.
#[derive(Clone, Copy, Debug)]
pub struct ThreadCount {
    pub instruction: InstructionId,
    pub replayed: f64,
    pub expected: f64,
}

/// What it depends on which lanes run an instruction.
#[derive(Clone, Copy)]
pub struct LaneTaint {
    /// Whether they came here.
    pub of_group: Taint,
    pub of_guard: Taint,
}

pub struct CountCheck<'a> {
    program: &'a Program<'a>,
    execution_counts: &'a ExecutionCounts,
    blocks: f64,
    shared_end: Option<u32>,
    /// Threads, or warps where no threads were counted, by position.
    replayed: Vec<u64>,
    /// How often the current warp came to each position.
    visits: Vec<u32>,
    is_doubted: Vec<bool>,
    cuts: BTreeSet<ProgramPosition>,
    /// Branches that led lanes, which may not have been there, to code that never ran.
    pub wrong_edges: BTreeSet<InstructionId>,
    /// What each guess depended on.
    pub guesses: Vec<Taint>,
    /// The thread that stored to an address after so many barriers.
    writers: FxHashMap<(u32, u32), u32>,
    warp: u32,
    barriers_passed: u32,
    /// Whether two threads stored to one address with no barrier between them.
    pub has_race: bool,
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
            is_doubted: vec![false; program.len()],
            cuts: BTreeSet::new(),
            wrong_edges: BTreeSet::new(),
            guesses: Vec::new(),
            writers: FxHashMap::default(),
            warp: 0,
            barriers_passed: 0,
            has_race: false,
            stop: None,
        }
    }

    pub fn start_warp(&mut self, warp: u32) {
        (self.warp, self.barriers_passed) = (warp, 0);
        self.visits.fill(0);
    }

    fn measured(&self, position: ProgramPosition) -> f64 {
        self.execution_counts.threads(position).unwrap_or(self.execution_counts.executed(position)) as f64
    }

    fn guessed(&mut self, taint: Taint) {
        if !self.guesses.contains(&taint) {
            self.guesses.push(taint);
        }
    }

    /// `mask` has the lanes whose guard may hold.
    pub fn ran(&mut self, at: ProgramPosition, instruction: &Instruction, mask: LaneMask, lanes: LaneTaint) {
        if instruction.action() == Action::BlockBarrier {
            self.barriers_passed += 1;
        }
        self.replayed[at] += if self.execution_counts.threads(at).is_some() { mask.count_ones().into() } else { 1 };
        let is_sure = lanes.of_group == Taint::NONE;
        // Where the group's lanes are a guess, the share of them that a guard picks is one too.
        if lanes.of_guard != Taint::NONE || !is_sure && instruction.guard != Predicate::TRUE {
            self.is_doubted[at] = true;
            self.guessed(lanes.of_guard);
        } else if is_comparable(instruction) && self.ran_too_often(at) {
            self.stop = Some(CheckStop::RanTooOften(self.program.id(at)));
        }
    }

    fn ran_too_often(&mut self, at: ProgramPosition) -> bool {
        if self.guesses.is_empty() {
            return self.replayed[at] as f64 * self.blocks > self.measured(at);
        }
        // Guesses can send more warps and lanes down a way than took it, but no warp does a whole block's work twice.
        self.visits[at] += 1;
        self.visits[at] > SPARE_VISITS
            && f64::from(self.visits[at]) * self.blocks > 2.0 * self.execution_counts.executed(at) as f64
    }

    /// `doubt` is what the choice of the lanes that reached it depends on.
    pub fn branched(&mut self, fork: Fork, decision: BranchDecision, imprecision: Taint) {
        self.replayed[fork.at] += 1;
        let is_sure = imprecision == Taint::NONE;
        let stays_together = decision.taken == 0 || decision.taken == fork.mask;
        match decision.basis {
            DecisionBasis::Known if is_sure || stays_together => return,
            DecisionBasis::Overruled if is_sure => self.stop = Some(CheckStop::WrongEdge),
            DecisionBasis::Overruled if fork.condition.imprecision.lanes() == 0 && fork.is_unanimous() => {
                self.wrong_edges.insert(self.program.id(fork.at));
            }
            _ => {}
        }
        self.cuts.extend(fork.target.into_iter().chain([fork.at + 1]));
        self.guessed(fork.condition.imprecision.taint);
    }

    /// For a request whose addresses and lanes are both exact.
    pub fn accessed(&mut self, at: ProgramPosition, request: &LaneRequest, bytes: u32, is_store: bool) {
        let Some(highest) = request.active_addresses().max() else { return };
        if self.shared_end.is_some_and(|end| highest.saturating_add(bytes) > end) {
            self.stop = Some(CheckStop::OutOfBounds { at: self.program.id(at), is_before: (highest as i32) < 0 });
        }
        if is_store && !self.has_race {
            for lane in lanes(request.active) {
                let thread = self.warp * LANES as u32 + lane as u32;
                let earlier = self.writers.insert((self.barriers_passed, request.addresses[lane]), thread);
                self.has_race |= earlier.is_some_and(|earlier| earlier != thread);
            }
        }
    }

    /// How much of the path rests on guesses.
    pub fn doubts(&self) -> usize {
        self.cuts.len() + self.is_doubted.iter().filter(|&&is_doubted| is_doubted).count()
    }

    /// Of each instruction whose count follows from that of the first one in its stretch.
    pub fn counts(&self) -> Vec<ThreadCount> {
        let ran = || (0..self.program.len()).filter(|&at| self.execution_counts.executed(at) > 0);
        let mut cuts = self.cuts.clone();
        for at in ran() {
            // Threads also come by branches that this block did not reach, and into a callee from several places.
            let action = self.program.instruction(at).map(Instruction::action);
            if self.replayed[at] == 0 && self.program.target(at).is_some()
                || matches!(action, Some(Action::Call | Action::IndirectBranch))
            {
                cuts.extend(self.program.target(at));
                cuts.extend((action != Some(Action::Branch)).then_some(at + 1));
            }
        }
        let mut counts = Vec::new();
        let mut scale = Some(1.0 / self.blocks);
        let mut previous = 0;
        for at in ran() {
            if cuts.range(previous..=at).any(|&cut| cut > previous || at == 0) {
                scale = None;
            }
            previous = at;
            if self.is_doubted[at] || !self.program.instruction(at).is_some_and(is_comparable) {
                continue;
            }
            let (replayed, measured) = (self.replayed[at] as f64, self.measured(at));
            match scale {
                Some(scale) => {
                    counts.push(ThreadCount { instruction: self.program.id(at), replayed, expected: measured * scale })
                }
                None if replayed > 0.0 && measured > 0.0 => scale = Some(replayed / measured),
                None => {}
            }
        }
        counts
    }
}

/// Whether ncu counts its threads as replay does, however the warp has diverged.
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
