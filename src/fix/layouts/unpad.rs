//! Unpadding drops the padding that an array already has, and swizzles its rows instead.
//!
//! ```text
//! half a[64][72]  ->  half a[64][64]      column x of row y moves to x ^ ((y & 7) << 3)
//! ```
//!
//! It is tried only for an array that cp.async.cg fills, because that instruction takes more wavefronts when rows do
//! not start at multiples of 128 bytes. No rewriter writes it, so it is always advice.

use std::collections::BTreeSet;

use super::Layout;
use super::candidates::CandidateInputs;
use super::edit::SourceEdit;
use super::kind::{AdviceBesidePatch, CuteSwizzle, LayoutKind, LayoutSideEffects};
use super::rewriter::Rewriter;
use super::swizzle_key::SwizzleKey;
use crate::cuda::Operator;
use crate::fix::arrays::PlacedArray;
use crate::fix::formula::Formula;
use crate::gpu::banks::WAVEFRONT_BYTES;
use crate::gpu::shape::EvenRows;
use crate::profile::AccessKind;

/// The bytes that one lane of cp.async.cg or ldmatrix moves, which must stay together.
const CHUNK_BYTES: u32 = 16;

/// A key of this many bits spreads chunks over all banks, which hold 8 chunks side by side.
const MAX_KEY_BITS: u32 = 3;

/// The implementation of [`Layout::Unpad`].
pub struct UnpadLayout {
    pub row_bytes: u32,
    pub pad_bytes: u32,
    pub bits: u32,
}

impl UnpadLayout {
    /// The length of a row without its padding.
    fn width_bytes(&self) -> u32 {
        self.row_bytes - self.pad_bytes
    }

    /// What a column is XORed with, as a formula of an index that advances by `row` from one row to the next. Returns
    /// `None` if the layout has no swizzle.
    fn key(&self, row: u32, element_bytes: u32) -> Option<Formula> {
        if self.bits == 0 {
            return None;
        }
        // Short rows within the same 128 bytes are in different banks already, so they share a key.
        let rows_per_key = (WAVEFRONT_BYTES / self.width_bytes()).max(1);
        Some(SwizzleKey::Low.formula(row * rows_per_key, CHUNK_BYTES / element_bytes, self.bits))
    }
}

impl LayoutKind for UnpadLayout {
    fn candidates(inputs: &CandidateInputs<'_>) -> Vec<Layout> {
        let CandidateInputs { sizes, workload, .. } = inputs;
        let mut copies = workload.requests.iter().filter(|demand| demand.op.kind == AccessKind::BypassCopy).peekable();
        if copies.peek().is_none() {
            return Vec::new();
        }
        let copied_rows = copies.find_map(|demand| EvenRows::of(demand.request.lanes()?, demand.op.bytes));
        let pitches: BTreeSet<_> = sizes.declared.iter().copied().chain(copied_rows.map(|rows| rows.pitch)).collect();
        let mut layouts = Vec::new();
        for row_bytes in pitches {
            if !sizes.can_be_row(row_bytes) || !row_bytes.is_multiple_of(CHUNK_BYTES) {
                continue;
            }
            let width_bytes = workload.used_bytes_per_row(row_bytes).next_multiple_of(CHUNK_BYTES);
            let has_padding = (1..row_bytes).contains(&width_bytes) && row_bytes - width_bytes < WAVEFRONT_BYTES;
            if has_padding {
                let pad_bytes = row_bytes - width_bytes;
                let fitting_bits = (0..=MAX_KEY_BITS).filter(|&bits| width_bytes.is_multiple_of(CHUNK_BYTES << bits));
                layouts.extend(fitting_bits.map(|bits| Layout::Unpad { row_bytes, pad_bytes, bits }));
            }
        }
        layouts
    }

    fn advice_beside_patch() -> AdviceBesidePatch {
        AdviceBesidePatch::Always
    }

    fn row_bytes(&self) -> u32 {
        self.row_bytes
    }

    fn formula(&self, element_bytes: u32) -> Formula {
        let row_length = self.row_bytes / element_bytes;
        let width = row_length - self.pad_bytes / element_bytes;
        let mut column = Formula::Index.with_constant(Operator::Remainder, row_length);
        if let Some(key) = self.key(row_length, element_bytes) {
            column = column.with(Operator::BitXor, key);
        }
        let row_start = Formula::row_number(row_length).with_constant(Operator::Multiply, width);
        row_start.with(Operator::Add, column)
    }

    fn granule_bytes(&self) -> u32 {
        CHUNK_BYTES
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
            adds_xor: true,
            slows_bypass_copies: false,
            needs_aligned_start: true,
            swizzle_mode_bytes: None,
        }
    }

    fn source_edit(&self, _array: &PlacedArray, index_bytes: u32) -> SourceEdit {
        SourceEdit::DropPadding {
            pad_bytes: self.pad_bytes,
            width: self.width_bytes() / index_bytes,
            key: self.key(1, index_bytes),
        }
    }

    fn rewriter<'e>(&self, _edit: &'e SourceEdit) -> Rewriter<'e> {
        Rewriter::None
    }
}
