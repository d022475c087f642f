//! Turns a padding of one pitch into a rule for every pitch, when the kernel's arguments set the pitch.
//!
//! "Use a pitch of 65" is of no use to a kernel that is called with many sizes. If every odd pitch is about as good,
//! the search advises `p | 1` instead.

use super::problem::LayoutProblem;
use super::ranking::CLOSE_FRACTION;
use crate::fix::layouts::{ArrayWorkload, Layout, PitchRounding, WIDEST_ACCESS_BYTES};
use crate::gpu::banks::WAVEFRONT_BYTES;
use crate::profile::ArgumentName;
use crate::replay::evidence::Evidence;

/// The rule that gives as good a pitch as `layout` does, for any value of the arguments. Returns `None` unless `layout`
/// pads rows whose length the arguments set.
pub fn pitch_rounding(
    problem: &LayoutProblem<'_>,
    layout: Layout,
    workload: &ArrayWorkload<'_>,
) -> Option<PitchRounding> {
    let Layout::Pad { row_bytes, pad_bytes } = layout else { return None };
    if !is_pitch_from_arguments(problem, row_bytes) {
        return None;
    }
    let element_bytes = match layout.index_bytes(problem.array) {
        // The declaration gives no usable element, so the narrowest access is taken for one.
        1 => problem.ops().iter().map(|op| op.bytes).min()?.min(layout.whole_bytes()),
        declared => declared,
    };
    let before = row_bytes / element_bytes;
    Some(PitchRounding {
        element_bytes,
        before,
        after: before + pad_bytes / element_bytes,
        modulus: period_of_good_paddings(workload, row_bytes, pad_bytes) / element_bytes,
        argument: only_argument_with_value(problem.evidence, before.into()),
    })
}

/// Whether some access of the array has its lanes `row_bytes` apart because of an argument.
fn is_pitch_from_arguments(problem: &LayoutProblem<'_>, row_bytes: u32) -> bool {
    let pitches = problem.evidence.shaping.pitches.iter().filter(|(access, _)| problem.array.accesses.contains(access));
    let distances: Vec<_> = pitches.map(|&(_, distance)| distance).collect();
    // The distance along a diagonal also grows with the pitch, and differs from it by an element. If both occur, it
    // is not known which one is the pitch.
    let is_near_miss = |&distance: &u32| distance != row_bytes && distance.abs_diff(row_bytes) <= WIDEST_ACCESS_BYTES;
    distances.contains(&row_bytes) && !distances.iter().any(is_near_miss)
}

/// The smallest power of two, in bytes and above `pad_bytes`, such that adding any multiple of it to the padding leaves
/// the wavefronts about as low.
fn period_of_good_paddings(workload: &ArrayWorkload<'_>, row_bytes: u32, pad_bytes: u32) -> u32 {
    let wavefronts = |pad_bytes| workload.price_under(Layout::Pad { row_bytes, pad_bytes }).wavefronts;
    let allowed = wavefronts(pad_bytes) + CLOSE_FRACTION * workload.price_now().excess;
    let powers_of_two = (0..WAVEFRONT_BYTES.ilog2()).map(|exponent| 1_u32 << exponent);
    for period in powers_of_two.filter(|&period| period > pad_bytes) {
        // The banks repeat every 128 bytes, so only additions below that need to be tried.
        let mut multiples = (period..WAVEFRONT_BYTES).step_by(period as usize);
        if multiples.all(|more_bytes| wavefronts(pad_bytes + more_bytes) <= allowed) {
            return period;
        }
    }
    WAVEFRONT_BYTES
}

fn only_argument_with_value(evidence: &Evidence, value: i64) -> Option<ArgumentName> {
    let mut arguments = evidence.given.iter().chain(&evidence.inferred).filter(|argument| argument.value == value);
    match (arguments.next(), arguments.next()) {
        (Some(only), None) => Some(only.name),
        _ => None,
    }
}
