//! Paths to profiles: which kind each is, folders, standard input, filters and source roots.

mod folder;
pub mod formats;
mod join;
mod open;
mod selection;
mod sources;
mod triton;

use std::path::PathBuf;

use rayon::prelude::*;

use self::folder::{FileNameHint, files_in};
pub use self::folder::{STDIN, is_visible};
use self::formats::{ImportError, WantedCode};
use self::join::join;
pub use self::open::{is_store, size};
pub use self::selection::Selection;
pub use self::sources::{MAX_BYTES, SourceRoot, complete as complete_sources, has_lines, has_size, path_in_checkout};
use crate::profile::{InputForm, Profile};
use crate::store::StoreError;

/// An input that could not be read, or not to its end.
#[derive(Debug, thiserror::Error)]
#[error("{input}: {cause}{}", kept_note(*.kept))]
pub struct Error {
    input: String,
    cause: LoadFailure,
    /// Launches that were whole before the fault.
    kept: usize,
}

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

#[derive(Default)]
pub struct LoadedInputs {
    pub profiles: Vec<Profile>,
    /// One bad file does not stop the rest.
    pub errors: Vec<Error>,
    /// Every file that was tried, so that no output replaces one.
    pub files: Vec<PathBuf>,
    /// Files in folders that are none of ours.
    pub skipped: Vec<PathBuf>,
}

/// `read` is told of bytes as they are read. Compiled code has no counts until `replay::prediction` gives it some.
pub fn load(
    inputs: &[PathBuf],
    selection: &Selection,
    roots: &[SourceRoot],
    read: &(dyn Fn(u64) + Sync),
) -> LoadedInputs {
    let mut loaded = LoadedInputs::default();
    let code = WantedCode { arch: selection.arch, kernel: &|name| selection.admits_name(name) };
    let load_input = |input| {
        let files = files_in(input, &selection.excluded);
        let load_files =
            |code| files.par_iter().map(|path| open::read(path, &selection.runs, code, read)).collect::<Vec<_>>();
        // Beside reports, the program that they were made of is a bystander.
        let mut results = load_files((files == [input]).then_some(code));
        let is_compiled = |(_, cause): &FileResult| matches!(cause, Some(LoadFailure::Import(ImportError::Compiled)));
        let is_useless =
            |(path, outcome): (&PathBuf, &FileResult)| is_bystander(FileNameHint::of(path), outcome, false);
        if files.iter().zip(&results).all(is_useless) && results.iter().any(is_compiled) {
            results = load_files(Some(code));
        }
        (input, results, files)
    };
    let results: Vec<_> = inputs.par_iter().map(PathBuf::as_path).map(load_input).collect();
    for (input, results, files) in results {
        let found_before = loaded.profiles.len() + loaded.errors.len();
        let has_profiles = results.iter().any(|(profiles, _)| !profiles.is_empty());
        for (path, outcome) in files.into_iter().zip(results) {
            if path != input && is_bystander(FileNameHint::of(&path), &outcome, has_profiles) {
                loaded.skipped.push(path);
                continue;
            }
            let (profiles, cause) = outcome;
            let kept = profiles.iter().map(|profile| profile.launches.len()).sum();
            loaded.errors.extend(cause.map(|cause| Error { input: open::name(&path), cause, kept }));
            loaded.files.push(path);
            loaded.profiles.extend(profiles);
        }
        if loaded.profiles.len() + loaded.errors.len() == found_before {
            loaded.errors.push(Error { input: open::name(input), cause: LoadFailure::EmptyFolder, kept: 0 });
        }
    }
    loaded.profiles = join(loaded.profiles);
    for profile in loaded.profiles.iter_mut().filter(|profile| profile.form != InputForm::Compiled) {
        profile.filtered_out =
            profile.launches.extract_if(.., |launch| !selection.admits(launch)).map(|launch| launch.name).collect();
        sources::complete(profile, roots);
    }
    loaded
}

/// The profiles of one file, and what stopped the reading.
type FileResult = (Vec<Profile>, Option<LoadFailure>);

/// Whether a file in a folder is simply none of ours. One that looks like ncu's and cannot be read is an error.
fn is_bystander(claim: FileNameHint, (profiles, cause): &FileResult, is_beside_profiles: bool) -> bool {
    let is_quotation = |profile: &Profile| {
        profile.form == InputForm::CounterPage && profile.launches.iter().all(|launch| launch.name.is_unknown())
    };
    match (claim, cause) {
        (FileNameHint::Report, _) => false,
        // A cache keeps the PTX of each cubin.
        (FileNameHint::Ptx, _) if is_beside_profiles => true,
        (FileNameHint::Other, None) => profiles.iter().all(is_quotation),
        (_, Some(LoadFailure::Missing | LoadFailure::Import(ImportError::Empty | ImportError::LfsPointer))) => {
            claim != FileNameHint::Data
        }
        (FileNameHint::Other, Some(LoadFailure::Import(ImportError::UnknownLayout | ImportError::NoResults))) => true,
        (_, Some(LoadFailure::Import(error))) => error.is_foreign(),
        _ => false,
    }
}
