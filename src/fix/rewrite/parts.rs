//! Whether the parts of a pool of memory keep to themselves.
//!
//! Samples of each index have shown that they do, for some values of the arguments. That says nothing of an index that
//! data decides, or an argument or flag on which the end of its part does not depend. Such an index needs a proof.

use super::algebra::difference;
use super::bounds::{is_natural, outgrows_by_flag, subscript_fits};
use crate::cuda::{BufferId, BufferUse, KernelInstance, Operator, Term, TermKind, bytes_of};

/// A use that may run out of the part `changed`, or into it from another part.
pub fn use_across_parts(instance: &KernelInstance, changed: BufferId) -> Option<&BufferUse> {
    let root = instance.buffer(changed).root;
    let parts: Vec<_> =
        instance.ids().filter(|&id| instance.buffer(id).root == root && !instance.buffer(id).is_member()).collect();
    let leads_to =
        |from: BufferId, to| std::iter::successors(Some(from), |&id| instance.buffer(id).next).any(|id| id == to);
    let block = instance.seen_blocks.first().copied();
    for id in parts {
        let part = instance.buffer(id);
        let has_predecessor = instance.ids().any(|other| instance.buffer(other).next == Some(id));
        for each in instance.uses_of(id).filter(|each| each.is_access()) {
            let offset = bytes_of(&each.steps);
            let may_run_back = has_predecessor && leads_to(changed, id) && subtracts_open_end(&offset, &part.offset);
            if may_run_back && !is_natural(&offset, &Term::unknown(), &each.guards) {
                return Some(each);
            }
            if part.next.is_some_and(|next| is_open_ended(&part.offset, &instance.buffer(next).offset)) {
                // The next part is placed without regard to this one, so another launch may order them differently.
                return Some(each);
            }
            let Some(next) = part.next.filter(|_| leads_to(id, changed)) else { continue };
            let end = &instance.buffer(next).offset;
            let length = difference(end, &part.offset);
            let fits = |bytes| {
                subscript_fits(&offset, bytes, &length, &each.guards, block)
                    && !outgrows_by_flag(&offset, &length, &each.guards, block)
            };
            if is_open_ended(&offset, end) && !each.bytes.is_some_and(fits) {
                return Some(each);
            }
        }
    }
    None
}

fn subtracts_open_end(index: &Term, start: &Term) -> bool {
    matches!(index.shape(), TermKind::Operation(Operator::Subtract, _, subtracted) if is_open_ended(subtracted, start))
        || !matches!(index.shape(), TermKind::Counter(_))
            && index.operands().into_iter().any(|operand| subtracts_open_end(operand, start))
}

/// Whether an index can grow without limit by data, or by an argument or flag that the `end` of its part does not follow.
fn is_open_ended(index: &Term, end: &Term) -> bool {
    match index.shape() {
        TermKind::Argument(own) => !end.has(&|shape| matches!(shape, TermKind::Argument(other) if other == own)),
        TermKind::Name(own, value) if matches!(value.unbracketed().shape(), TermKind::Overridable(_)) => {
            !end.has(&|shape| matches!(shape, TermKind::Name(other, _) if other.key() == own.key()))
        }
        TermKind::Choice(test, a, b)
            if let TermKind::Operation(Operator::Less, low, high) = test.resolved().shape()
                && low.is_always_equal_to(a)
                && high.is_always_equal_to(b) =>
        {
            is_open_ended(a, end) && is_open_ended(b, end)
        }
        shape => shape.is_unbounded() || index.operands().into_iter().any(|operand| is_open_ended(operand, end)),
    }
}
