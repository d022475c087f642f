//! Single-precision float arithmetic and conversions.
//!
//! Floats matter for addresses because the compiler divides integers through a float reciprocal, and because some
//! kernels compute an index in floats. Each operation is done in `f64` and then rounded as the instruction says.

use std::cmp::Ordering;

use super::compare::set_combined;
use super::operation::{LongValue, Operation};
use crate::replay::interpreter::value::{PredicateValue, RegisterValue, ballot, imprecision_of};
use crate::sass::Modifier;

/// The sign bit of a float.
const SIGN: u32 = 1 << 31;

/// Reads a float source, with its `|x|` and its negation applied.
pub fn source(operation: &Operation<'_>, position: usize) -> RegisterValue {
    let value = operation.source(position);
    let kept_bits = if operation.instruction.absolute[position] { !SIGN } else { u32::MAX };
    let flipped_bits = if operation.is_negated(position) { SIGN } else { 0 };
    if kept_bits == u32::MAX && flipped_bits == 0 {
        return value;
    }
    RegisterValue::from_fn(imprecision_of(&[&value], operation.mask), |lane| {
        value.lanes[lane] & kept_bits ^ flipped_bits
    })
}

/// The float whose bits a lane holds.
fn number(value: &RegisterValue, lane: usize) -> f64 {
    f32::from_bits(value.lanes[lane]).into()
}

/// The bits of the float that `exact` becomes under the instruction's rounding mode and saturation.
fn rounded_bits(operation: &Operation<'_>, exact: f64) -> u32 {
    let nearest = exact as f32;
    let (is_above, is_below) = (f64::from(nearest) > exact, f64::from(nearest) < exact);
    let result = match operation.instruction.first_modifier_of(&[Modifier::Rm, Modifier::Rp, Modifier::Rz]) {
        Some(Modifier::Rm) if is_above => nearest.next_down(),
        Some(Modifier::Rp) if is_below => nearest.next_up(),
        Some(Modifier::Rz) if is_above && exact > 0.0 => nearest.next_down(),
        Some(Modifier::Rz) if is_below && exact < 0.0 => nearest.next_up(),
        _ => nearest,
    };
    let result = if operation.has(Modifier::Sat) { result.clamp(0.0, 1.0) } else { result };
    result.to_bits()
}

/// Rounds to a whole number in the direction that the instruction names, or else to the nearest even one.
fn round_to_whole(operation: &Operation<'_>, number: f64) -> f64 {
    match operation.instruction.first_modifier_of(&[Modifier::Floor, Modifier::Ceil, Modifier::Trunc]) {
        Some(Modifier::Floor) => number.floor(),
        Some(Modifier::Ceil) => number.ceil(),
        Some(_) => number.trunc(),
        None => number.round_ties_even(),
    }
}

/// Sets the result to a function of the first `N` float sources.
fn map<const N: usize>(operation: &mut Operation<'_>, function: impl Fn(&Operation<'_>, [f64; N]) -> f64) {
    let inputs: [RegisterValue; N] = std::array::from_fn(|position| source(operation, position));
    let result = RegisterValue::from_fn(imprecision_of(&inputs.each_ref(), operation.mask), |lane| {
        rounded_bits(operation, function(operation, inputs.each_ref().map(|input| number(input, lane))))
    });
    operation.set(&result);
}

/// `FADD`: `a + b`.
pub fn add(operation: &mut Operation<'_>) {
    map(operation, |_, [a, b]| a + b);
}

/// `FMUL`: `a * b`.
pub fn multiply(operation: &mut Operation<'_>) {
    map(operation, |_, [a, b]| a * b);
}

/// `FFMA`: `a * b + c`.
pub fn multiply_add(operation: &mut Operation<'_>) {
    map(operation, |_, [a, b, c]| a * b + c);
}

/// `FRND`: rounds to a whole number, which stays a float.
pub fn round(operation: &mut Operation<'_>) {
    map(operation, |operation, [a]| round_to_whole(operation, a));
}

