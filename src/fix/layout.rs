//! Other places for the bytes of an array.

use schemars::JsonSchema;
use serde::Serialize;

use super::formula::{Formula, FormulaOperator};
use crate::gpu::banks::{LaneRequest, WAVEFRONT_BYTES};
use crate::gpu::request::Request;
use crate::profile::SharedOp;

/// What a lane of cp.async.cg or ldmatrix moves.
pub const CHUNK_BYTES: u32 = 16;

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
    /// The last `pad_bytes` of every `row_bytes`, which nothing touches, are dropped. In their place the
    /// 16-byte chunks of a row are swizzled, by `bits` bits of its number.
    Unpad { row_bytes: u32, pad_bytes: u32, bits: u32 },
    /// Three dimensions of these `lengths` change places. `order` has, for each new position, the old one.
    Reorder { row_bytes: u32, lengths: [u32; 3], order: [u8; 3] },
}

/// CuTe's `Swizzle<B, M, S>`.
#[derive(Clone, Copy, Debug)]
pub struct CuteSwizzle {
    pub bits: u32,
    pub base: u32,
    pub shift: u32,
}

impl std::fmt::Display for CuteSwizzle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Swizzle<{},{},{}>", self.bits, self.base, self.shift)
    }
}

/// How a swizzle makes its key of a row's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Key")]
pub enum SwizzleKey {
    /// Its low bits, as in the textbook.
    Low,
    /// Its low bits XOR the next ones, for strides that go on doubling.
    Folded,
    /// Its lowest bit in every place, for the butterflies of an FFT or a bitonic sort.
    Repeated,
}

impl SwizzleKey {
    /// What a column is XORed with. The index counts from 0 to `row` within a row, and `chunk` columns stay together.
    pub fn formula(self, row: u32, chunk: u32, bits: u32) -> Formula {
        let (number, mask) = (Formula::row_number(row), (1 << bits) - 1);
        let number = match self {
            Self::Low => number,
            Self::Folded => number.with(FormulaOperator::Xor, Formula::row_number(row << bits)),
            Self::Repeated => {
                return number
                    .with_constant(FormulaOperator::And, 1)
                    .with_constant(FormulaOperator::Multiply, mask * chunk);
            }
        };
        number.with_constant(FormulaOperator::And, mask).with_constant(FormulaOperator::ShiftLeft, chunk.ilog2())
    }
}

/// What a column is XORed with in rows of `width_bytes`, where the index counts from 0 to `row` within a row.
/// Short rows that share a line share a key.
pub fn unpadded_key(row: u32, width_bytes: u32, element_bytes: u32, bits: u32) -> Formula {
    SwizzleKey::Low.formula(row * (WAVEFRONT_BYTES / width_bytes).max(1), CHUNK_BYTES / element_bytes, bits)
}

impl Layout {
    pub fn row_bytes(self) -> u32 {
        let (Self::Pad { row_bytes, .. }
        | Self::Swizzle { row_bytes, .. }
        | Self::Transpose { row_bytes, .. }
        | Self::Unpad { row_bytes, .. }
        | Self::Reorder { row_bytes, .. }) = self;
        row_bytes
    }

    /// Whether an element of this size stays in one piece.
    pub fn moves_whole(self, element_bytes: u32) -> bool {
        self.row_bytes().is_multiple_of(element_bytes) && self.whole_bytes().is_multiple_of(element_bytes)
    }

