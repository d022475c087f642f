//! Lists the reasons why an input cannot be read, each with the message that the user sees.
//!
//! Every reader in this folder returns an [`ImportError`]. A message does not name the file; `input::Error` adds the
//! name.

use std::io;
use std::sync::Arc;

use crate::profile::Arch;
use crate::sass::can_decode;

/// Why one input could not be read. A `line` counts from 1, and `what` names the figure that was being read.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("the file is empty")]
    Empty,
    #[error(
        "not a file from Nsight Compute: expected a .ncu-rep or .ncu-repz report, ncu's CSV or text output, an SQLite database or compiled CUDA code"
    )]
    /// The file is of no kind that smemlens reads.
    Foreign,
    #[error("the file is cut off; copy or export it again")]
    CutOff,
    #[error("it is a zip archive; unpack it, or save a spreadsheet as CSV")]
    Zip,
    #[error("it is a Git LFS pointer, and not the file itself; run `git lfs pull`")]
    LfsPointer,
    #[error(
        "it looks like ncu's output, but no launch could be read from it; give the report, or a page as ncu wrote it"
    )]
    UnknownLayout,
    #[error("it has ncu's progress messages, and no results: ncu was stopped, or they went elsewhere")]
    NoResults,
    #[error("it has only ncu's progress messages; give the report that they name")]
    OnlyProgress,
    #[error("it is a session page, which has no counts; export --page raw or --page source")]
    SessionPage,
    #[error("line {line}: this source page lacks its `{title}` column; use the file as ncu wrote it")]
    LacksColumn { line: u64, title: &'static str },
    #[error(
        "this source page lacks rows of `{0}`, so that its counts would be too low; give the report, or the whole page of --print-source sass"
    )]
    LacksRows(Arc<str>),
    #[error("the report is damaged: {0}")]
    Damaged(&'static str),
    #[error("the GPU code is damaged: {0}")]
    DamagedCode(&'static str),
    #[error("it is compiled code, but holds no CUDA kernel")]
    NoKernels,
    #[error("it is compiled code, which has no measurement")]
    Compiled,
    /// The code has PTX and no cubin. The field is the architecture that the message suggests compiling for.
    #[error("there is only PTX, which the driver has yet to compile; give nvcc {}", gencode(*.0))]
    OnlyPtx(Arch),
    /// The code is only for the architectures in `found`. `wanted` is the one that the user asked for, if any.
    #[error("the code is for {}, {}", Arch::list(.found), other_arch(*.wanted))]
    OtherArch { found: Vec<Arch>, wanted: Option<Arch> },
    #[error("it holds no profiled launch")]
    NoLaunches,
    #[error("ncu profiled nothing here, and said: {0}")]
    ProfilerSaid(String),
    #[error("it has more than {limit} {what}, which is the limit")]
    Limit { what: &'static str, limit: u64 },
    #[error("line {line}: expected a number for {what}, found `{found}`")]
    NotANumber { line: u64, what: &'static str, found: String },
    #[error(
        "line {line}: {what} is `{found}`, a count that has been rounded, as spreadsheets do; use the file as ncu wrote it"
    )]
    Rounded { line: u64, what: &'static str, found: String },
    #[error(
        "line {line}: {what} is `{found}`, and nothing shows whether that mark is a decimal or a thousands separator; use the file as ncu wrote it"
    )]
    Ambiguous { line: u64, what: &'static str, found: String },
    #[error("line {line}: unknown unit `{found}` for {what}; export with --print-units base")]
    Unit { line: u64, what: &'static str, found: String },
    #[error("line {line}: expected {expected} cells as in the header, found {found}")]
    Ragged { line: u64, expected: usize, found: usize },
    #[error("line {line}: the metrics were renamed; keep ncu's names, such as gpu__time_duration.sum")]
    RenamedMetrics { line: u64 },
    #[error("this page holds source text but no counts; export it with --page source --print-source cuda,sass --csv")]
    SourceTextOnly,
    #[error("line {line}: expected a source page's header, with `Source` and `Address` or `Line No`")]
    SourceHeader { line: u64 },
    #[error("this source page wraps its cells to fit a terminal; export it again with --csv")]
    WrappedSourcePage,
    #[error(
        "table `{0}` is a source page that lost all but its first columns; load it again with `.import --csv --skip 1` (`--skip 2` for cuda,sass), or give the CSV file itself"
    )]
    NarrowTable(String),
    #[error("the database holds no page of ncu, no Nsight Systems kernel table and no smemlens store")]
    ForeignDatabase,
    #[error(transparent)]
    Database(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(io::Error),
}

/// Returns the nvcc flag that compiles for an architecture, in backticks.
fn gencode(Arch(number): Arch) -> String {
    format!("`-gencode arch=compute_{number},code=sm_{number}`")
}

/// Returns the second half of the message for [`ImportError::OtherArch`].
fn other_arch(wanted: Option<Arch>) -> String {
    match wanted.filter(|&wanted| can_decode(wanted)) {
        Some(wanted) => format!("and not for {wanted}; give nvcc {}, or pick another with --arch", gencode(wanted)),
        None => format!("and only sm_70 to sm_121 can be read; give nvcc {}", gencode(Arch::DEFAULT)),
    }
}

impl ImportError {
    /// Returns the error for an input that has more than `limit` of `what`.
    pub(super) fn limit(what: &'static str, limit: u64) -> Self {
        Self::Limit { what, limit }
    }

    /// Tells whether the file is undamaged, but not of a kind that holds anything to analyse.
    pub fn is_foreign(&self) -> bool {
        matches!(
            self,
            Self::Foreign
                | Self::ForeignDatabase
                | Self::NoKernels
                | Self::Compiled
                | Self::Zip
                | Self::OnlyProgress
                | Self::SessionPage
        )
    }
}

impl From<io::Error> for ImportError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::CutOff } else { Self::Io(error) }
    }
}
