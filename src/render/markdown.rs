//! This writes a `Document` as GitHub's Markdown, for `--format markdown`. Text from an input is escaped or set as
//! code, so that it cannot become a link, an image or HTML.

use std::io::{self, Write};

use super::document::{ColumnKind, Document, DocumentBlock, TextSpan};
use super::escape::{escape_command_prefix, printable};

/// Writes the blocks with an empty line between them. Indentation is dropped, since Markdown would take it for code.
pub fn write(document: &Document, mut output: impl Write) -> io::Result<()> {
    let mut paragraphs = Vec::new();
    for (_, block) in &document.blocks {
        let paragraph = match block {
            DocumentBlock::Gap => continue,
            DocumentBlock::Heading { name, detail } => format!("### {}\n\n{}", code(name), prose(detail)),
            DocumentBlock::Sentence { lead, text } if lead.text.is_empty() => prose(text),
            DocumentBlock::Sentence { lead, text } => format!("**{}** {}", escaped(lead.text.trim()), prose(text)),
            DocumentBlock::Item(text) => format!("- {}", prose(text)),
            DocumentBlock::Command(command) => code(command),
            DocumentBlock::Source { place, text } => format!("**{}** {}", code(place), code(text)),
            DocumentBlock::Table { columns, rows } => table(columns, rows),
            DocumentBlock::Drawing(lines) => drawing(lines),
        };
        paragraphs.push(paragraph.trim_end().to_owned());
    }
    for line in paragraphs.join("\n\n").split('\n') {
        writeln!(output, "{}", escape_command_prefix(line))?;
    }
    Ok(())
}

fn drawing(lines: &[Vec<TextSpan>]) -> String {
    let mut plain_lines = Vec::new();
    for spans in lines {
        let line: String = spans.iter().map(|span| printable(&span.text)).collect();
        plain_lines.push(line.trim_end().to_owned());
    }
    let text = plain_lines.join("\n");
    format!("{0}text\n{text}\n{0}", fence(&text, 3))
}

/// A run of at least `least` backticks that is longer than any in `text`, so that `text` cannot close it.
pub fn fence(text: &str, least: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}

/// Sets `text` as inline code.
fn code(text: &str) -> String {
    let text = printable(text);
    let space = if text.contains('`') { " " } else { "" };
    if text.is_empty() { String::new() } else { format!("{0}{space}{text}{space}{0}", fence(&text, 1)) }
}

/// Escapes every character of `text` that Markdown or GitHub would give a meaning.
fn escaped(text: &str) -> String {
    let mut result = String::new();
    for (position, c) in printable(text).chars().enumerate() {
        match c {
            '<' => result.push_str("&lt;"),
            '>' => result.push_str("&gt;"),
            '&' => result.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '#' | '!' | '~' | '$' | '@' => result.extend(['\\', c]),
            '-' | '+' | '=' if position == 0 => result.extend(['\\', c]),
            _ => result.push(c),
        }
    }
    result
}

/// Sets what stands between pairs of backticks as code, and escapes the rest. If the backticks do not pair up, all of
/// the text is escaped.
fn prose(text: &str) -> String {
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return escaped(text);
    }
    text.split('`')
        .enumerate()
        .map(|(position, part)| if position % 2 == 1 { code(part) } else { escaped(part) })
        .collect()
}

fn table(columns: &[(String, ColumnKind)], rows: &[Vec<TextSpan>]) -> String {
    let alignment = |kind: ColumnKind| if kind == ColumnKind::Number { "--:" } else { "---" };
    let mut table = table_row(columns.iter().map(|(title, _)| escaped(title)));
    table += &table_row(columns.iter().map(|(_, kind)| alignment(*kind).to_owned()));
    for row in rows {
        table += &table_row(row.iter().zip(columns).map(|(span, (_, kind))| table_cell(span, *kind)));
    }
    table
}

/// Joins cells into a row, and escapes the bars in them.
fn table_row(cells: impl Iterator<Item = String>) -> String {
    let cells: Vec<_> = cells.map(|cell| cell.replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

fn table_cell(span: &TextSpan, kind: ColumnKind) -> String {
    let text = span.text.trim();
    // A backslash before a bar would undo the bar's escape and end the cell, so such text is not set as code.
    if kind == ColumnKind::Code && !text.contains("\\|") { code(text) } else { escaped(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_leave_its_span() {
        assert_eq!(code("a`b"), "`` a`b ``");
        assert_eq!(prose("pad `tile[32]` of <img> [x](y)"), "pad `tile[32]` of &lt;img&gt; \\[x\\](y)");
        assert_eq!(prose("a ` <b>"), "a \\` &lt;b&gt;");
        assert_eq!(table(&[("k".into(), ColumnKind::Code)], &[vec!["a|b\n".into()]]), "| k |\n| --- |\n| `a\\|b` |\n");
    }
}
