//! Puts an array's dimensions in another order, in its declaration and in every use.
//!
//! ```text
//! float t[128][8];  t[y][x]   ->   float t[8][128];  t[x][y]
//! ```

use super::buffer_group::{BufferGroup, GroupMember};
use super::draft::RewriteDraft;
use super::outcome::{EditStyle, Rewrite};
use super::uses::checked_subscripts;
use crate::cuda::{Term, UseKind};
use crate::fix::refusal::{RefusalReason, RewriteResult};

/// Reorders the dimensions of each buffer. `order` has, for each new position, the old one.
pub fn reorder<'a>(group: &'a BufferGroup<'a>, order: &[usize]) -> RewriteResult<Rewrite> {
    group.check_size_is_unused()?;
    let mut draft = RewriteDraft::new(group);
    for &member in &group.members {
        let lengths = match member.all_dimensions() {
            // A pointer or reference whose type repeats the lengths would keep their old order.
            Some(lengths) if member.buffer.restated.is_empty() && lengths.len() == order.len() => lengths,
            _ => return Err(group.refusal_at_declaration(RefusalReason::Declaration, member)),
        };
        for length in &lengths {
            draft.check_declared_here(member, length)?;
        }
        reorder_brackets(&mut draft, member, &lengths, order)?;
        for access in member.accesses() {
            if matches!(access.kind, UseKind::Matrix { .. }) {
                return Err(group.refusal_at_use(RefusalReason::Matrix, access));
            }
            // The elements of a vector would stop being neighbours.
            if access.bytes != Some(member.element_bytes) {
                return Err(group.refusal_at_use(RefusalReason::Width, access));
            }
            reorder_brackets(&mut draft, member, &checked_subscripts(group, member, access)?, order)?;
        }
    }
    draft.finish(EditStyle::Reordering)
}

/// Exchanges the texts of terms that are written as `[a][b]`.
fn reorder_brackets(
    draft: &mut RewriteDraft<'_>,
    member: GroupMember<'_>,
    terms: &[&Term],
    order: &[usize],
) -> RewriteResult {
    let brackets = draft.brackets(terms)?;
    draft.check_order_is_free(terms)?;
    let new_texts = order.iter().map(|&old| draft.group.text.written(brackets.spans[old]).to_owned());
    let edits = brackets.spans.iter().copied().zip(new_texts).collect();
    draft.request(member.instance_number, brackets.whole, edits)
}
