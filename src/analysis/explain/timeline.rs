//! Matches the profiled kernels with an application's timeline from Nsight Systems. That gives `diagnosis` each
//! kernel's share of the application, and the heavy kernels that are still to be profiled.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use crate::profile::{KernelName, KernelTime, Profile, total};

/// A kernel with less than this share of all kernel time is not worth profiling.
const LEAST_HEAVY_SHARE: f64 = 0.02;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unprofiled {
    pub kernel: Arc<str>,
    pub launches: u64,
    /// Of all kernel time.
    pub share: f64,
    /// What `ncu --kernel-name` takes.
    pub function: String,
}

/// The kernel times of all Nsight Systems exports among the inputs. It is empty if there are none.
pub struct Timeline<'a> {
    kernels: Vec<&'a KernelTime>,
    /// The time of all kernels together. It is at least 1, so that it can be divided by.
    all_ns: f64,
    /// For each profiled kernel, its positions among `kernels`.
    matches: FxHashMap<&'a KernelName, Vec<usize>>,
}

impl<'a> Timeline<'a> {
    pub fn new(profiles: &'a [Profile]) -> Self {
        let kernels: Vec<_> = profiles.iter().flat_map(|profile| &profile.timeline).collect();
        let mut matches = FxHashMap::default();
        if !kernels.is_empty() {
            for profile in profiles {
                for name in profile.launches.iter().map(|launch| &launch.name).chain(&profile.filtered_out) {
                    matches.entry(name).or_insert_with(|| matching(name, &kernels));
                }
            }
        }
        Self { all_ns: total(kernels.iter().map(|kernel| kernel.total_ns)).max(1) as f64, kernels, matches }
    }

    /// A profiled kernel's share of all kernel time.
    pub fn share(&self, name: &KernelName) -> Option<f64> {
        let matches = self.matches.get(name).filter(|matches| !matches.is_empty())?;
        Some(total(matches.iter().map(|&position| self.kernels[position].total_ns)) as f64 / self.all_ns)
    }

    /// The share of all kernel time in CUDA graphs that were traced as a whole, whose kernels are unknown.
    pub fn graph_share(&self) -> Option<f64> {
        let graphs = self.kernels.iter().filter(|kernel| kernel.is_of_graphs());
        Some(total(graphs.map(|graphs| graphs.total_ns)) as f64 / self.all_ns).filter(|&share| share > 0.0)
    }

    /// The kernels that take at least `LEAST_HEAVY_SHARE` of the time and that ncu has not profiled.
    pub fn unprofiled(&self) -> Vec<Unprofiled> {
        let profiled: FxHashSet<_> = self.matches.values().flatten().collect();
        let mut unprofiled = Vec::new();
        for (position, kernel) in self.kernels.iter().enumerate() {
            let share = kernel.total_ns as f64 / self.all_ns;
            if share >= LEAST_HEAVY_SHARE && !kernel.is_of_graphs() && !profiled.contains(&position) {
                let (name, function) = (kernel.name.plain.clone(), kernel.name.function().to_owned());
                unprofiled.push(Unprofiled { kernel: name, launches: kernel.launches, share, function });
            }
        }
        unprofiled
    }
}

/// The positions in `timeline` of the kernel `name`. A page exported from ncu has no mangled names, so if several
/// kernels resemble the name, only those with the same unqualified name match.
fn matching(name: &KernelName, timeline: &[&KernelTime]) -> Vec<usize> {
    let mut alike: Vec<_> = (0..timeline.len())
        .filter(|&position| !timeline[position].is_of_graphs() && timeline[position].name.resembles(name))
        .collect();
    if alike.iter().any(|&position| timeline[position].name.plain != timeline[alike[0]].name.plain) {
        alike.retain(|&position| timeline[position].name.unqualified() == name.unqualified());
    }
    alike
}
