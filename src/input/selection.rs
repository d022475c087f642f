//! The user's filters on what to load.
//!
//! The command line builds a [`Selection`]. `input::load` applies it to measured launches after pages have been joined,
//! and `replay::prediction` applies it to the launches that it makes of compiled code.

use std::path::PathBuf;

use regex::Regex;

use crate::profile::{Arch, KernelName, Launch};
use crate::store::RunChoice;

/// Which files, runs and launches to keep. A filter that is empty or `None` admits everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A pattern that the kernel's plain name must match.
    pub kernel: Option<Regex>,
    /// The ids of the launches to keep.
    pub launches: Vec<u32>,
    /// An NVTX range that must be open at the launch, or nested ranges with slashes between them.
    pub nvtx: Option<String>,
    /// The runs to read from a store.
    pub runs: Vec<RunChoice>,
    /// The architecture to read from compiled code.
    pub arch: Option<Arch>,
    /// Files and folders to leave out of a folder.
    pub excluded: Vec<PathBuf>,
}

impl Selection {
    /// Whether the launch passes the filters on its name, its id and its NVTX ranges.
    pub fn admits(&self, launch: &Launch) -> bool {
        self.admits_name(&launch.name) && self.admits_id_and_ranges(launch)
    }

    /// Whether the launch passes the filters on its id and its NVTX ranges, whatever its name.
    pub fn admits_id_and_ranges(&self, launch: &Launch) -> bool {
        let has_wanted_id = self.launches.is_empty() || self.launches.contains(&launch.id);
        has_wanted_id && self.nvtx.as_deref().is_none_or(|wanted| is_within(&launch.nvtx, wanted))
    }

    /// Whether the name passes the filter on kernel names.
    pub fn admits_name(&self, name: &KernelName) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| pattern.is_match(&name.plain))
    }

    /// Whether no filter on launches or runs is set.
    pub fn admits_all(&self) -> bool {
        self.kernel.is_none() && self.launches.is_empty() && self.nvtx.is_none() && self.runs.is_empty()
    }
}

/// Whether `wanted` names one of the `open_ranges`, or several from the outside in, as `epoch/forward` does. Other
/// ranges may lie between those that it names.
fn is_within(open_ranges: &[String], wanted: &str) -> bool {
    if open_ranges.iter().any(|range| range == wanted) {
        return true;
    }
    let mut remaining = open_ranges.iter();
    wanted.trim_matches('/').split('/').all(|part| remaining.any(|range| range == part))
}
