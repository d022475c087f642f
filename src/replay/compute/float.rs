//! The float instructions through which the compiler divides integers.

use super::operation::Operation;
use crate::sass::Modifier;

pub fn from_integer(operation: &mut Operation<'_>) {
    let (is_unsigned, rounds_up) = (operation.has(Modifier::U32), operation.has(Modifier::Rp));
    operation.map(|[word]| {
        let exact = if is_unsigned { f64::from(word) } else { f64::from(word as i32) };
        let nearest = exact as f32;
        let rounded = if rounds_up && f64::from(nearest) < exact { nearest.next_up() } else { nearest };
        rounded.to_bits()
    });
}

pub fn reciprocal(operation: &mut Operation<'_>) {
    if operation.is_negated(0) {
        return operation.give_up();
    }
    operation.map(|[bits]| f32::from_bits(bits).recip().to_bits());
}

pub fn to_integer(operation: &mut Operation<'_>) {
    if !operation.has(Modifier::Trunc) || operation.is_negated(0) {
        return operation.give_up();
    }
    let is_unsigned = operation.has(Modifier::U32);
    operation.map(|[bits]| if is_unsigned { f32::from_bits(bits) as u32 } else { f32::from_bits(bits) as i32 as u32 });
}
