//! Converts between the elements that a question counts and the bytes that the banks hold. An element may be narrower
//! than a byte, as fp4 is.

use std::fmt;

use crate::fix::Layout;

/// The size of an array's element: a power of two from 1 to 128 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementSize {
    bits: u32,
}

impl ElementSize {
    pub const BYTE: Self = Self { bits: 8 };
    pub const HALF: Self = Self { bits: 16 };
    pub const FLOAT: Self = Self { bits: 32 };

    /// Returns `None` for a size that no instruction moves.
    pub fn from_bits(bits: u32) -> Option<Self> {
        (bits.is_power_of_two() && bits <= 128).then_some(Self { bits })
    }

    pub fn bits(self) -> u32 {
        self.bits
    }

    /// The bytes of the narrowest access that moves an element.
    pub fn access_bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }

    /// The number of elements that `bytes` hold.
    pub(super) fn elements_in(self, bytes: u32) -> u32 {
        bytes.saturating_mul(8) / self.bits
    }

    /// The bytes that `elements` take, if that is a whole number.
    pub(super) fn bytes_of(self, elements: u32) -> Option<u32> {
        let bits = elements.checked_mul(self.bits)?;
        bits.is_multiple_of(8).then_some(bits / 8)
    }

    /// `layout` with its lengths counted in elements, so that its formula for one-byte elements moves these. Only the
    /// kinds of layout that `predict` proposes are converted.
    pub(super) fn count_in_elements(self, mut layout: Layout) -> Layout {
        let lengths = match &mut layout {
            Layout::Pad { row_bytes, pad_bytes } => vec![row_bytes, pad_bytes],
            Layout::Swizzle { row_bytes, chunk_bytes, .. } => vec![row_bytes, chunk_bytes],
            Layout::Unpad { row_bytes, pad_bytes, chunk_bytes, .. } => vec![row_bytes, pad_bytes, chunk_bytes],
            Layout::Transpose { .. } | Layout::Reorder { .. } | Layout::Reswizzle { .. } => Vec::new(),
        };
        for length in lengths {
            *length = self.elements_in(*length);
        }
        layout
    }
}

/// Writes the size as an adjective: `4-byte` or `4-bit`.
impl fmt::Display for ElementSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.bits < 8 { write!(f, "{}-bit", self.bits) } else { write!(f, "{}-byte", self.bits / 8) }
    }
}
