//! Groups a launch's accesses by the array that they touch, and names it.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::array::{PlacedArray, mentions};
use super::buffers::{self, Mentions, VariableAddresses, read_source};
use super::span::AddressSpan;
use crate::cuda::{KernelSource, UnitCache, is_identifier_character};
use crate::profile::{AccessId, AccessKind, Launch, Metric, SharedArray};
use crate::replay::evidence::Evidence;
use crate::replay::kernel::first_shared_address;
use crate::sass::{SharedAccess, SharedAccesses};

/// The linker's order is tried for at most this many arrays; beyond, they lie as declared.
const MAX_PERMUTED: usize = 5;
/// A nameless run of addresses up to this size is taken for a row of the like run before it.
const MAX_ROW_BYTES: u32 = 1024;

/// Dynamic shared memory starts at a multiple of this, or of more.
const DYNAMIC_ALIGNMENT: u32 = 16;

#[derive(Default)]
pub struct PlacedArrays {
    /// An array that joins several comes after those.
    pub all: Vec<Arc<PlacedArray>>,
    pub source: Option<KernelSource>,
}

impl PlacedArrays {
    pub fn of(launch: &Launch, accesses: &SharedAccesses<'_>, evidence: &Evidence, units: &UnitCache) -> Self {
        let (Some(kernel), Some(arch)) = (launch.executions.first(), launch.arch) else { return Self::default() };
        let mut spans: Vec<_> = accesses.values().filter_map(|access| AddressSpan::of(access, evidence)).collect();
        let (fixed, dynamic): (Vec<_>, Vec<_>) = kernel.function.arrays.iter().partition(|array| array.bytes.is_some());
        let bytes = |metric| launch.metrics.count(metric).map(|bytes| u32::try_from(bytes).unwrap_or(u32::MAX));
        let first = first_shared_address(arch);
        let static_end = first.saturating_add(bytes(Metric::StaticShared).unwrap_or(0));

        let source = read_source(launch, accesses, evidence, units);
        let in_source = source.as_ref().map(|source| (source, Mentions::new(source, accesses)));
        let names = |array: &PlacedArray, access: AccessId| match &in_source {
            Some((source, mentions)) => {
                let root_name = |id| &source.profiled().buffer(source.profiled().buffer(id).root).declarator.name;
                mentions.best(access, |_| true).into_iter().any(|id| array.name.as_ref() == Some(root_name(id)))
            }
            None => array.is_named_by(&accesses[&access]),
        };
        let mut compiled = best_placement(&fixed, first, &spans, &names);
        let mut arrays = in_source.as_ref().map_or(Vec::new(), |(source, mentions)| {
            let alignment = dynamic.iter().map(|array| array.align).fold(DYNAMIC_ALIGNMENT, u32::max);
            let start = static_end.checked_next_multiple_of(alignment).unwrap_or(static_end);
            let seen_end = spans.iter().map(|span| span.addresses.end).max().unwrap_or(start);
            let end = bytes(Metric::DynamicShared).map_or(seen_end, |bytes| start.saturating_add(bytes));
            buffers::arrays(
                source,
                mentions,
                &VariableAddresses { fixed: &compiled, dynamic: start..end },
                &spans,
                accesses,
            )
        });

        // What the source does not explain is named by the compiler, or by the lines.
        let explained: FxHashSet<_> = arrays.iter().flat_map(|array| array.members.iter().copied()).collect();
        spans.retain(|span| {
            !explained.contains(&span.access) && !compiled.iter().any(|array| span.overlaps(&array.addresses))
        });
        let has_dynamic = bytes(Metric::DynamicShared).map_or(launch.prediction.is_some(), |bytes| bytes > 0);
        for mut array in cluster(spans, accesses, compiled.last().map_or(first, |array| array.addresses.end)) {
            array.is_dynamic = has_dynamic && array.addresses.start >= static_end;
            if array.is_dynamic
                && let [only] = dynamic[..]
            {
                array.name.get_or_insert_with(|| only.name.clone());
            }
            compiled.push(array);
        }
        for array in &mut compiled {
            array.members.retain(|access| !explained.contains(access));
        }
        compiled.retain(|array| !array.members.is_empty());
        add_suspects(&mut compiled, &kernel.function.arrays, &explained, accesses);
        arrays.append(&mut compiled);
        Self { all: arrays.into_iter().map(Arc::new).collect(), source }
    }
}

fn add_suspects(
    arrays: &mut [PlacedArray],
    listed: &[SharedArray],
    explained: &FxHashSet<AccessId>,
    accesses: &SharedAccesses<'_>,
) {
    let mut names: Vec<_> = arrays.iter().filter_map(|array| array.name.clone()).collect();
    names.extend(listed.iter().map(|array| array.name.clone()));
    let placed: FxHashSet<_> = arrays.iter().flat_map(|array| &array.members).chain(explained).copied().collect();
    for array in arrays {
        let may_touch = |access: &&SharedAccess<'_>| {
            array.is_named_by(access) || !names.iter().any(|other| mentions(access, other))
        };
        let unplaced = accesses.values().filter(|access| !placed.contains(&access.id));
        array.suspects = unplaced.filter(may_touch).map(|access| access.id).collect();
    }
}

