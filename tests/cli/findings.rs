use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn each_case_gets_its_findings() {
    for (name, launch, expected) in [
        ("transpose", 0, &["address-conflict", "strided-access"][..]),
        ("hidden_cost", 0, &["address-conflict", "strided-access", "hidden-conflict"]),
        ("hgemm", 1, &["address-conflict", "cp-async-excess", "wide-access"]),
        ("histogram", 0, &["address-conflict", "data-dependent", "atomic-contention"]),
        ("clean", 2, &["counter-only", "wide-access"]),
        ("grid_gap", 0, &[]),
        ("grid_gap", 4, &["counter-only", "grows-with-grid", "false-alarm"]),
        ("corners", 0, &["address-conflict", "inactive-lanes", "hidden-conflict"]),
        ("corners", 1, &["address-conflict", "atomic-contention", "hidden-conflict"]),
        ("corners", 5, &[]),
    ] {
        assert_eq!(codes(&triage(&[&report(name)])[launch]), expected, "{name} {launch}");
    }
}

#[test]
fn a_counter_far_from_the_model_is_unexplained() {
    let scratch = Scratch::new();
    let page = scratch.write("raw.csv", string(STENCIL_RAW).replace("\"239149\"", "\"23914900\""));
    assert!(codes(&triage(&[&page])[1]).contains(&"unexplained-counter"));
    assert!(!codes(&triage(&[STENCIL_RAW])[1]).contains(&"unexplained-counter"));
}

#[test]
fn the_ledger_takes_from_the_counter_only_what_it_sees() {
    let observed = |launch: &Value| launch["arbitration"]["observed"].clone();
    assert_eq!(observed(&triage(&[TRANSPOSE])[0]), 16_414_184 - 16_252_928);
    assert_eq!(observed(&triage(&[&report("hgemm")])[1]), 53_150, "cp.async.cg is not in the counter");

    // 8,192 blocks of 8 warps.
    let (corners, warps) = (triage(&[&report("corners")]), 65_536);
    assert_eq!(observed(&corners[0]), Value::Null, "scattered lanes have excess and no conflict");
    assert_eq!(
        (&corners[2]["excess"], &corners[2]["ledger"]["addresses"]),
        (&json!(6 * warps), &json!(3 * warps)),
        "compare-and-swap"
    );
    assert_eq!(corners[4]["ledger"]["masked"], 16 * 2 * warps, "16 paired loads with two conflicts each");
    assert_eq!(corners[5]["verdict"], "no-shared-memory");
}

#[test]
fn another_grid_size_is_predicted_within_its_range() {
    for (grid, measured) in [("3,4,256", 57_329.0), ("3,4,1024", 234_588.0)] {
        for at_grid in explain(&[&report("grid_gap"), "--grid", grid]).iter().map(|launch| &launch["at_grid"]) {
            let other = |key: &str| at_grid["other_traffic"][key].as_f64().unwrap();
            assert!(at_grid["excess"] == 0 && other("low") <= measured && measured <= other("high"), "{at_grid}");
        }
    }
    assert_eq!(explain(&[TRANSPOSE, "--launch", "0", "--grid", "64,64"])[0]["at_grid"]["excess"], 16_252_928 / 4);
}

#[test]
fn other_traffic_is_in_its_range_on_kernels_that_it_was_not_fitted_to() {
    let launches = triage(&[&report("heldout")]);
    let number = |value: &Value| value.as_f64().unwrap();
    let within = |range: &Value, truth: f64| number(&range["low"]) <= truth && truth <= number(&range["high"]);
    let counts: Vec<_> = launches
        .iter()
        .filter(|launch| launch["verdict"] == "counter-only")
        .map(|launch| &launch["arbitration"])
        .collect();
    let share = |holds: &dyn Fn(&Value) -> bool| {
        counts.iter().filter(|count| holds(count)).count() as f64 / counts.len() as f64
    };
    assert!(share(&|count| (0.5..=2.0).contains(&(number(&count["observed"]) / number(&count["predicted"])))) >= 0.5);
    assert!(
        share(&|count| within(count, number(&count["observed"]))
            && number(&count["high"]) <= 5.0 * number(&count["predicted"]))
            >= 0.8
    );
}

#[test]
fn conflicts_that_the_source_page_hides_are_not_called_fine() {
    let corners = report("corners");
    for command in ["triage", "explain"] {
        let answer = text(&[command, &corners, "--kernel", "paired_loads"]);
        assert!(
            answer.contains("wide loads") && !answer.contains("is fine") && !answer.contains("no conflict"),
            "{answer}"
        );
    }
}
