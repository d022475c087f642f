//! Describes a layout as the array's author would: as a longer dimension, a wider pitch or a new index. A *pitch* is
//! the factor of the row's number in a flat index, such as `WIDTH` in `y * WIDTH + x`.
//!
//! One layout can have several descriptions. Each kind of layout chooses a [`SourceEdit`] for an array, `render/fix.rs`
//! has a sentence for each, and the kind's `rewriter` says how it is written into the source.

use super::pitch_swizzle::PitchSwizzle;
use super::row_swizzle::RowSwizzle;
use crate::fix::arrays::PlacedArray;
use crate::fix::formula::Formula;
use crate::profile::{ArgumentName, Location};

/// What to change in the source to give an array a layout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceEdit {
    /// Each element is a struct, which padding makes `bytes` long.
    PadStruct { type_name: String, pad_bytes: u32, bytes: u32 },
    /// The last dimension of the declaration grows. `dimensions` has the new lengths, outermost first.
    PadDimension { pad_bytes: u32, dimensions: Vec<Option<u32>> },
    /// The factor that indexes multiply a row's number by grows from `before` to `after` elements. `pitch` is its
    /// source text.
    PadPitch { pitch: String, before: u32, after: u32 },
    /// The kernel's arguments set the pitch, so it is rounded up at run time.
    RoundPitch(PitchRounding),
    /// Rows shrink to `width` elements, and column `x` of row `y` is XORed with `key`, a formula of `y`.
    DropPadding { pad_bytes: u32, width: u32, key: Option<Formula> },
    /// Every index goes through the padding's formula, and the array grows to `length` elements.
    PadFlat { row_bytes: u32, pad_bytes: u32, length: u32 },
    /// Column `x` of row `y` is XORed with `key`, a formula of `y`.
    SwizzleColumns { key: Formula },
    /// Every index goes through the swizzle's formula.
    SwizzleFlat,
    /// Every index goes through a swizzle that follows the pitch at run time.
    SwizzleByPitch(PitchSwizzle),
    /// An array of structs becomes one array for each field.
    StructOfArrays { type_name: String },
    /// The dimensions change places. `order` has, for each new position, the old one, and `lengths` the new lengths.
    Reorder { order: Vec<usize>, lengths: Vec<u32> },
    /// Triton chooses the layout itself, so only the operation on this line can change.
    InTriton(TritonOperation, Location),
    /// The layout that a Gluon array is declared with gets this swizzle. Without one, Gluon cannot express what helps.
    InGluon(Option<RowSwizzle>),
}

impl SourceEdit {
    /// Whether the edit sends indexes through a formula, so that every access pays for it with arithmetic.
    pub fn is_index_map(&self) -> bool {
        match self {
            Self::PadFlat { .. } | Self::SwizzleColumns { .. } | Self::SwizzleFlat | Self::SwizzleByPitch(_) => true,
            Self::DropPadding { key, .. } => key.is_some(),
            Self::PadStruct { .. }
            | Self::PadDimension { .. }
            | Self::PadPitch { .. }
            | Self::RoundPitch(_)
            | Self::StructOfArrays { .. }
            | Self::Reorder { .. }
            | Self::InTriton(..)
            | Self::InGluon(_) => false,
        }
    }
}

/// The name of the array's element type, if that is a struct of exactly `bytes`.
pub(super) fn struct_of_size(array: &PlacedArray, bytes: u32) -> Option<String> {
    if array.element_bytes() == Some(bytes) { array.struct_name().map(str::to_owned) } else { None }
}

/// A rule that pads any pitch: it raises the pitch to the next number that equals `after` modulo `modulus`. For
/// example, a `modulus` of 2 and an odd `after` give `pitch | 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PitchRounding {
    /// The size of the elements that `before`, `after` and `modulus` count.
    pub element_bytes: u32,
    /// The pitch in the profiled launch.
    pub before: u32,
    /// What the rule makes of `before`.
    pub after: u32,
    /// Pitches that differ by this power of two are about equally good.
    pub modulus: u32,
    /// The kernel argument whose value is `before`, if exactly one has that value.
    pub argument: Option<ArgumentName>,
}

impl PitchRounding {
    /// The rule as a C expression of `pitch`, which must need no brackets.
    pub fn to_c(self, pitch: &str) -> String {
        match (self.after % self.modulus, self.modulus) {
            (1, 2) => format!("{pitch} | 1"),
            (remainder, modulus) => format!("{pitch} + (({remainder} - {pitch}) & {})", modulus - 1),
        }
    }
}

/// The operation for which Triton's compiler moves data through shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TritonOperation {
    /// A `tl.dot`, of which an operand may be transposed first.
    Dot {
        is_transposed: bool,
    },
    Transpose,
    /// A reduction, a scan or a sort.
    Reduction,
    /// A load or a store whose threads hold other elements than they do in the computation.
    Conversion,
    /// The text of the line is missing, so it may also be an array of Gluon's.
    Unknown,
}
