//! Finds the buffers that share bytes: the members of a union, and the parts of one pool. `kernel` runs this last on
//! each instance.
//!
//! Two buffers may use the same bytes in turn, and each can then change its layout alone. If they use them at the same
//! time, one may read what the other wrote, so both are pinned. A part has no declared length, so the bytes that it
//! touches are found by sampling its uses.

use std::ops::Range;

use super::buffer::{BufferHome, BufferId, BufferUse, KernelInstance, Pin, UseKind, bytes_of};
use super::preprocessor::TokenRange;
use super::term::{Domain, Term, TermKind};
use super::term_values::TermSample;

/// The value that is assumed for unknown kernel arguments, without which parts could not be put in order.
const ARGUMENT_PLACEHOLDER: Option<i64> = Some(64);
/// The fewest rows that a wmma matrix has.
const MATRIX_ROWS: i64 = 8;

/// The bytes that a use may touch if nothing bounds it.
const TO_THE_END: Range<i64> = 0..i32::MAX as i64;

/// Where a buffer that has uses lies, in bytes from the start of its root.
struct BufferExtent {
    id: BufferId,
    start: i64,
    /// The bytes that it is declared with, and that its uses are seen to touch or may touch.
    touched: Range<i64>,
    /// The statement of the last use that widened `touched`, or else of the first use.
    widest_use: TokenRange,
}

/// Bytes from the start of a buffer's root to the buffer, with a placeholder for unknown kernel arguments.
pub fn offset(instance: &KernelInstance, id: BufferId) -> Option<i64> {
    TermSample::first(instance.block, ARGUMENT_PLACEHOLDER).value(&instance.buffer(id).offset)
}

/// Merges the parts that are only casts of each other, pins the buffers that use the same bytes at the same time, and
/// fills in `Buffer::next` and `Buffer::is_reused`.
pub fn settle(instance: &mut KernelInstance) {
    pin_members_of_used_structs(instance);
    let inner_buffers = instance.buffers.iter().filter(|buffer| buffer.parent().is_some());
    let mut roots: Vec<_> = inner_buffers.map(|buffer| buffer.root).collect();
    roots.sort_unstable();
    roots.dedup();
    for root in roots {
        merge_aliases(instance, root);
        let used = used_in(instance, root);
        match used.iter().map(|&id| extent(instance, id)).collect::<Option<Vec<_>>>() {
            Some(extents) => compare_extents(instance, &extents),
            // A part at an unknown place may overlap any other.
            None => {
                for id in used {
                    instance.pin(id, Pin::UnknownPlace, instance.buffer(id).declarator.statement);
                }
            }
        }
    }
}

/// Compares each buffer of one root with the others, to pin it if it overlaps one and to find the buffer after it.
fn compare_extents(instance: &mut KernelInstance, extents: &[BufferExtent]) {
    for extent in extents {
        for other in extents.iter().filter(|other| other.id != extent.id) {
            let overlaps = extent.touched.start < other.touched.end && other.touched.start < extent.touched.end;
            instance.buffers[extent.id.0].is_reused |= overlaps;
            if overlaps && !take_turns(instance, extent.id, other.id) {
                // The buffer that starts first is the one that runs into the other.
                let culprit = if extent.start < other.start { extent.widest_use } else { other.widest_use };
                instance.pin(extent.id, Pin::Overlap, culprit);
            }
        }
        let later = extents.iter().filter(|other| other.start >= extent.touched.end && other.start > extent.start);
        instance.buffers[extent.id.0].next = later.min_by_key(|other| other.start).map(|other| other.id);
    }
}

/// The buffers in a root that have uses.
fn used_in(instance: &KernelInstance, root: BufferId) -> Vec<BufferId> {
    instance.ids().filter(|&id| instance.buffer(id).root == root && instance.uses_of(id).next().is_some()).collect()
}

/// Pins the members of each struct that is also used as a whole, since that use relies on their layout.
fn pin_members_of_used_structs(instance: &mut KernelInstance) {
    for id in instance.ids() {
        let BufferHome::Member { of: owner, .. } = instance.buffer(id).home else { continue };
        let Some(whole) = instance.uses_of(owner).find(|buffer_use| !matches!(buffer_use.kind, UseKind::Size)) else {
            continue;
        };
        let statement = whole.statements[0];
        instance.pin(id, Pin::Overlap, statement);
    }
}

