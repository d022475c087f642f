//! `fix` without a compiler. The patches that it must print are those that ran on an H100. `scripts/check-patches` holds
//! it to the others.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::*;

fn in_repository(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fix(report: &str, root: &str, more: &[&str]) -> Run {
    run(&[&["fix", report, "--source-root", root], more].concat())
}

pub fn plan(report: &str, root: &str, more: &[&str]) -> Value {
    let run = fix(report, root, &[more, &["--format", "json"]].concat());
    serde_json::from_str(&run.stdout).expect(&run.stderr)
}

/// A root with the source of the transposes, after `change`.
pub fn transposes(change: impl Fn(String) -> String) -> (Scratch, String) {
    let scratch = Scratch::new();
    let file = scratch.write("gpu code/transpose.cu", change(string("sample-reports/kernels/transpose.cu")));
    (scratch, file)
}

/// Runs `fix` on each program of a corpus, and gives the names of those that get a patch. `root_of` gives a program's
/// folder within the corpus.
fn patched_without_a_compiler(corpus: &str, root_of: fn(&str) -> &str) -> Vec<String> {
    let mut patched = Vec::new();
    for entry in fs::read_dir(in_repository(&format!("{corpus}/reports"))).unwrap() {
        let report = entry.unwrap().path();
        let name = report.file_stem().unwrap().to_str().unwrap();
        let root = in_repository(corpus).join(root_of(name));
        let run = finish(command(&["fix", report.to_str().unwrap()]).current_dir(root), &[]);
        if run.stdout.is_empty() {
            let words = if run.status == 3 { "Advice" } else { "left alone" };
            assert!(run.stderr.contains(words), "{name}: {}", run.stderr);
            continue;
        }
        let ran = fs::read(in_repository(&format!("{corpus}/patches/{name}.diff"))).unwrap_or_default();
        assert_eq!(run.stdout, String::from_utf8_lossy(&ran), "{name}: run it on a GPU again");
        patched.push(name.to_owned());
    }
    patched.sort();
    patched
}

#[test]
fn without_a_compiler_only_longer_rows_are_patched_and_as_they_ran_on_the_gpu() {
    assert_eq!(patched_without_a_compiler("validation/patching", |_| ""), ["l1_distance", "wmma_gemm"]);
}

#[test]
fn without_a_compiler_no_hazard_gets_a_patch_that_has_not_run_on_the_gpu() {
    let patched = patched_without_a_compiler("validation/hazards", |name| name);
    for name in ["plain", "struct_member", "pack_only", "alignas_constant"] {
        assert!(patched.iter().any(|each| each == name), "{name} is not among {patched:?}");
    }
}

#[test]
fn advice_names_no_part_whose_offset_is_unknown() {
    let hazard = "validation/hazards/constant_offsets";
    let report = "validation/hazards/reports/constant_offsets.ncu-repz";
    assert_eq!(pick(list(&plan(report, hazard, &[])["unpatched"]), &["array"]), [[json!("pool")]]);
    let offsets = ["--arg", "c+0=0", "--arg", "c+4=1024", "--arg", "c+8=2048"];
    assert_eq!(pick(list(&plan(report, hazard, &offsets)["unpatched"]), &["array"]), [[json!("tile")]]);
}

#[test]
fn a_swizzle_is_not_forced_on_an_instance_that_has_its_own() {
    let plan = plan(&report("hgemm"), "sample-reports/kernels", &[]);
    assert_eq!(plan["patches"], json!([]));
    assert_says(&plan["unpatched"][0]["reason"], "could slow down another launch");
}

#[test]
fn a_file_outside_the_root_gets_advice() {
    let scratch = Scratch::new();
    let plan = plan(TRANSPOSE, &scratch.path(""), &["--write"]);
    assert_eq!((&plan["patches"], &plan["unpatched"][0]["array"]), (&json!([]), &json!("tile")));
    assert_says(&plan["unpatched"][0]["reason"], "not under the source root");
    assert_says(&plan["unpatched"][0]["advice"], "[32][33]");
}

#[test]
fn tma_and_triton_get_advice_and_random_bins_are_left_alone() {
    let hopper = fix(&report("hopper"), "validation/practice", &[]);
    assert_eq!((hopper.status, &*hopper.stdout), (3, ""));
    for words in ["`sm.C`", "TMA moves it at hopper.cu:70", "x ^ ((y & 7) << 3)", "128-byte mode"] {
        assert!(hopper.stderr.contains(words), "{}", hopper.stderr);
    }
    let radix = fix(&report("radix.before"), "validation/practice", &["-k", "topk"]);
    assert!(radix.status == 0 && radix.stdout.is_empty() && radix.stderr.contains("left alone"), "{}", radix.stderr);
    let triton = plan(&report("gram"), "validation/practice", &[]);
    assert_says(&triton["unpatched"][0]["advice"], "Drop the `tl.trans`");
}

#[test]
fn explain_and_sarif_carry_the_edits() {
    let fix = &launch("transpose", 0)["fixes"][0];
    let source = string("sample-reports/kernels/transpose.cu");
    let (line, text) = source.lines().enumerate().find(|(_, text)| text.contains("tile[TILE][TILE]")).unwrap();
    assert_eq!(
        (&fix["lines_to_edit"][0]["line"], &fix["byte_range"]),
        (&json!(line + 1), &json!([1024, 1024 + 32 * 32 * 4]))
    );
    assert!(fix["time_saved"]["estimate"].as_f64().unwrap() > 0.3);

    let sarif: Value = serde_json::from_str(&run(&["check", TRANSPOSE, "--format", "sarif"]).stdout).unwrap();
    let edit = &sarif["runs"][0]["results"][0]["fixes"][0]["artifactChanges"][0]["replacements"][0];
    let column = text.rfind("TILE").unwrap() + 1;
    let region = json!({"startLine": line + 1, "startColumn": column, "endLine": line + 1, "endColumn": column + 4});
    assert_eq!(edit, &json!({"deletedRegion": region, "insertedContent": {"text": "TILE + 1"}}));
}
