//! Whether the parts of a pool of memory keep to themselves.
//!
//! Samples of each index have shown that they do, for some values of the arguments. That says nothing of an index that
//! data decides, or an argument on which the end of its part does not depend. Such an index needs a proof.

use super::algebra::difference;
use super::bounds::subscript_fits;
use crate::source::{BufferId, Instance, Operator, Shape, Term, Use, bytes_of};

/// A use that may run out of the part `changed`, or into it from an earlier part.
pub fn use_across_parts(instance: &Instance, changed: BufferId) -> Option<&Use> {
    let leads_to_it =
        |id: &BufferId| std::iter::successors(Some(*id), |&id| instance.buffer(id).next).any(|later| later == changed);
    for id in instance.ids().filter(leads_to_it) {
        let part = instance.buffer(id);
        let (Some(next), false) = (part.next, part.is_member()) else { continue };
        let end = &instance.buffer(next).offset;
        let (length, block) = (difference(end, &part.offset), instance.seen_blocks.first().copied());
        for each in instance.uses_of(id).filter(|each| each.is_access()) {
            let offset = bytes_of(&each.steps);
            let fits = |bytes| subscript_fits(&offset, bytes, &length, &each.guards, block);
            if is_open_ended(&offset, end) && !each.bytes.is_some_and(fits) {
                return Some(each);
            }
        }
    }
    None
}

/// Whether data, or an argument that the `end` of a part does not depend on, can raise an index without limit.
fn is_open_ended(index: &Term, end: &Term) -> bool {
    match index.shape() {
        Shape::Argument(own) => !end.has(&|shape| matches!(shape, Shape::Argument(other) if other == own)),
        Shape::Choice(test, a, b)
            if let Shape::Operation(Operator::Less, low, high) = test.resolved().shape()
                && low.is_always_equal_to(a)
                && high.is_always_equal_to(b) =>
        {
            is_open_ended(a, end) && is_open_ended(b, end)
        }
        shape => shape.is_unbounded() || index.operands().into_iter().any(|operand| is_open_ended(operand, end)),
    }
}
