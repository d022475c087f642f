//! Padding leaves a few bytes free after each row, so that the rows start in different banks.
//!
//! ```text
//! float tile[32][32]  ->  float tile[32][33]      element i moves to i + (i >> 5)
//! ```
//!
//! It usually costs no instructions, but it needs more memory and may misalign vectors.

use super::Layout;
use super::candidates::{CandidateInputs, CandidateLayouts};
use super::edit::{SourceEdit, struct_of_size};
use super::kind::{AdviceBesidePatch, CuteSwizzle, LayoutKind, LayoutSideEffects};
use super::rewriter::{IndexMap, IndexMapRoom, Rewriter};
use crate::cuda::Operator;
use crate::fix::arrays::PlacedArray;
use crate::fix::formula::Formula;

/// The leading dimension of wmma must be a multiple of this many bytes.
pub const MATRIX_PITCH_BYTES: u32 = 16;

/// A padding is tried only up to about this many times the length of its row.
const MAX_PADDING_PER_ROW: u32 = 4;

/// The implementation of [`Layout::Pad`].
pub struct PadLayout {
    pub row_bytes: u32,
    pub pad_bytes: u32,
}

/// Why a length may be that of a row. The best reason comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RowReason {
    /// The source declares rows or structs of this length.
    Declared,
    /// The length is a power of two that spans all banks, or a distance between conflicting lanes.
    Likely,
    /// The length is a distance between lanes that is a power of two and shorter than one pass over all banks. That is
    /// seldom a row, and padding the flat array at longer intervals is cheaper.
    ShortStride,
}

impl CandidateLayouts {
    /// The paddings to try. Those that keep vectors whole come first, then the likelier rows, then those that add less
    /// memory.
    pub fn paddings(&self) -> Vec<Layout> {
        let mut layouts = Vec::new();
        for (row_bytes, reason) in self.rows_to_pad() {
            for pad_bytes in (self.unit..self.bank_cycle).step_by(self.unit as usize) {
                if pad_bytes / MAX_PADDING_PER_ROW <= row_bytes {
                    layouts.push((reason, Layout::Pad { row_bytes, pad_bytes }));
                }
            }
        }
        layouts.sort_by_key(|&(reason, layout)| (self.splits_vectors(layout), reason, layout.extra_bytes(self.bytes)));
        layouts.into_iter().map(|(_, layout)| layout).collect()
    }

    /// Each length in bytes that may be a row, in rising order and with its best reason.
    fn rows_to_pad(&self) -> Vec<(u32, RowReason)> {
        let mut rows: Vec<_> = self.declared.iter().map(|&row| (row, RowReason::Declared)).collect();
        rows.extend(self.powers_of_two(self.bank_cycle).map(|row| (row, RowReason::Likely)));
        for &row in &self.seen {
            let is_short = row < self.bank_cycle && row.is_power_of_two();
            rows.push((row, if is_short { RowReason::ShortStride } else { RowReason::Likely }));
        }
        rows.retain(|&(row, _)| self.can_be_row(row));
        rows.sort_unstable();
        rows.dedup_by_key(|&mut (row, _)| row);
        rows
    }
}

impl LayoutKind for PadLayout {
    fn candidates(inputs: &CandidateInputs<'_>) -> Vec<Layout> {
        inputs.sizes.paddings()
    }

    fn advice_beside_patch() -> AdviceBesidePatch {
        AdviceBesidePatch::IfOnlyRoomIsLacking
    }

    fn row_bytes(&self) -> u32 {
        self.row_bytes
    }

    fn formula(&self, element_bytes: u32) -> Formula {
        let row_number = Formula::row_number(self.row_bytes / element_bytes);
        let padding_before = row_number.with_constant(Operator::Multiply, self.pad_bytes / element_bytes);
        Formula::Index.with(Operator::Add, padding_before)
    }

    fn granule_bytes(&self) -> u32 {
        // This is the largest power of two that divides both the row and the padding.
        let both = self.row_bytes | self.pad_bytes;
        both & both.wrapping_neg()
    }

    fn extra_bytes(&self, array_bytes: u32) -> u32 {
        array_bytes.div_ceil(self.row_bytes).saturating_mul(self.pad_bytes)
    }

    fn cute(&self, _element_bytes: u32) -> Option<CuteSwizzle> {
        None
    }

    fn is_hardware_mode(&self) -> bool {
        false
    }

    fn suits_wmma(&self, array: &PlacedArray) -> bool {
        self.pad_bytes.is_multiple_of(MATRIX_PITCH_BYTES)
            && array.row_bytes().is_none_or(|declared| declared == self.row_bytes)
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
        let Self { row_bytes, pad_bytes } = *self;
        if let Some(type_name) = struct_of_size(array, row_bytes) {
            return SourceEdit::PadStruct { type_name, pad_bytes, bytes: row_bytes + pad_bytes };
        }
        if array.element_bytes() == Some(index_bytes)
            && array.row_bytes() == Some(row_bytes)
            && let Some((_, outer)) = array.dimensions().split_last()
        {
            let padded_row = row_bytes / index_bytes + pad_bytes / index_bytes;
            return SourceEdit::PadDimension { pad_bytes, dimensions: [outer, &[Some(padded_row)]].concat() };
        }
        let padded_bytes = array.bytes().saturating_add(self.extra_bytes(array.bytes()));
        SourceEdit::PadFlat { row_bytes, pad_bytes, length: padded_bytes.div_ceil(index_bytes) }
    }

    fn rewriter<'e>(&self, edit: &'e SourceEdit) -> Rewriter<'e> {
        let Self { row_bytes, pad_bytes } = *self;
        match edit {
            SourceEdit::PadStruct { pad_bytes, .. } => Rewriter::PadElements { pad_bytes: *pad_bytes },
            SourceEdit::PadDimension { pad_bytes, .. } => Rewriter::PadDimension { pad_bytes: *pad_bytes },
            // The search makes these two in place of another edit when it finds a pitch.
            SourceEdit::PadPitch { before, after, .. } => Rewriter::PadPitch { pad_elements: after - before },
            SourceEdit::RoundPitch(_) => Rewriter::PadRunTimePitch,
            SourceEdit::PadFlat { .. } => Rewriter::MapIndexes(IndexMap {
                run_bytes: row_bytes,
                period_bytes: row_bytes,
                room: IndexMapRoom::Padding { row_bytes, pad_bytes },
            }),
            _ => Rewriter::None,
        }
    }
}
