//! This is the manual page and the message of the finding `atomic-contention`, which says that the lanes of an atomic
//! take turns on a word or a bank. `analysis::explain::findings::atomic_contention` decides when it applies.

use crate::analysis::explain::findings::atomic_contention::AtomicContention;
use crate::render::words::places;

pub const MANUAL: &str = "
Lanes of one atomic meet in a bank, or on one word.

A load broadcasts a word to every lane that wants it. An atomic does not: each lane on a word
takes a wavefront of its own, except when all add 1 (`ATOMS.POPC.INC`). Compare-and-swap takes two
wavefronts for each, and atomics on floats and 64-bit integers are loops of it that retry.

Combine the lanes first (`__reduce_add_sync`, `__match_any_sync`), so that one lane updates each
word, or give each lane its own counter and add them up at the end.
";

pub fn message(finding: &AtomicContention) -> String {
    format!(
        "Atomics take turns at {}. Where lanes share a word, combine them first with a warp reduction.",
        places(&finding.places)
    )
}
