//! A parsed translation unit, and what lies around it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::neighbours::{Linkage, Neighbours};
use super::syntax::Items;
use super::text::{Text, Tokens};
use crate::profile::{Arch, Location, Sources};

pub struct Unit {
    pub text: Text,
    pub items: Items,
    pub sources: Arc<Sources>,
    neighbours: Arc<Neighbours>,
}

impl Unit {
    /// A mention of a name in code that this build leaves out, or in a file that is no part of the unit.
    pub fn mention_out_of_sight(&self, name: &str, defined_in: &str, linkage: Linkage) -> Option<Location> {
        self.text.aside_with(name, |_| true).or_else(|| {
            let mut users = self.neighbours.users(name, defined_in, linkage);
            users.find(|location| !self.sources.0.contains_key(&location.file))
        })
    }

    pub fn location(&self, tokens: Tokens) -> Location {
        self.text.lines(tokens).first
    }
}

/// The sources by their address, which their launches keep alive, then the main file.
type Key = (usize, Arc<str>, Option<Arch>);

/// None for text that is too large.
type Parsed = OnceLock<Option<Arc<Unit>>>;

/// Parses each unit once.
#[derive(Default)]
pub struct Units {
    neighbours: Arc<Neighbours>,
    parsed: Mutex<FxHashMap<Key, Arc<Parsed>>>,
}

impl Units {
    pub fn new(neighbours: Arc<Neighbours>) -> Self {
        Self { neighbours, parsed: Mutex::default() }
    }

    pub fn of(&self, sources: &Arc<Sources>, main: &Arc<str>, arch: Option<Arch>) -> Option<Arc<Unit>> {
        let key = (Arc::as_ptr(sources) as usize, main.clone(), arch);
        let cell = self.parsed.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let parse = || {
            let text = Text::new(sources, main, arch)?;
            Some(Arc::new(Unit {
                items: Items::parse(&text)?,
                text,
                sources: sources.clone(),
                neighbours: self.neighbours.clone(),
            }))
        };
        cell.get_or_init(parse).clone()
    }
}
