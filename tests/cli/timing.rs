//! Tests the estimates of what fixes and edits are worth. The truth is always the measured time of the edited kernel.

use serde_json::Value;

use crate::harness::*;

/// Returns the share of its time that an edit was measured to save a launch.
fn measured_saving(before: &Value, after: &Value) -> f64 {
    1.0 - number(&after["duration_ns"]) / number(&before["duration_ns"])
}

/// Returns each held-out launch with its conflict, and the share of its time that the fix was measured to save. Kernels
/// named `harm_` are left out, because their edit is meant to do harm.
fn held_out_savings() -> Vec<(Value, f64)> {
    let conflicted = triage(&["validation/timing/held-out/heldout.0.ncu-repz"]);
    let edited = triage(&["validation/timing/held-out/heldout.1.ncu-repz"]);
    let mut savings = Vec::new();
    for (before, after) in conflicted.into_iter().zip(edited) {
        assert_eq!(base_name(&before), base_name(&after), "the two reports must have their kernels in one order");
        if !string(&before["kernel"]).contains("harm_") {
            let saving = measured_saving(&before, &after);
            savings.push((before, saving));
        }
    }
    assert_eq!(savings.len(), 31, "the held-out fixes");
    savings
}

#[test]
fn on_held_out_kernels_no_saving_over_a_tenth_is_called_negligible() {
    for (launch, saving) in held_out_savings() {
        if saving >= 0.1 {
            assert_no_finding(&launch, "hidden-conflict");
        }
    }
}

#[test]
fn on_held_out_kernels_the_mean_error_is_under_six_points() {
    let savings = held_out_savings();
    let errors = savings.iter().map(|(launch, saving)| (number(&launch["excess_cost"]["estimate"]) - saving).abs());
    let mean_error = errors.sum::<f64>() / savings.len() as f64;
    assert!(mean_error < 0.06, "the mean error is {mean_error}");
}

#[test]
fn a_lone_warp_waits_for_each_wavefront() {
    let launches = explain(&[&report("traps"), "--kernel", "one_warp"]);
    let before = find_launch(&launches, "one_warp<(int)32>");
    let after = find_launch(&launches, "one_warp<(int)33>");
    assert_in_range(&before["time_saved"], measured_saving(&before, &after));
}

#[test]
fn a_fix_pays_for_its_own_instructions() {
    let launch = explain_kernel("traps", COMPARE_EXCHANGE);
    let (saved, cost) = (number(&launch["time_saved"]["estimate"]), number(&launch["excess_cost"]["estimate"]));
    assert!(saved < cost, "the fix saves {saved}, and the excess costs {cost}");
    let answer = explain_kernel_text("traps", COMPARE_EXCHANGE);
    assert_says(&answer, &format!("They cost about {:.0}%", cost * 100.0));
    assert_says(&answer, &format!("Est. saving {:.0}%", saved * 100.0));
}

#[test]
fn less_excess_in_more_time_is_a_regression() {
    let diff = json(&["diff", &report("sgemm.before"), &report("sgemm.literal")]);
    let kernel = only(list(&diff["kernels"]));
    let (before, after) = (number(&kernel["before"]["excess"]), number(&kernel["after"]["excess"]));
    assert!(after < before, "the excess went from {before} to {after}");
    assert_eq!(kernel["change"], "regressed");
}

#[test]
fn less_excess_in_more_time_fails_the_gate() {
    check(&[&report("sgemm.literal"), "--baseline", &report("sgemm.before")])
        .assert_status(1)
        .assert_stdout_says("[slowdown]")
        .assert_stdout_says("128-bit");
}

#[test]
fn a_slowdown_fails_above_its_limit() {
    // The swizzle makes this kernel 8% slower.
    let (before, after) = (report("applied_before"), report("applied_after"));
    for (flags, status) in [(&[][..], 1), (&["--max-slowdown", "5%"], 1), (&["--max-slowdown", "12%"], 0)] {
        check(&[&[&*after, "--baseline", &before, "-k", "butterflies"], flags].concat()).assert_status(status);
    }
}

#[test]
fn a_saving_passes_only_if_its_whole_range_is_below_the_minimum() {
    let highest = number(&triage_kernel("transpose", NAIVE)["excess_cost"]["high"]);
    check(&[TRANSPOSE, "--min-saving", &(highest - 0.01).to_string()]).assert_status(1);
    check(&[TRANSPOSE, "--min-saving", &(highest + 0.01).to_string()]).assert_status(0);
}

#[test]
fn an_edited_line_is_paired_with_its_old_self() {
    let diff = json(&["diff", &report("applied_before"), &report("applied_after"), "-k", "butterflies"]);
    let lines = list(&only(list(&diff["kernels"]))["lines"]);
    assert!(!lines.is_empty(), "no line is compared");
    for line in lines {
        assert!(line["before"].is_object(), "a line is taken for new: {line}");
        assert!(line["after"].is_object(), "a line is taken for deleted: {line}");
    }
}