/// Moves the uses of each part that is only a cast of another to that other one.
fn merge_aliases(instance: &mut KernelInstance, root: BufferId) {
    let mut parts = used_in(instance, root);
    parts.retain(|&id| !instance.buffer(id).is_member());
    // The view that is kept has the most dimensions, and then the smallest element that is not a plain byte.
    parts.sort_by_key(|&id| {
        let buffer = instance.buffer(id);
        let bytes = buffer.element_bytes();
        (std::cmp::Reverse(buffer.buffer_type.rank()), bytes == Some(1), bytes)
    });
    for (index, &kept) in parts.iter().enumerate() {
        for &alias in &parts[index + 1..] {
            if is_cast_of(instance, alias, kept) {
                move_uses(instance, alias, kept);
            }
        }
    }
}

/// Whether `alias` is a flat view that starts where `kept` does, and that is in use at the same time.
fn is_cast_of(instance: &KernelInstance, alias: BufferId, kept: BufferId) -> bool {
    let has_members = instance.buffers.iter().any(|buffer| buffer.is_member() && buffer.parent() == Some(kept));
    instance.buffer(alias).buffer_type.rank() == 1
        && !has_members
        && instance.uses_of(kept).next().is_some()
        && instance.buffer(kept).offset.is_always_equal_to(&instance.buffer(alias).offset)
        && !take_turns(instance, kept, alias)
}

fn move_uses(instance: &mut KernelInstance, from: BufferId, to: BufferId) {
    let of_uses = instance.uses.iter_mut().map(|buffer_use| &mut buffer_use.buffer);
    let of_ties = instance.ties.iter_mut().flat_map(|(pair, _)| pair);
    for id in of_uses.chain(of_ties).filter(|id| **id == from) {
        *id = to;
    }
}

/// Whether one buffer is done with before the other is first used, and neither reads what the other wrote.
fn take_turns(instance: &KernelInstance, a: BufferId, b: BufferId) -> bool {
    match (lifetime(instance, a), lifetime(instance, b)) {
        (Some(a), Some(b)) => ends_before(instance, a, b) || ends_before(instance, b, a),
        _ => false,
    }
}

/// The first and the last access of a buffer, as indexes into the instance's uses.
#[derive(Clone, Copy)]
struct BufferLifetime {
    first: usize,
    last: usize,
}

/// The time in which a buffer's bytes matter. Returns `None` unless all of its uses are followed, no index depends on
/// data, the first access is a write that is not skipped, and the last is a read.
fn lifetime(instance: &KernelInstance, id: BufferId) -> Option<BufferLifetime> {
    let is_access = |buffer_use: &BufferUse| buffer_use.buffer == id && buffer_use.is_access();
    let (first, last) = (instance.uses.iter().position(is_access)?, instance.uses.iter().rposition(is_access)?);
    let is_lost =
        instance.uses_of(id).any(|buffer_use| matches!(buffer_use.kind, UseKind::Pin(Pin::NotFollowed | Pin::Bulk)));
    // Only replay shows that a buffer reads nothing but its own writes, and it cannot where data picks the element.
    if is_lost || instance.uses_of(id).any(|buffer_use| bytes_of(&buffer_use.steps).has(&is_data)) {
        return None;
    }
    let starts_afresh = instance.uses[first].writes() && !may_be_skipped(&instance.uses[first]);
    (starts_afresh && !instance.uses[last].writes()).then_some(BufferLifetime { first, last })
}

/// Whether one lifetime is over when another begins. In a loop around the earlier buffer's last read and the later
/// one's first write, that read comes again, so the earlier buffer must also be written in that loop.
fn ends_before(instance: &KernelInstance, earlier: BufferLifetime, later: BufferLifetime) -> bool {
    let [around_write, around_read, around_later] =
        [earlier.first, earlier.last, later.first].map(|index| &instance.uses[index].loops);
    earlier.last < later.first && around_read.iter().all(|id| around_write.contains(id) || !around_later.contains(id))
}

/// Whether a node of a term may be data that the kernel has loaded. Any unknown may, except a natural number, which
/// stands for `blockIdx` or `gridDim`.
fn is_data(kind: &TermKind) -> bool {
    matches!(kind, TermKind::Unknown(domain) if *domain != Domain::Natural)
}

