//! Tests cp.async, whose cost depends on both its shared and its global addresses.

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn the_side_at_fault_is_named_and_so_is_harmless_excess() {
    // The kernels have rows padded to 144 and to 160 bytes, a source that is 16 bytes off, and rows of 64 bytes.
    for (kernel, cause, is_harmless, drops_padding) in [
        ("copy_rows<(int)8, (int)9, (int)0>", "The shared side is at fault", false, true),
        ("copy_rows<(int)8, (int)10, (int)0>", "The shared side is at fault", true, true),
        ("copy_rows<(int)8, (int)8, (int)1>", "The global side is at fault", false, false),
        ("copy_rows<(int)4, (int)4, (int)0>", "rows have only 64 bytes", true, false),
    ] {
        let copy = explain_kernel("traps", kernel);
        let (findings, fixes) = (&copy["findings"], &copy["fixes"]);
        assert_eq!(replay_statuses(&copy), ["verified"], "{kernel}");
        assert_says(&copy["lines"][0]["cause"], cause);
        assert_eq!(findings.to_string().contains("harmless"), is_harmless, "{kernel}: {findings}");
        assert_eq!(fixes[0]["kind"] == "unpad", drops_padding, "{kernel}: {fixes}");
    }
}

#[test]
fn counts_that_ncu_lost_come_from_the_rule_and_say_so() {
    let launch = explain_kernel("traps", "copy_guarded");
    assert_eq!(launch["verdict"], "undetermined");
    assert_eq!(launch["excess"], Value::Null);
    assert_eq!(launch["instructions"][0]["replay"], json!({"status": "predicted", "wavefronts_per_request": 10.5}));
    let answer = explain_kernel_text("traps", "copy_guarded");
    assert_says(&answer, "which is predicted, since ncu lost the counts");
    assert_lacks(&answer, "at its ideal");
}

/// The copy of `applied_traps` with padded rows. Its source is aligned in the first launch, and not in the second.
const PADDED_COPY: &str = "copy_rows<(bool)0>";
/// The same copy with the printed fix.
const FIXED_COPY: &str = "copy_rows<(bool)1>";

#[test]
fn dropping_the_padding_left_the_predicted_excess_on_the_gpu() {
    let before = explain_kernel("applied_traps", Pick::Repeat { kernel: PADDED_COPY, index: 0, count: 2 });
    let after = explain_kernel("applied_traps", Pick::Repeat { kernel: FIXED_COPY, index: 0, count: 2 });
    assert_says(&before["fixes"][0]["change"], "`x ^ (y & 7)` for column `x`");
    assert_eq!(before["fixes"][0]["excess_after"], after["excess"]);
}

#[test]
fn a_caution_covers_the_excess_that_a_misaligned_source_left_on_the_gpu() {
    let before = explain_kernel("applied_traps", Pick::Repeat { kernel: PADDED_COPY, index: 1, count: 2 });
    let after = explain_kernel("applied_traps", Pick::Repeat { kernel: FIXED_COPY, index: 1, count: 2 });
    assert_says(&before["fixes"][0]["cautions"], "the global rows that fill it");
    assert_ne!(after["excess"], 0);
}

#[test]
fn predict_takes_an_index_for_both_ends() {
    // The wavefronts are those measured for `copy_rows`.
    for (shared, source, wavefronts) in [
        ("tid", "tid/8*512 + tid%8", 4.0),
        ("tid/8*9 + tid%8", "tid/8*512 + tid%8", 10.5),
        ("tid", "tid/8*512 + tid%8 + 1", 12.0),
    ] {
        let copy = ["predict", "--op", "LDGSTS.BYPASS.128", "--block", "256"];
        let answer = json(&[&copy[..], &["--index", shared, "--source-index", source]].concat());
        assert_eq!(answer["mean_wavefronts"], wavefronts, "from `{source}` to `{shared}`");
    }
}

#[test]
fn predict_takes_the_addresses_of_the_source() {
    let addresses: Vec<_> = (0..32).map(|lane| (16 + lane / 8 * 8192 + lane % 8 * 16).to_string()).collect();
    let addresses = addresses.join(",");
    let answer = json(&["predict", "--op", "LDGSTS.BYPASS.128", "--index", "tid", "--source-addresses", &addresses]);
    assert_eq!(answer["wavefronts"], 12);
}

#[test]
fn predict_refuses_a_source_for_a_load() {
    run(&["predict", "--index", "tid", "--source-index", "tid"]).assert_status(2);
}
