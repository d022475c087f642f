//! Finds the range of code whose lanes a branch picks, and what that code may overwrite, by scanning the listing.
//!
//! This relies on the order in which the compiler lays code out, as the interpreter's scheduler does. `execution` asks
//! for a region when it has to guess which lanes take a branch, and `warp` makes the region's results unknown when the
//! lanes leave it.

use crate::replay::interpreter::program::{Program, ProgramPosition};
use crate::sass::{Action, Predicate, Register};

/// The code from a branch, or from the head of its loop, up to its reconvergence point.
pub struct DivergentRegion {
    /// The first position of the region.
    pub start: ProgramPosition,
    /// The reconvergence point, which is the first position after the region.
    pub end: ProgramPosition,
    /// The general registers that the region may overwrite. Lanes cannot disagree on a uniform register.
    pub registers: Vec<Register>,
    /// The predicates that the region may overwrite, again without the uniform ones.
    pub predicates: Vec<Predicate>,
}

impl DivergentRegion {
    /// The region of the branch at `branch`, which jumps to `target`.
    pub fn of(program: &Program<'_>, branch: ProgramPosition, target: ProgramPosition) -> Self {
        let end = if target <= branch { branch + 1 } else { reconvergence_point(program, branch, target) };
        // A branch that closes or leaves a loop also decides how often the code before it runs, so the region starts at
        // the earliest target of any branch within it.
        let branches = (branch..end).filter(|&position| action(program, position) == Some(Action::Branch));
        let start = branches.filter_map(|position| program.target(position)).fold(branch + 1, ProgramPosition::min);

        let (mut registers, mut predicates) = (Vec::new(), Vec::new());
        for instruction in (start..end).filter_map(|position| program.instruction(position)) {
            for register in instruction.overwritten() {
                if matches!(register, Register::General(_)) && !registers.contains(&register) {
                    registers.push(register);
                }
            }
            for &predicate in &instruction.written_predicates {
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

/// The reconvergence point of a forward branch: the first position, at or after its target, that no branch in between
/// jumps over.
fn reconvergence_point(program: &Program<'_>, branch: ProgramPosition, target: ProgramPosition) -> ProgramPosition {
    let mut end = target;
    let mut position = branch + 1;
    while position < end {
        if action(program, position) == Some(Action::Branch)
            && let Some(further) = program.target(position)
        {
            end = end.max(further);
        }
        position += 1;
    }
    end
}
