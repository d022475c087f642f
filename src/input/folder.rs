//! The files of a folder, and which of them must be readable.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

/// Stands for standard input.
pub const STDIN: &str = "-";

/// What a file's name says of its content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileNameHint {
    Report,
    /// A table or a database, which is never empty on purpose.
    Data,
    Log,
    Ptx,
    Other,
}

impl FileNameHint {
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let unpacked = [".gz", ".zst", ".zip"].iter().find_map(|end| name.strip_suffix(end)).unwrap_or(&name);
        match unpacked.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "ncu-rep" | "ncu-repz" | "nsight-cuprof-report" => Self::Report,
            "csv" | "tsv" | "sqlite" | "db" => Self::Data,
            "txt" | "log" | "out" => Self::Log,
            "ptx" => Self::Ptx,
            _ => Self::Other,
        }
    }
}

pub fn is_visible(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// The path itself, or the files below a folder in the order of their names, without hidden and `excluded` ones.
/// What several links lead to comes once.
pub fn files_in(path: &Path, excluded: &[PathBuf]) -> Vec<PathBuf> {
    if path == Path::new(STDIN) || !path.is_dir() {
        return vec![path.to_owned()];
    }
    let mut seen: FxHashSet<_> = excluded.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_wanted = |entry: &DirEntry| {
        is_visible(entry) && (entry.path().canonicalize().map_or(true, |real| seen.insert(real)) || entry.depth() == 0)
    };
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted);
    let file = |entry: walkdir::Result<DirEntry>| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| entry.into_path()),
        Err(error) if error.loop_ancestor().is_some() => None,
        // What cannot be listed is tried as a file, which reports why.
        Err(error) => error.path().map(Path::to_owned),
    };
    entries.filter_map(file).collect()
}
