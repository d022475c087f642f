//! Tests the reading of ncu's reports: their counts, lines and source, the filters, and the text of the main answers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn totals_and_verdicts_are_the_measured_ones() {
    // These are the table's columns after the report's name.
    let keys = ["id", "kernel", "verdict", "wavefronts", "ideal", "hardware_conflicts", "duration_ns"];
    for rows in read_rows("tests/data/expected.tsv")[1..].chunk_by(|a, b| a[0] == b[0]) {
        let name = &rows[0][0];
        let launches = triage(&[&report(name)]);
        assert_eq!(launches.len(), rows.len(), "the launches of {name}");
        for (launch, row) in launches.iter().zip(rows) {
            for (key, cell) in keys.iter().zip(&row[1..8]) {
                let expected: Value = cell.parse().unwrap_or_else(|_| json!(cell));
                assert_eq!(launch[key], expected, "`{key}` of {} in {name}", row[2]);
            }
        }
    }
}

/// Tells whether an instruction has the counts and the source line of a row of `ncu-reader.tsv`.
fn is_instruction_of_row(instruction: &Value, row: &[String]) -> bool {
    let counts = ["offset", "requests", "wavefronts", "ideal"].map(|key| instruction[key].to_string());
    if counts != row[2..6] {
        return false;
    }
    // For the first instruction of an inlined call, NVIDIA's reader gives the call's line.
    let (file, line) = (&row[6], row[7].parse().ok());
    let mut places = std::iter::once(instruction).chain(list(&instruction["inlined_at"]));
    places.any(|place| place["file"].as_str().unwrap_or("").ends_with(file) && place["line"].as_u64() == line)
}

#[test]
fn each_instruction_is_as_nvidias_reader_gives_it() {
    for rows in read_rows("tests/data/ncu-reader.tsv").chunk_by(|a, b| a[0] == b[0]) {
        let name = rows[0][0].trim_end_matches(".ncu-repz");
        let launches = explain(&[&report(name)]);
        let mut unmatched: Vec<_> = launches.iter().flat_map(|launch| list(&launch["instructions"])).collect();
        for row in rows {
            let Some(position) = unmatched.iter().position(|instruction| is_instruction_of_row(instruction, row))
            else {
                panic!("no instruction has {row:?}")
            };
            unmatched.remove(position);
        }
        assert!(unmatched.is_empty(), "NVIDIA's reader lacks these instructions of {name}: {unmatched:?}");
    }
}

/// Returns the lines of a launch that have excess, as `FILE:LINE` without folders.
fn conflicted_lines(launch: &Value) -> BTreeSet<String> {
    let mut places = BTreeSet::new();
    for line in list(&launch["lines"]).iter().filter(|line| line["excess"] != 0) {
        let file_name = string(&line["file"]).rsplit('/').next().unwrap();
        places.insert(format!("{file_name}:{}", line["line"]));
    }
    places
}

#[test]
fn conflicts_in_a_wrapper_are_charged_to_its_call_sites() {
    let launch = explain_kernel("hgemm", HGEMM_UNPADDED);
    assert_eq!(conflicted_lines(&launch), (71..=74).map(|line| format!("hgemm.cu:{line}")).collect());
    // The instructions themselves keep the wrapper's line.
    let loads = list(&launch["instructions"]).iter().filter(|instruction| instruction["opcode"] == "LDSM.16.M88.4");
    assert_eq!(loads.map(|load| load["line"].clone()).collect::<Vec<_>>(), [24; 16]);
}

#[test]
fn conflicts_in_a_cuda_header_are_charged_to_the_users_line() {
    let lines = conflicted_lines(&triage_kernel("histogram", HISTOGRAM_UNIFORM));
    assert_eq!(lines, ["histogram.cu:20".to_owned()].into());
}

#[test]
fn conflicts_in_triton_are_charged_to_python() {
    let lines = conflicted_lines(&triage_kernel("triton", "matmul_kernel"));
    assert!(!lines.is_empty(), "no line has excess");
    for line in lines {
        assert_starts_with(&line, "triton_cases.py:");
    }
}

#[test]
fn triage_is_explain_without_instructions_and_fixes() {
    let mut explained = explain(&[TRANSPOSE]);
    for launch in &mut explained {
        launch.as_object_mut().unwrap().retain(|key, _| key != "instructions" && key != "fixes");
    }
    assert_eq!(triage(&[TRANSPOSE]), explained);
}

#[test]
fn triage_of_a_folder_reads_as_designed() {
    insta::assert_snapshot!("triage", text(&["sample-reports"]));
}

#[test]
fn address_conflicts_read_as_designed() {
    insta::assert_snapshot!("transpose", text(&["explain", TRANSPOSE]));
}

#[test]
fn a_verbose_answer_reads_as_designed() {
    insta::assert_snapshot!("verbose", text(&["explain", TRANSPOSE, "--verbose", "-k", NAIVE]));
}

#[test]
fn other_traffic_reads_as_designed() {
    insta::assert_snapshot!("grid_gap", text(&["explain", &report("grid_gap")]));
}

