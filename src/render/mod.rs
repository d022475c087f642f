//! This folder turns the results of `crate::analysis` into text, Markdown, JSON, pictures and HTML, for `crate::cli` to
//! print. All the sentences of an answer live here. The figures in them come from the analysis.
//!
//! - A command's file (`triage`, `explain`, `heatmap`, `diff`, `check`, `patch`, `tuning`, `predict`, `manual`) builds a
//!   [`Document`], which `terminal` or `markdown` then writes.
//! - `json`, `html`, `plot` and `annotations` make the other formats.
//! - The remaining files hold wording that several of those share, from single numbers (`words`) to whole
//!   explanations (`cause`, `fix`, `findings`).
//!
//! Names, paths and source text come from inputs that are not trusted. Each writer escapes them for its format.

mod adjustment;
pub mod annotations;
mod arguments;
mod bank_map;
pub mod capture;
mod cause;
pub mod check;
mod copies;
pub mod diff;
mod document;
mod escape;
mod excerpt;
pub mod explain;
mod findings;
mod fix;
mod headline;
mod heat;
pub mod heatmap;
mod hint;
pub mod html;
mod instructions;
pub mod json;
mod ledger;
pub mod manual;
mod markdown;
mod names;
pub mod patch;
pub mod patch_json;
mod phrases;
pub mod plot;
pub mod predict;
mod projection;
mod python;
mod refusal;
mod savings;
mod source_diff;
mod sweep;
mod terminal;
pub mod triage;
pub mod tuning;
pub mod tuning_json;
mod unpatched;
pub mod words;

pub use self::document::{ColumnKind, Document, TextSpan};
pub use self::escape::{escape_command_prefix, printable, write_json};
pub use self::markdown::write as write_markdown;
pub use self::phrases::warnings;
pub use self::source_diff::unified_diff;
pub use self::terminal::write as write_text;
