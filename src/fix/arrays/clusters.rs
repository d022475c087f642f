//! Guesses arrays from addresses alone, for the accesses that neither the source nor the compiler's list of static
//! variables explains.
//!
//! This is the usual case for dynamic shared memory in a report without source. Accesses whose addresses overlap form a
//! *cluster*, which is taken to be one array, and the text of their lines may give it a name.

use rustc_hash::FxHashSet;

use super::array::PlacedArray;
use super::span::AddressSpan;
use crate::cuda::is_identifier_character;
use crate::profile::{AccessId, AccessKind};
use crate::sass::SharedAccesses;

/// A nameless cluster of at most this many bytes may be a further row of the cluster before it.
const MAX_ROW_BYTES: u32 = 1024;

/// The alignment in bytes that is assumed for an array whose first bytes are never touched.
const ASSUMED_ALIGNMENT: u32 = 16;

/// Groups `spans` into arrays, by address. `first_free` is the first address after the known arrays.
pub fn cluster(spans: Vec<AddressSpan>, accesses: &SharedAccesses<'_>, first_free: u32) -> Vec<PlacedArray> {
    let mut clusters = merge_overlapping(spans);
    for array in &mut clusters {
        array.name = indexed_name(&array.accesses, accesses);
    }
    let mut arrays: Vec<PlacedArray> = Vec::new();
    for mut next in clusters {
        match arrays.last_mut() {
            Some(array) if continues(array, &next, accesses) => {
                array.addresses.end = next.addresses.end;
                array.accesses.append(&mut next.accesses);
            }
            _ => arrays.push(next),
        }
    }
    absorb_small_gaps(&mut arrays, first_free);
    arrays
}

fn merge_overlapping(mut spans: Vec<AddressSpan>) -> Vec<PlacedArray> {
    spans.sort_by_key(|span| span.addresses.start);
    let mut clusters: Vec<PlacedArray> = Vec::new();
    for span in spans {
        match clusters.last_mut() {
            Some(last) if span.overlaps(&last.addresses) => {
                last.addresses.end = last.addresses.end.max(span.addresses.end);
                last.accesses.push(span.access);
            }
            _ => clusters.push(PlacedArray::unnamed(span.addresses, vec![span.access])),
        }
    }
    clusters
}

/// Whether `next` is more of `array`. In unrolled code each instruction may keep to its own rows, so that the spans
/// of one array do not overlap.
fn continues(array: &PlacedArray, next: &PlacedArray, accesses: &SharedAccesses<'_>) -> bool {
    if next.name != array.name {
        return false;
    }
    if next.name.is_some() {
        return true;
    }
    let ops = |array: &PlacedArray| array.accesses.iter().map(|id| accesses[id].op).collect::<FxHashSet<_>>();
    // A nameless cluster is a further row if it is short, is near, and is touched by the same operations.
    next.bytes() <= MAX_ROW_BYTES
        && next.addresses.start - array.addresses.end < next.bytes()
        && ops(next) == ops(array)
}

/// Extends each array back over the untouched gap before it, if that is less than a quarter of the array's size. Such a
/// gap is often the corner of a tile's halo.
fn absorb_small_gaps(arrays: &mut [PlacedArray], mut first_free: u32) {
    for array in arrays {
        if array.addresses.start.checked_sub(first_free).is_some_and(|gap| gap < array.bytes() / 4) {
            array.addresses.start = first_free.next_multiple_of(ASSUMED_ALIGNMENT).min(array.addresses.start);
        }
        first_free = array.addresses.end;
    }
}

/// The name that is indexed both on a line that loads and on a line that stores, if there is exactly one.
fn indexed_name(members: &[AccessId], accesses: &SharedAccesses<'_>) -> Option<String> {
    let (mut loaded, mut stored) = (FxHashSet::default(), FxHashSet::default());
    for access in members.iter().map(|id| &accesses[id]) {
        let names = if access.kind().is_some_and(AccessKind::is_load) { &mut loaded } else { &mut stored };
        names.extend(access.source.into_iter().flat_map(names_before_brackets));
    }
    match loaded.intersection(&stored).collect::<Vec<_>>()[..] {
        [&only] => Some(only.to_owned()),
        _ => None,
    }
}

/// The identifiers in a line that a `[` follows.
fn names_before_brackets(line: &str) -> impl Iterator<Item = &str> {
    let prefixes = line.match_indices('[').map(|(position, _)| &line[..position]);
    prefixes.filter_map(|prefix| prefix.rsplit(|c| !is_identifier_character(c)).next()).filter(|name| !name.is_empty())
}
