//! Keeps the taint of lanes that wrote a register apart from the taint of the lanes that did not.
//!
//! A value has one taint for all its lanes. When only some lanes overwrite a register, the others often keep something
//! stale, such as loaded data. If just the writing lanes read the register again, `registers` uses this record to blame
//! only what they wrote.

use super::taint::Taint;
use super::value::Imprecision;
use crate::gpu::banks::LaneMask;

/// Some lanes of a register, and the taint of what they hold.
#[derive(Clone, Copy, Default)]
struct PartialWrite {
    lanes: LaneMask,
    taint: Taint,
}

/// The recent writes to one register or predicate.
#[derive(Clone, Copy, Default)]
pub struct PartialWrites {
    latest: PartialWrite,
    /// An earlier write whose lanes include those of the latest, as when a guarded write follows a write inside a
    /// branch. Its taint covers both. If there is no such write, this equals `latest`.
    enclosing: PartialWrite,
}

impl PartialWrites {
    /// Records that `lanes` were overwritten with a value of this taint.
    pub fn add(&mut self, lanes: LaneMask, taint: Taint) {
        self.latest = PartialWrite { lanes, taint };
        let is_within = lanes != self.enclosing.lanes && lanes & !self.enclosing.lanes == 0;
        self.enclosing = if is_within {
            PartialWrite { taint: self.enclosing.taint | taint, ..self.enclosing }
        } else {
            self.latest
        };
    }

    /// Narrows the register's imprecision to the lanes of `mask`. If one write covers them all, its taint is used.
    pub fn narrow(&self, imprecision: Imprecision, mask: LaneMask) -> Imprecision {
        match [&self.latest, &self.enclosing].into_iter().find(|write| mask & !write.lanes == 0) {
            Some(write) => Imprecision { taint: write.taint, ..imprecision }.within(mask),
            None => imprecision.within(mask),
        }
    }
}
