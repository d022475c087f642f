//! Makes a [`PlacedArray`] of each buffer in the source, by finding its addresses and its accesses.
//!
//! A buffer's addresses follow from those of its `__shared__` variable and its offset in that variable. An access is
//! *owned* by the buffers that its addresses may touch and whose uses fit its source lines best. `placing` calls this
//! whenever the kernel's source could be read.

use std::collections::BTreeSet;
use std::ops::Range;

use super::array::{AlikeArray, ArrayDeclaration, PlacedArray};
use super::joint::joint_arrays;
use super::mentions::BufferMentions;
use super::span::AddressSpan;
use crate::cuda::index::type_bytes;
use crate::cuda::{BufferHome, BufferId, KernelInstance, KernelSource, Storage, Type};
use crate::fix::refusal::{Refusal, RefusalReason};
use crate::profile::AccessId;
use crate::sass::SharedAccesses;

/// A member of an array of structs gets an address range for at most this many of its copies.
const MAX_COPIES: u32 = 64;

/// Where the kernel's `__shared__` variables lie.
pub struct VariableAddresses<'a> {
    pub static_arrays: &'a [PlacedArray],
    /// The addresses of dynamic shared memory, which all `extern` variables share.
    pub dynamic: Range<u32>,
}

/// Returns one array for each buffer that has accesses, sorted by address, and then one joint array for each set of
/// them that shares an index.
pub fn arrays_in_source(
    mentions: &BufferMentions<'_>,
    variables: &VariableAddresses<'_>,
    spans: &[AddressSpan],
    accesses: &SharedAccesses<'_>,
) -> Vec<PlacedArray> {
    let instance = mentions.source.profiled();
    let ranges: Vec<_> = instance.ids().map(|id| address_ranges(instance, id, variables).unwrap_or_default()).collect();
    let owners = find_owners(mentions, spans, &ranges);
    let placer = BufferPlacer { mentions, variables, spans, accesses, ranges, owners };

    let used_buffers = instance.ids().filter(|&id| instance.uses_of(id).next().is_some());
    let mut arrays: Vec<_> = used_buffers.filter_map(|id| placer.array(id)).collect();
    arrays.sort_by_key(|array| array.addresses.start);
    let joint = joint_arrays(mentions.source, &arrays);
    arrays.extend(joint);
    arrays
}

/// The buffers that own each span. `ranges` has the addresses of each buffer, and is empty where they are unknown.
fn find_owners(
    mentions: &BufferMentions<'_>,
    spans: &[AddressSpan],
    ranges: &[Vec<Range<u32>>],
) -> Vec<BTreeSet<BufferId>> {
    let is_unplaced = |id: BufferId| ranges[id.0].is_empty();
    let mut owners = Vec::new();
    for span in spans {
        let may_touch = |id: BufferId| !span.is_exact || is_unplaced(id) || touches(span, &ranges[id.0]);
        owners.push(mentions.best_among(span.access, may_touch));
    }
    settle_unplaced(&mut owners, spans, is_unplaced);
    owners
}

fn touches(span: &AddressSpan, ranges: &[Range<u32>]) -> bool {
    ranges.iter().any(|range| span.overlaps(range))
}

/// Decides between several owners of a span when the source does not give the addresses of some of them.
///
/// A span with a single owner shows where that buffer lies. A span with several keeps the owner whose single-owner
/// spans it overlaps. If there is not exactly one such owner, it gets none.
fn settle_unplaced(owners: &mut [BTreeSet<BufferId>], spans: &[AddressSpan], is_unplaced: impl Fn(BufferId) -> bool) {
    let mut settled = Vec::new();
    for (span, owners) in spans.iter().zip(&*owners) {
        if owners.len() == 1 {
            settled.extend(owners.iter().map(|&owner| (span, owner)));
        }
    }
    for (span, owners) in spans.iter().zip(owners) {
        if owners.len() > 1 && owners.iter().any(|&id| is_unplaced(id)) {
            let overlaps = |other: &AddressSpan| span.is_exact && other.is_exact && span.overlaps(&other.addresses);
            owners.retain(|&id| settled.iter().any(|&(other, owner)| owner == id && overlaps(other)));
            if owners.len() > 1 {
                owners.clear();
            }
        }
    }
}

/// Everything that is needed to make the array of one buffer.
struct BufferPlacer<'a> {
    mentions: &'a BufferMentions<'a>,
    variables: &'a VariableAddresses<'a>,
    spans: &'a [AddressSpan],
    accesses: &'a SharedAccesses<'a>,
    /// The addresses of each copy of each buffer, by [`BufferId`]. The list is empty where they are unknown.
    ranges: Vec<Vec<Range<u32>>>,
    /// The buffers that own each of `spans`.
    owners: Vec<BTreeSet<BufferId>>,
}

