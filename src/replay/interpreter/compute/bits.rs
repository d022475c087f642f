//! Shifts, bitwise logic, and instructions on fields of bits.
//!
//! Apart from a left shift by a constant, none of these is linear, so a uniform offset in a value that differs between
//! lanes becomes unknown. Shifts, logic, permutations and extensions also work out which bits of their result are
//! known, from which `Operation::set_bits` makes a strided interval.

use super::operation::{LongValue, Operation};
use crate::replay::interpreter::value::{PredicateValue, RegisterValue, ballot, imprecision_of};
use crate::sass::Modifier;

/// The kind of shift that the modifiers of an `SHF` select.
#[derive(Clone, Copy)]
struct FunnelShift {
    goes_left: bool,
    is_signed: bool,
    /// Whether the result is the high word of the shifted pair, and not the low one.
    wants_high: bool,
    /// The width of the shifted type in bits, 32 or 64.
    width: u32,
    /// Whether the amount is taken modulo the width. Otherwise it is limited to the width.
    wraps: bool,
}

impl FunnelShift {
    fn of(operation: &Operation<'_>) -> Self {
        Self {
            goes_left: operation.has(Modifier::L),
            is_signed: !operation.has(Modifier::U32) && !operation.has(Modifier::U64),
            wants_high: operation.has(Modifier::Hi),
            width: if operation.has(Modifier::U64) || operation.has(Modifier::S64) { 64 } else { 32 },
            wraps: operation.has(Modifier::W),
        }
    }

    fn apply(self, pair: u64, amount: u32) -> u32 {
        let bits = if self.wraps { amount % self.width } else { amount.min(self.width) };
        let shifted = match (self.goes_left, self.is_signed) {
            (true, _) => pair.unbounded_shl(bits),
            (false, true) => (pair as i64).unbounded_shr(bits) as u64,
            (false, false) => pair.unbounded_shr(bits),
        };
        (if self.wants_high { shifted >> 32 } else { shifted }) as u32
    }
}

/// `SHF`: shifts a pair of words, and keeps one word of the result.
pub fn funnel_shift(operation: &mut Operation<'_>) {
    let pair = LongValue { low: operation.source(0), high: operation.source(2) };
    let amount = operation.source(1);
    let shift = FunnelShift::of(operation);

    let is_multiplication = shift.goes_left && !shift.wants_high && amount.is_constant(operation.mask);
    let imprecision = if is_multiplication {
        pair.low.imprecision
    } else {
        imprecision_of(&[&pair.low, &amount, &pair.high], operation.mask)
    };
    let result = RegisterValue::from_fn(imprecision, |lane| shift.apply(pair.lane(lane), amount.lanes[lane]));
    operation.set_bits(&result, |lane| {
        let unknown = u64::from(pair.high.unknown_bits(lane)) << 32 | u64::from(pair.low.unknown_bits(lane));
        if amount.unknown_bits(lane) == 0 { shift.apply(unknown, amount.lanes[lane]) } else { u32::MAX }
    });
}

/// `LOP3`: looks each bit of three sources up in a truth table. It can also set a predicate if the result is not 0.
pub fn logic(operation: &mut Operation<'_>) {
    let [a, b, c] = [0, 1, 2].map(|position| operation.source(position));
    let table = operation.immediate(3);
    // Each row's result, repeated in all 32 bits.
    let rows: [u32; 8] = std::array::from_fn(|row| (table >> row & 1).wrapping_neg());
    let result = RegisterValue::from_fn(imprecision_of(&[&a, &b, &c], operation.mask), |lane| {
        look_up(&rows, a.lanes[lane], b.lanes[lane], c.lanes[lane])
    });
    if operation.written_predicate(0).is_some() {
        let is_zero = PredicateValue { bits: ballot(|lane| result.lanes[lane] == 0), imprecision: result.imprecision };
        operation.set_predicate(0, (!is_zero).or(operation.test(0)));
    }
    operation.set_bits(&result, |lane| unknown_logic_bits(table, [&a, &b, &c], lane));
}

