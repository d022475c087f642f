//! Arithmetic on an index. The search evaluates the same formula that a fix prints as C.

use crate::profile::LANES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formula {
    Index,
    Constant(u32),
    Binary(FormulaOperator, Box<[Formula; 2]>),
    /// In brackets that help a reader, though C needs none.
    Grouped(Box<Formula>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormulaOperator {
    Multiply,
    Divide,
    Remainder,
    Add,
    ShiftLeft,
    ShiftRight,
    And,
    Xor,
}

/// How tightly C binds an expression, the loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Bits,
    Sum,
    Product,
    Atom,
}

impl Formula {
    pub fn with(self, operator: FormulaOperator, right: Self) -> Self {
        Self::Binary(operator, Box::new([self, right]))
    }

    /// Leaves out a step that changes nothing.
    pub fn with_constant(self, operator: FormulaOperator, constant: u32) -> Self {
        match (operator, constant) {
            (FormulaOperator::Multiply | FormulaOperator::Divide, 1)
            | (FormulaOperator::ShiftLeft | FormulaOperator::ShiftRight, 0) => self,
            _ => self.with(operator, Self::Constant(constant)),
        }
    }

    /// The number of the row that the index lies in.
    pub fn row_number(row_length: u32) -> Self {
        if row_length.is_power_of_two() {
            Self::Index.with_constant(FormulaOperator::ShiftRight, row_length.ilog2())
        } else {
            Self::Grouped(Box::new(Self::Index.with_constant(FormulaOperator::Divide, row_length)))
        }
    }

    /// For a whole warp at once, in C's unsigned arithmetic.
    pub fn evaluate(&self, indexes: &[u32; LANES]) -> [u32; LANES] {
        match self {
            Self::Index => *indexes,
            Self::Constant(constant) => [*constant; LANES],
            Self::Grouped(inner) => inner.evaluate(indexes),
            Self::Binary(operator, sides) => operator.apply(sides[0].evaluate(indexes), sides[1].evaluate(indexes)),
        }
    }

    pub fn to_c(&self, index: &str) -> String {
        match self {
            Self::Index => index.to_owned(),
            Self::Constant(constant) => constant.to_string(),
            Self::Grouped(inner) => format!("({})", inner.to_c(index)),
            Self::Binary(operator, sides) => {
                // Few readers know how C ranks its bit operators, so their operands always get brackets.
                let (left, right) = match operator.precedence() {
                    Precedence::Sum => (Precedence::Sum, Precedence::Product),
                    Precedence::Product => (Precedence::Product, Precedence::Atom),
                    Precedence::Bits | Precedence::Atom => (Precedence::Atom, Precedence::Atom),
                };
                format!("{} {} {}", sides[0].operand(index, left), operator.symbol(), sides[1].operand(index, right))
            }
        }
    }

    /// In brackets if it binds more loosely than `needed`.
    fn operand(&self, index: &str, needed: Precedence) -> String {
        match self {
            Self::Binary(operator, _) if operator.precedence() < needed => format!("({})", self.to_c(index)),
            _ => self.to_c(index),
        }
    }
}

impl FormulaOperator {
    fn apply(self, left: [u32; LANES], right: [u32; LANES]) -> [u32; LANES] {
        fn each(left: [u32; LANES], right: [u32; LANES], apply: impl Fn(u32, u32) -> u32) -> [u32; LANES] {
            std::array::from_fn(|lane| apply(left[lane], right[lane]))
        }
        match self {
            Self::Multiply => each(left, right, u32::wrapping_mul),
            Self::Divide => each(left, right, |a, b| a / b),
            Self::Remainder => each(left, right, |a, b| a % b),
            Self::Add => each(left, right, u32::wrapping_add),
            Self::ShiftLeft => each(left, right, u32::wrapping_shl),
            Self::ShiftRight => each(left, right, u32::wrapping_shr),
            Self::And => each(left, right, |a, b| a & b),
            Self::Xor => each(left, right, |a, b| a ^ b),
        }
    }

    fn symbol(self) -> &'static str {
        match self {
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Add => "+",
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::And => "&",
            Self::Xor => "^",
        }
    }

    fn precedence(self) -> Precedence {
        match self {
            Self::Multiply | Self::Divide | Self::Remainder => Precedence::Product,
            Self::Add => Precedence::Sum,
            Self::ShiftLeft | Self::ShiftRight | Self::And | Self::Xor => Precedence::Bits,
        }
    }
}
