//! Tests `profile` against a stand-in for ncu. The messages of that are the ones which ncu 2025.3 prints.

use crate::harness::*;
use crate::stand_in::StandIn;

#[test]
fn the_report_is_saved_and_triaged_after_the_programs_own_output() {
    let project = StandIn::new().with_program(r#"read line; echo "got $line, flags$NVCC_APPEND_FLAGS""#);
    let run = finish(project.command(&["profile"]).env_remove("NVCC_APPEND_FLAGS"), b"input\n");
    run.assert_status(0).assert_stdout_says("tiles.cu:12 32×").assert_stderr_says("profiled launch 0: flip");
    assert_starts_with(&run.stdout, "got input, flags -lineinfo\n");
    assert_eq!(triage(&[&project.0.path("project/smemlens.ncu-rep")]).len(), 3);
    assert_says(
        &project.read("tools/arguments"),
        "--filter-mode\nper-launch-config\n--kernel-name-base\nmangled\n--launch-count\n1\n",
    );
}

#[test]
fn json_is_alone_on_standard_output() {
    let run = StandIn::new().run(&["profile", "--format", "json", "-k", "^blend$"]);
    assert_eq!(column(list(&run.json()["launches"]), "kernel"), ["blend"]);
    run.assert_stderr_says("flip 2a948c01e6308000");
}

#[test]
fn only_a_pattern_of_plain_names_is_given_to_ncu() {
    for (pattern, is_given) in [("^flip$|blend", true), ("fl.p<float>|blend", false)] {
        let project = StandIn::new();
        project.run(&["profile", "-k", pattern]).assert_status(0);
        assert_eq!(project.read("tools/arguments").contains("--kernel-name\nregex:flip|blend\n"), is_given);
        assert_eq!(project.read("tools/arguments").contains("regex:"), is_given);
    }
}

#[test]
fn the_users_option_takes_the_place_of_ours() {
    for argument in ["--ncu-arg=-c3", "--ncu-arg=--launch-count=3"] {
        let project = StandIn::new();
        project.run(&["profile", argument]).assert_status(0);
        assert_lacks(&project.read("tools/arguments"), "--launch-count\n");
    }
}

#[test]
fn an_output_that_is_no_report_is_not_overwritten() {
    let project = StandIn::new();
    project.run(&["profile", "-o", "tiles.cu"]).assert_status(0);
    assert_eq!(project.files(), ["tiles.cu", "tiles.cu.ncu-rep"]);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_run() {
    StandIn::new().run(&["profile", "-o", "missing/report"]).assert_error("cannot write").assert_no_stdout();
}

#[test]
fn each_failure_gets_its_cure_and_an_earlier_report_stays() {
    let failed = "==ERROR== The application returned an error code (1).";
    let cases = [
        ("==ERROR== Nsight Compute failed to connect to the CUDA driver (stub libcuda.so[.1] on path?).", "--gpus all"),
        (
            "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission to access",
            "NVreg_RestrictProfilingToAdminUsers=0",
        ),
        (
            "==ERROR== Profiling is not supported on device 0. To find out supported GPUs refer --list-chips option.",
            "newer Nsight",
        ),
        ("==ERROR== Profiling failed because a driver resource was unavailable.", "dcgmi profile --pause"),
        ("==ERROR== Unknown Error on device 0.", "It says: Unknown Error on device 0."),
        ("==WARNING== No kernels were profiled.", "failed before it launched a kernel"),
    ];
    let cases = cases.map(|(log, cure)| (format!("{log}\n{failed}"), cure));
    let without_error = [
        ("==WARNING== No kernels were profiled.".to_owned(), "launched no kernel"),
        ("==WARNING== No kernels were profiled.\nAvailable Kernels:".to_owned(), "matches --kernel"),
    ];
    for (log, cure) in cases.into_iter().chain(without_error) {
        let project = StandIn::new().with_ncu(&format!("says='{log}'"));
        project.0.write("project/smemlens.ncu-rep", "earlier");
        project.run(&["profile"]).assert_error(cure);
        assert_eq!(project.read("project/smemlens.ncu-rep"), "earlier");
    }
}

#[test]
fn a_missing_or_old_ncu_is_named_as_the_cause() {
    finish(command(&["profile", "--", "true"]).env("PATH", ""), &[]).assert_error("ncu was not found");
    StandIn::new()
        .with_ncu("help='--metrics --import-source'")
        .run(&["profile"])
        .assert_error("too old to have `--filter-mode`");
}

#[test]
fn a_program_that_fails_late_still_gets_its_triage() {
    let run = StandIn::new().with_program("exit 7").run(&["profile"]);
    run.assert_error("the program exits with status 7").assert_stdout_says("address conflicts");
}

#[test]
fn a_kernel_without_lines_is_told_the_flag() {
    let project = StandIn::new();
    project.0.write("tools/profile.ncu-rep", read_bytes(&report("transpose.no-lineinfo")));
    project.run(&["profile"]).assert_stdout_says("-DCMAKE_CUDA_FLAGS=-lineinfo");
}
