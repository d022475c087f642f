use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::*;

#[test]
fn totals_and_verdicts_are_the_measured_ones() {
    let expected = rows("tests/data/expected.tsv");
    for rows in expected[1..].chunk_by(|a, b| a[0] == b[0]) {
        let found = pick(
            &triage(&[&report(&rows[0][0])]),
            &["id", "kernel", "verdict", "wavefronts", "ideal", "hardware_conflicts", "duration_ns"],
        );
        let cell = |text: &String| text.parse().unwrap_or_else(|_| json!(text));
        assert_eq!(
            found,
            rows.iter().map(|row| row[1..8].iter().map(cell).collect::<Vec<Value>>()).collect::<Vec<_>>()
        );
    }
}

#[test]
fn each_instruction_is_as_nvidias_reader_gives_it() {
    for rows in rows("tests/data/ncu-reader.tsv").chunk_by(|a, b| a[0] == b[0]) {
        let launches = explain(&[&report(rows[0][0].trim_end_matches(".ncu-repz"))]);
        let mut ours: Vec<_> = launches.iter().flat_map(|launch| list(&launch["instructions"])).collect();
        for row in rows {
            // For the first instruction of an inlined call, NVIDIA's reader gives the call's line.
            let is_there = |place: &Value| {
                place["file"].as_str().unwrap_or("").ends_with(&row[6]) && place["line"].as_u64() == row[7].parse().ok()
            };
            let counts = |each: &Value| ["offset", "requests", "wavefronts", "ideal"].map(|key| each[key].to_string());
            let same = ours.iter().position(|each| {
                counts(each) == row[2..6] && (is_there(each) || list(&each["inlined_at"]).iter().any(is_there))
            });
            ours.remove(same.unwrap_or_else(|| panic!("no instruction has {row:?}")));
        }
        assert_eq!(ours, Vec::<&Value>::new());
    }
}

fn conflicted_lines(launch: &Value) -> BTreeSet<String> {
    let label =
        |line: &Value| format!("{}:{}", line["file"].as_str().unwrap().rsplit('/').next().unwrap(), line["line"]);
    list(&launch["lines"]).iter().filter(|line| line["excess"] != 0).map(label).collect()
}

#[test]
fn conflicts_are_charged_to_call_sites_and_to_python() {
    let hgemm = &explain(&[&report("hgemm"), "--launch", "0"])[0];
    assert_eq!(conflicted_lines(hgemm), (71..=74).map(|line| format!("hgemm.cu:{line}")).collect());
    let wrapped = list(&hgemm["instructions"]).iter().filter(|each| each["opcode"] == "LDSM.16.M88.4");
    assert!(wrapped.map(|each| &each["line"]).eq([&json!(24); 16]));
    assert_eq!(conflicted_lines(&triage(&[&report("histogram")])[0]), ["histogram.cu:20".to_owned()].into());
    let python = conflicted_lines(&triage(&[&report("triton")])[0]);
    assert!(!python.is_empty() && python.iter().all(|line| line.starts_with("triton_cases.py:")));
}

#[test]
fn triage_is_explain_without_instructions_and_fixes() {
    let mut full = explain(&[TRANSPOSE]);
    full.iter_mut()
        .for_each(|launch| launch.as_object_mut().unwrap().retain(|key, _| key != "instructions" && key != "fixes"));
    assert_eq!(triage(&[TRANSPOSE]), full);
}

#[test]
fn the_schema_names_every_key() {
    let schema: Value = serde_json::from_str(&text(&["schema"])).unwrap();
    let launch = &explain(&[TRANSPOSE, "--grid", "9"])[0];
    let keys = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    assert_eq!(keys(launch), keys(&schema["$defs"]["Answer"]["properties"]));
    assert_eq!(schema, serde_json::from_str::<Value>(&string("docs/schema.json")).unwrap(), "run scripts/make-docs");
}

#[test]
fn answers_read_as_designed() {
    insta::assert_snapshot!("triage", text(&["sample-reports"]));
    insta::assert_snapshot!("transpose", text(&["explain", TRANSPOSE]));
    insta::assert_snapshot!("grid_gap", text(&["explain", &report("grid_gap")]));
    insta::assert_snapshot!("line", text(&["explain", &report("hgemm"), "--launch", "0", "--line", "hgemm.cu:72"]));
    insta::assert_snapshot!("markdown", text(&["explain", TRANSPOSE, "--launch", "0", "--format", "markdown"]));
}

