//! The `profile` command runs a program under ncu, saves the report, and prints its triage.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::answers::print_triage;
use super::arguments::{OutputFormat, ProfileArguments, ProgramOptions, ReadingOptions};
use super::error::CliError;
use super::files::StagedFile;
use super::inputs::InputReader;
use super::{Exit, output};
use crate::analysis::tune::Ending;
use crate::profile::KernelName;
use crate::project::interrupts::{DeferredInterrupts, is_interrupted};
use crate::project::ncu::{Capture, Ncu, NcuError, NcuRun};
use crate::project::process::Streams;
use crate::render;

/// The extension of ncu's reports.
const REPORT_EXTENSION: &str = "ncu-rep";

pub fn profile(
    ProfileArguments { output, printing, program }: &ProfileArguments,
    reader: &mut InputReader,
) -> Result<Exit, CliError> {
    let ncu = program.ncu()?;
    let path = report_path(output);
    // A place that cannot be written is refused before the long run, and not after it.
    drop(StagedFile::new(&path, |_| Ok(()))?);
    // Another program will read JSON or Markdown, so nothing else may be among it.
    let streams = if printing.format == OutputFormat::Text { Streams::PassedThrough } else { Streams::PassedToStderr };

    // Ctrl-C ends the program, and ncu then saves the launches that it has.
    let deferred = DeferredInterrupts::start();
    let profiled = diagnose_program(&ncu, program, streams)?;
    let was_interrupted = is_interrupted();
    drop(deferred);
    if was_interrupted && profiled.report.is_err() {
        return Ok(Exit::Interrupted);
    }
    let report = profiled.report.map_err(NcuError::from)?;
    StagedFile::new(&path, |file| io::copy(&mut File::open(&report)?, file).map(drop))?.place()?;
    output::note(&format!("the report is saved as {}", path.display()));

    let reading = ReadingOptions { kernel: program.kernel.clone(), ..ReadingOptions::default() };
    let profiles = reader.measured(&[path], &reading)?;
    print_triage(&profiles, &reading, printing.format)?;
    if was_interrupted {
        return Ok(Exit::Interrupted);
    } else if profiled.run.ending != Ending::SUCCESS {
        output::error(&format!(
            "the program {}, so later launches may be missing",
            render::tuning::ending(profiled.run.ending)
        ));
        return Ok(Exit::BadInput);
    }
    Ok(Exit::Done)
}

/// Adds the extension of a report to a name that lacks it, as ncu does. So a slip such as `-o kernel.cu` loses nothing.
fn report_path(given: &Path) -> PathBuf {
    if given.extension().is_some_and(|extension| extension == REPORT_EXTENSION) {
        given.to_owned()
    } else {
        given.with_added_extension(REPORT_EXTENSION)
    }
}

impl ProgramOptions {
    pub fn ncu(&self) -> Result<Ncu<'_>, NcuError> {
        Ncu::new(self.ncu.as_deref(), &self.ncu_arguments, &self.command)
    }
}

/// Profiles the program for a diagnosis, and tells the user of each kernel as ncu reaches it.
pub fn diagnose_program(ncu: &Ncu<'_>, program: &ProgramOptions, streams: Streams) -> Result<NcuRun, CliError> {
    let mut launches = 0;
    let profiled = ncu.run(Capture::Diagnosis(program.kernel.as_ref()), streams, None, &mut |kernel| {
        output::note(&format!("profiled launch {launches}: {}", KernelName::from_page(kernel).plain));
        launches += 1;
    })?;
    // Without a report, the errors are part of the failure's own message.
    for error in profiled.errors.iter().filter(|_| profiled.report.is_ok()) {
        output::warning(&format!("ncu: {error}"));
    }
    Ok(profiled)
}
