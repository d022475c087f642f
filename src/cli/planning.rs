//! Plans the patches for `fix` and `tune`. It reads the user's source tree, picks a compiler, and has `analysis::patch`
//! choose among the edits.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::analyse::analyse_in_project;
use super::arguments::{CompilerFlagOptions, OutputFormat, ReadingOptions};
use super::error::CliError;
use super::output;
use super::progress::{ProgressTotal, with_progress};
use crate::analysis::explain::Diagnosis;
use crate::analysis::patch::{self, Builder, Judge, PatchPlan};
use crate::fix::Replacement;
use crate::profile::Profile;
use crate::project::build::{BuildCommand, BuildObserver, Databases, Nvcc, Recipes, source_folder_of_build};
use crate::project::toolkit::find_nvcc;
use crate::project::{PatchedFile, Project};
use crate::render::patch::Compiler;
use crate::render::{self, Document};

/// The folder whose files are patched, and where it lies relative to the current folder.
pub struct PatchRoot {
    pub path: PathBuf,
    /// The start of each path in the diff, so that the diff applies in the current folder.
    diff_prefix: PathBuf,
    /// The folder in which the command of `--build` runs, relative to the root.
    build_folder: PathBuf,
}

/// What the user wants patches to be compiled with.
#[derive(Clone, Copy)]
pub enum CompilerChoice<'a> {
    Nvcc,
    Command(&'a str),
    None,
}

/// All that decides a plan, apart from the profiles.
pub struct PlanRequest<'a> {
    pub root: &'a PatchRoot,
    pub reading: &'a ReadingOptions,
    pub flags: &'a CompilerFlagOptions,
    pub compiler: CompilerChoice<'a>,
    pub judge: Judge,
}

/// A plan, with what it was made from.
pub struct PlannedPatches<'a> {
    pub plan: PatchPlan<'a>,
    pub diagnosis: &'a Diagnosis<'a>,
    pub project: &'a Project,
    pub compiler: Compiler,
    root: &'a PatchRoot,
}

impl PlanRequest<'_> {
    /// Plans the patches for the profiles, and hands them to `work`.
    pub fn with_plan<T>(
        &self,
        profiles: Vec<Profile>,
        work: impl FnOnce(PlannedPatches<'_>) -> Result<T, CliError>,
    ) -> Result<T, CliError> {
        self.with_plan_in(Project::read(&self.root.path)?, profiles, work)
    }

    /// Does the same for a caller that has read the root's files.
    pub fn with_plan_in<T>(
        &self,
        mut project: Project,
        mut profiles: Vec<Profile>,
        work: impl FnOnce(PlannedPatches<'_>) -> Result<T, CliError>,
    ) -> Result<T, CliError> {
        let Self { root, reading, flags, .. } = self;
        let given_databases = flags.compile_commands.as_deref().map(Databases::at).transpose()?;
        let databases = given_databases.unwrap_or_else(|| Databases::near(&project.real_root));
        let recipes = Recipes { databases, arguments: flags.nvcc_arguments.clone() };
        let nvcc = if matches!(self.compiler, CompilerChoice::Nvcc) { find_nvcc() } else { None };
        let will_build = nvcc.is_some() || matches!(self.compiler, CompilerChoice::Command(_));
        let diagnosis = analyse_in_project(&mut project, &mut profiles, reading, &recipes, will_build);

        let (compiler, mut builder): (_, Option<Box<dyn Builder>>) = match (self.compiler, nvcc) {
            (CompilerChoice::Command(command), _) => (
                Compiler::Command,
                Some(Box::new(BuildCommand::new(&project, command, root.build_folder.clone(), &BuildProgress))),
            ),
            (_, Some(nvcc)) => (Compiler::Nvcc, Some(Box::new(Nvcc::new(nvcc, &project, &recipes, &BuildProgress)))),
            (CompilerChoice::Nvcc, None) => (Compiler::NotFound, None),
            (CompilerChoice::None, None) => (Compiler::TurnedOff, None),
        };
        let absence = |file: &str| project.why_not_in_project(file);
        let builder = builder.as_mut().map(|builder| &mut **builder as _);
        let plan = patch::plan(&diagnosis, &reading.arguments, &absence, builder, self.judge);
        let plan = plan.map_err(|error| CliError::Build(error.0))?;
        work(PlannedPatches { plan, diagnosis: &diagnosis, project: &project, compiler, root })
    }
}

impl PlannedPatches<'_> {
    /// The replacements as a diff that applies in the current folder.
    pub fn diff(&self, replacements: &[Replacement]) -> Vec<u8> {
        self.root.diff(&self.project.changes(replacements))
    }

    /// Prints the plan in `format`: either as `json`, or as a `summary` and the diff of all its patches.
    pub fn print<Json: Serialize>(
        &self,
        format: OutputFormat,
        json: impl FnOnce() -> Json,
        summary: impl FnOnce() -> Document,
    ) -> Result<(), CliError> {
        let diff = || self.diff(&self.plan.replacements());
        match format {
            OutputFormat::Json => output::to_stdout(|output| render::write_json(&json(), output)),
            OutputFormat::Markdown => {
                output::to_stdout(|output| render::patch::write_markdown(&summary(), &diff(), output))
            }
            OutputFormat::Text => {
                output::print_text_to_stderr(&summary());
                output::print_diff(&diff())
            }
        }
    }
}

impl PatchRoot {
    /// Takes `--source-root` if it is given. Otherwise the root is the source folder of the CMake build that the
    /// current folder belongs to, or else the current folder.
    pub fn find(reading: &ReadingOptions) -> Result<Self, CliError> {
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

    /// One unified diff of all the changed files.
    fn diff(&self, changes: &[PatchedFile<'_>]) -> Vec<u8> {
        let mut diff = Vec::new();
        for PatchedFile { file, patched } in changes {
            diff.extend(render::unified_diff(&self.diff_prefix.join(&file.path), &file.bytes, patched));
        }
        diff
    }
}

/// Shows the progress of the compiler's runs on standard error.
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
