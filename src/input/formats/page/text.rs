//! A text in which ncu's pages stand among other output.

use std::collections::BTreeMap;
use std::io::BufRead;

use super::log::{self, LogReader};
use super::pages::PageReader;
use super::prefix::{self, JobRank};
use super::remarks::Remarks;
use super::row::{LineEnding, PageRow, RowSplitter, read_line};
use crate::input::formats::{ImportError, Imported, MAX_LAUNCHES};

/// Spreadsheets in many locales save with semicolons.
const DELIMITERS: [u8; 3] = *b",;\t";
/// A program may print this much before ncu's first row.
const MAX_PREAMBLE_BYTES: u64 = 256 << 20;

pub fn read(input: impl BufRead) -> Imported {
    let mut text = TextReader {
        splitters: DELIMITERS.map(RowSplitter::new),
        streams: BTreeMap::new(),
        remarks: Remarks::default(),
    };
    let damage = text.read(input).err();
    text.finish(damage)
}

struct TextReader {
    splitters: [RowSplitter; DELIMITERS.len()],
    streams: BTreeMap<Option<JobRank>, RankStream>,
    remarks: Remarks,
}

/// What one rank printed.
#[derive(Default)]
struct RankStream {
    /// Its position in `DELIMITERS`, once a header has shown it.
    delimiter: Option<usize>,
    pages: PageReader,
    log: LogReader,
}

impl TextReader {
    fn read(&mut self, mut input: impl BufRead) -> Result<(), ImportError> {
        let (mut bytes, mut preamble) = (Vec::new(), Some(0));
        let mut launches = 0;
        for number in 1.. {
            let ending = read_line(&mut input, &mut bytes).inspect_err(|_| self.drop_incomplete(number))?;
            preamble = preamble.map(|before| before + bytes.len() as u64 + 1);
            if preamble > Some(MAX_PREAMBLE_BYTES) || number == 1 && bytes.contains(&0) {
                return Err(ImportError::Foreign);
            }
            let line = String::from_utf8_lossy(&bytes);
            let line = prefix::without_colours(&line);
            let (rank, line) = prefix::split(&line);
            if !self.remarks.take_message(line) {
                let stream = self.streams.entry(rank).or_default();
                let known = stream.pages.drafts.len();
                stream.push(line, number, &ending, &mut self.splitters)?;
                launches += stream.pages.drafts.len().saturating_sub(known);
                if launches > MAX_LAUNCHES {
                    return Err(ImportError::limit("launches", MAX_LAUNCHES as u64));
                } else if stream.pages.has_table() || launches > 0 {
                    preamble = None;
                } else {
                    self.remarks.note(line);
                }
            }
            if ending == LineEnding::EndOfInput {
                break;
            }
        }
        Ok(())
    }

    fn drop_incomplete(&mut self, number: u64) {
        let unread = PageRow { number, raw: "", cells: Vec::new() };
        self.streams.values_mut().for_each(|stream| stream.pages.drop_incomplete(&unread));
    }

    fn finish(self, damage: Option<ImportError>) -> Imported {
        let mut all = Imported { profiles: Vec::new(), damage };
        for RankStream { delimiter, mut pages, log } in self.streams.into_values() {
            let damage = log.finish(&mut pages.drafts).err();
            let imported = pages.finish(delimiter.is_none_or(|position| DELIMITERS[position] != b';'), damage);
            all.profiles.extend(imported.profiles);
            all.damage = all.damage.or(imported.damage.filter(|error| !error.is_foreign()));
        }
        if let (Some(fault), Some(first)) = (self.remarks.fault(), all.profiles.first_mut()) {
            first.warnings.push(fault.clone());
            first.fault = Some(fault);
        }
        if all.profiles.is_empty() {
            all.damage.get_or_insert_with(|| self.remarks.into_error());
        }
        all
    }
}

impl RankStream {
    fn push(
        &mut self,
        line: &str,
        number: u64,
        ending: &LineEnding,
        splitters: &mut [RowSplitter],
    ) -> Result<(), ImportError> {
        if log::is_heading(line) {
            return self.log.push(line, number, &mut self.pages);
        }
        let candidates = self.delimiter.map_or(0..splitters.len(), |known| known..known + 1);
        for position in candidates {
            let row = splitters[position].split(line, number);
            if *ending == LineEnding::EndOfInput && self.pages.is_cut(&row) {
                self.pages.drop_incomplete(&row);
                return Err(ImportError::CutOff);
            }
            let is_first = !self.pages.has_table();
            if self.pages.push(&row).inspect_err(|_| self.pages.drop_incomplete(&row))? {
                if is_first {
                    self.log.end_launch(number, &mut self.pages.drafts)?;
                }
                self.delimiter = Some(position);
                return Ok(());
            }
        }
        if line.starts_with("Address ") && line.contains(" Source ") {
            return Err(ImportError::WrappedSourcePage);
        }
        self.log.push(line, number, &mut self.pages)
    }
}
