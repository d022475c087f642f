//! Paths to profiles: which kind each is, folders, standard input, filters and source roots.

mod input;
mod selection;
mod sources;

use std::path::{Path, PathBuf};

use rayon::prelude::*;

pub use self::input::{is_store, size};
pub use self::selection::Selection;
pub use self::sources::{SourceRoot, path_in_checkout};
use crate::correlate::join;
use crate::import::ImportError;
use crate::profile::Profile;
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
    #[error("the folder holds no report, page or store")]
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

/// `read` is told of bytes as they are read.
pub fn load(inputs: &[PathBuf], selection: &Selection, roots: &[SourceRoot], read: &(dyn Fn(u64) + Sync)) -> Loaded {
    let mut loaded = Loaded::default();
    let load_file = |path: &PathBuf| input::read(path, &selection.runs, read);
    let results: Vec<_> = inputs
        .par_iter()
        .map(|input| (input, files_in(input)))
        .map(|(input, files)| (input, files.par_iter().map(load_file).collect::<Vec<_>>(), files))
        .collect();
    for (input, results, files) in results {
        let found_before = loaded.profiles.len() + loaded.errors.len();
        for (path, (profiles, cause)) in files.into_iter().zip(results) {
            let is_named_as_report = path.extension().is_some_and(|end| end == "ncu-rep" || end == "ncu-repz");
            let is_bystander = path != *input
                && !is_named_as_report
                && matches!(&cause, Some(Cause::Import(error)) if error.is_foreign());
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
    for profile in &mut loaded.profiles {
        profile.filtered_out =
            profile.launches.extract_if(.., |launch| !selection.admits(launch)).map(|launch| launch.name).collect();
        sources::complete(profile, roots);
    }
    loaded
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
