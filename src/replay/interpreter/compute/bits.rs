//! Shifts, bitwise logic, and instructions on fields of bits.

use super::operation::{LongValue, Operation};
use crate::replay::interpreter::value::{PredicateValue, RegisterValue, ballot, imprecision_of};
use crate::sass::Modifier;

pub fn funnel_shift(operation: &mut Operation<'_>) {
    let pair = LongValue { low: operation.source(0), high: operation.source(2) };
    let amount = operation.source(1);
    let is_long = operation.has(Modifier::U64) || operation.has(Modifier::S64);
    let is_signed = !operation.has(Modifier::U32) && !operation.has(Modifier::U64);
    let (goes_left, wants_high, wraps) =
        (operation.has(Modifier::L), operation.has(Modifier::Hi), operation.has(Modifier::W));
    let most = if is_long { 64 } else { 32 };

    let is_multiplication = goes_left && !wants_high && amount.is_constant(operation.mask);
    let imprecision = if is_multiplication {
        pair.low.imprecision
    } else {
        imprecision_of(&[&pair.low, &amount, &pair.high], operation.mask)
    };
    let shift = |long: u64, lane: usize| {
        let bits = if wraps { amount.lanes[lane] % most } else { amount.lanes[lane].min(most) };
        let uniform_offset = match (goes_left, is_signed) {
            (true, _) => long.unbounded_shl(bits),
            (false, true) => (long as i64).unbounded_shr(bits) as u64,
            (false, false) => long.unbounded_shr(bits),
        };
        (if wants_high { uniform_offset >> 32 } else { uniform_offset }) as u32
    };
    let unknown_bits = |lane| {
        let unknown = u64::from(pair.high.unknown_bits(lane)) << 32 | u64::from(pair.low.unknown_bits(lane));
        if amount.unknown_bits(lane) == 0 { shift(unknown, lane) } else { u32::MAX }
    };
    operation.set_bits(&RegisterValue::from_fn(imprecision, |lane| shift(pair.lane(lane), lane)), unknown_bits);
}

/// Looks each bit of three sources up in a truth table.
pub fn logic(operation: &mut Operation<'_>) {
    let [a, b, c] = [0, 1, 2].map(|position| operation.source(position));
    let table = operation.immediate(3);
    let rows: [u32; 8] = std::array::from_fn(|row| (table >> row & 1).wrapping_neg());
    let pick = |by: u32, if_clear: u32, if_set: u32| by & if_set | !by & if_clear;
    let result = RegisterValue::from_fn(imprecision_of(&[&a, &b, &c], operation.mask), |lane| {
        let by_c = |row: usize| pick(c.lanes[lane], rows[row], rows[row + 1]);
        pick(a.lanes[lane], pick(b.lanes[lane], by_c(0), by_c(2)), pick(b.lanes[lane], by_c(4), by_c(6)))
    });
    if operation.sets(0).is_some() {
        let is_zero = PredicateValue { bits: ballot(|lane| result.lanes[lane] == 0), imprecision: result.imprecision };
        operation.set_truth(0, (!is_zero).or(operation.test(0)));
    }
    // A bit is unknown where rows of the table with either result could apply.
    operation.set_bits(&result, |lane| {
        let mut possible = [0; 2];
        for row in 0..8 {
            let could_be = |input: &RegisterValue, bit: u32| {
                input.unknown_bits(lane) | if row & bit != 0 { input.lanes[lane] } else { !input.lanes[lane] }
            };
            possible[(table >> row & 1) as usize] |= could_be(&a, 4) & could_be(&b, 2) & could_be(&c, 1);
        }
        possible[0] & possible[1]
    });
}

/// Each nibble of the selector picks a byte of the other two sources, or with its high bit that byte's sign.
pub fn permute(operation: &mut Operation<'_>) {
    let [low, selector, high] = [0, 1, 2].map(|position| operation.source(position));
    let pick = |low: u32, high: u32, lane: usize| {
        let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
        u32::from_le_bytes([0, 4, 8, 12].map(|at| {
            let nibble = selector.lanes[lane] >> at;
            let byte = bytes[(nibble & 7) as usize];
            if nibble & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
        }))
    };
    let imprecision = imprecision_of(&[&low, &selector, &high], operation.mask);
    operation.set_bits(
        &RegisterValue::from_fn(imprecision, |lane| pick(low.lanes[lane], high.lanes[lane], lane)),
        |lane| {
            if selector.unknown_bits(lane) == 0 {
                pick(low.unknown_bits(lane), high.unknown_bits(lane), lane)
            } else {
                u32::MAX
            }
        },
    );
}

pub fn extend(operation: &mut Operation<'_>) {
    let (wraps, is_signed) = (operation.has(Modifier::W), !operation.has(Modifier::U32));
    let (word, bits) = (operation.source(0), operation.source(1));
    let extend =
        |word, lane: usize| low_bits(word, if wraps { bits.lanes[lane] % 32 } else { bits.lanes[lane] }, is_signed);
    let result =
        RegisterValue::from_fn(imprecision_of(&[&word, &bits], operation.mask), |lane| extend(word.lanes[lane], lane));
    operation.set_bits(&result, |lane| {
        if bits.unknown_bits(lane) == 0 { extend(word.unknown_bits(lane), lane) } else { u32::MAX }
    });
}

pub fn bit_mask(operation: &mut Operation<'_>) {
    if operation.has(Modifier::W) {
        return operation.give_up();
    }
    operation.map(|[first, bits]| low_bits(u32::MAX, bits, false).unbounded_shl(first));
}

/// For these instructions, a source's sign means its complement.
fn complement_mask(operation: &Operation<'_>) -> u32 {
    if operation.is_negated(0) { u32::MAX } else { 0 }
}

pub fn count(operation: &mut Operation<'_>) {
    let flip = complement_mask(operation);
    operation.map(|[word]| (word ^ flip).count_ones());
}

/// The highest bit that differs from the sign, or how far it is from the top.
pub fn find(operation: &mut Operation<'_>) {
    let flip = complement_mask(operation);
    let (is_signed, counts_from_top) = (!operation.has(Modifier::U32), operation.has(Modifier::Sh));
    operation.map(|[word]| {
        let word = word ^ flip;
        let magnitude = if is_signed && (word as i32) < 0 { !word } else { word };
        match magnitude.checked_ilog2() {
            None => u32::MAX,
            Some(bit) if counts_from_top => 31 - bit,
            Some(bit) => bit,
        }
    });
}

pub fn reverse(operation: &mut Operation<'_>) {
    operation.map(|[word]| word.reverse_bits());
}

/// The low `bits` of a word, extended by zeros or by their sign.
pub fn low_bits(word: u32, bits: u32, is_signed: bool) -> u32 {
    let spare = 32_u32.saturating_sub(bits);
    let top = word.unbounded_shl(spare);
    if is_signed { (top as i32).unbounded_shr(spare) as u32 } else { top.unbounded_shr(spare) }
}
