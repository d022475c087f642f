//! Tests what the gate, `check`, makes of folders, baselines and inputs that may be incomplete.

use serde_json::json;

use crate::harness::*;

/// Writes the stencil's Raw page after a line of ncu's log, and returns its path.
fn page_after_message(scratch: &Scratch, message: &str) -> String {
    scratch.write("raw.csv", format!("{message}\n{}", read_text(STENCIL_RAW)))
}

/// Makes a folder with a report that has no conflicts, and one more file.
fn clean_folder_with(name: &str, content: &[u8]) -> Scratch {
    let folder = Scratch::new();
    folder.write("clean.ncu-rep", read_bytes(&report("clean")));
    folder.write(name, content);
    folder
}

/// Asserts that in every format `check` ends with an error that gives `reason`, and claims no success.
#[track_caller]
fn assert_never_passes(arguments: &[&str], reason: &str) {
    for format in ["text", "markdown", "github", "json", "sarif"] {
        let run = check(&[&["--format", format], arguments].concat());
        run.assert_error(reason);
        assert_lacks(&run.stdout.to_lowercase(), "passed");
        if format == "sarif" {
            run.assert_stdout_says("\"executionSuccessful\": false");
        }
    }
}

#[test]
fn an_ordinary_line_of_ncus_log_does_not_fail_the_gate() {
    let scratch = Scratch::new();
    let raw = page_after_message(&scratch, "==PROF== Connected");
    check(&[&raw, "--launch", &launch_id(STENCIL_RAW, "stencil_padded")]).assert_status(0);
}

#[test]
fn nothing_passes_after_a_message_that_launches_may_be_missing() {
    let scratch = Scratch::new();
    let conflict_free = launch_id(STENCIL_RAW, "stencil_padded");
    for message in ["==ERROR== LaunchFailed", "==WARNING== No lineinfo available for other_kernel"] {
        let raw = page_after_message(&scratch, message);
        assert_never_passes(&[&raw, "--launch", &conflict_free], message);
        assert_never_passes(&[&report("stencil"), &raw, "--launch", &conflict_free], message);
        // Other commands only warn.
        run(&[&raw]).assert_status(0);
    }
}

#[test]
fn nothing_passes_when_a_named_launch_is_missing() {
    assert_never_passes(&[&report("clean"), "--launch", "0,17"], "--launch names 17");
}

#[test]
fn nothing_passes_beside_a_report_that_is_cut_off() {
    let (scratch, clean) = (Scratch::new(), report("clean"));
    assert_never_passes(&[&clean, &scratch.write("cut.ncu-rep", &read_bytes(&clean)[..9000])], "cut off");
}

#[test]
fn a_folder_names_what_it_skips() {
    for (name, content) in [
        ("notes.md", &b"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum 5\n"[..]),
        ("ncu.log", b"==PROF== Report: clean.ncu-rep\n"),
        ("empty.log", b""),
    ] {
        let folder = clean_folder_with(name, content);
        let run = check(&[&folder.root(), "--format", "json"]);
        run.assert_status(0).assert_stderr_says(name);
        assert_eq!(run.json()["skipped"], json!([folder.path(name)]));
    }
}

#[test]
fn a_folder_does_not_skip_a_bad_file_that_looks_like_ncus() {
    for (name, content, reason) in [
        ("raw.csv", &b""[..], "is empty"),
        ("raw.csv", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("raw.csv", b"ID|Process ID|Kernel Name\n0|7|staged\n", "looks like ncu's"),
        ("b.ncu-rep", b"PK\x03\x04", "zip archive"),
        ("ncu.log", b"==PROF== Connected to process 7\n", "no results"),
    ] {
        let folder = clean_folder_with(name, content);
        assert_never_passes(&[&folder.root()], reason);
    }
}

#[test]
fn an_empty_report_cannot_pass_from_a_folder() {
    let folder = clean_folder_with("empty.ncu-rep", b"");
    check(&[&folder.root()]).assert_status(2);
}

#[cfg(unix)]
#[test]
fn links_are_followed_once() {
    let scratch = Scratch::new();
    scratch.write("elsewhere/a.ncu-rep", read_bytes(TRANSPOSE));
    std::fs::create_dir(scratch.path("in")).unwrap();
    for (target, link) in
        [("elsewhere", "in/first"), ("elsewhere", "in/second"), ("elsewhere/a.ncu-rep", "in/third"), ("in", "in/loop")]
    {
        std::os::unix::fs::symlink(scratch.path(target), scratch.path(link)).unwrap();
    }
    assert_eq!(triage(&[&scratch.path("in")]).len(), 3);
}

#[test]
fn a_baseline_never_includes_the_input() {
    let scratch = Scratch::new();
    let good = scratch.write("runs/good.ncu-rep", read_bytes(&report("applied_after")));
    let bad = scratch.write("runs/bad.ncu-rep", read_bytes(&report("applied_before")));
    let copy = scratch.write("copy.ncu-rep", read_bytes(&bad));
    let (folder, store) = (scratch.path("runs"), scratch.path("runs.db"));
    for input in [&good, &bad] {
        text(&["import", input, "--db", &store]);
    }
    check(&[&bad, "--baseline", &folder]).assert_status(1);
    check(&[&copy, "--baseline", &folder]).assert_status(1);
    check(&[&bad, "--baseline", &store]).assert_status(1);
    check(&[&bad, "--baseline", &copy]).assert_stderr_says("nothing but the input itself");
}

#[test]
fn the_latest_run_is_the_one_imported_last() {
    let scratch = Scratch::new();
    let store = scratch.path("runs.db");
    for input in [TRANSPOSE, STENCIL_RAW, TRANSPOSE] {
        text(&["import", input, "--db", &store]);
    }
    assert_same(&triage(&[&store, "--run", "latest"]), &triage(&[TRANSPOSE]), &["kernel"], "the latest run");
}

#[test]
fn each_of_many_source_pages_finds_its_raw_page() {
    let scratch = Scratch::new();
    // The runs have the same kernel, and a run's number is also its count of wavefronts.
    for run in 1..=80 {
        let raw = format!(
            "ID,Process ID,Kernel Name,memory_l1_wavefronts_shared,memory_l1_wavefronts_shared_ideal\n\
             0,{run},k(),{run},1\n"
        );
        let source = format!(
            "Kernel Name,k()\n\
             Address,Source,L1 Wavefronts Shared,L1 Wavefronts Shared Ideal\n\
             0x0,\"STS [R0], R1\",{run},1\n\
             0x10,EXIT,0,0\n"
        );
        scratch.write(&format!("raw/{run}.csv"), raw);
        scratch.write(&format!("source/{run}.csv"), source);
    }
    let launches = triage(&[&scratch.root()]);
    assert_eq!(launches.len(), 80);
    for launch in launches {
        assert_eq!(list(&launch["lines"]).len(), 1, "the lines of {launch}");
    }
}
