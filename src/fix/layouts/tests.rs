//! Checks that each layout is a one-to-one map, and that the printed formula is the one whose wavefronts the search
//! counts.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::cuda::index::IndexExpression;
use crate::profile::LANES;

/// The number of rows in each array that is tested.
const ROWS: u32 = 12;

/// The new offset of the byte at `offset`.
fn place(layout: Layout, offset: u32) -> u32 {
    layout.formula(1).evaluate(&[offset; LANES])[0]
}

/// Layouts of every kind that moves all bytes. Unpadding drops some, and has a test of its own.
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
        (unit(), 1..4_u32, unit(), 1..4_u32).prop_map(|(old_chunk, old_bits, chunk_bytes, bits)| Layout::Reswizzle {
            old: RowSwizzle { row_bytes: 256, chunk_bytes: old_chunk, bits: old_bits },
            new: RowSwizzle { row_bytes: 128, chunk_bytes, bits },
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
    for (width, pad_bytes, chunk_bytes, bits, rows_per_key) in [
        (128, 16, 16, 3, 1),
        (64, 16, 16, 2, 2),
        (96, 32, 16, 1, 1),
        (256, 16, 16, 0, 1),
        (64, 4, 4, 4, 1),
        (64, 4, 8, 3, 2),
    ] {
        let layout = Layout::Unpad { row_bytes: width + pad_bytes, pad_bytes, chunk_bytes, bits, rows_per_key };
        let used = (0..ROWS * layout.row_bytes()).filter(|offset| offset % layout.row_bytes() < width);
        let places: BTreeSet<_> = used.clone().map(|offset| place(layout, offset)).collect();
        assert!(places.into_iter().eq(0..ROWS * width), "{layout:?}");
        let whole = layout.whole_bytes();
        assert_eq!(whole, pad_bytes.min(16), "{layout:?}");
        for start in used.filter(|offset| offset % whole == 0) {
            let (first, last) = (place(layout, start), place(layout, start + whole - 1));
            assert_eq!((first % whole, last - first), (0, whole - 1), "{layout:?}");
        }
    }
}

#[test]
fn formulas_read_as_people_write_them() {
    let swizzle = |chunk_bytes, bits, key| Layout::Swizzle { row_bytes: 128, chunk_bytes, bits, key };
    for (layout, text) in [
        // The formulas count 4-byte elements, so a row of 128 bytes is 32 elements and its number is `i >> 5`.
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
