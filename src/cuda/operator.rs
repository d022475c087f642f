//! C's binary operators on integers, with their spelling, precedence and evaluation.
//!
//! This is the one definition that index expressions, the syntax tree, terms and the formulas of fixes all use.

use strum::{Display, EnumString};

/// A binary operator of C. It parses from, and displays as, its symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, Display)]
pub enum Operator {
    #[strum(serialize = "*")]
    Multiply,
    #[strum(serialize = "/")]
    Divide,
    #[strum(serialize = "%")]
    Remainder,
    #[strum(serialize = "+")]
    Add,
    #[strum(serialize = "-")]
    Subtract,
    #[strum(serialize = "<<")]
    ShiftLeft,
    #[strum(serialize = ">>")]
    ShiftRight,
    #[strum(serialize = "<")]
    Less,
    #[strum(serialize = "<=")]
    LessOrEqual,
    #[strum(serialize = ">")]
    Greater,
    #[strum(serialize = ">=")]
    GreaterOrEqual,
    #[strum(serialize = "==")]
    Equal,
    #[strum(serialize = "!=")]
    NotEqual,
    #[strum(serialize = "&")]
    BitAnd,
    #[strum(serialize = "^")]
    BitXor,
    #[strum(serialize = "|")]
    BitOr,
    #[strum(serialize = "&&")]
    And,
    #[strum(serialize = "||")]
    Or,
}

/// How tightly an operator binds its operands, the loosest first. All levels associate to the left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equality,
    Relation,
    Shift,
    Sum,
    Product,
}

impl Operator {
    pub fn precedence(self) -> Precedence {
        match self {
            Self::Multiply | Self::Divide | Self::Remainder => Precedence::Product,
            Self::Add | Self::Subtract => Precedence::Sum,
            Self::ShiftLeft | Self::ShiftRight => Precedence::Shift,
            Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual => Precedence::Relation,
            Self::Equal | Self::NotEqual => Precedence::Equality,
            Self::BitAnd => Precedence::BitAnd,
            Self::BitXor => Precedence::BitXor,
            Self::BitOr => Precedence::BitOr,
            Self::And => Precedence::And,
            Self::Or => Precedence::Or,
        }
    }

    /// Whether the operator is a comparison, `&&` or `||`, whose result is 0 or 1.
    pub fn gives_truth_value(self) -> bool {
        matches!(self.precedence(), Precedence::Relation | Precedence::Equality | Precedence::And | Precedence::Or)
    }

    /// Applies the operator to signed 64-bit integers.
    ///
    /// Returns `None` for a division by zero, for arithmetic that overflows, and for a shift count outside `0..64`.
    /// Bits that a left shift pushes out are lost.
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::ShiftLeft => left.checked_shl(right.try_into().ok()?),
            Self::ShiftRight => left.checked_shr(right.try_into().ok()?),
            Self::Less => Some((left < right).into()),
            Self::LessOrEqual => Some((left <= right).into()),
            Self::Greater => Some((left > right).into()),
            Self::GreaterOrEqual => Some((left >= right).into()),
            Self::Equal => Some((left == right).into()),
            Self::NotEqual => Some((left != right).into()),
            Self::BitAnd => Some(left & right),
            Self::BitXor => Some(left ^ right),
            Self::BitOr => Some(left | right),
            Self::And => Some((left != 0 && right != 0).into()),
            Self::Or => Some((left != 0 || right != 0).into()),
        }
    }

    /// Like [`Self::apply`], but also returns `None` for a left shift that overflows and for any shift by 63.
    pub fn apply_exactly(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::ShiftLeft | Self::ShiftRight if !(0..63).contains(&right) => None,
            Self::ShiftLeft => left.checked_mul(1 << right),
            _ => self.apply(left, right),
        }
    }

    /// Applies the operator lane by lane in C's `unsigned` arithmetic, which wraps around.
    ///
    /// The layout search calls this very often, so the operator is matched once and not in each lane.
    ///
    /// # Panics
    ///
    /// If a divisor is zero.
    pub fn apply_unsigned<const N: usize>(self, left: [u32; N], right: [u32; N]) -> [u32; N] {
        fn by_lane<const N: usize>(left: [u32; N], right: [u32; N], apply: impl Fn(u32, u32) -> u32) -> [u32; N] {
            std::array::from_fn(|lane| apply(left[lane], right[lane]))
        }
        match self {
            Self::Multiply => by_lane(left, right, u32::wrapping_mul),
            Self::Divide => by_lane(left, right, |a, b| a / b),
            Self::Remainder => by_lane(left, right, |a, b| a % b),
            Self::Add => by_lane(left, right, u32::wrapping_add),
            Self::Subtract => by_lane(left, right, u32::wrapping_sub),
            Self::ShiftLeft => by_lane(left, right, u32::wrapping_shl),
            Self::ShiftRight => by_lane(left, right, u32::wrapping_shr),
            Self::BitAnd => by_lane(left, right, |a, b| a & b),
            Self::BitXor => by_lane(left, right, |a, b| a ^ b),
            Self::BitOr => by_lane(left, right, |a, b| a | b),
            Self::Less
            | Self::LessOrEqual
            | Self::Greater
            | Self::GreaterOrEqual
            | Self::Equal
            | Self::NotEqual
            | Self::And
            | Self::Or => by_lane(left, right, |a, b| (self.apply(a.into(), b.into()) == Some(1)).into()),
        }
    }
}
