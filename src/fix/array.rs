//! Groups a launch's accesses by the array that they touch, and names it.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::declaration::{Declaration, is_identifier};
use crate::correlate::Access;
use crate::expr::type_bytes;
use crate::profile::{AccessKind, Launch, Metric, SharedArray};
use crate::replay::{Replay, Status, first_shared_address};

/// The linker's order is tried for at most this many arrays; beyond, they lie as declared.
const MAX_PERMUTED: usize = 5;
/// A nameless run of addresses up to this size is taken for a row of the like run before it.
const MAX_ROW_BYTES: u32 = 1024;

#[derive(Clone, Debug)]
pub struct Array {
    pub name: Option<String>,
    pub addresses: Range<u32>,
    /// Whether it lies in memory whose size is a launch parameter.
    pub is_dynamic: bool,
    pub declaration: Option<Declaration>,
    /// The accesses that replay placed in it.
    pub members: Vec<usize>,
    /// Accesses without known addresses that may touch it.
    pub suspects: Vec<usize>,
}

impl Array {
    pub fn bytes(&self) -> u32 {
        self.addresses.end - self.addresses.start
    }

    /// How many dimensions it is declared with; 0 if that is unknown.
    pub fn rank(&self) -> usize {
        self.declaration.as_ref().map_or(0, |declaration| declaration.dimensions.len())
    }

    /// The size of what its index counts, unless it is one struct.
    pub fn element_bytes(&self) -> Option<u32> {
        self.declaration.as_ref().filter(|declaration| !declaration.dimensions.is_empty())?.element_bytes
    }

    /// The element's type, if that is a struct of the author's.
    pub fn struct_name(&self) -> Option<&str> {
        let name = &self.declaration.as_ref()?.type_name;
        (type_bytes(name).is_none() && self.element_bytes()? > 8).then_some(name)
    }

    /// Bytes in the innermost row, for two dimensions or more.
    pub fn row_bytes(&self) -> Option<u32> {
        let [_, .., columns] = self.declaration.as_ref()?.dimensions[..] else { return None };
        self.element_bytes()?.checked_mul(columns?)
    }
}

