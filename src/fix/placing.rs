//! Groups a launch's accesses by the array that they touch, and names it.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::array::{Array, mentions};
use super::declaration::{Declaration, is_identifier};
use crate::correlate::{Access, Accesses};
use crate::evidence::{Evidence, Status};
use crate::kernel::first_shared_address;
use crate::model::banks::LaneRequest;
use crate::profile::{AccessId, AccessKind, Launch, Metric, SharedArray};

/// The linker's order is tried for at most this many arrays; beyond, they lie as declared.
const MAX_PERMUTED: usize = 5;
/// A nameless run of addresses up to this size is taken for a row of the like run before it.
const MAX_ROW_BYTES: u32 = 1024;

/// The addresses that an access was seen to cover.
struct Span {
    access: AccessId,
    addresses: Range<u32>,
}

impl Span {
    fn of(access: &Access<'_>, evidence: &Evidence) -> Option<Self> {
        if !evidence.is_trusted(access.id) && evidence.status(access.id)? != Status::NotModelled {
            return None;
        }
        let patterns = evidence.possibilities().iter().flat_map(|judgements| &judgements[&access.id].patterns);
        let addresses = patterns.filter_map(|pattern| pattern.request.lanes()).flat_map(LaneRequest::active_addresses);
        Some(Self { access: access.id, addresses: addresses.clone().min()?..addresses.max()? + access.op?.bytes })
    }

    fn overlaps(&self, array: &Array) -> bool {
        self.addresses.start < array.addresses.end && array.addresses.start < self.addresses.end
    }
}

pub fn arrays(launch: &Launch, accesses: &Accesses<'_>, evidence: &Evidence) -> Vec<Arc<Array>> {
    let (Some(kernel), Some(arch)) = (launch.executions.first(), launch.arch) else { return Vec::new() };
    let mut spans: Vec<_> = accesses.values().filter_map(|access| Span::of(access, evidence)).collect();
    let first = first_shared_address(arch);
    let (fixed, dynamic): (Vec<_>, Vec<_>) = kernel.function.arrays.iter().partition(|array| array.bytes.is_some());
    let dynamic_start = first.saturating_add(launch.metrics.count(Metric::StaticShared).unwrap_or(0) as u32);

    let has_dynamic =
        launch.metrics.count(Metric::DynamicShared).map_or(launch.prediction.is_some(), |bytes| bytes > 0);

    let mut arrays = best_placement(&fixed, first, &spans, accesses);
    spans.retain(|span| !arrays.iter().any(|array| span.overlaps(array)));
    for mut array in cluster(spans, accesses, arrays.last().map_or(first, |array| array.addresses.end)) {
        array.is_dynamic = has_dynamic && array.addresses.start >= dynamic_start;
        if array.is_dynamic
            && let [only] = dynamic[..]
        {
            array.name.get_or_insert_with(|| only.name.clone());
        }
        arrays.push(array);
    }
    arrays.retain(|array| !array.members.is_empty());

    let mut names: Vec<_> = arrays.iter().filter_map(|array| array.name.clone()).collect();
    names.extend(kernel.function.arrays.iter().map(|array| array.name.clone()));
    let placed: FxHashSet<_> = arrays.iter().flat_map(|array| array.members.iter().copied()).collect();
    for array in &mut arrays {
        let may_touch =
            |access: &&Access<'_>| array.is_named_by(access) || !names.iter().any(|other| mentions(access, other));
        let unplaced = accesses.values().filter(|access| !placed.contains(&access.id));
        array.suspects = unplaced.filter(may_touch).map(|access| access.id).collect();
        array.declaration = declaration(array, &fixed, launch, accesses);
        if let Some(declared) = array.declaration.as_ref().and_then(Declaration::bytes)
            && declared > array.bytes()
        {
            array.addresses.end = array.addresses.start.saturating_add(declared);
        }
    }
    arrays.into_iter().map(Arc::new).collect()
}

fn declaration(array: &Array, fixed: &[&SharedArray], launch: &Launch, accesses: &Accesses<'_>) -> Option<Declaration> {
    let name = array.name.as_deref().filter(|name| !name.is_empty())?;
    // A name that the compiler does not list is a pointer's, and a declaration of it belongs to another kernel.
    let listed = &launch.executions.first()?.function.arrays;
    if !listed.is_empty() && listed.iter().all(|listed| listed.name != name) {
        return None;
    }
    let bytes = fixed.iter().find(|fixed| fixed.name == name && !array.is_dynamic).and_then(|fixed| fixed.bytes);
    let place = array.members.iter().find_map(|id| accesses[id].site.charged())?;
    Declaration::find(&launch.sources, place, name, bytes, &launch.name)
}

fn unnamed(addresses: Range<u32>, members: Vec<AccessId>) -> Array {
    Array { name: None, addresses, is_dynamic: false, declaration: None, members, suspects: Vec::new() }
}

/// Lays the static arrays out in the order that best fits the addresses and the source lines.
fn best_placement(fixed: &[&SharedArray], first: u32, spans: &[Span], accesses: &Accesses<'_>) -> Vec<Array> {
    let place = |order: Vec<&SharedArray>| {
        let mut arrays = Vec::new();
        let mut end = first;
        for declared in order {
            let start = end.checked_next_multiple_of(declared.align).unwrap_or(end);
            end = start.saturating_add(declared.bytes.unwrap_or(0));
            let inside = spans.iter().filter(|span| start <= span.addresses.start && span.addresses.end <= end);
            let members = inside.map(|span| span.access).collect();
            arrays.push(Array { name: Some(declared.name.clone()), ..unnamed(start..end, members) });
        }
        arrays
    };
    let fit = |arrays: &Vec<Array>| {
        let named = |array: &Array| array.members.iter().filter(|id| array.is_named_by(&accesses[id])).count();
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
fn cluster(mut spans: Vec<Span>, accesses: &Accesses<'_>, mut free: u32) -> Vec<Array> {
    spans.sort_by_key(|span| span.addresses.start);
    let mut clusters: Vec<Array> = Vec::new();
    for span in spans {
        match clusters.last_mut() {
            Some(last) if span.overlaps(last) => {
                last.addresses.end = last.addresses.end.max(span.addresses.end);
                last.members.push(span.access);
            }
            _ => clusters.push(unnamed(span.addresses, vec![span.access])),
        }
    }
    for array in &mut clusters {
        array.name = indexed_name(&array.members, accesses);
    }
    // Unrolled code can keep to separate rows of one array.
    let ops = |array: &Array| array.members.iter().map(|id| accesses[id].op).collect::<FxHashSet<_>>();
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
fn indexed_name(members: &[AccessId], accesses: &Accesses<'_>) -> Option<String> {
    let indexed = |loads: bool| {
        let is_load = |access: &Access<'_>| access.kind().is_some_and(AccessKind::is_load);
        let lines = members
            .iter()
            .map(|id| &accesses[id])
            .filter(move |access| is_load(access) == loads)
            .filter_map(|access| access.source);
        let before_brackets = lines.flat_map(|line| {
            line.match_indices('[').filter_map(|(at, _)| line[..at].rsplit(|c| !is_identifier(c)).next())
        });
        before_brackets.filter(|name| !name.is_empty()).collect::<FxHashSet<_>>()
    };
    let (loaded, stored) = (indexed(true), indexed(false));
    match loaded.intersection(&stored).collect::<Vec<_>>()[..] {
        [&only] => Some(only.to_owned()),
        _ => None,
    }
}
