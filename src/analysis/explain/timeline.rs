//! Sets the profiled kernels beside an application's timeline from Nsight Systems.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use crate::profile::{KernelName, KernelTime, Profile, total};

/// A kernel with less of the application's time than this is not worth profiling.
const HEAVY: f64 = 0.02;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unprofiled {
    pub kernel: Arc<str>,
    pub launches: u64,
    /// Of all kernel time.
    pub share: f64,
    /// What `ncu --kernel-name` takes.
    pub function: String,
}

pub struct Timeline<'a> {
    kernels: Vec<&'a KernelTime>,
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

    /// The share of graphs that were traced as a whole, whose kernels are unknown.
    pub fn graph_share(&self) -> Option<f64> {
        let graphs = self.kernels.iter().filter(|kernel| kernel.is_of_graphs());
        Some(total(graphs.map(|graphs| graphs.total_ns)) as f64 / self.all_ns).filter(|&share| share > 0.0)
    }

    /// The heavy kernels that ncu has not profiled.
    pub fn unprofiled(&self) -> Vec<Unprofiled> {
        let profiled: FxHashSet<_> = self.matches.values().flatten().collect();
        let mut unprofiled = Vec::new();
        for (position, kernel) in self.kernels.iter().enumerate() {
            let share = kernel.total_ns as f64 / self.all_ns;
            if share >= HEAVY && !kernel.is_of_graphs() && !profiled.contains(&position) {
                let (name, function) = (kernel.name.plain.clone(), kernel.name.function().to_owned());
                unprofiled.push(Unprofiled { kernel: name, launches: kernel.launches, share, function });
            }
        }
        unprofiled
    }
}

/// A page has no mangled names, so there a kernel matches only where no other can be meant.
fn matching(name: &KernelName, timeline: &[&KernelTime]) -> Vec<usize> {
    let mut alike: Vec<_> =
        (0..timeline.len()).filter(|&n| !timeline[n].is_of_graphs() && timeline[n].name.resembles(name)).collect();
    if alike.iter().any(|&n| timeline[n].name.plain != timeline[alike[0]].name.plain) {
        alike.retain(|&n| timeline[n].name.unqualified() == name.unqualified());
    }
    alike
}
