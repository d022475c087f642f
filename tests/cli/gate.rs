use serde_json::{Value, json};

use crate::harness::*;

fn check(arguments: &[&str]) -> i32 {
    run(&[&["check"], arguments].concat()).status
}

fn diff(arguments: &[&str]) -> Vec<Value> {
    list(&json(&[&["diff"], arguments].concat())["kernels"]).to_vec()
}

#[test]
fn launches_without_excess_pass_whatever_ncus_counter_says() {
    for rows in rows("tests/data/expected.tsv")[1..].chunk_by(|a, b| a[0] == b[0]) {
        for (has_excess, status) in [(false, 0), (true, 1)] {
            let launches: Vec<_> =
                rows.iter().filter(|row| (row[4] != row[5]) == has_excess).map(|row| row[1].as_str()).collect();
            assert!(
                launches.is_empty() || check(&[&report(&rows[0][0]), "--launch", &launches.join(",")]) == status,
                "{}",
                rows[0][0]
            );
        }
    }
}

#[test]
fn thresholds_and_exit_statuses() {
    for (name, options, status) in [
        ("stencil", &["--max-ratio", "2"][..], 0),
        ("stencil", &["--max-ratio", "1.5"], 1),
        ("hidden_cost", &["--min-saving", "5%"], 0),
        ("transpose", &["--min-saving", "0.05"], 1),
        ("transpose", &["--min-saving", "5"], 2),
        ("hidden_cost", &["--ignore", "hidden-conflict"], 0),
        ("histogram", &["--ignore", "data-dependent"], 0),
        ("transpose", &["--ignore", "data-dependent"], 1),
        ("transpose", &["--ignore", "nonsense"], 2),
        ("transpose", &["absent.ncu-rep"], 2),
        ("transpose.hardware-only", &[], 3),
        ("transpose.source-counters-only", &["--min-saving", "5%"], 3),
    ] {
        assert_eq!(check(&[&[&*report(name)], options].concat()), status, "{name} {options:?}");
    }
}

#[test]
fn a_baseline_fails_only_what_got_worse() {
    let (before, after) = (report("applied_before"), report("applied_after"));
    assert_eq!(
        [
            check(&[&after, "--baseline", &before, "--ignore", "slowdown"]),
            check(&[&before, "--baseline", &before]),
            check(&[&before, "--baseline", &after])
        ],
        [0, 0, 1]
    );
    assert_eq!(check(&[&report("stencil"), "--baseline", TRANSPOSE]), 1, "a new kernel has no allowance");
    assert_eq!(check(&[&report("transpose.no-lineinfo"), "--baseline", TRANSPOSE]), 0);
    assert_eq!(
        check(&[&report("hgemm"), "--baseline", "tests/data/pages/hgemm.raw.csv.zst"]),
        0,
        "the raw page has no namespaces"
    );
    let scratch = Scratch::new();
    assert_eq!(
        check(&[
            TRANSPOSE,
            "--baseline",
            &scratch.write("runs.db", bytes("tests/data/store-v1.db")),
            "--baseline-run",
            "first"
        ]),
        0
    );
}

