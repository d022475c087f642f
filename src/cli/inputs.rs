//! Reads a command's inputs and analyses them, saying what went wrong on the way.

use std::path::PathBuf;
use std::sync::Arc;

use super::arguments::{CompiledCodeOptions, ReadingOptions};
use super::error::CliError;
use super::output;
use super::progress::{ProgressTotal, with_progress};
use crate::analysis::compare::RenamedKernel;
use crate::analysis::explain::{AnalysisDepth, Diagnosis, DiagnosisOptions, diagnose};
use crate::cuda::ProjectContext;
use crate::input::{self, Selection};
use crate::profile::{Arch, Dim3, InputForm, Launch, Profile};
use crate::project::Project;
use crate::project::build::Recipes;
use crate::render::{printable, warnings};
use crate::replay::kernel::Parameters;
use crate::replay::prediction::LaunchOptions;
use crate::store::RunChoice;

/// A bad file is reported and the run goes on; this remembers it for the exit status.
#[derive(Default)]
pub struct InputReader {
    pub errors: Vec<String>,
    /// Every file that has been read.
    pub files: Vec<PathBuf>,
    /// Files in folders that are none of ours.
    pub skipped: Vec<PathBuf>,
    was_given_run: bool,
    /// Whether a flag described the launch of compiled code.
    was_given_launch: bool,
    has_read_code: bool,
}

/// The other side of a comparison.
#[derive(Clone, Copy, Default)]
pub struct EarlierRun<'a> {
    pub profiles: &'a [Profile],
    pub pairs: &'a [RenamedKernel],
}

impl ReadingOptions {
    pub fn selection(&self) -> Selection {
        let default_run = self.default_run.clone().filter(|_| self.run.is_empty());
        Selection {
            kernel: self.kernel.clone(),
            launches: self.launch.clone(),
            nvtx: self.nvtx.clone(),
            runs: self.run.iter().cloned().map(RunChoice::Named).chain(default_run).collect(),
            arch: None,
            excluded: self.excluded.clone(),
        }
    }

    /// For an earlier run to compare with, whose launches are numbered anew and do no harm if they are not asked for.
    pub fn unfiltered(&self) -> Self {
        Self {
            kernel: None,
            launch: Vec::new(),
            nvtx: None,
            run: Vec::new(),
            default_run: Some(RunChoice::latest()),
            ..self.clone()
        }
    }
}

impl InputReader {
    /// For a store, which keeps only what was measured.
    pub fn measured(&mut self, paths: &[PathBuf], reading: &ReadingOptions) -> Result<Vec<Profile>, CliError> {
        let profiles = self.load(paths, reading, None);
        match profiles.iter().find(|profile| profile.form == InputForm::Compiled) {
            Some(compiled) => Err(CliError::NotMeasured(printable(&compiled.input).into_owned())),
            None => self.selected(profiles),
        }
    }

    /// Compiled code takes after `--like`, or else after the measured launches of `earlier`.
    pub fn profiles(
        &mut self,
        paths: &[PathBuf],
        reading: &ReadingOptions,
        compiled: &CompiledCodeOptions,
        earlier: EarlierRun<'_>,
    ) -> Result<Vec<Profile>, CliError> {
        let whole = ReadingOptions { excluded: Vec::new(), ..reading.unfiltered() };
        let given = if compiled.like.is_empty() { None } else { Some(self.measured(&compiled.like, &whole)?) };
        let like = given.as_deref().unwrap_or(earlier.profiles);
        let arch =
            compiled.arch.or_else(|| like.iter().flat_map(|profile| &profile.launches).find_map(|launch| launch.arch));
        let mut profiles = self.load(paths, reading, arch);

        self.was_given_launch |=
            compiled.block.is_some() || compiled.shared.is_some() || compiled.arch.is_some() || given.is_some();
        let launch_options = LaunchOptions {
            block: compiled.block,
            grid: compiled.grid,
            dynamic_bytes: compiled.shared,
            arguments: &reading.arguments,
            like,
            renamed: earlier.pairs.iter().map(|pair| (&*pair.before, &*pair.after)).collect(),
        };
        let kernels = compiled_launches(&profiles).count();
        with_progress(
            "predicting",
            || ProgressTotal::Launches(kernels),
            |done| {
                crate::replay::prediction::predict(
                    &mut profiles,
                    &launch_options,
                    &reading.selection(),
                    &reading.source_root,
                    done,
                );
            },
        );
        self.has_read_code |= kernels > 0;
        ask_for_block(&profiles, !like.is_empty())?;
        self.selected(profiles)
    }

