//! `fix` without a compiler. The patches that it must print are those that ran on an H100. `scripts/check-patches` holds
//! it to the others.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::*;

fn in_repository(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn fix(report: &str, root: &str, more: &[&str]) -> Run {
    run(&[&["fix", report, "--source-root", root], more].concat())
}

fn plan(report: &str, root: &str, more: &[&str]) -> Value {
    let run = fix(report, root, &[more, &["--format", "json"]].concat());
    serde_json::from_str(&run.stdout).expect(&run.stderr)
}

/// A root with the source of the transposes, after `change`.
fn transposes(change: impl Fn(String) -> String) -> (Scratch, String) {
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
            assert!(run.status == 3 && run.stderr.contains("Advice"), "{name}: {}", run.stderr);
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
    assert_eq!(patched_without_a_compiler("validation/patching", |_| ""), ["brick_smooth", "l1_distance", "wmma_gemm"]);
}

#[test]
fn without_a_compiler_no_hazard_gets_a_patch_that_has_not_run_on_the_gpu() {
    let patched = patched_without_a_compiler("validation/hazards", |name| name);
    for name in ["plain", "struct_member", "pack_only", "alignas_constant"] {
        assert!(patched.iter().any(|each| each == name), "{name} is not among {patched:?}");
    }
}

#[test]
fn write_changes_one_line_and_keeps_every_other_byte() {
    let (scratch, file) = transposes(|text| format!("\u{feff}{}  \r\n", text.replace('\n', "\r\n")));
    let before = string(&file);
    let printed = fix(TRANSPOSE, &scratch.path(""), &[]);
    assert!(
        printed.stdout.starts_with("--- a/gpu code/transpose.cu\t\n+++ b/gpu code/transpose.cu\t\n@@"),
        "{}",
        printed.stdout
    );
    assert!(printed.stdout.contains("\n+    __shared__ float tile[TILE][TILE + 1];\r\n"));
    assert_eq!((printed.status, string(&file)), (0, before.clone()));

    assert_eq!(fix(TRANSPOSE, &scratch.path(""), &["--write"]).status, 0);
    let after = before.replacen("tile[TILE][TILE]", "tile[TILE][TILE + 1]", 1);
    assert_eq!(string(&file), after);
    let again = fix(TRANSPOSE, &scratch.path(""), &["--write"]);
    assert!(again.stderr.contains("has changed since it was compiled"), "{}", again.stderr);
    assert_eq!((again.status, again.stdout, string(&file)), (3, String::new(), after));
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
    let hopper = fix(&report("hopper"), "validation/kernels", &[]);
    assert_eq!((hopper.status, &*hopper.stdout), (3, ""));
    for words in ["`sm.C`", "TMA moves it at hopper.cu:70", "x ^ ((y & 7) << 3)", "128-byte mode"] {
        assert!(hopper.stderr.contains(words), "{}", hopper.stderr);
    }
    let radix = fix(&report("radix.before"), "validation/kernels", &["-k", "topk"]);
    assert!(radix.status == 0 && radix.stdout.is_empty() && radix.stderr.contains("left alone"), "{}", radix.stderr);
    let triton = plan(&report("gram"), "validation/kernels", &[]);
    assert_says(&triton["unpatched"][0]["advice"], "Drop the `tl.trans`");
}

/// Its "compiler" gives the profiled code for the unpatched source, and for a patch that leaves the launch alone, that of
/// another report.
fn built_as(name: &str, patched: &str) -> Value {
    let scratch = Scratch::new();
    let source = string(&format!("validation/kernels/{name}.before.cu"));
    let original = scratch.write("original", &source);
    scratch.write(&format!("root/{name}.cu"), &source);
    let (before, after) = (embedded_code(&scratch, &format!("{name}.before")), embedded_code(&scratch, patched));
    let command = format!(
        "if cmp -s {name}.cu {original}; then cp {before} {{out}}; else ! grep -q 'THREADS, bytes +' {name}.cu && cp {after} {{out}}; fi"
    );
    let plan = plan(&report(&format!("{name}.before")), &scratch.path("root"), &["--build", &command, "--write"]);
    assert_eq!(string(&scratch.path(&format!("root/{name}.cu"))) == source, plan["patches"] == json!([]));
    plan
}

#[test]
fn a_build_that_overruns_or_splits_vectors_is_rejected_and_a_sound_one_is_trusted() {
    let reason = |name, patched| built_as(name, patched)["unpatched"][0]["reason"].clone();
    assert_says(&reason("fa", "fa.literal"), "leaves the block's shared memory");
    assert_says(&reason("sgemm", "sgemm.literal"), "128-bit accesses split into 32-bit ones");
    assert_says(&reason("fa", "fa.before"), "ignores the patched copy");
    let plan = built_as("fa", "fa.best");
    let measured = &triage(&[&report("fa.best")])[0];
    assert_eq!(
        pick(list(&plan["patches"]), &["trust", "excess_after"]),
        [[json!("compiled"), measured["excess"].clone()]]
    );
}

#[test]
fn a_failed_or_foreign_build_changes_nothing() {
    let (scratch, file) = transposes(|text| text);
    let before = string(&file);
    let with = |command: &str| fix(TRANSPOSE, &scratch.path(""), &["--write", "--build", command]);
    let failed = with("rm 'gpu code/transpose.cu'; echo 'no such header' >&2; false {out}");
    assert!(failed.status == 2 && failed.stderr.contains("no such header"), "{}", failed.stderr);
    let foreign = with(&format!("cp {} {{out}}", embedded_code(&scratch, "stencil")));
    assert!(
        foreign.status == 3 && foreign.stderr.contains("does not build to the profiled kernel"),
        "{}",
        foreign.stderr
    );
    assert_eq!((with("true").status, with("true {out}").status, string(&file)), (2, 2, before));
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
