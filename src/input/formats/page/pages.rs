//! Hands each row to the table that it belongs to.

use super::counters::CounterTable;
use super::drafts::Drafts;
use super::number::DecimalMark;
use super::row::Row;
use super::source::SourcePage;
use crate::input::formats::{ImportError, Imported};
use crate::profile::{Form, Profile};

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
    pub(super) drafts: Drafts,
    source: SourcePage,
}

impl Pages {
    /// Says whether a table has begun.
    pub fn push(&mut self, row: &Row<'_>) -> Result<bool, ImportError> {
        if let Some(table) = CounterTable::headed_by(row, &mut self.drafts)? {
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

    pub(super) fn has_table(&self) -> bool {
        !matches!(self.table, Table::None)
    }

    pub(super) fn end_table(&mut self) {
        if self.has_table() {
            self.table = Table::None;
            self.drafts.start_run();
        }
    }

    /// Whether a last line without a line break is the start of a row.
    pub(super) fn is_cut(&self, row: &Row<'_>) -> bool {
        let least = match &self.table {
            Table::None => return row.raw.starts_with("\"ID\",\"Process") || row.raw.starts_with("\"Kernel Name\","),
            Table::Counters(table) => table.least_width(&self.drafts),
            Table::Source => self.source.least_width(),
        };
        let open_quote = row.raw.starts_with('"') && (row.raw.matches('"').count() % 2 == 1);
        open_quote || row.cells.len() < least && (row.raw.starts_with('"') || row.cells.len() > 1)
    }

    /// Drops what would be incomplete without this row.
    pub(super) fn drop_incomplete(&mut self, row: &Row<'_>) {
        match &self.table {
            Table::None => {}
            Table::Counters(table) => table.cut(row, &mut self.drafts),
            Table::Source if row.raw.starts_with("\"Kernel") => {}
            Table::Source => self.source.sections.cut(),
        }
    }

    /// The launches so far. Where no value shows the decimal mark, `decimal_point` says that it is a point.
    pub fn finish(self, decimal_point: bool, mut damage: Option<ImportError>) -> Imported {
        let has_table = self.has_table();
        let mut profiles = Vec::new();
        match self.drafts.finish(decimal_point.then_some(DecimalMark::Point)) {
            Ok(runs) => {
                let page = |launches| Profile { launches, form: Form::CounterPage, ..Profile::default() };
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
