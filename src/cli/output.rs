//! Everything that a command prints goes through this file: answers to standard output, and errors, warnings and notes
//! to standard error. It picks the writer for `--format`, and the width and colours for the terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::arguments::OutputFormat;
use super::error::CliError;
use crate::render::{self, Document, escape_command_prefix, printable};

/// The columns that text may fill: `COLUMNS` if that is set, else the terminal's width. A pipe has no limit.
pub fn width() -> Option<usize> {
    let from_environment = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    from_environment.or_else(terminal_width).filter(|&width| width > 0)
}

fn terminal_width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let (width, _) = terminal_size::terminal_size_of(io::stdout())?;
    Some(width.0.into())
}

/// Lets `write` print to a buffered standard output. It is no failure if the reader closes the pipe, as `head` does.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), CliError> {
    let mut output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints a document as plain text, in colour if standard output takes colours.
pub fn print_text(document: &Document) -> Result<(), CliError> {
    let colour = AutoStream::choice(&io::stdout());
    let mut text =
        AutoStream::new(Vec::new(), if colour == ColorChoice::Never { colour } else { ColorChoice::AlwaysAnsi });
    render::write_text(document, width(), &mut text)?;
    to_stdout(|output| output.write_all(&text.into_inner()))
}

/// Prints an answer in `format`, and builds only the form that it needs. `document` is given the width to fit.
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

/// Prints `level: message` to standard error. The message may quote an input, so each of its lines is escaped.
fn print_message(level: &str, colour: anstyle::AnsiColor, message: &dyn Display) {
    let style = colour.on_default().bold();
    let lines: Vec<_> =
        message.to_string().lines().map(|line| escape_command_prefix(&printable(line)).into_owned()).collect();
    // If standard error is gone too, there is nobody left to tell.
    writeln!(anstream::stderr(), "{style}{level}:{style:#} {}", lines.join("\n")).ok();
}

pub fn error(message: &dyn Display) {
    print_message("error", anstyle::AnsiColor::Red, message);
}

pub fn warning(message: &dyn Display) {
    print_message("warning", anstyle::AnsiColor::Yellow, message);
}

pub fn note(message: &dyn Display) {
    print_message("note", anstyle::AnsiColor::Cyan, message);
}

/// Prints a document to standard error, for a command whose standard output is data, such as a diff.
pub fn print_text_to_stderr(document: &Document) {
    // If standard error is gone, there is nobody left to tell.
    render::write_text(document, width(), &mut anstream::stderr()).ok();
}

/// Prints a diff. A pipe gets the exact bytes, so that the diff applies. A terminal gets control characters replaced.
pub fn print_diff(diff: &[u8]) -> Result<(), CliError> {
    if !io::stdout().is_terminal() {
        return to_stdout(|output| output.write_all(diff));
    }
    to_stdout(|output| {
        for line in String::from_utf8_lossy(diff).lines() {
            writeln!(output, "{}", printable(line))?;
        }
        Ok(())
    })
}
