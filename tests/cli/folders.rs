//! What the gate makes of folders, baselines and inputs that may be incomplete.

use serde_json::{Value, json};

use crate::harness::*;

/// The stencil's raw page, whose second launch is free of conflicts, after ncu has said this.
fn after_message(scratch: &Scratch, message: &str) -> String {
    scratch.write("raw.csv", format!("{message}\n{}", string(STENCIL_RAW)))
}

#[track_caller]
fn never_passes(arguments: &[&str], reason: &str) {
    for format in ["text", "markdown", "github", "json", "sarif"] {
        let found = run(&[&["check", "--format", format], arguments].concat());
        assert!(found.status == 2 && found.stderr.contains(reason), "{format}: {}", found.stderr);
        assert!(!found.stdout.to_lowercase().contains("passed"), "{}", found.stdout);
        assert!(format != "sarif" || found.stdout.contains("\"executionSuccessful\": false"));
    }
}

#[test]
fn nothing_passes_when_launches_may_be_missing() {
    let (scratch, clean) = (Scratch::new(), report("clean"));
    assert_eq!(run(&["check", &after_message(&scratch, "==PROF== Connected"), "--launch", "1"]).status, 0);
    for message in ["==ERROR== LaunchFailed", "==WARNING== No lineinfo available for other_kernel"] {
        let raw = after_message(&scratch, message);
        never_passes(&[&raw, "--launch", "1"], message);
        never_passes(&[&report("stencil"), &raw, "--launch", "1"], message);
        assert_eq!(run(&[&raw]).status, 0, "other commands only warn");
    }
    never_passes(&[&clean, "--launch", "0,17"], "--launch names 17");
    never_passes(&[&clean, &scratch.write("cut.ncu-rep", &bytes(&clean)[..9000])], "cut off");
}

#[test]
fn a_folder_names_what_it_skips_and_refuses_what_looks_like_ncus() {
    let with = |name: &str, content: &[u8]| {
        let folder = Scratch::new();
        folder.write("clean.ncu-rep", bytes(&report("clean")));
        folder.write(name, content);
        folder
    };
    let quoted = b"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum 5\n";
    for (name, content) in
        [("notes.md", &quoted[..]), ("ncu.log", b"==PROF== Report: clean.ncu-rep\n"), ("empty.log", b"")]
    {
        let folder = with(name, content);
        let found = run(&["check", &folder.path(""), "--format", "json"]);
        assert!(found.status == 0 && found.stderr.contains(name), "{name}: {}", found.stderr);
        assert_eq!(serde_json::from_str::<Value>(&found.stdout).unwrap()["skipped"], json!([folder.path(name)]));
    }
    for (name, content, reason) in [
        ("raw.csv", &b""[..], "is empty"),
        ("raw.csv", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("raw.csv", b"ID|Process ID|Kernel Name\n0|7|staged\n", "looks like ncu's"),
        ("b.ncu-rep", b"PK\x03\x04", "zip archive"),
        ("ncu.log", b"==PROF== Connected to process 7\n", "no results"),
    ] {
        never_passes(&[&with(name, content).path("")], reason);
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_once() {
    let scratch = Scratch::new();
    scratch.write("elsewhere/a.ncu-rep", bytes(TRANSPOSE));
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
    let good = scratch.write("runs/good.ncu-rep", bytes(&report("applied_after")));
    let bad = scratch.write("runs/bad.ncu-rep", bytes(&report("applied_before")));
    let (copy, store) = (scratch.write("copy.ncu-rep", bytes(&bad)), scratch.path("runs.db"));
    for input in [&good, &bad] {
        text(&["import", input, "--db", &store]);
    }
    for (input, baseline) in [(&bad, scratch.path("runs")), (&copy, scratch.path("runs")), (&bad, store)] {
        assert_eq!(run(&["check", input, "--baseline", &baseline]).status, 1, "{input} against {baseline}");
    }
    assert!(run(&["check", &bad, "--baseline", &copy]).stderr.contains("nothing but the input itself"));
}

#[test]
fn the_latest_run_is_the_one_imported_last() {
    let scratch = Scratch::new();
    let store = scratch.path("runs.db");
    for input in [TRANSPOSE, STENCIL_RAW, TRANSPOSE] {
        text(&["import", input, "--db", &store]);
    }
    assert_eq!(pick(&triage(&[&store, "--run", "latest"]), &["kernel"]), pick(&triage(&[TRANSPOSE]), &["kernel"]));
}

#[test]
fn each_of_many_source_pages_finds_its_raw_page() {
    let scratch = Scratch::new();
    for run in 1..=80 {
        let raw = format!(
            "ID,Process ID,Kernel Name,memory_l1_wavefronts_shared,memory_l1_wavefronts_shared_ideal\n0,{run},k(),{run},1\n"
        );
        let source = format!(
            "Kernel Name,k()\nAddress,Source,L1 Wavefronts Shared,L1 Wavefronts Shared Ideal\n0x0,\"STS [R0], R1\",{run},1\n0x10,EXIT,0,0\n"
        );
        scratch.write(&format!("raw/{run}.csv"), raw);
        scratch.write(&format!("source/{run}.csv"), source);
    }
    let launches = triage(&[&scratch.path("")]);
    assert!(launches.len() == 80 && launches.iter().all(|launch| list(&launch["lines"]).len() == 1));
}
