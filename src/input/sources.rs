//! Adds source text from the local disk to profiles that carry none, as the last step of `input::load`.
//!
//! Paths in a report are not trusted, and what is read here may end up in a page that gets shared. So only files with a
//! source extension are read. Outside the *roots*, the folders that the user named with `--source-root`, a file must
//! also match what was compiled: in the lines that a source page showed, or else in the size that the line table
//! recorded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::profile::{FileOrigin, Location, Profile, Provenance, SourceFile, SourceText, Sources};
use crate::sass::cubin::tidy_path;

/// The extensions of the files that may be read.
const EXTENSIONS: [&str; 17] =
    ["cu", "cuh", "h", "hh", "hpp", "hxx", "c", "cc", "cpp", "cxx", "inl", "inc", "py", "jl", "cuf", "f90", "rs"];
/// The size of the largest source file that is read.
pub const MAX_SOURCE_BYTES: u64 = 4 << 20;

/// A local folder to look for source files in, written `[OLD=]DIR`.
#[derive(Clone, Debug)]
pub struct SourceRoot {
    /// The folder on the compiling machine that `directory` stands for. Without it, any leading folders of a recorded
    /// path may be dropped; see [`Self::find`].
    compiled_under: Option<String>,
    directory: PathBuf,
}

impl std::str::FromStr for SourceRoot {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A folder's own name may contain `=`.
        let (compiled_under, directory) = match text.split_once('=') {
            Some((old, directory)) if !Path::new(text).is_dir() => (Some(tidy_path("", old)), directory),
            _ => (None, text),
        };
        let directory = PathBuf::from(directory);
        if !directory.is_dir() {
            return Err(format!("`{}` is not a folder", directory.display()));
        }
        Ok(Self { compiled_under, directory })
    }
}

impl SourceRoot {
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    fn current_folder() -> Self {
        Self { compiled_under: None, directory: PathBuf::new() }
    }

    /// Finds the local file for a path that the compiler `recorded`.
    ///
    /// For `/build/src/a.cu`, a root `DIR` tries `DIR/build/src/a.cu`, `DIR/src/a.cu` and `DIR/a.cu` in that order. A
    /// root `/build=DIR` tries only `DIR/src/a.cu`.
    fn find(&self, recorded: &str) -> Option<PathBuf> {
        let rest = match &self.compiled_under {
            Some(old) => recorded.strip_prefix(old.as_str()).filter(|rest| rest.starts_with('/'))?,
            None => recorded,
        };
        // Without `..` and drive letters, the path cannot climb out of the root.
        let parts: Vec<_> = rest.split('/').filter(|part| !matches!(*part, "" | "..") && !part.contains(':')).collect();
        let tries = if self.compiled_under.is_some() { 1 } else { parts.len() };
        (0..tries).map(|first| self.directory.join(parts[first..].join("/"))).find(|path| path.is_file())
    }
}

/// Converts a recorded path to one relative to the current folder, which is how a pull request names files. A path that
/// cannot be found is returned unchanged.
pub fn path_in_checkout(recorded: &str, roots: &[SourceRoot]) -> String {
    let Some(found) = roots.iter().chain([&SourceRoot::current_folder()]).find_map(|root| root.find(recorded)) else {
        return recorded.to_owned();
    };
    let here = std::env::current_dir().unwrap_or_default();
    tidy_path("", &found.strip_prefix(here).unwrap_or(&found).to_string_lossy())
}

/// What an input knows of a file whose whole text it lacks.
struct MissingText {
    /// The file's size when it was compiled.
    bytes: Option<u64>,
    /// The lines that a source page showed.
    excerpt: Option<Arc<SourceText>>,
}

/// A source file that was read from the local disk.
struct DiskSource {
    text: SourceText,
    bytes: u64,
}

impl MissingText {
    /// Whether `file` is the one that was compiled, or `None` if the input has nothing to compare it with.
    fn matches(&self, file: &DiskSource) -> Option<bool> {
        match &self.excerpt {
            Some(excerpt) => Some(matches_excerpt(&file.text, excerpt)),
            None => Some(matches_compiled_size(&file.text, file.bytes, self.bytes?)),
        }
    }
}

/// The files with shared accesses of which `profile` has no text, or only excerpts. The toolkit's files are left out.
fn missing_texts(profile: &Profile) -> BTreeMap<Arc<str>, MissingText> {
    let mut missing = BTreeMap::new();
    for launch in &profile.launches {
        for execution in &launch.executions {
            let table = &execution.function.lines;
            for frame in execution.shared.iter().flat_map(|counts| table.chain(counts.offset)) {
                note_if_missing(&mut missing, &launch.sources, &frame.location, &table.files);
            }
        }
        for line in &launch.line_costs {
            note_if_missing(&mut missing, &launch.sources, &line.location, &[]);
        }
    }
    missing
}

