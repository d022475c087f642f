//! Which addresses the arguments shape, so that a fix can be told for all their values or marked as for one.

use std::collections::BTreeSet;

use super::sampling::{QUICK, middle_block};
use crate::gpu::banks::{LaneRequest, lanes};
use crate::gpu::shape::{AddressShape, worst_phase};
use crate::profile::{AccessId, ArgumentName};
use crate::replay::interpreter::{AccessTrace, Replayer};
use crate::replay::kernel::Assignment;

/// A pitch grows by no more than this many bytes when an argument grows by one.
const MAX_GROWTH: u32 = 64;

#[derive(Clone, Debug, Default)]
pub struct ShapingArguments {
    /// The accesses in which the distances between lanes change with an argument.
    pub accesses: BTreeSet<AccessId>,
    /// The arguments that change them.
    pub arguments: Vec<ArgumentName>,
    /// Those distances, in bytes, that grow with one as the pitch of a row does.
    pub pitches: BTreeSet<(AccessId, u32)>,
}

/// Raises each known argument by one, and sees what moves.
pub fn shaping(replayer: &Replayer<'_>, inferred: &[Assignment]) -> ShapingArguments {
    let trace = |assumed: &[Assignment]| {
        let mut run = replayer.start(assumed);
        run.block(middle_block(replayer.kernel.grid), QUICK);
        run.into_trace().accesses
    };
    let known = [inferred, &replayer.kernel.known].concat();
    let mut shaping = ShapingArguments::default();
    if known.is_empty() {
        return shaping;
    }
    let now = trace(&known);
    for (position, assignment) in known.iter().enumerate() {
        if replayer.kernel.parameters.lower_half(assignment.word) != assignment.word {
            continue;
        }
        let mut raised = known.clone();
        raised[position].value = assignment.value.wrapping_add(1);
        for (id, later) in trace(&raised) {
            let Some((before, after)) = now.get(&id).and_then(first_request).zip(first_request(&later)) else {
                continue;
            };
            if are_parallel(&before.0, &after.0) {
                continue;
            }
            shaping.accesses.insert(id);
            let name = replayer.kernel.parameters.name(assignment.word);
            if !shaping.arguments.contains(&name) {
                shaping.arguments.push(name);
            }
            for (pitch, grown) in before.1.distances().zip(after.1.distances()) {
                if (pitch + 1..=pitch + MAX_GROWTH).contains(&grown) {
                    shaping.pitches.insert((id, pitch));
                }
            }
        }
    }
    shaping
}

fn first_request(trace: &AccessTrace) -> Option<(LaneRequest, AddressShape)> {
    let request = trace.patterns.first()?.request;
    let (shared, service) = (request.lanes()?, request.on_source_page(trace.op)?);
    Some((*shared, AddressShape::of(shared, worst_phase(shared, &service))))
}

/// Whether the lanes that both have lie equally far apart.
fn are_parallel(a: &LaneRequest, b: &LaneRequest) -> bool {
    let mut gaps = lanes(a.active & b.active).map(|lane| a.addresses[lane].wrapping_sub(b.addresses[lane]));
    let first = gaps.next();
    gaps.all(|gap| Some(gap) == first)
}
