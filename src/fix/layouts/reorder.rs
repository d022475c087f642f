//! Reordering puts the three dimensions of an array in another order.
//!
//! ```text
//! float a[4][8][32]  ->  float a[4][32][8]      with the order [0, 2, 1], a[i][j][k] becomes a[i][k][j]
//! ```
//!
//! It needs no more memory. An array with two dimensions is handled by `transpose`.

use super::Layout;
use super::candidates::CandidateInputs;
use super::edit::SourceEdit;
use super::kind::{AdviceBesidePatch, CuteSwizzle, LayoutKind, LayoutSideEffects};
use super::rewriter::Rewriter;
use crate::cuda::Operator::{Add, Divide, Multiply, Remainder};
use crate::fix::arrays::PlacedArray;
use crate::fix::formula::Formula;

/// Every other order of three dimensions. The swaps come before the rotations, because they are the smaller change.
const ORDERS: [[u8; 3]; 5] = [[0, 2, 1], [1, 0, 2], [2, 1, 0], [1, 2, 0], [2, 0, 1]];

/// The implementation of [`Layout::Reorder`].
pub struct ReorderLayout {
    pub row_bytes: u32,
    pub lengths: [u32; 3],
    pub order: [u8; 3],
}

impl ReorderLayout {
    /// The size of a cell, which is what three subscripts select.
    fn cell_bytes(&self) -> u32 {
        self.row_bytes / self.lengths[2]
    }

    /// The old subscript along `axis`, as a formula of a flat index that counts `cell_length` for each cell.
    fn subscript(&self, axis: usize, cell_length: u32) -> Formula {
        let stride = self.lengths[axis + 1..].iter().product::<u32>() * cell_length;
        Formula::Index.with_constant(Divide, stride).with_constant(Remainder, self.lengths[axis])
    }
}

impl LayoutKind for ReorderLayout {
    fn candidates(inputs: &CandidateInputs<'_>) -> Vec<Layout> {
        let unit = inputs.sizes.unit;
        let &[Some(outer), Some(middle), Some(inner)] = inputs.array.dimensions() else { return Vec::new() };
        let lengths = [outer, middle, inner];
        let overflows = lengths.into_iter().try_fold(unit, u32::checked_mul).is_none();
        if inputs.array.element_bytes() != Some(unit) || overflows {
            return Vec::new();
        }
        ORDERS.map(|order| Layout::Reorder { row_bytes: inner * unit, lengths, order }).into()
    }

    fn advice_beside_patch() -> AdviceBesidePatch {
        AdviceBesidePatch::Never
    }

    fn row_bytes(&self) -> u32 {
        self.row_bytes
    }

    fn formula(&self, element_bytes: u32) -> Formula {
        let cell_length = self.cell_bytes() / element_bytes;
        let [outer, middle, inner] = self.order.map(usize::from);
        let mut new_cell = self.subscript(outer, cell_length);
        for axis in [middle, inner] {
            new_cell =
                new_cell.with_constant(Multiply, self.lengths[axis]).with(Add, self.subscript(axis, cell_length));
        }
        if cell_length == 1 {
            return new_cell;
        }
        let within_cell = Formula::Index.with_constant(Remainder, cell_length);
        new_cell.with_constant(Multiply, cell_length).with(Add, within_cell)
    }

    fn granule_bytes(&self) -> u32 {
        // Whole rows stay together if the innermost dimension keeps its place.
        if self.order[2] == 2 { self.row_bytes } else { self.cell_bytes() }
    }

    fn extra_bytes(&self, _array_bytes: u32) -> u32 {
        0
    }

    fn cute(&self, _element_bytes: u32) -> Option<CuteSwizzle> {
        None
    }

    fn is_hardware_mode(&self) -> bool {
        false
    }

    fn suits_wmma(&self, _array: &PlacedArray) -> bool {
        false
    }

    fn side_effects(&self) -> LayoutSideEffects {
        LayoutSideEffects {
            adds_xor: false,
            slows_bypass_copies: true,
            needs_aligned_start: false,
            swizzle_mode_bytes: None,
        }
    }

    fn source_edit(&self, _array: &PlacedArray, _index_bytes: u32) -> SourceEdit {
        let order = self.order.map(usize::from);
        SourceEdit::Reorder { order: order.to_vec(), lengths: order.map(|axis| self.lengths[axis]).to_vec() }
    }

    fn rewriter<'e>(&self, edit: &'e SourceEdit) -> Rewriter<'e> {
        match edit {
            SourceEdit::Reorder { order, .. } => Rewriter::Reorder { order },
            _ => Rewriter::None,
        }
    }
}
