//! The source files under a root, and which of them are the ones that were compiled.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use walkdir::{DirEntry, WalkDir};

use super::folder::is_visible;
use super::sources::{MAX_BYTES, has_lines, has_size};
use crate::fix::Replacement;
use crate::patch::{self, Absence};
use crate::profile::{Launch, Location, Origin, Profile, Provenance, SourceText, Sources, file_name};
use crate::source::{Neighbour, Neighbours, included};

const EXTENSIONS: [&str; 12] = ["cu", "cuh", "h", "hh", "hpp", "hxx", "c", "cc", "cpp", "cxx", "inl", "inc"];
const MAX_ENTRIES: usize = 200_000;
const MAX_SOURCE_BYTES: u64 = 512 << 20;
/// Files that only launch a kernel are read with it, if there are no more than these.
const MAX_LAUNCHING_FILES: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("{} holds too much to be one project; give a smaller folder as --source-root", .0.display())]
    TooLarge(PathBuf),
    #[error("{}: {source}", .path.display())]
    Io { path: PathBuf, source: io::Error },
}

pub struct File {
    /// From the root.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
}

/// A file and what a patch makes of it.
pub struct Change<'a> {
    pub file: &'a File,
    pub patched: Vec<u8>,
}

pub struct Project {
    pub root: PathBuf,
    files: Vec<File>,
    /// Each has the position of its file. Its path is the compiler's, once it is matched.
    neighbours: Neighbours,
    /// The files that can be patched, by every name that they go by.
    compiled: FxHashMap<Arc<str>, usize>,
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

impl Project {
    pub fn read(root: &Path) -> Result<Self, ProjectError> {
        let (mut files, mut all_bytes) = (Vec::new(), 0);
        // What a link leads to may lie outside the root, so it is never patched.
        for entry in entries(root, Links::Kept)? {
            let is_source = entry
                .path()
                .extension()
                .is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)));
            let size =
                entry.metadata().ok().filter(|metadata| is_source && metadata.is_file()).map(|metadata| metadata.len());
            let Some(size) = size.filter(|&size| size <= MAX_BYTES) else { continue };
            all_bytes += size;
            if all_bytes > MAX_SOURCE_BYTES {
                return Err(ProjectError::TooLarge(root.to_owned()));
            }
            let bytes = std::fs::read(entry.path())
                .map_err(|source| ProjectError::Io { path: entry.path().to_owned(), source })?;
            files.push(File { path: entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned(), bytes });
        }
        let neighbour = |file: &File| Neighbour {
            path: file.path.to_string_lossy().into(),
            text: String::from_utf8_lossy(&file.bytes).into_owned(),
        };
        let neighbours = Neighbours(files.iter().map(neighbour).collect());
        Ok(Self { root: root.to_owned(), files, neighbours, compiled: FxHashMap::default() })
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
        let mut sources = Sources::clone(&launch.sources);
        let mut own = BTreeMap::new();
        for file in launch.executions.iter().flat_map(|execution| &execution.function.lines.files) {
            let is_it = |&position: &usize| {
                let ours = self.text(position, false);
                match (launch.sources.0.get(&file.path), file.bytes) {
                    (Some(known), _) if known.provenance == Provenance::Embedded => {
                        has_lines(&ours, known) && has_lines(known, &ours)
                    }
                    (_, Some(bytes)) => has_size(&ours, self.files[position].bytes.len() as u64, bytes),
                    (known, None) => known.is_some_and(|excerpt| has_lines(&ours, excerpt)),
                }
            };
            let is_users = Location { file: file.path.clone(), line: 1 }.origin() != Origin::Toolkit;
            let common_end = |&position: &usize| {
                self.files[position]
                    .path
                    .iter()
                    .rev()
                    .zip(file.path.rsplit('/'))
                    .take_while(|(ours, theirs)| ours == theirs)
                    .count()
            };
            if let Some(position) =
                self.namesakes(&file.path).filter(|_| is_users).filter(is_it).rev().max_by_key(common_end)
            {
                self.neighbours.0[position].path = file.path.clone();
                self.compiled.insert(file.path.clone(), position);
                own.insert(position, true);
            }
        }
        self.add_includes(&mut own, trusts_includes);
        let launches_it = |position: &usize| {
            let neighbour = &self.neighbours.0[*position];
            let includes_own = neighbour.includes().any(|name| {
                own.iter().any(|(&own, _)| {
                    self.neighbours.0[own].text.contains("__global__") && self.namesakes(name).any(|each| each == own)
                })
            });
            !own.contains_key(position) && includes_own && neighbour.text.contains(launch.name.function())
        };
        let launching: Vec<_> = (0..self.files.len()).filter(launches_it).collect();
        if launching.len() <= MAX_LAUNCHING_FILES {
            own.extend(launching.into_iter().map(|position| (position, false)));
        }
        for (position, is_compiled) in own {
            let path = self.neighbours.0[position].path.clone();
            if is_compiled {
                self.compiled.insert(path.clone(), position);
            }
            sources.0.insert(path, Arc::new(self.text(position, is_compiled)));
        }
        sources
    }

    fn add_includes(&self, own: &mut BTreeMap<usize, bool>, are_compiled: bool) {
        let paths: Vec<_> = self.files.iter().map(|file| file.path.to_string_lossy()).collect();
        let paths: Vec<_> = paths.iter().map(|path| &**path).collect();
        let mut waiting: Vec<_> = own.keys().copied().collect();
        while let Some(from) = waiting.pop() {
            for position in self.neighbours.0[from].includes().filter_map(|name| included(name, paths[from], &paths)) {
                own.entry(position).or_insert_with(|| {
                    waiting.push(position);
                    are_compiled
                });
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

    pub fn take_neighbours(&mut self) -> Neighbours {
        std::mem::take(&mut self.neighbours)
    }

    pub fn absence(&self, recorded: &str) -> Option<Absence> {
        match self.namesakes(recorded).next() {
            _ if self.compiled.contains_key(recorded) => None,
            Some(_) => Some(Absence::Changed),
            None => Some(Absence::NotInRoot),
        }
    }

    /// The replacements are in order within each file.
    pub fn changes(&self, replacements: &[Replacement]) -> Vec<Change<'_>> {
        let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for replacement in replacements {
            if let Some(&position) = self.compiled.get(&replacement.file) {
                by_file.entry(position).or_default().push(replacement);
            }
        }
        let change = |(position, replacements): (usize, Vec<_>)| {
            let file = &self.files[position];
            Change { file, patched: patch::apply(&file.bytes, replacements.into_iter()) }
        };
        by_file.into_iter().map(change).collect()
    }
}
