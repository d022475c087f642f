//! A layout in the terms of the array's author: a dimension, a pitch, an index.

use super::array::PlacedArray;
use super::dialect::TritonOperation;
use super::formula::Formula;
use super::layout::{Layout, SwizzleKey, unpadded_key};
use crate::gpu::banks::WAVEFRONT_BYTES;
use crate::profile::{ArgumentName, Location};

/// What to change in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceEdit {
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
    RoundPitch(PitchRounding),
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
    SwizzleByPitch(PitchSwizzle),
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
pub struct PitchRounding {
    pub element_bytes: u32,
    pub before: u32,
    pub after: u32,
    /// A power of two.
    pub modulus: u32,
    /// One whose value is the pitch.
    pub argument: Option<ArgumentName>,
}

impl PitchRounding {
    /// `pitch` needs no brackets.
    pub fn to_c(self, pitch: &str) -> String {
        match (self.after % self.modulus, self.modulus) {
            (1, 2) => format!("{pitch} | 1"),
            (remainder, modulus) => format!("{pitch} + (({remainder} - {pitch}) & {})", modulus - 1),
        }
    }
}

/// An XOR within aligned groups of g elements, where g is the largest power of two that divides the pitch at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PitchSwizzle {
    /// The pitch as it is written.
    pub text: String,
    /// Its value in the profiled launch, in elements.
    pub pitch: u32,
    pub element_bytes: u32,
    /// So many bytes stay together.
    pub chunk_bytes: u32,
    pub index: SwizzledIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwizzledIndex {
    /// The column alone, which must be proved to stay in its row.
    Column,
    Whole,
}

impl PitchSwizzle {
    /// The elements in one row of the banks.
    pub fn largest_group(&self) -> u32 {
        WAVEFRONT_BYTES / self.element_bytes
    }

    /// What it is for the profiled pitch. None if it moves nothing there.
    pub fn layout(&self) -> Option<Layout> {
        let pitch_bytes = self.pitch.checked_mul(self.element_bytes)?;
        let aligned_bytes = 1_u32.checked_shl(pitch_bytes.trailing_zeros())?;
        let group_bytes = aligned_bytes.min(WAVEFRONT_BYTES);
        let row_bytes = match self.index {
            SwizzledIndex::Column => pitch_bytes.checked_mul(WAVEFRONT_BYTES / group_bytes)?,
            SwizzledIndex::Whole => aligned_bytes.max(WAVEFRONT_BYTES),
        };
        let has_chunks = self.element_bytes.is_power_of_two() && self.chunk_bytes.is_power_of_two();
        (has_chunks && group_bytes > self.chunk_bytes).then(|| Layout::Swizzle {
            row_bytes,
            chunk_bytes: self.chunk_bytes,
            bits: (group_bytes / self.chunk_bytes).ilog2(),
            key: SwizzleKey::Low,
        })
    }

    /// The new place of `index`, which is the column in `row` or else the whole index. `group` holds g.
    pub fn to_c(&self, row: &str, index: &str, pitch: &str, group: &str) -> String {
        let shift = self.largest_group().ilog2();
        let key = match self.index {
            SwizzledIndex::Column => format!("({row} * {group} >> {shift})"),
            SwizzledIndex::Whole => format!("({index} >> max({shift}, __ffs({pitch}) - 1))"),
        };
        match self.chunk_bytes / self.element_bytes {
            1 => format!("{index} ^ ({key} & ({group} - 1))"),
            chunk => format!("{index} ^ (({key} * {chunk}) & ({group} - 1))"),
        }
    }
}

impl SourceEdit {
    /// Whether every access pays for it with arithmetic.
    pub fn is_index_map(&self) -> bool {
        matches!(
            self,
            Self::PadFlat { .. }
                | Self::SwizzleColumns { .. }
                | Self::SwizzleFlat
                | Self::SwizzleByPitch(_)
                | Self::DropPadding { key: Some(_), .. }
        )
    }
    /// For a layout that no argument shapes.
    pub fn choose(array: &PlacedArray, layout: Layout) -> Self {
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
                        key == SwizzleKey::Low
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
pub fn index_bytes(array: &PlacedArray, layout: Layout) -> u32 {
    array.element_bytes().filter(|&bytes| layout.moves_whole(bytes)).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::cuda::index::IndexExpression;
    use crate::profile::LANES;

    /// The new place of each of `length` elements, by the C of a patch that runs with this pitch.
    fn places(swizzle: &PitchSwizzle, pitch: i64, length: i64) -> Vec<i64> {
        let sizes = pitch | length | i64::from(swizzle.largest_group());
        let text = swizzle.to_c("row", "i", "p", "g").replace("__ffs(p)", &(pitch.trailing_zeros() + 1).to_string());
        let formula: IndexExpression = text.parse().unwrap();
        let place = |element: i64| {
            let start = if swizzle.index == SwizzledIndex::Column { element - element % pitch } else { 0 };
            let values = [("row", element / pitch), ("i", element - start), ("g", sizes & -sizes)];
            start
                + formula
                    .evaluate(&|name| values.iter().find(|(own, _)| *own == name).map(|&(_, value)| value))
                    .unwrap()
        };
        (0..length).map(place).collect()
    }

    fn swizzles() -> impl Strategy<Value = PitchSwizzle> {
        let index = prop::sample::select(vec![SwizzledIndex::Column, SwizzledIndex::Whole]);
        (1..6_u32, 0..7_u32, 0..4_u32, 2..5_u32, index).prop_map(|(odd, twos, element, chunk, index)| PitchSwizzle {
            text: String::new(),
            pitch: odd << twos,
            element_bytes: 1 << element,
            chunk_bytes: 1 << chunk.max(element),
            index,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_pitch_swizzle_permutes_any_array_and_keeps_its_vectors_whole(swizzle in swizzles(), rows in 1..12_i64, more in 0..3_i64) {
            let length = rows * i64::from(swizzle.pitch) + more * 8;
            let mut places = places(&swizzle, swizzle.pitch.into(), length);
            let chunk = i64::from(swizzle.chunk_bytes / swizzle.element_bytes);
            for (element, place) in (0..).zip(&places) {
                prop_assert_eq!(place - element % chunk, places[(element - element % chunk) as usize]);
                prop_assert_eq!(place % chunk, element % chunk);
            }
            places.sort_unstable();
            prop_assert!(places.into_iter().eq(0..length));
        }

        #[test]
        fn a_pitch_swizzle_gives_the_places_that_were_priced(swizzle in swizzles()) {
            let Some(layout) = swizzle.layout() else { return Ok(()) };
            let priced = layout.formula(swizzle.element_bytes);
            for (element, place) in (0..).zip(places(&swizzle, swizzle.pitch.into(), 8 * i64::from(swizzle.pitch))) {
                prop_assert_eq!(place, i64::from(priced.evaluate(&[element; LANES])[0]));
            }
        }
    }
}
