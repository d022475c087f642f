//! Tests kernels in Python, on the reports of `validation/python`. Each expected edit is the one that `tune` measured to be
//! faster on a GPU, with the script's own check of its result passing.

use std::fs::File;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::*;

const SCRIPTS: &str = "validation/python";
const PADDED: &str = "+    __shared__ float tile[32][33];";

fn python_report(name: &str) -> String {
    in_repository(&format!("{SCRIPTS}/reports/{name}.ncu-repz")).to_str().unwrap().to_owned()
}

fn script(name: &str) -> String {
    read_text(&format!("{SCRIPTS}/{name}.py"))
}

/// Runs `fix` on a report, in a folder that has only these files.
fn fix_among(report: &str, files: &[(&str, &[u8])], flags: &[&str]) -> (Run, Scratch) {
    let scratch = Scratch::new();
    for (name, text) in files {
        scratch.write(name, text);
    }
    (fix(&python_report(report), &scratch.root(), flags), scratch)
}

#[test]
fn each_framework_gets_the_line_and_the_name_of_its_script() {
    for (name, kernel, code) in [
        ("raw_kernel", "flip", "= tile[x][y]"),
        ("raw_module", "row_sums<float, (int)32>", "(c * 7)"),
        ("raw_dynamic", "flip", "= tile[x * SIDE + y]"),
        ("formatted", "flip", "= tile[x][y]"),
        ("nvrtc_program", "flip", "= tile[x][y]"),
        ("inline_extension", "row_energy", "0.9f"),
        ("tensor_extension", "flip", "= tile[x * 32 + y]"),
        ("shared_array", "flip", "= tile[x, y]"),
        ("numba_product", "times_transposed", "right[tx, k]"),
        ("gluon_flip", "flip", "tile.load"),
    ] {
        let line = script(name).lines().position(|line| line.contains(code)).unwrap() + 1;
        let answer = text(&["explain", &python_report(name), "--source-root", SCRIPTS]);
        assert_starts_with(&answer, &format!("{kernel}   grid"));
        assert_says(&answer, &format!("  {name}.py:{line}   "));
        assert_lacks(&answer, "keep byte");
    }
}

#[test]
fn the_patch_changes_the_script() {
    for (name, new_text) in [
        ("raw_kernel", PADDED),
        ("nvrtc_program", PADDED),
        ("shared_array", "cuda.shared.array((32, 33), float32)"),
        ("numba_product", "+TILE_PLUS_4 = TILE + 4"),
        ("gluon_flip", "SwizzledSharedLayout(1, 1, 32, [1, 0])"),
        ("gluon_swizzled", "SwizzledSharedLayout(vec=1, per_phase=1, max_phase=32, order=[1, 0])"),
    ] {
        let plan = fix_plan(&python_report(name), SCRIPTS, &[]);
        let patch = only(list(&plan["patches"]));
        assert_says(string(&patch["diff"]), &format!("+++ b/{SCRIPTS}/{name}.py\n"));
        assert_says(string(&patch["diff"]), new_text);
        assert_eq!((number(&patch["excess_after"]), list(&plan["unpatched"]).len()), (0.0, 0), "{name}");
    }
}

#[test]
fn a_string_that_is_filled_in_gets_advice() {
    let run = fix(&python_report("formatted"), SCRIPTS, &[]);
    run.assert_status(3).assert_no_stdout().assert_stderr_says("formatted.py:6 is filled in");
    run.assert_stderr_says("`[32][33]`");
}

#[test]
fn a_generated_file_is_never_patched() {
    let script = script("inline_extension");
    let generated = script.split("\"\"\"").nth(3).unwrap();
    let (run, _) = fix_among("inline_extension", &[("build/cuda.cu", generated.as_bytes())], &[]);
    run.assert_status(3).assert_no_stdout().assert_stderr_says("generated from a Python string");
}

#[test]
fn of_two_scripts_with_the_string_only_the_one_that_ran_is_patched() {
    let text = script("raw_kernel");
    let (run, _) = fix_among("raw_kernel", &[("copy.py", text.as_bytes()), ("raw_kernel.py", text.as_bytes())], &[]);
    run.assert_stdout_says("+++ b/raw_kernel.py").assert_stdout_lacks("copy.py");
    let (run, _) = fix_among("raw_kernel", &[("copy.py", text.as_bytes()), ("other.py", text.as_bytes())], &[]);
    run.assert_no_stdout().assert_stderr_says("both copy.py:5 and other.py:5");
}

#[test]
fn a_string_that_has_changed_is_not_patched() {
    let changed = script("raw_kernel").replace("tile[x][y]", "tile[x][y ^ 1]");
    let (run, _) = fix_among("raw_kernel", &[("raw_kernel.py", changed.as_bytes())], &[]);
    run.assert_status(3).assert_no_stdout().assert_stderr_says("has changed since");
}

#[test]
fn without_the_compiled_text_a_newer_script_is_not_believed() {
    let scratch = Scratch::new();
    let report = scratch.write("report.ncu-rep", read_bytes(&python_report("raw_kernel.no-source")));
    scratch.write("raw_kernel.py", script("raw_kernel"));
    let explain = || finish(command(&["explain", "report.ncu-rep"]).current_dir(scratch.root()), &[]);
    explain().assert_stdout_says("raw_kernel.py:11");
    File::options()
        .write(true)
        .open(report)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(60))
        .unwrap();
    explain().assert_stdout_lacks("raw_kernel.py").assert_stderr_says("was written after the report");
}

