//! Gives each unknown 32-bit word of the kernel's arguments its own bit of [`Taint`].
//!
//! There are fewer bits than a kernel may have words, so `environment` asks for one only when the code first reads a
//! word. `replayer` translates the bits back into words for its callers.

use std::cell::RefCell;

use super::taint::Taint;
use crate::replay::kernel::ArgumentWord;

/// The most words of `__constant__` memory that get a bit, so that a large table there, such as a filter's
/// coefficients, leaves bits for the parameters. Further words count as loaded data.
const MAX_CONSTANTS: usize = 24;

/// The word that each bit stands for. All runs of one kernel share it, so that their taints can be compared.
#[derive(Default)]
pub struct ArgumentWords(RefCell<Vec<ArgumentWord>>);

impl ArgumentWords {
    /// The taint of an unknown word. A new word gets the next free bit.
    pub fn taint_of(&self, word: ArgumentWord) -> Taint {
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

    /// The words that `taint` names, in the order in which the code first read them.
    pub fn words(&self, taint: Taint) -> Vec<ArgumentWord> {
        let all = self.0.borrow();
        taint.argument_slots().map(|slot| all[slot]).collect()
    }
}
