//! Tests that damaged copies of real inputs never cause a panic. `scripts/fuzz` runs many more cases, by setting
//! `FUZZ_CASES` and `FUZZ_SEED`.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::harness::*;

/// Numbers, delimiters, operands and opcodes that a parser or the interpreter may not expect in a page.
const AWKWARD_WORDS: &[&str] = &[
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

/// Reads a number from an environment variable, if it is set.
fn setting(variable: &str, default: u32) -> u32 {
    match std::env::var(variable) {
        Ok(value) => value.parse().unwrap(),
        Err(_) => default,
    }
}

/// Gives generated inputs to each of several commands in turn, on standard input, and asserts that every command ends
/// with a documented exit status. An input that crashes is kept in a file.
fn assert_no_crash(inputs: impl Strategy<Value = Vec<u8>>, more_arguments: &[&str]) {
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
        let run = finish(command(arguments).arg("-").args(more_arguments), &input);
        if !(0..=3).contains(&run.status) {
            let kept = format!("{}/crash-{case}", env!("CARGO_TARGET_TMPDIR"));
            std::fs::write(&kept, input).unwrap();
            panic!("{arguments:?} on {kept}: {}", run.stderr);
        }
    }
}

/// Generates copies of `original` in which a few short runs of bytes, starting within `part`, are overwritten.
fn with_changed_bytes(original: Vec<u8>, part: Range<usize>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0x7f), Just(0xff)];
    prop::collection::vec((part, byte, 1_usize..5), 1..12).prop_map(move |changes| {
        let mut bytes = original.clone();
        for (start, byte, length) in changes {
            let end = bytes.len().min(start + length);
            bytes[start..end].fill(byte);
        }
        bytes
    })
}

/// Generates copies of `original` in which some words and cells are replaced by [`AWKWARD_WORDS`].
fn with_changed_words(original: String) -> impl Strategy<Value = Vec<u8>> {
    // Each piece ends with its delimiter, which a change keeps.
    let pieces: Vec<_> = original.split_inclusive(['"', ' ', ',']).map(str::to_owned).collect();
    let word_positions: Vec<_> =
        (0..pieces.len()).filter(|&index| pieces[index].len() > 2 && !pieces[index].contains("stall")).collect();
    prop::collection::vec((any::<Index>(), prop::sample::select(AWKWARD_WORDS)), 1..24).prop_map(move |changes| {
        let mut pieces = pieces.clone();
        for (index, word) in changes {
            let piece = &mut pieces[*index.get(&word_positions)];
            *piece = format!("{word}{}", piece.chars().last().unwrap());
        }
        pieces.concat().into_bytes()
    })
}

#[test]
fn damaged_reports() {
    let original = read_bytes("sample-reports/hidden_cost.ncu-rep");
    let length = original.len();
    assert_no_crash(with_changed_bytes(original, 0..length), &[]);
}

#[test]
fn damaged_code_and_line_tables() {
    let original = read_bytes(&report("corners"));
    let start = cubin_start(&original);
    // The ELF header gives the offset of the program headers, which come last in a cubin.
    let program_headers = u64::from_le_bytes(original[start + 32..start + 40].try_into().unwrap()) as usize;
    assert_no_crash(with_changed_bytes(original, start..start + program_headers), &[]);
}

#[test]
fn damaged_raw_pages() {
    assert_no_crash(with_changed_words(read_text(STENCIL_RAW)), &[STENCIL_SOURCE]);
}

#[test]
fn damaged_source_pages() {
    assert_no_crash(with_changed_words(read_text(STENCIL_SOURCE)), &[STENCIL_RAW]);
}

#[test]
fn damaged_logs() {
    assert_no_crash(with_changed_words(read_text("sample-reports/scan.details.txt")), &[]);
}

#[test]
fn damaged_stores() {
    let original = read_bytes(STORE_V1);
    let length = original.len();
    // The first 100 bytes are SQLite's header, without which the file is not taken for a store.
    assert_no_crash(with_changed_bytes(original, 100..length), &[]);
}

#[test]
fn damaged_binaries() {
    for name in ["launches.cubin", "launches.o", "launches.so"] {
        let original = read_bytes(&compiled_file(name));
        let length = original.len();
        assert_no_crash(with_changed_bytes(original, 0..length), &["--block", "32", "--shared", "64"]);
    }
}
