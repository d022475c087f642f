//! Which file `fix` patches, and what it keeps of it.

use std::fs;

use crate::harness::*;
use crate::patches::{fix, plan, transposes};

const SOURCE: &str = "sample-reports/kernels/transpose.cu";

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

#[cfg(unix)]
#[test]
fn write_keeps_hard_links_and_permissions() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let (scratch, file) = transposes(|text| text);
    let elsewhere = Scratch::new();
    let link = elsewhere.path("link.cu");
    fs::hard_link(&file, &link).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    assert_eq!(fix(TRANSPOSE, &scratch.path(""), &["--write"]).status, 0);
    assert!(string(&link).contains("tile[TILE][TILE + 1];"));
    let metadata = fs::metadata(&file).unwrap();
    assert_eq!((metadata.nlink(), metadata.mode() & 0o777), (2, 0o640));
}

#[test]
fn write_leaves_a_read_only_file_and_says_why() {
    let (scratch, file) = transposes(|text| text);
    let before = string(&file);
    let mut permissions = fs::metadata(&file).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&file, permissions).unwrap();
    let run = fix(TRANSPOSE, &scratch.path(""), &["--write"]);
    assert_eq!(run.status, 2);
    assert!(run.stderr.contains("is read-only"), "{}", run.stderr);
    assert_eq!(string(&file), before);
}

#[test]
fn of_identical_files_the_one_on_the_compiled_path_is_patched() {
    let compiled = launch("transpose", 0)["lines"][0]["file"].as_str().unwrap().to_owned();
    let folder = compiled.rsplit('/').nth(1).unwrap();
    let scratch = Scratch::new();
    let [backup, own] =
        ["backup", folder].map(|folder| scratch.write(&format!("{folder}/transpose.cu"), bytes(SOURCE)));
    assert_eq!(fix(TRANSPOSE, &scratch.path(""), &["--write"]).status, 0);
    assert_eq!(bytes(&backup), bytes(SOURCE));
    assert!(string(&own).contains("tile[TILE][TILE + 1];"));
}

#[test]
fn of_identical_files_that_are_equally_likely_none_is_patched() {
    let scratch = Scratch::new();
    let files = ["old", "new"].map(|folder| scratch.write(&format!("{folder}/transpose.cu"), bytes(SOURCE)));
    let plan = plan(TRANSPOSE, &scratch.path(""), &["--write"]);
    assert_says(&plan["unpatched"][0]["reason"], "several files under the source root");
    assert_eq!(files.map(|file| bytes(&file)), [bytes(SOURCE), bytes(SOURCE)]);
}

#[test]
fn a_diff_applies_in_the_folder_that_fix_ran_in() {
    let scratch = Scratch::new();
    scratch.write("gpu/kernels/transpose.cu", bytes(SOURCE));
    let report = scratch.write("report.ncu-rep", bytes(TRANSPOSE));
    let run = finish(command(&["fix", &report, "--source-root", "gpu"]).current_dir(scratch.path("")), &[]);
    assert!(run.stdout.starts_with("--- a/gpu/kernels/transpose.cu\n"), "{}", run.stdout);
}
