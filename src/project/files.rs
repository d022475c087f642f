//! Reads the source files under a root, and works out which of them were compiled into a profiled kernel.
//!
//! A report names files by their paths on the machine that compiled them. [`Project::complete`] matches each with a
//! file under the root, by path and content, and gives the launches the text of those files. Only a file that is taken
//! to have been compiled can be patched. `build` asks which files to compile, and [`Project::changes`] gives the
//! patched bytes to `build` and to `cli::fix`.
//!
//! Throughout, a `position` is the index of a file in the project's list of files.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::{DirEntry, WalkDir};

use crate::analysis::patch::{self, WhyNotInProject};
use crate::cuda::{Neighbour, Neighbours, included, includes};
use crate::fix::Replacement;
use crate::input::{
    MAX_SOURCE_BYTES, is_rewritten_in_place, is_users_own, is_visible, matches_compiled_size, matches_excerpt,
};
use crate::profile::{FileOrigin, Launch, Location, Profile, Provenance, SourceFile, SourceText, Sources, file_name};
use crate::python::{is_generated, is_script, may_import};

/// The extensions of C, C++ and CUDA source files.
const EXTENSIONS: [&str; 12] = ["cu", "cuh", "h", "hh", "hpp", "hxx", "c", "cc", "cpp", "cxx", "inl", "inc"];
/// A root with more files and folders than this is refused as too large.
const MAX_ENTRIES: usize = 200_000;
/// A root whose source files have more bytes than this in all is refused as too large.
const MAX_PROJECT_BYTES: u64 = 512 << 20;
/// The files that may launch a kernel are read with it, unless there are more than this many.
const MAX_LAUNCHING_FILES: usize = 4;
/// The headers of the files around a kernel are added only while all its text stays within this many bytes, so that it
/// can still be parsed quickly.
const MAX_UNIT_BYTES: u64 = 1 << 20;

/// Why the files under a source root could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("{} holds too much to be one project; give a smaller folder as --source-root", .0.display())]
    TooLarge(PathBuf),
    #[error("{}: {source}", .path.display())]
    Io { path: PathBuf, source: io::Error },
}

/// A source file as it was read from disk.
pub struct ProjectFile {
    /// The file's path, relative to the root.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

impl ProjectFile {
    fn as_neighbour(&self) -> Neighbour {
        Neighbour::new(self.path.to_string_lossy().into(), String::from_utf8_lossy(&self.bytes).into())
    }
}

/// A source file, and its bytes after a patch.
pub struct PatchedFile<'a> {
    pub file: &'a ProjectFile,
    pub patched: Vec<u8>,
}

/// The source files under a root, and what is known about which of them were compiled.
pub struct Project {
    /// The root as the user wrote it.
    pub root: PathBuf,
    /// The root as an absolute path without symbolic links.
    pub real_root: PathBuf,
    files: Vec<ProjectFile>,
    /// The text of each file, in the order of `files`. A file that is matched takes the compiler's path here.
    neighbours: Neighbours,
    /// The paths of the Python scripts that have not been read, relative to the root. Only those that a launch names are.
    unread_scripts: Vec<PathBuf>,
    /// The compiler's paths of files that were made of Python strings.
    generated: FxHashSet<Arc<str>>,
    /// The position of each file that can be patched, under every path that the launches know it by.
    compiled: FxHashMap<Arc<str>, usize>,
    /// The compiler's paths for which the project has several equally likely files.
    ambiguous: FxHashSet<Arc<str>>,
    /// For a file name, each `#include` that ends with it: the position of the including file, and the name as written.
    includes_by_name: FxHashMap<String, Vec<(usize, String)>>,
    /// The text that launches were given, by a file's position and whether it is taken to have been compiled. All
    /// kernels of a file share it.
    shared_texts: FxHashMap<(usize, bool), Arc<SourceText>>,
}

/// A file that can be given to the compiler, as opposed to a header.
pub struct MainFile {
    /// The path by which the sources of a launch know the file.
    pub name: Arc<str>,
    /// The file's absolute path on this disk.
    pub path: PathBuf,
    position: usize,
}

/// The files that are read for one kernel, by position, each with whether it is taken to have been compiled.
type UnitFiles = BTreeMap<usize, bool>;

/// How well a project file's path matches a path in a report. A greater value is a better match.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PathLikeness {
    /// The number of components that both paths end with.
    common_components: usize,
    /// Whether those components cover the project file's whole path from the root.
    reaches_root: bool,
}