/// Adds the file of `location` to `missing`, unless `sources` has all of it. `files` may know its size.
fn note_if_missing(
    missing: &mut BTreeMap<Arc<str>, MissingText>,
    sources: &Sources,
    location: &Location,
    files: &[SourceFile],
) {
    let known = sources.0.get(&location.file);
    let is_whole = known.is_some_and(|text| text.provenance != Provenance::Excerpt);
    if !is_whole && !missing.contains_key(&location.file) && location.origin() != FileOrigin::Toolkit {
        let bytes = files.iter().find(|file| file.path == location.file).and_then(|file| file.bytes);
        missing.insert(location.file.clone(), MissingText { bytes, excerpt: known.cloned() });
    }
}

/// Adds the source files that `profile` lacks and the disk has.
pub fn complete(profile: &mut Profile, roots: &[SourceRoot]) {
    profile.had_source_roots = !roots.is_empty();
    let mut found = Vec::new();
    for (path, missing) in missing_texts(profile) {
        if let Some(text) = find_text(&path, &missing, roots, &mut profile.warnings) {
            found.push((path, Arc::new(text)));
        }
    }
    if found.is_empty() {
        return;
    }

    // Launches that shared their sources share the completed ones too. The map keeps each original alive, so that its
    // address, which is the key, cannot be reused.
    let mut completed: FxHashMap<*const Sources, [Arc<Sources>; 2]> = FxHashMap::default();
    for launch in &mut profile.launches {
        let [new, _original] = completed
            .entry(Arc::as_ptr(&launch.sources))
            .or_insert_with(|| [Arc::new(with_files(&launch.sources, &found)), launch.sources.clone()]);
        launch.sources = new.clone();
    }
}

/// A copy of `sources` with the `found` files added. They replace excerpts, but never a whole file.
fn with_files(sources: &Sources, found: &[(Arc<str>, Arc<SourceText>)]) -> Sources {
    let mut files = sources.0.clone();
    for (path, text) in found {
        if files.get(path).is_none_or(|known| known.provenance == Provenance::Excerpt) {
            files.insert(path.clone(), text.clone());
        }
    }
    Sources(files)
}

/// Looks for the file that was compiled as `recorded`: in the user's roots, at that very path, and below the current
/// folder.
fn find_text(
    recorded: &str,
    missing: &MissingText,
    roots: &[SourceRoot],
    warnings: &mut Vec<String>,
) -> Option<SourceText> {
    if let Some(file) = roots.iter().find_map(|root| read_source(&root.find(recorded)?)) {
        if missing.matches(&file) == Some(false) {
            warnings.push(format!(
                "{recorded} has changed since it was compiled, so its lines may not be those that were measured"
            ));
            // The lines that a page showed are better than a changed file.
            if missing.excerpt.is_some() {
                return None;
            }
        }
        return Some(file.text);
    }
    let candidates = [Some(PathBuf::from(recorded)), SourceRoot::current_folder().find(recorded)];
    let mut files = candidates.into_iter().flatten().filter_map(|path| read_source(&path));
    files.find(|file| missing.matches(file) == Some(true)).map(|file| file.text)
}

/// Whether `text` has every line of `excerpt` at the same number, apart from white space at its ends.
pub fn matches_excerpt(text: &SourceText, excerpt: &SourceText) -> bool {
    excerpt.lines.iter().all(|(number, line)| text.lines.get(number).map_or("", |known| known.trim()) == line.trim())
}

/// Whether a file of `size` bytes can be the one that had `compiled_size`. The sizes must be equal, or differ by
/// exactly one byte for each line, because a checkout may have changed the line endings.
pub fn matches_compiled_size(text: &SourceText, size: u64, compiled_size: u64) -> bool {
    [0, text.lines.len() as u64].contains(&size.abs_diff(compiled_size))
}

/// Reads a file, if it is a source file of acceptable size. A link is judged by the file that it points to.
fn read_source(path: &Path) -> Option<DiskSource> {
    let real_path = path.canonicalize().ok()?;
    let extension = real_path.extension()?;
    if !EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return None;
    }
    let metadata = real_path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let content = std::fs::read(real_path).ok()?;
    let text = SourceText::whole(&String::from_utf8_lossy(&content), Provenance::Disk(path.display().to_string()));
    Some(DiskSource { text, bytes: metadata.len() })
}
