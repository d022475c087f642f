//! Puts an array's dimensions in another order.

use super::buffer_group::BufferGroup;
use super::draft::RewriteDraft;
use super::map::subscripts;
use crate::cuda::{Term, UseKind};
use crate::fix::outcome::{EditStyle, RefusalReason, Rewrite, RewriteResult};

/// `order` has, for each new position, the old one.
pub fn reorder<'a>(group: &'a BufferGroup<'a>, order: &[usize]) -> RewriteResult<Rewrite> {
    group.refuse_sizes()?;
    let mut draft = RewriteDraft::new(group);
    for &member in &group.members {
        let refusal = || group.refusal(RefusalReason::Declaration, member.buffer.declarator.statement);
        let lengths =
            member.buffer.buffer_type.dimensions().into_iter().collect::<Option<Vec<_>>>().ok_or_else(refusal)?;
        if !member.buffer.restated.is_empty() || lengths.len() != order.len() {
            return Err(refusal());
        }
        for length in &lengths {
            draft.check_declared_here(member, length)?;
        }
        rearrange(&mut draft, member.number, &lengths, order)?;
        for each in member.accesses() {
            if matches!(each.kind, UseKind::Matrix { .. }) {
                return Err(group.refuse(RefusalReason::Matrix, each));
            } else if each.bytes != Some(member.element_bytes) {
                return Err(group.refuse(RefusalReason::Width, each));
            }
            rearrange(&mut draft, member.number, &subscripts(group, member, each)?, order)?;
        }
    }
    draft.finish(EditStyle::Reordering)
}

fn rearrange(draft: &mut RewriteDraft<'_>, instance: usize, terms: &[&Term], order: &[usize]) -> RewriteResult {
    let (site, whole, spans) = draft.brackets(terms)?;
    draft.check_order_is_free(terms)?;
    let pieces =
        spans.iter().zip(order).map(|(&span, &old)| (span, draft.group.text.written(spans[old]).to_owned())).collect();
    draft.request(instance, site, whole, pieces)
}