pub fn arrays(launch: &Launch, accesses: &[Access<'_>], replay: &Replay) -> Vec<Array> {
    let (Some(kernel), Some(arch)) = (launch.executions.first(), launch.arch) else { return Vec::new() };
    let spans: Vec<_> = (0..replay.accesses.len()).filter_map(|n| Some((n, span(&accesses[n], replay, n)?))).collect();
    let first = first_shared_address(arch);
    let (fixed, dynamic): (Vec<_>, Vec<_>) = kernel.function.arrays.iter().partition(|array| array.bytes.is_some());
    let dynamic_start = first.saturating_add(launch.metrics.count(Metric::StaticShared).unwrap_or(0) as u32);

    let mut arrays = best_placement(&fixed, first, &spans, accesses);
    let rest = spans.iter().filter(|(_, span)| {
        arrays.iter().all(|array| span.start >= array.addresses.end || span.end <= array.addresses.start)
    });
    let mut clusters =
        cluster(rest.cloned().collect(), accesses, arrays.last().map_or(first, |array| array.addresses.end));
    for array in &mut clusters {
        array.is_dynamic =
            array.addresses.start >= dynamic_start && launch.metrics.count(Metric::DynamicShared) > Some(0);
        if let ([only], true) = (&dynamic[..], array.is_dynamic) {
            array.name.get_or_insert_with(|| only.name.clone());
        }
    }
    arrays.append(&mut clusters);
    arrays.retain(|array| !array.members.is_empty());

    let mut names: Vec<_> = arrays.iter().filter_map(|array| array.name.clone()).collect();
    names.extend(kernel.function.arrays.iter().map(|array| array.name.clone()));
    let mut placed = vec![false; accesses.len()];
    arrays.iter().flat_map(|array| &array.members).for_each(|&n| placed[n] = true);
    for array in &mut arrays {
        let name = array.name.as_deref().unwrap_or("");
        let may_touch =
            |access: &Access<'_>| mentions(access, name) || !names.iter().any(|other| mentions(access, other));
        array.suspects = (0..accesses.len()).filter(|&n| !placed[n] && may_touch(&accesses[n])).collect();
        let bytes = fixed.iter().find(|fixed| fixed.name == name && !array.is_dynamic).and_then(|fixed| fixed.bytes);
        let place = array.members.iter().find_map(|&n| accesses[n].site.charged()).filter(|_| !name.is_empty());
        array.declaration =
            place.and_then(|place| Declaration::find(&launch.sources, place, name, bytes, &launch.name));
        if let Some(declared) =
            array.declaration.as_ref().and_then(Declaration::bytes).filter(|&declared| declared > array.bytes())
        {
            array.addresses.end = array.addresses.start.saturating_add(declared);
        }
    }
    arrays
}

/// The addresses that an access was seen to cover.
fn span(access: &Access<'_>, replay: &Replay, position: usize) -> Option<Range<u32>> {
    let replayed = &replay.accesses[position];
    let addresses = replayed.patterns.iter().flat_map(|pattern| pattern.request.active_addresses());
    let span = addresses.clone().min()?..addresses.max()? + access.op?.bytes;
    matches!(replayed.status, Status::Verified | Status::NotModelled).then_some(span)
}

pub fn mentions(access: &Access<'_>, name: &str) -> bool {
    !name.is_empty() && access.source.is_some_and(|text| text.split(|c| !is_identifier(c)).any(|word| word == name))
}

fn unnamed(addresses: Range<u32>, members: Vec<usize>) -> Array {
    Array { name: None, addresses, is_dynamic: false, declaration: None, members, suspects: Vec::new() }
}

/// Lays the static arrays out in the order that best fits the addresses and the source lines.
fn best_placement(
    fixed: &[&SharedArray],
    first: u32,
    spans: &[(usize, Range<u32>)],
    accesses: &[Access<'_>],
) -> Vec<Array> {
    let place = |order: Vec<&SharedArray>| {
        let mut end = first;
        let array = |declared: &SharedArray| {
            let start = end.checked_next_multiple_of(declared.align).unwrap_or(end);
            end = start.saturating_add(declared.bytes.unwrap_or(0));
            let members = spans.iter().filter(|(_, span)| start <= span.start && span.end <= end).map(|&(n, _)| n);
            Array { name: Some(declared.name.clone()), ..unnamed(start..end, members.collect()) }
        };
        order.into_iter().map(array).collect::<Vec<_>>()
    };
    let fit = |arrays: &Vec<Array>| {
        let named = |array: &Array| {
            array.members.iter().filter(|&&n| mentions(&accesses[n], array.name.as_deref().unwrap_or(""))).count()
        };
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
fn cluster(mut spans: Vec<(usize, Range<u32>)>, accesses: &[Access<'_>], mut free: u32) -> Vec<Array> {
    spans.sort_by_key(|(_, span)| span.start);
    let mut clusters: Vec<Array> = Vec::new();
    for (n, span) in spans {
        match clusters.last_mut().filter(|last| span.start < last.addresses.end) {
            Some(last) => {
                last.addresses.end = last.addresses.end.max(span.end);
                last.members.push(n);
            }
            None => clusters.push(unnamed(span, vec![n])),
        }
    }
    clusters.iter_mut().for_each(|array| array.name = indexed_name(&array.members, accesses));
    // Unrolled code can keep to separate rows of one array.
    let ops = |array: &Array| array.members.iter().map(|&n| accesses[n].op).collect::<FxHashSet<_>>();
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
fn indexed_name(members: &[usize], accesses: &[Access<'_>]) -> Option<String> {
    let indexed = |loads: bool| {
        let is_load = |access: &Access<'_>| access.kind().is_some_and(AccessKind::is_load);
        let lines = members
            .iter()
            .map(|&n| &accesses[n])
            .filter(move |access| is_load(access) == loads)
            .filter_map(|access| access.source);
        let before_brackets = lines.flat_map(|line| {
            line.match_indices('[').filter_map(|(at, _)| line[..at].rsplit(|c| !is_identifier(c)).next())
        });
        before_brackets.filter(|name| !name.is_empty()).collect::<FxHashSet<_>>()
    };
    let (loaded, stored) = (indexed(true), indexed(false));
    let mut common = loaded.intersection(&stored);
    common.next().filter(|_| common.next().is_none()).map(|name| (*name).to_owned())
}
