//! Replays the source's kernel, built with and without a patch, with the shape and arguments of the profiled launch.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use super::builder::Builder;
use super::comparison::{PatchMeasures, Rejection, Slowdown, UnpatchedBuild};
use super::other_builds::{OtherBuilds, macros_of};
use super::other_launches::OtherLaunches;
use crate::analysis::explain::LaunchAnalysis;
use crate::fix::Replacement;
use crate::profile::{Argument, Cost, Launch, Location, Metric, Offset};
use crate::replay::prediction::{self, LaunchOptions};
use crate::sass::accesses;
use crate::sass::{Action, Listing};

/// Another compiler's code passes for the profiled kernel if each line's wavefronts are this close.
const SAME_WAVEFRONTS: f64 = 0.1;
/// And if the launch's wavefronts in all are this close, where they can be counted.
const SAME_TOTAL: f64 = 0.25;

/// How the unpatched source's kernel differs from the profiled one.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub kind: MismatchKind,
    /// The macros that the kernel's files test, which a flag of the profiled build may have set.
    pub tested_macros: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum MismatchKind {
    NoKernel,
    /// Bytes of shared memory.
    Memory {
        built: Option<u64>,
        profiled: Option<u64>,
    },
    /// The wavefronts of this line are another multiple of the ideal.
    Conflicts(Location),
    Wavefronts {
        built: u64,
        profiled: u64,
    },
}

pub struct PatchVerifier<'a> {
    analysis: &'a LaunchAnalysis<'a>,
    arguments: Vec<Argument>,
    baseline: UnpatchedBuild<'a>,
    other_launches: OtherLaunches<'a>,
    /// They are compiled once some patch has passed every other check.
    other_builds: OnceLock<OtherBuilds<'a>>,
    /// The other kernels of the unpatched file.
    bystanders: Vec<Launch>,
}

impl<'a> PatchVerifier<'a> {
    pub fn new(analysis: &'a LaunchAnalysis<'a>, unpatched: &[Launch], given: &[Argument]) -> Result<Self, Mismatch> {
        let mismatch = |kind| Mismatch { kind, tested_macros: macros_of(analysis.launch) };
        let arguments = [given, &analysis.inferred_arguments].concat();
        let launch = launched(analysis, unpatched, &arguments, 0).ok_or_else(|| mismatch(MismatchKind::NoKernel))?;
        check_is_profiled(&launch, analysis.launch).map_err(mismatch)?;
        let instances = instances(analysis.launch, unpatched);
        let profiled =
            instances.iter().find(|each| each.name.mangled == launch.name.mangled).unwrap_or(&launch).clone();
        let baseline = UnpatchedBuild::new(analysis, launch, &arguments);
        let other_launches = OtherLaunches::new(analysis, instances, &profiled, &baseline);
        let bystanders = unpatched.iter().filter(|kernel| kernel.name.function() != analysis.launch.name.function());
        Ok(Self {
            analysis,
            arguments,
            baseline,
            other_launches,
            other_builds: OnceLock::new(),
            bystanders: bystanders.cloned().collect(),
        })
    }

    /// Judges the patched kernels in the profiled launch.
    pub fn judge(
        &self,
        patched: &[Launch],
        extra_dynamic_bytes: u64,
        left_by_data: f64,
    ) -> Result<PatchMeasures, Rejection> {
        if let Some(changed) = patched.iter().find(|kernel| self.is_changed_bystander(kernel)) {
            return Err(Rejection::ChangesOtherKernel(changed.name.plain.clone()));
        }
        self.baseline.judge(
            &launched(self.analysis, patched, &self.arguments, extra_dynamic_bytes).ok_or(Rejection::HasNoEffect)?,
            left_by_data,
        )
    }

    fn is_changed_bystander(&self, patched: &Launch) -> bool {
        let unpatched = self.bystanders.iter().find(|kernel| kernel.name.mangled == patched.name.mangled);
        // The code of an `assert` holds the number of its line, which a patch may move.
        unpatched.is_some_and(|unpatched| {
            unpatched.shared_bytes() != patched.shared_bytes()
                || unpatched.code() != patched.code() && !has_calls(unpatched)
        })
    }

    /// Follows more of the profiled launch. A patch that `rewrites_indexes` must be right for any data, while a plainer one
    /// relies on valid subscripts.
    pub fn check_more_blocks(
        &self,
        patched: &[Launch],
        extra_dynamic_bytes: u64,
        rewrites_indexes: bool,
    ) -> Result<(), Rejection> {
        let UnpatchedBuild { behaviour, launch, .. } = &self.baseline;
        let patched =
            launched(self.analysis, patched, &self.arguments, extra_dynamic_bytes).ok_or(Rejection::HasNoEffect)?;
        let with_data = |()| if rewrites_indexes { behaviour.check_with_data(launch, &patched) } else { Ok(()) };
        behaviour
            .check_other_blocks(launch, &patched)
            .and_then(with_data)
            .map_err(|breakage| Rejection::Breaks(breakage, None))
    }

