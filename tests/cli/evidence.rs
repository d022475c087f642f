//! Counts that invite a wrong answer. The right ones follow from the kernels' source.

use serde_json::json;

use crate::harness::*;

#[test]
fn data_that_picks_only_the_lanes_leaves_a_cause_and_a_fix() {
    let exchange = launch("traps", 4);
    assert_eq!(statuses(&exchange), ["bounded", "verified"]);
    assert!(!codes(&exchange).contains(&"data-dependent"));
    assert_eq!(pick(&list(&exchange["fixes"])[..1], &["kind", "excess_after"]), [[json!("swizzle"), json!(0)]]);
    assert_eq!(run(&["check", &report("traps"), "--launch", "4", "--ignore", "data-dependent"]).status, 1);
}

#[test]
fn the_part_of_an_index_that_the_lane_picks_is_used() {
    let (private, shared) = (launch("radix.before", 0), launch("radix.before", 1));
    assert_says(&private["fixes"][0]["change"], "swap the dimensions of `counters`, to `[16][256]`");
    assert!(!codes(&private).contains(&"data-dependent"));
    assert!(codes(&shared).contains(&"data-dependent") && shared["fixes"] == json!([]));
}

#[test]
fn unusual_arithmetic_is_followed() {
    let remainder = launch("traps", 9);
    assert_eq!(statuses(&remainder), ["verified"]);
    assert_says(&remainder["lines"][0]["cause"], "128 bytes (1 row of `tile`) apart");
    for launch in explain(&[&report("forms"), "--launch", "8,9,10,11,12,13,14,17,18"]) {
        assert!(statuses(&launch).iter().all(|status| ["verified", "not-modelled"].contains(status)), "{launch}");
        assert_eq!(launch["fixes"][0]["excess_after"], 0, "{}", launch["kernel"]);
    }
}

#[test]
fn a_conflict_that_only_the_hardware_shows_gets_a_line_and_a_fix() {
    let two_arrays = launch("traps", 6);
    // 8,192 warps take 4 wavefronts where 2 would do.
    assert_eq!(two_arrays["lines"][0]["hidden_excess"], 8192 * 2);
    assert_says(&two_arrays["lines"][0]["cause"], "On `left`");
    let left = list(&two_arrays["fixes"]).iter().find(|fix| fix["array"] == "left").unwrap();
    assert_eq!((&left["index"], &left["hidden_after"]), (&json!("i + (i >> 3)"), &json!(0)));
    assert_eq!(launch("applied_traps", 15)["hardware_conflicts"], 0);
}

#[test]
fn two_conflicts_on_a_line_are_told_apart() {
    let cause = &launch("traps", 7)["lines"][0]["cause"];
    assert_says(cause, "On `p`, 1 load takes 8 wavefronts");
    assert_says(cause, "On `q`, 1 load takes 2 wavefronts");
}

#[test]
fn calls_that_the_line_table_cannot_tell_apart_share_a_figure() {
    let hgemm = launch("hgemm", 0);
    let line = list(&hgemm["lines"]).iter().find(|line| line["line"] == 72).unwrap();
    assert_eq!(line["shares_figures_with"], json!([71, 72, 73, 74]));
    assert_eq!(text(&["explain", &report("hgemm"), "--launch", "0"]).matches("ldmatrix load").count(), 1);
}

#[test]
fn without_lines_alike_instructions_share_a_paragraph() {
    let answer = text(&["explain", &report("transpose.no-lineinfo"), "--launch", "0"]);
    assert_eq!(answer.matches("wavefronts each").count(), 1, "{answer}");
    assert!(answer.contains("4 loads take 32"), "{answer}");
}

#[test]
fn one_warp_on_an_idle_gpu_is_worth_fixing() {
    assert!(!codes(&launch("traps", 10)).contains(&"hidden-conflict"));
}

#[test]
fn the_limits_on_shared_memory_are_told_where_a_fix_crosses_them() {
    assert_eq!(launch("forms", 15)["fixes"][0]["cautions"], json!([]), "64 KB of static memory is legal on sm_90a");
    assert_says(&launch("forms", 16)["fixes"][0]["cautions"], "cudaFuncAttributeMaxDynamicSharedMemorySize");
}

#[test]
fn a_debug_build_is_named_and_promises_no_time() {
    let answer = text(&["explain", &report("reduce.debug"), "--launch", "0"]);
    assert!(answer.contains("[debug-build]") && !answer.contains("saves"), "{answer}");
    assert!(!codes(&launch("reduce", 0)).contains(&"debug-build"));
}

#[test]
fn a_launch_that_failed_is_not_told_to_collect_more() {
    for input in [&report("fa.literal"), "tests/data/pages/failed-launch.csv"] {
        let answer = text(&["explain", input]);
        assert!(answer.contains("failed under ncu") && !answer.contains("--set full"), "{answer}");
        assert_eq!(run(&["check", input]).status, 3);
    }
}

#[test]
fn a_closed_library_gets_no_advice_that_needs_its_source() {
    let scratch = Scratch::new();
    let page = scratch.write("raw.csv", string(STENCIL_RAW).replace("stencil_tight", "ampere_sgemm_128x64_nn"));
    let answer = text(&["explain", &page, "--launch", "0"]);
    assert!(answer.contains("[closed-library]") && !answer.contains("-lineinfo"), "{answer}");
    assert_eq!(run(&["check", &page, "--launch", "0", "--ignore", "closed-library"]).status, 0);
}