/// Lays the static arrays out in the order that best fits the addresses, and the arrays that each access `names`.
fn best_placement(
    fixed: &[&SharedArray],
    first: u32,
    spans: &[AddressSpan],
    names: &dyn Fn(&PlacedArray, AccessId) -> bool,
) -> Vec<PlacedArray> {
    let place = |order: Vec<&SharedArray>| {
        let mut arrays = Vec::new();
        let mut end = first;
        for declared in order {
            let start = end.checked_next_multiple_of(declared.align).unwrap_or(end);
            end = start.saturating_add(declared.bytes.unwrap_or(0));
            let inside = spans.iter().filter(|span| start <= span.addresses.start && span.addresses.end <= end);
            let members = inside.map(|span| span.access).collect();
            arrays.push(PlacedArray { name: Some(declared.name.clone()), ..PlacedArray::unnamed(start..end, members) });
        }
        arrays
    };
    let fit = |arrays: &Vec<PlacedArray>| {
        let named = |array: &PlacedArray| array.members.iter().filter(|&&id| names(array, id)).count();
        (arrays.iter().map(|array| array.members.len()).sum::<usize>(), arrays.iter().map(named).sum::<usize>())
    };
    let orders = if fixed.len() > MAX_PERMUTED { vec![fixed.to_vec()] } else { permutations(fixed) };
    orders.into_iter().rev().map(place).max_by_key(fit).unwrap_or_default()
}

/// The given order comes first.
fn permutations<T: Copy>(items: &[T]) -> Vec<Vec<T>> {
    let with_head = |n: usize| {
        permutations(&[&items[..n], &items[n + 1..]].concat())
            .into_iter()
            .map(move |rest| [&[items[n]], &rest[..]].concat())
    };
    if items.is_empty() { vec![Vec::new()] } else { (0..items.len()).flat_map(with_head).collect() }
}

/// Without a declared size, an array is a run of addresses that accesses tie together.
fn cluster(mut spans: Vec<AddressSpan>, accesses: &SharedAccesses<'_>, mut free: u32) -> Vec<PlacedArray> {
    spans.sort_by_key(|span| span.addresses.start);
    let mut clusters: Vec<PlacedArray> = Vec::new();
    for span in spans {
        match clusters.last_mut() {
            Some(last) if span.overlaps(&last.addresses) => {
                last.addresses.end = last.addresses.end.max(span.addresses.end);
                last.members.push(span.access);
            }
            _ => clusters.push(PlacedArray::unnamed(span.addresses, vec![span.access])),
        }
    }
    for array in &mut clusters {
        array.name = indexed_name(&array.members, accesses);
    }
    // Unrolled code can keep to separate rows of one array.
    let ops = |array: &PlacedArray| array.members.iter().map(|id| accesses[id].op).collect::<FxHashSet<_>>();
    clusters.dedup_by(|next, array| {
        let continues = || {
            next.bytes() <= MAX_ROW_BYTES
                && next.addresses.start - array.addresses.end < next.bytes()
                && ops(next) == ops(array)
        };
        let same = next.name == array.name && (next.name.is_some() || continues());
        if same {
            array.addresses.end = next.addresses.end;
            array.members.append(&mut next.members);
        }
        same
    });
    for array in &mut clusters {
        // The corner of a halo is never touched, so a small gap belongs to the array after it.
        if array.addresses.start.checked_sub(free).is_some_and(|gap| gap < array.bytes() / 4) {
            array.addresses.start = free.next_multiple_of(16).min(array.addresses.start);
        }
        free = array.addresses.end;
    }
    clusters
}

/// The one name that is indexed both on a line that stores and on a line that loads.
fn indexed_name(members: &[AccessId], accesses: &SharedAccesses<'_>) -> Option<String> {
    let indexed = |loads: bool| {
        let is_load = |access: &SharedAccess<'_>| access.kind().is_some_and(AccessKind::is_load);
        let lines = members
            .iter()
            .map(|id| &accesses[id])
            .filter(move |access| is_load(access) == loads)
            .filter_map(|access| access.source);
        let before_brackets = lines.flat_map(|line| {
            line.match_indices('[').filter_map(|(at, _)| line[..at].rsplit(|c| !is_identifier_character(c)).next())
        });
        before_brackets.filter(|name| !name.is_empty()).collect::<FxHashSet<_>>()
    };
    let (loaded, stored) = (indexed(true), indexed(false));
    match loaded.intersection(&stored).collect::<Vec<_>>()[..] {
        [&only] => Some(only.to_owned()),
        _ => None,
    }
}
