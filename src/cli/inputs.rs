//! This reads a command's inputs into profiles, and predicts the counts of any that are compiled code. `crate::input`
//! does the parsing. This file applies the options, shows progress, and tells the user what could not be read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::arguments::{CompiledCodeOptions, ReadingOptions};
use super::error::CliError;
use super::output;
use super::progress::{ProgressTotal, with_progress};
use crate::analysis::compare::RenamedKernel;
use crate::input::{self, Selection};
use crate::profile::{Arch, InputForm, Launch, Profile};
use crate::render::printable;
use crate::replay::prediction::{LaunchOptions, LaunchSizes, predict};
use crate::store::RunChoice;

/// Reads inputs, and remembers how that went. A bad file is reported at once and the command goes on with the others,
/// so `main` consults this at the end for the exit status.
#[derive(Default)]
pub struct InputReader {
    /// The message of each input that could not be read whole.
    pub errors: Vec<String>,
    /// Every file that has been read, so that no output overwrites one.
    pub files: Vec<PathBuf>,
    /// The files that were found in folders and are in no format that smemlens reads.
    pub skipped: Vec<PathBuf>,
    /// Whether `--run` was given.
    was_given_run: bool,
    /// Whether a flag described the launch of compiled code.
    was_given_launch: bool,
    /// Whether any input was compiled code.
    has_read_code: bool,
    /// Each kernel that `--block`, `--grid` or `--shared` names, and whether some compiled code has it.
    named_kernels: BTreeMap<String, bool>,
}

/// The earlier side of a comparison. Compiled code on the later side takes its launch shapes and arguments from it.
#[derive(Clone, Copy, Default)]
pub struct EarlierRun<'a> {
    pub profiles: &'a [Profile],
    /// The kernels that `--pair` says were renamed between the two sides.
    pub pairs: &'a [RenamedKernel],
}

impl ReadingOptions {
    /// The filter that these options put on runs and launches.
    pub fn selection(&self) -> Selection {
        let default_run = if self.run.is_empty() { self.default_run.clone() } else { None };
        Selection {
            kernel: self.kernel.clone(),
            launches: self.launch.clone(),
            nvtx: self.nvtx.clone(),
            runs: self.run.iter().cloned().map(RunChoice::Named).chain(default_run).collect(),
            arch: None,
            excluded: self.excluded.clone(),
        }
    }

    /// These options without their filters, for reading an earlier run to compare with. That run numbers its launches
    /// differently, and extra launches in it do no harm.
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

impl CompiledCodeOptions {
    /// The sizes that `--block`, `--grid` and `--shared` give, each with the kernel that it names.
    fn given_sizes(&self) -> impl Iterator<Item = (Option<&str>, LaunchSizes)> {
        let none = LaunchSizes::default();
        let blocks =
            self.block.iter().map(move |given| (&given.kernel, LaunchSizes { block: Some(given.value), ..none }));
        let grids = self.grid.iter().map(move |given| (&given.kernel, LaunchSizes { grid: Some(given.value), ..none }));
        let bytes = self
            .shared
            .iter()
            .map(move |given| (&given.kernel, LaunchSizes { dynamic_bytes: Some(given.value), ..none }));
        blocks.chain(grids).chain(bytes).map(|(kernel, sizes)| (kernel.as_deref(), sizes))
    }

    /// The sizes that name no kernel. If one is given twice, the later wins.
    pub fn sizes(&self) -> LaunchSizes {
        let general = self.given_sizes().filter(|(kernel, _)| kernel.is_none());
        general.fold(LaunchSizes::default(), |earlier, (_, later)| later.or(earlier))
    }

    fn sizes_by_kernel(&self) -> Vec<(&str, LaunchSizes)> {
        self.given_sizes().filter_map(|(kernel, sizes)| Some((kernel?, sizes))).collect()
    }
}

impl InputReader {
    /// Reads inputs that must be measurements, such as those for a store. Compiled code is an error.
    pub fn measured(&mut self, paths: &[PathBuf], reading: &ReadingOptions) -> Result<Vec<Profile>, CliError> {
        let profiles = self.load(paths, reading, None);
        match profiles.iter().find(|profile| profile.form == InputForm::Compiled) {
            Some(compiled) => Err(CliError::NotMeasured(printable(&compiled.input).into_owned())),
            None => self.require_launches(profiles),
        }
    }

