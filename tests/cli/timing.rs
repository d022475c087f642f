//! What fixes and edits are worth. The truth is always the measured time of the edited kernel.

use serde_json::Value;

use crate::harness::*;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn holds(range: &Value, truth: f64) -> bool {
    (number(&range["low"])..=number(&range["high"])).contains(&truth)
}

fn saved(before: &Value, after: &Value) -> f64 {
    1.0 - number(&after["duration_ns"]) / number(&before["duration_ns"])
}

#[test]
fn no_saving_over_a_tenth_is_called_negligible_on_unseen_kernels() {
    let [before, after] = [0, 1].map(|side| triage(&[&format!("validation/timing/held-out/heldout.{side}.ncu-repz")]));
    let fixed: Vec<_> =
        before.iter().zip(&after).filter(|(before, _)| !before["kernel"].to_string().contains("harm_")).collect();
    assert_eq!(fixed.len(), 31);
    for (before, after) in &fixed {
        assert!(saved(before, after) < 0.1 || !codes(before).contains(&"hidden-conflict"), "{}", before["kernel"]);
    }
    let errors = fixed.iter().map(|(before, after)| number(&before["excess_cost"]["estimate"]) - saved(before, after));
    assert!(errors.map(f64::abs).sum::<f64>() / 31.0 < 0.06);
}

#[test]
fn a_lone_warp_waits_for_each_wavefront() {
    let launches = explain(&[&report("traps"), "--kernel", "one_warp"]);
    assert!(holds(&launches[0]["time_saved"], saved(&launches[0], &launches[1])), "{}", launches[0]["time_saved"]);
}

#[test]
fn a_fix_pays_for_its_own_instructions() {
    let sorting = launch("traps", 4);
    assert!(number(&sorting["time_saved"]["estimate"]) < number(&sorting["excess_cost"]["estimate"]));
    assert!(text(&["explain", &report("traps"), "--launch", "4"]).contains("but the fix saves only about"));
}

#[test]
fn less_excess_in_more_time_is_a_regression() {
    let (before, after) = (report("sgemm.before"), report("sgemm.literal"));
    let kernel = &json(&["diff", &before, &after])["kernels"][0];
    assert!(number(&kernel["after"]["excess"]) < number(&kernel["before"]["excess"]));
    assert_eq!(kernel["change"], "regressed");
    let gate = run(&["check", &after, "--baseline", &before]);
    assert!(
        gate.status == 1 && gate.stdout.contains("[slowdown]") && gate.stdout.contains("128-bit"),
        "{}",
        gate.stdout
    );
}

#[test]
fn a_slowdown_fails_above_its_limit() {
    // The swizzle makes this kernel 8% slower.
    let (before, after) = (report("applied_before"), report("applied_after"));
    let status =
        |flags: &[&str]| run(&[&["check", &after, "--baseline", &before, "-k", "butterflies"], flags].concat()).status;
    assert_eq!([status(&[]), status(&["--max-slowdown", "5%"]), status(&["--max-slowdown", "12%"])], [1, 1, 0]);
}

#[test]
fn a_saving_that_the_range_leaves_in_doubt_does_not_pass() {
    let cost = &triage(&[TRANSPOSE])[0]["excess_cost"];
    let status = |least: f64| run(&["check", TRANSPOSE, "--min-saving", &least.to_string()]).status;
    assert_eq!([status(number(&cost["high"]) - 0.01), status(number(&cost["high"]) + 0.01)], [1, 0]);
}

#[test]
fn an_edited_line_is_paired_with_its_old_self() {
    let kernel =
        &json(&["diff", &report("applied_before"), &report("applied_after"), "-k", "butterflies"])["kernels"][0];
    let lines = list(&kernel["lines"]);
    assert!(!lines.is_empty() && lines.iter().all(|line| line["before"].is_object() && line["after"].is_object()));
}

#[test]
fn a_version_1_store_is_simulated_like_its_report() {
    let scratch = Scratch::new();
    let store = scratch.write("runs.db", bytes("tests/data/store-v1.db"));
    let (stored, own) = (&triage(&[&store, "--run", "first"])[0], &triage(&[TRANSPOSE])[0]);
    assert_eq!(stored["time_grounds"]["method"], "simulation");
    assert!(holds(&stored["time_saved"], number(&own["time_saved"]["estimate"])));
}

#[test]
fn another_gpu_and_one_without_dram_get_wider_ranges() {
    let scratch = Scratch::new();
    let answer = |old: &str, new: &str| {
        let raw = scratch.write("raw.csv", string(STENCIL_RAW).replace(old, new));
        (triage(&[&raw]).remove(0)["time_saved"].clone(), text(&["explain", &raw]))
    };
    let (usual, _) = answer("", "");
    let (other, words) = answer("\"9.0\"", "\"8.6\"");
    assert!(number(&other["high"]) > number(&usual["high"]) && words.contains("not to this GPU"), "{words}");
    let (blind, words) = answer("dram_", "other_");
    assert!(number(&blind["low"]) == 0.0 && words.contains("DRAM is unknown"), "{words}");
}
