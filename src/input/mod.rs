//! Turns the paths that the user names into [`Profile`]s. The commands and the library call [`load`].
//!
//! Loading has six steps:
//!
//! 1. `folder` expands each folder into its files.
//! 2. `open` opens each file, in parallel, and hands it to the reader in `formats` that its first bytes call for.
//! 3. `join` merges the pages that were exported from one run.
//! 4. `selection` drops the launches that the user's filters exclude.
//! 5. `sources` adds source text from the local disk, and `source_version` tells whether it is what was compiled.
//! 6. `scripts` moves the lines of kernels that were compiled from Python strings into their scripts.
//!
//! One bad file never stops the others, and a file that is damaged or cut off still gives the launches that were
//! complete before that point. A file that the user names must be readable, while unrelated files in a folder are
//! skipped.

mod folder;
pub mod formats;
mod join;
mod open;
mod scripts;
mod selection;
mod source_version;
mod sources;
mod triton;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use self::folder::{FileNameHint, files_in};
pub use self::folder::{STDIN, is_users_own, is_visible};
use self::formats::{ImportError, WantedCode};
use self::join::join;
pub use self::open::{is_store, size};
pub use self::selection::Selection;
pub use self::source_version::{is_rewritten_in_place, matches_compiled_size, matches_excerpt};
pub use self::sources::{
    MAX_SOURCE_BYTES, SourceRoot, complete as complete_sources, has_source_extension, path_in_checkout,
};
use crate::profile::{InputForm, Profile};
use crate::store::StoreError;

/// An input that could not be read, or not to its end.
#[derive(Debug, thiserror::Error)]
#[error("{input}: {cause}{}", kept_note(*.kept))]
pub struct Error {
    input: String,
    cause: LoadFailure,
    /// How many launches were complete before the failure, and are used.
    kept: usize,
}

/// Why an input could not be loaded, without the input's name.
#[derive(Debug, thiserror::Error)]
enum LoadFailure {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("no such file")]
    Missing,
    #[error("the folder holds no report, page, store or compiled kernel")]
    EmptyFolder,
}

impl From<std::io::Error> for LoadFailure {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::NotFound { Self::Missing } else { Self::Import(error.into()) }
    }
}

/// The end of an error message, which says how many launches are used in spite of the error.
fn kept_note(kept: usize) -> String {
    match kept {
        0 => String::new(),
        1 => ". One launch is whole, and is used".into(),
        _ => format!(". {kept} launches are whole, and are used"),
    }
}

impl Error {
    /// Whether some launches of the input are used all the same.
    pub(crate) fn is_partial(&self) -> bool {
        self.kept > 0
    }
}

/// Everything that [`load`] found.
#[derive(Default)]
pub struct LoadedInputs {
    pub profiles: Vec<Profile>,
    /// An error for each input that could not be read to its end.
    pub errors: Vec<Error>,
    /// Every file that was tried, apart from the skipped ones. The list serves to keep an output from overwriting an
    /// input.
    pub files: Vec<PathBuf>,
    /// Files in folders that are unrelated to profiling.
    pub skipped: Vec<PathBuf>,
}

/// Reads `inputs`, joins their pages, keeps the launches that `selection` admits and looks for source files in `roots`.
///
/// `progress` is called with the number of bytes after each read. Compiled code has no counts until
/// `replay::prediction` gives it some.
pub fn load(
    inputs: &[PathBuf],
    selection: &Selection,
    roots: &[SourceRoot],
    progress: &(dyn Fn(u64) + Sync),
) -> LoadedInputs {
    let results: Vec<_> = inputs.par_iter().map(|input| read_input(input, selection, progress)).collect();
    let mut loaded = LoadedInputs::default();
    for (input, files) in inputs.iter().zip(results) {
        loaded.add(input, files);
    }
    loaded.profiles = join(loaded.profiles);
    for profile in loaded.profiles.iter_mut().filter(|profile| profile.form != InputForm::Compiled) {
        profile.filtered_out =
            profile.launches.extract_if(.., |launch| !selection.admits(launch)).map(|launch| launch.name).collect();
        sources::complete(profile, roots);
        scripts::move_lines_to_scripts(profile, roots);
    }
    loaded
}

