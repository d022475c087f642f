//! The `diff` command reads an earlier and a later run, has `analysis::compare` match their kernels, and prints what
//! changed. The two may be separate inputs, two runs of one store, or two kernels of one report.

use std::slice;

use super::analyse::{analyse, analyse_earlier};
use super::arguments::{DiffArguments, ReadingOptions};
use super::error::CliError;
use super::inputs::{EarlierRun, InputReader};
use super::output;
use crate::analysis::compare::diff;
use crate::analysis::explain::AnalysisDepth;
use crate::render;
use crate::store::RunChoice;

/// Prints what changed between the two sides that the arguments name.
pub fn diff(arguments: &DiffArguments, reader: &mut InputReader) -> Result<(), CliError> {
    let DiffArguments { before, after, pair, verbose, printing, reading, compiled } = arguments;
    let has_two_sides = after.is_some() || !pair.is_empty() || reading.run.len() == 2;
    if !has_two_sides || reading.run.len() > 2 {
        return Err(CliError::Usage(
            "give two inputs, or --run twice for a store, or --pair A=B for two kernels of one report".into(),
        ));
    }
    let after = after.as_ref().unwrap_or(before);
    let is_one_run = before == after && reading.run.len() < 2;
    let options_for = |run: Option<&String>| ReadingOptions {
        run: run.into_iter().cloned().collect(),
        excluded: vec![before.clone(), after.clone()],
        default_run: Some(RunChoice::latest()),
        ..reading.clone()
    };

    let earlier_options = options_for(reading.run.first());
    let earlier_profiles =
        reader.profiles(slice::from_ref(before), &earlier_options, compiled, EarlierRun::default())?;
    let earlier = analyse_earlier(&earlier_profiles);
    let diff = if is_one_run {
        diff::diff(&earlier, &earlier, pair, !pair.is_empty())?
    } else {
        let later_options = options_for(reading.run.last());
        let earlier_run = EarlierRun { profiles: &earlier_profiles, pairs: pair };
        let later_profiles = reader.profiles(slice::from_ref(after), &later_options, compiled, earlier_run)?;
        diff::diff(&earlier, &analyse(&later_profiles, reading, AnalysisDepth::Causes, None), pair, false)?
    };
    output::print(printing.format, || render::diff::json(&diff), |_| render::diff::diff(&diff, *verbose))
}
