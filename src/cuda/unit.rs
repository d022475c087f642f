//! Preprocesses and parses each translation unit once for all its kernels, and keeps it together with the project around it.
//!
//! A report may have many launches of kernels from one file, which are analysed in parallel. They all get their
//! [`ParsedUnit`] from one [`UnitCache`], and hand it to `KernelSource`.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::neighbours::{Linkage, Neighbours};
use super::preprocessor::{Define, PreprocessedText, TokenRange};
use super::syntax::TopLevelItems;
use super::walk::Launches;
use crate::profile::{Arch, Location, Sources};
use crate::python::is_script;

/// A translation unit's tokens and syntax tree, with the files that they come from.
pub struct ParsedUnit {
    pub text: PreprocessedText,
    pub items: TopLevelItems,
    pub sources: Arc<Sources>,
    /// The launches of each kernel that has been asked for, by its function name. [`Launches::of`] fills this in.
    pub(super) launches: Mutex<FxHashMap<String, Arc<LaunchesSlot>>>,
    project: Arc<ProjectContext>,
    /// The results of the searches in the project so far. Every candidate layout asks for the same names.
    searches: Mutex<FxHashMap<ProjectSearch, Option<Location>>>,
}

/// A name, the path of the file that defines it, and its linkage.
type ProjectSearch = (String, String, Linkage);

/// The launches of one kernel, which the first thread to ask finds.
type LaunchesSlot = OnceLock<Arc<Launches>>;

impl ParsedUnit {
    /// Finds a mention of a name in code that this build leaves out, or in a file that is no part of the unit.
    /// `defined_in` is the path of the file that defines the name.
    pub fn mention_out_of_sight(&self, name: &str, defined_in: &str, linkage: Linkage) -> Option<Location> {
        let search = || {
            let mut users = self.project.neighbours.users(name, defined_in, linkage);
            users.find(|location| !self.sources.0.contains_key(&location.file))
        };
        self.text.skipped_mention(name, |_| true).or_else(|| {
            let mut searches = self.searches.lock().unwrap_or_else(PoisonError::into_inner);
            searches.entry((name.to_owned(), defined_in.to_owned(), linkage)).or_insert_with(search).clone()
        })
    }

    /// Like [`Self::mention_out_of_sight`], for the name of a function that the unit defines.
    pub fn function_out_of_sight(&self, name: &str) -> Option<Location> {
        let mut definitions = self.items.functions.get(name)?.iter();
        definitions
            .find_map(|function| self.mention_out_of_sight(name, &self.location(function.tokens).file, Linkage::Linked))
    }

    /// The text of the unit's own files, and of the project's other files that mention a kernel. The other files are
    /// left out for a kernel in a Python string, which they cannot launch.
    pub fn texts_around<'a>(&'a self, kernel: &'a str) -> impl Iterator<Item = &'a str> {
        let mut definitions = self.items.functions.get(kernel).into_iter().flatten();
        let is_in_string = definitions.any(|function| is_script(&self.location(function.tokens).file));
        let neighbours = self.project.neighbours.0.iter();
        let neighbours =
            neighbours.filter(move |neighbour| !is_in_string && neighbour.mentions(kernel).next().is_some());
        self.text.file_texts().chain(neighbours.map(|neighbour| &*neighbour.text))
    }

    /// The text of all of the project's files.
    pub fn project_texts(&self) -> impl Iterator<Item = &str> {
        self.project.neighbours.0.iter().map(|neighbour| &*neighbour.text)
    }

    /// The line on which some tokens begin.
    pub fn location(&self, tokens: TokenRange) -> Location {
        self.text.first_line(tokens)
    }
}

/// How the file that holds a kernel is compiled.
#[derive(Clone, Debug)]
pub struct TranslationUnit {
    /// The file that the compiler is given, which is the kernel's file or one that includes it.
    pub main: Arc<str>,
    /// The `-D` flags.
    pub defines: Vec<Define>,
}

/// What the user's source tree tells about a kernel, beyond the source files that its launch comes with.
#[derive(Debug, Default)]
pub struct ProjectContext {
    /// The project's files, whose use of shared code a patch must respect.
    pub neighbours: Neighbours,
    /// How each file that holds a kernel is compiled, by its path.
    pub units: FxHashMap<Arc<str>, TranslationUnit>,
}

/// Identifies a unit by its sources, its main file and its architecture. Sources are compared by their text, since
/// kernels from one file may each have a copy of it.
type UnitKey = (Arc<Sources>, Arc<str>, Option<Arch>);

/// The cache's entry for one unit, which the first thread to ask fills. It holds `None` if parsing failed, as for text
/// that is too large.
type UnitSlot = OnceLock<Option<Arc<ParsedUnit>>>;

/// A cache of parsed units that threads can share. A unit takes tens of megabytes, so the cache keeps only one for each
/// thread and one more. Callers should therefore ask for the kernels of one file together.
#[derive(Default)]
pub struct UnitCache {
    project: Arc<ProjectContext>,
    /// The units that were asked for last, the latest at the end.
    recent: Mutex<Vec<(UnitKey, Arc<UnitSlot>)>>,
}

impl UnitCache {
    pub fn new(project: Arc<ProjectContext>) -> Self {
        Self { project, recent: Mutex::default() }
    }

    /// The unit that the kernels in `file` are compiled in, or `None` if it cannot be parsed. `default_defines` are the
    /// `-D` flags to use if the project does not say how the file is compiled.
    pub fn unit_of(
        &self,
        sources: &Arc<Sources>,
        file: &Arc<str>,
        arch: Option<Arch>,
        default_defines: &[Define],
    ) -> Option<Arc<ParsedUnit>> {
        let unit_of_file = self.project.units.get(file);
        let main = unit_of_file.map(|unit| &unit.main).filter(|&main| sources.0.contains_key(main)).unwrap_or(file);
        let defines = unit_of_file.map_or(default_defines, |unit| &unit.defines);
        let key = (sources.clone(), main.clone(), arch);
        let slot = self.slot(key);
        // The list is unlocked again, so only threads that want this same unit wait for the parse.
        slot.get_or_init(|| self.parse(sources, main, arch, defines)).clone()
    }

    fn slot(&self, key: UnitKey) -> Arc<UnitSlot> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(|(other, _)| *other == key);
        let slot = known.map_or_else(Arc::default, |position| recent.remove(position).1);
        if recent.len() > rayon::current_num_threads() {
            recent.remove(0);
        }
        recent.push((key, slot.clone()));
        slot
    }

    fn parse(
        &self,
        sources: &Arc<Sources>,
        main: &str,
        arch: Option<Arch>,
        defines: &[Define],
    ) -> Option<Arc<ParsedUnit>> {
        let times_included = |path: &str| self.project.neighbours.times_included(path);
        let text = PreprocessedText::new(sources, main, arch, defines, times_included)?;
        let items = TopLevelItems::parse(&text)?;
        Some(Arc::new(ParsedUnit {
            text,
            items,
            sources: sources.clone(),
            launches: Mutex::default(),
            project: self.project.clone(),
            searches: Mutex::default(),
        }))
    }
}
