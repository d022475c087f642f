use serde_json::{Value, json};

use crate::harness::*;

const VERSION_1: &str = "tests/data/store-v1.db";

fn without_input(mut launches: Vec<Value>) -> Vec<Value> {
    launches.iter_mut().for_each(|launch| launch["input"] = Value::Null);
    launches
}

fn count(database: &str, table: &str) -> Value {
    json(&["query", database, "--sql", &format!("SELECT count(*) AS n FROM {table}")])[0]["n"].clone()
}

#[test]
fn a_store_answers_as_its_inputs_did() {
    let scratch = Scratch::new();
    let database = scratch.path("runs.db");
    let (rdc, hgemm, graph) = (report("runtime_pitch.rdc"), report("hgemm"), report("triton.graph"));
    let lines_only = "tests/data/gui/transpose.source.default.csv.zst";
    for (label, inputs) in [
        ("a", &[&*rdc][..]),
        ("b", &[&hgemm]),
        ("c", &[STENCIL_RAW, STENCIL_SOURCE]),
        ("d", &[&graph]),
        ("e", &[lines_only]),
    ] {
        text(&[&["import", "--db", &database, "--label", label], inputs].concat());
        assert_eq!(without_input(explain(&[&database, "--run", label])), without_input(explain(inputs)), "{inputs:?}");
    }
    assert_eq!(triage(&[&database, "--run", "latest", "--run", "2"]).len(), 4);
    assert_eq!(run(&[&database, "--run", "absent"]).status, 2);
}

#[test]
fn a_version_1_store_opens_whole() {
    let scratch = Scratch::new();
    let database = scratch.write("copy.db", bytes(VERSION_1));
    assert_eq!(without_input(explain(&[&database])), without_input(explain(&[TRANSPOSE, STENCIL_RAW, STENCIL_SOURCE])));
    assert_eq!(bytes(&database), bytes(VERSION_1));
    assert!(text(&["import", TRANSPOSE, "--db", &database]).contains("already there, as run 1"));
}

#[test]
fn a_file_is_kept_once_whatever_its_name_or_packing() {
    let scratch = Scratch::new();
    let database = scratch.path("runs.db");
    for input in [TRANSPOSE, &scratch.write("renamed.ncu-rep", bytes(TRANSPOSE)), &report("transpose.no-lineinfo")] {
        text(&["import", input, "--db", &database]);
    }
    assert_eq!([count(&database, "run"), count(&database, "launches")], [2, 6]);
}

#[test]
fn imports_at_once_all_succeed() {
    let scratch = Scratch::new();
    let database = scratch.path("runs.db");
    let start = |name| {
        command(&["import", &report(name), "--db", &database]).stdout(std::process::Stdio::null()).spawn().unwrap()
    };
    assert!(
        ["transpose", "reduce", "stencil", "reduce"]
            .map(start)
            .into_iter()
            .all(|mut child| child.wait().unwrap().success())
    );
    assert_eq!(count(&database, "launches"), 7);
}

/// A limit on the size of files stops the import in mid-write: by a signal, or by an error if that is ignored.
#[cfg(unix)]
#[test]
fn a_kill_or_a_full_disk_leaves_the_store_as_it_was() {
    for (prelude, status) in [("", -1), ("trap '' XFSZ;", 2)] {
        let scratch = Scratch::new();
        let database = scratch.write("runs.db", bytes(VERSION_1));
        let script = format!("{prelude} ulimit -c 0; ulimit -f {}; exec \"$@\"", bytes(VERSION_1).len() / 512 + 8);
        let mut shell = std::process::Command::new("sh");
        shell.args([
            "-c",
            &script,
            "sh",
            env!("CARGO_BIN_EXE_smemlens"),
            "import",
            &report("clean"),
            &report("sgemm"),
            &report("triton"),
            &report("scan"),
            "--db",
            &database,
        ]);
        assert_eq!(finish(shell.current_dir(env!("CARGO_MANIFEST_DIR")), &[]).status, status);
        assert_eq!(count(&database, "run"), 2);
        assert_eq!(bytes(&database), bytes(VERSION_1));
    }
}

