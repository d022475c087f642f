//! Finds the few profiles that a page may belong to, so that joining many stays linear.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::profile::{InputForm, Launch, Profile};

/// So many are tried on each side of a page's own path, for each clue.
const NEAREST: usize = 32;
/// The first launches of a page give its clues.
const TELLING_LAUNCHES: usize = 8;

/// What a page has in common with its host.
#[derive(PartialEq, Eq, Hash)]
enum HostKey {
    Process(u32),
    /// A function, and its wavefronts if they are known.
    Kernel(Box<str>, Option<u64>),
    /// For ranges, and pages that name no kernel.
    Any,
}

/// By the path of their input, with their positions.
#[derive(Default)]
pub struct HostIndex(FxHashMap<HostKey, BTreeSet<(Arc<str>, usize)>>);

fn kernel(launch: &Launch) -> HostKey {
    HostKey::Kernel(launch.name.function().into(), launch.cost().and_then(|cost| cost.wavefronts))
}

impl HostIndex {
    pub fn add(&mut self, host: &Profile, position: usize) {
        let processes = host.launches.iter().filter_map(|launch| launch.process.map(HostKey::Process));
        let clues: FxHashSet<_> = processes.chain(host.launches.iter().map(kernel)).chain([HostKey::Any]).collect();
        let input: Arc<str> = host.input.as_str().into();
        for clue in clues {
            self.0.entry(clue).or_default().insert((input.clone(), position));
        }
    }

    pub fn near(&self, page: &Profile) -> BTreeSet<usize> {
        let launches = page.launches.iter().take(TELLING_LAUNCHES);
        let clues: FxHashSet<_> = if page.form == InputForm::CounterPage {
            launches.filter_map(|launch| launch.process.map(HostKey::Process)).collect()
        } else {
            let either = |launch| [kernel(launch), HostKey::Kernel(launch.name.function().into(), None)];
            launches.flat_map(either).chain([HostKey::Any]).collect()
        };
        let own = (Arc::from(page.input.as_str()), usize::MAX);
        let mut near = BTreeSet::new();
        for hosts in clues.iter().filter_map(|clue| self.0.get(clue)) {
            let (before, after) = (hosts.range(..&own).rev().take(NEAREST), hosts.range(&own..).take(NEAREST));
            near.extend(before.chain(after).map(|&(_, position)| position));
        }
        near
    }
}
