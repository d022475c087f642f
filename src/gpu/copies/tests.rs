//! The rules against what ncu counted on an H100.

use std::collections::HashMap;

use super::*;
use crate::sass::shared_op;

struct MeasuredCopy {
    opcode: String,
    op: SharedOp,
    shared: LaneRequest,
    source: CopySource,
    wavefronts: u32,
    ideal: u32,
    sectors: Option<u32>,
}

impl MeasuredCopy {
    fn fits(&self) -> bool {
        let service = source_page(self.op, &self.shared, &self.source);
        (service.wavefronts, service.ideal) == (self.wavefronts, self.ideal)
    }
}

fn measurements(name: &str) -> Vec<MeasuredCopy> {
    let packed = std::fs::read(format!("{}/tests/data/{name}.tsv.zst", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let text = String::from_utf8(zstd::decode_all(&*packed).unwrap()).unwrap();
    let header = text.lines().next().unwrap();
    let row = |line: &str| {
        let cells: HashMap<_, _> = header.split('\t').zip(line.split('\t')).collect();
        let addresses = |column: &str| {
            cells[column].split(',').map(|number| number.parse().unwrap()).collect::<Vec<u32>>().try_into().unwrap()
        };
        let opcode = cells.get("op").unwrap_or(&"LDGSTS.BYPASS.128").to_string();
        let active = cells.get("mask").map_or(LaneMask::MAX, |mask| u32::from_str_radix(mask, 16).unwrap());
        Some(MeasuredCopy {
            op: shared_op(&opcode).unwrap(),
            shared: LaneRequest { addresses: addresses("addresses"), active },
            source: CopySource::new(&addresses("global_addresses"), active, opcode.ends_with("ZFILL")),
            wavefronts: cells["source_wavefronts"].parse().ok()?,
            ideal: cells["source_ideal"].parse().ok()?,
            sectors: cells.get("sectors").map(|sectors| sectors.parse().unwrap()),
            opcode,
        })
    };
    text.lines().skip(1).filter_map(row).collect()
}

/// How many of the rows fit, and how many there are.
fn score(rows: &[MeasuredCopy], wanted: impl Fn(&MeasuredCopy) -> bool) -> (usize, usize) {
    let rows = || rows.iter().filter(|row| wanted(row));
    (rows().filter(|row| row.fits()).count(), rows().count())
}

#[test]
fn the_rule_of_cg_gives_every_count_of_whole_and_partial_warps() {
    let mut rows = measurements("bypass");
    rows.extend(measurements("partial_copies").into_iter().filter(|row| row.opcode == "LDGSTS.BYPASS.128"));
    assert_eq!(score(&rows, |_| true), (1024 + 512, 1024 + 512));
    assert!(rows.iter().all(|row| Some(sectors(&row.shared, &row.source)) == row.sectors));
}

#[test]
fn the_rules_of_ca_and_of_zero_fill_give_most_counts() {
    assert_eq!(score(&measurements("copies"), |row| row.op.kind == AccessKind::Copy), (1107, 1152));
    let partial = measurements("partial_copies");
    assert_eq!(score(&partial, |row| row.opcode == "LDGSTS.128"), (249, 256));
    assert_eq!(score(&partial, |row| row.opcode == "LDGSTS.BYPASS.128.ZFILL"), (463, 512));
}
