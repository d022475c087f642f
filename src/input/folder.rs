//! Lists the files below a folder, and tells what their names suggest.
//!
//! A file's content decides how it is read. Its name decides only whether `input::load` reports a failure to read it,
//! or skips the file as unrelated.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

/// The path that stands for standard input.
pub const STDIN: &str = "-";

/// What a file's name says of its content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileNameHint {
    /// An ncu report. A failure to read one is always reported.
    Report,
    /// A table or a database, which is reported if it is empty or missing, and not skipped.
    Data,
    /// Text that may hold ncu's output.
    Log,
    /// PTX, which cannot be analysed.
    Ptx,
    Other,
}

impl FileNameHint {
    /// Judges a file by its extension. An ending of `.gz`, `.zst` or `.zip` is dropped first.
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

/// Whether a walk should include this entry. Names that start with a dot are hidden, except where the walk starts.
pub fn is_visible(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// Whether an entry may be or hold the user's own source code. A cache and an installed environment do not, and they
/// can have tens of thousands of headers.
pub fn is_users_own(entry: &DirEntry) -> bool {
    const MARKS_OF_A_TOOL: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
    let belongs_to_tool = || MARKS_OF_A_TOOL.iter().any(|mark| entry.path().join(mark).exists());
    is_visible(entry) && !(entry.depth() > 0 && entry.file_type().is_dir() && belongs_to_tool())
}

/// Lists the files below a folder in the order of their names, without hidden and `excluded` ones. A file that several
/// links lead to is listed once. Any path that is not a folder is returned as it is.
pub fn files_in(path: &Path, excluded: &[PathBuf]) -> Vec<PathBuf> {
    if path == Path::new(STDIN) || !path.is_dir() {
        return vec![path.to_owned()];
    }
    // Excluded paths count as already seen.
    let mut seen: FxHashSet<_> = excluded.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| is_visible(entry) && is_first_visit(entry, &mut seen)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) if error.loop_ancestor().is_some() => {}
            // What cannot be listed is tried as a file, so that the user is told why it fails.
            Err(error) => files.extend(error.path().map(Path::to_owned)),
        }
    }
    files
}

/// Adds the entry's real path to `seen`, and says whether it was new. The folder where the walk starts is always new.
fn is_first_visit(entry: &DirEntry, seen: &mut FxHashSet<PathBuf>) -> bool {
    match entry.path().canonicalize() {
        Ok(real_path) => seen.insert(real_path) || entry.depth() == 0,
        Err(_) => true,
    }
}
