//! Single-precision arithmetic, through which the compiler divides integers and some kernels compute an index.

use super::compare::set_combined;
use super::operation::{LongValue, Operation};
use crate::replay::interpreter::value::{PredicateValue, RegisterValue, ballot, imprecision_of};
use crate::sass::Modifier;

const SIGN: u32 = 1 << 31;

/// A source with its sign and its absolute value applied.
pub fn source(operation: &Operation<'_>, position: usize) -> RegisterValue {
    let value = operation.source(position);
    let kept = if operation.instruction.absolute[position] { !SIGN } else { u32::MAX };
    let flipped = if operation.is_negated(position) { SIGN } else { 0 };
    if kept == u32::MAX && flipped == 0 {
        return value;
    }
    RegisterValue::from_fn(imprecision_of(&[&value], operation.mask), |lane| value.lanes[lane] & kept ^ flipped)
}

fn number(value: &RegisterValue, lane: usize) -> f64 {
    f32::from_bits(value.lanes[lane]).into()
}

/// The bits of the float that the instruction's mode makes of `exact`.
fn rounded(operation: &Operation<'_>, exact: f64) -> u32 {
    let nearest = exact as f32;
    let (is_above, is_below) = (f64::from(nearest) > exact, f64::from(nearest) < exact);
    let result = match operation.instruction.which(&[Modifier::Rm, Modifier::Rp, Modifier::Rz]) {
        Some(Modifier::Rm) if is_above => nearest.next_down(),
        Some(Modifier::Rp) if is_below => nearest.next_up(),
        Some(Modifier::Rz) if is_above && exact > 0.0 => nearest.next_down(),
        Some(Modifier::Rz) if is_below && exact < 0.0 => nearest.next_up(),
        _ => nearest,
    };
    if operation.has(Modifier::Sat) { result.clamp(0.0, 1.0) } else { result }.to_bits()
}

fn whole(operation: &Operation<'_>, number: f64) -> f64 {
    match operation.instruction.which(&[Modifier::Floor, Modifier::Ceil, Modifier::Trunc]) {
        Some(Modifier::Floor) => number.floor(),
        Some(Modifier::Ceil) => number.ceil(),
        Some(_) => number.trunc(),
        None => number.round_ties_even(),
    }
}

fn map<const N: usize>(operation: &mut Operation<'_>, function: impl Fn(&Operation<'_>, [f64; N]) -> f64) {
    let inputs: [RegisterValue; N] = std::array::from_fn(|position| source(operation, position));
    let result = RegisterValue::from_fn(imprecision_of(&inputs.each_ref(), operation.mask), |lane| {
        rounded(operation, function(operation, inputs.each_ref().map(|input| number(input, lane))))
    });
    operation.set(&result);
}

pub fn add(operation: &mut Operation<'_>) {
    map(operation, |_, [a, b]| a + b);
}

pub fn multiply(operation: &mut Operation<'_>) {
    map(operation, |_, [a, b]| a * b);
}

pub fn multiply_add(operation: &mut Operation<'_>) {
    map(operation, |_, [a, b, c]| a * b + c);
}

pub fn round(operation: &mut Operation<'_>) {
    map(operation, |operation, [a]| whole(operation, a));
}

/// The hardware's may be off in the last bit, which the compiler's divisions allow for.
pub fn reciprocal(operation: &mut Operation<'_>) {
    map(operation, |_, [a]| a.recip());
}

pub fn min_max(operation: &mut Operation<'_>) {
    match operation.test(0).as_value().constant(operation.mask) {
        Some(0) => map(operation, |_, [a, b]| a.max(b)),
        Some(_) => map(operation, |_, [a, b]| a.min(b)),
        None => operation.give_up(),
    }
}

pub fn compare(operation: &mut Operation<'_>) {
    use Modifier::{Eq, Equ, Ge, Geu, Gt, Gtu, Le, Leu, Lt, Ltu, Nan, Ne, Neu, Num, T};
    let (a, b) = (source(operation, 0), source(operation, 1));
    let wanted = |modifiers: &[Modifier]| operation.instruction.which(modifiers).is_some();
    let (less, equal) = (wanted(&[Lt, Le, Ne, Ltu, Leu, Neu, Num, T]), wanted(&[Eq, Le, Ge, Equ, Leu, Geu, Num, T]));
    let (greater, unordered) =
        (wanted(&[Gt, Ge, Ne, Gtu, Geu, Neu, Num, T]), wanted(&[Nan, Ltu, Equ, Leu, Gtu, Neu, Geu, T]));
    let bits = ballot(|lane| match number(&a, lane).partial_cmp(&number(&b, lane)) {
        Some(order) => order.is_lt() && less || order.is_eq() && equal || order.is_gt() && greater,
        None => unordered,
    });
    set_combined(operation, PredicateValue { bits, imprecision: imprecision_of(&[&a, &b], operation.mask) });
}

/// The size of the integer of a conversion.
fn integer_bits(operation: &Operation<'_>) -> u32 {
    match operation.instruction.which(&[Modifier::B8, Modifier::B16, Modifier::B64]) {
        Some(Modifier::B8) => 8,
        Some(Modifier::B16) => 16,
        Some(_) => 64,
        None => 32,
    }
}

pub fn from_integer(operation: &mut Operation<'_>) {
    let (bits, is_unsigned) = (integer_bits(operation), operation.has(Modifier::U32));
    let integer = if bits == 64 {
        operation.long(0)
    } else {
        LongValue { low: operation.source(0), high: RegisterValue::exact(0) }
    };
    let result = RegisterValue::from_fn(imprecision_of(&[&integer.low, &integer.high], operation.mask), |lane| {
        let (top, spare) = (integer.lane(lane) << (64 - bits), 64 - bits);
        rounded(operation, if is_unsigned { (top >> spare) as f64 } else { (top as i64 >> spare) as f64 })
    });
    operation.set(&result);
}

pub fn to_integer(operation: &mut Operation<'_>) {
    let bits = integer_bits(operation);
    let least: i128 = if operation.has(Modifier::U32) { 0 } else { -(1 << (bits - 1)) };
    let float = source(operation, 0);
    let integer = |lane| (whole(operation, number(&float, lane)) as i128).clamp(least, least + (1 << bits) - 1);
    let imprecision = imprecision_of(&[&float], operation.mask);
    let low = RegisterValue::from_fn(imprecision, |lane| integer(lane) as u32);
    let high = RegisterValue::from_fn(imprecision, |lane| (integer(lane) >> 32) as u32);
    operation.set_long(&LongValue { low, high });
}
