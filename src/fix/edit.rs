//! A layout in the terms of the array's author: a dimension, a pitch, an index.

use super::array::Array;
use super::dialect::TritonOperation;
use super::formula::Formula;
use super::layout::{Key, Layout, unpadded_key};
use crate::profile::{ArgumentName, Location};

/// What to change in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Each element is a struct, which grows to `bytes`.
    PadStruct {
        type_name: String,
        pad_bytes: u32,
        bytes: u32,
    },
    /// The last dimension of the declaration grows. These are the new ones, outermost first.
    PadDimension {
        pad_bytes: u32,
        dimensions: Vec<Option<u32>>,
    },
    /// Indexes multiply a row's number by `pitch`, as it is written. The other two count elements.
    PadPitch {
        pitch: String,
        before: u32,
        after: u32,
    },
    /// Arguments set the pitch, so it is rounded up.
    RoundPitch(Rounding),
    /// Rows shrink to `width` elements, and column `x` of row `y` is XORed with `key`, a formula of `y`.
    DropPadding {
        pad_bytes: u32,
        width: u32,
        key: Option<Formula>,
    },
    /// Every index goes through the layout's formula, and the array grows to `length` elements.
    PadFlat {
        row_bytes: u32,
        pad_bytes: u32,
        length: u32,
    },
    /// Column `x` of row `y` is XORed with `key`, a formula of `y`.
    SwizzleColumns {
        key: Formula,
    },
    /// Every index goes through the layout's formula.
    SwizzleFlat,
    StructOfArrays {
        type_name: String,
    },
    /// `order` has, for each new position, the old one, and `lengths` are the new ones.
    Reorder {
        order: Vec<usize>,
        lengths: Vec<u32>,
    },
    /// Triton chooses the layout, so only its input can change.
    InTriton(TritonOperation, Location),
}

/// A pitch goes up to the next number that leaves the same remainder by `modulus` as `after` does. All count
/// elements of `element_bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rounding {
    pub element_bytes: u32,
    pub before: u32,
    pub after: u32,
    /// A power of two.
    pub modulus: u32,
    /// One whose value is the pitch.
    pub argument: Option<ArgumentName>,
}

impl Rounding {
    /// `pitch` needs no brackets.
    pub fn to_c(self, pitch: &str) -> String {
        match (self.after % self.modulus, self.modulus) {
            (1, 2) => format!("{pitch} | 1"),
            (remainder, modulus) => format!("{pitch} + (({remainder} - {pitch}) & {})", modulus - 1),
        }
    }
}

impl Edit {
    /// Whether every access pays for it with arithmetic.
    pub fn is_index_map(&self) -> bool {
        matches!(
            self,
            Self::PadFlat { .. }
                | Self::SwizzleColumns { .. }
                | Self::SwizzleFlat
                | Self::DropPadding { key: Some(_), .. }
        )
    }
    /// For a layout that no argument shapes.
    pub fn choose(array: &Array, layout: Layout) -> Self {
        let element_bytes = index_bytes(array, layout);
        let row = layout.row_bytes() / element_bytes;
        let is_row_a_struct = array.element_bytes() == Some(layout.row_bytes());
        let struct_name = array.struct_name().filter(|_| is_row_a_struct).map(str::to_owned);
        let counts_elements = array.element_bytes() == Some(element_bytes);
        match layout {
            Layout::Pad { row_bytes, pad_bytes } => {
                let padded_row = row + pad_bytes / element_bytes;
                if let Some(type_name) = struct_name {
                    Self::PadStruct { type_name, pad_bytes, bytes: row_bytes + pad_bytes }
                } else if counts_elements
                    && array.row_bytes() == Some(row_bytes)
                    && let Some((_, outer)) = array.dimensions().split_last()
                {
                    Self::PadDimension { pad_bytes, dimensions: [outer, &[Some(padded_row)]].concat() }
                } else {
                    let bytes = array.bytes().saturating_add(layout.extra_bytes(array.bytes()));
                    Self::PadFlat { row_bytes, pad_bytes, length: bytes.div_ceil(element_bytes) }
                }
            }
            Layout::Swizzle { row_bytes, chunk_bytes, bits, key } => {
                // With more dimensions, the key must start anew with each of the outer ones.
                let starts_anew = |declared: u32| match array.dimensions() {
                    [_, .., rows, _] => {
                        key == Key::Low
                            && rows.is_some_and(|rows| rows.saturating_mul(declared).is_multiple_of(row_bytes << bits))
                    }
                    _ => true,
                };
                if counts_elements
                    && let Some(declared) = array.row_bytes()
                    && starts_anew(declared)
                    && row_bytes.is_multiple_of(declared)
                    && declared.is_multiple_of(chunk_bytes << bits)
                {
                    Self::SwizzleColumns { key: key.formula(row_bytes / declared, chunk_bytes / element_bytes, bits) }
                } else {
                    Self::SwizzleFlat
                }
            }
            Layout::Unpad { row_bytes, pad_bytes, bits } => {
                let width_bytes = row_bytes - pad_bytes;
                let key = (bits > 0).then(|| unpadded_key(1, width_bytes, element_bytes, bits));
                Self::DropPadding { pad_bytes, width: width_bytes / element_bytes, key }
            }
            Layout::Transpose { rows, .. } => match struct_name {
                Some(type_name) => Self::StructOfArrays { type_name },
                None => Self::Reorder { order: vec![1, 0], lengths: vec![row, rows] },
            },
            Layout::Reorder { lengths, order, .. } => {
                let order = order.map(usize::from);
                Self::Reorder { order: order.to_vec(), lengths: order.map(|axis| lengths[axis]).to_vec() }
            }
        }
    }
}

/// The size of what a fix's index counts: elements where the layout moves whole ones, and else bytes.
pub fn index_bytes(array: &Array, layout: Layout) -> u32 {
    array.element_bytes().filter(|&bytes| layout.moves_whole(bytes)).unwrap_or(1)
}
