//! What the lanes of a register depend on where some were written apart from the rest. The rest often
//! hold something stale, whose origins must not be blamed.

use super::taint::Taint;
use super::value::Imprecision;
use crate::gpu::banks::LaneMask;

#[derive(Clone, Copy, Default)]
struct PartialWrite {
    lanes: LaneMask,
    origins: Taint,
}

#[derive(Clone, Copy, Default)]
pub struct PartialWrites {
    latest: PartialWrite,
    /// The lanes of an earlier write that the latest lies within, as a guarded one does in a branch.
    around: PartialWrite,
}

impl PartialWrites {
    pub fn add(&mut self, lanes: LaneMask, origins: Taint) {
        self.latest = PartialWrite { lanes, origins };
        let is_within = lanes != self.around.lanes && lanes & !self.around.lanes == 0;
        self.around = if is_within {
            PartialWrite { origins: self.around.origins | origins, ..self.around }
        } else {
            self.latest
        };
    }

    /// The register's doubt in the lanes of `mask`.
    pub fn narrow(&self, doubt: Imprecision, mask: LaneMask) -> Imprecision {
        match [&self.latest, &self.around].into_iter().find(|part| mask & !part.lanes == 0) {
            Some(part) => Imprecision { origins: part.origins, ..doubt }.within(mask),
            None => doubt.within(mask),
        }
    }
}
