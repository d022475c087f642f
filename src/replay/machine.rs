//! Runs the warps of a block, one after the other. No value passes between them, since whatever
//! comes from memory is unknown.

use std::rc::Rc;

use arrayvec::ArrayVec;
use rustc_hash::FxHashMap;

use super::access::Access;
use super::audit::{Audit, LaneDoubt, Stop};
use super::compute::compute;
use super::engines::requests_without_lanes;
use super::environment::Environment;
use super::flow::{Basis, Decision, Flow, Fork};
use super::hints::Hints;
use super::origins::Origins;
use super::program::{Position, Program};
use super::region::Region;
use super::registers::Registers;
use super::trace::Trace;
use super::value::{Doubt, Truth, Value};
use crate::model::banks::{Mask, first_lanes};
use crate::profile::{AccessId, AccessKind, LANES};
use crate::sass::{Action, Instruction, Operand, Predicate, Register};

const BARRIERS: usize = 16;

/// How long a warp may run.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Rounds of a loop that may show nothing new.
    pub patience: u32,
    /// Steps after which loops are left at once, or a trial is given up.
    pub steps: usize,
}

/// Lanes that are at one instruction.
#[derive(Clone)]
struct Group {
    at: Position,
    mask: Mask,
    returns: ArrayVec<Position, 8>,
}

