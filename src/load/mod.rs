//! Paths to profiles: which kind each is, folders, standard input, filters and source roots.

mod input;
mod project;
mod selection;
mod sources;
mod triton;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use self::input::{is_store, size};
pub use self::project::{Change, Links, Project, ProjectError, entries};
pub use self::selection::Selection;
pub use self::sources::{SourceRoot, path_in_checkout};
use crate::correlate::join;
use crate::forecast::{self, Launching};
use crate::import::{ImportError, Wanted};
use crate::profile::{Form, Profile};
use crate::store::StoreError;

/// Stands for standard input.
pub const STDIN: &str = "-";

/// An input that could not be read, or not to its end.
#[derive(Debug, thiserror::Error)]
#[error("{input}: {cause}{}", kept_note(*.kept))]
pub struct Error {
    input: String,
    cause: Cause,
    /// Launches that were whole before the fault.
    kept: usize,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("no such file")]
    Missing,
    #[error("the folder holds no report, page, store or compiled kernel")]
    EmptyFolder,
}

impl From<std::io::Error> for Cause {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::NotFound { Self::Missing } else { Self::Import(error.into()) }
    }
}

fn kept_note(kept: usize) -> String {
    match kept {
        0 => String::new(),
        1 => ". The one launch before that is whole, and is used".into(),
        _ => format!(". The {kept} launches before that are whole, and are used"),
    }
}

impl Error {
    /// Whether some launches of the input are used all the same.
    pub(crate) fn is_partial(&self) -> bool {
        self.kept > 0
    }
}

#[derive(Default)]
pub struct Loaded {
    pub profiles: Vec<Profile>,
    /// One bad file does not stop the rest.
    pub errors: Vec<Error>,
    /// Every file that was tried, so that no output replaces one.
    pub files: Vec<PathBuf>,
}

/// `read` is told of bytes as they are read. Compiled code has no counts until [`predict`] gives it some.
pub fn load(inputs: &[PathBuf], selection: &Selection, roots: &[SourceRoot], read: &(dyn Fn(u64) + Sync)) -> Loaded {
    let mut loaded = Loaded::default();
    let code = Wanted { arch: selection.arch, kernel: &|name| selection.admits_name(name) };
    let load_input = |input| {
        let files = files_in(input);
        let load_files =
            |code| files.par_iter().map(|path| input::read(path, &selection.runs, code, read)).collect::<Vec<_>>();
        // Beside reports, the program that they were made of is a bystander.
        let mut results = load_files((files == [input]).then_some(code));
        let is_compiled = |(_, cause): &Outcome| matches!(cause, Some(Cause::Import(ImportError::Compiled)));
        if results.iter().all(is_foreign) && results.iter().any(is_compiled) {
            results = load_files(Some(code));
        }
        (input, results, files)
    };
    let results: Vec<_> = inputs.par_iter().map(PathBuf::as_path).map(load_input).collect();
    for (input, results, files) in results {
        let found_before = loaded.profiles.len() + loaded.errors.len();
        // A cache keeps the PTX of each cubin.
        let has_profiles = results.iter().any(|(profiles, _)| !profiles.is_empty());
        for (path, outcome) in files.into_iter().zip(results) {
            let is_ptx = has_profiles && path.extension().is_some_and(|end| end == "ptx");
            let is_named_as_report = path.extension().is_some_and(|end| end == "ncu-rep" || end == "ncu-repz");
            let is_bystander = path != input && !is_named_as_report && (is_foreign(&outcome) || is_ptx);
            let (profiles, cause) = outcome;
            let kept = profiles.iter().map(|profile| profile.launches.len()).sum();
            loaded.errors.extend(cause.filter(|_| !is_bystander).map(|cause| Error {
                input: input::name(&path),
                cause,
                kept,
            }));
            loaded.files.extend((!is_bystander).then_some(path));
            loaded.profiles.extend(profiles);
        }
        if loaded.profiles.len() + loaded.errors.len() == found_before {
            loaded.errors.push(Error { input: input::name(input), cause: Cause::EmptyFolder, kept: 0 });
        }
    }
    loaded.profiles = join(loaded.profiles);
    for profile in loaded.profiles.iter_mut().filter(|profile| profile.form != Form::Compiled) {
        profile.filtered_out =
            profile.launches.extract_if(.., |launch| !selection.admits(launch)).map(|launch| launch.name).collect();
        sources::complete(profile, roots);
    }
    loaded
}

/// The profiles of one file, and what stopped the reading.
type Outcome = (Vec<Profile>, Option<Cause>);

fn is_foreign((_, cause): &Outcome) -> bool {
    matches!(cause, Some(Cause::Import(error)) if error.is_foreign())
}

/// Launches the kernels of compiled code in thought. `done` is told how many have just been counted.
pub fn predict(
    profiles: &mut [Profile],
    launching: &Launching<'_>,
    selection: &Selection,
    roots: &[SourceRoot],
    done: &(dyn Fn(u64) + Sync),
) {
    profiles.par_iter_mut().filter(|profile| profile.form == Form::Compiled).for_each(|profile| {
        let kernels = std::mem::take(&mut profile.launches);
        let names: Vec<_> = kernels.iter().map(|kernel| kernel.name.clone()).collect();
        let planned = forecast::plan(kernels, launching, |launch| selection.admits_place(launch));
        if planned.is_empty() {
            profile.filtered_out.extend(names);
        }
        profile.launches = planned.into_par_iter().map(forecast::count).inspect(|_| done(1)).collect();
        sources::complete(profile, roots);
    });
}

/// The path itself, or the files below a folder in the order of their names, without hidden ones.
pub fn files_in(path: &Path) -> Vec<PathBuf> {
    if path == Path::new(STDIN) || !path.is_dir() {
        return vec![path.to_owned()];
    }
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_visible);
    // What cannot be listed is tried as a file, which reports why.
    let file = |entry: walkdir::Result<walkdir::DirEntry>| match entry {
        Ok(entry) => entry.path().is_file().then(|| entry.into_path()),
        Err(error) => error.path().map(Path::to_owned),
    };
    entries.filter_map(file).collect()
}
