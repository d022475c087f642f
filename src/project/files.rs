//! The source files under a root, and which of them are the ones that were compiled.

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
use crate::input::{MAX_SOURCE_BYTES, is_visible, matches_compiled_size, matches_excerpt};
use crate::profile::{FileOrigin, Launch, Location, Profile, Provenance, SourceFile, SourceText, Sources, file_name};

const EXTENSIONS: [&str; 12] = ["cu", "cuh", "h", "hh", "hpp", "hxx", "c", "cc", "cpp", "cxx", "inl", "inc"];
const MAX_ENTRIES: usize = 200_000;
const MAX_PROJECT_BYTES: u64 = 512 << 20;
/// Files that only launch a kernel are read with it, if there are no more than these.
const MAX_LAUNCHING_FILES: usize = 4;
/// What only those files include is left out beyond this size of all text, which must stay small enough to parse.
const MAX_UNIT_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("{} holds too much to be one project; give a smaller folder as --source-root", .0.display())]
    TooLarge(PathBuf),
    #[error("{}: {source}", .path.display())]
    Io { path: PathBuf, source: io::Error },
}

pub struct ProjectFile {
    /// From the root.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// A file and what a patch makes of it.
pub struct PatchedFile<'a> {
    pub file: &'a ProjectFile,
    pub patched: Vec<u8>,
}

pub struct Project {
    /// As the user wrote it.
    pub root: PathBuf,
    /// Absolute, and without links.
    pub real_root: PathBuf,
    files: Vec<ProjectFile>,
    /// Each has the position of its file. Its path is the compiler's, once it is matched.
    neighbours: Neighbours,
    /// The files that can be patched, by every name that they go by.
    compiled: FxHashMap<Arc<str>, usize>,
    /// The compiled files of which there are several equally likely copies.
    ambiguous: FxHashSet<Arc<str>>,
    /// For the name of a file, each `#include` that ends with it: the position of its own file, and its text.
    includes_by_name: FxHashMap<String, Vec<(usize, String)>>,
}

/// A file that can be given to the compiler.
pub struct MainFile {
    /// What the sources of a launch call it.
    pub name: Arc<str>,
    /// Absolute.
    pub path: PathBuf,
    position: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Followed,
    Kept,
}

/// All below a root but what is hidden.
pub fn entries(root: &Path, links: Links) -> Result<Vec<DirEntry>, ProjectError> {
    let all = WalkDir::new(root)
        .follow_links(links == Links::Followed)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
        .flatten();
    let entries: Vec<_> = all.take(MAX_ENTRIES + 1).collect();
    if entries.len() > MAX_ENTRIES { Err(ProjectError::TooLarge(root.to_owned())) } else { Ok(entries) }
}

