//! Checks the bank rule against requests that were measured on an H100, and checks its invariants on random ones.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::sass::shared_op;

/// One row of a table of measurements in `tests/data`.
struct MeasuredRequest {
    op: SharedOp,
    request: LaneRequest,
    /// The hardware's wavefronts and conflicts, then the Source page's wavefronts and ideal.
    counts: [Option<u32>; 4],
    /// Whether a copy's source is contiguous and aligned.
    has_contiguous_source: bool,
}

fn measurements(name: &str) -> Vec<MeasuredRequest> {
    let packed = std::fs::read(format!("{}/tests/data/{name}.tsv.zst", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let text = String::from_utf8(zstd::decode_all(&*packed).unwrap()).unwrap();
    text.lines().skip(1).map(parse_row).collect()
}

fn parse_row(line: &str) -> MeasuredRequest {
    let cells: Vec<_> = line.split('\t').collect();
    let op = shared_op(cells[0]).unwrap();
    let contiguous: Vec<_> = (0..32).map(|lane| lane * op.bytes).collect();
    MeasuredRequest {
        op,
        request: LaneRequest {
            addresses: parse_addresses(cells[8]).try_into().unwrap(),
            active: u32::from_str_radix(cells[2], 16).unwrap(),
        },
        counts: [3, 4, 6, 7].map(|column| cells[column].parse().ok()),
        has_contiguous_source: cells.get(9).is_some_and(|cell| parse_addresses(cell) == contiguous),
    }
}

fn parse_addresses(cell: &str) -> Vec<u32> {
    cell.split(',').map(|number| number.parse().unwrap()).collect()
}

#[test]
fn hardware_rule_gives_every_measured_count() {
    let rows = measurements("wavefronts");
    assert_eq!(rows.len(), 3712);
    for MeasuredRequest { op, request, counts, .. } in rows {
        let cost = hardware(op, &request);
        assert_eq!([Some(cost.wavefronts), Some(cost.conflicts)], counts[..2], "{op:?} {request:?}");
    }
}

#[test]
fn source_rule_misses_only_partly_active_128_bit_loads() {
    let differs = |row: &MeasuredRequest| {
        let cost = source_page(row.op, &row.request);
        [Some(cost.wavefronts), Some(cost.ideal)] != row.counts[2..]
    };
    let misses: Vec<_> = measurements("wavefronts").into_iter().filter(differs).collect();
    // The number is not derived. It records how many measured rows `source_page` is known to get wrong.
    assert_eq!(misses.len(), 11);
    assert!(misses.iter().all(|row| is_wide_load(row.op) && row.op.bytes == 16 && row.request.active != LaneMask::MAX));
}

#[test]
fn cached_copies_from_a_contiguous_source_follow_the_rule() {
    let rows: Vec<_> = measurements("copies")
        .into_iter()
        .filter(|row| row.op.kind == AccessKind::Copy && row.has_contiguous_source && row.counts[0].is_some())
        .collect();
    assert!(rows.len() > 400);
    for row in rows {
        assert_eq!(Some(hardware(row.op, &row.request).wavefronts), row.counts[0], "{:?}", row.request);
    }
}

/// `float_adds` of `validation/banks/partial_copies.cu` took 2 wavefronts for each try of its compare-and-swap loop,
/// whatever the addresses.
#[test]
fn a_try_of_a_float_atomic_never_conflicts() {
    for (sharing, stride) in [(1, 1), (1, 4), (2, 1), (32, 1), (2, 32)] {
        let addresses = std::array::from_fn(|lane| lane as u32 / sharing * stride * 4);
        let cost = hardware(shared_op("ATOMS.CAST.SPIN").unwrap(), &LaneRequest { addresses, active: LaneMask::MAX });
        assert_eq!((cost.wavefronts, cost.ideal, cost.conflicts), (2, 2, 0));
    }
}

fn any_access() -> impl Strategy<Value = (SharedOp, LaneRequest)> {
    let ops = prop::sample::select(
        &[
            "LDS.U8",
            "LDS",
            "LDS.64",
            "LDS.128",
            "STS",
            "STS.64",
            "STS.128",
            "LDSM.2",
            "STSM.4",
            "ATOMS.ADD",
            "ATOMS.CAS",
        ][..],
    );
    (ops, prop::array::uniform32(0_u32..300), any::<u32>()).prop_map(|(name, elements, active)| {
        let op = shared_op(name).unwrap();
        (op, LaneRequest { addresses: elements.map(|element| element * op.bytes), active })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_common_aligned_shift_changes_nothing((op, request) in any_access(), steps in 0_u32..512) {
        for shift in [steps * 128, steps * op.bytes.max(4)] {
            let shifted = LaneRequest { addresses: request.addresses.map(|address| address + shift), ..request };
            prop_assert_eq!(hardware(op, &shifted), hardware(op, &request));
            prop_assert_eq!(source_page(op, &shifted), source_page(op, &request));
        }
    }

    #[test]
    fn inactive_lanes_do_not_matter((op, request) in any_access(), junk in any::<u32>()) {
        let addresses = std::array::from_fn(|lane| if request.active >> lane & 1 == 1 { request.addresses[lane] } else { junk });
        prop_assert_eq!(hardware(op, &LaneRequest { addresses, ..request }), hardware(op, &request));
    }

    #[test]
    fn a_lane_costs_at_most_one_wavefront_a_pass((op, request) in any_access()) {
        let cost = hardware(op, &request);
        let passes = 1 + u32::from(op.kind == AccessKind::CompareAndSwap);
        prop_assert!(cost.ideal <= cost.wavefronts && cost.wavefronts <= passes * request.active.count_ones());
    }

    #[test]
    fn a_stride_of_words_conflicts_by_its_common_factor_with_32(stride in 1_u32..200) {
        let request = LaneRequest { addresses: std::array::from_fn(|lane| lane as u32 * stride * 4), active: LaneMask::MAX };
        prop_assert_eq!(hardware(shared_op("LDS").unwrap(), &request).wavefronts, 1 << stride.trailing_zeros().min(5));
    }
}
