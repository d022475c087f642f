//! Places in source files, and the text that is known of those files.

use std::collections::BTreeMap;
use std::fmt;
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

/// Whose code a file holds, from the user's own to the least so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileOrigin {
    Program,
    Header,
    /// CUDA's headers and Triton's library, which nobody edits to mend a kernel.
    Toolkit,
}

impl Location {
    pub fn origin(&self) -> FileOrigin {
        const FOLDERS: [&str; 9] = [
            "-linux/include/",
            "/cuda/include/",
            "/include/crt/",
            "/include/cccl/",
            "/NVIDIA GPU Computing Toolkit/",
            "/usr/local/cuda",
            "/usr/include/",
            "/site-packages/nvidia/",
            "/triton/language/",
        ];
        let path = &*self.file;
        if FOLDERS.iter().any(|folder| path.contains(folder)) {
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
    /// This file on the local disk.
    Disk(String),
    /// A file on the local disk that is not shown to have been compiled.
    Unconfirmed,
}

/// The known lines of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceText {
    pub lines: BTreeMap<u32, String>,
    pub provenance: Provenance,
}

impl SourceText {
    pub fn whole(text: &str, provenance: Provenance) -> Self {
        Self { lines: (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::to_owned)).collect(), provenance }
    }
}

/// Source text by the path that the compiler saw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources(pub BTreeMap<Arc<str>, Arc<SourceText>>);

impl Sources {
    pub fn read_from_disk(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|text| match &text.provenance {
            Provenance::Disk(path) => Some(path.as_str()),
            Provenance::Embedded | Provenance::Excerpt | Provenance::Unconfirmed => None,
        })
    }

    pub fn line(&self, location: &Location) -> Option<&str> {
        self.0.get(&location.file)?.lines.get(&location.line).map(String::as_str)
    }
}
