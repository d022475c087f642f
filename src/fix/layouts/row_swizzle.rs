//! Holds the plain kind of swizzle that Gluon can declare, and converts between its sizes in bytes and Gluon's parameters.

use schemars::JsonSchema;
use serde::Serialize;

use super::Layout;
use super::swizzle_key::SwizzleKey;
use crate::fix::arrays::PlacedArray;
use crate::fix::formula::Formula;
use crate::python::GluonSwizzle;

/// Within each row, chunk `c` moves to `c ^ k`, where `k` is the low `bits` bits of the row's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct RowSwizzle {
    pub row_bytes: u32,
    pub chunk_bytes: u32,
    pub bits: u32,
}

impl RowSwizzle {
    /// The swizzle that `layout` ends with, if it is of this form.
    pub fn of(layout: Layout) -> Option<Self> {
        match layout {
            Layout::Swizzle { row_bytes, chunk_bytes, bits, key: SwizzleKey::Low } => {
                Some(Self { row_bytes, chunk_bytes, bits })
            }
            Layout::Reswizzle { new, .. } => Some(new),
            _ => None,
        }
    }

    /// The swizzle that Gluon makes of these parameters for `array`. It has no more phases than a row has groups.
    pub(super) fn from_gluon(swizzle: GluonSwizzle, array: &PlacedArray) -> Option<Self> {
        let (row_bytes, chunk_bytes) = (array.row_bytes()?, swizzle.vec.checked_mul(array.element_bytes()?)?);
        let bits = swizzle.max_phase.min(row_bytes / chunk_bytes).checked_ilog2()?;
        Some(Self { row_bytes: row_bytes.checked_mul(swizzle.per_phase)?, chunk_bytes, bits })
    }

    /// The parameters that make Gluon swizzle `array` so, if its rows are known and allow that.
    pub fn in_gluon(self, array: &PlacedArray) -> Option<GluonSwizzle> {
        let (row_bytes, element_bytes) = (array.row_bytes()?, array.element_bytes()?);
        let swizzle = GluonSwizzle {
            vec: Some(self.chunk_bytes / element_bytes).filter(|&vec| vec > 0)?,
            per_phase: self.row_bytes / row_bytes,
            max_phase: 1 << self.bits,
        };
        (Self::from_gluon(swizzle, array) == Some(self)).then_some(swizzle)
    }

    pub(super) fn key(self, element_bytes: u32) -> Formula {
        SwizzleKey::Low.formula(self.row_bytes / element_bytes, self.chunk_bytes / element_bytes, self.bits)
    }
}
