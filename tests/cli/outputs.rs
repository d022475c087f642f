//! Tests where answers go: files, pipes, SARIF, and the logs of CI runners.

use crate::harness::*;

/// A kernel's name that GitHub Actions and Azure Pipelines would take for commands.
const COMMANDING_NAME: &str = "::error::x ##[group]y";

/// Writes a Source page with commands for CI runners in its file name, its log, a kernel's name, a path and a line of
/// source. Returns its path.
fn page_with_runner_commands(scratch: &Scratch) -> String {
    let page = read_text(STENCIL_SOURCE)
        .replace("stencil_tight", COMMANDING_NAME)
        .replace("/src/kernels/stencil.cu", "::stop-commands::##vso[task.z].cu")
        .replace("tile[y][x] = centre;", "::warning::a ###[error]b");
    scratch.write("##[error].csv", format!("==ERROR== ##[error]\n{page}"))
}

#[test]
fn no_text_from_an_input_commands_a_ci_runner() {
    let scratch = Scratch::new();
    let input = page_with_runner_commands(&scratch);
    let mut commands = vec![("check", "github"), ("check", "sarif")];
    for name in ["triage", "explain", "heatmap", "check"] {
        commands.extend([(name, "text"), (name, "markdown"), (name, "json")]);
    }
    for (name, format) in commands {
        let run = run(&[name, &input, "--format", format]);
        for line in run.stdout.lines().chain(run.stderr.lines()) {
            let is_our_annotation = format == "github" && line.contains("title=smemlens ");
            if !is_our_annotation {
                assert!(!line.trim_start().starts_with("::"), "{name} as {format} prints a command: {line}");
            }
            for marker in ["##[", "##vso["] {
                assert!(!line.contains(marker), "{name} as {format} prints a command: {line}");
            }
        }
    }
}

#[test]
fn a_name_that_is_escaped_for_ci_runners_reads_back_from_json() {
    let scratch = Scratch::new();
    let launches = triage(&[&page_with_runner_commands(&scratch)]);
    assert_eq!(column(&launches, "kernel"), [COMMANDING_NAME, "stencil_padded"]);
}

#[test]
fn a_sarif_rule_has_a_full_description() {
    let sarif = check(&[TRANSPOSE, "--format", "sarif"]).json();
    let rule = &sarif["runs"][0]["tool"]["driver"]["rules"][0];
    let (full, short) = (string(&rule["fullDescription"]["text"]), rule["shortDescription"]["text"].to_string());
    assert!(full.len() > short.len(), "{full:?} says no more than {short}");
}

#[test]
fn a_sarif_result_has_a_file_uri_and_plain_text() {
    let sarif = check(&[TRANSPOSE, "--format", "sarif"]).json();
    let result = &sarif["runs"][0]["results"][0];
    let uri = &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"];
    assert_eq!(uri, "file:///src/kernels/transpose.cu");
    assert_says(&result["message"], "[32][33]");
}

/// Writes the stencil's HTML page to `path`, and returns what was printed meanwhile.
#[cfg(unix)]
#[track_caller]
fn write_page(path: &str) -> String {
    text(&["heatmap", STENCIL_SOURCE, "-o", path])
}

/// Returns the page that [`write_page`] writes to a new file.
#[cfg(unix)]
fn expected_page() -> String {
    let scratch = Scratch::new();
    write_page(&scratch.path("page.html"));
    let page = read_text(&scratch.path("page.html"));
    assert!(page.len() > 1000, "the page is only {page:?}");
    page
}

#[cfg(unix)]
#[test]
fn an_output_behind_a_symbolic_link_is_written_and_keeps_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::new();
    let private = scratch.write("private.html", "old");
    std::fs::set_permissions(&private, PermissionsExt::from_mode(0o600)).unwrap();
    symlink(&private, scratch.path("link.html")).unwrap();
    write_page(&scratch.path("link.html"));
    assert!(read_text(&private) == expected_page(), "the link's target is not the page");
    assert_eq!(std::fs::metadata(&private).unwrap().permissions().mode() & 0o777, 0o600);
}

#[cfg(unix)]
#[test]
fn an_output_keeps_its_hard_links() {
    let scratch = Scratch::new();
    let (first, second) = (scratch.write("first.html", "old"), scratch.path("second.html"));
    std::fs::hard_link(&first, &second).unwrap();
    write_page(&second);
    assert!(read_text(&first) == expected_page(), "the other link is not the page");
}

#[cfg(unix)]
#[test]
fn an_output_may_be_a_pipe() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink("/dev/stdout", scratch.path("pipe.html")).unwrap();
    assert!(write_page(&scratch.path("pipe.html")) == expected_page(), "standard output is not the page");
}
