//! The commands `triage`, `explain` and `heatmap` are here. They show one diagnosis at different levels of detail, and
//! differ mainly in which part of `crate::render` they hand it to.

use std::path::Path;

use super::analyse::analyse;
use super::arguments::{
    CompilerFlagOptions, ExplainArguments, HeatmapArguments, OutputFormat, ReadingOptions, TriageArguments,
};
use super::error::CliError;
use super::files::{self, StagedFile};
use super::inputs::{EarlierRun, InputReader};
use super::planning::{CompilerChoice, PatchRoot, PlanRequest};
use super::values::LineChoice;
use super::{order, output};
use crate::analysis::explain::{AnalysisDepth, Diagnosis};
use crate::analysis::patch::Judge;
use crate::profile::Profile;
use crate::project::Project;
use crate::render::explain::Verbosity;
use crate::render::json::Report;
use crate::render::plot::{ImageType, PlotKind, plot};
use crate::render::{self, html};

/// Prints a table with one row for each kernel, worst first.
pub fn triage(
    TriageArguments { printing, inputs, compiled }: &TriageArguments,
    reader: &mut InputReader,
) -> Result<(), CliError> {
    let profiles = reader.profiles(&inputs.paths, &inputs.reading, compiled, EarlierRun::default())?;
    print_triage(&profiles, &inputs.reading, printing.format)?;
    Ok(())
}

/// Analyses the profiles as far as a triage needs, prints it, and returns the diagnosis.
pub fn print_triage<'a>(
    profiles: &'a [Profile],
    reading: &ReadingOptions,
    format: OutputFormat,
) -> Result<Diagnosis<'a>, CliError> {
    // The table shows no causes, so it can do without replay.
    let depth = if format == OutputFormat::Json { AnalysisDepth::Causes } else { AnalysisDepth::Counts };
    let diagnosis = analyse(profiles, reading, depth, None);
    output::print(format, || Report::new(&diagnosis), |width| render::triage::triage(&diagnosis, width))?;
    Ok(diagnosis)
}

/// Prints the full answer for each kernel, or for the line that `--line` names.
pub fn explain(
    ExplainArguments { line, verbose, printing, inputs, compiled }: &ExplainArguments,
    reader: &mut InputReader,
) -> Result<(), CliError> {
    let profiles = reader.profiles(&inputs.paths, &inputs.reading, compiled, EarlierRun::default())?;
    let grid = compiled.sizes().grid;
    let verbosity = match line {
        Some(_) => Verbosity::OneLine,
        None if *verbose => Verbosity::Verbose,
        None => Verbosity::Short,
    };
    let is_short = verbosity == Verbosity::Short && printing.format != OutputFormat::Json;
    let diagnosis = analyse(
        &profiles,
        &inputs.reading,
        if is_short { AnalysisDepth::BestFixes } else { AnalysisDepth::Fixes },
        grid,
    );
    if grid.is_some() && diagnosis.launches.iter().all(|analysis| analysis.launch.grid.is_none()) {
        output::warning(&"--grid needs the size at which a launch was profiled, and no launch here has one");
    }
    let diagnosis = narrow_to_line(diagnosis, line.as_ref())?;
    output::print(
        printing.format,
        || Report::new(&diagnosis),
        |width| render::explain::explain(&diagnosis, verbosity, &fix_command(), width),
    )
}

/// The command that patches what this run of `explain` has read. It has the same arguments, but for those on printing.
fn fix_command() -> String {
    let mut words = vec!["smemlens".to_owned(), "fix".to_owned()];
    let mut given = order::command_line().into_iter().skip(2).map(|word| word.to_string_lossy().into_owned());
    while let Some(word) = given.next() {
        match word.as_str() {
            "--format" | "--line" => drop(given.next()),
            "--verbose" => {}
            _ if word.starts_with("--format=") || word.starts_with("--line=") => {}
            _ => words.push(shell_word(&word)),
        }
    }
    words.join(" ")
}

/// Quotes a word for a shell, if it needs that.
fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+=,./:@".contains(c));
    if is_plain { word.to_owned() } else { shlex::try_quote(word).unwrap_or_default().into_owned() }
}

/// Keeps only the line that `--line` names, if it names one. A line without a shared access is an error.
fn narrow_to_line<'a>(diagnosis: Diagnosis<'a>, line: Option<&LineChoice>) -> Result<Diagnosis<'a>, CliError> {
    let Some(line) = line else { return Ok(diagnosis) };
    diagnosis.focused(|place, offset| line.matches(place, offset)).ok_or_else(|| CliError::NoSuchLine(line.to_string()))
}

