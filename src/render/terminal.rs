//! This writes a `Document` as text for a terminal or a pipe: it wraps sentences and fits tables to the width. It
//! always writes colours, and the stream that `cli::output` gives it takes them out where they are unwanted.

use std::io::{self, Write};

use anstyle::{Ansi256Color, AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::document::{ColumnKind, Document, DocumentBlock, TextSpan, Tone};
use super::escape::{clipped, escape_command_prefix, printable};

/// The most columns that a sentence fills, since longer lines are hard to read.
const PROSE_WIDTH: usize = 110;
/// The spaces between two columns of a table.
pub const GUTTER: usize = 2;
/// No table column is cut, and no text is wrapped, to fewer characters than this.
const NARROWEST_COLUMN: usize = 14;
/// A lead of up to this many characters, with its space, is a label beside which the text hangs.
const WIDEST_LABEL: usize = 6;

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Faint => Style::new().dimmed(),
        Tone::Bad => AnsiColor::Red.on_default().bold(),
        Tone::Doubtful => AnsiColor::Yellow.on_default().bold(),
        Tone::Good => AnsiColor::Cyan.on_default().bold(),
        Tone::Heat(heat) => Ansi256Color(heat.ansi()).on_default(),
    }
}

/// Writes `document` in lines of at most `width` columns. With no width, as in a pipe, nothing is wrapped or cut.
pub fn write(document: &Document, width: Option<usize>, output: impl Write) -> io::Result<()> {
    let mut terminal = Terminal { output, indent: 0, width: width.unwrap_or(usize::MAX) };
    let prose_width = width.map_or(usize::MAX, |width| width.min(PROSE_WIDTH));
    // Empty lines at the end are left out.
    let length =
        document.blocks.iter().rposition(|(_, block)| !matches!(block, DocumentBlock::Gap)).map_or(0, |last| last + 1);
    for (depth, block) in &document.blocks[..length] {
        terminal.indent = 2 * depth;
        match block {
            DocumentBlock::Gap => terminal.line(&[])?,
            DocumentBlock::Heading { name, detail } if name.width() + detail.width() + 3 > terminal.width => {
                terminal.line(&[Tone::Strong.of(name)])?;
                terminal.sentence(&TextSpan::default(), detail, prose_width)?;
            }
            DocumentBlock::Heading { name, detail } => {
                terminal.line(&[Tone::Strong.of(name), "   ".into(), detail.into()])?
            }
            DocumentBlock::Sentence { lead, text } => terminal.sentence(lead, text, prose_width)?,
            DocumentBlock::Item(text) => terminal.sentence(&"-".into(), text, prose_width)?,
            DocumentBlock::Command(command) => writeln!(terminal.output, "  {}", printable(command))?,
            DocumentBlock::Source { place, text } => {
                terminal.line(&[Tone::Strong.of(place), "   ".into(), text.into()])?
            }
            DocumentBlock::Table { columns, rows } => terminal.table(columns, rows)?,
            DocumentBlock::Drawing(lines) => {
                for line in lines {
                    terminal.line(line)?;
                }
            }
        }
    }
    Ok(())
}

/// Writes the blocks of a document, line by line.
struct Terminal<W> {
    output: W,
    /// The spaces before each line of the current block.
    indent: usize,
    /// The columns of a whole line, or `usize::MAX` if there is no limit.
    width: usize,
}

impl<W: Write> Terminal<W> {
    /// Writes one line without trailing spaces, and cuts it at the terminal's width.
    fn line(&mut self, spans: &[TextSpan]) -> io::Result<()> {
        let length = spans.iter().rposition(|span| !span.text.trim().is_empty()).map_or(0, |last| last + 1);
        let mut room = self.width.saturating_sub(self.indent);
        let first = spans.iter().position(|span| !span.text.trim().is_empty());
        for (position, span) in spans[..length].iter().enumerate() {
            let text = if position + 1 == length { span.text.trim_end() } else { &span.text };
            let text = if Some(position) == first { escape_command_prefix(text) } else { text.into() };
            let text = clipped(&text, room);
            room -= text.width().min(room);
            let (indent, style) = (if position == 0 { self.indent } else { 0 }, style(span.tone));
            write!(self.output, "{:indent$}{style}{text}{style:#}", "")?;
        }
        writeln!(self.output)
    }