    /// Reads inputs of any kind. Compiled code gets predicted counts, for launches like those of `--like`, or else like
    /// those of `earlier`.
    pub fn profiles(
        &mut self,
        paths: &[PathBuf],
        reading: &ReadingOptions,
        compiled: &CompiledCodeOptions,
        earlier: EarlierRun<'_>,
    ) -> Result<Vec<Profile>, CliError> {
        let unfiltered = ReadingOptions { excluded: Vec::new(), ..reading.unfiltered() };
        let like_profiles =
            if compiled.like.is_empty() { None } else { Some(self.measured(&compiled.like, &unfiltered)?) };
        let like = like_profiles.as_deref().unwrap_or(earlier.profiles);
        let arch =
            compiled.arch.or_else(|| like.iter().flat_map(|profile| &profile.launches).find_map(|launch| launch.arch));
        let mut profiles = self.load(paths, reading, arch);
        let bare_counters = if like.is_empty() { counters_beside_code(&profiles) } else { Vec::new() };
        let like = if like.is_empty() { &bare_counters } else { like };

        self.was_given_launch |= !compiled.block.is_empty()
            || !compiled.shared.is_empty()
            || compiled.arch.is_some()
            || like_profiles.is_some();
        let launch_options = LaunchOptions {
            sizes: compiled.sizes(),
            sizes_by_kernel: compiled.sizes_by_kernel(),
            arguments: &reading.arguments,
            like,
            renamed: earlier.pairs.iter().map(|pair| (&*pair.before, &*pair.after)).collect(),
        };
        let kernels = compiled_launches(&profiles).count();
        with_progress(
            "predicting",
            || ProgressTotal::Launches(kernels),
            |done| {
                predict(&mut profiles, &launch_options, &reading.selection(), &reading.source_root, done);
            },
        );
        self.has_read_code |= kernels > 0;
        for (name, _) in &launch_options.sizes_by_kernel {
            let is_found = compiled_launches(&profiles).any(|launch| launch.is_called(name));
            *self.named_kernels.entry((*name).to_owned()).or_default() |= is_found;
        }
        if launch_options.sizes.block.is_some() && kernels > 0 && compiled_launches(&profiles).all(keeps_profiled_block)
        {
            output::warning(&"--block had no effect: profiled kernels keep their blocks; give --block KERNEL=X,Y,Z");
        }
        require_block_size(&profiles, !like.is_empty())?;
        self.require_launches(profiles)
    }

    /// Reads the files, and prints and records what went wrong. `arch` picks the code to take from a fat binary.
    fn load(&mut self, paths: &[PathBuf], reading: &ReadingOptions, arch: Option<Arch>) -> Vec<Profile> {
        let bytes = || ProgressTotal::Bytes(paths.iter().map(|path| input::size(path)).sum());
        let selection = Selection { arch, ..reading.selection() };
        let mut loaded =
            with_progress("reading", bytes, |read| input::load(paths, &selection, &reading.source_root, read));
        for error in &loaded.errors {
            if error.is_partial() { output::warning(error) } else { output::error(error) }
        }
        // A stored run may be incomplete. If that is among its warnings, the analysis prints it.
        for profile in loaded.profiles.iter().filter(|profile| profile.stored.is_some()) {
            if let Some(fault) = profile.fault.as_ref().filter(|fault| !profile.warnings.contains(fault)) {
                output::warning(&printable(&format!("{}: {fault}", profile.input)));
            }
        }
        self.skipped.append(&mut loaded.skipped);
        self.errors.extend(loaded.errors.iter().map(ToString::to_string));
        self.was_given_run |= !reading.run.is_empty();
        self.files.append(&mut loaded.files);
        loaded.profiles
    }