#[test]
fn newer_stores_and_other_files_are_refused_untouched() {
    let scratch = Scratch::new();
    let (newer, foreign) = (scratch.write("newer.db", bytes(VERSION_1)), scratch.path("foreign.db"));
    rusqlite::Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    rusqlite::Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE run (who)").unwrap();
    for (database, reason) in [
        (newer, "version 2"),
        (foreign, "someone else's"),
        (scratch.write("notes.txt", "notes\n".repeat(99)), "not a database"),
    ] {
        let before = bytes(&database);
        let import = run(&["import", TRANSPOSE, "--db", &database]);
        assert!(import.status == 2 && import.stderr.contains(reason), "{}", import.stderr);
        assert_eq!((run(&[&database]).status, bytes(&database)), (2, before));
    }
}

#[test]
fn every_query_is_listed_and_runs_in_plain_sqlite_too() {
    let scratch = Scratch::new();
    let database = scratch.path("runs.db");
    for name in ["applied_after", "applied_before", "grid_gap", "transpose.basic-set"] {
        text(&["import", &report(name), "--db", &database]);
    }
    let (plain, listed) = (rusqlite::Connection::open(&database).unwrap(), json(&["query", "--list"]));
    assert_eq!(
        list(&listed).len(),
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/queries")).unwrap().count()
    );
    for name in list(&listed).iter().map(|query| query["name"].as_str().unwrap()) {
        let rows =
            plain.prepare(&string(&format!("queries/{name}.sql"))).unwrap().query_map([], |_| Ok(())).unwrap().count();
        assert!(rows > 0 && rows == list(&json(&["query", &database, name])).len(), "{name}");
    }
    assert_eq!(list(&json(&["query", &database, "regressions"])).len(), 6);
}

#[test]
fn queries_work_on_a_report_and_cannot_write() {
    assert_eq!(
        pick(list(&json(&["query", TRANSPOSE, "worst-lines"])), &["line", "excess"]),
        [[json!(19), json!(16_252_928)]]
    );
    let scratch = Scratch::new();
    let (database, other) = (scratch.write("runs.db", bytes(VERSION_1)), scratch.path("other.db"));
    for sql in [
        "DELETE FROM run RETURNING id",
        "SELECT 1; DROP VIEW lines",
        "PRAGMA user_version = 7",
        &format!("ATTACH '{other}' AS o"),
        &format!("VACUUM INTO '{other}'"),
    ] {
        assert_eq!(run(&["query", &database, "--sql", sql]).status, 2, "{sql}");
    }
    assert!(bytes(&database) == bytes(VERSION_1) && !std::fs::exists(other).unwrap());
}

#[test]
fn a_fuller_input_completes_its_run() {
    let scratch = Scratch::new();
    let (store, hgemm) = (scratch.path("runs.db"), report("hgemm"));
    let pages = ["raw", "sass.2026"].map(|page| format!("tests/data/pages/hgemm.{page}.csv.zst"));
    text(&["import", &pages[0], &pages[1], "--db", &store]);
    assert!(text(&["import", &hgemm, "--db", &store]).contains("to run 1"));
    assert!(text(&["import", &pages[0], &pages[1], "--db", &store]).contains("already there"));
    let keys = ["lines", "instructions", "fixes"];
    assert_eq!(pick(&explain(&[&store]), &keys), pick(&explain(&[&hgemm]), &keys));
}

#[test]
fn a_store_takes_source_from_a_root_and_remembers_that_it_did() {
    let scratch = Scratch::new();
    let (store, bare) = (scratch.path("runs.db"), report("transpose.no-import-source"));
    let root = "--source-root=sample-reports/kernels";
    text(&["import", &bare, "--db", &store]);
    assert!(text(&["query", &store, root, "--sql", "SELECT text FROM lines"]).contains("tile[x][y]"));
    text(&["import", &bare, root, "--db", &store]);
    assert!(run(&["heatmap", &store, "-o", &scratch.path("page.html")]).stderr.contains("kernels/transpose.cu"));
}
