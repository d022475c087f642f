//! The code whose lanes a branch picks, up to where they meet again.

use super::program::{Program, ProgramPosition};
use crate::sass::{Action, Predicate, Register};

pub struct DivergentRegion {
    pub start: ProgramPosition,
    /// Where the lanes meet.
    pub end: ProgramPosition,
    /// What it may overwrite. The lanes cannot disagree on a uniform register.
    pub registers: Vec<Register>,
    pub predicates: Vec<Predicate>,
}

impl DivergentRegion {
    pub fn of(program: &Program<'_>, branch: ProgramPosition, target: ProgramPosition) -> Self {
        let end = if target <= branch { branch + 1 } else { reconvergence_point(program, branch, target) };
        // A branch out of a loop also decides how often the code before it runs.
        let loop_heads = (branch..end).filter(|&at| action(program, at) == Some(Action::Branch));
        let start = loop_heads.filter_map(|at| program.target(at)).fold(branch + 1, ProgramPosition::min);

        let (mut registers, mut predicates) = (Vec::new(), Vec::new());
        for instruction in (start..end).filter_map(|at| program.instruction(at)) {
            for register in instruction.overwritten() {
                if matches!(register, Register::General(_)) && !registers.contains(&register) {
                    registers.push(register);
                }
            }
            for &predicate in &instruction.sets {
                if !predicate.uniform && !predicates.contains(&predicate) {
                    predicates.push(predicate);
                }
            }
        }
        Self { start, end, registers, predicates }
    }

    pub fn contains(&self, position: ProgramPosition) -> bool {
        (self.start..self.end).contains(&position)
    }
}

fn action(program: &Program<'_>, position: ProgramPosition) -> Option<Action> {
    Some(program.instruction(position)?.action())
}

/// The first place from the target on that no branch in between jumps over.
fn reconvergence_point(program: &Program<'_>, branch: ProgramPosition, target: ProgramPosition) -> ProgramPosition {
    let mut end = target;
    let mut at = branch + 1;
    while at < end {
        if action(program, at) == Some(Action::Branch) {
            end = program.target(at).map_or(end, |further| further.max(end));
        }
        at += 1;
    }
    end
}