#[test]
fn one_line_reads_as_designed() {
    let hgemm = report("hgemm");
    let id = launch_id(&hgemm, HGEMM_UNPADDED);
    insta::assert_snapshot!("line", text(&["explain", &hgemm, "--launch", &id, "--line", "hgemm.cu:72"]));
}

#[test]
fn markdown_reads_as_designed() {
    let id = launch_id(TRANSPOSE, NAIVE);
    insta::assert_snapshot!("markdown", text(&["explain", TRANSPOSE, "--launch", &id, "--format", "markdown"]));
}

#[test]
fn missing_is_never_zero() {
    let (naive, padded) = (Pick::Only(NAIVE), Pick::Only("transpose_padded"));
    let large_grid = grid_gap_launch([3, 4, 256]);
    for (name, pick, verdict, missing_key, advice) in [
        ("transpose.basic-set", naive, "undetermined", "hardware_conflicts", "--set full"),
        ("transpose.hardware-only", naive, "undetermined", "excess", "suggests address conflicts"),
        ("grid_gap.hardware-only", large_grid, "undetermined", "time_saved", "may be other L1 traffic"),
        (
            "transpose.source-counters-only",
            padded,
            "conflict-free",
            "hardware_conflicts",
            "Not collected: ncu's hardware counter",
        ),
        ("triton.graph", Pick::Only("graph"), "undetermined", "excess", "--graph-profiling node"),
        ("transpose.no-lineinfo", naive, "address-conflicts", "application_share", "nvcc -lineinfo"),
        ("transpose.no-import-source", naive, "address-conflicts", "application_share", "--source-root"),
    ] {
        // A copy has no source file near it that could make up for what the report lacks.
        let scratch = Scratch::new();
        let copy = scratch.write("report", read_bytes(&report(name)));
        let launch = find_launch(&triage(&[&copy]), pick);
        assert_eq!(launch["verdict"], verdict, "{name}");
        assert_eq!(launch[missing_key], Value::Null, "`{missing_key}` of {name}");
        assert_says(&launch["findings"], advice);
    }
}

#[test]
fn each_process_of_a_report_has_its_own_counts_and_source() {
    let last_of_first = triage_kernel("two-processes", "transpose_swizzled");
    let first_of_second = triage_kernel("two-processes", grid_gap_launch([1, 1, 1]));
    assert_eq!(last_of_first["id"], 2);
    assert_eq!(last_of_first["wavefronts"], 1_048_576);
    assert_eq!(first_of_second["id"], 3);
    assert_eq!(first_of_second["wavefronts"], 128);
    let file = string(&first_of_second["lines"][0]["file"]);
    assert!(file.ends_with("grid_gap.cu"), "the second process has the source {file}");
}

#[test]
fn a_range_has_the_excess_of_its_kernels() {
    assert_eq!(triage_kernel("triton.range", "range")["excess"], 6_520_832 - 5_439_488);
}

#[test]
fn a_launch_must_pass_both_the_kernel_and_the_launch_filter() {
    assert_eq!(column(&triage(&[TRANSPOSE, "--kernel", "pad|swiz", "--launch", "0,2"]), "id"), [2]);
}

#[test]
fn an_nvtx_range_picks_its_launches() {
    for input in [report("corners"), page("corners.raw.csv.zst")] {
        let launches = triage(&[&input, "--nvtx", "corners/atomics, all kinds"]);
        assert_eq!(column(&launches, "kernel"), ["one_word", "swaps", "float_sums"], "{input}");
        assert_eq!(column(&launches, "id"), [1, 2, 3], "{input}");
    }
}

#[test]
fn a_filter_that_matches_nothing_is_an_error() {
    run(&[TRANSPOSE, "--kernel", "absent"]).assert_status(2);
}

#[test]
fn standard_input_is_a_file_like_any_other() {
    assert_eq!(find_launch(&triage_stdin(read_bytes(TRANSPOSE)), NAIVE)["excess"], 16_252_928);
}

#[test]
fn source_comes_from_a_root_and_is_declared() {
    for root in ["sample-reports/kernels", "/src=sample-reports"] {
        let answer = json(&["explain", &report("transpose.no-import-source"), "--source-root", root]);
        let launch = find_launch(list(&answer["launches"]), NAIVE);
        assert_eq!(launch["lines"][0]["text"], "out[(x0 + y) * n + y0 + x] = tile[x][y];", "{root}");
        assert_eq!(answer["sources_read"], json!([TRANSPOSE_SOURCE]), "{root}");
    }
}

#[test]
fn source_that_has_changed_is_pointed_out() {
    let scratch = Scratch::new();
    scratch.write("transpose.cu", "// another file\n".repeat(40));
    run(&["explain", &report("transpose.no-import-source"), "--source-root", &scratch.root()])
        .assert_stderr_says("has changed since it was compiled");
}

#[test]
fn a_path_in_a_page_does_not_open_an_unrelated_file() {
    let scratch = Scratch::new();
    for name in ["secret.txt", "unrelated.cu"] {
        let secret = scratch.write(name, "password\n".repeat(50));
        let page = scratch.write("page.csv", read_text(STENCIL_SOURCE).replace("/src/kernels/stencil.cu", &secret));
        assert!(!text(&["heatmap", &page]).contains("password"), "{name} was read");
    }
}
