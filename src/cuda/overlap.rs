//! Finds buffers that share bytes. Two may do so in turn; if they do at once, neither can change alone.

use std::ops::Range;

use super::buffer::{BufferHome, BufferId, BufferUse, KernelInstance, Pin, UseKind, bytes_of};
use super::preprocessor::TokenRange;
use super::term::{Domain, Term, TermKind};
use super::term_values::TermSample;

/// An unknown argument must have some value for parts to be put in order.
const PLACEHOLDER: Option<i64> = Some(64);
/// The rows of a wmma matrix, at the least.
const MATRIX_ROWS: i64 = 8;

/// A buffer that has uses, in the bytes of its root.
struct Extent {
    id: BufferId,
    start: i64,
    /// What its uses are seen to touch, or may touch.
    touched: Range<i64>,
    /// The use that goes furthest.
    widest: TokenRange,
}

pub fn offset(instance: &KernelInstance, id: BufferId) -> Option<i64> {
    TermSample::first(instance.block, PLACEHOLDER).value(&instance.buffer(id).offset)
}

pub fn settle(instance: &mut KernelInstance) {
    pin_members_of_used_structs(instance);
    let mut roots: Vec<_> =
        instance.buffers.iter().filter(|buffer| buffer.parent().is_some()).map(|each| each.root).collect();
    roots.sort_unstable();
    roots.dedup();
    for root in roots {
        merge_aliases(instance, root);
        let used = used_in(instance, root);
        let Some(extents) = used.iter().map(|&id| extent(instance, id)).collect::<Option<Vec<_>>>() else {
            for id in used {
                instance.pin(id, Pin::UnknownPlace, instance.buffer(id).declarator.statement);
            }
            continue;
        };
        for own in &extents {
            for other in extents.iter().filter(|other| other.id != own.id) {
                let overlaps = own.touched.start < other.touched.end && other.touched.start < own.touched.end;
                instance.buffers[own.id.0].is_reused |= overlaps;
                if overlaps && !take_turns(instance, own.id, other.id) {
                    let culprit = if own.start < other.start { own.widest } else { other.widest };
                    instance.pin(own.id, Pin::Overlap, culprit);
                }
            }
            let later = extents.iter().filter(|other| other.start >= own.touched.end && other.start > own.start);
            instance.buffers[own.id.0].next = later.min_by_key(|other| other.start).map(|other| other.id);
        }
    }
}

fn used_in(instance: &KernelInstance, root: BufferId) -> Vec<BufferId> {
    instance.ids().filter(|&id| instance.buffer(id).root == root && instance.uses_of(id).next().is_some()).collect()
}

fn pin_members_of_used_structs(instance: &mut KernelInstance) {
    for id in instance.ids() {
        let BufferHome::Member { of, .. } = instance.buffer(id).home else { continue };
        let whole = instance.uses_of(of).find(|each| !matches!(each.kind, UseKind::Size));
        if let Some(statement) = whole.map(|each| each.statements[0]) {
            instance.pin(id, Pin::Overlap, statement);
        }
    }
}

/// A pointer to the start of a part, with another type, is only a cast of it.
fn merge_aliases(instance: &mut KernelInstance, root: BufferId) {
    let mut parts = used_in(instance, root);
    parts.retain(|&id| !matches!(instance.buffer(id).home, BufferHome::Member { .. }));
    let rank = |instance: &KernelInstance, id| instance.buffer(id).buffer_type.rank();
    parts.sort_by_key(|&id| {
        let bytes = instance.buffer(id).element_bytes();
        (std::cmp::Reverse(rank(instance, id)), bytes == Some(1), bytes)
    });
    for (position, &kept) in parts.iter().enumerate() {
        for &alias in &parts[position + 1..] {
            let has_members =
                instance.buffers.iter().any(|each| matches!(each.home, BufferHome::Member { of, .. } if of == kept));
            if rank(instance, alias) == 1
                && !has_members
                && instance.uses_of(kept).next().is_some()
                && instance.buffer(kept).offset.is_always_equal_to(&instance.buffer(alias).offset)
                && !take_turns(instance, kept, alias)
            {
                for each in instance.uses.iter_mut().filter(|each| each.buffer == alias) {
                    each.buffer = kept;
                }
                for tied in instance.ties.iter_mut().flat_map(|(pair, _)| pair).filter(|tied| **tied == alias) {
                    *tied = kept;
                }
            }
        }
    }
}

