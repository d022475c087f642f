//! Defines the layouts that an array can be given, and what each of them costs in wavefronts.
//!
//! A [`Layout`] maps each old byte offset in an array to a new one. All that is specific to one kind of layout is in
//! that kind's file (`pad`, `swizzle`, `reswizzle`, `transpose`, `unpad`, `reorder`), as an implementation of [`LayoutKind`]. The
//! search and `analysis/predict` draw candidates from here and price them, which is to count their wavefronts, with an
//! [`ArrayWorkload`]; `rewrite` writes the chosen one into the source.
//!
//! To add a kind of layout, follow "Add a kind of fix" in `ARCHITECTURE.md`.

mod candidates;
mod edit;
mod kind;
mod pad;
mod pitch_swizzle;
mod placement;
mod reorder;
mod reswizzle;
mod rewriter;
mod row_swizzle;
mod swizzle;
mod swizzle_key;
#[cfg(test)]
mod tests;
mod transpose;
mod unpad;
mod workload;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::candidates::{CandidateInputs, CandidateLayouts};
pub use self::edit::{PitchRounding, SourceEdit, TritonOperation};
use self::kind::LayoutKind;
pub use self::kind::{AdviceBesidePatch, CuteSwizzle, LayoutSideEffects};
pub use self::pad::MATRIX_PITCH_BYTES;
use self::pad::PadLayout;
pub use self::pitch_swizzle::{PitchSwizzle, SwizzledIndex};
pub use self::placement::Placement;
use self::reorder::ReorderLayout;
use self::reswizzle::ReswizzleLayout;
pub use self::rewriter::{IndexMap, IndexMapRoom, Rewriter};
pub use self::row_swizzle::RowSwizzle;
use self::swizzle::SwizzleLayout;
pub use self::swizzle_key::SwizzleKey;
use self::transpose::TransposeLayout;
use self::unpad::UnpadLayout;
pub use self::workload::{ArrayWorkload, LayoutCost, RepeatedRequest};
use super::arrays::PlacedArray;
use super::formula::Formula;
use crate::gpu::request::Request;

/// The most bytes that one lane moves in one access.
pub const WIDEST_ACCESS_BYTES: u32 = 16;

/// A change of layout. Offsets are bytes from the start of the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Layout {
    /// `pad_bytes` are left free after every `row_bytes`.
    Pad { row_bytes: u32, pad_bytes: u32 },
    /// Within each row, chunk `c` moves to `c ^ k`, where `k` has `bits` bits and comes from the row's number.
    Swizzle { row_bytes: u32, chunk_bytes: u32, bits: u32, key: SwizzleKey },
    /// Each field of `field_bytes` becomes an array of its own: a struct of arrays.
    Transpose { row_bytes: u32, field_bytes: u32, rows: u32 },
    /// The last `pad_bytes` of every `row_bytes`, which nothing touches, are dropped. In their place the chunks of a
    /// row are swizzled, by a key of `bits` bits that counts up once every `rows_per_key` rows.
    Unpad { row_bytes: u32, pad_bytes: u32, chunk_bytes: u32, bits: u32, rows_per_key: u32 },
    /// Three dimensions of these `lengths` change places. `order` has, for each new position, the old one.
    Reorder { row_bytes: u32, lengths: [u32; 3], order: [u8; 3] },
    /// The swizzle that the array is declared with gives way to another.
    Reswizzle { old: RowSwizzle, new: RowSwizzle },
}

/// The candidates of one kind of layout for one array. The search picks the best of each kind separately.
pub struct KindCandidates {
    /// The name of the kind's variant of [`Layout`], for the log.
    pub name: &'static str,
    /// The layouts to try, the most natural first.
    pub layouts: Vec<Layout>,
    pub advice_beside_patch: AdviceBesidePatch,
}

/// Ties each variant of [`Layout`] to the struct that implements it. One list makes both the exhaustive `match` and
/// the list of candidates, so a kind cannot exist without being searched.
macro_rules! register_kinds {
    ($($variant:ident { $($field:ident),* } => $kind:ident,)*) => {
        impl Layout {
            /// Calls `ask` with the implementation of this layout's kind.
            fn with_kind<T>(self, ask: impl FnOnce(&dyn LayoutKind) -> T) -> T {
                match self {
                    $(Self::$variant { $($field),* } => ask(&$kind { $($field),* }),)*
                }
            }
        }

        /// The candidates of every kind of layout for one array.
        pub fn candidates_by_kind(inputs: &CandidateInputs<'_>) -> Vec<KindCandidates> {
            vec![$(KindCandidates {
                name: stringify!($variant),
                layouts: $kind::candidates(inputs),
                advice_beside_patch: $kind::advice_beside_patch(),
            }),*]
        }
    };
}

