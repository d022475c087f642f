//! Finds the addresses and the accesses of each buffer that the source has.

use std::collections::BTreeSet;
use std::ops::Range;

use super::array::{Array, Declaration, Twin};
use super::outcome::{Reason, Refusal};
use super::span::Span;
use crate::correlate::{Access, Accesses};
use crate::evidence::Evidence;
use crate::expr::type_bytes;
use crate::kernel::Parameters;
use crate::profile::{AccessId, Launch, PerAccess};
use crate::source::{BufferId, Home, Instance, KernelSource, Known, Lines, Storage, Type, Units, UseKind};

/// Beyond so many, the copies of a member in an array of structs are priced as one run.
const MAX_COPIES: u32 = 64;

pub fn read_source(
    launch: &Launch,
    accesses: &Accesses<'_>,
    evidence: &Evidence,
    units: &Units,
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
    let known = Known { block: launch.block, arrays: &launch.executions.first()?.function.arrays, argument: &argument };
    KernelSource::new(units.of(&launch.sources, &line.file, launch.arch)?, &launch.name, line, known)
}

/// Where the compiler has put the kernel's variables.
pub struct Memory<'a> {
    pub fixed: &'a [Array],
    pub dynamic: Range<u32>,
}

/// Which buffers the source uses on the lines of each access.
pub struct Mentions(PerAccess<Vec<(BufferId, usize)>>);

impl Mentions {
    pub fn new(source: &KernelSource, accesses: &Accesses<'_>) -> Self {
        let uses = source.profiled().uses.iter().filter(|each| !matches!(each.kind, UseKind::Size));
        let lines = |statements: &[_]| statements.iter().map(|&statement| source.unit.text.lines(statement)).collect();
        let uses: Vec<(BufferId, Vec<Lines>)> = uses.map(|each| (each.buffer, lines(&each.statements))).collect();
        let of_access = |access: &Access<'_>| {
            let is_in_chain = |lines: &&Lines| access.site.chain.iter().any(|location| lines.contain(location));
            let scores =
                uses.iter().map(|(buffer, statements)| (*buffer, statements.iter().filter(is_in_chain).count()));
            (access.id, scores.filter(|&(_, score)| score > 0).collect())
        };
        Self(accesses.values().map(of_access).collect())
    }

    /// Of the buffers that are allowed, those whose uses have the most of the access's calls.
    pub fn best(&self, access: AccessId, is_allowed: impl Fn(BufferId) -> bool) -> BTreeSet<BufferId> {
        let allowed = || self.0[&access].iter().filter(|&&(buffer, _)| is_allowed(buffer));
        let most = allowed().map(|&(_, score)| score).max();
        allowed().filter(|&&(_, score)| Some(score) == most).map(|&(buffer, _)| buffer).collect()
    }
}

/// One for each buffer that has accesses, then one for each group of them that shares code.
pub fn arrays(
    source: &KernelSource,
    mentions: &Mentions,
    memory: &Memory<'_>,
    spans: &[Span],
    accesses: &Accesses<'_>,
) -> Vec<Array> {
    let instance = source.profiled();
    let ranges: Vec<_> = instance.ids().map(|id| ranges(instance, id, memory)).collect();
    let touches = |span: &Span, id: BufferId| ranges[id.0].iter().any(|range| span.overlaps(range));
    let may_touch = |span: &Span, id: BufferId| !span.is_exact || ranges[id.0].is_empty() || touches(span, id);
    let owners: Vec<_> = spans.iter().map(|span| mentions.best(span.access, |id| may_touch(span, id))).collect();

    let mut arrays = Vec::new();
    for id in instance.ids().filter(|&id| instance.uses_of(id).next().is_some()) {
        let is_stray = |(span, owners): &(&Span, &BTreeSet<_>)| owners.is_empty() && span.is_exact && touches(span, id);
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
            .or(stray.map(|location| Refusal { reason: Reason::StrayAccess, location: location.clone() }));
        let may_be_ours = |access: &AccessId| {
            let named = mentions.best(*access, |_| true);
            spans.iter().all(|span| span.access != *access) && (named.is_empty() || named.contains(&id))
        };
        let buffer = instance.buffer(id);
        arrays.push(Array {
            name: Some(buffer.name.clone()),
            addresses: own_ranges.remove(0),
            twins: own_ranges.into_iter().map(|addresses| Twin { name: None, addresses }).collect(),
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

fn compiled<'a>(instance: &Instance, root: BufferId, memory: &Memory<'a>) -> Option<&'a Array> {
    let name = &instance.buffer(root).declarator.name;
    let mut namesakes = memory.fixed.iter().filter(|array| array.name.as_ref() == Some(name));
    namesakes.next().filter(|_| namesakes.next().is_none())
}

/// None where an unknown decides them.
fn ranges(instance: &Instance, id: BufferId, memory: &Memory<'_>) -> Vec<Range<u32>> {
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
            Home::Member { of, copies } => (copies.min(MAX_COPIES), instance.buffer(of).element_bytes().unwrap_or(0)),
            _ => (1, 0),
        };
        let copy =
            |number: u32| Some(start.checked_add(number.checked_mul(stride)?)?..end.checked_add(number * stride)?);
        (0..copies).filter(|_| start < end).map(copy).collect::<Option<Vec<_>>>()
    };
    place().unwrap_or_default()
}

fn declaration(source: &KernelSource, id: BufferId, memory: &Memory<'_>) -> Declaration {
    let instance = source.profiled();
    let (buffer, root) = (instance.buffer(id), instance.buffer(instance.buffer(id).root));
    let sizes = root.buffer_type.bytes().zip(compiled(instance, buffer.root, memory));
    let is_contradicted = sizes.is_some_and(|(declared, compiled)| declared != compiled.bytes());
    let struct_name = match buffer.buffer_type.element() {
        Type::Struct(own) if own.definition.is_some() => Some(own.name.clone()),
        Type::Scalar { name, bytes: 9.., .. } if type_bytes(name).is_none() => Some(name.to_string()),
        _ => None,
    };
    Declaration {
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
            reason: Reason::OtherConstants,
            location: source.unit.location(root.declarator.statement),
        }),
    }
}

/// Arrays that one index serves, in a helper or through a pointer that may be either, can only change together.
fn joint_arrays(source: &KernelSource, arrays: &[Array]) -> Vec<Array> {
    let (instance, text) = (source.profiled(), &source.unit.text);
    let indexes = |array: &Array| -> BTreeSet<_> {
        let id = array.buffers()[0];
        let steps =
            instance.uses_of(id).flat_map(|each| &each.steps).filter(|step| !step.is_zero()).map(|step| &step.index);
        let terms = steps.chain(instance.buffer(id).restated.iter().flatten());
        terms.filter_map(|term| text.spans(term.site?.tokens).first().copied()).collect()
    };
    let mut groups: Vec<(Vec<&Array>, BTreeSet<_>)> = Vec::new();
    for array in arrays {
        let (mut members, mut own) = (vec![array], indexes(array));
        let is_alike =
            |other: &Array| (other.element_bytes(), other.row_bytes()) == (array.element_bytes(), array.row_bytes());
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

fn joined(arrays: &[&Array]) -> Array {
    let mut joint = arrays[0].clone();
    for other in &arrays[1..] {
        joint.twins.push(Twin { name: other.name.clone(), addresses: other.addresses.clone() });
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
