//! Tests how `fix` compiles and checks its patches. Shell scripts stand in for the compiler: they hand back code that a
//! report holds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;

/// A project with the source of the `fa` report in `src/`, and an nvcc that logs its arguments, one to a line.
struct MockProject(Scratch);

impl MockProject {
    /// Creates the project. For the unpatched source its nvcc gives the code of the report called `unpatched`. For a
    /// patch that leaves the launch alone it gives that of `fa.best`, and for any other it fails.
    fn new(unpatched: &str) -> Self {
        let scratch = Scratch::new();
        let source = scratch.write("project/src/fa.cu", read_bytes("validation/practice/fa.before.cu"));
        let (before, after) = (embedded_cubin(&scratch, unpatched), embedded_cubin(&scratch, "fa.best"));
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
        scratch.write("fa.ncu-rep", read_bytes(&report("fa.before")));
        Self(scratch)
    }

    /// Runs `fix` in a folder of the project, and returns its JSON answer.
    fn plan_in(&self, folder: &str, flags: &[&str]) -> Value {
        let mut fix = command(&[&["fix", &self.0.path("fa.ncu-rep"), "--format", "json"], flags].concat());
        fix.env("CUDA_HOME", self.0.path("toolkit")).current_dir(self.0.path(&format!("project/{folder}")));
        finish(&mut fix, &[]).json()
    }

    /// Tells whether any call of nvcc had this argument.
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
        assert!(project.nvcc_was_given(argument), "nvcc did not get {argument}");
    }
    assert!(!project.nvcc_was_given("-ccbin"), "the database chose a program to run");
    assert_eq!(fs::read_dir(project.0.path("project/src")).unwrap().count(), 1, "the files in the source folder");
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
    assert!(!project.nvcc_was_given("-M"), "nvcc was run");
}

/// Runs `fix --write --build` on the practice program `name`, and returns its JSON answer.
///
/// The build gives the profiled code for the unpatched source. For a patch that leaves the launch alone it gives the
/// code of the report called `patched`, and for any other it fails.
fn plan_when_patches_build_to(name: &str, patched: &str) -> Value {
    let scratch = Scratch::new();
    let source = read_text(&format!("validation/practice/{name}.before.cu"));
    let original = scratch.write("original", &source);
    let file = scratch.write(&format!("root/{name}.cu"), &source);
    let (before, after) = (embedded_cubin(&scratch, &format!("{name}.before")), embedded_cubin(&scratch, patched));
    let build = format!(
        "if cmp -s {name}.cu {original}; then cp {before} {{out}}; \
         else ! grep -q 'THREADS, bytes +' {name}.cu && cp {after} {{out}}; fi"
    );
    let plan = fix_plan(&report(&format!("{name}.before")), &scratch.path("root"), &["--build", &build, "--write"]);
    let has_patch = plan["patches"] != json!([]);
    assert_eq!(read_text(&file) != source, has_patch, "the file must change exactly if there is a patch: {plan}");
    plan
}

/// The plan for `sgemm` when every patch builds to code with split vector accesses. Two tests share it.
static PLAN_WITH_SPLIT_VECTORS: LazyLock<Value> =
    LazyLock::new(|| plan_when_patches_build_to("sgemm", "sgemm.literal"));

#[test]
fn a_build_that_overruns_shared_memory_is_rejected() {
    let plan = plan_when_patches_build_to("fa", "fa.literal");
    assert_says(&plan["unpatched"][0]["reason"], "leaves the block's shared memory");
}

#[test]
fn a_build_that_splits_vectors_is_rejected() {
    assert_says(&PLAN_WITH_SPLIT_VECTORS["unpatched"][0]["reason"], "128-bit accesses split into 32-bit ones");
}

#[test]
fn a_layout_that_a_build_has_refuted_is_not_advised() {
    let unpatched = &PLAN_WITH_SPLIT_VECTORS["unpatched"][0];
    assert_eq!(unpatched["time_saved"], Value::Null);
    assert_lacks(string(&unpatched["advice"]), "keep element");
}

#[test]
fn a_build_that_ignores_the_patch_is_rejected() {
    let plan = plan_when_patches_build_to("fa", "fa.before");
    assert_says(&plan["unpatched"][0]["reason"], "ignores the patched copy");
}

#[test]
fn a_sound_build_is_trusted() {
    let plan = plan_when_patches_build_to("fa", "fa.best");
    let patch = only(list(&plan["patches"]));
    assert_eq!(patch["trust"], "compiled");
    assert_eq!(patch["excess_after"], triage_kernel("fa.best", "flash_fwd")["excess"]);
}

/// Runs `fix --write` on the transposes with this build command, and asserts that their source stays as it was.
#[track_caller]
fn fix_without_change(build: &str) -> Run {
    let (project, file) = transpose_project();
    let run = fix(TRANSPOSE, &project.root(), &["--write", "--build", build]);
    assert_eq!(read_text(&file), read_text(TRANSPOSE_SOURCE), "the source after {run}");
    run
}

#[test]
fn a_failed_build_changes_nothing_and_shows_its_error() {
    fix_without_change("rm 'gpu code/transpose.cu'; echo 'no such header' >&2; false {out}")
        .assert_error("no such header");
}

#[test]
fn a_build_of_another_program_changes_nothing() {
    let scratch = Scratch::new();
    fix_without_change(&format!("cp {} {{out}}", embedded_cubin(&scratch, "stencil")))
        .assert_status(3)
        .assert_stderr_says("does not build to the profiled kernel");
}

#[test]
fn a_build_without_an_output_changes_nothing() {
    fix_without_change("true").assert_status(2);
    fix_without_change("true {out}").assert_status(2);
}

#[test]
fn a_build_folder_with_absolute_paths_builds_the_copy_and_writes_only_there() {
    let (project, file) = transpose_project();
    let elsewhere = Scratch::new();
    let (object, seen) = (project.path("build/transpose.o"), elsewhere.path("seen"));
    let cubin = embedded_cubin(&elsewhere, "transpose");
    project.write("build/make.sh", format!("cat '{file}' >> {seen}; cp {cubin} {object}; cp {object} $1"));
    fix(TRANSPOSE, &project.root(), &["--build", "sh build/make.sh {out}"]);
    assert_says(&read_text(&seen), "tile[TILE][TILE + 1];");
    assert!(!Path::new(&object).exists(), "the build wrote into the user's tree");
}

#[test]
fn an_interrupt_stops_the_build_and_removes_the_copy() {
    let (project, _) = transpose_project();
    let (temporary, elsewhere) = (Scratch::new(), Scratch::new());
    let started = elsewhere.path("started");
    let build = format!("touch {started}; sleep 600; true {{out}}");
    let mut fix = command(&["fix", TRANSPOSE, "--source-root", &project.root(), "--build", &build]);
    let mut child = fix.env("TMPDIR", temporary.root()).stderr(Stdio::null()).spawn().unwrap();
    while !Path::new(&started).exists() {
        assert_eq!(child.try_wait().unwrap(), None, "it ended before its build began");
        std::thread::sleep(Duration::from_millis(20));
    }
    let kill = Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert!(kill.success(), "kill gave {kill}");
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(fs::read_dir(temporary.root()).unwrap().count(), 0, "the temporary files left behind");
}
