//! Integer sums, products and extremes.

use arrayvec::ArrayVec;

use super::operation::{Long, Operation};
use crate::profile::LANES;
use crate::replay::value::{Doubt, Origins, PerLane, Truth, Value, ballot, doubt_of};
use crate::sass::Modifier;

/// What a sum adds or takes away.
struct Term {
    value: Value,
    is_negated: bool,
}

impl Term {
    fn of(operation: &Operation<'_>, position: usize) -> Self {
        Self { value: operation.source(position), is_negated: operation.is_negated(position) }
    }
}

pub fn add(operation: &mut Operation<'_>) {
    if operation.has(Modifier::B64) {
        return add_long(operation);
    }
    let positions = 0..operation.instruction.sources.len();
    let terms: ArrayVec<Term, 4> = positions.map(|position| Term::of(operation, position)).collect();
    sum(operation, &terms);
}

/// Adds the terms and the incoming carries, and sets the outgoing ones.
fn sum(operation: &mut Operation<'_>, terms: &[Term]) {
    let takes_carries = operation.has(Modifier::X);
    let mut totals: PerLane<u64> = [0; LANES];
    let mut doubt = Doubt::NONE;
    for term in terms {
        // A negation is a complement plus one, and under `.X` the carry brings that one.
        let flip = if term.is_negated { u32::MAX } else { 0 };
        let one = u64::from(term.is_negated && !takes_carries);
        for (total, word) in totals.iter_mut().zip(term.value.lanes) {
            *total += u64::from(word ^ flip) + one;
        }
        doubt = doubt | term.value.doubt;
    }
    if takes_carries {
        for position in 0..operation.instruction.tests.len() {
            let carry = operation.test(position);
            for (lane, total) in totals.iter_mut().enumerate() {
                *total += u64::from(carry.bits >> lane & 1);
            }
            doubt = doubt | carry.doubt;
        }
    }
    let result = Value::from_fn(doubt, |lane| totals[lane] as u32);
    for position in 0..2 {
        if operation.sets(position).is_some() {
            let bits = ballot(|lane| totals[lane] >> 32 > position as u64);
            operation.set_truth(position, Truth { bits, doubt: doubt_of(&[&result], operation.mask) });
        }
    }
    operation.set(&result);
}

fn add_long(operation: &mut Operation<'_>) {
    let mut totals: PerLane<u64> = [0; LANES];
    let (mut low_doubt, mut high_doubt) = (Doubt::NONE, Doubt::NONE);
    for position in 0..operation.instruction.sources.len() {
        let term = operation.long(position);
        let sign = if operation.is_negated(position) { u64::MAX } else { 1 };
        for (lane, total) in totals.iter_mut().enumerate() {
            *total = total.wrapping_add(term.lane(lane).wrapping_mul(sign));
        }
        low_doubt = low_doubt | term.low.doubt;
        high_doubt = high_doubt | term.high.doubt;
    }
    set_long_sum(operation, totals, low_doubt, high_doubt);
}

/// Replay does not follow the carries of 64-bit sums, which only global addresses use.
fn set_long_sum(operation: &mut Operation<'_>, totals: PerLane<u64>, low_doubt: Doubt, high_doubt: Doubt) {
    let low = Value::from_fn(low_doubt, |lane| totals[lane] as u32);
    // The high word takes a carry that an unknown addend can change.
    let high = Value::from_fn(doubt_of(&[&low], operation.mask) | high_doubt, |lane| (totals[lane] >> 32) as u32);
    let doubt = Doubt::loose(Origins::UNCOMPUTED | high.doubt.origins);
    if operation.has(Modifier::X) {
        return operation.registers.overwrite(operation.instruction, doubt);
    }
    if operation.has(Modifier::Hi) {
        operation.set(&high);
    } else {
        operation.set_long(&Long { low, high });
    }
    for position in 0..2 {
        operation.set_truth(position, Truth { bits: 0, doubt });
    }
}

pub fn multiply_add(operation: &mut Operation<'_>) {
    let (a, b, mask) = (operation.source(0), operation.source(1), operation.mask);
    let keeps_addend_common = || a.is_constant(mask) || b.is_constant(mask) || a.is_uniform(mask) && b.is_uniform(mask);
    let doubt = (a.doubt | b.doubt).scrambled(keeps_addend_common);
    if !operation.has(Modifier::Wide) && !operation.has(Modifier::Hi) {
        let product = Term {
            value: Value::from_fn(doubt, |lane| a.lanes[lane].wrapping_mul(b.lanes[lane])),
            is_negated: operation.is_negated(0) != operation.is_negated(1),
        };
        return sum(operation, &[product, Term::of(operation, 2)]);
    }
    let addend = operation.long(2);
    let sign = if operation.is_negated(2) { u64::MAX } else { 1 };
    let is_unsigned = operation.has(Modifier::U32);
    let widen = |word: u32| if is_unsigned { u64::from(word) } else { word as i32 as u64 };
    let totals = std::array::from_fn(|lane| {
        widen(a.lanes[lane]).wrapping_mul(widen(b.lanes[lane])).wrapping_add(addend.lane(lane).wrapping_mul(sign))
    });
    set_long_sum(operation, totals, doubt | addend.low.doubt, addend.high.doubt);
}

pub fn shift_add(operation: &mut Operation<'_>) {
    let low = operation.source(0);
    let shift = operation.immediate(operation.instruction.sources.len().saturating_sub(1)) % 32;
    let value = if operation.has(Modifier::Hi) {
        let high = if operation.has(Modifier::Sx32) {
            Value::from_fn(low.doubt, |lane| (low.lanes[lane] as i32 >> 31) as u32)
        } else {
            operation.source(2)
        };
        let doubt = doubt_of(&[&low, &high], operation.mask);
        let pair = Long { low, high };
        Value::from_fn(doubt, |lane| (pair.lane(lane) << shift >> 32) as u32)
    } else {
        Value::from_fn(low.doubt, |lane| low.lanes[lane] << shift)
    };
    sum(operation, &[Term { value, is_negated: operation.is_negated(0) }, Term::of(operation, 1)]);
}

pub fn min_max(operation: &mut Operation<'_>, after_add: bool) {
    let with_sign = |position| {
        let Term { value, is_negated } = Term::of(operation, position);
        if is_negated { Value { lanes: value.lanes.map(u32::wrapping_neg), ..value } } else { value }
    };
    let (a, b) = (with_sign(0), with_sign(1));
    let c = if operation.instruction.sources.len() > 2 { with_sign(2) } else { b };
    let wants_least = operation.test(0);
    // Flipping the sign bit orders signed words as unsigned ones.
    let bias = if operation.has(Modifier::U32) { 0 } else { 1 << 31 };
    let result = Value::from_fn(doubt_of(&[&a, &b, &c], operation.mask) | wants_least.doubt, |lane| {
        let extreme = |x: u32, y: u32| if (x ^ bias < y ^ bias) == wants_least.holds_in(lane) { x } else { y };
        let (a, b) = (a.lanes[lane], b.lanes[lane]);
        extreme(if after_add { a.wrapping_add(b) } else { extreme(a, b) }, c.lanes[lane])
    });
    for position in 0..2 {
        operation.set_truth(position, Truth { bits: 0, doubt: Doubt::loose(Origins::UNCOMPUTED) });
    }
    operation.set(&result);
}

pub fn absolute(operation: &mut Operation<'_>) {
    operation.map(|[a]| (a as i32).unsigned_abs());
}
