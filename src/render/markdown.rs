//! Writes a document as GitHub's Markdown.

use std::io::{self, Write};

use super::document::{ColumnKind, Document, DocumentBlock, TextSpan, printable};
use super::inert::unprefixed;

pub fn write(document: &Document, mut output: impl Write) -> io::Result<()> {
    let blocks = document.blocks.iter().filter_map(|(_, block)| match block {
        DocumentBlock::Gap => None,
        DocumentBlock::Heading { name, detail } => Some(format!("### {}\n\n{}", code(name), prose(detail))),
        DocumentBlock::Sentence { lead, text } if lead.text.is_empty() => Some(prose(text)),
        DocumentBlock::Sentence { lead, text } => Some(format!("**{}** {}", escaped(lead.text.trim()), prose(text))),
        DocumentBlock::Source { place, text } => Some(format!("**{}** {}", code(place), code(text))),
        DocumentBlock::Table { columns, rows } => Some(table(columns, rows)),
        DocumentBlock::Drawing(lines) => {
            let line = |spans: &Vec<TextSpan>| {
                spans.iter().map(|span| printable(&span.text)).collect::<String>().trim_end().to_owned()
            };
            let text = lines.iter().map(line).collect::<Vec<_>>().join("\n");
            Some(format!("{0}text\n{text}\n{0}", fence(&text, 3)))
        }
    });
    let text = blocks.map(|block| block.trim_end().to_owned()).collect::<Vec<_>>().join("\n\n");
    text.split('\n').try_for_each(|line| writeln!(output, "{}", unprefixed(line)))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(least - 1) + 1)
}

fn code(text: &str) -> String {
    let text = printable(text);
    let space = if text.contains('`') { " " } else { "" };
    if text.is_empty() { String::new() } else { format!("{0}{space}{text}{space}{0}", fence(&text, 1)) }
}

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

/// Pairs of backticks stay code; all else is escaped.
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
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    // A backslash before a bar would undo its escape and end the cell, so such text is not set as code.
    let cell = |(span, (_, column)): (&TextSpan, &(String, ColumnKind))| {
        let text = span.text.trim();
        if *column == ColumnKind::Code && !text.contains("\\|") { code(text) } else { escaped(text) }
            .replace('|', "\\|")
    };
    let mut table = line(columns.iter().map(|(title, _)| escaped(title).replace('|', "\\|")).collect());
    table += &line(
        columns
            .iter()
            .map(|(_, column)| if *column == ColumnKind::Number { "--:" } else { "---" }.to_owned())
            .collect(),
    );
    table.extend(rows.iter().map(|row| line(row.iter().zip(columns).map(cell).collect())));
    table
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
