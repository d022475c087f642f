//! `fix`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::arguments::{FixArguments, OutputFormat, ReadingOptions};
use super::error::CliError;
use super::files::{self, StagedFile};
use super::inputs::{EarlierRun, InputReader, analyse_in};
use super::progress::{ProgressTotal, with_progress};
use super::{Exit, output};
use crate::analysis::patch::{self, Builder, Unpatched};
use crate::fix::Replacement;
use crate::project::build::{
    BuildCommand, BuildObserver, Databases, Nvcc, OUTPUT, Recipes, find_nvcc, hold_off_interrupts,
    source_folder_of_build,
};
use crate::project::{PatchedFile, Project};
use crate::render;
use crate::render::patch::Compiler;

/// The folder whose files are patched, and how it lies to the current one.
struct PatchRoot {
    path: PathBuf,
    /// What the paths of the diff begin with, so that it applies in the current folder.
    diff_prefix: PathBuf,
    /// Where `--build` runs, from the root.
    build_folder: PathBuf,
}

pub fn fix(arguments: &FixArguments, reader: &mut InputReader) -> Result<Exit, CliError> {
    let FixArguments { compile_commands, nvcc_arguments, build, no_compile, write, printing, inputs, compiled } =
        arguments;
    let reading = &inputs.reading;
    if build.as_ref().is_some_and(|command| !command.contains(OUTPUT)) {
        return Err(CliError::Usage(format!(
            "--build must write its binary to {OUTPUT}, as in `nvcc -cubin kernel.cu -o {OUTPUT}`"
        )));
    }
    let root = PatchRoot::of(reading)?;
    let given = compile_commands.as_deref().map(Databases::at).transpose()?;
    let mut profiles = reader.profiles(&inputs.paths, reading, compiled, EarlierRun::default())?;
    let mut project = Project::read(&root.path)?;
    let databases = given.unwrap_or_else(|| Databases::near(&project.real_root));
    let recipes = Recipes { databases, arguments: nvcc_arguments.clone() };
    let nvcc = if *no_compile { None } else { find_nvcc() };
    let diagnosis = analyse_in(&mut project, &mut profiles, reading, &recipes, build.is_some() || nvcc.is_some());

    let (compiler, mut builder): (_, Option<Box<dyn Builder>>) = match (build, nvcc) {
        (Some(command), _) => {
            (Compiler::Command, Some(Box::new(BuildCommand::new(&project, command, root.build_folder, &BuildProgress))))
        }
        (None, Some(nvcc)) => (Compiler::Nvcc, Some(Box::new(Nvcc::new(nvcc, &project, &recipes, &BuildProgress)))),
        (None, None) => (if *no_compile { Compiler::TurnedOff } else { Compiler::NotFound }, None),
    };
    let absence = |file: &str| project.absence(file);
    let plan =
        patch::plan(&diagnosis, &reading.arguments, &absence, builder.as_mut().map(|builder| &mut **builder as _));
    let plan = plan.map_err(|error| CliError::Build(error.0))?;

    let replacements = plan.replacements();
    let is_written = *write && !replacements.is_empty() && reader.errors.is_empty();
    if is_written {
        write_all(&root.path, &project.changes(&replacements))?;
    } else if *write && !reader.errors.is_empty() {
        output::warning(&"nothing was written, since an input could not be read whole");
    }
    let diff = |replacements: &[Replacement]| {
        let of_file = |change: &PatchedFile<'_>| {
            render::patch::unified_diff(&root.diff_prefix.join(&change.file.path), &change.file.bytes, &change.patched)
        };
        project.changes(replacements).iter().flat_map(of_file).collect::<Vec<u8>>()
    };
    let story = || render::patch::story(&plan, &diagnosis, compiler, is_written);
    match printing.format {
        OutputFormat::Json => {
            output::to_stdout(|output| render::write_json(&render::patch::json(&plan, compiler, &diff), output))?
        }
        OutputFormat::Markdown => {
            output::to_stdout(|output| render::patch::write_markdown(&story(), &diff(&replacements), output))?
        }
        OutputFormat::Text => {
            output::explain_aside(&story());
            output::print_diff(&diff(&replacements))?;
        }
    }
    Ok(if plan.unpatched.iter().any(Unpatched::is_worth_fixing) { Exit::CannotPatch } else { Exit::Done })
}

impl PatchRoot {
    /// `--source-root`, else the sources of the CMake build folder that we are in, else the current folder.
    fn of(reading: &ReadingOptions) -> Result<Self, CliError> {
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let (path, build_folder) = match (&reading.source_root[..], source_folder_of_build(&here)) {
            ([only], _) => (only.directory().to_owned(), PathBuf::new()),
            ([], Some(sources)) => {
                let build_folder = here.strip_prefix(&sources).map(Path::to_owned).unwrap_or_default();
                (sources, build_folder)
            }
            ([], None) => (PathBuf::from("."), PathBuf::new()),
            _ => return Err(CliError::Usage("a patch has one root: give --source-root once".into())),
        };
        let from_here = path.canonicalize().ok().and_then(|real| Some(real.strip_prefix(&here).ok()?.to_owned()));
        Ok(Self { path, diff_prefix: from_here.unwrap_or_default(), build_folder })
    }
}

/// Shows builds on standard error.
struct BuildProgress;

impl BuildObserver for BuildProgress {
    fn building(&self, builds: usize, work: &mut dyn FnMut(&(dyn Fn() + Sync))) {
        with_progress("compiling", || ProgressTotal::Builds(builds), |done| work(&|| done(1)));
    }

    fn still_running(&self, command: &str, elapsed: Duration) {
        output::note(&format!(
            "{command} is still running after {} s. Ctrl-C stops it and changes nothing",
            elapsed.as_secs()
        ));
    }
}

/// Every new file is complete before the first takes its place. If one then cannot, the others are put back.
fn write_all(root: &Path, changes: &[PatchedFile<'_>]) -> Result<(), CliError> {
    let (mut patched_files, mut originals) = (Vec::new(), Vec::new());
    for PatchedFile { file, patched } in changes {
        let path = root.join(&file.path);
        let failure = |source| CliError::Write { path: path.clone(), source };
        if std::fs::read(&path).map_err(failure)? != file.bytes {
            return Err(CliError::ChangedMeanwhile(path));
        } else if path.metadata().map_err(failure)?.permissions().readonly() {
            return Err(CliError::ReadOnly(path));
        }
        patched_files.push(StagedFile::new(&path, |output| output.write_all(patched))?);
        originals.push(StagedFile::new(&path, |output| output.write_all(&file.bytes))?);
    }
    let _held_off = hold_off_interrupts();
    files::commit(patched_files).inspect_err(|_| originals.into_iter().for_each(|original| drop(original.place())))
}
