//! Where answers go: files, stores, and the logs of CI runners.

use serde_json::Value;

use crate::harness::*;

#[test]
fn no_text_from_an_input_commands_a_ci_runner() {
    let scratch = Scratch::new();
    let page = string(STENCIL_SOURCE)
        .replace("stencil_tight", "::error::x ##[group]y")
        .replace("/src/kernels/stencil.cu", "::stop-commands::##vso[task.z].cu")
        .replace("tile[y][x] = centre;", "::warning::a ###[error]b");
    let input = scratch.write("##[error].csv", format!("==ERROR== ##[error]\n{page}"));
    let formats = ["text", "markdown", "json"];
    let mut commands: Vec<_> = ["triage", "explain", "heatmap", "check"]
        .iter()
        .flat_map(|&name| formats.map(|format| (name, format)))
        .collect();
    commands.extend([("check", "github"), ("check", "sarif")]);
    for (name, format) in commands {
        let found = run(&[name, &input, "--format", format]);
        for line in found.stdout.lines().chain(found.stderr.lines()) {
            let is_ours = format == "github" && line.contains("title=smemlens ");
            assert!(is_ours || !line.trim_start().starts_with("::"), "{name} {format}: {line}");
            assert!(!line.contains("##[") && !line.contains("##vso["), "{name} {format}: {line}");
        }
    }
    assert_eq!(triage(&[&input])[0]["kernel"], "::error::x ##[group]y");
}

#[test]
fn sarif_has_descriptions_file_uris_and_plain_text() {
    let sarif: Value = serde_json::from_str(&run(&["check", TRANSPOSE, "--format", "sarif"]).stdout).unwrap();
    let (rule, result) = (&sarif["runs"][0]["tool"]["driver"]["rules"][0], &sarif["runs"][0]["results"][0]);
    assert!(
        rule["fullDescription"]["text"].as_str().unwrap().len() > rule["shortDescription"]["text"].to_string().len()
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "file:///src/kernels/transpose.cu"
    );
    assert_says(&result["message"], "[32][33]");
}

#[test]
fn options_may_come_before_the_command() {
    assert_eq!(
        text(&["--format", "json", "-k", "naive", "explain", TRANSPOSE]),
        text(&["explain", TRANSPOSE, "--format", "json", "-k", "naive"])
    );
    assert!(run(&["-k", "check", TRANSPOSE]).stderr.contains("matches --kernel"));
}

#[test]
fn each_capture_command_can_be_run_twice() {
    for arguments in
        [&["--help"][..], &["help", "metrics"], &[&report("transpose.basic-set")], &[&report("triton.graph")]]
    {
        assert!(text(arguments).contains(" -f -o report "), "{arguments:?}");
    }
}

#[test]
fn an_import_is_in_the_file_that_was_named() {
    assert!(run(&["import", STENCIL_RAW, "--db", ":memory:"]).stderr.contains("nothing would last"));
    let scratch = Scratch::new();
    let store = scratch.path("runs.db");
    text(&["import", STENCIL_RAW, "--db", &store]);
    rusqlite::Connection::open(&store).unwrap().pragma_update(None, "journal_mode", "WAL").unwrap();
    text(&["import", TRANSPOSE, "--db", &store]);
    assert_eq!(triage(&[&scratch.write("copy.db", bytes(&store))]).len(), 5);
}

#[cfg(unix)]
#[test]
fn an_output_keeps_its_mode_its_links_and_its_pipe() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::new();
    let write = |name: &str| text(&["heatmap", STENCIL_SOURCE, "-o", &scratch.path(name)]);
    let private = scratch.write("private.html", "old");
    std::fs::set_permissions(&private, PermissionsExt::from_mode(0o600)).unwrap();
    symlink(&private, scratch.path("soft.html")).unwrap();
    write("soft.html");
    let page = bytes(&private);
    assert!(page.len() > 1000 && std::fs::metadata(&private).unwrap().permissions().mode() & 0o777 == 0o600);

    std::fs::hard_link(scratch.write("first.html", "old"), scratch.path("second.html")).unwrap();
    write("second.html");
    assert_eq!(bytes(&scratch.path("first.html")), page);

    symlink("/dev/stdout", scratch.path("pipe.html")).unwrap();
    assert_eq!(write("pipe.html").as_bytes(), page);
}

#[cfg(feature = "export")]
#[test]
fn an_export_spares_its_input_and_changes_all_tables_or_none() {
    let scratch = Scratch::new();
    let input = scratch.write("in.csv", bytes(STENCIL_RAW));
    let output = command(&["export", "-", "-o", &input]).stdin(std::fs::File::open(&input).unwrap()).output().unwrap();
    assert_eq!((output.status.code(), bytes(&input)), (Some(2), bytes(STENCIL_RAW)));

    let old = scratch.write("tables/launches.csv", "old");
    std::fs::create_dir(scratch.path("tables/instructions.csv")).unwrap();
    assert_eq!(run(&["export", &input, "-o", &scratch.path("tables"), "--format", "csv"]).status, 2);
    assert_eq!((string(&old), std::fs::read_dir(scratch.path("tables")).unwrap().count()), ("old".into(), 2));
}
