//! Finds and reads the committed inputs, and makes temporary folders for the files that a test writes.
//!
//! Relative paths start at the repository's root, where the binary runs too.

use std::fs;
use std::path::{Path, PathBuf};

/// The report of three transposes: a naive one that conflicts, a padded one and a swizzled one.
pub const TRANSPOSE: &str = "sample-reports/transpose.ncu-repz";
/// The source file of [`TRANSPOSE`].
pub const TRANSPOSE_SOURCE: &str = "sample-reports/kernels/transpose.cu";
/// The Raw page, as CSV, of `stencil_tight`, which conflicts, and `stencil_padded`, which does not.
pub const STENCIL_RAW: &str = "sample-reports/stencil.raw.csv";
/// The Source page, as CSV, of the same run as [`STENCIL_RAW`].
pub const STENCIL_SOURCE: &str = "sample-reports/stencil.source.csv";
/// A store in version 1 of the format. Its run `first` is [`TRANSPOSE`], and its second run is the stencil's pages.
pub const STORE_V1: &str = "tests/data/store-v1.db";

/// The folders in which [`report`] looks.
const REPORT_FOLDERS: [&str; 7] = [
    "sample-reports",
    "tests/data/reports",
    "validation/arguments/held-out",
    "validation/fixes",
    "validation/other-traffic/held-out",
    "validation/practice",
    "validation/replay",
];

/// The start of every scratch folder's name, by which `run` sees that a command's files may change.
pub(super) const SCRATCH_PREFIX: &str = "cli-scratch-";

/// Makes a path absolute, starting at the repository's root.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns the path of the committed report `NAME.ncu-repz`. Panics unless exactly one folder has it.
#[track_caller]
pub fn report(name: &str) -> String {
    let candidates = REPORT_FOLDERS.iter().map(|folder| format!("{folder}/{name}.ncu-repz"));
    let mut paths: Vec<_> = candidates.filter(|path| in_repository(path).exists()).collect();
    assert_eq!(paths.len(), 1, "the reports called `{name}`: {paths:?}");
    paths.remove(0)
}

/// Returns the path of a committed CSV or text page.
pub fn page(name: &str) -> String {
    format!("tests/data/pages/{name}")
}

/// Returns the path of a compiled file: a fresh one under `scripts/check-prediction`, else the committed one.
pub fn compiled_file(name: &str) -> String {
    let folder = std::env::var("FRESH_CODE").unwrap_or("tests/data/code".into());
    format!("{folder}/{name}.zst")
}

/// Returns the path of a cubin of a report's program: a fresh one under `scripts/check-prediction`, else the report's.
pub fn program_cubin(scratch: &Scratch, report_name: &str) -> String {
    match std::env::var("FRESH_CODE") {
        Ok(folder) => format!("{folder}/{report_name}.cubin"),
        Err(_) => embedded_cubin(scratch, report_name),
    }
}

/// Copies the first cubin that a report holds into `scratch`, and returns its path.
pub fn embedded_cubin(scratch: &Scratch, report_name: &str) -> String {
    let report = read_bytes(&report(report_name));
    scratch.write(&format!("{report_name}.cubin"), &report[cubin_start(&report)..])
}

/// Returns the offset of the first cubin in an unpacked report.
pub fn cubin_start(report: &[u8]) -> usize {
    memchr::memmem::find(report, b"\x7fELF").expect("the report holds a cubin")
}

/// Reads a file, and unpacks it if it is compressed with zstd.
#[track_caller]
pub fn read_bytes(path: &str) -> Vec<u8> {
    match fs::read(in_repository(path)) {
        Ok(bytes) => zstd::decode_all(&*bytes).unwrap_or(bytes),
        Err(error) => panic!("{path}: {error}"),
    }
}

/// Reads a UTF-8 file, and unpacks it if it is compressed with zstd.
#[track_caller]
pub fn read_text(path: &str) -> String {
    String::from_utf8(read_bytes(path)).unwrap()
}

/// Reads the cells of a tab-separated file. A header row is returned like any other.
#[track_caller]
pub fn read_rows(path: &str) -> Vec<Vec<String>> {
    read_text(path).lines().map(|line| line.split('\t').map(str::to_owned).collect()).collect()
}

/// A temporary folder that is removed when it is dropped.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    /// Creates an empty folder.
    pub fn new() -> Self {
        Self(tempfile::TempDir::with_prefix(SCRATCH_PREFIX).unwrap())
    }

    /// Returns the absolute path of the folder, with a separator at its end.
    pub fn root(&self) -> String {
        self.path("")
    }

    /// Returns the absolute path of a file in the folder. The file need not exist.
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// Writes a file and any folders that lead to it, and returns its absolute path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }
}

/// Makes a source root that holds the source of [`TRANSPOSE`], in a folder with a space in its name. Returns the root
/// and the file's path.
pub fn transpose_project() -> (Scratch, String) {
    let scratch = Scratch::new();
    let file = scratch.write("gpu code/transpose.cu", read_bytes(TRANSPOSE_SOURCE));
    (scratch, file)
}

/// Writes the stencil's pages with markup, escape sequences and a spreadsheet formula in a kernel's name, its path and
/// its source. Returns their folder.
pub fn hostile_pages(scratch: &Scratch) -> String {
    for (name, path) in [("raw.csv", STENCIL_RAW), ("source.csv", STENCIL_SOURCE)] {
        let page = read_text(path)
            .replace("stencil_tight", "=<script>alert(1)</script>\x1b[2J")
            .replace("stencil.cu", "<img src=x>|`.cu")
            .replace("tile[y][x] = centre;", "</script><b>&\x1b]0;title\x07");
        scratch.write(&format!("pages/{name}"), page);
    }
    scratch.path("pages")
}
