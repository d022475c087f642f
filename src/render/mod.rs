//! Answers as text, Markdown, JSON, pictures and HTML. All sentences live here, and nothing here computes a figure.

pub mod annotations;
mod arguments;
mod banks;
pub mod capture;
mod cause;
pub mod check;
mod copies;
pub mod diff;
mod document;
mod excerpt;
pub mod explain;
mod findings;
mod fix;
mod heat;
pub mod heatmap;
mod hint;
pub mod html;
mod inert;
pub mod json;
pub mod manual;
mod markdown;
mod names;
pub mod patch;
mod phrases;
pub mod plot;
pub mod predict;
mod savings;
mod terminal;
pub mod triage;
mod unpatched;
pub mod words;

pub use self::document::{ColumnKind, Document, TextSpan, printable};
pub use self::inert::{unprefixed, write_json};
pub use self::markdown::write as write_markdown;
pub use self::phrases::warnings;
pub use self::terminal::write as write_text;
