//! Writes a document for a terminal or a pipe. The stream takes the colours out where they are unwanted.

use std::io::{self, Write};

use anstyle::{Ansi256Color, AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::document::{ColumnKind, Document, DocumentBlock, TextSpan, Tone, clipped, printable};
use super::inert::unprefixed;

/// Sentences are hard to read in lines longer than this.
const PROSE_WIDTH: usize = 110;
const GUTTER: usize = 2;
const NARROWEST_COLUMN: usize = 14;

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

/// With no `width`, as in a pipe, nothing is wrapped or cut.
pub fn write(document: &Document, width: Option<usize>, output: impl Write) -> io::Result<()> {
    let mut terminal = Terminal { output, indent: 0, width: width.unwrap_or(usize::MAX) };
    let prose_width = width.map_or(usize::MAX, |width| width.min(PROSE_WIDTH));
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
            DocumentBlock::Source { place, text } => {
                terminal.line(&[Tone::Strong.of(place), "   ".into(), text.into()])?
            }
            DocumentBlock::Table { columns, rows } => terminal.table(columns, rows)?,
            DocumentBlock::Drawing(lines) => lines.iter().try_for_each(|line| terminal.line(line))?,
        }
    }
    Ok(())
}

struct Terminal<W> {
    output: W,
    indent: usize,
    width: usize,
}

impl<W: Write> Terminal<W> {
    fn line(&mut self, spans: &[TextSpan]) -> io::Result<()> {
        let length = spans.iter().rposition(|span| !span.text.trim().is_empty()).map_or(0, |last| last + 1);
        let mut room = self.width.saturating_sub(self.indent);
        let first = spans.iter().position(|span| !span.text.trim().is_empty());
        for (position, span) in spans[..length].iter().enumerate() {
            let text = if position + 1 == length { span.text.trim_end() } else { &span.text };
            let text = clipped(&if Some(position) == first { unprefixed(text) } else { text.into() }, room);
            room -= text.width().min(room);
            let (indent, style) = (if position == 0 { self.indent } else { 0 }, style(span.tone));
            write!(self.output, "{:indent$}{style}{text}{style:#}", "")?;
        }
        writeln!(self.output)
    }

    fn sentence(&mut self, lead: &TextSpan, text: &str, width: usize) -> io::Result<()> {
        // A short lead is a label, and the text hangs beside it; a long one is just the start.
        let start = if lead.text.is_empty() { String::new() } else { format!("{} ", lead.text) };
        let (first, hang) = (" ".repeat(start.width()), " ".repeat(if start.width() <= 6 { start.width() } else { 0 }));
        let options = textwrap::Options::new(width.saturating_sub(self.indent).max(NARROWEST_COLUMN))
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
            .initial_indent(&first)
            .subsequent_indent(&hang);
        for (position, line) in textwrap::wrap(&printable(text), options).into_iter().enumerate() {
            match position {
                0 => self.line(&[lead.tone.of(&start), line.get(first.len()..).unwrap_or("").into()])?,
                _ => self.line(&[line.into()])?,
            }
        }
        Ok(())
    }

    fn table(&mut self, columns: &[(String, ColumnKind)], rows: &[Vec<TextSpan>]) -> io::Result<()> {
        let header: Vec<_> = columns.iter().map(|(title, _)| Tone::Faint.of(title)).collect();
        let has_header = header.iter().any(|title| !title.text.is_empty());
        let rows = || has_header.then_some(&header).into_iter().chain(rows);
        let widest = |at: usize| {
            rows().filter_map(|row| row.get(at)).map(|cell| printable(&cell.text).width()).max().unwrap_or(0)
        };
        let mut widths: Vec<_> = (0..columns.len()).map(widest).collect();
        let mut over = (self.indent + widths.iter().map(|width| width + GUTTER).sum::<usize>())
            .saturating_sub(self.width.saturating_add(GUTTER));
        while let Some(at) = (0..columns.len())
            .filter(|&at| over > 0 && columns[at].1 == ColumnKind::Code && widths[at] > NARROWEST_COLUMN)
            .max_by_key(|&at| widths[at])
        {
            let cut = over.min((widths[at] - NARROWEST_COLUMN).div_ceil(4));
            (widths[at], over) = (widths[at] - cut, over - cut);
        }
        // Words in the last column go on below it, since a figure that is cut misleads.
        let before_last = widths.iter().rev().skip(1).map(|width| width + GUTTER).sum();
        let room = self.width.saturating_sub(self.indent + before_last);
        let wraps = over > 0 && room >= NARROWEST_COLUMN && matches!(columns.last(), Some((_, ColumnKind::Words)));
        for row in rows() {
            let cell = |((cell, &width), (_, column)): ((&TextSpan, &usize), &(String, ColumnKind))| {
                let text = clipped(&cell.text, width);
                let fill = " ".repeat(width.saturating_sub(text.width()));
                cell.tone.of(if *column == ColumnKind::Number {
                    format!("{fill}{text}{:GUTTER$}", "")
                } else {
                    format!("{text}{fill}{:GUTTER$}", "")
                })
            };
            let mut cells: Vec<_> = row.iter().zip(&widths).zip(columns).map(cell).collect();
            match cells.pop_if(|last| wraps && last.text.trim_end().width() > room) {
                None => self.line(&cells)?,
                Some(last) => {
                    for part in textwrap::wrap(&last.text, room) {
                        cells.push(last.tone.of(part));
                        self.line(&cells)?;
                        cells = vec![" ".repeat(before_last).into()];
                    }
                }
            }
        }
        Ok(())
    }
}
