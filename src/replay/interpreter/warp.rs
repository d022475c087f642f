//! The state of one warp: its registers, and where each of its lanes is.

use std::rc::Rc;

use arrayvec::ArrayVec;

use super::branching::Fork;
use super::divergent_region::Region;
use super::environment::Environment;
use super::program::{Position, Program};
use super::registers::Registers;
use super::taint::Origins;
use super::value::{Doubt, Truth};
use crate::gpu::banks::{Mask, first_lanes};
use crate::profile::LANES;
use crate::sass::{Action, Instruction, Operand};

const BARRIERS: usize = 16;

/// Lanes that are at one instruction.
#[derive(Clone)]
pub struct Group {
    pub at: Position,
    pub mask: Mask,
    pub returns: ArrayVec<Position, 8>,
}

/// Lanes that may or may not be in a region.
#[derive(Clone)]
struct Uncertain {
    region: Rc<Region>,
    lanes: Mask,
    origins: Origins,
}

#[derive(Clone)]
pub struct Warp {
    pub registers: Registers,
    groups: Vec<Group>,
    /// The lanes that each convergence barrier waits for.
    pub barriers: [Mask; BARRIERS],
    /// What the unknown branches so far depended on.
    pub branch_origins: Origins,
    /// The same of those after which some lanes may have exited.
    exit_origins: Origins,
    uncertain: Vec<Uncertain>,
}

impl Warp {
    pub fn new() -> Self {
        Self {
            registers: Registers::new(),
            groups: Vec::new(),
            barriers: [0; BARRIERS],
            branch_origins: Origins::NONE,
            exit_origins: Origins::NONE,
            uncertain: Vec::new(),
        }
    }

    pub fn start(&mut self, environment: &Environment<'_>) {
        let threads = environment.kernel.block.count() as u32;
        self.registers.forget();
        self.registers.alive = first_lanes(threads - environment.warp * LANES as u32);
        self.groups = vec![Group { at: 0, mask: self.registers.alive, returns: ArrayVec::new() }];
        self.barriers = [0; BARRIERS];
        (self.branch_origins, self.exit_origins) = (Origins::NONE, Origins::NONE);
        self.uncertain.clear();
    }

    pub fn is_running(&self) -> bool {
        !self.groups.is_empty()
    }

    pub fn schedule(&mut self, group: Group) {
        match self.groups.iter_mut().find(|other| other.at == group.at && other.returns.last() == group.returns.last())
        {
            Some(other) => other.mask |= group.mask,
            None => self.groups.extend((group.mask != 0).then_some(group)),
        }
    }

    /// The group at the lowest address runs first, which brings diverged lanes together again.
    pub fn next_group(&mut self, program: &Program<'_>) -> Option<Group> {
        let turn = |&n: &usize| (self.waits(&self.groups[n], program), self.groups[n].at);
        let first = (0..self.groups.len()).min_by_key(turn)?;
        Some(self.groups.swap_remove(first))
    }

    pub fn next_waiting_after(&self, position: Position) -> Option<Position> {
        self.groups.iter().map(|group| group.at).filter(|&at| at > position).min()
    }

    pub fn waits(&self, group: &Group, program: &Program<'_>) -> bool {
        let instruction = program.instruction(group.at);
        let barrier = instruction.filter(|instruction| instruction.action() == Action::Converge).and_then(barrier);
        barrier.is_some_and(|barrier| self.barriers[barrier] & self.registers.alive & !group.mask != 0)
    }

    pub fn retire(&mut self, group: &mut Group, lanes: Mask) {
        group.mask &= !lanes;
        self.registers.alive &= !lanes;
    }

    /// What it depends on whether the group's lanes are here.
    pub fn lane_origins(&self, at: Position, group: &Group) -> Origins {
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

    /// An exit has no region.
    pub fn enter_region(&mut self, fork: Fork, region: Option<Rc<Region>>) {
        let origins = fork.condition.doubt.origins;
        let Some(region) = region else { return self.exit_origins |= origins };
        match self.uncertain.iter_mut().find(|uncertain| Rc::ptr_eq(&uncertain.region, &region)) {
            Some(uncertain) => {
                (uncertain.lanes, uncertain.origins) = (uncertain.lanes | fork.mask, uncertain.origins | origins)
            }
            None => self.uncertain.push(Uncertain { region, lanes: fork.mask, origins }),
        }
    }

    /// Whatever a region may have written depends on what picked its lanes. Unless that is data, the guess
    /// stands outside an audit: it is what some arguments would give.
    pub fn leave_regions(&mut self, at: Position, is_audited: bool) {
        let registers = &mut self.registers;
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
}

pub fn barrier(instruction: &Instruction) -> Option<usize> {
    instruction.sources.iter().find_map(|source| match source {
        Operand::Barrier(barrier) => Some(usize::from(*barrier) % BARRIERS),
        _ => None,
    })
}
