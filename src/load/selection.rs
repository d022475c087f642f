//! Which launches to keep.

use regex::Regex;

use crate::profile::Launch;
use crate::store::RunChoice;

/// An empty part admits everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub kernel: Option<Regex>,
    pub launches: Vec<u32>,
    /// One range, or nested ones between slashes.
    pub nvtx: Option<String>,
    pub runs: Vec<RunChoice>,
}

impl Selection {
    pub fn admits(&self, launch: &Launch) -> bool {
        let is_within = |wanted: &String| {
            let mut open = launch.nvtx.iter();
            launch.nvtx.contains(wanted)
                || wanted.trim_matches('/').split('/').all(|part| open.any(|range| range == part))
        };
        self.kernel.as_ref().is_none_or(|pattern| pattern.is_match(&launch.name.plain))
            && (self.launches.is_empty() || self.launches.contains(&launch.id))
            && self.nvtx.as_ref().is_none_or(is_within)
    }

    pub fn admits_all(&self) -> bool {
        self.kernel.is_none() && self.launches.is_empty() && self.nvtx.is_none() && self.runs.is_empty()
    }
}
