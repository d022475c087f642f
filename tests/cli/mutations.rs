//! Damaged copies of real inputs must never cause a panic. `scripts/fuzz` runs many more cases.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::harness::*;

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Beside `companion`, if there is one.
fn survives(inputs: impl Strategy<Value = Vec<u8>>, companion: Option<&str>) {
    survives_with(inputs, &Vec::from_iter(companion));
}

/// Gives each input to one of the commands.
fn survives_with(inputs: impl Strategy<Value = Vec<u8>>, more: &[&str]) {
    let (cases, rng_seed) = (setting("FUZZ_CASES", 24), RngSeed::Fixed(setting("FUZZ_SEED", 1).into()));
    let mut runner = TestRunner::new(ProptestConfig { cases, rng_seed, ..ProptestConfig::default() });
    let scratch = Scratch::new();
    let (page, picture) = (scratch.path("out.html"), scratch.path("out.svg"));
    let commands: [&[&str]; 9] = [
        &["fix", "--source-root", "sample-reports/kernels"],
        &["explain", "--grid", "1000"],
        &["explain", "--line", "25"],
        &["triage"],
        &["heatmap", "--sass"],
        &["heatmap", "-o", &page],
        &["heatmap", "--plot", "grid", "-o", &picture],
        &["check", "--baseline", STENCIL_SOURCE],
        &["query", "--sql", "SELECT * FROM lines"],
    ];
    for (case, arguments) in (0..cases).zip(commands.iter().cycle()) {
        let input = inputs.new_tree(&mut runner).unwrap().current();
        let run = finish(command(arguments).arg("-").args(more), &input);
        if !(0..=3).contains(&run.status) {
            let kept = format!("{}/crash-{case}", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&kept, input).unwrap();
            panic!("{arguments:?} on {kept}: {}", run.stderr);
        }
    }
}

/// `original` with some bytes in `part` replaced.
fn flipped(original: Vec<u8>, part: std::ops::Range<usize>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0x7f), Just(0xff)];
    prop::collection::vec((part, byte, 1_usize..5), 1..12).prop_map(move |changes| {
        let mut bytes = original.clone();
        changes
            .into_iter()
            .for_each(|(at, byte, count)| bytes.iter_mut().skip(at).take(count).for_each(|old| *old = byte));
        bytes
    })
}

/// `original` with some of its words and cells replaced by awkward ones.
fn reworded(original: String) -> impl Strategy<Value = Vec<u8>> {
    let awkward = [
        "",
        "0",
        "1",
        "-1",
        "4294967295",
        "18446744073709551615",
        "1e308",
        "1e-308",
        "nan",
        "\"",
        "\n",
        "é",
        "0xffffffffffffffff",
        "-0x80000000",
        "R255",
        "UR255",
        "RZ",
        "!PT",
        "[R1.X16+0x7fffffff]",
        "c[0x0][-0x1]",
        "BRA 0x0",
        "LDS.128",
        "LDSM.4",
        "ATOMS.CAS",
        "SHFL.UP",
        "LEA.HI",
        "CALL",
        "RET",
        "EXIT",
        "BSYNC B0",
    ];
    prop::collection::vec((any::<Index>(), prop::sample::select(awkward.to_vec())), 1..24).prop_map(move |changes| {
        let mut pieces: Vec<_> = original.split_inclusive(['"', ' ', ',']).map(str::to_owned).collect();
        let words: Vec<_> =
            (0..pieces.len()).filter(|&at| pieces[at].len() > 2 && !pieces[at].contains("stall")).collect();
        for (at, word) in changes {
            let piece = &mut pieces[*at.get(&words)];
            *piece = format!("{word}{}", piece.chars().last().unwrap());
        }
        pieces.concat().into_bytes()
    })
}

#[test]
fn damaged_reports() {
    let original = bytes("sample-reports/hidden_cost.ncu-rep");
    survives(flipped(original.clone(), 0..original.len()), None);
}

#[test]
fn damaged_code_and_line_tables() {
    let original = bytes(&report("corners"));
    let start = original.windows(4).position(|bytes| bytes == b"\x7fELF").unwrap();
    let program_headers = u64::from_le_bytes(original[start + 32..start + 40].try_into().unwrap()) as usize;
    survives(flipped(original, start..start + program_headers), None);
}

#[test]
fn damaged_raw_pages() {
    survives(reworded(string(STENCIL_RAW)), Some(STENCIL_SOURCE));
}

#[test]
fn damaged_source_pages() {
    survives(reworded(string(STENCIL_SOURCE)), Some(STENCIL_RAW));
}

#[test]
fn damaged_logs_and_stores() {
    survives(reworded(string("sample-reports/scan.details.txt")), None);
    let store = bytes("tests/data/store-v1.db");
    survives(flipped(store.clone(), 100..store.len()), None);
}

#[test]
fn damaged_binaries() {
    for name in ["launches.cubin", "launches.o", "launches.so"] {
        let original = bytes(&code(name));
        let length = original.len();
        survives_with(flipped(original, 0..length), &["--block", "32", "--shared", "64"]);
    }
}
