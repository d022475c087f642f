use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

pub const TRANSPOSE: &str = "sample-reports/transpose.ncu-repz";
pub const STENCIL_RAW: &str = "sample-reports/stencil.raw.csv";
pub const STENCIL_SOURCE: &str = "sample-reports/stencil.source.csv";

pub const TOTALS: &[&str] =
    &["verdict", "wavefronts", "ideal", "excess", "hardware_conflicts", "grid", "block", "duration_ns"];

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_smemlens"));
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR"));
    command.env_remove("COLUMNS").env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").env_remove("CLICOLOR");
    // The tests give the same results on a machine that has CUDA.
    let path = std::env::var_os("PATH").unwrap_or_default();
    let without_nvcc = std::env::split_paths(&path).filter(|folder| !folder.join("nvcc").exists());
    command.env("PATH", std::env::join_paths(without_nvcc).unwrap()).env_remove("CUDACXX").env_remove("CUDA_HOME");
    command
}

pub fn finish(command: &mut Command, stdin: &[u8]) -> Run {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The child may refuse its input before reading all of it.
    child.stdin.take().unwrap().write_all(stdin).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Run { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

pub fn run(arguments: &[&str]) -> Run {
    finish(&mut command(arguments), &[])
}

#[track_caller]
pub fn text(arguments: &[&str]) -> String {
    let run = run(arguments);
    assert_eq!(run.status, 0, "{arguments:?}: {}", run.stderr);
    run.stdout
}

#[track_caller]
pub fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&text(&[arguments, &["--format", "json"]].concat())).unwrap()
}

#[track_caller]
pub fn explain(arguments: &[&str]) -> Vec<Value> {
    list(&json(&[&["explain"], arguments].concat())["launches"]).to_vec()
}

#[track_caller]
pub fn triage(arguments: &[&str]) -> Vec<Value> {
    list(&json(&[&["triage"], arguments].concat())["launches"]).to_vec()
}

/// The launches of what is given on standard input.
#[track_caller]
pub fn triage_of(input: &(impl AsRef<[u8]> + ?Sized)) -> Vec<Value> {
    let run = finish(&mut command(&["-", "--format", "json"]), input.as_ref());
    assert_eq!(run.status, 0, "{}", run.stderr);
    list(&serde_json::from_str::<Value>(&run.stdout).unwrap()["launches"]).to_vec()
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Some keys of each object.
pub fn pick(objects: &[Value], keys: &[&str]) -> Vec<Vec<Value>> {
    objects.iter().map(|object| keys.iter().map(|&key| object[key].clone()).collect()).collect()
}

pub fn codes(launch: &Value) -> Vec<&str> {
    list(&launch["findings"]).iter().map(|finding| finding["code"].as_str().unwrap()).collect()
}

/// The answer for one launch of a report of the project's.
#[track_caller]
pub fn launch(name: &str, id: usize) -> Value {
    explain(&[&report(name), "--launch", &id.to_string()]).remove(0)
}

/// The replay statuses of a launch's instructions, each once.
pub fn statuses(launch: &Value) -> Vec<&str> {
    let each = list(&launch["instructions"]).iter().map(|each| each["replay"]["status"].as_str().unwrap());
    each.collect::<BTreeSet<_>>().into_iter().collect()
}

#[track_caller]
pub fn assert_says(text: &Value, words: &str) {
    assert!(text.to_string().contains(words), "`{words}` is not in {text}");
}

/// The path of one of the project's reports.
pub fn report(name: &str) -> String {
    let folders = [
        "sample-reports",
        "tests/data/reports",
        "validation/arguments/held-out",
        "validation/fixes",
        "validation/other-traffic/held-out",
        "validation/practice",
        "validation/replay",
    ];
    let paths = folders.map(|folder| format!("{folder}/{name}.ncu-repz"));
    paths.into_iter().find(|path| Path::new(env!("CARGO_MANIFEST_DIR")).join(path).exists()).unwrap()
}

pub fn page(name: &str) -> String {
    format!("tests/data/pages/{name}")
}

/// A file's bytes, unpacked.
pub fn bytes(path: &str) -> Vec<u8> {
    let bytes = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    zstd::decode_all(&*bytes).unwrap_or(bytes)
}

/// The path of a test binary: a fresh one under `scripts/check-prediction`, else the committed one.
pub fn code(name: &str) -> String {
    format!("{}/{name}.zst", std::env::var("FRESH_CODE").unwrap_or("tests/data/code".into()))
}

/// The program of a report, compiled: afresh under `scripts/check-prediction`, else as the report holds it.
pub fn program(scratch: &Scratch, name: &str) -> String {
    if let Ok(folder) = std::env::var("FRESH_CODE") {
        return format!("{folder}/{name}.cubin");
    }
    embedded_code(scratch, name)
}

pub fn embedded_code(scratch: &Scratch, name: &str) -> String {
    let report = bytes(&report(name));
    let start = report.windows(4).position(|bytes| bytes == b"\x7fELF").unwrap();
    scratch.write(&format!("{name}.cubin"), &report[start..])
}

pub fn string(path: &str) -> String {
    String::from_utf8(bytes(path)).unwrap()
}

pub fn rows(path: &str) -> Vec<Vec<String>> {
    string(path).lines().map(|line| line.split('\t').map(str::to_owned).collect()).collect()
}

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::create_dir_all(Path::new(&self.path(name)).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

/// The stencil's pages, with markup, an escape sequence and a formula in its name, path and source.
pub fn hostile_pages(scratch: &Scratch) -> String {
    for (name, path) in [("raw.csv", STENCIL_RAW), ("source.csv", STENCIL_SOURCE)] {
        let page = string(path)
            .replace("stencil_tight", "=<script>alert(1)</script>\x1b[2J")
            .replace("stencil.cu", "<img src=x>|`.cu");
        scratch.write(&format!("pages/{name}"), page.replace("tile[y][x] = centre;", "</script><b>&\x1b]0;title\x07"));
    }
    scratch.path("pages")
}
