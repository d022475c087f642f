//! Values for loads from global memory, so that addresses which data decides can be compared between two kernels.
//!
//! Every load of a thread gives the same value. That makes no real input, but a layout is right for any input.

use super::registers::Registers;
use super::value::{Imprecision, RegisterValue};
use crate::profile::LANES;
use crate::sass::{Instruction, Operand};

/// The values are below this, and so are likely to be valid indexes.
const RANGE: u32 = 61;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MadeUpData {
    Integers,
    MinusOne,
    WholeFloats,
    /// From 0 to below 1.
    Fractions,
}

impl MadeUpData {
    pub const ALL: [Self; 4] = [Self::Integers, Self::MinusOne, Self::WholeFloats, Self::Fractions];

    fn word(self, thread: u32) -> u32 {
        let number = (thread * 7 + 45) % RANGE;
        match self {
            Self::Integers => number,
            Self::MinusOne => u32::MAX,
            Self::WholeFloats => (number as f32).to_bits(),
            Self::Fractions => (number as f32 / RANGE as f32).to_bits(),
        }
    }

    /// Runs a load. False if the instruction is none, or loads less than a word.
    pub(super) fn load(self, instruction: &Instruction, warp: u32, registers: &mut Registers) -> bool {
        let ([Operand::Register { register, .. }], 4..) = (&instruction.sources[..], instruction.bytes()) else {
            return false;
        };
        // Lanes that read one address get one value.
        let is_uniform = registers.get(*register).is_uniform(registers.mask);
        let value = RegisterValue::from_fn(Imprecision::NONE, |lane| {
            self.word(if is_uniform { 0 } else { warp * LANES as u32 + lane as u32 })
        });
        for register in instruction.overwritten() {
            registers.set(register, &value);
        }
        true
    }
}