/// Whether arguments, data or the build decide if a use runs, and not only its loops and the thread.
fn may_be_skipped(buffer_use: &BufferUse) -> bool {
    // Every loop adds one unknown guard, so only guards beyond that number mean that the use may be skipped.
    let is_open = |guard: &&Term| {
        guard.has(&|kind| matches!(kind, TermKind::Argument(_) | TermKind::Unknown(_) | TermKind::Overridable(_)))
            && !guard.has(&|kind| matches!(kind, TermKind::Counter(_)))
    };
    buffer_use.guards.iter().filter(is_open).count() > buffer_use.loops.len()
}

/// Where a buffer lies, or `None` if its start is unknown.
fn extent(instance: &KernelInstance, id: BufferId) -> Option<BufferExtent> {
    let buffer = instance.buffer(id);
    // A part whose offset depends on a condition may lie elsewhere for other arguments than the sampled ones.
    let start = offset(instance, id)?;
    if buffer.offset.has(&is_open_choice) {
        return None;
    }
    let declared = buffer.buffer_type.bytes().map(i64::from);
    let mut extent =
        BufferExtent { id, start, touched: 0..declared.unwrap_or(1), widest_use: buffer.declarator.statement };
    let is_whole_pool =
        |buffer_use: &BufferUse| buffer_use.names_pool && buffer.name != instance.buffer(buffer.root).declarator.name;
    for buffer_use in instance.uses_of(id) {
        let touched = match &buffer_use.kind {
            UseKind::Pin(Pin::NotFollowed | Pin::Bulk) if declared.is_none() => TO_THE_END,
            UseKind::Pin(_) | UseKind::Size => continue,
            // The start of a pool stands for all of it, so an index that nothing bounds may go on into any part.
            _ if is_whole_pool(buffer_use) && !is_bounded(instance, buffer_use) => TO_THE_END,
            _ => touched(instance, buffer_use),
        };
        if touched.start < extent.touched.start
            || touched.end > extent.touched.end
            || extent.widest_use == buffer.declarator.statement
        {
            extent.widest_use = buffer_use.statements[0];
        }
        extent.touched = touched.start.min(extent.touched.start)..touched.end.max(extent.touched.end);
    }
    extent.touched = start.saturating_add(extent.touched.start)..start.saturating_add(extent.touched.end);
    Some(extent)
}

/// Whether a node is a `?:` whose test is no constant, other than a `min` or a `max`.
fn is_open_choice(kind: &TermKind) -> bool {
    matches!(kind, TermKind::Choice(test, if_true, _) if test.constant().is_none() && !is_compared(if_true, test))
}

/// Whether `chosen` is one of the values that `test` compares, as it is in a `min` or a `max`.
fn is_compared(chosen: &Term, test: &Term) -> bool {
    test.resolved().operands().into_iter().any(|side| side.is_always_equal_to(chosen))
}

/// Whether the source limits a use's offset, and some sample gives it a value.
fn is_bounded(instance: &KernelInstance, buffer_use: &BufferUse) -> bool {
    let offset = bytes_of(&buffer_use.steps);
    !offset.has(&TermKind::is_unbounded)
        && buffer_use.values(&offset, instance.samples(ARGUMENT_PLACEHOLDER)).next().is_some()
}

/// The bytes that a use touches in any sample, counted from the start of its buffer. The range is widened to include
/// offset 0.
fn touched(instance: &KernelInstance, buffer_use: &BufferUse) -> Range<i64> {
    let mut bytes = i64::from(buffer_use.bytes.unwrap_or(1));
    if let UseKind::Matrix { pitch, .. } = &buffer_use.kind {
        let element = i64::from(instance.buffer(buffer_use.buffer).element_bytes().unwrap_or(1));
        bytes = bytes.saturating_add(instance.value(pitch).unwrap_or(0).saturating_mul(element * (MATRIX_ROWS - 1)));
    }
    let offset = bytes_of(&buffer_use.steps);
    let offsets = buffer_use.values(&offset, instance.samples(ARGUMENT_PLACEHOLDER));
    let mut touched = 0..0;
    for offset in offsets {
        touched = touched.start.min(offset)..touched.end.max(offset.saturating_add(bytes));
    }
    touched
}
