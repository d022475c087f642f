//! Transposing exchanges the rows and columns of a matrix, or turns an array of structs into a struct of arrays.
//!
//! ```text
//! float a[128][8]  ->  float a[8][128]      element i moves to i % 8 * 128 + i / 8
//! ```
//!
//! It needs no more memory, and helps when all accesses walk down columns.

use super::Layout;
use super::candidates::CandidateInputs;
use super::edit::{SourceEdit, struct_of_size};
use super::kind::{AdviceBesidePatch, CuteSwizzle, LayoutKind, LayoutSideEffects};
use super::rewriter::Rewriter;
use crate::cuda::Operator::{Add, Divide, Multiply, Remainder};
use crate::fix::arrays::PlacedArray;
use crate::fix::formula::Formula;

/// The implementation of [`Layout::Transpose`].
pub struct TransposeLayout {
    pub row_bytes: u32,
    pub field_bytes: u32,
    pub rows: u32,
}

impl LayoutKind for TransposeLayout {
    fn candidates(inputs: &CandidateInputs<'_>) -> Vec<Layout> {
        let sizes = inputs.sizes;
        if !sizes.is_transposable {
            return Vec::new();
        }
        let mut layouts = Vec::new();
        for &row_bytes in sizes.declared.iter().filter(|&&row| sizes.can_be_row(row)) {
            layouts.push(Layout::Transpose {
                row_bytes,
                field_bytes: sizes.unit,
                rows: sizes.bytes.div_ceil(row_bytes),
            });
        }
        layouts
    }

    fn advice_beside_patch() -> AdviceBesidePatch {
        AdviceBesidePatch::Never
    }

    fn row_bytes(&self) -> u32 {
        self.row_bytes
    }

    fn formula(&self, element_bytes: u32) -> Formula {
        let (row_length, field_length) = (self.row_bytes / element_bytes, self.field_bytes / element_bytes);
        let row = Formula::Index.with_constant(Divide, row_length);
        let column = Formula::Index.with_constant(Remainder, row_length).with_constant(Divide, field_length);
        let new_field = column.with_constant(Multiply, self.rows).with(Add, row);
        if field_length == 1 {
            return new_field;
        }
        let within_field = Formula::Index.with_constant(Remainder, field_length);
        new_field.with_constant(Multiply, field_length).with(Add, within_field)
    }

    fn granule_bytes(&self) -> u32 {
        self.field_bytes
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

    fn source_edit(&self, array: &PlacedArray, index_bytes: u32) -> SourceEdit {
        match struct_of_size(array, self.row_bytes) {
            Some(type_name) => SourceEdit::StructOfArrays { type_name },
            None => SourceEdit::Reorder { order: vec![1, 0], lengths: vec![self.row_bytes / index_bytes, self.rows] },
        }
    }

    fn rewriter<'e>(&self, edit: &'e SourceEdit) -> Rewriter<'e> {
        match edit {
            SourceEdit::StructOfArrays { .. } => Rewriter::StructOfArrays { field_bytes: self.field_bytes },
            SourceEdit::Reorder { order, .. } => Rewriter::Reorder { order },
            _ => Rewriter::None,
        }
    }
}
