//! Places in source files, and the text that is known of those files.
//!
//! A file is always named by the path that the compiler saw, which need not exist on this machine. Its text comes from
//! the report, from a source page, or from the local disk by way of `input::sources`.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
pub struct Location {
    /// The path on the machine that compiled the kernel.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
}

/// A line and column in a file. Unlike a byte offset, it is the same whether lines end in LF or in CRLF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilePosition {
    /// The line's number, counted from 1.
    pub line: u32,
    /// The number of bytes before the place in its line.
    pub column: usize,
}

/// Whose code a file holds. The variants are ordered from the most to the least likely to be the user's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileOrigin {
    /// Any file outside the toolkit that is not a header, such as a `.cu` or `.py` file.
    Program,
    /// A header outside the toolkit, which may be the user's or a library's.
    Header,
    /// CUDA's and the system's headers and Triton's library, which nobody edits to fix a kernel.
    Toolkit,
}

impl Location {
    /// Guesses from the path whose code the file holds.
    pub fn origin(&self) -> FileOrigin {
        const TOOLKIT_FOLDERS: [&str; 12] = [
            "-linux/include/",
            "/opt/cuda/",
            "/lib/cuda/include/",
            "/include/crt/",
            "/include/cccl/",
            "/NVIDIA GPU Computing Toolkit/",
            "/usr/local/cuda/",
            "/usr/local/cuda-1",
            "/usr/include/",
            "/site-packages/nvidia/",
            "/dist-packages/nvidia/",
            "/triton/language/",
        ];
        let path = &*self.file;
        if TOOLKIT_FOLDERS.iter().any(|folder| path.contains(folder)) {
            FileOrigin::Toolkit
        } else if [".h", ".cuh", ".hpp", ".inl"].iter().any(|extension| path.ends_with(extension)) {
            FileOrigin::Header
        } else {
            FileOrigin::Program
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", file_name(&self.file), self.line)
    }
}

/// The last part of a path from any operating system.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Where the text of a source file came from.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provenance {
    /// The whole file, from the input.
    Embedded,
    /// Only the lines that a source page showed.
    Excerpt,
    /// The whole file, read from this path on the local disk.
    Disk(String),
    /// A file on the local disk, with no evidence that it is the version that was compiled.
    Unconfirmed,
}

/// The known lines of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceText {
    /// The text of each known line, by its number counted from 1.
    pub lines: BTreeMap<u32, String>,
    pub provenance: Provenance,
}

impl SourceText {
    /// Splits a whole file into lines, dropping any byte-order mark.
    pub fn whole(text: &str, provenance: Provenance) -> Self {
        Self { lines: (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::to_owned)).collect(), provenance }
    }

    /// The known lines as one text, without a line break at its end.
    pub fn joined(&self) -> String {
        Vec::from_iter(self.lines.values().map(String::as_str)).join("\n")
    }
}

/// The known text of a launch's source files, by the path that the compiler saw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources(pub BTreeMap<Arc<str>, Arc<SourceText>>);

/// The text itself is left out, so that hashing stays quick for megabytes of it.
impl Hash for Sources {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for (path, text) in &self.0 {
            (path, text.lines.len()).hash(state);
        }
    }
}

impl Sources {
    /// The local paths of the files whose provenance is [`Provenance::Disk`].
    pub fn read_from_disk(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|text| match &text.provenance {
            Provenance::Disk(path) => Some(path.as_str()),
            Provenance::Embedded | Provenance::Excerpt | Provenance::Unconfirmed => None,
        })
    }

    /// The text of a file, if all of it is known.
    pub fn whole_text(&self, path: &str) -> Option<String> {
        self.0.get(path).filter(|text| text.provenance != Provenance::Excerpt).map(|text| text.joined())
    }

    /// The text of the line at `location`, if it is known.
    pub fn line(&self, location: &Location) -> Option<&str> {
        self.0.get(&location.file)?.lines.get(&location.line).map(String::as_str)
    }
}
