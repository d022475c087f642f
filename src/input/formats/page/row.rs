//! Lines of text and their cells.
//!
//! ncu does not escape the quotes in source text, and programs print what they like between its
//! rows. So each line is split alone, and a stray quote cannot swallow the next.

use std::io::BufRead;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::input::formats::ImportError;

/// A raw page of `--set full` has lines of 200 kB.
const MAX_LINE_BYTES: usize = 16 << 20;

/// How a line ended.
#[derive(PartialEq, Eq)]
pub enum LineEnding {
    Newline,
    EndOfInput,
}

/// Reads up to LF, CR or CRLF.
pub fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> Result<LineEnding, ImportError> {
    line.clear();
    loop {
        let buffer = input.fill_buf()?;
        let end = memchr::memchr2(b'\n', b'\r', buffer);
        let (length, by_return) = (end.unwrap_or(buffer.len()), end.is_some_and(|end| buffer[end] == b'\r'));
        line.extend_from_slice(&buffer[..length]);
        input.consume(length + usize::from(end.is_some()));
        if by_return && input.fill_buf()?.starts_with(b"\n") {
            input.consume(1);
        }
        match end {
            _ if line.len() > MAX_LINE_BYTES => {
                return Err(ImportError::limit("bytes in one line", MAX_LINE_BYTES as u64));
            }
            Some(_) => return Ok(LineEnding::Newline),
            None if length == 0 => return Ok(LineEnding::EndOfInput),
            None => {}
        }
    }
}

/// A row of a page, from a file or from a database.
pub struct PageRow<'a> {
    /// Counted from 1.
    pub number: u64,
    /// The line before it was split.
    pub raw: &'a str,
    pub cells: Vec<&'a str>,
}

impl<'a> PageRow<'a> {
    /// An absent column or cell reads as empty.
    pub fn cell(&self, column: impl Into<Option<usize>>) -> &'a str {
        column.into().and_then(|column| self.cells.get(column)).map_or("", |cell| cell.trim())
    }

    /// In any case.
    pub fn column(&self, title: &str) -> Option<usize> {
        // Every row is asked whether it is a header, and most of its cells are short numbers.
        self.cells.iter().position(|cell| cell.len() >= title.len() && cell.trim_ascii().eq_ignore_ascii_case(title))
    }

    pub fn filled(&self) -> impl Iterator<Item = &'a str> {
        self.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty())
    }

    /// The cells by ncu's own rule, for a row in which quotes inside a cell misled the CSV reader.
    pub fn resplit(&self) -> Option<Self> {
        let inner = self.raw.trim_end_matches(',').strip_prefix('"')?.strip_suffix('"')?;
        Some(Self { cells: inner.split("\",\"").collect(), ..*self })
    }
}

pub struct RowSplitter {
    reader: Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl RowSplitter {
    pub fn new(delimiter: u8) -> Self {
        Self { reader: ReaderBuilder::new().delimiter(delimiter).build(), text: Vec::new(), ends: vec![0; 256] }
    }

    pub fn split<'a>(&'a mut self, raw: &'a str, number: u64) -> PageRow<'a> {
        self.reader.reset();
        self.text.resize(self.text.len().max(raw.len() + 1), 0);
        let (mut input, mut written, mut count) = (raw.as_bytes(), 0, 0);
        loop {
            let (result, read, wrote, ended) =
                self.reader.read_record(input, &mut self.text[written..], &mut self.ends[count..]);
            (input, written, count) = (&input[read..], written + wrote, count + ended);
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputEndsFull => self.ends.resize(count * 2, 0),
                ReadRecordResult::Record | ReadRecordResult::End | ReadRecordResult::OutputFull => break,
            }
        }
        // Only ASCII was taken out of valid text.
        let text = str::from_utf8(&self.text[..written]).unwrap_or_default();
        let mut start = 0;
        let cells =
            self.ends[..count].iter().map(|&end| text.get(std::mem::replace(&mut start, end)..end).unwrap_or_default());
        PageRow { number, raw, cells: cells.collect() }
    }
}
