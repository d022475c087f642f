//! `diff` and `check`.

use std::collections::BTreeSet;
use std::path::Path;
use std::slice;

use super::arguments::{Check, CheckFormat, Diff, Format, Reading};
use super::baseline::{self, Sides};
use super::error::CliError;
use super::inputs::{Earlier, Reader, analyse};
use super::{Exit, output};
use crate::analysis::compare::check::{self, Gate, Status};
use crate::analysis::compare::diff;
use crate::analysis::explain::Depth;
use crate::input::path_in_checkout;
use crate::profile::Profile;
use crate::render::{self, annotations};
use crate::store::RunChoice;

pub fn diff(
    Diff { before, after, pair, printing, reading, compiled }: &Diff,
    reader: &mut Reader,
) -> Result<(), CliError> {
    if after.is_none() && pair.is_empty() && reading.run.len() < 2 || reading.run.len() > 2 {
        return Err(CliError::Usage(
            "give two inputs, or --run twice for a store, or --pair A=B for two kernels of one report".into(),
        ));
    }
    let after = after.as_ref().unwrap_or(before);
    let is_one_run = before == after && reading.run.len() < 2;
    let mut read = |path, run: Option<&String>, earlier: Earlier<'_>| {
        let (run, excluded) = (run.into_iter().cloned().collect(), vec![before.clone(), after.clone()]);
        let reading = Reading { run, excluded, default_run: Some(RunChoice::latest()), ..reading.clone() };
        reader.profiles(slice::from_ref(path), &reading, compiled, earlier)
    };
    let earlier_profiles = read(before, reading.run.first(), Earlier::default())?;
    let earlier = analyse(&earlier_profiles, reading, Depth::Counts, None);
    let diff = if is_one_run {
        diff::diff(&earlier, &earlier, pair, !pair.is_empty())?
    } else {
        let later_profiles = read(after, reading.run.last(), Earlier { profiles: &earlier_profiles, pairs: pair })?;
        diff::diff(&earlier, &analyse(&later_profiles, reading, Depth::Counts, None), pair, false)?
    };
    output::print(printing.format, || render::diff::json(&diff), |_| render::diff::diff(&diff))
}

pub fn check(arguments: &Check, reader: &mut Reader) -> Result<Exit, CliError> {
    let reading = &arguments.inputs.reading;
    let Sides { inputs: profiles, baseline: baseline_profiles } = baseline::read(arguments, reader)?;
    note_missing_launches(&profiles, reading, reader);
    let diagnosis = analyse(&profiles, reading, Depth::Fixes, None);
    if diagnosis.launches.is_empty() {
        return Err(CliError::Usage(
            "the inputs hold no launch that ncu profiled, so there is nothing to check".into(),
        ));
    }
    let baseline = baseline_profiles.as_ref().map(|profiles| analyse(profiles, reading, Depth::Counts, None));
    let Check { max_ratio, min_saving, max_slowdown, .. } = *arguments;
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
        CheckFormat::Text => print(Format::Text),
        CheckFormat::Json => print(Format::Json),
        CheckFormat::Markdown => print(Format::Markdown),
        CheckFormat::Github => output::to_stdout(|output| annotations::write_github(&ruling, &relocate, output)),
        CheckFormat::Sarif => {
            output::to_stdout(|output| render::write_json(&annotations::sarif(&ruling, &relocate), output))
        }
    }?;
    Ok(match ruling.status {
        Status::Passed => Exit::Done,
        Status::Failed => Exit::FoundConflicts,
        Status::Undetermined => Exit::CannotJudge,
    })
}

/// Other commands answer for what is there. The gate must have seen everything.
fn note_missing_launches(profiles: &[Profile], reading: &Reading, reader: &mut Reader) {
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