    /// Writes `lead` and then `text`, wrapped to `width` columns.
    fn sentence(&mut self, lead: &TextSpan, text: &str, width: usize) -> io::Result<()> {
        let start = if lead.text.is_empty() { String::new() } else { format!("{} ", lead.text) };
        // The text is wrapped with blanks in place of the lead, which has a tone of its own.
        let first_indent = " ".repeat(start.width());
        let later_indent = if start.width() <= WIDEST_LABEL { first_indent.as_str() } else { "" };
        let options = textwrap::Options::new(width.saturating_sub(self.indent).max(NARROWEST_COLUMN))
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
            .initial_indent(&first_indent)
            .subsequent_indent(later_indent);
        for (position, line) in textwrap::wrap(&printable(text), options).into_iter().enumerate() {
            match position {
                0 => self.line(&[lead.tone.of(&start), line.get(first_indent.len()..).unwrap_or("").into()])?,
                _ => self.line(&[line.into()])?,
            }
        }
        Ok(())
    }

    fn table(&mut self, columns: &[(String, ColumnKind)], rows: &[Vec<TextSpan>]) -> io::Result<()> {
        let header: Vec<_> = columns.iter().map(|(title, _)| Tone::Faint.of(title)).collect();
        let mut rows: Vec<_> = rows.iter().collect();
        if header.iter().any(|title| !title.text.is_empty()) {
            rows.insert(0, &header);
        }
        let mut widths: Vec<_> = (0..columns.len()).map(|column| widest_cell(&rows, column)).collect();
        let needed = self.indent + widths.iter().map(|width| width + GUTTER).sum::<usize>();
        // The last column needs no gutter.
        let overflow = needed.saturating_sub(self.width.saturating_add(GUTTER));
        let overflow = narrow_code_columns(columns, &mut widths, overflow);

        // Words in the last column wrap instead of being cut, since a figure that is cut misleads.
        let before_last = widths.iter().rev().skip(1).map(|width| width + GUTTER).sum();
        let room = self.width.saturating_sub(self.indent + before_last);
        let wraps = overflow > 0 && room >= NARROWEST_COLUMN && matches!(columns.last(), Some((_, ColumnKind::Words)));
        for row in rows {
            let mut cells = Vec::new();
            for ((cell, &width), (_, kind)) in row.iter().zip(&widths).zip(columns) {
                cells.push(padded_cell(cell, width, *kind));
            }
            let Some(last) = cells.pop_if(|last| wraps && last.text.trim_end().width() > room) else {
                self.line(&cells)?;
                continue;
            };
            for part in textwrap::wrap(&last.text, room) {
                cells.push(last.tone.of(part));
                self.line(&cells)?;
                cells = vec![" ".repeat(before_last).into()];
            }
        }
        Ok(())
    }
}

fn widest_cell(rows: &[&Vec<TextSpan>], column: usize) -> usize {
    rows.iter().filter_map(|row| row.get(column)).map(|cell| printable(&cell.text).width()).max().unwrap_or(0)
}

/// Takes up to `overflow` characters from the columns of code, and returns how many it could not take. Each step cuts
/// the widest column by a quarter of what it can spare, so that the loss is spread over them.
fn narrow_code_columns(columns: &[(String, ColumnKind)], widths: &mut [usize], mut overflow: usize) -> usize {
    while overflow > 0 {
        let can_shrink = |&column: &usize| columns[column].1 == ColumnKind::Code && widths[column] > NARROWEST_COLUMN;
        let Some(widest) = (0..columns.len()).filter(can_shrink).max_by_key(|&column| widths[column]) else { break };
        let cut = overflow.min((widths[widest] - NARROWEST_COLUMN).div_ceil(4));
        widths[widest] -= cut;
        overflow -= cut;
    }
    overflow
}

/// Cuts or pads a cell to `width` characters, and adds the gutter after it.
fn padded_cell(cell: &TextSpan, width: usize, kind: ColumnKind) -> TextSpan {
    let text = clipped(&cell.text, width);
    let fill = " ".repeat(width.saturating_sub(text.width()));
    cell.tone.of(match kind {
        ColumnKind::Number => format!("{fill}{text}{:GUTTER$}", ""),
        ColumnKind::Words | ColumnKind::Code => format!("{text}{fill}{:GUTTER$}", ""),
    })
}