/// The kind of file that `heatmap --output` writes.
enum OutputFileType {
    Page,
    Image(ImageType),
}

/// Tells the kind of output from the file's extension, and checks that `--plot` suits it.
fn file_type(path: &Path, plot: Option<PlotKind>) -> Result<OutputFileType, CliError> {
    match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
        Some("svg") => Ok(OutputFileType::Image(ImageType::Svg)),
        Some("png") => Ok(OutputFileType::Image(ImageType::Png)),
        Some("html" | "htm") if plot.is_some() => {
            Err(CliError::Usage("a page holds every picture; --plot is for .svg and .png".into()))
        }
        Some("html" | "htm") => Ok(OutputFileType::Page),
        _ => Err(CliError::Usage(format!("{} must end in .svg, .png or .html", path.display()))),
    }
}

/// Prints annotated source, or writes a picture or an HTML page to `--output`.
pub fn heatmap(arguments: &HeatmapArguments, reader: &mut InputReader) -> Result<(), CliError> {
    // A bad file name is refused before the slow work starts.
    let file = match arguments.output.as_deref() {
        Some(path) => Some((path, file_type(path, arguments.plot)?)),
        None => None,
    };
    let reading = &arguments.inputs.reading;
    let profiles = reader.profiles(&arguments.inputs.paths, reading, &arguments.compiled, EarlierRun::default())?;
    let line = arguments.line.as_ref();
    let image = match file {
        Some((path, OutputFileType::Page)) => return write_page(path, profiles, arguments, reader),
        Some((path, OutputFileType::Image(image))) => Some((path, image)),
        None => None,
    };
    let diagnosis = narrow_to_line(analyse(&profiles, reading, AnalysisDepth::Fixes, None), line)?;
    match image {
        Some((path, image)) => {
            write_file(path, &plot(&diagnosis, arguments.plot.unwrap_or(PlotKind::Lines), image)?, &diagnosis, reader)
        }
        None => output::print(
            arguments.printing.format,
            || Report::new(&diagnosis),
            |width| render::heatmap::heatmap(&diagnosis, arguments.sass, width),
        ),
    }
}

/// Writes the HTML page. It plans its patches as `fix --no-compile` does, so that the two give the same diffs and reasons.
fn write_page(
    path: &Path,
    profiles: Vec<Profile>,
    arguments: &HeatmapArguments,
    reader: &InputReader,
) -> Result<(), CliError> {
    let (reading, line) = (&arguments.inputs.reading, arguments.line.as_ref());
    let has_excess = profiles
        .iter()
        .flat_map(|profile| &profile.launches)
        .any(|launch| launch.cost().is_some_and(|cost| cost.excess > 0));
    // A page needs no patches, so it is also made where `fix` would refuse the root, as for one that is too large.
    if has_excess
        && let Ok(root) = PatchRoot::find(reading)
        && let Ok(project) = Project::read(&root.path)
    {
        let flags = &CompilerFlagOptions::default();
        let request =
            PlanRequest { root: &root, reading, flags, compiler: CompilerChoice::None, judge: Judge::Estimate };
        return request.with_plan_in(project, profiles, |planned| {
            let diagnosis = narrow_to_line(planned.diagnosis.clone(), line)?;
            let patches = html::PagePatches::new(&planned.plan, &|replacements| planned.diff(replacements));
            write_file(path, html::page(&diagnosis, &reader.errors, &patches)?.as_bytes(), &diagnosis, reader)
        });
    }
    let diagnosis = narrow_to_line(analyse(&profiles, reading, AnalysisDepth::Fixes, None), line)?;
    write_file(
        path,
        html::page(&diagnosis, &reader.errors, &html::PagePatches::default())?.as_bytes(),
        &diagnosis,
        reader,
    )
}

/// Writes a page or a picture, and warns of the local source that it shows, since it may be shared.
fn write_file(path: &Path, bytes: &[u8], diagnosis: &Diagnosis<'_>, reader: &InputReader) -> Result<(), CliError> {
    files::refuse_input(path, &reader.files)?;
    files::commit(vec![StagedFile::new(path, |file| file.write_all(bytes))?])?;
    if !diagnosis.sources_read.is_empty() {
        output::warning(&format!(
            "{} shows lines of these local files: {}",
            path.display(),
            diagnosis.sources_read.join(", ")
        ));
    }
    Ok(())
}