    fn load(&mut self, paths: &[PathBuf], reading: &ReadingOptions, arch: Option<Arch>) -> Vec<Profile> {
        let bytes = || ProgressTotal::Bytes(paths.iter().map(|path| input::size(path)).sum());
        let selection = Selection { arch, ..reading.selection() };
        let mut loaded =
            with_progress("reading", bytes, |read| input::load(paths, &selection, &reading.source_root, read));
        for error in &loaded.errors {
            if error.is_partial() { output::warning(error) } else { output::error(error) }
        }
        for profile in loaded.profiles.iter().filter(|profile| profile.stored.is_some()) {
            if let Some(fault) = profile.fault.as_ref().filter(|fault| !profile.warnings.contains(fault)) {
                output::warning(&printable(&format!("{}: {fault}", profile.input)));
            }
        }
        name_skipped(&loaded.skipped);
        self.skipped.append(&mut loaded.skipped);
        self.errors.extend(loaded.errors.iter().map(ToString::to_string));
        self.was_given_run |= !reading.run.is_empty();
        self.files.append(&mut loaded.files);
        loaded.profiles
    }

    fn selected(&self, profiles: Vec<Profile>) -> Result<Vec<Profile>, CliError> {
        let filtered_out = profiles.iter().map(|profile| profile.filtered_out.len()).sum();
        match profiles.iter().any(|profile| !profile.launches.is_empty()) {
            false if filtered_out > 0 => Err(CliError::NothingSelected(filtered_out)),
            false if profiles.is_empty() && !self.errors.is_empty() => Err(CliError::AlreadySaid),
            _ => Ok(profiles),
        }
    }

    /// For the end of a command, since `diff` may read a store after a report.
    pub fn warn_of_unused_flags(&self) {
        if self.was_given_launch && !self.has_read_code && self.errors.is_empty() {
            output::warning(&"--block, --shared, --like and --arch had no effect: no input is compiled code");
        }
        if self.was_given_run && !self.files.iter().any(|file| input::is_store(file)) {
            output::warning(&"--run had no effect: no input is a store");
        }
    }
}

fn name_skipped(paths: &[PathBuf]) {
    const NAMED: usize = 8;
    if paths.is_empty() {
        return;
    }
    let names: Vec<_> = paths.iter().take(NAMED).map(|path| path.display().to_string()).collect();
    let more = if paths.len() > NAMED { format!(" and {} more", paths.len() - NAMED) } else { String::new() };
    output::note(&printable(&format!("skipped, as no results of ncu: {}{more}", names.join(", "))));
}

fn compiled_launches(profiles: &[Profile]) -> impl Iterator<Item = &Launch> {
    profiles.iter().flat_map(|profile| &profile.launches).filter(|launch| launch.prediction.is_some())
}

/// Where no launch at all can be answered for want of a block.
fn ask_for_block(profiles: &[Profile], has_models: bool) -> Result<(), CliError> {
    let launches = || profiles.iter().flat_map(|profile| &profile.launches);
    let lacking = launches().find(|launch| launch.prediction.as_ref().is_some_and(|prediction| prediction.lacks_block));
    match lacking {
        Some(launch) if launches().all(|launch| launch.prediction.is_some() && launch.block.is_none()) => {
            Err(CliError::NoBlock { kernel: printable(&launch.name.plain).into_owned(), has_models })
        }
        _ => Ok(()),
    }
}

pub fn analyse<'a>(
    profiles: &'a [Profile],
    reading: &ReadingOptions,
    depth: AnalysisDepth,
    grid: Option<Dim3>,
) -> Diagnosis<'a> {
    analyse_with(
        profiles,
        &DiagnosisOptions { depth, arguments: reading.arguments.clone(), grid, ..DiagnosisOptions::default() },
    )
}

/// With the user's files. With `trusts_includes`, a build will show that those which a kernel includes were compiled.
pub fn analyse_in<'a>(
    project: &mut Project,
    profiles: &'a mut [Profile],
    reading: &ReadingOptions,
    recipes: &Recipes,
    trusts_includes: bool,
) -> Diagnosis<'a> {
    project.complete(profiles, trusts_includes);
    let mut surroundings = ProjectContext { neighbours: project.neighbours(), ..ProjectContext::default() };
    for launch in profiles.iter().flat_map(|profile| &profile.launches) {
        if let Some(file) = launch.kernel_file().filter(|&file| !surroundings.units.contains_key(file))
            && let Some(unit) = recipes.translation_unit(project, launch)
        {
            surroundings.units.insert(file.clone(), unit);
        }
    }
    let surroundings = Arc::new(surroundings);
    analyse_with(
        profiles,
        &DiagnosisOptions { arguments: reading.arguments.clone(), surroundings, ..DiagnosisOptions::default() },
    )
}

fn analyse_with<'a>(profiles: &'a [Profile], options: &DiagnosisOptions) -> Diagnosis<'a> {
    for &argument in &options.arguments {
        let has_argument = |launch| !Parameters::of(launch).assignments(argument).is_empty();
        if !profiles.iter().flat_map(|profile| &profile.launches).any(has_argument) {
            output::warning(&format!(
                "--arg: no kernel is known to have an argument {}; they count from 0",
                argument.name
            ));
        }
    }
    let launches = || ProgressTotal::Launches(profiles.iter().map(|profile| profile.launches.len()).sum());
    let diagnosis =
        with_progress("analysing", launches, |done| diagnose(profiles, options, &|launches| done(launches as u64)));
    for warning in warnings(profiles) {
        output::warning(&printable(&warning));
    }
    diagnosis
}
