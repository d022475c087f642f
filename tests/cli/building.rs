//! How `fix` compiles. Shell scripts stand in for the compiler: they hand back code that a report holds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;
use crate::patches::{fix, plan, transposes};

/// A project with the source of the `fa` report in `src/`, and an nvcc that logs its arguments, one to a line.
struct MockProject(Scratch);

impl MockProject {
    /// Its nvcc gives the code of the report `unpatched` for the unpatched source, and that of `fa.best` for a patch.
    fn new(unpatched: &str) -> Self {
        let scratch = Scratch::new();
        let source = scratch.write("project/src/fa.cu", bytes("validation/practice/fa.before.cu"));
        let (before, after) = (embedded_code(&scratch, unpatched), embedded_code(&scratch, "fa.best"));
        let log = scratch.path("log");
        let script = format!(
            r#"#!/bin/sh
            printf '%s\n' "$@" >> {log}
            mode=$1
            while [ $# -gt 3 ]; do shift; done
            if [ "$mode" = -M ]; then printf 'fa.o : %s\n' "$1" > "$3"
            elif cmp -s "$1" {source}; then cp {before} "$3"
            else ! grep -q 'THREADS, bytes +' "$1" && cp {after} "$3"; fi"#
        );
        fs::set_permissions(scratch.write("toolkit/bin/nvcc", script), fs::Permissions::from_mode(0o755)).unwrap();
        scratch.write("fa.ncu-rep", bytes(&report("fa.before")));
        Self(scratch)
    }

    /// Runs in a folder of the project.
    fn plan_in(&self, folder: &str, more: &[&str]) -> Value {
        let mut fix = command(&[&["fix", &self.0.path("fa.ncu-rep"), "--format", "json"], more].concat());
        fix.env("CUDA_HOME", self.0.path("toolkit")).current_dir(self.0.path(&format!("project/{folder}")));
        let run = finish(&mut fix, &[]);
        serde_json::from_str(&run.stdout).expect(&run.stderr)
    }

    fn nvcc_was_given(&self, argument: &str) -> bool {
        fs::read_to_string(self.0.path("log")).unwrap_or_default().lines().any(|line| line == argument)
    }
}

#[test]
fn from_a_build_folder_the_file_is_compiled_with_the_flags_that_shape_its_code() {
    let project = MockProject::new("fa.before");
    let (root, build) = (project.0.path("project"), project.0.path("project/build"));
    project.0.write("project/build/CMakeCache.txt", format!("CMAKE_HOME_DIRECTORY:INTERNAL={root}\n"));
    let compile = "./their-nvcc -ccbin ./their-gcc -DLEVEL=3 -I../include --use_fast_math -c ../src/fa.cu";
    let database = json!([{"directory": build, "file": "../src/fa.cu", "command": compile}]);
    project.0.write("project/build/compile_commands.json", database.to_string());

    let plan = project.plan_in("build", &[]);
    assert_eq!(plan["patches"][0]["trust"], "compiled");
    assert_says(&plan["patches"][0]["diff"], "--- a/src/fa.cu");
    for argument in ["-DLEVEL=3", &format!("{build}/../include"), "--use_fast_math"] {
        assert!(project.nvcc_was_given(argument), "{argument}");
    }
    assert!(!project.nvcc_was_given("-ccbin"));
    assert_eq!(fs::read_dir(project.0.path("project/src")).unwrap().count(), 1);
}

#[test]
fn a_build_that_gives_another_kernel_says_what_differs_and_which_flag_helps() {
    let plan = MockProject::new("fa.best").plan_in("", &[]);
    assert_eq!(plan["patches"], json!([]));
    assert_says(&plan["unpatched"][0]["reason"], "it has other conflicts at fa.cu:");
    assert_says(&plan["unpatched"][0]["reason"], "--nvcc-arg");
}

#[test]
fn no_compile_runs_no_compiler_and_leaves_a_swizzle_as_advice() {
    let project = MockProject::new("fa.before");
    let plan = project.plan_in("", &["--no-compile"]);
    assert_eq!(plan["patches"], json!([]));
    assert_says(&plan["unpatched"][0]["reason"], "leave out --no-compile");
    assert!(!project.nvcc_was_given("-M"));
}

/// Its "compiler" gives the profiled code for the unpatched source, and for a patch that leaves the launch alone, that of
/// another report.
fn built_as(name: &str, patched: &str) -> Value {
    let scratch = Scratch::new();
    let source = string(&format!("validation/practice/{name}.before.cu"));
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
fn a_layout_that_a_build_has_refuted_is_not_advised() {
    let plan = built_as("sgemm", "sgemm.literal");
    assert_eq!(plan["unpatched"][0]["time_saved"], Value::Null);
    assert!(!plan["unpatched"][0]["advice"].as_str().unwrap().contains("keep element"), "{plan}");
}

#[test]
fn a_build_folder_with_absolute_paths_builds_the_copy_and_writes_only_there() {
    let (scratch, file) = transposes(|text| text);
    let (code, elsewhere) = (Scratch::new(), Scratch::new());
    let (object, seen) = (scratch.path("build/transpose.o"), elsewhere.path("seen"));
    let script = format!("cat '{file}' >> {seen}; cp {} {object}; cp {object} $1", embedded_code(&code, "transpose"));
    scratch.write("build/make.sh", script);
    fix(TRANSPOSE, &scratch.path(""), &["--build", "sh build/make.sh {out}"]);
    assert!(string(&seen).contains("tile[TILE][TILE + 1];"));
    assert!(!Path::new(&object).exists());
}

#[test]
fn an_interrupt_stops_the_build_and_removes_the_copy() {
    let (scratch, _) = transposes(|text| text);
    let (temporary, elsewhere) = (Scratch::new(), Scratch::new());
    let started = elsewhere.path("started");
    let build = format!("touch {started}; sleep 600; true {{out}}");
    let mut fix = command(&["fix", TRANSPOSE, "--source-root", &scratch.path(""), "--build", &build]);
    let mut child = fix.env("TMPDIR", temporary.path("")).stderr(Stdio::null()).spawn().unwrap();
    while !Path::new(&started).exists() {
        assert_eq!(child.try_wait().unwrap(), None, "it ended before its build began");
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(fs::read_dir(temporary.path("")).unwrap().count(), 0);
}
