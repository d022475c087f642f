//! A change to a launch's shared accesses that has not been compiled.

use crate::profile::{AccessId, PerAccess};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchChange {
    pub accesses: PerAccess<AccessChange>,
    /// Wavefronts that go away, where the input does not say of which instructions.
    pub unplaced: u64,
    /// What a block's shared memory grows by.
    pub extra_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AccessChange {
    /// Wavefronts of the whole launch; negative if there are more.
    pub removed: f64,
    /// How many requests each becomes.
    pub pieces: u32,
    /// For a `cp.async.cg`, the sectors that it then fetches, as a multiple of those that it needs.
    pub fetches: Option<f64>,
    /// Whether its index goes through a map.
    pub is_mapped: bool,
}

impl LaunchChange {
    /// The removal of `all` wavefronts at no cost. `placed` says whose they are, as far as that is known.
    pub fn removing(all: u64, placed: impl IntoIterator<Item = (AccessId, u64)>) -> Self {
        let removal = |excess| AccessChange { removed: excess as f64, pieces: 1, fetches: Some(1.0), is_mapped: false };
        let conflicted = placed.into_iter().filter(|&(_, excess)| excess > 0);
        let accesses: PerAccess<_> = conflicted.map(|(id, excess)| (id, removal(excess))).collect();
        Self { unplaced: if accesses.is_empty() { all } else { 0 }, accesses, extra_bytes: 0 }
    }

    pub fn has_map(&self) -> bool {
        self.accesses.values().any(|access| access.is_mapped)
    }

    /// Whether it only takes wavefronts away.
    pub(super) fn is_free(&self) -> bool {
        self.accesses.values().all(|access| access.pieces == 1 && !access.is_mapped && access.removed >= 0.0)
    }
}
