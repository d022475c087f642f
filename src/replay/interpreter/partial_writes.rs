//! What the lanes of a register depend on where some were written apart from the rest. The rest often
//! hold something stale, whose origins must not be blamed.

use super::taint::Taint;
use super::value::Imprecision;
use crate::gpu::banks::LaneMask;

#[derive(Clone, Copy, Default)]
struct PartialWrite {
    lanes: LaneMask,
    taint: Taint,
}

#[derive(Clone, Copy, Default)]
pub struct PartialWrites {
    latest: PartialWrite,
    /// The lanes of an earlier write that the latest lies within, as a guarded one does in a branch.
    around: PartialWrite,
}

impl PartialWrites {
    pub fn add(&mut self, lanes: LaneMask, taint: Taint) {
        self.latest = PartialWrite { lanes, taint };
        let is_within = lanes != self.around.lanes && lanes & !self.around.lanes == 0;
        self.around =
            if is_within { PartialWrite { taint: self.around.taint | taint, ..self.around } } else { self.latest };
    }

    /// The register's doubt in the lanes of `mask`.
    pub fn narrow(&self, imprecision: Imprecision, mask: LaneMask) -> Imprecision {
        match [&self.latest, &self.around].into_iter().find(|part| mask & !part.lanes == 0) {
            Some(part) => Imprecision { taint: part.taint, ..imprecision }.within(mask),
            None => imprecision.within(mask),
        }
    }
}
