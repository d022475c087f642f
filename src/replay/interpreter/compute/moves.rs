//! Instructions that pass a value on: moves, selections, spills and loads.

use arrayvec::ArrayVec;

use super::bits::low_bits;
use super::float;
use super::operation::Operation;
use crate::replay::interpreter::taint::Taint;
use crate::replay::interpreter::value::{Imprecision, PredicateValue, RegisterValue};
use crate::sass::{Modifier, Operand, Register};

/// Spilled words that are kept for one warp.
const MAX_SPILLED_WORDS: usize = 4096;

pub fn copy(operation: &mut Operation<'_>) {
    let instruction = operation.instruction;
    // All words are read first, since the source and the destination may overlap.
    let words: ArrayVec<RegisterValue, 4> =
        (0..instruction.width().min(4)).map(|word| operation.word(0, word)).collect();
    for (word, mut value) in (0..).zip(words) {
        if let Operand::Constant { offset, .. } = instruction.source(0)
            && instruction.bytes() < 4
        {
            let signed = instruction.which(&[Modifier::S8, Modifier::S16]).is_some();
            let first_bit = 8 * (offset & 3);
            value.lanes = value.lanes.map(|whole| low_bits(whole >> first_bit, 8 * instruction.bytes(), signed));
        }
        operation.set_word(word, &value);
    }
}

/// The compiler loads an integer constant as `-0 × 0 + constant` in halves.
pub fn half_constant(operation: &mut Operation<'_>) {
    match [0, 1, 2].map(|position| operation.instruction.source(position)) {
        [Operand::Register { register: Register::Zero, .. }, Operand::ZERO, Operand::Immediate(bits)] => {
            operation.set(&RegisterValue::exact(bits as u32));
        }
        _ => operation.give_up(),
    }
}

pub fn select(operation: &mut Operation<'_>) {
    let condition = operation.test(0);
    // Only the selection of floats has signs, and it is one word wide.
    let source =
        |position, word| if word == 0 { float::source(operation, position) } else { operation.word(position, word) };
    let chosen = |word| source(0, word).choose(condition, &source(1, word), operation.mask);
    let words: ArrayVec<RegisterValue, 2> = (0..operation.instruction.width().min(2)).map(chosen).collect();
    for (word, value) in (0..).zip(&words) {
        operation.set_word(word, value);
    }
}

pub fn load_data(operation: &mut Operation<'_>) {
    let has_one_address = operation.instruction.sources.len() == 1;
    let imprecision = if has_one_address {
        operation.registers.loaded_from(&operation.source(0)).imprecision
    } else {
        Imprecision::unknown(Taint::LANE_DATA)
    };
    operation.registers.load(operation.instruction, imprecision);
}

/// Where a word of a local access lies. Replay follows only one address for all lanes, as spills have.
fn local_address(operation: &Operation<'_>) -> Option<u32> {
    Some(operation.source(0).constant(operation.mask)? & !3)
}

/// A word of local memory that replay lost track of. If data gave its address, it depends on data.
fn unknown(operation: &Operation<'_>) -> RegisterValue {
    RegisterValue::all(0, Imprecision::unknown(operation.source(0).imprecision.taint | operation.uncomputed()))
}

fn spilled(operation: &Operation<'_>, first: Option<u32>, word: u8) -> RegisterValue {
    match first {
        Some(first) if operation.instruction.bytes() >= 4 => operation
            .registers
            .local
            .get(&first.wrapping_add(4 * u32::from(word)))
            .copied()
            .unwrap_or(unknown(operation)),
        _ => unknown(operation),
    }
}

pub fn load_local(operation: &mut Operation<'_>) {
    let first = local_address(operation);
    for word in 0..operation.instruction.bytes().div_ceil(4) as u8 {
        let value = spilled(operation, first, word);
        operation.set_word(word, &RegisterValue { imprecision: value.imprecision.within(operation.mask), ..value });
    }
}

pub fn store_local(operation: &mut Operation<'_>) {
    let has_room = operation.registers.local.len() < MAX_SPILLED_WORDS;
    let (Some(first), true) = (local_address(operation), has_room) else {
        return operation.registers.local.clear();
    };
    let bytes = operation.instruction.bytes();
    for word in 0..bytes.div_ceil(4) as u8 {
        let stored = if bytes < 4 {
            unknown(operation)
        } else {
            let old = spilled(operation, Some(first), word);
            operation.word(1, word).choose(PredicateValue::exact(operation.mask), &old, operation.mask)
        };
        operation.registers.local.insert(first.wrapping_add(4 * u32::from(word)), stored);
    }
}
