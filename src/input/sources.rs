//! Source text from the local disk, for reports that carry none.
//!
//! A path in a report is someone else's word, and what we read may end up in a page that gets
//! shared. So only source files are read, and outside a root that the user named, only one that
//! is shown to be the file that was compiled.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::profile::{FileOrigin, Location, Profile, Provenance, SourceFile, SourceText, Sources};
use crate::sass::cubin::tidy_path;

const EXTENSIONS: [&str; 17] =
    ["cu", "cuh", "h", "hh", "hpp", "hxx", "c", "cc", "cpp", "cxx", "inl", "inc", "py", "jl", "cuf", "f90", "rs"];
pub const MAX_BYTES: u64 = 4 << 20;

/// `[OLD=]DIR`: where the files lie that were compiled under `OLD`, or under any folder.
#[derive(Clone, Debug)]
pub struct SourceRoot {
    old: Option<String>,
    directory: PathBuf,
}

impl std::str::FromStr for SourceRoot {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mapping = text.split_once('=').filter(|_| !Path::new(text).is_dir());
        let directory = PathBuf::from(mapping.map_or(text, |(_, directory)| directory));
        if !directory.is_dir() {
            return Err(format!("`{}` is not a folder", directory.display()));
        }
        Ok(Self { old: mapping.map(|(old, _)| tidy_path("", old)), directory })
    }
}

impl SourceRoot {
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    fn here() -> Self {
        Self { old: None, directory: PathBuf::new() }
    }

    /// The file with the longest end of `recorded` as its path.
    fn find(&self, recorded: &str) -> Option<PathBuf> {
        let rest = self
            .old
            .as_ref()
            .map_or(Some(recorded), |old| recorded.strip_prefix(old.as_str()).filter(|rest| rest.starts_with('/')))?;
        let parts: Vec<_> = rest.split('/').filter(|part| !matches!(*part, "" | "..") && !part.contains(':')).collect();
        let ends = 0..if self.old.is_some() { 1 } else { parts.len() };
        ends.map(|first| self.directory.join(parts[first..].join("/"))).find(|path| path.is_file())
    }
}

/// A recorded path as the current folder knows it, which is how a pull request names files.
pub fn path_in_checkout(recorded: &str, roots: &[SourceRoot]) -> String {
    let Some(found) = roots.iter().chain([&SourceRoot::here()]).find_map(|root| root.find(recorded)) else {
        return recorded.to_owned();
    };
    let here = std::env::current_dir().unwrap_or_default();
    tidy_path("", &found.strip_prefix(here).unwrap_or(&found).to_string_lossy())
}

/// What an input knows of a file whose text it lacks.
struct MissingText {
    bytes: Option<u64>,
    excerpt: Option<Arc<SourceText>>,
}

/// The files with shared accesses that `profile` has no text of, or only excerpts.
fn lacking(profile: &Profile) -> BTreeMap<Arc<str>, MissingText> {
    let mut lacking = BTreeMap::new();
    for launch in &profile.launches {
        let mut note = |place: &Location, files: &[SourceFile]| {
            let known = launch.sources.0.get(&place.file);
            let is_whole = known.is_some_and(|text| text.provenance != Provenance::Excerpt);
            if !is_whole && !lacking.contains_key(&place.file) && place.origin() != FileOrigin::Toolkit {
                let bytes = files.iter().find(|file| file.path == place.file).and_then(|file| file.bytes);
                lacking.insert(place.file.clone(), MissingText { bytes, excerpt: known.cloned() });
            }
        };
        for execution in &launch.executions {
            let table = &execution.function.lines;
            execution
                .shared
                .iter()
                .flat_map(|counts| table.chain(counts.offset))
                .for_each(|frame| note(&frame.location, &table.files));
        }
        launch.line_costs.iter().for_each(|line| note(&line.location, &[]));
    }
    lacking
}

/// Adds the files that `profile` lacks and the disk has.
pub fn complete(profile: &mut Profile, roots: &[SourceRoot]) {
    profile.had_source_roots = !roots.is_empty();
    let mut found = Vec::new();
    for (path, MissingText { bytes, excerpt }) in lacking(profile) {
        found.extend(
            find(&path, bytes, excerpt.as_deref(), roots, &mut profile.warnings).map(|text| (path, Arc::new(text))),
        );
    }

    let mut completed: FxHashMap<*const Sources, [Arc<Sources>; 2]> = FxHashMap::default();
    for launch in profile.launches.iter_mut().filter(|_| !found.is_empty()) {
        let [new, _kept_alive] = completed.entry(Arc::as_ptr(&launch.sources)).or_insert_with(|| {
            let whole = launch.sources.0.clone().into_iter().filter(|(_, text)| text.provenance != Provenance::Excerpt);
            [
                Arc::new(Sources(
                    launch.sources.0.clone().into_iter().chain(found.iter().cloned()).chain(whole).collect(),
                )),
                launch.sources.clone(),
            ]
        });
        launch.sources = new.clone();
    }
}

fn find(
    recorded: &str,
    bytes: Option<u64>,
    excerpt: Option<&SourceText>,
    roots: &[SourceRoot],
    warnings: &mut Vec<String>,
) -> Option<SourceText> {
    let is_the_one = |(text, size): &(SourceText, u64)| match excerpt {
        Some(excerpt) => Some(has_lines(text, excerpt)),
        None => bytes.map(|bytes| has_size(text, *size, bytes)),
    };
    if let Some(file) = roots.iter().find_map(|root| read(&root.find(recorded)?)) {
        let has_changed = is_the_one(&file) == Some(false);
        if has_changed {
            warnings.push(format!(
                "{recorded} has changed since it was compiled, so its lines may not be those that were measured"
            ));
        }
        return Some(file.0).filter(|_| excerpt.is_none() || !has_changed);
    }
    let candidates = [Some(PathBuf::from(recorded)), SourceRoot::here().find(recorded)];
    candidates
        .into_iter()
        .flatten()
        .filter_map(|path| read(&path))
        .find(|file| is_the_one(file) == Some(true))
        .map(|(text, _)| text)
}

pub fn has_lines(text: &SourceText, excerpt: &SourceText) -> bool {
    excerpt.lines.iter().all(|(number, line)| text.lines.get(number).map_or("", |ours| ours.trim()) == line.trim())
}

/// A checkout may have changed the line endings.
pub fn has_size(text: &SourceText, size: u64, compiled_size: u64) -> bool {
    [0, text.lines.len() as u64].contains(&size.abs_diff(compiled_size))
}

/// A source file's text and size. A link counts as what it points to.
fn read(path: &Path) -> Option<(SourceText, u64)> {
    let real = path.canonicalize().ok()?;
    let is_source =
        EXTENSIONS.iter().any(|known| real.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(known)));
    let size =
        real.metadata().ok().filter(|metadata| is_source && metadata.is_file() && metadata.len() <= MAX_BYTES)?.len();
    let text = std::fs::read(real).ok()?;
    Some((SourceText::whole(&String::from_utf8_lossy(&text), Provenance::Disk(path.display().to_string())), size))
}
