//! What the lanes of a register depend on where some were written apart from the rest. The rest often
//! hold something stale, whose origins must not be blamed.

use super::taint::Origins;
use super::value::Doubt;
use crate::gpu::banks::Mask;

#[derive(Clone, Copy, Default)]
struct Part {
    lanes: Mask,
    origins: Origins,
}

#[derive(Clone, Copy, Default)]
pub struct Written {
    latest: Part,
    /// The lanes of an earlier write that the latest lies within, as a guarded one does in a branch.
    around: Part,
}

impl Written {
    pub fn add(&mut self, lanes: Mask, origins: Origins) {
        self.latest = Part { lanes, origins };
        let is_within = lanes != self.around.lanes && lanes & !self.around.lanes == 0;
        self.around =
            if is_within { Part { origins: self.around.origins | origins, ..self.around } } else { self.latest };
    }

    /// The register's doubt in the lanes of `mask`.
    pub fn narrow(&self, doubt: Doubt, mask: Mask) -> Doubt {
        match [&self.latest, &self.around].into_iter().find(|part| mask & !part.lanes == 0) {
            Some(part) => Doubt { origins: part.origins, ..doubt }.within(mask),
            None => doubt.within(mask),
        }
    }
}