/// Whether a walk follows symbolic links, or lists them as links.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Followed,
    Kept,
}

/// Lists the files and folders below a root in the order of their names, without hidden or unreadable ones.
pub fn entries(root: &Path, links: Links) -> Result<Vec<DirEntry>, ProjectError> {
    entries_where(root, links, is_visible)
}

/// Lists the files and folders below a root that are `wanted`, and lie in folders that are.
fn entries_where(root: &Path, links: Links, wanted: fn(&DirEntry) -> bool) -> Result<Vec<DirEntry>, ProjectError> {
    let all = WalkDir::new(root)
        .follow_links(links == Links::Followed)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(wanted)
        .flatten();
    let entries: Vec<_> = all.take(MAX_ENTRIES + 1).collect();
    if entries.len() > MAX_ENTRIES { Err(ProjectError::TooLarge(root.to_owned())) } else { Ok(entries) }
}

/// Reads the entries that have a source extension, and those whose names such files include. The others stay in `unread`.
fn source_files(root: &Path, unread: &mut Vec<DirEntry>) -> Result<Vec<ProjectFile>, ProjectError> {
    let (mut files, mut all_bytes, mut included_names) = (Vec::new(), 0, FxHashSet::<String>::default());
    // A file that is read may include further names, so this repeats until a pass finds nothing.
    loop {
        let found: Vec<_> = unread.extract_if(.., |entry| is_source(entry, &included_names)).collect();
        if found.is_empty() {
            return Ok(files);
        }
        for entry in found {
            let Some(size) = file_size(&entry) else { continue };
            if size > MAX_SOURCE_BYTES {
                continue;
            }
            all_bytes += size;
            if all_bytes > MAX_PROJECT_BYTES {
                return Err(ProjectError::TooLarge(root.to_owned()));
            }
            let bytes = std::fs::read(entry.path())
                .map_err(|source| ProjectError::Io { path: entry.path().to_owned(), source })?;
            included_names.extend(includes(&String::from_utf8_lossy(&bytes)).map(|name| file_name(name).to_owned()));
            files.push(ProjectFile { path: entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned(), bytes });
        }
    }
}

/// Whether an entry has one of the [`EXTENSIONS`], or a name that a source file includes.
fn is_source(entry: &DirEntry, included_names: &FxHashSet<String>) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        || included_names.contains(&*entry.file_name().to_string_lossy())
}

/// The size of an entry in bytes, if it is a regular file whose metadata can be read.
pub(super) fn file_size(entry: &DirEntry) -> Option<u64> {
    let metadata = entry.metadata().ok()?;
    if metadata.is_file() { Some(metadata.len()) } else { None }
}

