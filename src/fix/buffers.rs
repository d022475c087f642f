//! Finds the addresses and the accesses of each buffer that the source has.

use std::collections::BTreeSet;
use std::ops::Range;

use super::array::{AlikeArray, ArrayDeclaration, PlacedArray};
use super::outcome::{Refusal, RefusalReason};
use super::span::AddressSpan;
use crate::cuda::index::type_bytes;
use crate::cuda::{
    BufferHome, BufferId, BufferUse, CompiledFacts, KernelInstance, KernelSource, LineRange, Storage, Type, UnitCache,
    UseKind,
};
use crate::profile::{AccessId, AccessKind, Launch, PerAccess};
use crate::replay::evidence::Evidence;
use crate::replay::kernel::Parameters;
use crate::sass::{SharedAccess, SharedAccesses};

/// Beyond so many, the copies of a member in an array of structs are priced as one run.
const MAX_COPIES: u32 = 64;

pub fn read_source(
    launch: &Launch,
    accesses: &SharedAccesses<'_>,
    evidence: &Evidence,
    units: &UnitCache,
) -> Option<KernelSource> {
    let line = accesses
        .values()
        .filter(|access| access.id.0.function.index() == 0)
        .find_map(|access| access.site.chain.last())?;
    let predicted = launch.prediction.iter().flat_map(|prediction| &prediction.arguments);
    let arguments: Vec<_> = evidence.given.iter().chain(&evidence.inferred).chain(predicted).copied().collect();
    let parameters = Parameters::of(launch);
    let argument =
        |position, offset| parameters.value(&arguments, position, offset).map(|word| i64::from(word.cast_signed()));
    let known =
        CompiledFacts { block: launch.block, arrays: &launch.executions.first()?.function.arrays, argument: &argument };
    KernelSource::new(units.of(&launch.sources, &line.file, launch.arch)?, &launch.name, line, known)
}

/// Where the compiler has put the kernel's variables.
pub struct VariableAddresses<'a> {
    pub fixed: &'a [PlacedArray],
    pub dynamic: Range<u32>,
}

/// Which buffers the source uses on the lines of each access.
pub struct Mentions(PerAccess<Vec<(BufferId, UseFit)>>);

/// How well a use in the source fits an access in the code, the weightiest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct UseFit {
    /// How many of its statement and the calls that lead there are among the access's lines.
    common_lines: usize,
    /// False for a read that is held against a store, and for a write against a load.
    has_same_direction: bool,
}

impl Mentions {
    pub fn new(source: &KernelSource, accesses: &SharedAccesses<'_>) -> Self {
        let uses = source.profiled().uses.iter().filter(|each| !matches!(each.kind, UseKind::Size));
        let lines = |statements: &[_]| statements.iter().map(|&statement| source.unit.text.lines(statement)).collect();
        let uses: Vec<(&BufferUse, Vec<LineRange>)> = uses.map(|each| (each, lines(&each.statements))).collect();
        let of_access = |access: &SharedAccess<'_>| {
            let is_in_chain = |lines: &&LineRange| access.site.chain.iter().any(|location| lines.contain(location));
            let fit = |(each, statements): &(&BufferUse, Vec<LineRange>)| {
                let is_opposite = matches!(
                    (&each.kind, access.kind()),
                    (UseKind::Read, Some(AccessKind::Store)) | (UseKind::Write, Some(AccessKind::Load))
                );
                let common_lines = statements.iter().filter(is_in_chain).count();
                (each.buffer, UseFit { common_lines, has_same_direction: !is_opposite })
            };
            (access.id, uses.iter().map(fit).filter(|(_, fit)| fit.common_lines > 0).collect())
        };
        Self(accesses.values().map(of_access).collect())
    }

    /// Of the buffers that are allowed, those with a use that fits the access best.
    pub fn best(&self, access: AccessId, is_allowed: impl Fn(BufferId) -> bool) -> BTreeSet<BufferId> {
        let allowed = || self.0[&access].iter().filter(|&&(buffer, _)| is_allowed(buffer));
        let best = allowed().map(|&(_, fit)| fit).max();
        allowed().filter(|&&(_, fit)| Some(fit) == best).map(|&(buffer, _)| buffer).collect()
    }
}

