//! Tests which findings a launch gets, and how ncu's counter is split into address conflicts and other traffic.

use serde_json::Value;

use crate::harness::*;

#[test]
fn each_case_gets_its_findings() {
    for (name, pick, expected) in [
        ("transpose", Pick::Only(NAIVE), &["address-conflict", "strided-access"][..]),
        ("hidden_cost", Pick::Only("delta_spaced"), &["address-conflict", "strided-access", "hidden-conflict"]),
        ("hgemm", Pick::Only(HGEMM_PADDED), &["address-conflict", "cp-async-excess", "wide-access"]),
        ("histogram", HISTOGRAM_UNIFORM, &["address-conflict", "data-dependent", "atomic-contention"]),
        ("clean", Pick::Only("clean_float4"), &["counter-only", "wide-access"]),
        ("grid_gap", grid_gap_launch([1, 1, 1]), &[]),
        ("grid_gap", grid_gap_launch([3, 4, 256]), &["counter-only", "grows-with-grid", "false-alarm"]),
        ("corners", Pick::Only("scattered_lanes"), &["address-conflict", "inactive-lanes", "hidden-conflict"]),
        ("corners", Pick::Only("one_word"), &["address-conflict", "atomic-contention", "hidden-conflict"]),
        ("corners", Pick::Only("no_shared"), &[]),
    ] {
        assert_eq!(finding_codes(&triage_kernel(name, pick)), expected, "{pick:?} of {name}");
    }
}

#[test]
fn a_counter_far_from_the_model_is_unexplained() {
    let scratch = Scratch::new();
    let inflated = scratch.write("raw.csv", read_text(STENCIL_RAW).replace("\"239149\"", "\"23914900\""));
    assert_finding(&find_launch(&triage(&[&inflated]), "stencil_padded"), "unexplained-counter");
    assert_no_finding(&find_launch(&triage(&[STENCIL_RAW]), "stencil_padded"), "unexplained-counter");
}

#[test]
fn other_traffic_is_the_counter_less_the_excess() {
    assert_eq!(triage_kernel("transpose", NAIVE)["arbitration"]["observed"], 16_414_184 - 16_252_928);
}

#[test]
fn excess_that_the_counter_does_not_see_is_not_taken_from_it() {
    let copies = triage_kernel("hgemm", HGEMM_PADDED);
    assert_eq!(copies["arbitration"]["observed"], 53_150, "cp.async.cg is not in the counter");
    let scattered = triage_kernel("corners", "scattered_lanes");
    assert_eq!(scattered["arbitration"]["observed"], Value::Null, "scattered lanes have excess and no conflict");
}

/// The warps of each launch in the `corners` report, which has 8,192 blocks of 8 warps.
const CORNERS_WARPS: u64 = 65_536;

#[test]
fn the_counter_sees_half_of_the_excess_of_a_compare_and_swap() {
    let launch = triage_kernel("corners", "swaps");
    assert_eq!(launch["excess"], 6 * CORNERS_WARPS);
    assert_eq!(launch["ledger"]["addresses"], 3 * CORNERS_WARPS);
}

#[test]
fn the_ledger_has_the_unreported_excess_of_paired_loads() {
    // A warp makes 16 paired loads with two conflicts each.
    assert_eq!(triage_kernel("corners", "paired_loads")["ledger"]["masked"], 16 * 2 * CORNERS_WARPS);
}

#[test]
fn a_kernel_without_shared_memory_is_called_so() {
    assert_eq!(triage_kernel("corners", "no_shared")["verdict"], "no-shared-memory");
}

#[test]
fn other_traffic_at_another_grid_size_is_predicted_within_its_range() {
    for (grid, measured) in [("3,4,256", 57_329.0), ("3,4,1024", 234_588.0)] {
        for launch in explain(&[&report("grid_gap"), "--grid", grid]) {
            assert_eq!(launch["at_grid"]["excess"], 0, "from {} to {grid}", launch["grid"]);
            assert_in_range(&launch["at_grid"]["other_traffic"], measured);
        }
    }
}

#[test]
fn excess_scales_with_the_grid() {
    // The report's grid is 128 × 128.
    let launch = explain_kernel_with("transpose", NAIVE, &["--grid", "64,64"]);
    assert_eq!(launch["at_grid"]["excess"], 16_252_928 / 4);
}

#[test]
fn an_impossible_grid_is_refused() {
    run(&["explain", TRANSPOSE, "--grid", "4000000000,4000000000,4000000000"]).assert_status(2);
}

#[test]
fn an_excess_that_overflows_at_the_largest_grid_is_unknown() {
    let answer = text(&["explain", TRANSPOSE, "-k", "naive", "--grid", "2147483647,65535,65535"]);
    assert_says(&answer, "expect an unknown excess");
    assert_lacks(&answer, "18,446,744");
}

/// Returns the share of held-out `counter-only` launches whose estimate of other traffic satisfies `is_good`.
fn share_of_held_out_estimates(is_good: fn(&Value) -> bool) -> f64 {
    let mut launches = triage(&[&report("heldout")]);
    launches.retain(|launch| launch["verdict"] == "counter-only");
    let good_count = launches.iter().filter(|launch| is_good(&launch["arbitration"])).count();
    good_count as f64 / launches.len() as f64
}

#[test]
fn on_held_out_kernels_other_traffic_is_mostly_within_a_factor_of_two() {
    let share = share_of_held_out_estimates(|traffic| {
        (0.5..=2.0).contains(&(number(&traffic["observed"]) / number(&traffic["predicted"])))
    });
    assert!(share >= 0.5, "the share is {share}");
}

#[test]
fn on_held_out_kernels_other_traffic_is_mostly_within_a_narrow_range() {
    let share = share_of_held_out_estimates(|traffic| {
        let is_narrow = number(&traffic["high"]) <= 5.0 * number(&traffic["predicted"]);
        is_narrow && is_in_range(traffic, number(&traffic["observed"]))
    });
    assert!(share >= 0.8, "the share is {share}");
}

#[test]
fn conflicts_that_the_source_page_does_not_show_are_not_called_fine() {
    for command in ["triage", "explain"] {
        run(&[command, &report("corners"), "--kernel", "paired_loads"])
            .assert_status(0)
            .assert_stdout_says("wide loads")
            .assert_stdout_lacks("is fine")
            .assert_stdout_lacks("no conflict");
    }
}
