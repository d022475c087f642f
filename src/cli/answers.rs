//! `triage`, `explain` and `heatmap`.

use std::path::Path;

use super::arguments::{Explain, Format, Heatmap, Triage};
use super::error::CliError;
use super::inputs::{Reader, answer};
use super::output;
use super::values::LineChoice;
use crate::diagnose::{Depth, Report};
use crate::render::plot::{ImageType, Plot, plot};
use crate::render::{self, html};

pub fn triage(Triage { printing, inputs }: &Triage, reader: &mut Reader) -> Result<(), CliError> {
    // The table shows no causes, so it can do without replay.
    let depth = if printing.format == Format::Json { Depth::Causes } else { Depth::Counts };
    let report = reader.report(&inputs.paths, &inputs.reading, depth)?;
    output::print(printing.format, &report, |width| render::triage::triage(&report, width))
}

pub fn explain(Explain { line, grid, printing, inputs }: &Explain, reader: &mut Reader) -> Result<(), CliError> {
    let report = answer(&reader.profiles(&inputs.paths, &inputs.reading)?, &inputs.reading, Depth::Fixes, *grid);
    if grid.is_some() && report.launches().iter().all(|answer| answer.at_grid.is_none()) {
        output::warning(&"--grid needs the size at which a launch was profiled, and no launch here has one");
    }
    let report = focused(report, line.as_ref())?;
    output::print(printing.format, &report, |width| render::explain::explain(&report, line.is_some(), width))
}

fn focused(mut report: Report, line: Option<&LineChoice>) -> Result<Report, CliError> {
    match line {
        Some(line) if !report.focus(|place, offset| line.matches(place, offset)) => {
            Err(CliError::NoSuchLine(line.to_string()))
        }
        _ => Ok(report),
    }
}

enum FileType {
    Page,
    Image(ImageType),
}

fn file_type(path: &Path, plot: Option<Plot>) -> Result<FileType, CliError> {
    match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
        Some("svg") => Ok(FileType::Image(ImageType::Svg)),
        Some("png") => Ok(FileType::Image(ImageType::Png)),
        Some("html" | "htm") if plot.is_some() => {
            Err(CliError::Usage("a page holds every picture; --plot is for .svg and .png".into()))
        }
        Some("html" | "htm") => Ok(FileType::Page),
        _ => Err(CliError::Usage(format!("{} must end in .svg, .png or .html", path.display()))),
    }
}

pub fn heatmap(arguments: &Heatmap, reader: &mut Reader) -> Result<(), CliError> {
    let file = arguments
        .output
        .as_deref()
        .map(|path| Ok::<_, CliError>((path, file_type(path, arguments.plot)?)))
        .transpose()?;
    let report = focused(
        reader.report(&arguments.inputs.paths, &arguments.inputs.reading, Depth::Fixes)?,
        arguments.line.as_ref(),
    )?;
    let Some((path, file_type)) = file else {
        return output::print(arguments.printing.format, &report, |width| {
            render::heatmap::heatmap(&report, arguments.sass, width)
        });
    };
    let bytes = match file_type {
        FileType::Page => html::page(&report)?.into_bytes(),
        FileType::Image(image) => plot(&report, arguments.plot.unwrap_or(Plot::Lines), image)?,
    };
    output::write_file(path, &reader.files, |file| file.write_all(&bytes))?;
    if !report.sources_read.is_empty() {
        output::warning(&format!(
            "{} shows lines of these local files: {}",
            path.display(),
            report.sources_read.join(", ")
        ));
    }
    Ok(())
}