/// Where the source does not give the places of some buffers, a line that names several leaves open which one an access
/// touches. The accesses that can only be one buffer's show where that lies. If they do not settle it, nobody owns it.
fn settle_unplaced(owners: &mut [BTreeSet<BufferId>], spans: &[AddressSpan], is_unplaced: impl Fn(BufferId) -> bool) {
    let sole_owner = |owners: &BTreeSet<BufferId>| owners.first().copied().filter(|_| owners.len() == 1);
    let sure: Vec<_> =
        spans.iter().zip(&*owners).filter_map(|(span, owners)| Some((span, sole_owner(owners)?))).collect();
    for (span, owners) in spans.iter().zip(owners) {
        if owners.len() > 1 && owners.iter().any(|&id| is_unplaced(id)) {
            let meets = |other: &AddressSpan| span.is_exact && other.is_exact && span.overlaps(&other.addresses);
            owners.retain(|&id| sure.iter().any(|&(other, owner)| owner == id && meets(other)));
            if owners.len() > 1 {
                owners.clear();
            }
        }
    }
}

/// One for each buffer that has accesses, then one for each group of them that shares code.
pub fn arrays(
    source: &KernelSource,
    mentions: &Mentions,
    memory: &VariableAddresses<'_>,
    spans: &[AddressSpan],
    accesses: &SharedAccesses<'_>,
) -> Vec<PlacedArray> {
    let instance = source.profiled();
    let ranges: Vec<_> = instance.ids().map(|id| ranges(instance, id, memory)).collect();
    let touches = |span: &AddressSpan, id: BufferId| ranges[id.0].iter().any(|range| span.overlaps(range));
    let may_touch = |span: &AddressSpan, id: BufferId| !span.is_exact || ranges[id.0].is_empty() || touches(span, id);
    let mut owners: Vec<_> = spans.iter().map(|span| mentions.best(span.access, |id| may_touch(span, id))).collect();
    settle_unplaced(&mut owners, spans, |id| ranges[id.0].is_empty());

    let mut arrays = Vec::new();
    for id in instance.ids().filter(|&id| instance.uses_of(id).next().is_some()) {
        let is_stray =
            |(span, owners): &(&AddressSpan, &BTreeSet<_>)| owners.is_empty() && span.is_exact && touches(span, id);
        let own: Vec<_> = spans.iter().zip(&owners).filter(|pair| pair.1.contains(&id) || is_stray(pair)).collect();
        let seen = || own.iter().map(|(span, _)| &span.addresses);
        let (Some(lowest), Some(end)) = (seen().map(|seen| seen.start).min(), seen().map(|seen| seen.end).max()) else {
            continue;
        };
        let is_placed = own.iter().any(|(span, _)| span.is_exact) && !ranges[id.0].is_empty();
        let mut own_ranges = if is_placed { ranges[id.0].clone() } else { std::iter::once(lowest..end).collect() };
        let stray = own
            .iter()
            .filter(|pair| is_stray(pair))
            .find_map(|(span, _)| accesses[&span.access].site.chain.iter().find(|line| source.may_hide_uses(line)));
        let mut declaration = declaration(source, id, memory);
        declaration.doubt = declaration
            .doubt
            .or(stray.map(|location| Refusal { reason: RefusalReason::StrayAccess, location: location.clone() }));
        let may_be_ours = |access: &AccessId| {
            let named = mentions.best(*access, |_| true);
            spans.iter().all(|span| span.access != *access) && (named.is_empty() || named.contains(&id))
        };
        let buffer = instance.buffer(id);
        arrays.push(PlacedArray {
            name: Some(buffer.name.clone()),
            addresses: own_ranges.remove(0),
            twins: own_ranges.into_iter().map(|addresses| AlikeArray { name: None, addresses }).collect(),
            is_dynamic: instance.buffer(buffer.root).declarator.storage == Storage::Dynamic,
            declaration: Some(declaration),
            members: own.iter().map(|(span, _)| span.access).collect(),
            suspects: accesses.keys().copied().filter(may_be_ours).collect(),
        });
    }
    arrays.sort_by_key(|array| array.addresses.start);
    let joint = joint_arrays(source, &arrays);
    arrays.extend(joint);
    arrays
}

fn compiled<'a>(instance: &KernelInstance, root: BufferId, memory: &VariableAddresses<'a>) -> Option<&'a PlacedArray> {
    let name = &instance.buffer(root).declarator.name;
    let mut namesakes = memory.fixed.iter().filter(|array| array.name.as_ref() == Some(name));
    namesakes.next().filter(|_| namesakes.next().is_none())
}

