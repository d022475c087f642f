//! Checks that the parts of a pool of shared memory do not reach into each other, so that one of them can change its
//! layout.
//!
//! A pool is one `__shared__` variable from which pointers carve several arrays, its parts, as in `float* b = a + n`.
//! `cuda` has already evaluated each index for some values of the arguments, and found no overlap. Those samples say
//! nothing of an *open-ended* index, which can grow while the end of its part stays where it is. An index is open-ended
//! if it depends on loaded data, or on a kernel argument or an overridable constant (such as a `-D` macro) that the end
//! does not depend on. With the `b` above, `a[i]` is open-ended for `i < m`, and not for `i < n`.
//!
//! An open-ended index needs a proof that it stays in its part, and `buffer_group` refuses the buffer if there is none.

use super::algebra::difference;
use super::bounds::{is_non_negative, outgrows_by_flag, subscript_fits};
use crate::cuda::{BufferId, BufferUse, KernelInstance, Operator, Term, TermKind, bytes_of};

/// The first use that may cross a border of the part `changed`, outwards or from another part of its pool.
pub fn use_across_parts(instance: &KernelInstance, changed: BufferId) -> Option<&BufferUse> {
    let root = instance.buffer(changed).root;
    let parts = instance.ids().filter(|&id| instance.buffer(id).root == root && !instance.buffer(id).is_member());
    for id in parts {
        for access in instance.uses_of(id).filter(|buffer_use| buffer_use.is_access()) {
            let offset = bytes_of(&access.steps);
            // The access, which is to the part `id`, is in the way in any of three cases. It may run backwards, and
            // `id` is `changed` or a later part. Or the order of `id` and the next part is not certain. Or it may run
            // forwards, and `id` is `changed` or an earlier part.
            if is_at_or_before(instance, changed, id) && may_run_before_start(instance, id, access, &offset)
                || has_unrelated_successor(instance, id)
                || is_at_or_before(instance, id, changed) && may_run_past_end(instance, id, access, &offset)
            {
                return Some(access);
            }
        }
    }
    None
}

/// Whether the part `later` is the part `earlier`, or follows it in the pool.
fn is_at_or_before(instance: &KernelInstance, earlier: BufferId, later: BufferId) -> bool {
    std::iter::successors(Some(earlier), |&id| instance.buffer(id).next).any(|id| id == later)
}

/// Whether the start of the part `id` can grow while that of the next part stays, so that another launch or build may
/// put the two in another order.
fn has_unrelated_successor(instance: &KernelInstance, id: BufferId) -> bool {
    let part = instance.buffer(id);
    part.next.is_some_and(|next| is_open_ended(&part.offset, &instance.buffer(next).offset))
}

/// Whether an access at `offset` bytes from the start of its part may reach back into the part before.
fn may_run_before_start(instance: &KernelInstance, id: BufferId, access: &BufferUse, offset: &Term) -> bool {
    let has_predecessor = instance.ids().any(|other| instance.buffer(other).next == Some(id));
    // `is_non_negative` takes the length of a row only to assume that the constants in it are not negative. Passing an
    // unknown length makes it assume nothing.
    has_predecessor
        && subtracts_open_ended(offset, &instance.buffer(id).offset)
        && !is_non_negative(offset, &Term::unknown(), &access.guards)
}

/// Whether an access at `offset` bytes from the start of its part may reach into the next part.
fn may_run_past_end(instance: &KernelInstance, id: BufferId, access: &BufferUse, offset: &Term) -> bool {
    let part = instance.buffer(id);
    let Some(next) = part.next else { return false };
    let end = &instance.buffer(next).offset;
    if !is_open_ended(offset, end) {
        return false;
    }
    let Some(bytes) = access.bytes else { return true };
    let length = difference(end, &part.offset);
    // The access must fit in this build, and no `-D` macro may move it without also changing the part's length.
    let may_leave = |block| {
        !subscript_fits(offset, bytes, &length, &access.guards, block)
            || outgrows_by_flag(offset, &length, &access.guards, block)
    };
    instance.blocks_to_check().any(may_leave)
}

/// Whether an index subtracts something that can grow while the `start` of its part stays where it is.
fn subtracts_open_ended(index: &Term, start: &Term) -> bool {
    match index.kind() {
        TermKind::Operation(Operator::Subtract, _, subtracted) if is_open_ended(subtracted, start) => true,
        TermKind::Counter(_) => false,
        _ => index.operands().into_iter().any(|operand| subtracts_open_ended(operand, start)),
    }
}

/// Whether `index` can grow while `end` stays where it is. That is so if it has an unknown value such as loaded data, a
/// loop counter without a limit, or an argument or overridable constant that `end` does not have.
fn is_open_ended(index: &Term, end: &Term) -> bool {
    match index.kind() {
        TermKind::Argument(argument) => {
            !end.has(&|shape| matches!(shape, TermKind::Argument(other) if other == argument))
        }
        TermKind::Name(flag, value) if matches!(value.unbracketed().kind(), TermKind::Overridable(_)) => {
            !end.has(&|shape| matches!(shape, TermKind::Name(other, _) if other.key() == flag.key()))
        }
        // `a < b ? a : b` is a minimum, which is limited if either side is.
        TermKind::Choice(test, a, b)
            if let TermKind::Operation(Operator::Less, low, high) = test.resolved().kind()
                && low.is_always_equal_to(a)
                && high.is_always_equal_to(b) =>
        {
            is_open_ended(a, end) && is_open_ended(b, end)
        }
        shape => shape.is_unbounded() || index.operands().into_iter().any(|operand| is_open_ended(operand, end)),
    }
}
