//! A reswizzle replaces the swizzle that an array has with another. It applies where that swizzle is declared, as in Gluon.
//!
//! ```text
//! column x of row y is at x ^ (y & 3)   ->   at x ^ (y & 31)      element i moves to i ^ (y & 3) ^ (y & 31)
//! ```
//!
//! Neither swizzle moves an element out of its row. So the old key undoes the old swizzle, and the new key follows.

use super::Layout;
use super::candidates::CandidateInputs;
use super::edit::SourceEdit;
use super::kind::{AdviceBesidePatch, CuteSwizzle, LayoutKind, LayoutSideEffects};
use super::rewriter::Rewriter;
use super::row_swizzle::RowSwizzle;
use crate::cuda::Operator;
use crate::fix::arrays::PlacedArray;
use crate::fix::formula::Formula;

/// The implementation of [`Layout::Reswizzle`].
pub struct ReswizzleLayout {
    pub old: RowSwizzle,
    pub new: RowSwizzle,
}

impl LayoutKind for ReswizzleLayout {
    fn candidates(inputs: &CandidateInputs<'_>) -> Vec<Layout> {
        let declared = inputs.array.gluon_layout().and_then(|layout| layout.swizzle.as_ref());
        let old = declared.and_then(|&(swizzle, _)| RowSwizzle::from_gluon(swizzle, inputs.array));
        let Some(old) = old.filter(|old| old.bits > 0) else { return Vec::new() };
        let swizzles = inputs.sizes.swizzles().into_iter().filter_map(RowSwizzle::of);
        swizzles.filter(|new| new.in_gluon(inputs.array).is_some()).map(|new| Layout::Reswizzle { old, new }).collect()
    }

    fn advice_beside_patch() -> AdviceBesidePatch {
        AdviceBesidePatch::Never
    }

    fn row_bytes(&self) -> u32 {
        self.new.row_bytes
    }

    fn formula(&self, element_bytes: u32) -> Formula {
        let unswizzled = Formula::Index.with(Operator::BitXor, self.old.key(element_bytes));
        unswizzled.with(Operator::BitXor, self.new.key(element_bytes))
    }

    fn granule_bytes(&self) -> u32 {
        self.old.chunk_bytes.min(self.new.chunk_bytes)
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
            slows_bypass_copies: false,
            needs_aligned_start: false,
            swizzle_mode_bytes: None,
        }
    }

    fn source_edit(&self, _array: &PlacedArray, _index_bytes: u32) -> SourceEdit {
        SourceEdit::InGluon(Some(self.new))
    }

    fn rewriter<'e>(&self, _edit: &'e SourceEdit) -> Rewriter<'e> {
        Rewriter::None
    }
}
