//! Reads a command's inputs and analyses them, saying what went wrong on the way.

use std::path::PathBuf;

use super::arguments::Reading;
use super::error::CliError;
use super::output;
use super::progress::{Amount, with_progress};
use crate::diagnose::{Depth, Diagnosis, Options, diagnose};
use crate::load::{self, Selection};
use crate::profile::{Dim3, Profile};
use crate::render::{printable, warnings};
use crate::store::RunChoice;

/// A bad file is reported and the run goes on; this remembers it for the exit status.
#[derive(Default)]
pub struct Reader {
    pub had_errors: bool,
    /// Every file that has been read.
    pub files: Vec<PathBuf>,
    was_given_run: bool,
}

impl Reading {
    pub fn selection(&self) -> Selection {
        let latest = (self.defaults_to_latest && self.run.is_empty()).then(|| "latest".to_owned());
        Selection {
            kernel: self.kernel.clone(),
            launches: self.launch.clone(),
            nvtx: self.nvtx.clone(),
            runs: self.run.iter().cloned().chain(latest).map(RunChoice).collect(),
        }
    }
}

impl Reader {
    pub fn profiles(&mut self, paths: &[PathBuf], reading: &Reading) -> Result<Vec<Profile>, CliError> {
        let bytes = || Amount::Bytes(paths.iter().map(|path| load::size(path)).sum());
        let mut loaded =
            with_progress("reading", bytes, |read| load::load(paths, &reading.selection(), &reading.source_root, read));
        for error in &loaded.errors {
            if error.is_partial() { output::warning(error) } else { output::error(error) }
        }
        for profile in loaded.profiles.iter().filter(|profile| profile.stored.is_some()) {
            profile.fault.iter().for_each(|fault| output::warning(&printable(&format!("{}: {fault}", profile.input))));
        }
        self.had_errors |= !loaded.errors.is_empty();
        self.was_given_run |= !reading.run.is_empty();
        self.files.append(&mut loaded.files);
        let filtered_out = loaded.profiles.iter().map(|profile| profile.filtered_out.len()).sum();
        match loaded.profiles.iter().any(|profile| !profile.launches.is_empty()) {
            false if filtered_out > 0 => Err(CliError::NothingSelected(filtered_out)),
            false if loaded.profiles.is_empty() && self.had_errors => Err(CliError::AlreadySaid),
            _ => Ok(loaded.profiles),
        }
    }

    /// For the end of a command, since `diff` may read a store after a report.
    pub fn warn_of_unused_run(&self) {
        if self.was_given_run && !self.files.iter().any(|file| load::is_store(file)) {
            output::warning(&"--run had no effect: no input is a store");
        }
    }
}

pub fn analyse<'a>(profiles: &'a [Profile], reading: &Reading, depth: Depth, grid: Option<Dim3>) -> Diagnosis<'a> {
    for argument in &reading.arguments {
        if !profiles.iter().flat_map(|profile| &profile.launches).any(|launch| argument.applies_to(launch)) {
            output::warning(&format!(
                "--arg: no kernel is known to have an argument {}; they count from 0",
                argument.name
            ));
        }
    }
    let options = Options { depth, arguments: reading.arguments.clone(), grid };
    let launches = || Amount::Launches(profiles.iter().map(|profile| profile.launches.len()).sum());
    let diagnosis =
        with_progress("analysing", launches, |done| diagnose(profiles, &options, &|launches| done(launches as u64)));
    for warning in warnings(profiles) {
        output::warning(&printable(&warning));
    }
    diagnosis
}
