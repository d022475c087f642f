//! A parsed translation unit, and what lies around it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::neighbours::{Linkage, Neighbours};
use super::preprocessor::{Define, PreprocessedText, TokenRange};
use super::syntax::TopLevelItems;
use crate::profile::{Arch, Location, Sources};

pub struct ParsedUnit {
    pub text: PreprocessedText,
    pub items: TopLevelItems,
    pub sources: Arc<Sources>,
    surroundings: Arc<ProjectContext>,
}

impl ParsedUnit {
    /// A mention of a name in code that this build leaves out, or in a file that is no part of the unit.
    pub fn mention_out_of_sight(&self, name: &str, defined_in: &str, linkage: Linkage) -> Option<Location> {
        self.text.aside_with(name, |_| true).or_else(|| {
            let mut users = self.surroundings.neighbours.users(name, defined_in, linkage);
            users.find(|location| !self.sources.0.contains_key(&location.file))
        })
    }

    /// The same, for the name of a function.
    pub fn function_out_of_sight(&self, name: &str) -> Option<Location> {
        let mut definitions = self.items.functions.get(name)?.iter();
        definitions.find_map(|each| self.mention_out_of_sight(name, &self.location(each.tokens).file, Linkage::Linked))
    }

    /// The text of its own files, and of the project's other files that mention a name.
    pub fn texts_around<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let neighbours = self.surroundings.neighbours.0.iter().filter(|each| each.mentions(name).next().is_some());
        self.text.file_texts().chain(neighbours.map(|each| &*each.text))
    }

    pub fn project_texts(&self) -> impl Iterator<Item = &str> {
        self.surroundings.neighbours.0.iter().map(|each| &*each.text)
    }

    pub fn location(&self, tokens: TokenRange) -> Location {
        self.text.lines(tokens).first
    }
}

/// How the file that holds a kernel is compiled.
#[derive(Clone, Debug)]
pub struct TranslationUnit {
    /// The file that the compiler is given, which may only include the kernel's.
    pub main: Arc<str>,
    pub defines: Vec<Define>,
}

/// What a project adds to the sources that a launch holds.
#[derive(Debug, Default)]
pub struct ProjectContext {
    /// The project's files, whose use of shared code a patch must respect.
    pub neighbours: Neighbours,
    /// By the file that holds a kernel.
    pub units: FxHashMap<Arc<str>, TranslationUnit>,
}

/// The sources by their address, which their launches keep alive, then the main file.
type UnitKey = (usize, Arc<str>, Option<Arch>);

/// None for text that is too large.
type UnitSlot = OnceLock<Option<Arc<ParsedUnit>>>;

/// Parses each unit once.
#[derive(Default)]
pub struct UnitCache {
    surroundings: Arc<ProjectContext>,
    parsed: Mutex<FxHashMap<UnitKey, Arc<UnitSlot>>>,
}

impl UnitCache {
    pub fn new(surroundings: Arc<ProjectContext>) -> Self {
        Self { surroundings, parsed: Mutex::default() }
    }

    /// The unit of the kernels in `file`.
    pub fn of(&self, sources: &Arc<Sources>, file: &Arc<str>, arch: Option<Arch>) -> Option<Arc<ParsedUnit>> {
        let ProjectContext { neighbours, units } = &*self.surroundings;
        let known = units.get(file);
        let main = known.map(|unit| &unit.main).filter(|&main| sources.0.contains_key(main)).unwrap_or(file);
        let defines = known.map_or(&[][..], |unit| &unit.defines);
        let key = (Arc::as_ptr(sources) as usize, main.clone(), arch);
        let cell = self.parsed.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let parse = || {
            let text = PreprocessedText::new(sources, main, arch, defines, |path| neighbours.times_included(path))?;
            Some(Arc::new(ParsedUnit {
                items: TopLevelItems::parse(&text)?,
                text,
                sources: sources.clone(),
                surroundings: self.surroundings.clone(),
            }))
        };
        cell.get_or_init(parse).clone()
    }
}
