//! The state of one warp: its registers, and where each of its lanes is.

use std::rc::Rc;

use arrayvec::ArrayVec;

use super::branching::Fork;
use super::divergent_region::DivergentRegion;
use super::environment::Environment;
use super::program::{Program, ProgramPosition};
use super::registers::Registers;
use super::taint::Taint;
use super::value::{Imprecision, PredicateValue};
use crate::gpu::banks::{LaneMask, first_lanes};
use crate::profile::LANES;
use crate::sass::{Action, Instruction, Operand};

const BARRIERS: usize = 16;

/// Lanes that are at one instruction.
#[derive(Clone)]
pub struct DivergentLanes {
    pub at: ProgramPosition,
    pub mask: LaneMask,
    pub returns: ArrayVec<ProgramPosition, 8>,
}

/// Lanes that may or may not be in a region.
#[derive(Clone)]
struct UncertainLanes {
    region: Rc<DivergentRegion>,
    lanes: LaneMask,
    taint: Taint,
}

#[derive(Clone)]
pub struct Warp {
    pub registers: Registers,
    groups: Vec<DivergentLanes>,
    /// The lanes that each convergence barrier waits for.
    pub barriers: [LaneMask; BARRIERS],
    /// What the unknown branches so far depended on.
    pub branch_taint: Taint,
    /// The same of those after which some lanes may have exited.
    exit_taint: Taint,
    uncertain: Vec<UncertainLanes>,
}

impl Warp {
    pub fn new() -> Self {
        Self {
            registers: Registers::new(),
            groups: Vec::new(),
            barriers: [0; BARRIERS],
            branch_taint: Taint::NONE,
            exit_taint: Taint::NONE,
            uncertain: Vec::new(),
        }
    }

    pub fn start(&mut self, environment: &Environment<'_>) {
        let threads = environment.kernel.block.count() as u32;
        self.registers.forget();
        self.registers.alive = first_lanes(threads - environment.warp * LANES as u32);
        self.groups = vec![DivergentLanes { at: 0, mask: self.registers.alive, returns: ArrayVec::new() }];
        self.barriers = [0; BARRIERS];
        (self.branch_taint, self.exit_taint) = (Taint::NONE, Taint::NONE);
        self.uncertain.clear();
    }

    pub fn is_running(&self) -> bool {
        !self.groups.is_empty()
    }

    pub fn schedule(&mut self, group: DivergentLanes) {
        match self.groups.iter_mut().find(|other| other.at == group.at && other.returns.last() == group.returns.last())
        {
            Some(other) => other.mask |= group.mask,
            None => self.groups.extend((group.mask != 0).then_some(group)),
        }
    }

    /// The group at the lowest address runs first, which brings diverged lanes together again.
    pub fn next_group(&mut self, program: &Program<'_>) -> Option<DivergentLanes> {
        let turn = |&n: &usize| (self.waits(&self.groups[n], program), self.groups[n].at);
        let first = (0..self.groups.len()).min_by_key(turn)?;
        Some(self.groups.swap_remove(first))
    }

    pub fn next_waiting_after(&self, position: ProgramPosition) -> Option<ProgramPosition> {
        self.groups.iter().map(|group| group.at).filter(|&at| at > position).min()
    }

    pub fn waits(&self, group: &DivergentLanes, program: &Program<'_>) -> bool {
        let instruction = program.instruction(group.at);
        let barrier = instruction.filter(|instruction| instruction.action() == Action::Converge).and_then(barrier);
        barrier.is_some_and(|barrier| self.barriers[barrier] & self.registers.alive & !group.mask != 0)
    }

    pub fn retire(&mut self, group: &mut DivergentLanes, lanes: LaneMask) {
        group.mask &= !lanes;
        self.registers.alive &= !lanes;
    }

    /// What it depends on whether the group's lanes are here.
    pub fn lane_taint(&self, at: ProgramPosition, group: &DivergentLanes) -> Taint {
        let mut taint = self.exit_taint;
        for uncertain in &self.uncertain {
            let is_inside =
                uncertain.region.contains(at) || group.returns.iter().any(|&next| uncertain.region.contains(next - 1));
            if is_inside && uncertain.lanes & group.mask != 0 {
                taint |= uncertain.taint;
            }
        }
        taint
    }

    /// An exit has no region.
    pub fn enter_region(&mut self, fork: Fork, region: Option<Rc<DivergentRegion>>) {
        let taint = fork.condition.imprecision.taint;
        let Some(region) = region else { return self.exit_taint |= taint };
        match self.uncertain.iter_mut().find(|uncertain| Rc::ptr_eq(&uncertain.region, &region)) {
            Some(uncertain) => {
                (uncertain.lanes, uncertain.taint) = (uncertain.lanes | fork.mask, uncertain.taint | taint)
            }
            None => self.uncertain.push(UncertainLanes { region, lanes: fork.mask, taint }),
        }
    }

    /// Whatever a region may have written depends on what picked its lanes. Unless that is data, the guess
    /// stands outside an audit: it is what some arguments would give.
    pub fn leave_regions(&mut self, at: ProgramPosition, is_audited: bool) {
        let registers = &mut self.registers;
        self.uncertain.retain_mut(|UncertainLanes { region, lanes, taint }| {
            if region.end != at || *lanes & registers.mask == 0 {
                return true;
            }
            if is_audited || taint.include(Taint::LANE_DATA) {
                let imprecision = Imprecision::unknown(*taint);
                registers.guard_doubt = Imprecision::NONE;
                for &register in &region.registers {
                    registers.set_unknown(register, imprecision);
                }
                for &predicate in &region.predicates {
                    registers.set_truth(predicate, PredicateValue { bits: 0, imprecision });
                }
            }
            *lanes &= !registers.mask & registers.alive;
            *lanes != 0
        });
    }
}

pub fn barrier(instruction: &Instruction) -> Option<usize> {
    instruction.sources.iter().find_map(|source| match source {
        Operand::Barrier(barrier) => Some(usize::from(*barrier) % BARRIERS),
        _ => None,
    })
}