impl Project {
    /// Reads the source files under `root`. None can be patched until [`Self::complete`] has matched it.
    pub fn read(root: &Path) -> Result<Self, ProjectError> {
        // What a link leads to may lie outside the root, so it is never patched.
        let mut unread = entries_where(root, Links::Kept, is_users_own)?;
        let files = source_files(root, &mut unread)?;
        unread.retain(|entry| {
            is_script(&entry.path().to_string_lossy()) && file_size(entry).is_some_and(|size| size <= MAX_SOURCE_BYTES)
        });
        let neighbours = Neighbours(files.iter().map(ProjectFile::as_neighbour).collect());
        let mut includes_by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (position, neighbour) in neighbours.0.iter().enumerate() {
            for name in neighbour.includes() {
                includes_by_name.entry(file_name(name).to_owned()).or_default().push((position, name.to_owned()));
            }
        }
        Ok(Self {
            root: root.to_owned(),
            real_root: root.canonicalize().map_err(|source| ProjectError::Io { path: root.to_owned(), source })?,
            files,
            neighbours,
            unread_scripts: unread
                .iter()
                .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()))
                .collect(),
            generated: FxHashSet::default(),
            compiled: FxHashMap::default(),
            ambiguous: FxHashSet::default(),
            includes_by_name,
            shared_texts: FxHashMap::default(),
        })
    }

    /// Adds to each launch's sources the project files that it was compiled from, their headers, and the files that
    /// launch its kernel. The report may hold no evidence for the last two. With `trusts_includes` they count as
    /// compiled all the same, because a build will check that.
    pub fn complete(&mut self, profiles: &mut [Profile], trusts_includes: bool) {
        // Launches of one function with the same sources share a result.
        let mut completed: FxHashMap<_, Arc<Sources>> = FxHashMap::default();
        for launch in profiles.iter_mut().flat_map(|profile| &mut profile.launches) {
            let key = (launch.sources.clone(), launch.name.function().to_owned());
            let sources = completed.entry(key).or_insert_with(|| Arc::new(self.sources_of(launch, trusts_includes)));
            launch.sources = sources.clone();
        }
    }

    /// Returns a launch's sources with the project's files added, and records which files were matched.
    fn sources_of(&mut self, launch: &Launch, trusts_includes: bool) -> Sources {
        let mut unit = UnitFiles::new();
        for file in launch.executions.iter().flat_map(|execution| &execution.function.lines.files) {
            if launch.python.is_some() && is_generated(&file.path) {
                self.generated.insert(file.path.clone());
                continue;
            }
            self.read_scripts_called(file_name(&file.path));
            match self.copies_of(file, launch, trusts_includes)[..] {
                [] => {}
                [position] => {
                    self.neighbours.0[position].path = file.path.clone();
                    self.compiled.insert(file.path.clone(), position);
                    unit.insert(position, true);
                }
                _ => {
                    self.ambiguous.insert(file.path.clone());
                }
            }
        }
        self.add_includes(&mut unit, trusts_includes, u64::MAX);
        let is_in_script = launch.kernel_file().is_some_and(|file| is_script(file));
        if let Some(kernel_file) = self.kernel_position(launch).filter(|_| !is_in_script) {
            for position in self.files_around(kernel_file, launch) {
                unit.entry(position).or_insert(trusts_includes);
            }
            self.add_includes(&mut unit, trusts_includes, MAX_UNIT_BYTES);
        }
        let mut sources = Sources::clone(&launch.sources);
        if let Some(script) = launch.kernel_file().filter(|_| launch.name.is_from_numba()) {
            sources.0.extend(self.importers(script));
        }
        for (position, is_compiled) in unit {
            let path = self.neighbours.0[position].path.clone();
            if is_compiled {
                self.compiled.insert(path.clone(), position);
            }
            if !self.shared_texts.contains_key(&(position, is_compiled)) {
                self.shared_texts.insert((position, is_compiled), Arc::new(self.text(position, is_compiled)));
            }
            sources.0.insert(path, self.shared_texts[&(position, is_compiled)].clone());
        }
        sources
    }

    /// The path and the text of each script that may import this one, and so may set its constants.
    fn importers(&self, script: &str) -> Vec<(Arc<str>, Arc<SourceText>)> {
        let read = self.files.iter().map(|file| &file.path).filter(|path| is_script(&path.to_string_lossy()));
        let importer = |path: &PathBuf| {
            let text = String::from_utf8_lossy(&std::fs::read(self.root.join(path)).ok()?).into_owned();
            let is_importer = !path.ends_with(file_name(script)) && may_import(&text, script);
            is_importer
                .then(|| (path.to_string_lossy().into(), Arc::new(SourceText::whole(&text, Provenance::Unconfirmed))))
        };
        self.unread_scripts.iter().chain(read).filter_map(importer).collect()
    }

    /// Adds the Python scripts of this name to the files. One that cannot be read is left out, and so is not patched.
    fn read_scripts_called(&mut self, name: &str) {
        for path in self.unread_scripts.extract_if(.., |path| path.ends_with(name)) {
            if let Ok(bytes) = std::fs::read(self.root.join(&path)) {
                let file = ProjectFile { path, bytes };
                self.neighbours.0.push(file.as_neighbour());
                self.files.push(file);
            }
        }
    }

    /// The position of the file that defines a launch's kernel, if it has been matched.
    fn kernel_position(&self, launch: &Launch) -> Option<usize> {
        self.compiled.get(launch.kernel_file()?).copied()
    }

    /// Whether the file at `position` mentions the name of a launch's kernel.
    fn mentions_kernel(&self, position: usize, launch: &Launch) -> bool {
        self.neighbours.0[position].mentions(launch.name.function()).next().is_some()
    }

    /// The files that include the kernel's file and mention the kernel, and the most likely main file. If the kernel
    /// is in a header, these hold its launches, and may define macros that the header leaves open.
    fn files_around(&self, kernel_file: usize, launch: &Launch) -> Vec<usize> {
        let mut around = self.includers(kernel_file);
        around.retain(|&position| self.mentions_kernel(position, launch));
        if around.len() > MAX_LAUNCHING_FILES {
            around.clear();
        }
        around.extend(self.main_files(kernel_file, launch).first());
        around
    }

    /// The project files that may be the compiled `file`: those whose paths match it best, if they have its text.
    fn copies_of(&self, file: &SourceFile, launch: &Launch, will_build: bool) -> Vec<usize> {
        if (Location { file: file.path.clone(), line: 1 }).origin() == FileOrigin::Toolkit {
            return Vec::new();
        }
        let likeness = |position: usize| self.path_likeness(position, &file.path);
        // Paths are compared before texts. If the compiled file has been edited since, a copy elsewhere that still
        // has the old text must not be taken for it.
        let most_common = self.namesakes(&file.path).map(|position| likeness(position).common_components).max();
        let mut copies: Vec<_> = self
            .namesakes(&file.path)
            .filter(|&position| Some(likeness(position).common_components) == most_common)
            .filter(|&position| self.has_compiled_text(position, file, launch, will_build))
            .collect();
        let best = copies.iter().map(|&position| likeness(position)).max();
        copies.retain(|&position| Some(likeness(position)) == best);
        copies
    }

    fn path_likeness(&self, position: usize, recorded: &str) -> PathLikeness {
        let full = self.path_on_disk(position);
        let common_components =
            full.iter().rev().zip(recorded.rsplit('/')).take_while(|(ours, theirs)| ours == theirs).count();
        PathLikeness { common_components, reaches_root: common_components >= self.files[position].path.iter().count() }
    }

    /// Whether the file at `position` agrees with the best evidence that the report has of the compiled `file`: its
    /// whole text, or else its size, or else an excerpt. A size may hide an edit, so a file that has been written since
    /// counts only if a build will show whether it still gives the same code.
    fn has_compiled_text(&self, position: usize, file: &SourceFile, launch: &Launch, will_build: bool) -> bool {
        let ours = self.text(position, false);
        match (launch.sources.0.get(&file.path), file.bytes) {
            (Some(known), _) if known.provenance == Provenance::Embedded => {
                matches_excerpt(&ours, known) && matches_excerpt(known, &ours)
            }
            (_, Some(bytes)) => {
                matches_compiled_size(&ours, self.files[position].bytes.len() as u64, bytes)
                    && (will_build || !is_rewritten_in_place(&self.path_on_disk(position), file))
            }
            (known, None) => known.is_some_and(|excerpt| matches_excerpt(&ours, excerpt)),
        }
    }

    /// The files that include `included_file`, directly or through others. An `#include` that ends with the right name
    /// counts unless it clearly means another file.
    fn includers(&self, included_file: usize) -> Vec<usize> {
        let paths = self.paths();
        let paths: Vec<_> = paths.iter().map(|path| &**path).collect();
        let mut found = vec![included_file];
        let mut next = 0;
        while let Some(&target) = found.get(next) {
            next += 1;
            for (position, name) in self.includes_by_name.get(file_name(paths[target])).into_iter().flatten() {
                if included(name, paths[*position], &paths).is_none_or(|meant| meant == target)
                    && !found.contains(position)
                {
                    found.push(*position);
                }
            }
        }
        found.split_off(1)
    }

    /// The files that a compiler may have been given for a kernel in the file at `position`, the most likely first.
    /// They are that file and its includers, if they are `.cu` files or nothing includes them.
    fn main_files(&self, position: usize, launch: &Launch) -> Vec<usize> {
        let mut files = [vec![position], self.includers(position)].concat();
        let is_cuda =
            |position: usize| self.files[position].path.extension().is_some_and(|extension| extension == "cu");
        let is_included = |position: usize| !self.includers(position).is_empty();
        files.retain(|&file| is_cuda(file) || !is_included(file));
        files.sort_by_cached_key(|&file| (!is_cuda(file), is_included(file), !self.mentions_kernel(file, launch)));
        files
    }

    /// The files that a compiler may have been given for a launch's kernel, the most likely first. There are none if
    /// the kernel's file has not been matched.
    pub fn main_files_of(&self, launch: &Launch) -> Vec<MainFile> {
        let Some(kernel_file) = self.kernel_position(launch) else { return Vec::new() };
        let main_file = |position: usize| MainFile {
            name: self.neighbours.0[position].path.clone(),
            path: self.path_on_disk(position),
            position,
        };
        self.main_files(kernel_file, launch).into_iter().map(main_file).collect()
    }

    /// Guesses the `-I` folders that `main` needs, from the names by which the project's headers are included.
    pub fn include_folders(&self, main: &MainFile) -> Vec<PathBuf> {
        let paths = self.paths();
        let paths: Vec<_> = paths.iter().map(|path| &**path).collect();
        let mut unit = UnitFiles::from([(main.position, false)]);
        self.add_includes(&mut unit, false, u64::MAX);
        let mut folders = Vec::new();
        for &from in unit.keys() {
            for name in self.neighbours.0[from].includes().filter(|name| !name.starts_with('.')) {
                let Some(header) = included(name, paths[from], &paths).map(|position| self.path_on_disk(position))
                else {
                    continue;
                };
                // If `a/b.h` names `/src/include/a/b.h`, the folder to search is `/src/include`.
                if let Some(folder) = header.ancestors().nth(Path::new(name).iter().count())
                    && !folders.iter().any(|known| known == folder)
                {
                    folders.push(folder.to_owned());
                }
            }
        }
        folders
    }

    /// The path of each file relative to the root, by position.
    fn paths(&self) -> Vec<Cow<'_, str>> {
        self.files.iter().map(|file| file.path.to_string_lossy()).collect()
    }

    fn path_on_disk(&self, position: usize) -> PathBuf {
        self.real_root.join(&self.files[position].path)
    }

    /// Adds to `unit` all that its files include, directly or not. A header is left out if it would take the unit
    /// beyond `max_bytes`.
    fn add_includes(&self, unit: &mut UnitFiles, are_compiled: bool, max_bytes: u64) {
        let paths = self.paths();
        let mut bytes: u64 = unit.keys().map(|&position| self.files[position].bytes.len() as u64).sum();
        let paths: Vec<_> = paths.iter().map(|path| &**path).collect();
        let mut waiting: Vec<_> = unit.keys().copied().collect();
        while let Some(from) = waiting.pop() {
            for position in self.neighbours.0[from].includes().filter_map(|name| included(name, paths[from], &paths)) {
                let bytes_with_file = bytes + self.files[position].bytes.len() as u64;
                if bytes_with_file <= max_bytes && !unit.contains_key(&position) {
                    unit.insert(position, are_compiled);
                    waiting.push(position);
                    bytes = bytes_with_file;
                }
            }
        }
    }

    /// The positions of the files whose file name is that of `path`.
    fn namesakes(&self, path: &str) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.files.len()).filter(move |&position| self.files[position].path.ends_with(file_name(path)))
    }

    /// The text of the file at `position`, marked as unconfirmed unless it `is_compiled`.
    fn text(&self, position: usize, is_compiled: bool) -> SourceText {
        let path = self.root.join(&self.files[position].path).display().to_string();
        SourceText::whole(
            &self.neighbours.0[position].text,
            if is_compiled { Provenance::Disk(path) } else { Provenance::Unconfirmed },
        )
    }

    /// The text of every C++ file, for searches that go beyond a kernel's own files.
    pub fn neighbours(&self) -> Neighbours {
        let is_users_cpp =
            |file: &&Neighbour| !is_script(&file.path) && (self.generated.is_empty() || !is_generated(&file.path));
        Neighbours(self.neighbours.0.iter().filter(is_users_cpp).cloned().collect())
    }

    /// Why the file that a report calls `recorded` cannot be patched, or `None` if it can.
    pub fn why_not_in_project(&self, recorded: &str) -> Option<WhyNotInProject> {
        if self.compiled.contains_key(recorded) {
            None
        } else if self.generated.contains(recorded) {
            Some(WhyNotInProject::Generated)
        } else if self.ambiguous.contains(recorded) {
            Some(WhyNotInProject::Ambiguous)
        } else if self.namesakes(recorded).next().is_some() {
            Some(WhyNotInProject::Changed)
        } else {
            Some(WhyNotInProject::NotInRoot)
        }
    }

    /// Applies replacements in memory, and returns the files that they touch. The replacements must be in order within
    /// each file. Those for a file that cannot be patched are ignored.
    pub fn changes(&self, replacements: &[Replacement]) -> Vec<PatchedFile<'_>> {
        let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for replacement in replacements {
            if let Some(&position) = self.compiled.get(&replacement.file) {
                by_file.entry(position).or_default().push(replacement);
            }
        }
        let change = |(position, replacements): (usize, Vec<_>)| {
            let file = &self.files[position];
            PatchedFile { file, patched: patch::apply(&file.bytes, replacements.into_iter()) }
        };
        by_file.into_iter().map(change).collect()
    }
}
