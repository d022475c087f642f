//! Finds the accesses whose strides depend on a kernel argument, such as a pitch that is passed at run time.
//!
//! A fix for such an access must work for every value of the argument, or be marked as valid for one value only.
//! `gather` stores the result in the launch's evidence, where `fix` reads it. The method is an experiment: raise each
//! known argument by one, replay, and see which addresses move relative to each other.

use std::collections::BTreeSet;

use super::sampling::quick_trace;
use crate::gpu::banks::{LaneRequest, lanes};
use crate::gpu::shape::{AddressShape, worst_phase};
use crate::profile::{AccessId, ArgumentName};
use crate::replay::interpreter::{AccessTrace, Replayer};
use crate::replay::kernel::Assignment;

/// A distance counts as a pitch only if it grows by at most this many bytes when an argument grows by one.
const MAX_PITCH_GROWTH: u32 = 64;

/// How the known arguments shape a launch's addresses.
#[derive(Clone, Debug, Default)]
pub struct ShapingArguments {
    /// The accesses in which the distances between lanes change with an argument.
    pub accesses: BTreeSet<AccessId>,
    /// The arguments that change those distances.
    pub arguments: Vec<ArgumentName>,
    /// Each distance, in bytes, that grows with an argument as the pitch of a row would, with its access.
    pub pitches: BTreeSet<(AccessId, u32)>,
}

/// Runs the experiment for each of the `inferred` arguments, and each that the user gave.
pub fn find_shaping_arguments(replayer: &Replayer<'_>, inferred: &[Assignment]) -> ShapingArguments {
    let parameters = &replayer.kernel.parameters;
    let known = [inferred, &replayer.kernel.known].concat();
    let mut shaping = ShapingArguments::default();
    if known.is_empty() {
        return shaping;
    }
    let original = quick_trace(replayer, &known).accesses;
    for (position, assignment) in known.iter().enumerate() {
        if parameters.is_upper_half(assignment.word) {
            continue;
        }
        let mut raised = known.clone();
        raised[position].value = assignment.value.wrapping_add(1);
        for (id, changed) in quick_trace(replayer, &raised).accesses {
            if let Some(before) = original.get(&id).and_then(ShapedRequest::first_in)
                && let Some(after) = ShapedRequest::first_in(&changed)
                && !differ_only_by_offset(&before.request, &after.request)
            {
                shaping.record(id, parameters.name(assignment.word), before.shape, after.shape);
            }
        }
    }
    shaping
}

impl ShapingArguments {
    /// Notes that raising `argument` by one changed the shape of an access from `before` to `after`.
    fn record(&mut self, access: AccessId, argument: ArgumentName, before: AddressShape, after: AddressShape) {
        self.accesses.insert(access);
        if !self.arguments.contains(&argument) {
            self.arguments.push(argument);
        }
        for (pitch, grown) in before.distances().zip(after.distances()) {
            if (pitch + 1..=pitch + MAX_PITCH_GROWTH).contains(&grown) {
                self.pitches.insert((access, pitch));
            }
        }
    }
}

/// A request, and the pattern that the addresses form in its phase with the worst conflict.
struct ShapedRequest {
    request: LaneRequest,
    shape: AddressShape,
}

impl ShapedRequest {
    /// Returns the first request of an access, if that has known lane addresses.
    fn first_in(trace: &AccessTrace) -> Option<Self> {
        let first = trace.patterns.first()?.request;
        let request = *first.lanes()?;
        let cost = first.on_source_page(trace.op)?;
        Some(Self { request, shape: AddressShape::of(&request, worst_phase(&request, &cost)) })
    }
}

/// Tells whether every lane that is active in both requests has moved by the same number of bytes.
fn differ_only_by_offset(a: &LaneRequest, b: &LaneRequest) -> bool {
    let mut offsets = lanes(a.active & b.active).map(|lane| a.addresses[lane].wrapping_sub(b.addresses[lane]));
    let first = offsets.next();
    offsets.all(|offset| Some(offset) == first)
}