    pub fn check_other_builds(
        &self,
        replacements: &[Replacement],
        extra_dynamic_bytes: u64,
        builder: &mut dyn Builder,
    ) -> Result<(), Rejection> {
        let new = || OtherBuilds::new(self.analysis, &self.baseline, &self.other_launches.instances, builder);
        self.other_builds.get_or_init(new).check(replacements, extra_dynamic_bytes, &self.baseline, builder)
    }

    pub fn check_other_launches(
        &self,
        patched: &[Launch],
        extra_dynamic_bytes: u64,
    ) -> Result<Option<Slowdown>, Rejection> {
        self.other_launches.check(patched, extra_dynamic_bytes, self.baseline.estimator.as_ref())
    }
}

fn instances(profiled: &Launch, kernels: &[Launch]) -> Vec<Launch> {
    let symbol = |launch: &Launch| launch.name.mangled.clone().filter(|symbol| !symbol.is_empty());
    let has_own_symbol = kernels.iter().any(|kernel| symbol(kernel).is_some() && symbol(kernel) == symbol(profiled));
    let is_overload = |kernel: &Launch| {
        has_own_symbol && kernel.name.plain == profiled.name.plain && symbol(kernel) != symbol(profiled)
    };
    kernels
        .iter()
        .filter(|kernel| kernel.name.function() == profiled.name.function() && !is_overload(kernel))
        .cloned()
        .collect()
}

fn has_calls(kernel: &Launch) -> bool {
    kernel.executions.iter().any(|execution| {
        let listing = Listing::new(&execution.function.code, kernel.arch);
        (0..listing.len())
            .filter_map(|index| listing.at(Offset::of_index(index)))
            .any(|each| each.action() == Action::Call)
    })
}

fn launched(
    analysis: &LaunchAnalysis<'_>,
    kernels: &[Launch],
    arguments: &[Argument],
    extra_bytes: u64,
) -> Option<Launch> {
    let profiled = analysis.launch;
    let launch_options = LaunchOptions {
        block: profiled.block,
        grid: profiled.grid,
        dynamic_bytes: profiled.metrics.count(Metric::DynamicShared).map(|bytes| bytes + extra_bytes),
        arguments,
        like: std::slice::from_ref(analysis.profile),
        renamed: Vec::new(),
    };
    let namesakes = instances(profiled, kernels);
    let mut planned =
        prediction::plan(namesakes, &launch_options, |launch| launch.id == profiled.id || analysis.is_predicted());
    planned.retain(|planned| planned.launch.name.plain == profiled.name.plain);
    planned.pop().map(prediction::count)
}

fn check_is_profiled(built: &Launch, profiled: &Launch) -> Result<(), MismatchKind> {
    if built.code() == profiled.code() {
        return Ok(());
    } else if built.shared_bytes() != profiled.shared_bytes() {
        return Err(MismatchKind::Memory { built: built.shared_bytes(), profiled: profiled.shared_bytes() });
    }
    let is_exact =
        built.prediction.as_ref().is_some_and(|each| each.is_whole() && each.branch_profile.branches.is_empty());
    let wavefronts = |launch: &Launch| launch.cost()?.wavefronts;
    if let (true, Some(built), Some(profiled)) = (is_exact, wavefronts(built), wavefronts(profiled))
        && (built as f64 / profiled as f64 - 1.0).abs() > SAME_TOTAL
    {
        return Err(MismatchKind::Wavefronts { built, profiled });
    }
    let (ours, theirs) = (ratios(built), ratios(profiled));
    let differs = |(line, ratio): &(&u32, &(Location, f64))| {
        ours.get(line).is_some_and(|own| (own.1 / ratio.1 - 1.0).abs() > SAME_WAVEFRONTS)
    };
    let worst = theirs
        .iter()
        .max_by(|a, b| a.1.1.total_cmp(&b.1.1))
        .filter(|(line, _)| !ours.is_empty() && !ours.contains_key(line));
    theirs
        .iter()
        .find(differs)
        .or(worst)
        .map_or(Ok(()), |(_, (location, _))| Err(MismatchKind::Conflicts(location.clone())))
}

/// Wavefronts over the ideal, by the number of the line, since the files have other paths.
fn ratios(launch: &Launch) -> BTreeMap<u32, (Location, f64)> {
    let mut costs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for access in accesses(launch).values() {
        if let Some(location) = access.site.charged() {
            costs.entry(location.clone()).or_default().push(access.cost);
        }
    }
    let ratio = |(location, costs): (Location, Vec<_>)| {
        let ratio = costs.into_iter().sum::<Cost>().ratio().unwrap_or(f64::NAN);
        (location.line, (location, ratio))
    };
    costs.into_iter().map(ratio).collect()
}