    /// Fails if filters or unreadable inputs have left no launch. Inputs that simply hold none are passed on.
    fn require_launches(&self, profiles: Vec<Profile>) -> Result<Vec<Profile>, CliError> {
        let has_launches = profiles.iter().any(|profile| !profile.launches.is_empty());
        let filtered_out = profiles.iter().map(|profile| profile.filtered_out.len()).sum();
        if !has_launches && filtered_out > 0 {
            Err(CliError::NothingSelected(filtered_out))
        } else if profiles.is_empty() && !self.errors.is_empty() {
            Err(CliError::AlreadyReported)
        } else {
            Ok(profiles)
        }
    }

    /// Names the files that were skipped, and warns of options that applied to no input. Call it when the command has ended, since a command may read several
    /// times, as `diff` does with a report and then a store.
    pub fn report_what_was_unused(&self) {
        note_skipped_files(&self.skipped);
        if self.was_given_launch && !self.has_read_code && self.errors.is_empty() {
            output::warning(&"--block, --shared, --like and --arch had no effect: no input is compiled code");
        }
        for (name, _) in self.named_kernels.iter().filter(|&(_, &is_found)| !is_found && self.errors.is_empty()) {
            output::warning(&printable(&format!(
                "`{name}=…` had no effect: no compiled kernel of that name is selected"
            )));
        }
        if self.was_given_run && !self.files.iter().any(|file| input::is_store(file)) {
            output::warning(&"--run had no effect: no input is a store");
        }
    }
}

/// Names the skipped files that the user may have taken for results. Nobody expects that of source code, a README, or
/// the other files in Triton's cache.
fn note_skipped_files(paths: &[PathBuf]) {
    const MAX_NAMES: usize = 8;
    let is_readme = |path: &Path| path.file_stem().is_some_and(|stem| stem == "README");
    let is_triton_index =
        |path: &&PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"__grp__"));
    let triton_folders = FxHashSet::from_iter(paths.iter().filter(is_triton_index).map(|path| path.parent()));
    let is_expected =
        |path: &Path| input::has_source_extension(path) || is_readme(path) || triton_folders.contains(&path.parent());
    let paths: Vec<_> = paths.iter().filter(|path| !is_expected(path)).collect();
    if paths.is_empty() {
        return;
    }
    let names: Vec<_> = paths.iter().take(MAX_NAMES).map(|path| path.display().to_string()).collect();
    let more = if paths.len() > MAX_NAMES { format!(" and {} more", paths.len() - MAX_NAMES) } else { String::new() };
    output::note(&printable(&format!("skipped, since they hold no results of ncu: {}{more}", names.join(", "))));
}

/// The profiles that lack the Source counters, if there is compiled code beside them. That code is then launched as they
/// were, so that its prediction can be compared with their counter.
fn counters_beside_code(profiles: &[Profile]) -> Vec<Profile> {
    if profiles.iter().all(|profile| profile.form != InputForm::Compiled) {
        return Vec::new();
    }
    let measured = profiles.iter().filter(|profile| profile.form != InputForm::Compiled);
    measured.filter(|profile| profile.launches.iter().all(|launch| launch.cost().is_none())).cloned().collect()
}

fn compiled_launches(profiles: &[Profile]) -> impl Iterator<Item = &Launch> {
    profiles.iter().flat_map(|profile| &profile.launches).filter(|launch| launch.prediction.is_some())
}

fn keeps_profiled_block(launch: &Launch) -> bool {
    launch.prediction.as_ref().and_then(|prediction| prediction.like.as_ref()).is_some_and(|like| like.gave_block)
}

/// Fails if all inputs are compiled code of unknown block size, so that no launch at all can be answered.
fn require_block_size(profiles: &[Profile], has_reference_launches: bool) -> Result<(), CliError> {
    let launches = || profiles.iter().flat_map(|profile| &profile.launches);
    let lacking = launches().find(|launch| launch.prediction.as_ref().is_some_and(|prediction| prediction.lacks_block));
    match lacking {
        Some(launch) if launches().all(|launch| launch.prediction.is_some() && launch.block.is_none()) => {
            Err(CliError::NoBlock { kernel: printable(&launch.name.plain).into_owned(), has_reference_launches })
        }
        _ => Ok(()),
    }
}
