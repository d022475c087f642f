//! Reads the two sides of `check --baseline`, so that neither holds the other.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::arguments::{CheckArguments, ReadingOptions};
use super::error::CliError;
use super::inputs::{EarlierRun, InputReader};
use super::output;
use crate::profile::{Launch, Metric, Profile};
use crate::store::RunChoice;

pub struct GateInputs {
    pub inputs: Vec<Profile>,
    pub baseline: Option<Vec<Profile>>,
}

pub fn read(arguments: &CheckArguments, reader: &mut InputReader) -> Result<GateInputs, CliError> {
    let CheckArguments { inputs, compiled, pair, .. } = arguments;
    if arguments.baseline.is_empty() {
        let earlier = EarlierRun { profiles: &[], pairs: pair };
        return Ok(GateInputs {
            inputs: reader.profiles(&inputs.paths, &inputs.reading, compiled, earlier)?,
            baseline: None,
        });
    }
    let of_baseline = ReadingOptions {
        run: arguments.baseline_run.iter().cloned().collect(),
        excluded: inputs.paths.clone(),
        ..inputs.reading.unfiltered()
    };
    let mut baseline = reader.profiles(&arguments.baseline, &of_baseline, compiled, EarlierRun::default())?;
    let of_inputs = ReadingOptions { excluded: arguments.baseline.clone(), ..inputs.reading.clone() };
    let profiles =
        reader.profiles(&inputs.paths, &of_inputs, compiled, EarlierRun { profiles: &baseline, pairs: pair })?;

    // `--pair` compares two kernels, which may well be of one report.
    if pair.is_empty() {
        let checked: FxHashSet<_> =
            profiles.iter().flat_map(|profile| &profile.launches).filter_map(identity).collect();
        let is_input = |profile: &Profile| {
            profile.launches.iter().filter_map(identity).any(|launch| checked.contains(&launch))
                || profiles.len() == 1 && Path::new(&profile.input) == Path::new(&profiles[0].input)
        };
        if of_baseline.run.is_empty() && baseline.iter().any(|profile| profile.stored.is_some() && is_input(profile)) {
            let previous = ReadingOptions { default_run: Some(RunChoice::Previous), ..of_baseline };
            baseline = reader.profiles(&arguments.baseline, &previous, compiled, EarlierRun::default())?;
        }
        if baseline.iter().all(is_input) {
            output::warning(&"the baseline holds nothing but the input itself, so nothing can have got worse");
        } else {
            baseline.retain(|profile| !is_input(profile));
        }
    }
    Ok(GateInputs { inputs: profiles, baseline: Some(baseline) })
}

/// What no two measurements share.
fn identity(launch: &Launch) -> Option<(u32, u32, [Option<u64>; 3])> {
    let count = |metric| launch.metrics.count(metric);
    let figures = [Some(count(Metric::Duration)?), count(Metric::Conflicts), launch.cost().map(|cost| cost.excess)];
    Some((launch.process?, launch.id, figures))
}