/// For each bit, the result in row `4a + 2b + c` of a truth table.
fn look_up(rows: &[u32; 8], a: u32, b: u32, c: u32) -> u32 {
    let pick = |selector: u32, if_clear: u32, if_set: u32| (selector & if_set) | (!selector & if_clear);
    let by_c = |row: usize| pick(c, rows[row], rows[row + 1]);
    pick(a, pick(b, by_c(0), by_c(2)), pick(b, by_c(4), by_c(6)))
}

/// The bits of a `LOP3`'s result that are unknown in a lane: those to which rows with either result could apply.
fn unknown_logic_bits(table: u32, [a, b, c]: [&RegisterValue; 3], lane: usize) -> u32 {
    let (mut may_be_set, mut may_be_clear) = (0, 0);
    for row in 0..8 {
        let may_match = |input: &RegisterValue, row_bit: u32| {
            input.unknown_bits(lane) | if row & row_bit != 0 { input.lanes[lane] } else { !input.lanes[lane] }
        };
        let possible = may_match(a, 4) & may_match(b, 2) & may_match(c, 1);
        if table >> row & 1 == 1 {
            may_be_set |= possible;
        } else {
            may_be_clear |= possible;
        }
    }
    may_be_set & may_be_clear
}

/// `PRMT`: puts a word together from the bytes of two sources.
pub fn permute(operation: &mut Operation<'_>) {
    let [low, selector, high] = [0, 1, 2].map(|position| operation.source(position));
    let result = RegisterValue::from_fn(imprecision_of(&[&low, &selector, &high], operation.mask), |lane| {
        pick_bytes(low.lanes[lane], high.lanes[lane], selector.lanes[lane])
    });
    operation.set_bits(&result, |lane| {
        if selector.unknown_bits(lane) == 0 {
            pick_bytes(low.unknown_bits(lane), high.unknown_bits(lane), selector.lanes[lane])
        } else {
            u32::MAX
        }
    });
}

/// Each of the selector's four low nibbles picks one of the eight bytes, or with its high bit set that byte's sign.
fn pick_bytes(low: u32, high: u32, selector: u32) -> u32 {
    let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|first_bit| {
        let nibble = selector >> first_bit;
        let byte = bytes[(nibble & 7) as usize];
        if nibble & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}

/// `SGXT`: keeps the low bits of a word, and extends them by zeros or by their sign.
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

/// `BMSK`: a run of set bits, given its first bit and its length.
pub fn bit_mask(operation: &mut Operation<'_>) {
    if operation.has(Modifier::W) {
        return operation.give_up();
    }
    operation.map(|[first, bits]| low_bits(u32::MAX, bits, false).unbounded_shl(first));
}

/// What to XOR the first source with. For `POPC` and `FLO`, a negated source means its complement.
fn complement_mask(operation: &Operation<'_>) -> u32 {
    if operation.is_negated(0) { u32::MAX } else { 0 }
}

/// `POPC`: the number of set bits.
pub fn count(operation: &mut Operation<'_>) {
    let flip = complement_mask(operation);
    operation.map(|[word]| (word ^ flip).count_ones());
}

/// `FLO`: the index of the highest bit that differs from the sign, or with `.SH` its distance from the top. If there is
/// no such bit, the result is all ones.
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

/// `BREV`: the bits in reverse order.
pub fn reverse(operation: &mut Operation<'_>) {
    operation.map(|[word]| word.reverse_bits());
}

/// The low `bits` of a word, extended by zeros or by their sign.
pub fn low_bits(word: u32, bits: u32, is_signed: bool) -> u32 {
    let unused_bits = 32_u32.saturating_sub(bits);
    let top = word.unbounded_shl(unused_bits);
    if is_signed { (top as i32).unbounded_shr(unused_bits) as u32 } else { top.unbounded_shr(unused_bits) }
}