#[test]
fn annotations_name_the_line_in_the_checkout() {
    let output = |format| run(&["check", TRANSPOSE, "--source-root", "sample-reports", "--format", format]).stdout;
    assert!(
        output("github")
            .starts_with("::error file=sample-reports/kernels/transpose.cu,line=19,title=smemlens strided-access::")
    );
    let sarif: Value = serde_json::from_str(&output("sarif")).unwrap();
    let place =
        json!({"artifactLocation": {"uri": "sample-reports/kernels/transpose.cu"}, "region": {"startLine": 19}});
    assert_eq!(sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"], place);
}

#[test]
fn a_renamed_kernel_is_paired_and_its_moved_line_found() {
    let kernels = diff(&[TRANSPOSE, "--pair", "transpose_naive=transpose_padded"]);
    assert_eq!(
        pick(&kernels, &["change", "time_saved", "prediction_held"]),
        [[json!("improved"), json!(1.0 - 43_520.0 / 85_792.0), json!(true)]]
    );
    let sides = [&kernels[0]["lines"][0]["before"], &kernels[0]["lines"][0]["after"]].map(Value::clone);
    assert_eq!(
        pick(&sides, &["place", "excess_per_request"]),
        [[json!("transpose.cu:19"), json!(31.0)], [json!("transpose.cu:35"), json!(0.0)]]
    );
    assert_eq!(kernels[0]["after"]["shared_bytes"], 32 * 33 * 4);
    assert_eq!(run(&["diff", TRANSPOSE, "--pair", "absent=transpose_padded"]).status, 2);
}

#[test]
fn a_change_in_the_counter_alone_is_no_regression() {
    assert!(
        diff(&[&report("grid_gap"), &report("grid_gap.arbitration")])
            .iter()
            .all(|kernel| kernel["change"] == "unchanged")
    );
    assert_eq!(diff(&[&report("grid_gap"), "--pair", "0=5"])[0]["change"], "unchanged");
    assert_eq!(diff(&[TRANSPOSE, &report("transpose.hardware-only")])[0]["change"], "unknown");
}

#[test]
fn totals_cannot_show_that_every_line_is_under_a_ratio() {
    assert_eq!([check(&[STENCIL_RAW, "--max-ratio", "1.9"]), check(&[STENCIL_RAW, "--max-ratio", "1.5"])], [3, 1]);
}

#[test]
fn the_latest_baseline_is_all_of_the_last_import() {
    let scratch = Scratch::new();
    let (database, scan) = (scratch.path("runs.db"), report("scan"));
    text(&["import", &scan, TRANSPOSE, "--db", &database]);
    assert_eq!(check(&[&scan, TRANSPOSE, "--baseline", &database]), 0);
}

#[test]
fn a_slowdown_is_no_prediction_come_true() {
    let butterflies = &diff(&[&report("applied_before"), &report("applied_after"), "--kernel", "butterflies"])[0];
    assert!(butterflies["time_saved"].as_f64().unwrap() < -0.05 && butterflies["prediction_held"] == false);
}

#[test]
fn a_line_that_got_worse_fails_though_the_kernel_improved() {
    // Padding clears hgemm's ldmatrix lines, and gives its cp.async excess.
    let hgemm = report("hgemm");
    let found = run(&["check", &hgemm, "--launch", "1", "--baseline", &hgemm, "--pair", "0=1"]);
    assert!(found.status == 1 && found.stdout.contains("hgemm.cu:40") && found.stderr.is_empty(), "{}", found.stdout);
}

#[test]
fn launch_numbers_pick_single_launches() {
    let found = diff(&[&report("histogram"), "--pair", "0=1"]);
    assert_eq!([&found[0]["before"]["excess"], &found[0]["after"]["excess"]], [6_771_597, 21_413_049]);
}

#[test]
fn each_launch_is_held_to_its_own_baseline_and_diff_takes_the_latest_run() {
    let scratch = Scratch::new();
    let (histogram, both, steps) = (report("histogram"), scratch.path("both.db"), scratch.path("steps.db"));
    text(&["import", &histogram, "--db", &both]);
    assert_eq!(check(&[&histogram, "--baseline", &both]), 0);
    let improve_first = "UPDATE instruction SET wavefronts = ideal, excess = 0 WHERE launch = 1";
    rusqlite::Connection::open(&both).unwrap().execute(improve_first, []).unwrap();
    assert_eq!(check(&[&histogram, "--baseline", &both]), 1);

    for launch in ["0", "1"] {
        text(&["import", &histogram, "--launch", launch, "--db", &steps]);
    }
    assert_eq!(pick(&diff(&[&steps, &histogram, "--launch", "1"]), &["change"]), [["unchanged"]]);
}

#[test]
fn a_broken_report_cannot_pass_from_a_folder_or_a_store() {
    let (scratch, folder) = (Scratch::new(), Scratch::new());
    let clean = bytes(&report("clean"));
    folder.write("clean.ncu-rep", &clean);
    folder.write("empty.ncu-rep", "");
    assert_eq!(check(&[&folder.path("")]), 2);

    let store = scratch.path("cut.db");
    run(&["import", &scratch.write("cut.ncu-rep", &clean[..clean.len() * 9 / 10]), "--db", &store]);
    let found = run(&["check", &store]);
    assert!(found.status == 2 && found.stderr.contains("only a part"), "{}", found.stderr);
}

#[test]
fn says_what_it_let_pass_and_what_it_cannot_annotate() {
    assert!(text(&["check", TRANSPOSE, "--max-ratio", "32"]).contains("address conflicts of 1 kernel"));
    let warnings = |root| run(&["check", TRANSPOSE, "--format", "github", "--source-root", root]).stderr;
    assert!(warnings(".").contains("transpose.cu is not in this folder"));
    assert_eq!(warnings("/src=sample-reports"), "");
}