/// `MUFU.RCP`. The hardware's result may differ in the last bit, which the compiler's divisions allow for.
pub fn reciprocal(operation: &mut Operation<'_>) {
    map(operation, |_, [a]| a.recip());
}

/// `FMNMX`: the minimum if the predicate holds, and otherwise the maximum. All lanes must agree on the predicate.
pub fn min_max(operation: &mut Operation<'_>) {
    match operation.test(0).as_value().constant(operation.mask) {
        Some(0) => map(operation, |_, [a, b]| a.max(b)),
        Some(_) => map(operation, |_, [a, b]| a.min(b)),
        None => operation.give_up(),
    }
}

/// `FSETP`: compares two floats. The relations that end in `U` also hold if either is NaN.
pub fn compare(operation: &mut Operation<'_>) {
    use Modifier::{Eq, Equ, Ge, Geu, Gt, Gtu, Le, Leu, Lt, Ltu, Nan, Ne, Neu, Num, T};
    let (a, b) = (source(operation, 0), source(operation, 1));
    let wanted = |modifiers: &[Modifier]| operation.instruction.first_modifier_of(modifiers).is_some();
    let holds_if_less = wanted(&[Lt, Le, Ne, Ltu, Leu, Neu, Num, T]);
    let holds_if_equal = wanted(&[Eq, Le, Ge, Equ, Leu, Geu, Num, T]);
    let holds_if_greater = wanted(&[Gt, Ge, Ne, Gtu, Geu, Neu, Num, T]);
    let holds_if_unordered = wanted(&[Nan, Ltu, Equ, Leu, Gtu, Neu, Geu, T]);
    let bits = ballot(|lane| match number(&a, lane).partial_cmp(&number(&b, lane)) {
        Some(Ordering::Less) => holds_if_less,
        Some(Ordering::Equal) => holds_if_equal,
        Some(Ordering::Greater) => holds_if_greater,
        None => holds_if_unordered,
    });
    set_combined(operation, PredicateValue { bits, imprecision: imprecision_of(&[&a, &b], operation.mask) });
}

/// The width in bits of the integer that a conversion reads or writes.
fn integer_bits(operation: &Operation<'_>) -> u32 {
    match operation.instruction.first_modifier_of(&[Modifier::B8, Modifier::B16, Modifier::B64]) {
        Some(Modifier::B8) => 8,
        Some(Modifier::B16) => 16,
        Some(_) => 64,
        None => 32,
    }
}

/// `I2F`: converts an integer to a float.
pub fn from_integer(operation: &mut Operation<'_>) {
    let (bits, is_unsigned) = (integer_bits(operation), operation.has(Modifier::U32));
    let integer = if bits == 64 {
        operation.long(0)
    } else {
        LongValue { low: operation.source(0), high: RegisterValue::exact(0) }
    };
    let result = RegisterValue::from_fn(imprecision_of(&[&integer.low, &integer.high], operation.mask), |lane| {
        let (top, unused_bits) = (integer.lane(lane) << (64 - bits), 64 - bits);
        rounded_bits(
            operation,
            if is_unsigned { (top >> unused_bits) as f64 } else { (top as i64 >> unused_bits) as f64 },
        )
    });
    operation.set(&result);
}

/// `F2I`: converts a float to an integer, saturating at the ends of the integer's range.
pub fn to_integer(operation: &mut Operation<'_>) {
    let bits = integer_bits(operation);
    let least: i128 = if operation.has(Modifier::U32) { 0 } else { -(1 << (bits - 1)) };
    let float = source(operation, 0);
    let integer =
        |lane| (round_to_whole(operation, number(&float, lane)) as i128).clamp(least, least + (1 << bits) - 1);
    let imprecision = imprecision_of(&[&float], operation.mask);
    let low = RegisterValue::from_fn(imprecision, |lane| integer(lane) as u32);
    let high = RegisterValue::from_fn(imprecision, |lane| (integer(lane) >> 32) as u32);
    operation.set_long(&LongValue { low, high });
}
