//! Tests `fix` without a compiler. Any patch that it prints must be one that ran on an H100. `scripts/check-patches`
//! does the same for the patches that need a compiler.

use std::fs;

use serde_json::json;

use crate::harness::*;

/// Runs `fix` on each program of a corpus, and returns the sorted names of those that get a patch. Asserts that each
/// patch is the committed one, and that every other program gets a reason.
///
/// `folder_of` gives the folder of a program's source within the corpus.
fn patched_without_a_compiler(corpus: &str, folder_of: fn(&str) -> &str) -> Vec<String> {
    let mut patched = Vec::new();
    for entry in fs::read_dir(in_repository(&format!("{corpus}/reports"))).unwrap() {
        let report = entry.unwrap().path();
        let name = report.file_stem().unwrap().to_str().unwrap();
        let root = in_repository(corpus).join(folder_of(name));
        let run = finish(command(&["fix", report.to_str().unwrap()]).current_dir(root), &[]);
        if run.stdout.is_empty() {
            run.assert_stderr_says(if run.status == 3 { "Advice" } else { "left alone" });
            continue;
        }
        let committed = fs::read(in_repository(&format!("{corpus}/patches/{name}.diff"))).unwrap_or_default();
        assert_eq!(run.stdout, String::from_utf8_lossy(&committed), "{name}: run it on a GPU again");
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
        assert!(patched.contains(&name.to_owned()), "{name} is not among {patched:?}");
    }
}

#[test]
fn advice_names_no_part_whose_offset_is_unknown() {
    let report = "validation/hazards/reports/constant_offsets.ncu-repz";
    let root = "validation/hazards/constant_offsets";
    let without_offsets = fix_plan(report, root, &[]);
    assert_eq!(column(list(&without_offsets["unpatched"]), "array"), ["pool"]);
    let with_offsets = fix_plan(report, root, &["--arg", "c+0=0", "--arg", "c+4=1024", "--arg", "c+8=2048"]);
    assert_eq!(column(list(&with_offsets["unpatched"]), "array"), ["tile"]);
}

#[test]
fn a_swizzle_is_not_forced_on_an_instance_that_has_its_own() {
    let plan = fix_plan(&report("hgemm"), "sample-reports/kernels", &[]);
    assert_eq!(plan["patches"], json!([]));
    assert_says(&plan["unpatched"][0]["reason"], "could slow down launch 2 of tc::hgemm<tc::Swizzled>");
}

#[test]
fn a_file_outside_the_root_gets_advice() {
    let empty = Scratch::new();
    let plan = fix_plan(TRANSPOSE, &empty.root(), &["--write"]);
    assert_eq!(plan["patches"], json!([]));
    assert_eq!(plan["unpatched"][0]["array"], "tile");
    assert_says(&plan["unpatched"][0]["reason"], "not under the source root");
    assert_says(&plan["unpatched"][0]["advice"], "[32][33]");
}

#[test]
fn an_array_that_tma_moves_gets_advice() {
    let run = fix(&report("hopper"), "validation/practice", &[]);
    run.assert_status(3).assert_no_stdout();
    for words in ["`sm.C`", "TMA moves it at hopper.cu:70", "x ^ ((y & 7) << 3)", "128-byte mode"] {
        run.assert_stderr_says(words);
    }
}

#[test]
fn bins_that_data_picks_are_left_alone() {
    fix(&report("radix.before"), "validation/practice", &["-k", "topk"])
        .assert_status(0)
        .assert_no_stdout()
        .assert_stderr_says("left alone");
}

#[test]
fn a_triton_kernel_gets_advice() {
    let plan = fix_plan(&report("gram"), "validation/practice", &[]);
    assert_says(&plan["unpatched"][0]["advice"], "Drop the `tl.trans`");
}

/// Returns the number and the text of the line that declares the tile of `transpose_naive`.
fn tile_declaration() -> (usize, String) {
    let source = read_text(TRANSPOSE_SOURCE);
    let (index, line) = source.lines().enumerate().find(|(_, line)| line.contains("tile[TILE][TILE]")).unwrap();
    (index + 1, line.to_owned())
}

#[test]
fn a_fix_in_explain_has_its_line_its_bytes_and_its_worth() {
    let fix = &explain_kernel("transpose", NAIVE)["fixes"][0];
    let (line, _) = tile_declaration();
    assert_eq!(fix["lines_to_edit"][0]["line"], line);
    assert_eq!(fix["byte_range"], json!([1024, 1024 + 32 * 32 * 4]));
    let saved = number(&fix["time_saved"]["estimate"]);
    assert!(saved > 0.3, "the fix saves {saved} of the time");
}

#[test]
fn sarif_carries_the_edit() {
    let sarif = check(&[TRANSPOSE, "--format", "sarif"]).json();
    let edit = &sarif["runs"][0]["results"][0]["fixes"][0]["artifactChanges"][0]["replacements"][0];
    let (line, declaration) = tile_declaration();
    let column = declaration.rfind("TILE").unwrap() + 1;
    let region = json!({"startLine": line, "startColumn": column, "endLine": line, "endColumn": column + 4});
    assert_eq!(edit, &json!({"deletedRegion": region, "insertedContent": {"text": "TILE + 1"}}));
}

#[test]
fn a_copy_of_the_source_in_a_cache_or_an_installed_environment_is_not_the_users() {
    let source = read_text("validation/other-traffic/held-out/heldout.cu");
    for mark in ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta/history"] {
        let scratch = Scratch::new();
        scratch.write(&format!("tool/{mark}"), "");
        scratch.write("tool/heldout.cu", &source);
        let plan = fix_plan(&report("heldout"), &scratch.root(), &["-k", "add_transposed"]);
        assert_says(string(&plan["unpatched"][0]["reason"]), "not under the source root");
    }
}
