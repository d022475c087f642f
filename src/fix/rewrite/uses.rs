//! Checks and takes apart a single use of a buffer, in the ways that several rewriters need.
//!
//! A use's address is a list of *steps*, each a subscript or an addition to a pointer. A step's `rank` says which
//! dimension it moves along, and is 0 for the innermost.

use super::alignment::{TrustedConstants, alignment_trusting};
use super::buffer_group::{BufferGroup, GroupMember};
use super::dimensions::{are_subscripts_of_one_array, stays_in_dimension};
use crate::cuda::{AddressStep, BufferUse, StepKind, Term, UseKind};
use crate::fix::layouts::Layout;
use crate::fix::refusal::{RefusalReason, RewriteResult};

/// The steps that move a use within a row, or through a flat array.
pub fn column_steps(access: &BufferUse) -> impl DoubleEndedIterator<Item = &AddressStep> {
    access.steps.iter().filter(|step| step.rank == 0 && !step.is_zero())
}

/// Whether a step adds an index that is written in the source, as `p[i]` and `p + i` do.
pub fn adds_written_index(step: &AddressStep) -> bool {
    matches!(step.kind, StepKind::Subscript(_) | StepKind::Addition)
}

/// The subscripts of a use that is written as one element of the array, such as `tile[y][x]`.
pub fn written_subscripts<'a>(member: GroupMember<'_>, access: &'a BufferUse) -> Option<Vec<&'a Term>> {
    let (subscripts, later_steps) = access.steps.split_at_checked(member.rank())?;
    let is_one_element = subscripts.iter().rev().enumerate().all(|(rank, step)| step.rank == rank)
        && are_subscripts_of_one_array(subscripts)
        && subscripts.last()?.unit == Some(member.element_bytes)
        && later_steps.iter().all(AddressStep::is_zero);
    if !is_one_element {
        return None;
    }
    Some(subscripts.iter().map(|step| &step.index).collect())
}

/// The [`written_subscripts`] of a use. Refuses unless all but the outermost stay in their dimensions.
pub fn checked_subscripts<'a>(
    group: &BufferGroup<'_>,
    member: GroupMember<'_>,
    access: &'a BufferUse,
) -> RewriteResult<Vec<&'a Term>> {
    let Some(subscripts) = written_subscripts(member, access) else {
        return Err(group.refusal_at_use(RefusalReason::Index, access));
    };
    if !(0..member.rank() - 1).all(|rank| stays_in_dimension(group, member, access, rank)) {
        return Err(group.refusal_at_use(RefusalReason::LeavesRow, access));
    }
    Ok(subscripts)
}

/// The bytes that a use moves, if that is one element, or a vector that is aligned to its size within the buffer.
pub fn aligned_piece_bytes(member: GroupMember<'_>, access: &BufferUse) -> Option<u32> {
    let bytes = access.bytes?;
    // A vector is aligned within the buffer only if the buffer itself starts at a multiple of its size.
    let is_aligned = bytes == member.element_bytes
        || bytes == access.alignment && alignment_trusting(&member.buffer.offset, TrustedConstants::Fixed) >= bytes;
    is_aligned.then_some(bytes)
}

/// Refuses a use that an index map for `layout` would tear apart: a wmma matrix, or a vector that the layout splits.
pub fn check_stays_whole(
    group: &BufferGroup<'_>,
    layout: Layout,
    member: GroupMember<'_>,
    access: &BufferUse,
) -> RewriteResult {
    if matches!(access.kind, UseKind::Matrix { .. }) {
        return Err(group.refusal_at_use(RefusalReason::Matrix, access));
    }
    let whole_bytes = group.bytes_in_member(layout.whole_bytes(), member);
    match aligned_piece_bytes(member, access) {
        Some(bytes) if bytes == member.element_bytes || bytes <= whole_bytes => Ok(()),
        _ => Err(group.refusal_at_use(RefusalReason::Width, access)),
    }
}