impl BufferPlacer<'_> {
    /// The array of a buffer, or `None` if no access touches it.
    fn array(&self, id: BufferId) -> Option<PlacedArray> {
        let source = self.mentions.source;
        let known_ranges = &self.ranges[id.0];
        // A stray span lies in the buffer although no use in the source accounts for it.
        let (mut members, mut strays) = (Vec::new(), Vec::new());
        for (span, owners) in self.spans.iter().zip(&self.owners) {
            if owners.contains(&id) {
                members.push(span);
            } else if owners.is_empty() && span.is_exact && touches(span, known_ranges) {
                members.push(span);
                strays.push(span);
            }
        }
        let seen_start = members.iter().map(|span| span.addresses.start).min()?;
        let seen_end = members.iter().map(|span| span.addresses.end).max()?;
        let (addresses, copies) = match known_ranges.split_first() {
            Some((first, copies)) if members.iter().any(|span| span.is_exact) => (first.clone(), copies),
            _ => (seen_start..seen_end, &[][..]),
        };

        let mut declaration = declaration(source, id, self.variables);
        declaration.contradiction = declaration.contradiction.or(self.stray_access(&strays));
        let instance = source.profiled();
        let buffer = instance.buffer(id);
        Some(PlacedArray {
            in_script: None,
            name: Some(buffer.name.clone()),
            addresses,
            alike_arrays: copies.iter().map(|copy| AlikeArray { name: None, addresses: copy.clone() }).collect(),
            is_dynamic: instance.buffer(buffer.root).declarator.storage == Storage::Dynamic,
            is_alone: false,
            is_used_by_wmma: false,
            declaration: Some(declaration),
            accesses: members.iter().map(|span| span.access).collect(),
            suspects: self.accesses.keys().copied().filter(|&access| self.is_suspect(access, id)).collect(),
        })
    }

    /// A refusal for the first source line of `strays` on which `cuda` may have missed a use. A stray span lies in the
    /// buffer although no known use accounts for it.
    fn stray_access(&self, strays: &[&AddressSpan]) -> Option<Refusal> {
        let mut lines = strays.iter().flat_map(|span| self.accesses[&span.access].site.chain.iter());
        let location = lines.find(|line| self.mentions.source.may_hide_uses(line))?;
        Some(Refusal { reason: RefusalReason::StrayAccess, location: location.clone() })
    }

    /// Whether an access has no known addresses, and its source lines use this buffer or no buffer at all.
    fn is_suspect(&self, access: AccessId, id: BufferId) -> bool {
        let named = self.mentions.best(access);
        self.spans.iter().all(|span| span.access != access) && (named.is_empty() || named.contains(&id))
    }
}

/// The compiler's static array for the variable `root`, if exactly one has its name.
fn compiled_variable<'a>(
    instance: &KernelInstance,
    root: BufferId,
    variables: &VariableAddresses<'a>,
) -> Option<&'a PlacedArray> {
    let name = &instance.buffer(root).declarator.name;
    let mut namesakes = variables.static_arrays.iter().filter(|array| array.name.as_ref() == Some(name));
    match (namesakes.next(), namesakes.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}

/// The addresses of each copy of a buffer, or `None` if an unknown value decides them.
fn address_ranges(
    instance: &KernelInstance,
    id: BufferId,
    variables: &VariableAddresses<'_>,
) -> Option<Vec<Range<u32>>> {
    let buffer = instance.buffer(id);
    let root = match instance.buffer(buffer.root).declarator.storage {
        Storage::Dynamic => &variables.dynamic,
        _ => &compiled_variable(instance, buffer.root, variables)?.addresses,
    };
    let start_of = |id| root.start.checked_add(instance.value(&instance.buffer(id).offset)?.try_into().ok()?);
    let start = start_of(id)?;
    let is_static_variable = buffer.parent().is_none() && buffer.declarator.storage == Storage::Shared;
    let end = match (buffer.buffer_type.bytes(), buffer.next) {
        _ if is_static_variable => root.end,
        (Some(bytes), _) => start.checked_add(bytes)?,
        (None, Some(next)) => start_of(next)?,
        (None, None) => root.end,
    };
    if start >= end {
        return None;
    }
    let (copies, stride) = match buffer.home {
        BufferHome::Member { of, copies } => (copies.min(MAX_COPIES), instance.buffer(of).element_bytes().unwrap_or(0)),
        _ => (1, 0),
    };
    let mut ranges = Vec::new();
    for copy in 0..copies {
        let offset = copy.checked_mul(stride)?;
        ranges.push(start.checked_add(offset)?..end.checked_add(offset)?);
    }
    Some(ranges)
}

/// What the source says of a buffer. Its lengths are dropped if the compiler gave its variable another size.
fn declaration(source: &KernelSource, id: BufferId, variables: &VariableAddresses<'_>) -> ArrayDeclaration {
    let instance = source.profiled();
    let buffer = instance.buffer(id);
    let root = instance.buffer(buffer.root);
    let struct_name = match buffer.buffer_type.element() {
        Type::Struct(element) if element.definition.is_some() => Some(element.name.clone()),
        // A type of more than 8 bytes that is not one of CUDA's own must be a struct.
        Type::Scalar { name, bytes: 9.., .. } if type_bytes(name).is_none() => Some(name.to_string()),
        _ => None,
    };
    let mut declaration = ArrayDeclaration {
        buffers: vec![id],
        struct_name,
        element_bytes: buffer.element_bytes(),
        dimensions: buffer.buffer_type.lengths().into_iter().collect(),
        contradiction: None,
    };
    if let Some(declared_bytes) = root.buffer_type.bytes()
        && let Some(compiled) = compiled_variable(instance, buffer.root, variables)
        && declared_bytes != compiled.bytes()
    {
        declaration.dimensions.fill(None);
        let location = source.unit.location(root.declarator.statement);
        declaration.contradiction = Some(Refusal { reason: RefusalReason::OtherConstants, location });
    }
    declaration
}