/// The files below a root that have the extension of C++ or CUDA, or whose name one of those includes.
fn source_files(root: &Path) -> Result<Vec<ProjectFile>, ProjectError> {
    // What a link leads to may lie outside the root, so it is never patched.
    let mut unread = entries(root, Links::Kept)?;
    let (mut files, mut all_bytes, mut included_names) = (Vec::new(), 0, FxHashSet::<String>::default());
    loop {
        let is_source = |entry: &mut DirEntry| {
            let extension = entry.path().extension().unwrap_or_default();
            EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
                || included_names.contains(&*entry.file_name().to_string_lossy())
        };
        let found: Vec<_> = unread.extract_if(.., is_source).collect();
        if found.is_empty() {
            return Ok(files);
        }
        for entry in found {
            let size = entry.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
            let Some(size) = size.filter(|&size| size <= MAX_SOURCE_BYTES) else { continue };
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

impl Project {
    pub fn read(root: &Path) -> Result<Self, ProjectError> {
        let files = source_files(root)?;
        let neighbour = |file: &ProjectFile| Neighbour {
            path: file.path.to_string_lossy().into(),
            text: String::from_utf8_lossy(&file.bytes).into(),
        };
        let neighbours = Neighbours(files.iter().map(neighbour).collect());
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
            compiled: FxHashMap::default(),
            ambiguous: FxHashSet::default(),
            includes_by_name,
        })
    }

    /// Gives each launch its files as they are here, with those that they include and that launch it.
    /// With `trusts_includes`, a build will show that those were compiled too.
    pub fn complete(&mut self, profiles: &mut [Profile], trusts_includes: bool) {
        let mut completed: FxHashMap<_, (Arc<Sources>, Arc<Sources>)> = FxHashMap::default();
        for launch in profiles.iter_mut().flat_map(|profile| &mut profile.launches) {
            let key = (Arc::as_ptr(&launch.sources), launch.name.function().to_owned());
            let (sources, _kept_alive) = completed
                .entry(key)
                .or_insert_with(|| (Arc::new(self.sources_of(launch, trusts_includes)), launch.sources.clone()));
            launch.sources = sources.clone();
        }
    }

    fn sources_of(&mut self, launch: &Launch, trusts_includes: bool) -> Sources {
        let mut own = BTreeMap::new();
        for file in launch.executions.iter().flat_map(|execution| &execution.function.lines.files) {
            match self.copies_of(file, launch)[..] {
                [] => {}
                [position] => {
                    self.neighbours.0[position].path = file.path.clone();
                    self.compiled.insert(file.path.clone(), position);
                    own.insert(position, true);
                }
                _ => drop(self.ambiguous.insert(file.path.clone())),
            }
        }
        self.add_includes(&mut own, trusts_includes, u64::MAX);
        // The files around a header hold its launches, and may define what it leaves open.
        if let Some(&header) = launch.kernel_file().and_then(|file| self.compiled.get(file)) {
            let mut around = self.includers(header);
            around.retain(|&position| self.neighbours.0[position].mentions(launch.name.function()).next().is_some());
            if around.len() > MAX_LAUNCHING_FILES {
                around.clear();
            }
            around.extend(self.main_files(header, launch).first());
            for position in around {
                own.entry(position).or_insert(trusts_includes);
            }
            self.add_includes(&mut own, trusts_includes, MAX_UNIT_BYTES);
        }
        let mut sources = Sources::clone(&launch.sources);
        for (position, is_compiled) in own {
            let path = self.neighbours.0[position].path.clone();
            if is_compiled {
                self.compiled.insert(path.clone(), position);
            }
            sources.0.insert(path, Arc::new(self.text(position, is_compiled)));
        }
        sources
    }

    /// The files that have the text of a compiled one, and of those, the ones whose paths are most like its own.
    fn copies_of(&self, file: &SourceFile, launch: &Launch) -> Vec<usize> {
        if (Location { file: file.path.clone(), line: 1 }).origin() == FileOrigin::Toolkit {
            return Vec::new();
        }
        let has_its_text = |&position: &usize| {
            let ours = self.text(position, false);
            match (launch.sources.0.get(&file.path), file.bytes) {
                (Some(known), _) if known.provenance == Provenance::Embedded => {
                    matches_excerpt(&ours, known) && matches_excerpt(known, &ours)
                }
                (_, Some(bytes)) => matches_compiled_size(&ours, self.files[position].bytes.len() as u64, bytes),
                (known, None) => known.is_some_and(|excerpt| matches_excerpt(&ours, excerpt)),
            }
        };
        // First the folders that both paths end with, then whether that is all of the path from the root.
        let likeness = |position: usize| {
            let full = self.path_on_disk(position);
            let common =
                full.iter().rev().zip(file.path.rsplit('/')).take_while(|(ours, theirs)| ours == theirs).count();
            (common, common >= self.files[position].path.iter().count())
        };
        // If the compiled file itself has been edited since, a copy with its old text must not stand in for it.
        let best = self.namesakes(&file.path).map(|position| likeness(position).0).max();
        let mut copies: Vec<_> =
            self.namesakes(&file.path).filter(|&each| Some(likeness(each).0) == best).filter(has_its_text).collect();
        let best = copies.iter().map(|&position| likeness(position)).max();
        copies.retain(|&position| Some(likeness(position)) == best);
        copies
    }

    /// The files that include one, themselves or through others.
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

    /// The files that a compiler may have been given for a kernel in the file at a position, the most likely first.
    fn main_files(&self, position: usize, launch: &Launch) -> Vec<usize> {
        let mut files = [vec![position], self.includers(position)].concat();
        let is_cuda =
            |position: usize| self.files[position].path.extension().is_some_and(|extension| extension == "cu");
        let is_included = |position: usize| !self.includers(position).is_empty();
        files.retain(|&each| is_cuda(each) || !is_included(each));
        let names_kernel =
            |position: usize| self.neighbours.0[position].mentions(launch.name.function()).next().is_some();
        files.sort_by_cached_key(|&each| (!is_cuda(each), is_included(each), !names_kernel(each)));
        files
    }

    /// The same for a profiled launch. Empty if its kernel's file is not here.
    pub fn main_files_of(&self, launch: &Launch) -> Vec<MainFile> {
        let own = launch.kernel_file().and_then(|file| self.compiled.get(file));
        let main_file = |position: usize| MainFile {
            name: self.neighbours.0[position].path.clone(),
            path: self.path_on_disk(position),
            position,
        };
        own.map_or(Vec::new(), |&position| self.main_files(position, launch)).into_iter().map(main_file).collect()
    }

    /// The folders that must be searched for the project's headers that a file includes, as far as their names show.
    pub fn include_folders(&self, main: &MainFile) -> Vec<PathBuf> {
        let paths = self.paths();
        let paths: Vec<_> = paths.iter().map(|path| &**path).collect();
        let mut unit = BTreeMap::from([(main.position, false)]);
        self.add_includes(&mut unit, false, u64::MAX);
        let mut folders = Vec::new();
        for &from in unit.keys() {
            for name in self.neighbours.0[from].includes().filter(|name| !name.starts_with('.')) {
                let Some(header) = included(name, paths[from], &paths).map(|position| self.path_on_disk(position))
                else {
                    continue;
                };
                if let Some(folder) = header.ancestors().nth(Path::new(name).iter().count())
                    && !folders.iter().any(|known| known == folder)
                {
                    folders.push(folder.to_owned());
                }
            }
        }
        folders
    }

    fn paths(&self) -> Vec<Cow<'_, str>> {
        self.files.iter().map(|file| file.path.to_string_lossy()).collect()
    }

    fn path_on_disk(&self, position: usize) -> PathBuf {
        self.real_root.join(&self.files[position].path)
    }

    /// Adds what the files include, for as long as all of them have no more than `most_bytes`.
    fn add_includes(&self, own: &mut BTreeMap<usize, bool>, are_compiled: bool, most_bytes: u64) {
        let paths = self.paths();
        let mut bytes: u64 = own.keys().map(|&position| self.files[position].bytes.len() as u64).sum();
        let paths: Vec<_> = paths.iter().map(|path| &**path).collect();
        let mut waiting: Vec<_> = own.keys().copied().collect();
        while let Some(from) = waiting.pop() {
            for position in self.neighbours.0[from].includes().filter_map(|name| included(name, paths[from], &paths)) {
                let with_it = bytes + self.files[position].bytes.len() as u64;
                if with_it <= most_bytes && !own.contains_key(&position) {
                    own.insert(position, are_compiled);
                    waiting.push(position);
                    bytes = with_it;
                }
            }
        }
    }

    fn namesakes(&self, path: &str) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.files.len()).filter(move |&position| self.files[position].path.ends_with(file_name(path)))
    }

    fn text(&self, position: usize, is_compiled: bool) -> SourceText {
        let path = self.root.join(&self.files[position].path).display().to_string();
        SourceText::whole(
            &self.neighbours.0[position].text,
            if is_compiled { Provenance::Disk(path) } else { Provenance::Unconfirmed },
        )
    }

    pub fn neighbours(&self) -> Neighbours {
        self.neighbours.clone()
    }

    pub fn why_not_in_project(&self, recorded: &str) -> Option<WhyNotInProject> {
        match self.namesakes(recorded).next() {
            _ if self.compiled.contains_key(recorded) => None,
            _ if self.ambiguous.contains(recorded) => Some(WhyNotInProject::Ambiguous),
            Some(_) => Some(WhyNotInProject::Changed),
            None => Some(WhyNotInProject::NotInRoot),
        }
    }

    /// The replacements are in order within each file.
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
