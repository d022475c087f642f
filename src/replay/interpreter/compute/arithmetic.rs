//! Integer sums, products and extremes.

use arrayvec::ArrayVec;

use super::operation::{LongValue, Operation};
use crate::gpu::banks::LaneMask;
use crate::profile::LANES;
use crate::replay::interpreter::strided_interval::StridedInterval;
use crate::replay::interpreter::value::{Imprecision, PerLane, PredicateValue, RegisterValue, ballot, imprecision_of};
use crate::sass::Modifier;

/// What a sum adds or takes away.
struct Summand {
    value: RegisterValue,
    is_negated: bool,
}

impl Summand {
    fn of(operation: &Operation<'_>, position: usize) -> Self {
        Self { value: operation.source(position), is_negated: operation.is_negated(position) }
    }

    /// Slack lies above the stand-in, so a negation loses it.
    fn interval(&self, mask: LaneMask) -> Option<StridedInterval> {
        self.value.interval(mask).filter(|&interval| !self.is_negated || interval == StridedInterval::ZERO)
    }
}

pub fn add(operation: &mut Operation<'_>) {
    if operation.has(Modifier::B64) {
        return add_long(operation);
    }
    let positions = 0..operation.instruction.sources.len();
    let terms: ArrayVec<Summand, 4> = positions.map(|position| Summand::of(operation, position)).collect();
    sum(operation, &terms);
}

/// Adds the terms and the incoming carries, and sets the outgoing ones.
fn sum(operation: &mut Operation<'_>, terms: &[Summand]) {
    let takes_carries = operation.has(Modifier::X);
    let mut totals: PerLane<u64> = [0; LANES];
    let mut imprecision = Imprecision::NONE;
    let mut interval = (!takes_carries).then_some(StridedInterval::ZERO);
    for term in terms {
        // A negation is a complement plus one, and under `.X` the carry brings that one.
        let flip = if term.is_negated { u32::MAX } else { 0 };
        let one = u64::from(term.is_negated && !takes_carries);
        for (total, word) in totals.iter_mut().zip(term.value.lanes) {
            *total += u64::from(word ^ flip) + one;
        }
        imprecision = imprecision | term.value.imprecision;
        interval = interval.and_then(|sum| sum.plus(term.interval(operation.mask)?));
    }
    if takes_carries {
        for position in 0..operation.instruction.tests.len() {
            let carry = operation.test(position);
            for (lane, total) in totals.iter_mut().enumerate() {
                *total += u64::from(carry.bits >> lane & 1);
            }
            imprecision = imprecision | carry.imprecision;
        }
    }
    let result =
        RegisterValue::from_fn(imprecision, |lane| totals[lane] as u32).with_interval(interval, operation.mask);
    for position in 0..2 {
        if operation.sets(position).is_some() {
            let bits = ballot(|lane| totals[lane] >> 32 > position as u64);
            operation
                .set_truth(position, PredicateValue { bits, imprecision: imprecision_of(&[&result], operation.mask) });
        }
    }
    operation.set(&result);
}

/// A sum of 64-bit terms, with what it carries out.
struct LongSum {
    totals: PerLane<u128>,
    low_imprecision: Imprecision,
    high_imprecision: Imprecision,
}

impl LongSum {
    fn add_source(&mut self, operation: &Operation<'_>, position: usize) {
        let term = operation.long(position);
        let flip = if operation.is_negated(position) { u64::MAX } else { 0 };
        let one = u128::from(operation.is_negated(position) && !operation.has(Modifier::X));
        for (lane, total) in self.totals.iter_mut().enumerate() {
            *total += u128::from(term.lane(lane) ^ flip) + one;
        }
        self.low_imprecision = self.low_imprecision | term.low.imprecision;
        self.high_imprecision = self.high_imprecision | term.high.imprecision;
    }

    /// Adds the incoming carries, and sets the result and the outgoing ones.
    fn finish(mut self, operation: &mut Operation<'_>) {
        let carries = if operation.has(Modifier::X) { operation.instruction.tests.len() } else { 0 };
        for position in 0..carries {
            let carry = operation.test(position);
            for (lane, total) in self.totals.iter_mut().enumerate() {
                *total += u128::from(carry.holds_in(lane));
            }
            self.low_imprecision = self.low_imprecision | carry.imprecision;
        }
        let low = RegisterValue::from_fn(self.low_imprecision, |lane| self.totals[lane] as u32);
        // The high word takes a carry that an unknown addend can change.
        let high = RegisterValue::from_fn(imprecision_of(&[&low], operation.mask) | self.high_imprecision, |lane| {
            (self.totals[lane] >> 32) as u32
        });
        for position in 0..2 {
            if operation.sets(position).is_some() {
                let bits = ballot(|lane| self.totals[lane] >> 64 > position as u128);
                operation.set_truth(
                    position,
                    PredicateValue { bits, imprecision: imprecision_of(&[&low, &high], operation.mask) },
                );
            }
        }
        if operation.has(Modifier::Hi) {
            operation.set(&high);
        } else {
            operation.set_long(&LongValue { low, high });
        }
    }
}

fn add_long(operation: &mut Operation<'_>) {
    let mut sum =
        LongSum { totals: [0; LANES], low_imprecision: Imprecision::NONE, high_imprecision: Imprecision::NONE };
    for position in 0..operation.instruction.sources.len() {
        sum.add_source(operation, position);
    }
    sum.finish(operation);
}

