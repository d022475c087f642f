//! Launches of one kernel, filed so that the closest to another is found without a look at each.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::profile::{Dim3, Launch};

/// Among equals, so many are searched for one with the same shared memory.
const SEARCHED: usize = 64;

/// The name, block and grid; None where any will do.
type LaunchKey<'a> = (Option<&'a str>, Option<Option<Dim3>>, Option<Option<Dim3>>);

#[derive(Default)]
pub struct LaunchIndex<'a> {
    launches: FxHashMap<usize, &'a Launch>,
    /// How often each has been taken, and its position.
    filed: FxHashMap<LaunchKey<'a>, BTreeSet<(usize, usize)>>,
}

/// From the closest match to the loosest.
fn keys(launch: &Launch) -> impl Iterator<Item = LaunchKey<'_>> {
    let names = [Some(&*launch.name.plain), None].into_iter();
    let with_blocks = names.flat_map(|name| [(name, Some(launch.block)), (name, None)]);
    with_blocks.flat_map(|(name, block)| [(name, block, Some(launch.grid)), (name, block, None)])
}

impl<'a> LaunchIndex<'a> {
    pub fn add(&mut self, position: usize, launch: &'a Launch) {
        self.launches.insert(position, launch);
        for key in keys(launch) {
            self.filed.entry(key).or_default().insert((0, position));
        }
    }

    /// The position of the closest. It stays on the shelf, behind those that were taken less often.
    pub fn take_closest(&mut self, wanted: &'a Launch) -> Option<usize> {
        let equals = keys(wanted).find_map(|key| self.filed.get(&key))?;
        let distance = |&(uses, position): &(usize, usize)| {
            (uses, self.launches[&position].shared_bytes() != wanted.shared_bytes())
        };
        let (uses, position) = equals.iter().copied().take(SEARCHED).min_by_key(distance)?;
        for key in keys(self.launches[&position]) {
            let filed = self.filed.entry(key).or_default();
            filed.remove(&(uses, position));
            filed.insert((uses + 1, position));
        }
        Some(position)
    }
}
