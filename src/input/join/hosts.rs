//! Finds the few profiles that a page may belong to, so that joining thousands of files takes linear time.
//!
//! A profile that can absorb a page is called its host. Hosts are indexed under keys that a page of the same run would
//! share. Under each key, only the hosts whose paths sort nearest to the page's are tried, since files of one run have
//! similar names.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::profile::{InputForm, Launch, Profile};

/// How many hosts are tried on each side of a page's own path, for each key.
const NEAREST_HOSTS: usize = 32;
/// How many of a page's first launches give the keys that are looked up.
const KEYED_LAUNCHES: usize = 8;

/// What a page has in common with its host.
#[derive(PartialEq, Eq, Hash)]
enum HostKey {
    /// A process id, which counter pages have.
    Process(u32),
    /// A function's name, and its launch's wavefronts if they are known. Source pages have these.
    Kernel(Box<str>, Option<u64>),
    /// The key of every host. It serves hosts whose launches are ranges of several kernels, and pages that name no
    /// kernel.
    Any,
}

/// For each key, the hosts that have it: the path of each one's input, and its position among the hosts.
#[derive(Default)]
pub struct HostIndex(FxHashMap<HostKey, BTreeSet<(Arc<str>, usize)>>);

fn kernel_key(launch: &Launch) -> HostKey {
    HostKey::Kernel(launch.name.function().into(), launch.cost().and_then(|cost| cost.wavefronts))
}

impl HostIndex {
    /// Indexes `host` under the keys of all its launches.
    pub fn add(&mut self, host: &Profile, position: usize) {
        let processes = host.launches.iter().filter_map(|launch| launch.process.map(HostKey::Process));
        let keys: FxHashSet<_> = processes.chain(host.launches.iter().map(kernel_key)).chain([HostKey::Any]).collect();
        let input: Arc<str> = host.input.as_str().into();
        for key in keys {
            self.0.entry(key).or_default().insert((input.clone(), position));
        }
    }

    /// The positions of the hosts that are worth comparing with `page`.
    pub fn candidates(&self, page: &Profile) -> BTreeSet<usize> {
        let launches = page.launches.iter().take(KEYED_LAUNCHES);
        let keys: FxHashSet<_> = if page.form == InputForm::CounterPage {
            launches.filter_map(|launch| launch.process.map(HostKey::Process)).collect()
        } else {
            let with_and_without_counts =
                |launch| [kernel_key(launch), HostKey::Kernel(launch.name.function().into(), None)];
            launches.flat_map(with_and_without_counts).chain([HostKey::Any]).collect()
        };
        let page_entry = (Arc::from(page.input.as_str()), usize::MAX);
        let mut candidates = BTreeSet::new();
        for hosts in keys.iter().filter_map(|key| self.0.get(key)) {
            let (before, after) =
                (hosts.range(..&page_entry).rev().take(NEAREST_HOSTS), hosts.range(&page_entry..).take(NEAREST_HOSTS));
            candidates.extend(before.chain(after).map(|&(_, position)| position));
        }
        candidates
    }
}
