//! Standard output and standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::arguments::OutputFormat;
use super::error::CliError;
use crate::render::{self, Document, printable, unprefixed};

/// The terminal's width, which `COLUMNS` overrides; none in a pipe.
pub fn width() -> Option<usize> {
    let of_terminal = || {
        terminal_size::terminal_size_of(io::stdout())
            .filter(|_| io::stdout().is_terminal())
            .map(|(width, _)| width.0.into())
    };
    std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok())
        .or_else(of_terminal)
        .filter(|&width| width > 0)
}

/// A reader that has seen enough, as `head` does, is no failure.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), CliError> {
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn print_text(document: &Document) -> Result<(), CliError> {
    let colour = AutoStream::choice(&io::stdout());
    let mut text =
        AutoStream::new(Vec::new(), if colour == ColorChoice::Never { colour } else { ColorChoice::AlwaysAnsi });
    render::write_text(document, width(), &mut text)?;
    to_stdout(|output| output.write_all(&text.into_inner()))
}

/// Makes and prints either the JSON or the document.
pub fn print<Json: Serialize>(
    format: OutputFormat,
    json: impl FnOnce() -> Json,
    document: impl FnOnce(Option<usize>) -> Document,
) -> Result<(), CliError> {
    match format {
        OutputFormat::Json => to_stdout(|output| render::write_json(&json(), output)),
        OutputFormat::Markdown => to_stdout(|output| render::write_markdown(&document(None), output)),
        OutputFormat::Text => print_text(&document(width())),
    }
}

fn complain(level: &str, colour: anstyle::AnsiColor, message: &dyn Display) {
    let style = colour.on_default().bold();
    let lines: Vec<_> = message.to_string().lines().map(|line| unprefixed(&printable(line)).into_owned()).collect();
    // If standard error is gone too, there is nobody left to tell.
    writeln!(anstream::stderr(), "{style}{level}:{style:#} {}", lines.join("\n")).ok();
}

pub fn error(message: &dyn Display) {
    complain("error", anstyle::AnsiColor::Red, message);
}

pub fn warning(message: &dyn Display) {
    complain("warning", anstyle::AnsiColor::Yellow, message);
}

pub fn note(message: &dyn Display) {
    complain("note", anstyle::AnsiColor::Cyan, message);
}

/// For a command whose standard output is data.
pub fn explain_aside(document: &Document) {
    // If standard error is gone, there is nobody left to tell.
    render::write_text(document, width(), &mut anstream::stderr()).ok();
}

/// A pipe gets its bytes. On a terminal, the source's control characters stay text.
pub fn print_diff(diff: &[u8]) -> Result<(), CliError> {
    if !io::stdout().is_terminal() {
        return to_stdout(|output| output.write_all(diff));
    }
    to_stdout(|output| {
        String::from_utf8_lossy(diff).lines().try_for_each(|line| writeln!(output, "{}", printable(line)))
    })
}
