//! Builds the source with and without a patch, and launches the result in thought as the profiled kernel was.

use std::collections::BTreeMap;

use super::proof::{Baseline, Proof, Rejection};
use crate::correlate::accesses;
use crate::diagnose::Analysis;
use crate::fix::Replacement;
use crate::forecast::{self, Launching};
use crate::profile::{Argument, Cost, Launch, Location, Metric};

/// Another compiler's code passes for the profiled kernel if each line's wavefronts are this close.
const SAME_WAVEFRONTS: f64 = 0.1;

/// With the compiler's message.
pub struct BuildError(pub String);

pub trait Builder {
    /// The kernels of the source with these replacements.
    fn build(&mut self, replacements: &[Replacement]) -> Result<Vec<Launch>, BuildError>;
}

/// How the unpatched source's kernel differs from the profiled one.
#[derive(Clone, Debug)]
pub enum Mismatch {
    NoKernel,
    Memory,
    Wavefronts(Location),
}

pub struct Trial<'a> {
    analysis: &'a Analysis<'a>,
    arguments: Vec<Argument>,
    baseline: Baseline<'a>,
}

impl<'a> Trial<'a> {
    pub fn new(analysis: &'a Analysis<'a>, unpatched: &[Launch], given: &[Argument]) -> Result<Self, Mismatch> {
        let arguments = [given, &analysis.inferred_arguments].concat();
        let launch = launched(analysis, unpatched, &arguments, 0).ok_or(Mismatch::NoKernel)?;
        check_is_profiled(&launch, analysis.launch)?;
        Ok(Self { analysis, baseline: Baseline::new(analysis, launch, arguments.clone()), arguments })
    }

    pub fn judge(&self, patched: &[Launch], extra_dynamic_bytes: u64, left_by_data: f64) -> Result<Proof, Rejection> {
        self.baseline.judge(
            &launched(self.analysis, patched, &self.arguments, extra_dynamic_bytes).ok_or(Rejection::HasNoEffect)?,
            left_by_data,
        )
    }
}

fn launched(analysis: &Analysis<'_>, kernels: &[Launch], arguments: &[Argument], extra_bytes: u64) -> Option<Launch> {
    let profiled = analysis.launch;
    let launching = Launching {
        block: profiled.block,
        grid: profiled.grid,
        dynamic_bytes: profiled.metrics.count(Metric::DynamicShared).map(|bytes| bytes + extra_bytes),
        arguments,
        like: std::slice::from_ref(analysis.profile),
        renamed: Vec::new(),
    };
    let namesakes =
        kernels.iter().filter(|kernel| kernel.name.function() == profiled.name.function()).cloned().collect();
    let mut planned =
        forecast::plan(namesakes, &launching, |launch| launch.id == profiled.id || analysis.is_predicted());
    planned.retain(|planned| planned.launch.name.plain == profiled.name.plain);
    planned.pop().map(forecast::count)
}

fn check_is_profiled(built: &Launch, profiled: &Launch) -> Result<(), Mismatch> {
    let code = |launch: &Launch| launch.executions.first().map(|kernel| kernel.function.code.clone());
    if code(built) == code(profiled) {
        return Ok(());
    } else if built.shared_bytes() != profiled.shared_bytes() {
        return Err(Mismatch::Memory);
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
        .map_or(Ok(()), |(_, (location, _))| Err(Mismatch::Wavefronts(location.clone())))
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
