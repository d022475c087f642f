//! `diff` and `check`.

use std::collections::BTreeSet;
use std::path::Path;
use std::slice;

use super::arguments::{CheckArguments, CheckFormat, DiffArguments, OutputFormat, ReadingOptions};
use super::baseline::{self, GateInputs};
use super::error::CliError;
use super::inputs::{EarlierRun, InputReader, analyse};
use super::{Exit, output};
use crate::analysis::compare::check::{self, Gate, GateStatus};
use crate::analysis::compare::diff;
use crate::analysis::explain::AnalysisDepth;
use crate::input::path_in_checkout;
use crate::profile::Profile;
use crate::render::{self, annotations};
use crate::store::RunChoice;

pub fn diff(
    DiffArguments { before, after, pair, printing, reading, compiled }: &DiffArguments,
    reader: &mut InputReader,
) -> Result<(), CliError> {
    if after.is_none() && pair.is_empty() && reading.run.len() < 2 || reading.run.len() > 2 {
        return Err(CliError::Usage(
            "give two inputs, or --run twice for a store, or --pair A=B for two kernels of one report".into(),
        ));
    }
    let after = after.as_ref().unwrap_or(before);
    let is_one_run = before == after && reading.run.len() < 2;
    let mut read = |path, run: Option<&String>, earlier: EarlierRun<'_>| {
        let (run, excluded) = (run.into_iter().cloned().collect(), vec![before.clone(), after.clone()]);
        let reading = ReadingOptions { run, excluded, default_run: Some(RunChoice::latest()), ..reading.clone() };
        reader.profiles(slice::from_ref(path), &reading, compiled, earlier)
    };
    let earlier_profiles = read(before, reading.run.first(), EarlierRun::default())?;
    let earlier = analyse(&earlier_profiles, reading, AnalysisDepth::Counts, None);
    let diff = if is_one_run {
        diff::diff(&earlier, &earlier, pair, !pair.is_empty())?
    } else {
        let later_profiles = read(after, reading.run.last(), EarlierRun { profiles: &earlier_profiles, pairs: pair })?;
        diff::diff(&earlier, &analyse(&later_profiles, reading, AnalysisDepth::Counts, None), pair, false)?
    };
    output::print(printing.format, || render::diff::json(&diff), |_| render::diff::diff(&diff))
}

pub fn check(arguments: &CheckArguments, reader: &mut InputReader) -> Result<Exit, CliError> {
    let reading = &arguments.inputs.reading;
    let GateInputs { inputs: profiles, baseline: baseline_profiles } = baseline::read(arguments, reader)?;
    note_missing_launches(&profiles, reading, reader);
    let diagnosis = analyse(&profiles, reading, AnalysisDepth::Fixes, None);
    if diagnosis.launches.is_empty() {
        return Err(CliError::Usage(
            "the inputs hold no launch that ncu profiled, so there is nothing to check".into(),
        ));
    }
    let baseline = baseline_profiles.as_ref().map(|profiles| analyse(profiles, reading, AnalysisDepth::Counts, None));
    let CheckArguments { max_ratio, min_saving, max_slowdown, .. } = *arguments;
    let ruling = check::check(
        &diagnosis,
        &Gate {
            max_ratio,
            min_saving,
            max_slowdown,
            ignore: &arguments.ignore,
            baseline: baseline.as_ref(),
            pairs: if baseline.is_some() { &arguments.pair } else { &[] },
            input_errors: &reader.errors,
        },
    )?;

    let relocate = |path: &str| path_in_checkout(path, &reading.source_root);
    if matches!(arguments.format, CheckFormat::Github | CheckFormat::Sarif) {
        let files = ruling.violations.iter().filter_map(|remark| Some(relocate(&remark.location()?.file)));
        for file in files.filter(|file| !Path::new(file).is_relative()).collect::<BTreeSet<_>>() {
            let advice = "is not in this folder, so a pull request cannot show it; give --source-root OLD=DIR";
            output::warning(&render::printable(&format!("{file} {advice}")));
        }
    }
    let print = |format| {
        output::print(format, || render::check::json(&ruling, &reader.skipped), |_| render::check::check(&ruling))
    };
    match arguments.format {
        CheckFormat::Text => print(OutputFormat::Text),
        CheckFormat::Json => print(OutputFormat::Json),
        CheckFormat::Markdown => print(OutputFormat::Markdown),
        CheckFormat::Github => output::to_stdout(|output| annotations::write_github(&ruling, &relocate, output)),
        CheckFormat::Sarif => {
            output::to_stdout(|output| render::write_json(&annotations::sarif(&ruling, &relocate), output))
        }
    }?;
    Ok(match ruling.status {
        GateStatus::Passed => Exit::Done,
        GateStatus::Failed => Exit::FoundConflicts,
        GateStatus::Undetermined => Exit::CannotJudge,
    })
}

/// Other commands answer for what is there. The gate must have seen everything.
fn note_missing_launches(profiles: &[Profile], reading: &ReadingOptions, reader: &mut InputReader) {
    // The reading of a damaged file has had its error.
    for profile in profiles {
        if let Some(fault) =
            profile.fault.as_ref().filter(|fault| profile.stored.is_some() || profile.warnings.contains(fault))
        {
            reader.errors.push(format!("{}: {fault}", profile.input));
        }
    }
    let found: BTreeSet<_> = profiles.iter().flat_map(|profile| &profile.launches).map(|launch| launch.id).collect();
    for id in reading.launch.iter().filter(|id| !found.contains(id)) {
        let error = format!("--launch names {id}, and no such launch is selected from the inputs");
        output::error(&error);
        reader.errors.push(error);
    }
}
