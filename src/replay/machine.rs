//! Runs the warps of a block, one after the other. No value passes between them, since whatever
//! comes from memory is unknown.

use arrayvec::ArrayVec;

use super::compute::compute;
use super::engines::requests_without_lanes;
use super::environment::{Environment, SHARED_WINDOW};
use super::flow::{Flow, Fork};
use super::hints::Hints;
use super::program::{Position, Program};
use super::registers::Registers;
use super::trace::{Certainty, Trace};
use super::value::{Doubt, Origins, Truth, Value, ballot};
use crate::model::banks::{LaneRequest, Mask, first_lanes};
use crate::model::request::Request;
use crate::profile::{AccessId, AccessKind, LANES};
use crate::sass::{Action, Instruction, Operand, Predicate, Register};

/// The bits above these name a block of the cluster.
const ADDRESS_BITS: u32 = (1 << 24) - 1;
const BARRIERS: usize = 16;

/// How long a warp may run.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Rounds of a loop that may show nothing new.
    pub patience: u32,
    /// Steps after which loops are left at once.
    pub steps: usize,
}

/// Lanes that are at one instruction.
#[derive(Clone)]
struct Group {
    at: Position,
    mask: Mask,
    returns: ArrayVec<Position, 8>,
}

pub struct Machine<'a> {
    program: &'a Program<'a>,
    hints: Option<&'a Hints>,
    registers: Registers,
    groups: Vec<Group>,
    /// The lanes that each convergence barrier waits for.
    barriers: [Mask; BARRIERS],
    /// What the unknown branches so far depended on.
    branch_origins: Origins,
    /// The end of the block's shared memory, past which a trial is wrong.
    limit: Option<u32>,
    flow: Flow<'a>,
    pub trace: Trace,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program<'a>, hints: Option<&'a Hints>, limit: Option<u32>) -> Self {
        Self {
            program,
            hints,
            registers: Registers::new(),
            groups: Vec::new(),
            barriers: [0; BARRIERS],
            branch_origins: Origins::NONE,
            limit,
            flow: Flow::new(program, hints),
            trace: Trace::default(),
        }
    }

    pub fn run_block(&mut self, environment: Environment<'_>, effort: Effort) {
        let threads = environment.kernel.block.count() as u32;
        for warp in 0..threads.div_ceil(LANES as u32) {
            self.registers.forget();
            self.registers.alive = first_lanes(threads - warp * LANES as u32);
            self.groups = vec![Group { at: 0, mask: self.registers.alive, returns: ArrayVec::new() }];
            (self.barriers, self.branch_origins) = ([0; BARRIERS], Origins::NONE);
            self.flow.start_warp(effort.patience);
            self.run_warp(&Environment { warp, ..environment }, effort.steps);
        }
    }

    fn run_warp(&mut self, environment: &Environment<'_>, steps: usize) {
        let hurry_at = self.trace.steps + steps;
        let stop_at = hurry_at + 3 * self.program.len();
        while self.trace.steps < stop_at
            && !self.trace.left_bounds
            && let Some(mut group) = self.next_group()
        {
            if self.trace.steps >= hurry_at {
                self.flow.hurry();
            }
            // Straight-line code needs no scheduling until it reaches lanes that wait further on.
            let meeting = self.groups.iter().map(|other| other.at).filter(|&at| at > group.at).min();
            loop {
                let before = group.at;
                self.step(&mut group, environment);
                if group.mask == 0 || group.at != before + 1 || Some(group.at) == meeting || self.waits(&group) {
                    break;
                }
            }
            self.schedule(group);
        }
    }

    fn schedule(&mut self, group: Group) {
        match self.groups.iter_mut().find(|other| other.at == group.at && other.returns.last() == group.returns.last())
        {
            Some(other) => other.mask |= group.mask,
            None => self.groups.extend((group.mask != 0).then_some(group)),
        }
    }

    /// The group at the lowest address runs first, which brings diverged lanes together again.
    fn next_group(&mut self) -> Option<Group> {
        let first = (0..self.groups.len()).min_by_key(|&n| (self.waits(&self.groups[n]), self.groups[n].at))?;
        Some(self.groups.swap_remove(first))
    }

    fn waits(&self, group: &Group) -> bool {
        let instruction = self.program.instruction(group.at);
        let barrier = instruction.filter(|instruction| instruction.action() == Action::Converge).and_then(barrier);
        barrier.is_some_and(|barrier| self.barriers[barrier] & self.registers.alive & !group.mask != 0)
    }

    fn retire(&mut self, group: &mut Group, lanes: Mask) {
        group.mask &= !lanes;
        self.registers.alive &= !lanes;
    }

    fn step(&mut self, group: &mut Group, environment: &Environment<'_>) {
        let at = group.at;
        if !self.flow.can_reach(at) {
            return self.retire(group, group.mask);
        }
        self.trace.steps += 1;
        self.flow.visit(at);
        group.at += 1;
        let Some(instruction) = self.program.instruction(at) else { return self.registers.forget() };
        self.registers.mask = group.mask;
        match instruction.action() {
            Action::Branch | Action::Call | Action::Return | Action::Exit | Action::IndirectBranch => {
                self.branch(group, at, instruction)
            }
            Action::Diverge => {
                if let Some(barrier) = barrier(instruction) {
                    self.barriers[barrier] = group.mask;
                }
            }
            Action::Break => {
                let leaving = self.condition(instruction);
                if let Some(barrier) = barrier(instruction) {
                    self.barriers[barrier] &= !(group.mask & (leaving.bits | leaving.doubt.lanes()));
                }
            }
            Action::Converge => {}
            action => {
                self.apply_guard(instruction, at);
                for request in requests_without_lanes(instruction, &self.registers) {
                    self.trace.record_without_lanes(request);
                }
                if matches!(action, Action::Shared(_) | Action::Generic(_)) {
                    self.access(instruction, at);
                } else if self.registers.mask != 0 {
                    compute(instruction, &mut self.registers, environment);
                }
            }
        }
    }

    /// Narrows the mask to the lanes whose guard may hold. The measured count of threads settles an
    /// unknown guard that always held, or never.
    fn apply_guard(&mut self, instruction: &Instruction, at: Position) {
        self.registers.guard_doubt = Doubt::NONE;
        if instruction.guard == Predicate::TRUE {
            return;
        }
        let guard = self.registers.truth(instruction.guard);
        let mask = self.registers.mask & (guard.bits | guard.doubt.lanes());
        let never_held = self.hints.is_some_and(|hints| hints.always_had_lanes(at, 0));
        self.registers.mask = if never_held { 0 } else { mask };
        if !self.hints.is_some_and(|hints| hints.always_had_lanes(at, mask.count_ones())) {
            self.registers.guard_doubt = guard.doubt;
        }
    }

    fn condition(&self, instruction: &Instruction) -> Truth {
        let guard = if instruction.depends_on_convergence() {
            Truth { bits: 0, doubt: Doubt::shifted(Origins::NONE) }
        } else {
            Truth::exact(Mask::MAX)
        };
        std::iter::once(&instruction.guard)
            .chain(&instruction.tests)
            .fold(guard, |all, &predicate| all.and(self.registers.truth(predicate)))
    }

    fn branch(&mut self, group: &mut Group, at: Position, instruction: &Instruction) {
        let (target, condition) = (self.program.target(at), self.condition(instruction));
        if instruction.action() == Action::Call && target.is_none() {
            // A callee that was not measured, such as `printf`, returns its result from R4 on.
            self.registers.guard_doubt = Doubt::NONE;
            let result = Value::all(0, Doubt::loose(Origins::UNCOMPUTED));
            return (4..16).for_each(|index| self.registers.set(Register::General(index), &result));
        }
        self.branch_origins |= condition.doubt.origins;
        let is_plain_call = instruction.action() == Action::Call && !instruction.is_conditional();
        let taken =
            if is_plain_call { group.mask } else { self.flow.decide(Fork { at, target, mask: group.mask, condition }) };
        if taken == 0 {
            return;
        }
        let mut moved = Group { mask: taken, ..group.clone() };
        let destination = match instruction.action() {
            Action::Return => moved.returns.pop(),
            Action::IndirectBranch => self.flow.indirect_target(at),
            Action::Call => {
                // The compiler also uses a call as a jump, which never returns.
                if moved.returns.is_full() {
                    moved.returns.remove(0);
                }
                moved.returns.push(at + 1);
                target
            }
            _ => target,
        };
        match destination {
            None => self.retire(group, taken),
            Some(at) if taken == group.mask => *group = Group { at, ..moved },
            Some(at) => {
                // Ending the straight run lets the scheduler choose between the two ways.
                let rest = Group { mask: group.mask & !taken, ..std::mem::replace(group, Group { at, ..moved }) };
                self.schedule(rest);
            }
        }
    }

    fn access(&mut self, instruction: &Instruction, at: Position) {
        let registers = &self.registers;
        let Some(op) = instruction.shared_op() else { return };
        let mut loaded = Doubt::loose(Origins::DATA);
        if let Operand::Memory(operand) = instruction.source(0) {
            let address = registers.address(operand);
            let mut active = registers.mask & first_lanes(op.lanes);
            let mut origins = Origins::NONE;
            if matches!(instruction.action(), Action::Generic(_)) {
                let window = registers.get(operand.base.after(1));
                active &= ballot(|lane| window.lanes[lane] == SHARED_WINDOW);
                origins = if window.doubt.origins.include(Origins::DATA) { Origins::UNCOMPUTED } else { origins };
            }
            if address.doubt.loose & active != 0 {
                origins = address.doubt.origins;
            }
            {
                let trace = self.trace.of(AccessId(self.program.id(at)), op);
                trace.requests += 1;
                trace.threads += u64::from(registers.mask.count_ones());
                trace.address_origins |= origins;
                trace.lane_origins |= self.branch_origins | registers.guard_doubt.origins;
                trace.guard_assumed |= registers.guard_doubt.lanes() != 0;
                if active != 0 && origins == Origins::NONE {
                    let addresses = std::array::from_fn(|lane| {
                        if active >> lane & 1 == 1 { address.lanes[lane] & ADDRESS_BITS } else { 0 }
                    });
                    let certainty = if address.doubt.lanes() == 0 { Certainty::Exact } else { Certainty::UpToBase };
                    let lanes = LaneRequest { addresses, active };
                    let request =
                        if op.kind.is_copy() { Request::Copy { shared: lanes } } else { Request::Lanes(lanes) };
                    if trace.record(request, certainty) {
                        self.flow.discover();
                    }
                    self.trace.left_bounds |= certainty == Certainty::Exact
                        && self.limit.is_some_and(|limit| addresses.iter().any(|&address| address >= limit));
                }
            }
            if op.kind == AccessKind::Load {
                loaded = registers.loaded_from(&address).doubt;
            }
        }
        if self.registers.mask != 0 {
            self.registers.overwrite(instruction, loaded);
        }
    }
}

fn barrier(instruction: &Instruction) -> Option<usize> {
    instruction.sources.iter().find_map(|source| match source {
        Operand::Barrier(barrier) => Some(usize::from(*barrier) % BARRIERS),
        _ => None,
    })
}