    /// The new place of an element of the flat array. The layout must move such elements whole.
    pub fn formula(self, element_bytes: u32) -> Formula {
        let row = self.row_bytes() / element_bytes;
        match self {
            Self::Pad { pad_bytes, .. } => {
                let padding =
                    Formula::row_number(row).with_constant(FormulaOperator::Multiply, pad_bytes / element_bytes);
                Formula::Index.with(FormulaOperator::Add, padding)
            }
            Self::Swizzle { chunk_bytes, bits, key, .. } => {
                Formula::Index.with(FormulaOperator::Xor, key.formula(row, chunk_bytes / element_bytes, bits))
            }
            Self::Unpad { pad_bytes, bits, .. } => {
                let width = row - pad_bytes / element_bytes;
                let column = Formula::Index.with_constant(FormulaOperator::Remainder, row);
                let column = match bits {
                    0 => column,
                    _ => {
                        column.with(FormulaOperator::Xor, unpadded_key(row, width * element_bytes, element_bytes, bits))
                    }
                };
                Formula::row_number(row)
                    .with_constant(FormulaOperator::Multiply, width)
                    .with(FormulaOperator::Add, column)
            }
            Self::Reorder { row_bytes, lengths, order } => {
                let cell = row_bytes / lengths[2] / element_bytes;
                let coordinate = |axis: usize| {
                    let stride = lengths[axis + 1..].iter().product::<u32>() * cell;
                    Formula::Index
                        .with_constant(FormulaOperator::Divide, stride)
                        .with_constant(FormulaOperator::Remainder, lengths[axis])
                };
                let [outer, middle, inner] = order.map(usize::from);
                let slot = [middle, inner].into_iter().fold(coordinate(outer), |slot, axis| {
                    slot.with_constant(FormulaOperator::Multiply, lengths[axis])
                        .with(FormulaOperator::Add, coordinate(axis))
                });
                if cell == 1 {
                    return slot;
                }
                slot.with_constant(FormulaOperator::Multiply, cell)
                    .with(FormulaOperator::Add, Formula::Index.with_constant(FormulaOperator::Remainder, cell))
            }
            Self::Transpose { field_bytes, rows, .. } => {
                let field = field_bytes / element_bytes;
                let column = Formula::Index
                    .with_constant(FormulaOperator::Remainder, row)
                    .with_constant(FormulaOperator::Divide, field);
                let slot = column
                    .with_constant(FormulaOperator::Multiply, rows)
                    .with(FormulaOperator::Add, Formula::Index.with_constant(FormulaOperator::Divide, row));
                if field == 1 {
                    return slot;
                }
                let within = Formula::Index.with_constant(FormulaOperator::Remainder, field);
                slot.with_constant(FormulaOperator::Multiply, field).with(FormulaOperator::Add, within)
            }
        }
    }

    /// The same map of elements, if CuTe has one.
    pub fn cute(self, element_bytes: u32) -> Option<CuteSwizzle> {
        let Self::Swizzle { row_bytes, chunk_bytes, bits, key: SwizzleKey::Low } = self else { return None };
        let (base, shift) = ((chunk_bytes / element_bytes).ilog2(), (row_bytes / chunk_bytes).ilog2());
        row_bytes.is_power_of_two().then_some(CuteSwizzle { bits, base, shift })
    }

    /// The widest access that stays whole and aligned.
    pub fn whole_bytes(self) -> u32 {
        let sizes = match self {
            Self::Pad { row_bytes, pad_bytes } => row_bytes | pad_bytes,
            Self::Swizzle { chunk_bytes, .. } => chunk_bytes,
            Self::Transpose { field_bytes, .. } => field_bytes,
            Self::Unpad { .. } => CHUNK_BYTES,
            Self::Reorder { row_bytes, order: [.., 2], .. } => row_bytes,
            Self::Reorder { row_bytes, lengths, .. } => row_bytes / lengths[2],
        };
        1 << sizes.trailing_zeros().min(4)
    }

    /// Whether a request to the array can follow it. Accesses that cannot be split decide the candidates' unit.
    pub fn suits(self, request: &Request) -> bool {
        match request {
            Request::Lanes(_) | Request::Copy { .. } => true,
            // The 32-, 64- and 128-byte swizzle modes of the hardware.
            Request::Descriptor { .. } | Request::Bulk { has_tensor_map: true, .. } => {
                matches!(self, Self::Swizzle { row_bytes: 128, chunk_bytes: 16, bits: 1..=3, key: SwizzleKey::Low })
            }
            Request::Bulk { has_tensor_map: false, .. } => false,
        }
    }

    /// What an array of `bytes` grows by.
    pub fn extra_bytes(self, bytes: u32) -> u32 {
        match self {
            Self::Pad { row_bytes, pad_bytes } => bytes.div_ceil(row_bytes).saturating_mul(pad_bytes),
            Self::Swizzle { chunk_bytes, bits, .. } => bytes.wrapping_neg() % (chunk_bytes << bits),
            Self::Transpose { .. } | Self::Unpad { .. } | Self::Reorder { .. } => 0,
        }
    }

    /// For an array whose first address is `start`.
    pub fn at(self, start: u32) -> Placement {
        Placement { start, whole_bytes: self.whole_bytes(), formula: self.formula(1) }
    }
}

/// A layout, ready to move the addresses of one array.
pub struct Placement {
    start: u32,
    whole_bytes: u32,
    formula: Formula,
}

