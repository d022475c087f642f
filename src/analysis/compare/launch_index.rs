//! Indexes the launches of one kernel, so that `matching` finds the closest to another launch without looking at each.
//!
//! A launch is filed under eight keys: each of its name with template arguments, its block and its grid is either in
//! the key or left out. A search tries the keys from the most exact to the loosest. A launch can be matched more than
//! once, but those that were matched less often go first, so that two equal lists of launches are paired in order.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::profile::{Dim3, Launch};

/// Up to this many launches under one key are searched for one with the same amount of shared memory.
const SEARCHED: usize = 64;

/// A launch's full name, block and grid. An outer `None` matches any; an inner one is a size that the input lacks.
type LaunchKey<'a> = (Option<&'a str>, Option<Option<Dim3>>, Option<Option<Dim3>>);

/// A launch's entry under one key. Entries sort by their fields, so a search meets the least often taken launch first,
/// and of those the earliest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct IndexedLaunch {
    times_taken: usize,
    position: usize,
}

/// The launches of the earlier run that a launch of the later run may be matched with.
#[derive(Default)]
pub struct LaunchIndex<'a> {
    /// The launches by their positions.
    launches: FxHashMap<usize, &'a Launch>,
    by_key: FxHashMap<LaunchKey<'a>, BTreeSet<IndexedLaunch>>,
}

/// The keys of a launch, from the most exact to the loosest.
fn keys(launch: &Launch) -> impl Iterator<Item = LaunchKey<'_>> {
    let names = [Some(&*launch.name.plain), None].into_iter();
    let with_blocks = names.flat_map(|name| [(name, Some(launch.block)), (name, None)]);
    with_blocks.flat_map(|(name, block)| [(name, block, Some(launch.grid)), (name, block, None)])
}

impl<'a> LaunchIndex<'a> {
    /// Adds a launch, which the caller knows by `position`.
    pub fn add(&mut self, position: usize, launch: &'a Launch) {
        self.launches.insert(position, launch);
        for key in keys(launch) {
            self.by_key.entry(key).or_default().insert(IndexedLaunch { times_taken: 0, position });
        }
    }

    /// Returns the position of the launch closest to `wanted`. It stays in the index, behind those taken less often.
    pub fn take_closest(&mut self, wanted: &'a Launch) -> Option<usize> {
        let equals = keys(wanted).find_map(|key| self.by_key.get(&key))?;
        let distance = |entry: &IndexedLaunch| {
            (entry.times_taken, self.launches[&entry.position].shared_bytes() != wanted.shared_bytes())
        };
        let closest = equals.iter().copied().take(SEARCHED).min_by_key(distance)?;
        for key in keys(self.launches[&closest.position]) {
            let entries = self.by_key.entry(key).or_default();
            entries.remove(&closest);
            entries.insert(IndexedLaunch { times_taken: closest.times_taken + 1, ..closest });
        }
        Some(closest.position)
    }
}
