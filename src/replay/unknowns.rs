//! Gives each unknown argument word an origin of its own, as the code comes to read it.

use std::cell::RefCell;

use super::value::Origins;
use crate::kernel::ArgumentWord;

/// All runs of one kernel share it, so that their origins can be compared.
#[derive(Default)]
pub struct Unknowns(RefCell<Vec<ArgumentWord>>);

impl Unknowns {
    pub fn origin(&self, word: ArgumentWord) -> Origins {
        let mut words = self.0.borrow_mut();
        let slot = words.iter().position(|&known| known == word).unwrap_or(words.len());
        if slot == words.len() && slot < Origins::ARGUMENT_SLOTS {
            words.push(word);
        }
        Origins::argument(slot)
    }

    /// Sorted.
    pub fn words(&self, origins: Origins) -> Vec<ArgumentWord> {
        let all = self.0.borrow();
        let mut words: Vec<_> = origins.argument_slots().map(|slot| all[slot]).collect();
        words.sort_unstable();
        words
    }
}
