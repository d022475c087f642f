//! The ways to make a swizzle's key, which is the number that a column is XORed with, from the number of its row.
//! `swizzle`, `unpad` and `pitch_swizzle` share them.

use schemars::JsonSchema;
use serde::Serialize;

use crate::cuda::Operator;
use crate::fix::formula::Formula;

/// How a swizzle makes its key of a row's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Key")]
pub enum SwizzleKey {
    /// Its low bits, as in the textbook.
    Low,
    /// Its low bits XOR the next ones, for strides that go on doubling.
    Folded,
    /// Its lowest bit in every place, for the butterflies of an FFT or a bitonic sort.
    Repeated,
}

impl SwizzleKey {
    /// The formula of a key with `bits` bits, scaled so that `chunk` neighbouring elements stay together.
    ///
    /// The formula's index advances by `row` from one row to the next. So `row` is the length of a row for a flat
    /// index, and 1 for an index that is already a row's number.
    pub fn formula(self, row: u32, chunk: u32, bits: u32) -> Formula {
        let (row_number, mask) = (Formula::row_number(row), (1 << bits) - 1);
        let masked_and_scaled = |number: Formula| {
            number.with_constant(Operator::BitAnd, mask).with_constant(Operator::ShiftLeft, chunk.ilog2())
        };
        match self {
            Self::Low => masked_and_scaled(row_number),
            Self::Folded => masked_and_scaled(row_number.with(Operator::BitXor, Formula::row_number(row << bits))),
            Self::Repeated => {
                row_number.with_constant(Operator::BitAnd, 1).with_constant(Operator::Multiply, mask * chunk)
            }
        }
    }

    /// How many of the low bits of a row's number a key of `bits` bits depends on.
    pub(super) fn row_bits(self, bits: u32) -> u32 {
        match self {
            Self::Low => bits,
            Self::Folded => 2 * bits,
            Self::Repeated => 1,
        }
    }
}
