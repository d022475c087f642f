//! Gives each unknown argument word an origin of its own, as the code comes to read it.

use std::cell::RefCell;

use super::taint::Taint;
use crate::replay::kernel::ArgumentWord;

/// A table of weights in `__constant__` memory must leave room for the parameters.
const MAX_CONSTANTS: usize = 24;

/// All runs of one kernel share it, so that their origins can be compared.
#[derive(Default)]
pub struct ArgumentWords(RefCell<Vec<ArgumentWord>>);

impl ArgumentWords {
    pub fn origin(&self, word: ArgumentWord) -> Taint {
        let mut words = self.0.borrow_mut();
        if let Some(slot) = words.iter().position(|&known| known == word) {
            return Taint::argument(slot);
        }
        let is_constant = |word: &ArgumentWord| matches!(word, ArgumentWord::Constant(_));
        if is_constant(&word) && words.iter().filter(|known| is_constant(known)).count() >= MAX_CONSTANTS {
            return Taint::WARP_DATA;
        }
        let slot = words.len();
        if slot < Taint::ARGUMENT_SLOTS {
            words.push(word);
        }
        Taint::argument(slot)
    }

    pub fn words(&self, taint: Taint) -> Vec<ArgumentWord> {
        let all = self.0.borrow();
        taint.argument_slots().map(|slot| all[slot]).collect()
    }
}
