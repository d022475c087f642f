//! ncu's pages as text: CSV from the command line or the GUI, and the plain log.

mod counters;
mod drafts;
mod listing;
mod log;
mod number;
mod row;
mod sections;
mod source;

use std::io::BufRead;

use self::counters::CounterTable;
use self::drafts::Drafts;
use self::log::Log;
use self::number::DecimalMark;
pub use self::row::Row;
use self::row::{Ending, Splitter, read_line};
use self::source::SourcePage;
use super::{ImportError, Imported};
use crate::profile::{Form, Profile};

/// Spreadsheets in many locales save with semicolons.
const DELIMITERS: [u8; 3] = *b",;\t";
/// A program may print this much before ncu's first row.
const MAX_PREAMBLE_BYTES: u64 = 256 << 20;

/// The table whose rows are coming.
#[derive(Default)]
enum Table {
    #[default]
    None,
    Counters(CounterTable),
    Source,
}

/// Reads the rows of any pages, one after the other.
#[derive(Default)]
pub struct Pages {
    table: Table,
    drafts: Drafts,
    source: SourcePage,
}

impl Pages {
    /// Says whether a table has begun.
    pub fn push(&mut self, row: &Row<'_>) -> Result<bool, ImportError> {
        let may_head_counters =
            row.filled().take(2).any(|cell| matches!(cell, "ID" | "Process ID")) || matches!(self.table, Table::None);
        if let Some(table) =
            may_head_counters.then(|| CounterTable::headed_by(row, &mut self.drafts)).transpose()?.flatten()
        {
            self.table = Table::Counters(table);
        } else if !matches!(self.table, Table::Counters(CounterTable::Transposed { .. }))
            && self.source.take_heading(row)?
        {
            self.table = Table::Source;
        } else {
            match &mut self.table {
                Table::None => return Ok(false),
                Table::Counters(table) => table.push(row, &mut self.drafts)?,
                Table::Source => self.source.push(row)?,
            }
        }
        Ok(true)
    }

    /// Whether a last line without a line break is the start of a row.
    fn is_cut(&self, row: &Row<'_>) -> bool {
        let least = match &self.table {
            Table::None => return row.raw.starts_with("\"ID\",\"Process") || row.raw.starts_with("\"Kernel Name\","),
            Table::Counters(table) => table.least_width(&self.drafts),
            Table::Source => self.source.least_width(),
        };
        let open_quote = row.raw.starts_with('"') && (row.raw.matches('"').count() % 2 == 1);
        open_quote || row.cells.len() < least && (row.raw.starts_with('"') || row.cells.len() > 1)
    }

    fn drop_incomplete(&mut self, row: &Row<'_>) {
        match &self.table {
            Table::None => {}
            Table::Counters(table) => table.cut(row, &mut self.drafts),
            Table::Source if row.raw.starts_with("\"Kernel") => {}
            Table::Source => self.source.sections.cut(),
        }
    }

    /// The launches so far. Where no value shows the decimal mark, `decimal_point` says that it is a point.
    pub fn finish(mut self, decimal_point: bool, mut damage: Option<ImportError>) -> Imported {
        if self.source.sections.ends_abruptly() {
            self.source.sections.cut();
            damage = damage.or(Some(ImportError::CutOff));
        }
        let counters = self.drafts.finish(decimal_point.then_some(DecimalMark::Point));
        let counters = counters.map(|launches| Profile { launches, form: Form::CounterPage, ..Profile::default() });
        let mut profiles = Vec::new();
        for profile in [counters, self.source.sections.finish()] {
            match profile {
                Ok(profile) if profile.launches.is_empty() => {}
                Ok(profile) => profiles.push(profile),
                Err(error) => damage = damage.or(Some(error)),
            }
        }
        if profiles.is_empty() {
            damage.get_or_insert(if matches!(self.table, Table::None) {
                ImportError::Foreign
            } else {
                ImportError::NoLaunches
            });
        }
        Imported { profiles, damage }
    }
}

pub fn read(input: impl BufRead) -> Imported {
    let mut text =
        Text { splitters: DELIMITERS.map(|delimiter| (delimiter, Splitter::new(delimiter))).into(), ..Text::default() };
    let damage = text.read(input).err();
    let mut imported = text.pages.finish(text.splitters[0].0 != b';', damage);
    if let (Some(ImportError::Foreign), Some(complaint)) = (&imported.damage, text.complaint) {
        imported.damage = Some(ImportError::ProfilerSaid(complaint));
    }
    imported
}

#[derive(Default)]
struct Text {
    /// All candidates until a header shows which one the file uses.
    splitters: Vec<(u8, Splitter)>,
    pages: Pages,
    log: Log,
    /// ncu's first error or warning, which explains a log without launches.
    complaint: Option<String>,
}

impl Text {
    fn read(&mut self, mut input: impl BufRead) -> Result<(), ImportError> {
        let (mut bytes, mut preamble) = (Vec::new(), 0);
        for number in 1.. {
            let ending = read_line(&mut input, &mut bytes).inspect_err(|_| self.pages.source.sections.cut())?;
            if self.splitters.len() > 1 && self.pages.drafts.len() == 0 {
                preamble += bytes.len() as u64 + 1;
                if preamble > MAX_PREAMBLE_BYTES || number == 1 && bytes.contains(&0) {
                    return Err(ImportError::Foreign);
                }
            }
            self.push(&String::from_utf8_lossy(&bytes), number, &ending)?;
            if ending == Ending::EndOfInput {
                break;
            }
        }
        if self.log.in_table() {
            self.pages.drafts.truncate(self.pages.drafts.len() - 1);
            return Err(ImportError::CutOff);
        }
        self.log.end_paragraph(0, &mut self.pages.drafts)
    }

    fn push(&mut self, line: &str, number: u64, ending: &Ending) -> Result<(), ImportError> {
        if line.starts_with("==ERROR== ") || line.starts_with("==WARNING== No ") {
            self.complaint.get_or_insert_with(|| line.to_owned());
        }
        if line.starts_with("==") {
            return Ok(());
        }
        for position in 0..self.splitters.len() {
            let row = self.splitters[position].1.split(line, number);
            if *ending == Ending::EndOfInput && self.pages.is_cut(&row) {
                self.pages.drop_incomplete(&row);
                return Err(ImportError::CutOff);
            }
            if self.pages.push(&row).inspect_err(|_| self.pages.drop_incomplete(&row))? {
                self.splitters.swap(0, position);
                self.splitters.truncate(1);
                return Ok(());
            }
        }
        if line.starts_with("Address ") && line.contains(" Source ") {
            return Err(ImportError::WrappedSourcePage);
        }
        self.log.push(line, number, &mut self.pages.drafts)
    }
}
