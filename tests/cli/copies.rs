//! cp.async, whose cost depends on both of its ends.

use serde_json::json;

use crate::harness::*;

#[test]
fn the_side_at_fault_is_named_and_so_is_harmless_excess() {
    // Rows padded to 144 and to 160 bytes, a source that is 16 bytes off, and rows of 64 bytes.
    for (id, cause, is_harmless, has_fix) in [
        (13, "The shared side is at fault", false, true),
        (14, "The shared side is at fault", true, true),
        (15, "The global side is at fault", false, false),
        (16, "rows have only 64 bytes", true, false),
    ] {
        let copy = launch("traps", id);
        assert_eq!(statuses(&copy), ["verified"]);
        assert_says(&copy["lines"][0]["cause"], cause);
        assert_eq!(copy["findings"].to_string().contains("harmless"), is_harmless, "{id}");
        assert_eq!(copy["fixes"][0]["kind"] == "unpad", has_fix, "{id}");
    }
}

#[test]
fn counts_that_ncu_lost_come_from_the_rule_and_say_so() {
    let guarded = launch("traps", 19);
    assert_eq!((&guarded["verdict"], &guarded["excess"]), (&json!("undetermined"), &json!(null)));
    assert_eq!(guarded["instructions"][0]["replay"], json!({"status": "predicted", "wavefronts_per_request": 10.5}));
    let answer = text(&["explain", &report("traps"), "--launch", "19"]);
    assert!(answer.contains("by the rule") && !answer.contains("at its ideal"), "{answer}");
}

#[test]
fn dropping_the_padding_left_no_excess_on_the_gpu_unless_the_source_was_off_too() {
    let fix = &launch("applied_traps", 16)["fixes"][0];
    assert_says(&fix["change"], "`x ^ (y & 7)`");
    assert_eq!(fix["excess_after"], launch("applied_traps", 17)["excess"]);

    assert_ne!(launch("applied_traps", 19)["excess"], 0);
    assert_says(&launch("applied_traps", 18)["fixes"][0]["cautions"], "unless the global rows are");
}

#[test]
fn predict_takes_both_ends() {
    let copy = |shared, source| {
        let flags = ["--op", "LDGSTS.BYPASS.128", "--block", "256", "--index", shared, "--source-index", source];
        json(&[&["predict"], &flags[..]].concat())["mean_wavefronts"].as_f64().unwrap()
    };
    // As measured for `copy_rows`.
    assert_eq!(copy("tid", "tid/8*512 + tid%8"), 4.0);
    assert_eq!(copy("tid/8*9 + tid%8", "tid/8*512 + tid%8"), 10.5);
    assert_eq!(copy("tid", "tid/8*512 + tid%8 + 1"), 12.0);

    let lanes =
        |first: u32| (0..32).map(|lane| (first + lane / 8 * 8192 + lane % 8 * 16).to_string()).collect::<Vec<_>>();
    let flags = ["--op", "LDGSTS.BYPASS.128", "--index", "tid", "--source-addresses", &lanes(16).join(",")];
    assert_eq!(json(&[&["predict"], &flags[..]].concat())["wavefronts"], 12);
    assert_eq!(run(&["predict", "--index", "tid", "--source-index", "tid"]).status, 2, "a load has no source");
}
