//! Answers as text, Markdown, JSON, pictures and HTML. Nothing here computes a figure.

pub mod annotations;
mod banks;
pub mod check;
pub mod diff;
mod document;
mod excerpt;
pub mod explain;
mod heat;
pub mod heatmap;
pub mod html;
pub mod manual;
mod markdown;
mod names;
mod phrases;
pub mod plot;
pub mod predict;
pub mod rows;
mod terminal;
pub mod triage;

use std::io::{self, Write};

pub use self::document::{Document, printable};
pub use self::markdown::write as write_markdown;
pub use self::terminal::write as write_text;

pub fn write_json(value: &impl serde::Serialize, mut output: impl Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut output, value)?;
    writeln!(output)
}
