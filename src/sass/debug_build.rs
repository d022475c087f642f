//! Tells from a kernel's code whether it was compiled for debugging. The times of such a build say nothing of a release
//! build, so it gets no estimate.

use super::{Action, Instruction, Listing, Operand};
use crate::profile::{Launch, Offset};

/// This many of a kernel's first instructions are searched for signs of a debug build.
const SEARCHED_INSTRUCTIONS: usize = 64;
/// A debug build has at least this many moves of a register to itself among those instructions.
const LEAST_SELF_MOVES: usize = 3;
/// A debug build makes a warp wait this many cycles, the most that can be encoded, after nearly every instruction.
const DEBUG_STALL: u8 = 15;

/// Tells whether a kernel was compiled with `-G`, which leaves moves of a register to itself all over the code. An
/// optimised build has some too, where it makes generic pointers, but it does not stall after them.
pub fn is_debug_build(launch: &Launch) -> bool {
    let Some(kernel) = launch.executions.first() else { return false };
    let listing = Listing::new(&kernel.function.code, launch.arch);
    let is_left_by_debug_build = |&offset: &Offset| {
        // SASS that was read as text has no stall counts.
        listing.at(offset).is_some_and(|instruction| is_self_move(&instruction))
            && listing.scheduled(offset).is_none_or(|(_, schedule)| schedule.stall == DEBUG_STALL)
    };
    (0..SEARCHED_INSTRUCTIONS).map(Offset::of_index).filter(is_left_by_debug_build).count() >= LEAST_SELF_MOVES
}

fn is_self_move(instruction: &Instruction) -> bool {
    let Some(&register) = instruction.destinations.first() else { return false };
    instruction.action() == Action::Move && instruction.source(0) == Operand::Register { register, negated: false }
}
