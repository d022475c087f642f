//! Hands each row to the table that it belongs to.

use super::counters::CounterTable;
use super::drafts::LaunchDrafts;
use super::number::DecimalMark;
use super::row::PageRow;
use super::source::SourcePage;
use crate::input::formats::{ImportError, Imported};
use crate::profile::{InputForm, Profile};

/// The table whose rows are coming.
#[derive(Default)]
enum CurrentTable {
    #[default]
    None,
    Counters(CounterTable),
    Source,
}

/// Reads the rows of any pages, one after the other.
#[derive(Default)]
pub struct PageReader {
    table: CurrentTable,
    pub(super) drafts: LaunchDrafts,
    source: SourcePage,
}

impl PageReader {
    /// Says whether a table has begun.
    pub fn push(&mut self, row: &PageRow<'_>) -> Result<bool, ImportError> {
        if let Some(table) = CounterTable::headed_by(row, &mut self.drafts)? {
            self.table = CurrentTable::Counters(table);
        } else if !matches!(self.table, CurrentTable::Counters(CounterTable::Transposed { .. }))
            && self.source.take_heading(row)?
        {
            self.table = CurrentTable::Source;
        } else {
            match &mut self.table {
                CurrentTable::None => return Ok(false),
                CurrentTable::Counters(table) => table.push(row, &mut self.drafts)?,
                CurrentTable::Source => self.source.push(row)?,
            }
        }
        Ok(true)
    }

    pub(super) fn has_table(&self) -> bool {
        !matches!(self.table, CurrentTable::None)
    }

    pub(super) fn end_table(&mut self) {
        if self.has_table() {
            self.table = CurrentTable::None;
            self.drafts.start_run();
        }
    }

    /// Whether a last line without a line break is the start of a row.
    pub(super) fn is_cut(&self, row: &PageRow<'_>) -> bool {
        let least = match &self.table {
            CurrentTable::None => {
                return row.raw.starts_with("\"ID\",\"Process") || row.raw.starts_with("\"Kernel Name\",");
            }
            CurrentTable::Counters(table) => table.least_width(&self.drafts),
            CurrentTable::Source => self.source.least_width(),
        };
        let open_quote = row.raw.starts_with('"') && (row.raw.matches('"').count() % 2 == 1);
        open_quote || row.cells.len() < least && (row.raw.starts_with('"') || row.cells.len() > 1)
    }

    /// Drops what would be incomplete without this row.
    pub(super) fn drop_incomplete(&mut self, row: &PageRow<'_>) {
        match &self.table {
            CurrentTable::None => {}
            CurrentTable::Counters(table) => table.cut(row, &mut self.drafts),
            CurrentTable::Source if row.raw.starts_with("\"Kernel") => {}
            CurrentTable::Source => self.source.sections.cut(),
        }
    }

    /// The launches so far. Where no value shows the decimal mark, `decimal_point` says that it is a point.
    pub fn finish(self, decimal_point: bool, mut damage: Option<ImportError>) -> Imported {
        let has_table = self.has_table();
        let mut profiles = Vec::new();
        match self.drafts.finish(decimal_point.then_some(DecimalMark::Point)) {
            Ok(runs) => {
                let page = |launches| Profile { launches, form: InputForm::CounterPage, ..Profile::default() };
                profiles.extend(runs.into_iter().map(page));
            }
            Err(error) => damage = damage.or(Some(error)),
        }
        let (source, fault) = self.source.sections.finish();
        profiles.push(source);
        damage = damage.or(fault);
        profiles.retain(|profile| !profile.launches.is_empty());
        if profiles.is_empty() {
            damage.get_or_insert(if has_table { ImportError::NoLaunches } else { ImportError::Foreign });
        }
        Imported { profiles, damage }
    }
}