// The kinds are searched in this order, and of two fixes that rank equally the earlier one is listed first.
register_kinds! {
    Unpad { row_bytes, pad_bytes, chunk_bytes, bits, rows_per_key } => UnpadLayout,
    Pad { row_bytes, pad_bytes } => PadLayout,
    Transpose { row_bytes, field_bytes, rows } => TransposeLayout,
    Reorder { row_bytes, lengths, order } => ReorderLayout,
    Swizzle { row_bytes, chunk_bytes, bits, key } => SwizzleLayout,
    Reswizzle { old, new } => ReswizzleLayout,
}

impl Layout {
    /// The length in bytes of the rows into which the layout divides the unchanged array. They need not be its declared
    /// rows.
    pub fn row_bytes(self) -> u32 {
        self.with_kind(|kind| kind.row_bytes())
    }

    /// The formula for the new position of an element of the flat array. [`Self::moves_whole`] must hold.
    pub fn formula(self, element_bytes: u32) -> Formula {
        self.with_kind(|kind| kind.formula(element_bytes))
    }

    /// The size in bytes of the widest access that stays in one piece and aligned.
    pub fn whole_bytes(self) -> u32 {
        let granule_bytes = self.with_kind(|kind| kind.granule_bytes());
        1 << granule_bytes.trailing_zeros().min(WIDEST_ACCESS_BYTES.ilog2())
    }

    /// Whether an element of this size stays in one piece.
    pub fn moves_whole(self, element_bytes: u32) -> bool {
        self.row_bytes().is_multiple_of(element_bytes) && self.whole_bytes().is_multiple_of(element_bytes)
    }

    /// The bytes that an index of this layout counts in `array`: one element if elements move whole, and else 1.
    pub fn index_bytes(self, array: &PlacedArray) -> u32 {
        array.element_bytes().filter(|&bytes| self.moves_whole(bytes)).unwrap_or(1)
    }

    /// The bytes by which an array of `array_bytes` grows.
    pub fn extra_bytes(self, array_bytes: u32) -> u32 {
        self.with_kind(|kind| kind.extra_bytes(array_bytes))
    }

    /// The CuTe swizzle that moves elements of this size in the same way, if there is one.
    pub fn cute(self, element_bytes: u32) -> Option<CuteSwizzle> {
        self.with_kind(|kind| kind.cute(element_bytes))
    }

    /// Whether whatever makes `request` can be told to use this layout.
    pub fn suits(self, request: &Request) -> bool {
        match request {
            Request::Lanes(_) | Request::Copy { .. } => true,
            Request::Descriptor { .. } | Request::Bulk { has_tensor_map: true, .. } => {
                self.with_kind(|kind| kind.is_hardware_mode())
            }
            Request::Bulk { has_tensor_map: false, .. } => false,
        }
    }

    /// Whether wmma can use `array` under this layout.
    pub fn suits_wmma(self, array: &PlacedArray) -> bool {
        self.with_kind(|kind| kind.suits_wmma(array))
    }

    /// The properties of the layout from which cautions follow.
    pub fn side_effects(self) -> LayoutSideEffects {
        self.with_kind(|kind| kind.side_effects())
    }

    /// The layout in the terms of `array`'s declaration, even if its indexes make rows of their own, as `y * WIDTH + x`
    /// does.
    pub fn source_edit(self, array: &PlacedArray) -> SourceEdit {
        self.with_kind(|kind| kind.source_edit(array, self.index_bytes(array)))
    }

    /// The rewriter that writes `edit`, which describes this layout.
    pub fn rewriter(self, edit: &SourceEdit) -> Rewriter<'_> {
        self.with_kind(|kind| kind.rewriter(edit))
    }

    /// The layout, ready to move the addresses of an array that begins at the address `start`.
    pub fn placed_at(self, start: u32) -> Placement {
        Placement::new(start, self.whole_bytes(), self.formula(1))
    }
}
