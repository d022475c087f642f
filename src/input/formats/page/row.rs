//! Reads lines of text and splits them into cells, for `text`.
//!
//! ncu does not escape the quotes in source text, and programs print what they like between its rows. So each line is
//! split on its own, unlike in ordinary CSV, and a stray quote cannot swallow the next line.

use std::io::BufRead;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::input::formats::ImportError;

/// The length of the longest line that is read. A raw page of `--set full` has lines of 200 kB.
const MAX_LINE_BYTES: usize = 16 << 20;
/// Room for the cells of a source page's row, which has about 70.
const USUAL_CELLS: usize = 96;

/// How a line ended.
#[derive(PartialEq, Eq)]
pub enum LineEnding {
    Newline,
    EndOfInput,
}

/// Reads one line into `line`, without the LF, CR or CRLF that ends it.
pub fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> Result<LineEnding, ImportError> {
    line.clear();
    loop {
        let buffer = input.fill_buf()?;
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let length = end.unwrap_or(buffer.len());
        let ends_in_cr = end.is_some_and(|end| buffer[end] == b'\r');
        line.extend_from_slice(&buffer[..length]);
        input.consume(length + usize::from(end.is_some()));
        if ends_in_cr && input.fill_buf()?.starts_with(b"\n") {
            input.consume(1);
        }
        if line.len() > MAX_LINE_BYTES {
            return Err(ImportError::limit("bytes in one line", MAX_LINE_BYTES as u64));
        }
        match end {
            Some(_) => return Ok(LineEnding::Newline),
            None if length == 0 => return Ok(LineEnding::EndOfInput),
            None => {}
        }
    }
}

/// A row of a page, from a file or from a database.
pub struct PageRow<'a> {
    /// The number of the line or of the database's row, counted from 1, for error messages.
    pub number: u64,
    /// The line before it was split. It is empty for a database's row.
    pub raw: &'a str,
    pub cells: Vec<&'a str>,
}

impl<'a> PageRow<'a> {
    /// The trimmed text of a cell. An absent column or cell reads as empty.
    pub fn cell(&self, column: impl Into<Option<usize>>) -> &'a str {
        column.into().and_then(|column| self.cells.get(column)).map_or("", |cell| cell.trim())
    }

    /// The position of the first cell that has this title, ignoring case.
    pub fn column(&self, title: &str) -> Option<usize> {
        // Every row is asked whether it is a header, and most of its cells are short numbers.
        self.cells.iter().position(|cell| cell.len() >= title.len() && cell.trim_ascii().eq_ignore_ascii_case(title))
    }

    /// The trimmed cells that are not empty.
    pub fn filled(&self) -> impl Iterator<Item = &'a str> {
        self.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty())
    }

    /// Splits the line again at each `","`, as ncu joined it. This repairs a row in which unescaped quotes misled the
    /// CSV reader.
    pub fn resplit(&self) -> Option<Self> {
        let inner = self.raw.trim_end_matches(',').strip_prefix('"')?.strip_suffix('"')?;
        Some(Self { cells: inner.split("\",\"").collect(), ..*self })
    }
}

/// Splits lines at one delimiter, and reuses its buffers from line to line.
pub struct RowSplitter {
    delimiter: u8,
    reader: Reader,
    /// The cells of the last line, without quotes and delimiters.
    text: Vec<u8>,
    /// Where each cell ends in `text`.
    ends: Vec<usize>,
}

impl RowSplitter {
    pub fn new(delimiter: u8) -> Self {
        let reader = ReaderBuilder::new().delimiter(delimiter).build();
        Self { delimiter, reader, text: Vec::new(), ends: vec![0; 256] }
    }

    /// Splits the line `raw`, whose `number` is counted from 1.
    pub fn split<'a>(&'a mut self, raw: &'a str, number: u64) -> PageRow<'a> {
        let cells = self.cells_as_ncu_writes(raw).unwrap_or_else(|| self.csv_cells(raw));
        PageRow { number, raw, cells }
    }

    /// The cells of a line in which each is quoted and none holds a quote. Nearly all lines of a large page are such,
    /// and need no copy.
    fn cells_as_ncu_writes<'a>(&self, raw: &'a str) -> Option<Vec<&'a str>> {
        let mut cells = Vec::with_capacity(USUAL_CELLS);
        let mut rest = raw;
        loop {
            let quoted = rest.strip_prefix('"')?;
            let (cell, from_quote) = quoted.split_at(quoted.bytes().position(|byte| byte == b'"')?);
            cells.push(cell);
            match from_quote.as_bytes().get(1) {
                None => return Some(cells),
                Some(&byte) if byte == self.delimiter => rest = &from_quote[2..],
                Some(_) => return None,
            }
        }
    }

    fn csv_cells(&mut self, raw: &str) -> Vec<&str> {
        self.reader.reset();
        self.text.resize(self.text.len().max(raw.len() + 1), 0);
        let mut input = raw.as_bytes();
        let (mut text_bytes, mut cell_count) = (0, 0);
        loop {
            let (result, bytes_read, bytes_written, cells_ended) =
                self.reader.read_record(input, &mut self.text[text_bytes..], &mut self.ends[cell_count..]);
            input = &input[bytes_read..];
            text_bytes += bytes_written;
            cell_count += cells_ended;
            match result {
                // The next call has empty input, which ends the record.
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputEndsFull => self.ends.resize(cell_count * 2, 0),
                ReadRecordResult::Record | ReadRecordResult::End | ReadRecordResult::OutputFull => break,
            }
        }
        // Only ASCII characters were taken out of valid UTF-8, so the rest is valid too.
        let text = str::from_utf8(&self.text[..text_bytes]).unwrap_or_default();
        let mut cells = Vec::with_capacity(cell_count);
        let mut start = 0;
        for &end in &self.ends[..cell_count] {
            cells.push(text.get(start..end).unwrap_or_default());
            start = end;
        }
        cells
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_line_has_the_cells_that_the_csv_reader_gives() {
        const CHARACTERS: [char; 4] = ['"', ',', ';', 'é'];
        let mut splitter = RowSplitter::new(b',');
        let mut lines = vec![String::new()];
        let mut compared = 0;
        for _ in 0..8 {
            lines = lines.iter().flat_map(|line| CHARACTERS.map(|character| format!("{line}{character}"))).collect();
            for line in &lines {
                if let Some(cells) = splitter.cells_as_ncu_writes(line) {
                    assert_eq!(cells, splitter.csv_cells(line), "{line}");
                    compared += 1;
                }
            }
        }
        // 1,093 lines have one cell, 142 have two, and one has three.
        assert_eq!(compared, 1093 + 142 + 1);
    }
}
