//! Searches the other source files of a project for uses of what a patch would change.
//!
//! These files are not preprocessed or parsed. They are searched as text, and included files are matched by their file
//! name alone, so the search finds too much and not too little. `project` gathers the files, and `unit` asks the
//! questions.

use std::cell::LazyCell;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::lexical::is_identifier_character;
use super::preprocessor::includes;
use crate::profile::{Location, file_name};
use crate::python::is_script;

/// What another file needs in order to use a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Linkage {
    /// Only a file that includes the definition can use the name, as for a `__shared__` variable.
    Included,
    /// A prototype is enough, as for a function.
    Linked,
}

/// One source file of a project.
#[derive(Clone, Debug)]
pub struct Neighbour {
    /// The path that the compiler knew the file by, if that is known.
    pub path: Arc<str>,
    pub text: Arc<str>,
    /// The name in each of the file's `#include` lines.
    includes: Arc<[String]>,
    /// Whether the text has the operator `##`.
    pastes_tokens: bool,
    /// The hashes of the words in the text, once something has been searched for. They spare most searches the text.
    words: Arc<OnceLock<FxHashSet<u64>>>,
}

/// The source files of a project.
#[derive(Clone, Debug, Default)]
pub struct Neighbours(pub Vec<Neighbour>);

impl Neighbour {
    pub fn new(path: Arc<str>, text: Arc<str>) -> Self {
        Self {
            path,
            includes: includes(&text).map(str::to_owned).collect(),
            pastes_tokens: text.contains("##"),
            text,
            words: Arc::default(),
        }
    }

    pub fn includes(&self) -> impl Iterator<Item = &str> {
        self.includes.iter().map(String::as_str)
    }

    /// The byte offsets at which a name stands as a word of its own, outside of `//` lines and `#include` lines.
    pub fn mentions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> + 'a {
        let all_words = || self.text.split(|c| !is_identifier_character(c)).map(|word| FxBuildHasher.hash_one(word));
        let may_have_it = self.words.get_or_init(|| all_words().collect()).contains(&FxBuildHasher.hash_one(name));
        let text = if may_have_it { &*self.text } else { "" };
        let offsets = text.match_indices(name).map(|(offset, _)| offset);
        offsets.filter(move |&offset| self.is_word_in_code(offset, name.len()))
    }

    fn is_word_in_code(&self, offset: usize, length: usize) -> bool {
        let (before, after) = (&self.text[..offset], &self.text[offset + length..]);
        let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
        !before.ends_with(is_identifier_character)
            && !after.starts_with(is_identifier_character)
            && !line.starts_with("//")
            && includes(line).next().is_none()
    }

    /// The offset of the first mention of a name. A function's name also counts if a macro could paste it together.
    fn first_mention(&self, name: &str, linkage: Linkage) -> Option<usize> {
        match self.mentions(name).next() {
            None if linkage == Linkage::Linked && self.pastes_tokens => self.mention_in_pieces(name),
            whole => whole,
        }
    }

    /// The offset of the first of two words that `##` could paste into a name.
    fn mention_in_pieces(&self, name: &str) -> Option<usize> {
        for (start, end) in (1..name.len()).filter_map(|length| name.split_at_checked(length)) {
            if let Some(offset) = self.mentions(start).next()
                && self.mentions(end).next().is_some()
            {
                return Some(offset);
            }
        }
        None
    }

    /// Whether the file defines a function of this name itself, as another program in the same folder may.
    fn defines(&self, name: &str) -> bool {
        self.mentions(name).any(|offset| {
            let rest = self.text[offset + name.len()..].trim_start();
            rest.starts_with('(') && rest.find([';', '{']).is_some_and(|end| rest[end..].starts_with('{'))
        })
    }
}

impl Neighbours {
    /// The first mention of `name` in each file where it may refer to the definition in the file `defined_in`. A C++ file
    /// cannot link to code in a Python string, so if it has the same name, it means something else.
    pub fn users<'a>(
        &'a self,
        name: &'a str,
        defined_in: &'a str,
        linkage: Linkage,
    ) -> impl Iterator<Item = Location> + 'a {
        let around = LazyCell::new(move || self.around(file_name(defined_in)));
        self.0.iter().filter_map(move |file| {
            let offset = file.first_mention(name, linkage)?;
            let may_link_to_it = linkage == Linkage::Linked && !file.defines(name) && !is_script(defined_in);
            if !may_link_to_it && !around.contains(file) {
                return None;
            }
            Some(Location { file: file.path.clone(), line: file.text[..offset].matches('\n').count() as u32 + 1 })
        })
    }

    /// How many `#include` lines of the project name a file with the same file name as `path`.
    pub fn times_included(&self, path: &str) -> usize {
        let name = file_name(path);
        self.0.iter().flat_map(Neighbour::includes).filter(|included| file_name(included) == name).count()
    }

    /// Finds out which files are compiled together with the file named `wanted`.
    fn around<'a>(&'a self, wanted: &'a str) -> FilesAround<'a> {
        let (mut includers, mut headers) = (IncludeEdges::default(), IncludeEdges::default());
        for file in &self.0 {
            for included in file.includes().map(file_name) {
                includers.entry(included).or_default().push(file_name(&file.path));
                headers.entry(file_name(&file.path)).or_default().push(included);
            }
        }
        let mut holders = reachable(&includers, vec![wanted]);
        holders.insert(wanted);
        FilesAround { headers: reachable(&headers, holders.iter().copied().collect()), holders }
    }
}

/// For a file name, the names at the other end of its `#include` lines.
type IncludeEdges<'a> = FxHashMap<&'a str, Vec<&'a str>>;

/// The names that one or more edges lead to from those in `waiting`.
fn reachable<'a>(edges: &IncludeEdges<'a>, mut waiting: Vec<&'a str>) -> FxHashSet<&'a str> {
    let mut found = FxHashSet::default();
    while let Some(name) = waiting.pop() {
        waiting.extend(edges.get(name).into_iter().flatten().filter(|next| found.insert(**next)));
    }
    found
}

/// The names of the files that share a translation unit with one file.
struct FilesAround<'a> {
    /// That file, and those that include it, directly or through others.
    holders: FxHashSet<&'a str>,
    /// All that the holders include.
    headers: FxHashSet<&'a str>,
}

impl FilesAround<'_> {
    fn contains(&self, file: &Neighbour) -> bool {
        file.includes().any(|included| self.holders.contains(file_name(included)))
            || self.headers.contains(file_name(&file.path))
    }
}
