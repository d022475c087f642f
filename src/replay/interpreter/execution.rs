//! Runs the warps of a block, one after the other. No value passes between them, since whatever
//! comes from memory is unknown.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::access::AccessExecution;
use super::branching::{BranchChooser, BranchDecision, DecisionBasis, Fork};
use super::compute::compute;
use super::count_check::{CheckStop, CountCheck, LaneTaint};
use super::dataflow::AccessLog;
use super::descriptors::requests_without_lanes;
use super::divergent_region::DivergentRegion;
use super::environment::Environment;
use super::execution_counts::ExecutionCounts;
use super::exploration::PathExplorer;
use super::made_up_data::MadeUpData;
use super::program::{Program, ProgramPosition};
use super::taint::Taint;
use super::trace::Trace;
use super::value::{Imprecision, PredicateValue, RegisterValue};
use super::warp::{DivergentLanes, Warp, barrier};
use crate::gpu::banks::LaneMask;
use crate::profile::{AccessId, AccessKind};
use crate::sass::{Action, Instruction, Operand, Predicate, Register};

/// How long a warp may run.
#[derive(Clone, Copy)]
pub struct Effort {
    /// Rounds of a loop that may show nothing new.
    pub patience: u32,
    /// Steps after which loops are left at once, or a trial is given up.
    pub steps: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WarpProgress {
    Moved,
    /// Lanes went back from the branch at `end`.
    Looped {
        head: ProgramPosition,
        end: ProgramPosition,
    },
    Ended,
}

pub struct Interpreter<'a> {
    program: &'a Program<'a>,
    execution_counts: Option<&'a ExecutionCounts>,
    pub warp: Warp,
    /// By the position of their branch.
    regions: FxHashMap<ProgramPosition, Rc<DivergentRegion>>,
    /// Bytes by which the source of each cp.async lies past an aligned one.
    pub source_shift: u32,
    pub count_check: Option<CountCheck<'a>>,
    /// If present, it decides unknown branches in place of `flow`, and keeps the counts in place of `trace`.
    pub explorer: Option<PathExplorer<'a>>,
    pub log: Option<AccessLog>,
    pub data: Option<MadeUpData>,
    flow: BranchChooser<'a>,
    pub trace: Trace,
}

impl<'a> Interpreter<'a> {
    pub fn new(
        program: &'a Program<'a>,
        execution_counts: Option<&'a ExecutionCounts>,
        count_check: Option<CountCheck<'a>>,
    ) -> Self {
        Self {
            program,
            execution_counts,
            warp: Warp::new(),
            regions: FxHashMap::default(),
            explorer: None,
            log: None,
            data: None,
            source_shift: 0,
            flow: BranchChooser::new(program, execution_counts, count_check.is_some()),
            count_check,
            trace: Trace::default(),
        }
    }

    pub fn run_block(&mut self, environment: Environment<'_>, effort: Effort) {
        for warp in 0..environment.kernel.block.warps() as u32 {
            let environment = Environment { warp, ..environment };
            self.warp.start(&environment);
            if let Some(count_check) = &mut self.count_check {
                count_check.start_warp(warp);
            }
            if let Some(log) = &mut self.log {
                log.start_warp(warp);
            }
            self.flow.start_warp(effort.patience);
            self.run_warp(&environment, effort.steps);
        }
    }

    fn run_warp(&mut self, environment: &Environment<'_>, steps: usize) {
        let hurry_at = self.trace.steps + steps;
        let stop_at = hurry_at + 3 * self.program.len();
        while self.trace.steps < stop_at && !self.is_stopped() && self.advance(environment) != WarpProgress::Ended {
            if self.trace.steps >= hurry_at && self.warp.is_running() {
                if let Some(log) = &mut self.log {
                    log.cut();
                }
                match &mut self.count_check {
                    Some(count_check) => count_check.stop = Some(CheckStop::OutOfSteps),
                    None => self.flow.hurry(),
                }
            }
        }
    }

    /// Runs one group of lanes until it jumps, or reaches lanes that wait further on.
    pub fn advance(&mut self, environment: &Environment<'_>) -> WarpProgress {
        let Some(mut group) = self.warp.next_group(self.program) else { return WarpProgress::Ended };
        let reconvergence = self.warp.next_waiting_after(group.at);
        let last = loop {
            let at = group.at;
            self.step(&mut group, environment);
            if group.mask == 0
                || group.at != at + 1
                || Some(group.at) == reconvergence
                || self.warp.waits(&group, self.program)
            {
                break at;
            }
        };
        let has_looped = group.mask != 0 && group.at <= last && self.program.target(last) == Some(group.at);
        let progress =
            if has_looped { WarpProgress::Looped { head: group.at, end: last } } else { WarpProgress::Moved };
        self.warp.schedule(group);
        progress
    }