/// Whether one is done with before the other is first used, and neither reads what the other wrote.
fn take_turns(instance: &KernelInstance, a: BufferId, b: BufferId) -> bool {
    let lifetime = |id: BufferId| {
        let is_own = |each: &BufferUse| each.buffer == id && each.is_access();
        let (first, last) = (instance.uses.iter().position(is_own)?, instance.uses.iter().rposition(is_own)?);
        let is_followed =
            instance.uses_of(id).all(|each| !matches!(each.kind, UseKind::Pin(Pin::NotFollowed | Pin::Bulk)));
        let starts_afresh = instance.uses[first].writes() && !may_be_skipped(&instance.uses[first]);
        // Only replay shows that it reads nothing but its own writes, and replay cannot where data picks the element.
        let is_followed = is_followed && !instance.uses_of(id).any(|each| bytes_of(&each.steps).has(&is_data));
        (is_followed && starts_afresh && !instance.uses[last].writes()).then_some(first..last)
    };
    // In a loop around both, the earlier one comes again, and must then be written again.
    let is_before = |earlier: &Range<usize>, later: &Range<usize>| {
        let [written, read, next] = [earlier.start, earlier.end, later.start].map(|each| &instance.uses[each].loops);
        earlier.end < later.start && read.iter().all(|each| written.contains(each) || !next.contains(each))
    };
    lifetime(a).zip(lifetime(b)).is_some_and(|(a, b)| is_before(&a, &b) || is_before(&b, &a))
}

fn is_data(shape: &TermKind) -> bool {
    matches!(shape, TermKind::Unknown(domain) if *domain != Domain::Natural)
}

/// Whether arguments, data or the build decide if a use runs, and not only its loops and the thread.
fn may_be_skipped(each: &BufferUse) -> bool {
    let is_open = |guard: &&Term| {
        guard.has(&|shape| matches!(shape, TermKind::Argument(_) | TermKind::Unknown(_) | TermKind::Overridable(_)))
            && !guard.has(&|shape| matches!(shape, TermKind::Counter(_)))
    };
    each.guards.iter().filter(is_open).count() > each.loops.len()
}

fn extent(instance: &KernelInstance, id: BufferId) -> Option<Extent> {
    let buffer = instance.buffer(id);
    // A part that is placed by a test may lie elsewhere for other arguments than the sampled ones.
    let is_choice = |shape: &TermKind| matches!(shape, TermKind::Choice(test, a, _) if test.constant().is_none() && !is_compared(a, test));
    let start = offset(instance, id).filter(|_| !buffer.offset.has(&is_choice))?;
    let declared = buffer.buffer_type.bytes().map(i64::from);
    let mut extent = Extent { id, start, touched: 0..declared.unwrap_or(1), widest: buffer.declarator.statement };
    let is_whole_pool =
        |each: &BufferUse| each.names_pool && buffer.name != instance.buffer(buffer.root).declarator.name;
    for each in instance.uses_of(id) {
        let touched = match &each.kind {
            UseKind::Pin(Pin::NotFollowed | Pin::Bulk) if declared.is_none() => 0..i64::from(i32::MAX),
            UseKind::Pin(_) | UseKind::Size => continue,
            // The start of a pool stands for all of it, so an index that nothing bounds may go on into any part.
            _ if is_whole_pool(each) && !is_bounded(instance, each) => 0..i64::from(i32::MAX),
            _ => touched(instance, each),
        };
        if touched.start < extent.touched.start
            || touched.end > extent.touched.end
            || extent.widest == buffer.declarator.statement
        {
            extent.widest = each.statements[0];
        }
        extent.touched = touched.start.min(extent.touched.start)..touched.end.max(extent.touched.end);
    }
    extent.touched = start.saturating_add(extent.touched.start)..start.saturating_add(extent.touched.end);
    Some(extent)
}

/// Whether a choice is a `min` or a `max`, which picks one of the values that it compares.
fn is_compared(chosen: &Term, test: &Term) -> bool {
    test.resolved().operands().into_iter().any(|side| side.is_always_equal_to(chosen))
}

fn is_bounded(instance: &KernelInstance, each: &BufferUse) -> bool {
    let offset = bytes_of(&each.steps);
    !offset.has(&TermKind::is_unbounded) && each.values(&offset, instance.samples(PLACEHOLDER)).next().is_some()
}

fn touched(instance: &KernelInstance, each: &BufferUse) -> Range<i64> {
    let mut bytes = i64::from(each.bytes.unwrap_or(1));
    if let UseKind::Matrix { pitch, .. } = &each.kind {
        let element = i64::from(instance.buffer(each.buffer).element_bytes().unwrap_or(1));
        bytes = bytes.saturating_add(instance.value(pitch).unwrap_or(0).saturating_mul(element * (MATRIX_ROWS - 1)));
    }
    let offset = bytes_of(&each.steps);
    let offsets = each.values(&offset, instance.samples(PLACEHOLDER));
    offsets.fold(0..0, |all, offset| all.start.min(offset)..all.end.max(offset.saturating_add(bytes)))
}
