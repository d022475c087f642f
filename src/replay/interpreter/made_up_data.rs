//! Made-up values for loads from global memory, so that addresses which data decides can be compared between a kernel
//! and its patched version.
//!
//! Only the dataflow mode uses them. Every load of one thread gives the same value. That is no realistic input, but a
//! change of layout has to be right for any input.

use super::registers::Registers;
use super::value::{Imprecision, RegisterValue};
use crate::profile::LANES;
use crate::sass::{Instruction, Operand};

/// The made-up numbers are below this, so that they are likely to be valid indexes.
const VALUE_LIMIT: u32 = 61;

/// A kind of value to fill global memory with. The kernel's element type is unknown, so callers try each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MadeUpData {
    /// Small non-negative integers.
    Integers,
    /// The integer -1 in every thread, which often marks a missing entry.
    MinusOne,
    /// Small whole numbers as floats.
    WholeFloats,
    /// Floats from 0 to below 1.
    Fractions,
}

impl MadeUpData {
    pub const ALL: [Self; 4] = [Self::Integers, Self::MinusOne, Self::WholeFloats, Self::Fractions];

    /// The bits that a thread loads. Neighbouring threads get different values, except with `MinusOne`.
    fn word(self, thread: u32) -> u32 {
        // The factor and the addend are arbitrary. They only scatter the threads' numbers.
        let number = (thread * 7 + 45) % VALUE_LIMIT;
        match self {
            Self::Integers => number,
            Self::MinusOne => u32::MAX,
            Self::WholeFloats => (number as f32).to_bits(),
            Self::Fractions => (number as f32 / VALUE_LIMIT as f32).to_bits(),
        }
    }

    /// Runs a load with made-up values. Returns false, and does nothing, unless the instruction loads at least a word
    /// from an address in one register.
    pub(super) fn load(self, instruction: &Instruction, warp: u32, registers: &mut Registers) -> bool {
        let [Operand::Register { register: address, .. }] = instruction.sources[..] else { return false };
        if instruction.bytes() < 4 {
            return false;
        }
        // Lanes that read one address get one value.
        let is_uniform = registers.get(address).is_uniform(registers.mask);
        let value = RegisterValue::from_fn(Imprecision::NONE, |lane| {
            self.word(if is_uniform { 0 } else { warp * LANES as u32 + lane as u32 })
        });
        for register in instruction.overwritten() {
            registers.set(register, &value);
        }
        true
    }
}