#[test]
fn a_file_that_the_script_reads_is_patched() {
    let script = script("raw_kernel");
    let code = script.split("\"\"\"").nth(3).unwrap();
    let files = [("raw_kernel.py", &b"RawKernel(open('flip.cu').read(), 'flip')"[..]), ("flip.cu", code.as_bytes())];
    for report in ["raw_kernel", "raw_kernel.no-source"] {
        fix_among(report, &files, &[]).0.assert_stdout_says("+++ b/flip.cu").assert_stdout_says(PADDED);
    }
}

#[test]
fn without_the_compiled_text_a_script_that_did_not_run_is_not_taken() {
    let text = script("nvrtc_program");
    let among = |main: &str| {
        fix_among("nvrtc_program", &[("nvrtc_program.py", main.as_bytes()), ("old.py", text.as_bytes())], &[]).0
    };
    among("import library").assert_status(3).assert_no_stdout();
    among("import old").assert_stdout_says("+++ b/old.py");
}

#[test]
fn a_constant_that_another_script_sets_gets_no_padded_copy() {
    let text = script("numba_product");
    let sweep = b"import numba_product as kernels\nkernels.TILE = 16";
    let (run, _) = fix_among("numba_product", &[("numba_product.py", text.as_bytes()), ("sweep.py", sweep)], &[]);
    run.assert_status(3).assert_no_stdout().assert_stderr_says("other code may set the constant");
}

#[test]
fn a_script_keeps_its_line_endings() {
    for name in ["raw_kernel", "numba_product"] {
        let (file, plain) = (format!("{name}.py"), script(name));
        let written = |text: &str| {
            let (run, scratch) = fix_among(name, &[(&file, text.as_bytes())], &["--write"]);
            run.assert_status(0);
            read_text(&scratch.path(&file))
        };
        let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_ne!(written(&plain), plain);
        assert_eq!(written(&on_windows(&plain)), on_windows(&written(&plain)));
    }
}

#[test]
fn json_has_the_bytes_of_a_diff_that_is_not_utf_8() {
    let text = script("raw_kernel");
    let (start, end) = text.split_once("\n\nSOURCE").unwrap();
    let latin_1 = [start.as_bytes(), b"\n# caf\xe9\nSOURCE", end.as_bytes()].concat();
    let (run, _) = fix_among("raw_kernel", &[("raw_kernel.py", &latin_1)], &["--format", "json"]);
    let diff = BASE64_STANDARD.decode(string(&run.json()["patches"][0]["diff_base64"])).unwrap();
    assert!(memchr::memmem::find(&diff, b"\n # caf\xe9\n").is_some(), "{run}");
    assert_lacks(&fix_plan(&python_report("raw_kernel"), SCRIPTS, &[]), "diff_base64");
}

#[test]
fn each_hint_names_the_frameworks_own_option() {
    for (name, option) in [
        ("raw_kernel.no-lineinfo", "`options=(\"-lineinfo\",)`"),
        ("shared_array.no-lineinfo", "`@cuda.jit(lineinfo=True)`"),
    ] {
        let answer = text(&["explain", &python_report(name)]);
        assert_says(&answer, option);
        assert_lacks(&answer, "nvcc -lineinfo");
    }
}

#[test]
fn predict_answers_in_the_notation_of_gluon() {
    let layout = "gl.SwizzledSharedLayout(vec=1, per_phase=1, max_phase=1, order=[1, 0])";
    run(&["predict", "--layout", layout, "--shape", "32,32", "--at", "lane, 0"])
        .assert_stdout_says("32 wavefronts where 1 would do")
        .assert_stdout_says("Fix: use the layout `SwizzledSharedLayout(1, 1, 32, [1, 0])`");
    run(&["predict", "--layout", layout, "--at", "lane, 0"]).assert_error("--shape 32,64");
}

#[test]
fn a_namesake_in_a_cpp_file_does_not_stop_the_patch_of_a_string() {
    let other = b"void flip(float*);\nint main() { cudaLaunchCooperativeKernel((void*)flip, 1, 32, 0, 4096); }\n";
    let text = script("nvrtc_program");
    let (run, _) = fix_among("nvrtc_program", &[("nvrtc_program.py", text.as_bytes()), ("main.cu", other)], &[]);
    run.assert_status(0).assert_stdout_says(PADDED);
}

#[test]
fn explain_reads_a_string_with_the_macros_of_its_script() {
    // Only with `-DSIDE=32` is there the swizzle that `tune` kept.
    let answer = text(&["explain", "--verbose", &python_report("raw_dynamic"), "--source-root", SCRIPTS]);
    assert_says(&answer, "For any value `p` of `SIDE`");
    assert_says(&answer, "  smemlens fix ");
}

#[test]
fn a_derived_patch_says_that_it_costs_a_block() {
    fix(&python_report("inline_extension"), SCRIPTS, &[]).assert_stderr_says("holds 12 blocks instead of 13");
}
