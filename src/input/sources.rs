//! Adds source text from the local disk to profiles that carry none, as the last step of `input::load`.
//!
//! Paths in a report are not trusted, and what is read here may end up in a page that gets shared. So only files with a
//! source extension are read. Outside the *roots*, the folders that the user named with `--source-root`, a file must
//! also match what was compiled: in the lines that a source page showed, or else as `source_version` tells.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::source_version::{DiskSource, SourceVersion, is_in_place, matches_excerpt};
use crate::profile::{FileOrigin, Location, Profile, Provenance, SourceFile, SourceText, Sources};
use crate::python::chooses_layouts;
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
    /// What the line table recorded of the file.
    compiled: SourceFile,
    /// The lines that a source page showed.
    excerpt: Option<Arc<SourceText>>,
}

impl MissingText {
    /// Reads the file at `path`, and tells whether it is the missing one.
    fn try_file(&self, path: &Path, input_written: Option<SystemTime>) -> Option<(SourceText, SourceVersion)> {
        let file = read_source(path, &self.compiled.path)?;
        let version = match &self.excerpt {
            Some(excerpt) if matches_excerpt(&file.text, excerpt) => SourceVersion::Compiled,
            Some(_) => SourceVersion::Changed,
            None => SourceVersion::of(&file, &self.compiled, input_written),
        };
        Some((file.text, version))
    }
}

/// Why the user is told of a local file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SourceDoubt {
    /// A file in one of the user's roots has changed.
    Changed,
    /// A file in one of the user's roots may have changed.
    Rewritten,
    /// A file outside the roots may have changed, so it is not used.
    LeftOut,
    /// A file outside the roots is used on the evidence of its size alone.
    SizeAlone,
    /// A script of Gluon's may have other layouts by now, so it is not used, even in a root.
    OldLayouts,
}

impl SourceDoubt {
    /// The one warning for all `paths` that have this doubt.
    fn warning(self, paths: &[Arc<str>]) -> String {
        let file = match paths {
            [only] => only.to_string(),
            _ => format!("each of {}", paths.join(", ")),
        };
        match self {
            Self::Changed => {
                format!("{file} has changed since it was compiled, so its lines may not be those that were measured")
            }
            Self::Rewritten => {
                format!("{file} was written after it was compiled, so its lines may not be those that were measured")
            }
            Self::LeftOut => format!(
                "{file} was written after it was compiled, so its text is not shown; compile again, or give \
                 --source-root if it has not changed"
            ),
            Self::OldLayouts => format!(
                "{file} was written after this code was compiled, and may have other layouts, so it is not read; run it \
                 again, with an empty TRITON_CACHE_DIR"
            ),
            Self::SizeAlone => format!(
                "{file} is shown from a local copy that has its size but not its date, and may have been edited; \
                 give --source-root if it has not"
            ),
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

/// Adds the file of `location` to `missing`, unless `sources` has all of it. `files` may know its size and time.
fn note_if_missing(
    missing: &mut BTreeMap<Arc<str>, MissingText>,
    sources: &Sources,
    location: &Location,
    files: &[SourceFile],
) {
    let known = sources.0.get(&location.file);
    let is_whole = known.is_some_and(|text| text.provenance != Provenance::Excerpt);
    if !is_whole && !missing.contains_key(&location.file) && location.origin() != FileOrigin::Toolkit {
        let recorded = files.iter().find(|file| file.path == location.file).cloned();
        let compiled = recorded.unwrap_or(SourceFile { path: location.file.clone(), bytes: None, modified: None });
        missing.insert(location.file.clone(), MissingText { compiled, excerpt: known.cloned() });
    }
}

/// Adds the source files that `profile` lacks and the disk has.
pub fn complete(profile: &mut Profile, roots: &[SourceRoot]) {
    profile.had_source_roots = !roots.is_empty();
    let (mut found, mut doubts) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (path, missing) in missing_texts(profile) {
        let (text, doubt) = find_text(&missing, roots, profile.written);
        if let Some(doubt) = doubt {
            doubts.entry(doubt).or_default().push(path.clone());
        }
        if let Some(text) = text {
            found.push((path, Arc::new(text)));
        }
    }
    profile.warnings.extend(doubts.iter().map(|(doubt, paths)| doubt.warning(paths)));
    if found.is_empty() {
        return;
    }

    // Launches that had equal sources share the completed ones.
    let mut completed: FxHashMap<Arc<Sources>, Arc<Sources>> = FxHashMap::default();
    for launch in &mut profile.launches {
        let entry = completed.entry(launch.sources.clone());
        launch.sources = entry.or_insert_with_key(|original| Arc::new(with_files(original, &found))).clone();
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

/// Looks for a missing file: in the user's roots, at the very path that was recorded, and below the current folder.
fn find_text(
    missing: &MissingText,
    roots: &[SourceRoot],
    input_written: Option<SystemTime>,
) -> (Option<SourceText>, Option<SourceDoubt>) {
    let recorded = &*missing.compiled.path;
    let try_file = |path: PathBuf| missing.try_file(&path, input_written);
    if let Some((text, version)) = roots.iter().find_map(|root| try_file(root.find(recorded)?)) {
        return match version {
            // The lines that a page showed are better than a changed file.
            SourceVersion::Changed if missing.excerpt.is_some() => (None, Some(SourceDoubt::Changed)),
            SourceVersion::Changed => (Some(text), Some(SourceDoubt::Changed)),
            SourceVersion::Rewritten if chooses_layouts(&text) => (None, Some(SourceDoubt::OldLayouts)),
            SourceVersion::Rewritten => (Some(text), Some(SourceDoubt::Rewritten)),
            SourceVersion::Compiled | SourceVersion::LikelyCopy | SourceVersion::Unknown => (Some(text), None),
        };
    }
    let candidates = [Some(PathBuf::from(recorded)), SourceRoot::current_folder().find(recorded)];
    match candidates.into_iter().flatten().filter_map(try_file).min_by_key(|&(_, version)| version) {
        Some((text, SourceVersion::Compiled)) => (Some(text), None),
        Some((text, SourceVersion::LikelyCopy)) => (Some(text), Some(SourceDoubt::SizeAlone)),
        Some((text, SourceVersion::Rewritten)) if chooses_layouts(&text) => (None, Some(SourceDoubt::OldLayouts)),
        Some((_, SourceVersion::Rewritten)) => (None, Some(SourceDoubt::LeftOut)),
        Some((_, SourceVersion::Changed | SourceVersion::Unknown)) | None => (None, None),
    }
}

pub fn has_source_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// Reads a file, if it is a source file of acceptable size. A link is judged by the file that it points to.
fn read_source(path: &Path, recorded: &str) -> Option<DiskSource> {
    let real_path = path.canonicalize().ok()?;
    if !has_source_extension(&real_path) {
        return None;
    }
    let metadata = real_path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let content = std::fs::read(real_path).ok()?;
    let text = SourceText::whole(&String::from_utf8_lossy(&content), Provenance::Disk(path.display().to_string()));
    Some(DiskSource {
        text,
        bytes: metadata.len(),
        modified: metadata.modified().ok(),
        is_in_place: is_in_place(path, recorded),
    })
}