/// None where an unknown decides them.
fn ranges(instance: &KernelInstance, id: BufferId, memory: &VariableAddresses<'_>) -> Vec<Range<u32>> {
    let buffer = instance.buffer(id);
    let place = || {
        let root = match instance.buffer(buffer.root).declarator.storage {
            Storage::Dynamic => &memory.dynamic,
            _ => &compiled(instance, buffer.root, memory)?.addresses,
        };
        let address = |id| root.start.checked_add(instance.value(&instance.buffer(id).offset)?.try_into().ok()?);
        let start = address(id)?;
        let end = match (buffer.buffer_type.bytes(), buffer.next) {
            _ if buffer.parent().is_none() && buffer.declarator.storage == Storage::Shared => root.end,
            (Some(bytes), _) => start.checked_add(bytes)?,
            (None, Some(next)) => address(next)?,
            (None, None) => root.end,
        };
        let (copies, stride) = match buffer.home {
            BufferHome::Member { of, copies } => {
                (copies.min(MAX_COPIES), instance.buffer(of).element_bytes().unwrap_or(0))
            }
            _ => (1, 0),
        };
        let copy =
            |number: u32| Some(start.checked_add(number.checked_mul(stride)?)?..end.checked_add(number * stride)?);
        (0..copies).filter(|_| start < end).map(copy).collect::<Option<Vec<_>>>()
    };
    place().unwrap_or_default()
}

fn declaration(source: &KernelSource, id: BufferId, memory: &VariableAddresses<'_>) -> ArrayDeclaration {
    let instance = source.profiled();
    let (buffer, root) = (instance.buffer(id), instance.buffer(instance.buffer(id).root));
    let sizes = root.buffer_type.bytes().zip(compiled(instance, buffer.root, memory));
    let is_contradicted = sizes.is_some_and(|(declared, compiled)| declared != compiled.bytes());
    let struct_name = match buffer.buffer_type.element() {
        Type::Struct(own) if own.definition.is_some() => Some(own.name.clone()),
        Type::Scalar { name, bytes: 9.., .. } if type_bytes(name).is_none() => Some(name.to_string()),
        _ => None,
    };
    ArrayDeclaration {
        buffers: vec![id],
        struct_name,
        element_bytes: buffer.element_bytes(),
        dimensions: buffer
            .buffer_type
            .lengths()
            .into_iter()
            .map(|length| length.filter(|_| !is_contradicted))
            .collect(),
        doubt: is_contradicted.then(|| Refusal {
            reason: RefusalReason::OtherConstants,
            location: source.unit.location(root.declarator.statement),
        }),
    }
}

/// Arrays that one index serves, in a helper or through a pointer that may be either, can only change together.
fn joint_arrays(source: &KernelSource, arrays: &[PlacedArray]) -> Vec<PlacedArray> {
    let (instance, text) = (source.profiled(), &source.unit.text);
    let indexes = |array: &PlacedArray| -> BTreeSet<_> {
        let id = array.buffers()[0];
        let steps =
            instance.uses_of(id).flat_map(|each| &each.steps).filter(|step| !step.is_zero()).map(|step| &step.index);
        let terms = steps.chain(instance.buffer(id).restated.iter().flatten());
        terms.filter_map(|term| text.spans(term.site?.tokens).first().copied()).collect()
    };
    let mut groups: Vec<(Vec<&PlacedArray>, BTreeSet<_>)> = Vec::new();
    for array in arrays {
        let (mut members, mut own) = (vec![array], indexes(array));
        let is_alike = |other: &PlacedArray| {
            (other.element_bytes(), other.row_bytes()) == (array.element_bytes(), array.row_bytes())
        };
        for (others, theirs) in groups
            .extract_if(.., |(others, theirs)| is_alike(others[0]) && !own.is_disjoint(theirs))
            .collect::<Vec<_>>()
        {
            members.splice(..0, others);
            own.extend(theirs);
        }
        groups.push((members, own));
    }
    groups.iter().filter(|(members, _)| members.len() > 1).map(|(members, _)| joined(members)).collect()
}

fn joined(arrays: &[&PlacedArray]) -> PlacedArray {
    let mut joint = arrays[0].clone();
    for other in &arrays[1..] {
        joint.twins.push(AlikeArray { name: other.name.clone(), addresses: other.addresses.clone() });
        joint.twins.extend(other.twins.iter().cloned());
        joint.members.extend(&other.members);
        joint.suspects.extend(&other.suspects);
        if let (Some(ours), Some(theirs)) = (&mut joint.declaration, &other.declaration) {
            ours.buffers.extend(&theirs.buffers);
            ours.doubt = ours.doubt.take().or(theirs.doubt.clone());
        }
    }
    for accesses in [&mut joint.members, &mut joint.suspects] {
        accesses.sort_unstable();
        accesses.dedup();
    }
    joint
}
