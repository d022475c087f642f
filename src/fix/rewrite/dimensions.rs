//! Decides whether a subscript of a declared array stays in its dimension.
//!
//! C++ requires that it does, and yet programs run on into the next row, as `tile[0][i]` does in a flat loop. An edit
//! that moves rows would break those. So a subscript that `bounds` cannot prove is trusted to obey C++ only if nothing
//! but the block's size could take it outside, and it stays inside for each *seen* block, which is one that the kernel
//! is known to be launched with.

use super::bounds::{is_within, outgrows_by_flag, subscript_fits};
use super::buffer_group::{BufferGroup, GroupMember};
use crate::cuda::{AddressStep, BufferUse, Operator, StepKind, Term, TermKind, bytes_of};

/// Whether a use stays in the dimension of this `rank`, where 0 is the innermost one.
pub fn stays_in_dimension(group: &BufferGroup<'_>, member: GroupMember<'_>, access: &BufferUse, rank: usize) -> bool {
    let mut answers = group.dimension_answers.borrow_mut();
    *answers.entry((access, rank)).or_insert_with(|| judge_dimension(member, access, rank))
}

/// Whether all of `steps` are subscripts of one expression, as in `tile[y][x]`.
pub fn are_subscripts_of_one_array(steps: &[AddressStep]) -> bool {
    let first_token = |step: &AddressStep| match step.kind {
        StepKind::Subscript(tokens) => Some(tokens.start),
        StepKind::Addition | StepKind::Subtraction | StepKind::Drift => None,
    };
    steps.iter().all(|step| first_token(step).is_some() && first_token(step) == first_token(&steps[0]))
}

/// The claim that `offset` is not negative and `offset + size <= limit`. The innermost dimension is measured in bytes,
/// because a use may be wider than an element, and each outer one in values of its subscript.
struct DimensionClaim {
    offset: Term,
    size: u32,
    limit: Term,
}

/// Works out the answer that [`stays_in_dimension`] remembers.
fn judge_dimension(member: GroupMember<'_>, access: &BufferUse, rank: usize) -> bool {
    let Some(length) = member.buffer.buffer_type.dimensions().into_iter().rev().nth(rank).flatten() else {
        return false;
    };
    let steps: Vec<&AddressStep> = access.steps.iter().filter(|step| step.rank == rank && !step.is_zero()).collect();
    let claim = if rank == 0 {
        let Some(size) = access.bytes else { return false };
        let limit = length.with_number(Operator::Multiply, member.element_bytes);
        DimensionClaim { offset: bytes_of(steps.iter().copied()), size, limit }
    } else {
        let unit_steps: Vec<_> = steps.iter().map(|&step| AddressStep { unit: Some(1), ..step.clone() }).collect();
        DimensionClaim { offset: bytes_of(&unit_steps), size: 1, limit: length.clone() }
    };
    let DimensionClaim { offset, size, limit } = &claim;
    let is_first_element = steps.is_empty() && (rank > 0 || *size == member.element_bytes);
    if is_first_element || is_within(offset, *size, limit, &access.guards) {
        return true;
    }
    // There is no proof. The subscript is still trusted if it is meant for one row, if no `-D` macro can make it
    // outgrow that row, and if it fits with the blocks that are seen.
    (steps.is_empty() || starts_from_chosen_row(member, access, &steps, rank))
        && !outgrows_by_flag(offset, limit, &access.guards, member.instance.seen_blocks.first().copied())
        && (fits_seen_blocks(member, access, &claim) || fits_all_samples(member, access, &claim))
}

/// Whether the claim holds in this build for each block that is seen, or for any block if none is seen.
fn fits_seen_blocks(member: GroupMember<'_>, access: &BufferUse, claim: &DimensionClaim) -> bool {
    let fits = |block| subscript_fits(&claim.offset, claim.size, &claim.limit, &access.guards, block);
    member.instance.blocks_to_check().all(fits)
}

/// Whether the claim holds for each value that the offset takes in a sample of the threads and iterations. Samples can
/// replace a proof only if nothing but the thread and counted loops decides the offset.
fn fits_all_samples(member: GroupMember<'_>, access: &BufferUse, claim: &DimensionClaim) -> bool {
    if claim.offset.has(&|shape| shape.is_unbounded() || matches!(shape, TermKind::Argument(_))) {
        return false;
    }
    let is_inside =
        |value: i64| value >= 0 && claim.limit.constant().is_some_and(|limit| value + i64::from(claim.size) <= limit);
    access.values(&claim.offset, member.instance.samples(None)).all(is_inside)
}

/// Whether `steps`, which are a use's steps of one rank, start from a row that the source has chosen. A pointer to the
/// start of the whole array is meant to run through all its rows.
fn starts_from_chosen_row(member: GroupMember<'_>, access: &BufferUse, steps: &[&AddressStep], rank: usize) -> bool {
    if access.steps.len() == member.rank() && are_subscripts_of_one_array(&access.steps) {
        return true;
    }
    // A helper that is given `tile[0]` in one call and `tile[y]` in another works on one row in both.
    let tokens = |step: &AddressStep| step.index.site.map(|site| site.tokens);
    member.accesses().any(|other| {
        let has_same_indexes = steps.iter().all(|step| other.steps.iter().any(|theirs| tokens(theirs) == tokens(step)));
        has_same_indexes && other.steps.iter().any(|step| step.rank == rank + 1 && !step.is_zero())
    })
}
