//! Puts an array's dimensions in another order.

use super::buffer_group::BufferGroup;
use super::draft::RewriteDraft;
use super::map::subscripts;
use crate::cuda::{Term, UseKind};
use crate::fix::outcome::{EditStyle, RefusalReason, Rewrite, RewriteResult};

/// `order` has, for each new position, the old one.
pub fn reorder<'a>(family: &'a BufferGroup<'a>, order: &[usize]) -> RewriteResult<Rewrite> {
    family.refuse_sizes()?;
    let mut draft = RewriteDraft::new(family);
    for &member in &family.members {
        let refusal = || family.refusal(RefusalReason::Declaration, member.buffer.declarator.statement);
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
                return Err(family.refuse(RefusalReason::Matrix, each));
            } else if each.bytes != Some(member.element_bytes) {
                return Err(family.refuse(RefusalReason::Width, each));
            }
            rearrange(&mut draft, member.number, &subscripts(family, member, each)?, order)?;
        }
    }
    draft.finish(EditStyle::Reordering)
}

fn rearrange(draft: &mut RewriteDraft<'_>, instance: usize, terms: &[&Term], order: &[usize]) -> RewriteResult {
    let (site, whole, spans) = draft.brackets(terms)?;
    draft.check_order_is_free(terms)?;
    let pieces =
        spans.iter().zip(order).map(|(&span, &old)| (span, draft.family.text.written(spans[old]).to_owned())).collect();
    draft.request(instance, site, whole, pieces)
}
