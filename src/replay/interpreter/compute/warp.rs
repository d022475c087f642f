//! Instructions that pass values between the lanes of a warp.
//!
//! They can make a value better known: an unknown value that is broadcast from one lane is at least the same in all
//! lanes. Kernels often compute their warp's index that way.

use super::operation::Operation;
use crate::gpu::banks::{LaneMask, lanes};
use crate::profile::LANES;
use crate::replay::interpreter::taint::Taint;
use crate::replay::interpreter::value::{Imprecision, PerLane, PredicateValue, RegisterValue, ballot};
use crate::sass::Modifier;

/// `VOTE`: sets a register to the mask of the lanes whose predicate holds, and a predicate to whether it holds in all
/// of them, in any (`.ANY`), or in all or none (`.EQ`).
pub fn vote(operation: &mut Operation<'_>) {
    let truth = operation.test(0);
    let imprecision = if truth.imprecision.lanes() == 0 {
        Imprecision::NONE
    } else {
        Imprecision::uniform_offset(truth.imprecision.taint)
    };
    let votes = truth.bits & operation.mask;
    let holds = votes == operation.mask
        || (operation.has(Modifier::Any) && votes != 0)
        || (operation.has(Modifier::Eq) && votes == 0);
    operation.set(&RegisterValue::all(votes, imprecision));
    operation.set_predicate(0, PredicateValue { bits: if holds { LaneMask::MAX } else { 0 }, imprecision });
}

/// The lane that `lane` reads in a shuffle, or `None` if that lies outside its segment. `other` is the lane or the
/// distance that the instruction names, and `control` packs the clamp and the segment mask as PTX's `shfl` does.
fn shuffle_source(mode: Option<Modifier>, lane: i32, other: u32, control: u32) -> Option<usize> {
    let (other, clamp, segment) = ((other & 31) as i32, (control & 31) as i32, (control >> 8 & 31) as i32);
    let bound = lane & segment | clamp & !segment;
    let source = match mode {
        Some(Modifier::Up) => lane - other,
        Some(Modifier::Down) => lane + other,
        Some(_) => lane ^ other,
        None => lane & segment | other & !segment,
    };
    let is_inside = if mode == Some(Modifier::Up) { source >= bound } else { source <= bound };
    if is_inside { Some(source as usize) } else { None }
}

/// `SHFL`: each lane reads another lane's value, or its own if the other is out of range. The predicate says which.
pub fn shuffle(operation: &mut Operation<'_>) {
    let [value, other, control] = [0, 1, 2].map(|position| operation.source(position));
    let mode = operation.instruction.first_modifier_of(&[Modifier::Up, Modifier::Down, Modifier::Bfly]);
    let sources: PerLane<Option<usize>> =
        std::array::from_fn(|lane| shuffle_source(mode, lane as i32, other.lanes[lane], control.lanes[lane]));
    let source = |lane: usize| sources[lane].unwrap_or(lane);

    // If it is not exact which lane is read, the result is unknown, whatever that lane holds.
    let route_imprecision = (other.imprecision | control.imprecision).nonlinear(|| false);
    let first_lane = operation.mask.trailing_zeros() as usize % LANES;
    let is_broadcast = lanes(operation.mask).all(|lane| source(lane) == source(first_lane));
    let imprecision = match value.imprecision {
        Imprecision { unknown: 0, .. } => value.imprecision,
        Imprecision { taint, .. } if is_broadcast => Imprecision::uniform_offset(taint),
        Imprecision { taint, .. } => Imprecision::unknown(taint),
    };
    operation.set_predicate(
        0,
        PredicateValue { bits: ballot(|lane| sources[lane].is_some()), imprecision: route_imprecision },
    );
    operation.set(&RegisterValue::from_fn(imprecision | route_imprecision, |lane| value.lanes[source(lane)]));
}

/// `R2UR`: copies the first active lane's value to a uniform register.
pub fn to_uniform(operation: &mut Operation<'_>) {
    let value = operation.source(0);
    operation.set(&RegisterValue::all(value.first(operation.mask), value.imprecision));
    operation.set_predicate(0, PredicateValue { bits: 0, imprecision: Imprecision::uniform_offset(Taint::UNCOMPUTED) });
}

/// `ELECT`: picks the first active lane.
pub fn elect(operation: &mut Operation<'_>) {
    let first_lane = operation.mask.trailing_zeros();
    operation.set(&RegisterValue::exact(first_lane));
    operation.set_predicate(0, PredicateValue::exact(1_u32.unbounded_shl(first_lane)));
}
