//! Which launches to keep.

use std::path::PathBuf;

use regex::Regex;

use crate::profile::{Arch, KernelName, Launch};
use crate::store::RunChoice;

/// An empty part admits everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub kernel: Option<Regex>,
    pub launches: Vec<u32>,
    /// One range, or nested ones between slashes.
    pub nvtx: Option<String>,
    pub runs: Vec<RunChoice>,
    /// Of compiled code.
    pub arch: Option<Arch>,
    /// Files and folders to leave out of a folder.
    pub excluded: Vec<PathBuf>,
}

impl Selection {
    pub fn admits(&self, launch: &Launch) -> bool {
        self.admits_name(&launch.name) && self.admits_place(launch)
    }

    /// By its number and its ranges.
    pub fn admits_place(&self, launch: &Launch) -> bool {
        let is_within = |wanted: &String| {
            let mut open = launch.nvtx.iter();
            launch.nvtx.contains(wanted)
                || wanted.trim_matches('/').split('/').all(|part| open.any(|range| range == part))
        };
        (self.launches.is_empty() || self.launches.contains(&launch.id)) && self.nvtx.as_ref().is_none_or(is_within)
    }

    pub fn admits_name(&self, name: &KernelName) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| pattern.is_match(&name.plain))
    }

    pub fn admits_all(&self) -> bool {
        self.kernel.is_none() && self.launches.is_empty() && self.nvtx.is_none() && self.runs.is_empty()
    }
}