/// Lanes that may or may not be in a region.
struct Uncertain {
    region: Rc<Region>,
    lanes: Mask,
    origins: Origins,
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
    /// The same of those after which some lanes may have exited.
    exit_origins: Origins,
    uncertain: Vec<Uncertain>,
    /// By the position of their branch.
    regions: FxHashMap<Position, Rc<Region>>,
    /// Bytes by which the source of each cp.async lies past an aligned one.
    pub source_shift: u32,
    pub audit: Option<Audit<'a>>,
    flow: Flow<'a>,
    pub trace: Trace,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program<'a>, hints: Option<&'a Hints>, audit: Option<Audit<'a>>) -> Self {
        Self {
            program,
            hints,
            registers: Registers::new(),
            groups: Vec::new(),
            barriers: [0; BARRIERS],
            branch_origins: Origins::NONE,
            exit_origins: Origins::NONE,
            uncertain: Vec::new(),
            regions: FxHashMap::default(),
            source_shift: 0,
            flow: Flow::new(program, hints, audit.is_some()),
            audit,
            trace: Trace::default(),
        }
    }

    pub fn run_block(&mut self, environment: Environment<'_>, effort: Effort) {
        let threads = environment.kernel.block.count() as u32;
        for warp in 0..threads.div_ceil(LANES as u32) {
            self.registers.forget();
            self.registers.alive = first_lanes(threads - warp * LANES as u32);
            self.groups = vec![Group { at: 0, mask: self.registers.alive, returns: ArrayVec::new() }];
            self.barriers = [0; BARRIERS];
            (self.branch_origins, self.exit_origins) = (Origins::NONE, Origins::NONE);
            self.uncertain.clear();
            if let Some(audit) = &mut self.audit {
                audit.start_warp(warp);
            }
            self.flow.start_warp(effort.patience);
            self.run_warp(&Environment { warp, ..environment }, effort.steps);
        }
    }

    fn run_warp(&mut self, environment: &Environment<'_>, steps: usize) {
        let hurry_at = self.trace.steps + steps;
        let stop_at = hurry_at + 3 * self.program.len();
        while self.trace.steps < stop_at
            && !self.is_stopped()
            && let Some(mut group) = self.next_group()
        {
            if self.trace.steps >= hurry_at {
                match &mut self.audit {
                    Some(audit) => audit.stop = Some(Stop::OutOfSteps),
                    None => self.flow.hurry(),
                }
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

    fn is_stopped(&self) -> bool {
        self.audit.as_ref().is_some_and(|audit| audit.stop.is_some())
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
        if !self.uncertain.is_empty() {
            self.leave_regions(at);
        }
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
                let lanes =
                    LaneDoubt { of_group: self.lane_origins(at, group), of_guard: self.registers.guard_doubt.origins };
                if let Some(audit) = &mut self.audit {
                    audit.ran(at, instruction, self.registers.mask, lanes);
                }
                for request in requests_without_lanes(instruction, &self.registers) {
                    self.trace.record_without_lanes(request);
                }
                if matches!(action, Action::Shared(_) | Action::Generic(_)) {
                    self.access(instruction, at, lanes.of_group | lanes.of_guard);
                } else if self.registers.mask != 0 {
                    compute(instruction, at, &mut self.registers, environment);
                }
            }
        }
    }

    /// What it depends on whether the group's lanes are here.
    fn lane_origins(&self, at: Position, group: &Group) -> Origins {
        let mut origins = self.exit_origins;
        for uncertain in &self.uncertain {
            let is_inside =
                uncertain.region.contains(at) || group.returns.iter().any(|&next| uncertain.region.contains(next - 1));
            if is_inside && uncertain.lanes & group.mask != 0 {
                origins |= uncertain.origins;
            }
        }
        origins
    }

    fn enter_region(&mut self, fork: Fork) {
        let origins = fork.condition.doubt.origins;
        let Some(target) = fork.target else { return self.exit_origins |= origins };
        let region = self.regions.entry(fork.at).or_insert_with(|| Rc::new(Region::of(self.program, fork.at, target)));
        match self.uncertain.iter_mut().find(|uncertain| Rc::ptr_eq(&uncertain.region, region)) {
            Some(uncertain) => {
                (uncertain.lanes, uncertain.origins) = (uncertain.lanes | fork.mask, uncertain.origins | origins)
            }
            None => self.uncertain.push(Uncertain { region: region.clone(), lanes: fork.mask, origins }),
        }
    }

    /// Whatever a region may have written depends on what picked its lanes. Unless that is data, the guess
    /// stands where only the wavefronts are compared, since they will refute a wrong one.
    fn leave_regions(&mut self, at: Position) {
        let (registers, is_audited) = (&mut self.registers, self.audit.is_some());
        self.uncertain.retain_mut(|Uncertain { region, lanes, origins }| {
            if region.end != at || *lanes & registers.mask == 0 {
                return true;
            }
            if is_audited || origins.include(Origins::LANE_DATA) {
                let doubt = Doubt::loose(*origins);
                registers.guard_doubt = Doubt::NONE;
                for &register in &region.registers {
                    registers.set_unknown(register, doubt);
                }
                for &predicate in &region.predicates {
                    registers.set_truth(predicate, Truth { bits: 0, doubt });
                }
            }
            *lanes &= !registers.mask & registers.alive;
            *lanes != 0
        });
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
        if !never_held && !self.hints.is_some_and(|hints| hints.always_had_lanes(at, mask.count_ones())) {
            (self.registers.guard, self.registers.guard_doubt) = (instruction.guard, guard.doubt);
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
            let result = Value::all(0, Doubt::loose(Origins::uncomputed_at(at)));
            for index in 4..16 {
                self.registers.set(Register::General(index), &result);
            }
            return;
        }
        self.branch_origins |= condition.doubt.origins;
        let is_plain_call = instruction.action() == Action::Call && !instruction.is_conditional();
        let fork = Fork { at, target, mask: group.mask, condition };
        let decision @ Decision { taken, basis } =
            if is_plain_call { Decision { taken: group.mask, basis: Basis::Known } } else { self.flow.decide(fork) };
        let lane_origins = self.lane_origins(at, group);
        if let Some(audit) = &mut self.audit {
            audit.branched(fork, decision, lane_origins);
        }
        if basis == Basis::GuessedLanes {
            self.enter_region(fork);
        }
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

    fn access(&mut self, instruction: &Instruction, at: Position, lane_origins: Origins) {
        let Some(op) = instruction.shared_op() else { return };
        let mut loaded = Doubt::loose(Origins::LANE_DATA);
        if let Operand::Memory(operand) = instruction.source(0) {
            let access = Access::new(instruction, op, operand, &self.registers);
            let trace = self.trace.of(AccessId(self.program.id(at)), op);
            trace.lane_origins |= lane_origins;
            trace.path_origins |= self.branch_origins;
            trace.guard_assumed |= self.registers.guard_doubt.lanes() != 0;
            if access.record(trace, self.registers.mask.count_ones(), self.source_shift) {
                self.flow.discover();
            }
            if let Some(audit) = &mut self.audit
                && lane_origins == Origins::NONE
                && let Some(request) = access.exact_lanes()
            {
                audit.accessed(at, &request, op.bytes, op.kind == AccessKind::Store || op.kind.is_copy());
            }
            if op.kind == AccessKind::Load {
                loaded = self.registers.loaded_from(&access.address).doubt;
            }
        }
        if self.registers.mask != 0 {
            self.registers.load(instruction, loaded);
        }
    }
}

fn barrier(instruction: &Instruction) -> Option<usize> {
    instruction.sources.iter().find_map(|source| match source {
        Operand::Barrier(barrier) => Some(usize::from(*barrier) % BARRIERS),
        _ => None,
    })
}