/// Reads one input: a file, or all files of a folder.
fn read_input(input: &Path, selection: &Selection, progress: &(dyn Fn(u64) + Sync)) -> Vec<FileResult> {
    let paths = files_in(input, &selection.excluded);
    let code = WantedCode { arch: selection.arch, kernel: &|name| selection.admits_name(name) };
    let read_all =
        |code| paths.par_iter().map(|path| open::read(path, &selection.runs, code, progress)).collect::<Vec<_>>();
    if paths == [input] {
        return read_all(Some(code));
    }
    // A folder of reports often holds the profiled program too. So a folder's compiled code is read only if there is
    // nothing else.
    let files = read_all(None);
    let is_compiled = |file: &FileResult| matches!(file.failure, Some(LoadFailure::Import(ImportError::Compiled)));
    if files.iter().all(|file| is_unrelated(file, false)) && files.iter().any(is_compiled) {
        return read_all(Some(code));
    }
    files
}

impl LoadedInputs {
    /// Sorts the files of one input into profiles, errors and skipped files.
    fn add(&mut self, input: &Path, files: Vec<FileResult>) {
        let found_before = self.profiles.len() + self.errors.len();
        let has_profiles = files.iter().any(|file| !file.profiles.is_empty());
        for file in files {
            if file.path != input && is_unrelated(&file, has_profiles) {
                self.skipped.push(file.path);
                continue;
            }
            if let Some(cause) = file.failure {
                let kept = file.profiles.iter().map(|profile| profile.launches.len()).sum();
                self.errors.push(Error { input: open::name(&file.path), cause, kept });
            }
            let written = file.path.metadata().and_then(|metadata| metadata.modified()).ok();
            self.files.push(file.path);
            self.profiles.extend(file.profiles.into_iter().map(|profile| Profile { written, ..profile }));
        }
        if self.profiles.len() + self.errors.len() == found_before {
            self.errors.push(Error { input: open::name(input), cause: LoadFailure::EmptyFolder, kept: 0 });
        }
    }
}

/// What came of reading one file. A damaged file can give both profiles and a failure.
struct FileResult {
    path: PathBuf,
    profiles: Vec<Profile>,
    failure: Option<LoadFailure>,
}

/// Whether a file in a folder has nothing to do with profiling, and can be skipped. A file that looks like ncu's and
/// cannot be read is an error instead. `is_beside_profiles` says whether any file of the folder gave a profile.
fn is_unrelated(file: &FileResult, is_beside_profiles: bool) -> bool {
    let hint = FileNameHint::of(&file.path);
    match (hint, &file.failure) {
        (FileNameHint::Report, _) => false,
        // A compiler's cache keeps the PTX of each cubin beside it.
        (FileNameHint::Ptx, _) if is_beside_profiles => true,
        (FileNameHint::Other, None) => file.profiles.iter().all(only_quotes_metrics),
        (_, Some(LoadFailure::Missing | LoadFailure::Import(ImportError::Empty | ImportError::LfsPointer))) => {
            hint != FileNameHint::Data
        }
        (FileNameHint::Other, Some(LoadFailure::Import(ImportError::UnknownLayout | ImportError::NoResults))) => true,
        (_, Some(LoadFailure::Import(error))) => error.is_foreign(),
        _ => false,
    }
}

/// Whether a profile has counters and names no kernel, as when a README quotes a few lines of ncu's output.
fn only_quotes_metrics(profile: &Profile) -> bool {
    profile.form == InputForm::CounterPage && profile.launches.iter().all(|launch| launch.name.is_unknown())
}