#[test]
fn a_version_1_store_is_simulated_like_its_report() {
    let scratch = Scratch::new();
    let store = scratch.write("runs.db", read_bytes(STORE_V1));
    let stored = find_launch(&triage(&[&store, "--run", "first"]), NAIVE);
    assert_eq!(stored["time_grounds"]["method"], "simulation");
    assert_in_range(&stored["time_saved"], number(&triage_kernel("transpose", NAIVE)["time_saved"]["estimate"]));
}

/// Returns the estimated saving of `stencil_tight` from one of its Raw pages.
fn stencil_saving(raw_page: &str) -> Value {
    find_launch(&triage(&[raw_page]), "stencil_tight")["time_saved"].clone()
}

#[test]
fn another_gpu_gets_a_wider_range() {
    let scratch = Scratch::new();
    let raw = scratch.write("raw.csv", read_text(STENCIL_RAW).replace("\"9.0\"", "\"8.6\""));
    let (other, usual) = (stencil_saving(&raw), stencil_saving(STENCIL_RAW));
    assert!(number(&other["high"]) > number(&usual["high"]), "{other} is no wider than {usual}");
    assert_says(&text(&["explain", &raw]), "not to this GPU");
}

/// The Details page of a tiled matrix product on a T4, whose stores have a 32-way conflict. The figures are from
/// shriramiitm/nvidia-mm on GitHub.
const TURING_PAGE: &str = "
  void mm_tile(const float *, float *, int) (32, 32, 1)x(32, 32, 1), Context 1, Stream 7, Device 0, CC 7.5
    Section: GPU Speed Of Light Throughput
    ----------------------- ----------- ------------
    Metric Name             Metric Unit Metric Value
    ----------------------- ----------- ------------
    DRAM Throughput                   %         4.24
    Duration                         ms         9.69
    L1/TEX Cache Throughput           %        91.89
    L2 Cache Throughput               %         3.22
    Compute (SM) Throughput           %        63.03
    Total L1 Elapsed Cycles       cycle  226,573,056
    ----------------------- ----------- ------------

    Section: Source Counters
    OPT   This kernel has uncoalesced shared accesses resulting in a total of 32505856 excessive wavefronts (32% of the
          total 101711872 wavefronts). Check the L1 Wavefronts Shared Excessive table for the primary source locations.
";
/// What padding was measured to save that launch.
const TURING_SAVING: f64 = 0.285;

/// Returns the estimated saving of the only launch in a page.
fn saving_in(page: &str) -> Value {
    only(&triage_stdin(page))["time_saved"].clone()
}

#[test]
fn on_turing_a_wavefront_takes_two_cycles() {
    let saving = saving_in(TURING_PAGE);
    assert!((number(&saving["estimate"]) - TURING_SAVING).abs() < 0.03, "{saving}");
    assert_in_range(&saving, TURING_SAVING);
}

#[test]
fn on_turing_both_of_ncus_uses_of_l1_give_one_estimate() {
    // ncu's peak for wavefronts is one a cycle, so that this figure is half of the throughput.
    let of_wavefronts = TURING_PAGE.replace(
        "L1/TEX Cache Throughput           %        91.89",
        "L1: Data Pipe Lsu Wavefronts      %        45.95",
    );
    let [found, expected] = [&of_wavefronts, TURING_PAGE].map(|page| number(&saving_in(page)["estimate"]));
    assert!((found - expected).abs() < 0.005, "{found} is not {expected}");
}

#[test]
fn on_turing_arithmetic_still_hides_conflicts() {
    // The remaining wavefronts take 63% of the time, so their requests cannot keep the SM 90% busy.
    let saving = saving_in(&TURING_PAGE.replace("63.03", "90.00"));
    assert!(number(&saving["estimate"]) <= 0.1, "{saving}");
}

#[test]
fn a_page_that_names_no_gpu_allows_for_turing_only_if_its_figures_do() {
    let unnamed = TURING_PAGE.replace(", CC 7.5", "");
    assert_in_range(&saving_in(&unnamed), TURING_SAVING);
    // At two cycles each, the wavefronts alone would keep L1 90% busy.
    let on_ampere = TURING_PAGE.replace("CC 7.5", "CC 8.6");
    assert_eq!(saving_in(&unnamed.replace("91.89", "50.00")), saving_in(&on_ampere.replace("91.89", "50.00")));
}

#[test]
fn without_dram_metrics_the_range_starts_at_zero() {
    let scratch = Scratch::new();
    let raw = scratch.write("raw.csv", read_text(STENCIL_RAW).replace("dram_", "other_"));
    assert_eq!(stencil_saving(&raw)["low"], 0.0);
    assert_says(&text(&["explain", &raw]), "DRAM is unknown");
}
