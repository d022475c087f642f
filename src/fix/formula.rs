//! Arithmetic on the index of an element, which is how a layout says where each element goes.
//!
//! The layout search evaluates the same formula that a fix prints as C, so the fix that is shown is the one that was
//! tested.

use crate::cuda::{Operator, binary_to_c};
use crate::profile::LANES;

/// An integer expression in one variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formula {
    /// The variable: the index of an element, or the number of a row.
    Index,
    Constant(u32),
    Binary(Operator, Box<[Formula; 2]>),
    /// A formula in brackets that help a reader, though C needs none.
    Grouped(Box<Formula>),
}

impl Formula {
    /// The formula `self operator right`.
    pub fn with(self, operator: Operator, right: Self) -> Self {
        Self::Binary(operator, Box::new([self, right]))
    }

    /// The formula `self operator constant`. A factor or divisor of 1 and a shift by 0 are left out.
    pub fn with_constant(self, operator: Operator, constant: u32) -> Self {
        match (operator, constant) {
            (Operator::Multiply | Operator::Divide, 1) | (Operator::ShiftLeft | Operator::ShiftRight, 0) => self,
            _ => self.with(operator, Self::Constant(constant)),
        }
    }

    /// The number of the row that the index lies in, for rows of `row_length` elements.
    pub fn row_number(row_length: u32) -> Self {
        if row_length.is_power_of_two() {
            Self::Index.with_constant(Operator::ShiftRight, row_length.ilog2())
        } else {
            Self::Grouped(Box::new(Self::Index.with_constant(Operator::Divide, row_length)))
        }
    }

    /// The formula's value for each lane of a warp, in C's unsigned arithmetic.
    pub fn evaluate(&self, indexes: &[u32; LANES]) -> [u32; LANES] {
        match self {
            Self::Index => *indexes,
            Self::Constant(constant) => [*constant; LANES],
            Self::Grouped(inner) => inner.evaluate(indexes),
            Self::Binary(operator, sides) => {
                operator.apply_unsigned(sides[0].evaluate(indexes), sides[1].evaluate(indexes))
            }
        }
    }

    /// The formula as a C expression, in which the variable `index` holds the index.
    pub fn to_c(&self, index: &str) -> String {
        match self {
            Self::Index => index.to_owned(),
            Self::Constant(constant) => constant.to_string(),
            Self::Grouped(inner) => format!("({})", inner.to_c(index)),
            Self::Binary(operator, sides) => binary_to_c(&sides[0].to_c(index), *operator, &sides[1].to_c(index)),
        }
    }
}