    pub fn explorer(&mut self) -> &mut PathExplorer<'a> {
        self.explorer.as_mut().expect("a census gives its machine a surveyor")
    }

    fn is_stopped(&self) -> bool {
        self.count_check.as_ref().is_some_and(|count_check| count_check.stop.is_some())
    }

    fn step(&mut self, group: &mut DivergentLanes, environment: &Environment<'_>) {
        let at = group.at;
        if !self.flow.can_reach(at) {
            return self.warp.retire(group, group.mask);
        }
        self.trace.steps += 1;
        self.flow.visit(at);
        group.at += 1;
        let Some(instruction) = self.program.instruction(at) else { return self.warp.registers.forget() };
        self.warp.registers.mask = group.mask;
        self.warp.leave_regions(at, self.count_check.is_some());
        if let Some(explorer) = &mut self.explorer {
            explorer.ran(at, group.mask);
        }
        match instruction.action() {
            Action::Branch | Action::Call | Action::Return | Action::Exit | Action::IndirectBranch => {
                self.branch(group, at, instruction)
            }
            Action::Diverge => {
                if let Some(barrier) = barrier(instruction) {
                    self.warp.barriers[barrier] = group.mask;
                }
            }
            Action::Break => {
                let leaving = self.condition(instruction);
                if let Some(barrier) = barrier(instruction) {
                    self.warp.barriers[barrier] &= !(group.mask & (leaving.bits | leaving.imprecision.lanes()));
                }
            }
            Action::Converge => {}
            action => {
                self.apply_guard(instruction, at);
                let lanes = LaneTaint {
                    of_group: self.warp.lane_taint(at, group),
                    of_guard: self.warp.registers.guard_doubt.taint,
                };
                if let Some(count_check) = &mut self.count_check {
                    count_check.ran(at, instruction, self.warp.registers.mask, lanes);
                }
                if let Some(log) = self.log.as_mut().filter(|_| action == Action::BlockBarrier) {
                    log.pass_barrier();
                }
                for request in requests_without_lanes(instruction, &self.warp.registers) {
                    self.trace.record_without_lanes(request);
                }
                if matches!(action, Action::Shared(_) | Action::Generic(_)) {
                    self.access(instruction, at, lanes.of_group | lanes.of_guard);
                } else if self.warp.registers.mask != 0 && !self.loads_made_up_data(instruction, environment.warp) {
                    match (&mut self.explorer, action) {
                        (Some(explorer), Action::Compare) => {
                            explorer.compared(at, instruction, &self.warp.registers, environment)
                        }
                        (Some(explorer), Action::PredicateLogic) => explorer.combined(instruction),
                        _ => {}
                    }
                    compute(instruction, at, &mut self.warp.registers, environment);
                }
            }
        }
    }

    fn loads_made_up_data(&mut self, instruction: &Instruction, warp: u32) -> bool {
        instruction.action() == Action::Data
            && self.data.is_some_and(|data| data.load(instruction, warp, &mut self.warp.registers))
    }

    /// Narrows the mask to the lanes whose guard may hold. The measured count of threads settles an
    /// unknown guard that always held, or never.
    fn apply_guard(&mut self, instruction: &Instruction, at: ProgramPosition) {
        self.warp.registers.guard_doubt = Imprecision::NONE;
        if instruction.guard == Predicate::TRUE {
            return;
        }
        let guard = self.warp.registers.truth(instruction.guard);
        let mask = self.warp.registers.mask & (guard.bits | guard.imprecision.lanes());
        let never_held = self.execution_counts.is_some_and(|execution_counts| execution_counts.always_had_lanes(at, 0));
        self.warp.registers.mask = if never_held { 0 } else { mask };
        if !never_held
            && !self
                .execution_counts
                .is_some_and(|execution_counts| execution_counts.always_had_lanes(at, mask.count_ones()))
        {
            (self.warp.registers.guard, self.warp.registers.guard_doubt) = (instruction.guard, guard.imprecision);
        }
    }

    fn condition(&self, instruction: &Instruction) -> PredicateValue {
        let guard = if instruction.depends_on_convergence() {
            PredicateValue { bits: 0, imprecision: Imprecision::uniform_offset(Taint::NONE) }
        } else {
            PredicateValue::exact(LaneMask::MAX)
        };
        std::iter::once(&instruction.guard)
            .chain(&instruction.tests)
            .fold(guard, |all, &predicate| all.and(self.warp.registers.truth(predicate)))
    }

    fn branch(&mut self, group: &mut DivergentLanes, at: ProgramPosition, instruction: &Instruction) {
        let (target, condition) = (self.program.target(at), self.condition(instruction));
        if instruction.action() == Action::Call && target.is_none() {
            // A callee that was not measured, such as `printf`, returns its result from R4 on.
            self.warp.registers.guard_doubt = Imprecision::NONE;
            let result = RegisterValue::all(0, Imprecision::unknown(Taint::uncomputed_at(at)));
            for index in 4..16 {
                self.warp.registers.set(Register::General(index), &result);
            }
            return;
        }
        self.warp.branch_taint |= condition.imprecision.taint;
        let is_plain_call = instruction.action() == Action::Call && !instruction.is_conditional();
        let fork = Fork { at, target, mask: group.mask, condition };
        let decision @ BranchDecision { taken, basis } = match &mut self.explorer {
            _ if is_plain_call => BranchDecision { taken: group.mask, basis: DecisionBasis::Known },
            Some(explorer) => explorer.decide(fork, instruction),
            None => self.flow.decide(fork),
        };
        let lane_taint = self.warp.lane_taint(at, group);
        if let Some(count_check) = &mut self.count_check {
            count_check.branched(fork, decision, lane_taint);
        }
        if basis == DecisionBasis::GuessedLanes {
            let region = target.map(|target| {
                self.regions.entry(at).or_insert_with(|| Rc::new(DivergentRegion::of(self.program, at, target))).clone()
            });
            self.warp.enter_region(fork, region);
        }
        if taken == 0 {
            return;
        }
        let mut moved = DivergentLanes { mask: taken, ..group.clone() };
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
            None => self.warp.retire(group, taken),
            Some(at) if taken == group.mask => *group = DivergentLanes { at, ..moved },
            Some(at) => {
                // Ending the straight run lets the scheduler choose between the two ways.
                let rest = DivergentLanes {
                    mask: group.mask & !taken,
                    ..std::mem::replace(group, DivergentLanes { at, ..moved })
                };
                self.warp.schedule(rest);
            }
        }
    }

    fn access(&mut self, instruction: &Instruction, at: ProgramPosition, lane_taint: Taint) {
        let Some(op) = instruction.shared_op() else { return };
        let mut loaded = Imprecision::unknown(Taint::LANE_DATA);
        if let Operand::Memory(operand) = instruction.source(0) {
            let access = AccessExecution::new(instruction, op, operand, &self.warp.registers);
            let trace = self.trace.of(AccessId(self.program.id(at)), op);
            if let Some(explorer) = &mut self.explorer {
                explorer.accessed(at, &access, trace, &self.warp.registers, lane_taint);
            } else {
                trace.lane_taint |= lane_taint;
                trace.path_taint |= self.warp.branch_taint;
                trace.guard_assumed |= self.warp.registers.guard_doubt.lanes() != 0;
                if access.record(trace, self.warp.registers.mask.count_ones(), self.source_shift) {
                    self.flow.discover();
                }
            }
            if let Some(count_check) = &mut self.count_check
                && lane_taint == Taint::NONE
                && let Some(request) = access.exact_lanes()
            {
                count_check.accessed(at, &request, op.bytes, op.kind == AccessKind::Store || op.kind.is_copy());
            }
            if let Some(log) = &mut self.log {
                match access.exact_lanes() {
                    Some(request) => log.accessed(op, request, lane_taint == Taint::NONE),
                    None => log.has_gaps = true,
                }
            }
            if op.kind == AccessKind::Load {
                loaded = self.warp.registers.loaded_from(&access.address).imprecision;
            }
        } else if let Some(explorer) = &mut self.explorer {
            self.trace.of(AccessId(self.program.id(at)), op);
            explorer.multiplied(at, instruction, &self.warp.registers);
        }
        if self.warp.registers.mask != 0 {
            self.warp.registers.load(instruction, loaded);
        }
    }
}