#[test]
fn missing_is_never_zero() {
    for (name, launch, verdict, null, advice) in [
        ("transpose.basic-set", 0, "undetermined", "hardware_conflicts", "--set full"),
        ("transpose.hardware-only", 0, "undetermined", "excess", "suggests address conflicts"),
        ("grid_gap.hardware-only", 4, "undetermined", "time_saved", "other L1 traffic alone can cause"),
        (
            "transpose.source-counters-only",
            1,
            "conflict-free",
            "hardware_conflicts",
            "Not collected: ncu's hardware counter",
        ),
        ("triton.graph", 2, "undetermined", "excess", "--graph-profiling node"),
        ("transpose.no-lineinfo", 0, "address-conflicts", "application_share", "nvcc -lineinfo"),
        ("transpose.no-import-source", 0, "address-conflicts", "application_share", "--source-root"),
    ] {
        let scratch = Scratch::new();
        let path = scratch.write("report", bytes(&report(name)));
        let answer = &triage(&[&path])[launch];
        assert_eq!((&answer["verdict"], &answer[null]), (&json!(verdict), &Value::Null), "{name}");
        assert!(answer["findings"].to_string().contains(advice), "{name}: {}", answer["findings"]);
    }
}

#[test]
fn processes_ranges_and_filters() {
    let two = triage(&[&report("two-processes")]);
    assert_eq!(
        pick(&two[2..4], &["kernel", "wavefronts"]),
        [[json!("transpose_swizzled"), json!(1_048_576)], [json!("stage_and_reverse"), json!(128)]]
    );
    assert!(two[3]["lines"][0]["file"].as_str().unwrap().ends_with("grid_gap.cu"));
    assert_eq!(triage(&[&report("triton.range")])[0]["excess"], 6_520_832 - 5_439_488);
    assert_eq!(pick(&triage(&[TRANSPOSE, "--kernel", "pad|swiz", "--launch", "0,2"]), &["id"]), [[2]]);
    for input in [&report("corners"), "tests/data/pages/corners.raw.csv.zst"] {
        assert_eq!(
            pick(&triage(&[input, "--nvtx", "corners/atomics, all kinds"]), &["id"]),
            [[1], [2], [3]],
            "{input}"
        );
    }
    assert_eq!(run(&[TRANSPOSE, "--kernel", "absent"]).status, 2);
}

#[test]
fn standard_input_is_a_file_like_any_other() {
    let run = finish(&mut command(&["-", "--format", "json"]), &bytes(TRANSPOSE));
    assert_eq!(serde_json::from_str::<Value>(&run.stdout).unwrap()["launches"][0]["excess"], 16_252_928);
}

#[test]
fn source_comes_from_a_root_and_is_declared() {
    let name = report("transpose.no-import-source");
    for root in ["sample-reports/kernels", "/src=sample-reports"] {
        let answer = json(&["explain", &name, "--source-root", root]);
        assert_eq!(answer["launches"][0]["lines"][0]["text"], "out[(x0 + y) * n + y0 + x] = tile[x][y];");
        assert_eq!(answer["sources_read"], json!(["sample-reports/kernels/transpose.cu"]));
    }
    let scratch = Scratch::new();
    scratch.write("transpose.cu", "// another file\n".repeat(40));
    assert!(
        run(&["explain", &name, "--source-root", &scratch.path("")])
            .stderr
            .contains("has changed since it was compiled")
    );
}

#[test]
fn a_path_in_a_page_does_not_open_an_unrelated_file() {
    let scratch = Scratch::new();
    for name in ["secret.txt", "unrelated.cu"] {
        let secret = scratch.write(name, "password\n".repeat(50));
        let page = scratch.write("page.csv", string(STENCIL_SOURCE).replace("/src/kernels/stencil.cu", &secret));
        assert!(!text(&["heatmap", &page]).contains("password"), "{name}");
    }
}

#[test]
fn help_man_pages_and_completions() {
    assert!(
        text(&["help", "metrics"]).contains("-lineinfo") && text(&["metrics", "--help"]).contains("--import-source")
    );
    assert!(text(&["metrics"]).split(',').any(|metric| metric == "memory_l1_wavefronts_shared_ideal"));
    assert!(text(&["man"]).contains(".TH smemlens") && text(&["completions", "zsh"]).contains("--source-root"));
    let schema: Value = serde_json::from_str(&text(&["schema"])).unwrap();
    for code in list(&schema["$defs"]["Code"]["enum"]).iter().map(|code| code.as_str().unwrap()) {
        assert!(text(&["help", code]).len() > 300 && text(&["help"]).contains(code), "{code}");
    }
}
