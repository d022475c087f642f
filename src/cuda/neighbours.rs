//! The other source files of a project, which may use what a patch would change.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::preprocessor::{includes, is_identifier_character};
use crate::profile::{Location, file_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    /// Only a file that includes its definition can use it.
    Included,
    /// A prototype is enough.
    Linked,
}

#[derive(Clone, Debug)]
pub struct Neighbour {
    /// The one that the compiler knew it by, if that is known.
    pub path: Arc<str>,
    pub text: Arc<str>,
}

#[derive(Clone, Debug, Default)]
pub struct Neighbours(pub Vec<Neighbour>);

impl Neighbour {
    pub fn includes(&self) -> impl Iterator<Item = &str> {
        includes(&self.text)
    }

    /// Where the name stands as a word of its own, outside of comments and `#include` lines.
    pub fn mentions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> + 'a {
        let is_use = move |&at: &usize| {
            let (before, after) = (&self.text[..at], &self.text[at + name.len()..]);
            let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
            !before.ends_with(is_identifier_character)
                && !after.starts_with(is_identifier_character)
                && !line.starts_with("//")
                && includes(line).next().is_none()
        };
        self.text.match_indices(name).map(|(at, _)| at).filter(is_use)
    }

    /// Where it has the first of two words that `##` could paste into the name.
    fn mention_in_pieces(&self, name: &str) -> Option<usize> {
        let mut splits = (1..name.len()).filter_map(|at| name.split_at_checked(at));
        splits.find_map(|(start, end)| self.mentions(start).next().filter(|_| self.mentions(end).next().is_some()))
    }

    /// Whether it has a function of that name itself, as another program in the same folder may.
    fn defines(&self, name: &str) -> bool {
        self.mentions(name).any(|at| {
            let rest = self.text[at + name.len()..].trim_start();
            rest.starts_with('(') && rest.find([';', '{']).is_some_and(|end| rest[end..].starts_with('{'))
        })
    }
}

impl Neighbours {
    /// The first mention of a name in each file that may mean the one in `defined_in`.
    pub fn users<'a>(
        &'a self,
        name: &'a str,
        defined_in: &'a str,
        linkage: Linkage,
    ) -> impl Iterator<Item = Location> + 'a {
        let first_mention = move |each: &Neighbour| match each.mentions(name).next() {
            None if linkage == Linkage::Linked && each.text.contains("##") => each.mention_in_pieces(name),
            whole => whole,
        };
        let mentioning = self.0.iter().filter_map(move |each| Some((each, first_mention(each)?)));
        let means_it = move |&(each, _): &(&Neighbour, usize)| {
            linkage == Linkage::Linked && !each.defines(name) || self.is_compiled_with(each, file_name(defined_in))
        };
        mentioning.filter(means_it).map(|(each, at)| Location {
            file: each.path.clone(),
            line: each.text[..at].matches('\n').count() as u32 + 1,
        })
    }

    /// How many `#include` lines of the project name a file like this one.
    pub fn times_included(&self, path: &str) -> usize {
        let name = file_name(path);
        let mentioning = self.0.iter().filter(|each| each.text.contains(name));
        mentioning.flat_map(Neighbour::includes).filter(|included| file_name(included) == name).count()
    }

    /// Whether it includes a file of that name, or is included by a file that does.
    fn is_compiled_with(&self, file: &Neighbour, wanted: &str) -> bool {
        let name = file_name(&file.path);
        let is_included = self.times_included(name) > 0;
        self.reaches(file, wanted)
            || is_included
                && self.0.iter().any(|other| {
                    self.reaches(other, name) && (file_name(&other.path) == wanted || self.reaches(other, wanted))
                })
    }

    /// Whether it includes a file of that name, itself or through others.
    fn reaches(&self, from: &Neighbour, wanted: &str) -> bool {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![from]);
        while let Some(file) = waiting.pop() {
            for name in file.includes().map(file_name).filter(|&name| seen.insert(name)) {
                waiting.extend(self.0.iter().filter(|each| file_name(&each.path) == name));
            }
        }
        seen.contains(wanted)
    }
}