impl Placement {
    /// The requests that take the place of one: several, if a vector is split.
    pub fn rewrite(&self, op: SharedOp, request: &LaneRequest) -> impl Iterator<Item = (SharedOp, LaneRequest)> {
        let piece = SharedOp { bytes: op.bytes.min(self.whole_bytes), ..op };
        (0..op.bytes).step_by(piece.bytes as usize).map(move |part| {
            let offsets = request.addresses.map(|address| address.saturating_sub(self.start).saturating_add(part));
            let addresses = self.formula.evaluate(&offsets).map(|offset| offset.wrapping_add(self.start));
            (piece, LaneRequest { addresses, ..*request })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::cuda::index::IndexExpression;
    use crate::profile::LANES;

    const ROWS: u32 = 12;

    fn place(layout: Layout, offset: u32) -> u32 {
        layout.formula(1).evaluate(&[offset; LANES])[0]
    }

    fn layouts() -> impl Strategy<Value = Layout> {
        let unit = || prop::sample::select(vec![4_u32, 8, 16]);
        let key = prop::sample::select(vec![SwizzleKey::Low, SwizzleKey::Folded, SwizzleKey::Repeated]);
        prop_oneof![
            (unit(), 1..20_u32, 1..5_u32)
                .prop_map(|(unit, row, pad)| Layout::Pad { row_bytes: row * unit, pad_bytes: pad * unit }),
            (unit(), 1..4_u32, 1..4_u32, key).prop_map(|(chunk_bytes, bits, groups, key)| Layout::Swizzle {
                row_bytes: groups * (chunk_bytes << bits),
                chunk_bytes,
                bits,
                key
            }),
            (unit(), 1..20_u32).prop_map(|(field_bytes, fields)| Layout::Transpose {
                row_bytes: fields * field_bytes,
                field_bytes,
                rows: ROWS
            }),
            (unit(), 1..9_u32, prop::sample::select(vec![[2, 1, 0], [0, 2, 1], [1, 2, 0]])).prop_map(
                |(unit, columns, order)| {
                    Layout::Reorder { row_bytes: unit * columns, lengths: [3, ROWS / 3, columns], order }
                }
            ),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_printed_index_gives_the_places_that_were_priced(layout in layouts(), exponent in 0..3_u32) {
            let element_bytes = 1 << exponent;
            let printed: IndexExpression = layout.formula(element_bytes).to_c("i").parse().unwrap();
            for element in 0..ROWS * layout.row_bytes() / element_bytes {
                let index = printed.evaluate(&|name| (name == "i").then_some(element.into())).unwrap();
                prop_assert_eq!(index * i64::from(element_bytes), i64::from(place(layout, element * element_bytes)));
            }
        }

        #[test]
        fn every_layout_is_one_to_one_and_keeps_vectors_whole_and_aligned(layout in layouts()) {
            let (bytes, whole) = (ROWS * layout.row_bytes(), layout.whole_bytes());
            let places: Vec<_> = (0..bytes).map(|offset| place(layout, offset)).collect();
            prop_assert_eq!(places.iter().collect::<BTreeSet<_>>().len(), places.len());
            for (offset, place) in (0..).zip(places) {
                prop_assert!(place < bytes + layout.extra_bytes(bytes));
                prop_assert_eq!(place % whole, offset % whole);
                prop_assert_eq!(place - offset % whole, self::place(layout, offset - offset % whole));
            }
        }
    }

    #[test]
    fn dropping_the_padding_packs_the_rest() {
        for (width, pad_bytes, bits) in [(128, 16, 3), (64, 16, 2), (96, 32, 1), (256, 16, 0)] {
            let layout = Layout::Unpad { row_bytes: width + pad_bytes, pad_bytes, bits };
            let used = (0..ROWS * layout.row_bytes()).filter(|offset| offset % layout.row_bytes() < width);
            let places: BTreeSet<_> = used.map(|offset| place(layout, offset)).collect();
            assert!(places.into_iter().eq(0..ROWS * width), "{layout:?}");
            for start in (0..ROWS * layout.row_bytes()).step_by(16).filter(|offset| offset % layout.row_bytes() < width)
            {
                assert_eq!(
                    (place(layout, start) % 16, place(layout, start + 15) - place(layout, start)),
                    (0, 15),
                    "{layout:?}"
                );
            }
        }
    }

    #[test]
    fn formulas_read_as_people_write_them() {
        let swizzle = |chunk_bytes, bits, key| Layout::Swizzle { row_bytes: 128, chunk_bytes, bits, key };
        for (layout, text) in [
            (Layout::Pad { row_bytes: 128, pad_bytes: 4 }, "i + (i >> 5)"),
            (Layout::Pad { row_bytes: 96, pad_bytes: 8 }, "i + (i / 24) * 2"),
            (swizzle(16, 3, SwizzleKey::Low), "i ^ (((i >> 5) & 7) << 2)"),
            (swizzle(4, 5, SwizzleKey::Folded), "i ^ (((i >> 5) ^ (i >> 10)) & 31)"),
            (swizzle(4, 4, SwizzleKey::Repeated), "i ^ (((i >> 5) & 1) * 15)"),
            (Layout::Transpose { row_bytes: 32, field_bytes: 8, rows: 128 }, "(i % 8 / 2 * 128 + i / 8) * 2 + i % 2"),
        ] {
            assert_eq!(layout.formula(4).to_c("i"), text);
        }
    }
}
