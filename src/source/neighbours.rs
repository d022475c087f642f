//! The other source files of a project, which may use what a patch would change.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::text::is_identifier_character;
use crate::profile::{Location, file_name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    /// Only a file that includes its definition can use it.
    Included,
    /// A prototype is enough.
    Linked,
}

#[derive(Debug)]
pub struct Neighbour {
    /// The one that the compiler knew it by, if that is known.
    pub path: Arc<str>,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Neighbours(pub Vec<Neighbour>);

impl Neighbour {
    /// What follows each `#include`.
    pub fn includes(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter_map(|line| {
            let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
            rest.split(['"', '<', '>']).nth(1)
        })
    }

    fn mentions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> + 'a {
        let is_whole = move |&at: &usize| {
            !self.text[..at].ends_with(is_identifier_character)
                && !self.text[at + name.len()..].starts_with(is_identifier_character)
        };
        self.text.match_indices(name).map(|(at, _)| at).filter(is_whole)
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
        let mentioning = self.0.iter().filter_map(move |each| Some((each, each.mentions(name).next()?)));
        let means_it = move |&(each, _): &(&Neighbour, usize)| {
            linkage == Linkage::Linked && !each.defines(name) || self.reaches(each, file_name(defined_in))
        };
        mentioning.filter(means_it).map(|(each, at)| Location {
            file: each.path.clone(),
            line: each.text[..at].matches('\n').count() as u32 + 1,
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