pub fn multiply_add(operation: &mut Operation<'_>) {
    let (a, b, mask) = (operation.source(0), operation.source(1), operation.mask);
    let keeps_addend_common = || a.is_constant(mask) || b.is_constant(mask) || a.is_uniform(mask) && b.is_uniform(mask);
    let imprecision = (a.imprecision | b.imprecision).scrambled(keeps_addend_common);
    if !operation.has(Modifier::Wide) && !operation.has(Modifier::Hi) {
        let scaled =
            |unknown: &RegisterValue, factor: &RegisterValue| unknown.interval(mask)?.times(factor.constant(mask)?);
        let interval = if a.bounded != 0 {
            scaled(&a, &b)
        } else if b.bounded != 0 {
            scaled(&b, &a)
        } else {
            None
        };
        let product = Summand {
            value: RegisterValue::from_fn(imprecision, |lane| a.lanes[lane].wrapping_mul(b.lanes[lane]))
                .with_interval(interval, mask),
            is_negated: operation.is_negated(0) != operation.is_negated(1),
        };
        return sum(operation, &[product, Summand::of(operation, 2)]);
    }
    let is_unsigned = operation.has(Modifier::U32);
    let widen = |word: u32| if is_unsigned { u64::from(word) } else { word as i32 as u64 };
    let totals = std::array::from_fn(|lane| widen(a.lanes[lane]).wrapping_mul(widen(b.lanes[lane])).into());
    let mut sum = LongSum { totals, low_imprecision: imprecision, high_imprecision: Imprecision::NONE };
    sum.add_source(operation, 2);
    sum.finish(operation);
}

pub fn shift_add(operation: &mut Operation<'_>) {
    let low = operation.source(0);
    let shift = operation.immediate(operation.instruction.sources.len().saturating_sub(1)) % 32;
    let value = if operation.has(Modifier::Hi) {
        let high = if operation.has(Modifier::Sx32) {
            RegisterValue::from_fn(low.imprecision, |lane| (low.lanes[lane] as i32 >> 31) as u32)
        } else {
            operation.source(2)
        };
        let imprecision = imprecision_of(&[&low, &high], operation.mask);
        let pair = LongValue { low, high };
        RegisterValue::from_fn(imprecision, |lane| (pair.lane(lane) << shift >> 32) as u32)
    } else {
        let interval = low.interval(operation.mask).and_then(|interval| interval.times(1 << shift));
        RegisterValue::from_fn(low.imprecision, |lane| low.lanes[lane] << shift).with_interval(interval, operation.mask)
    };
    sum(operation, &[Summand { value, is_negated: operation.is_negated(0) }, Summand::of(operation, 1)]);
}

pub fn min_max(operation: &mut Operation<'_>, after_add: bool) {
    if operation.has(Modifier::B64) {
        return min_max_long(operation);
    }
    let with_sign = |position| {
        let Summand { value, is_negated } = Summand::of(operation, position);
        if is_negated { RegisterValue { lanes: value.lanes.map(u32::wrapping_neg), ..value } } else { value }
    };
    let (a, b) = (with_sign(0), with_sign(1));
    let c = if operation.instruction.sources.len() > 2 { with_sign(2) } else { b };
    let (wants_least, is_rectified) = (operation.test(0), operation.has(Modifier::Relu));
    // Flipping the sign bit orders signed words as unsigned ones.
    let bias = if operation.has(Modifier::U32) { 0 } else { 1 << 31 };
    let result =
        RegisterValue::from_fn(imprecision_of(&[&a, &b, &c], operation.mask) | wants_least.imprecision, |lane| {
            let extreme = |x: u32, y: u32| if (x ^ bias < y ^ bias) == wants_least.holds_in(lane) { x } else { y };
            let (a, b) = (a.lanes[lane], b.lanes[lane]);
            let result = extreme(if after_add { a.wrapping_add(b) } else { extreme(a, b) }, c.lanes[lane]);
            if is_rectified { (result as i32).max(0) as u32 } else { result }
        });
    forget_order(operation, result.imprecision);
    operation.set(&result);
}

fn min_max_long(operation: &mut Operation<'_>) {
    let (a, b, wants_least) = (operation.long(0), operation.long(1), operation.test(0));
    let bias = if operation.has(Modifier::U32) { 0 } else { 1 << 63 };
    let extreme = |lane| {
        let (a, b) = (a.lane(lane), b.lane(lane));
        if (a ^ bias < b ^ bias) == wants_least.holds_in(lane) { a } else { b }
    };
    let imprecision = imprecision_of(&[&a.low, &a.high, &b.low, &b.high], operation.mask) | wants_least.imprecision;
    let low = RegisterValue::from_fn(imprecision, |lane| extreme(lane) as u32);
    let high = RegisterValue::from_fn(imprecision, |lane| (extreme(lane) >> 32) as u32);
    forget_order(operation, imprecision);
    operation.set_long(&LongValue { low, high });
}

/// Newer extremes can also say which source won.
fn forget_order(operation: &mut Operation<'_>, imprecision: Imprecision) {
    for position in 0..2 {
        operation.set_truth(
            position,
            PredicateValue { bits: 0, imprecision: Imprecision::unknown(imprecision.taint | operation.uncomputed()) },
        );
    }
}

pub fn absolute(operation: &mut Operation<'_>) {
    operation.map(|[a]| (a as i32).unsigned_abs());
}
