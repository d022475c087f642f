//! Follows which table a row belongs to, and hands it to the reader of counter pages or of source pages.
//!
//! Rows come from `text` or from a database's table. Any row may be the header of a new table, because people append
//! one page to another. At the end there is a profile for each run of counter pages, and one for all source pages.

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
    /// The table that the last header started.
    table: CurrentTable,
    /// The launches of counter pages. The reader of the plain log adds to them too.
    pub(super) drafts: LaunchDrafts,
    source: SourcePage,
}

impl PageReader {
    /// Reads one row. Returns false if it is no header and no table has begun, so that it was not used.
    pub fn push(&mut self, row: &PageRow<'_>) -> Result<bool, ImportError> {
        // Nearly all rows of a large page are instructions, and looking for a header in each would be slow.
        if matches!(self.table, CurrentTable::Source) && self.source.is_instruction(row) {
            self.source.push(row)?;
            return Ok(true);
        }
        if let Some(table) = CounterTable::from_header(row, &mut self.drafts)? {
            self.table = CurrentTable::Counters(table);
            return Ok(true);
        }
        // A transposed table has rows such as `Function Name,scan`, which look like a source page's headings.
        let is_transposed = matches!(self.table, CurrentTable::Counters(CounterTable::Transposed(_)));
        if !is_transposed && self.source.take_heading(row)? {
            self.table = CurrentTable::Source;
            return Ok(true);
        }
        match &mut self.table {
            CurrentTable::None => return Ok(false),
            CurrentTable::Counters(table) => table.push(row, &mut self.drafts)?,
            CurrentTable::Source => self.source.push(row)?,
        }
        Ok(true)
    }

    pub(super) fn has_table(&self) -> bool {
        !matches!(self.table, CurrentTable::None)
    }

    /// Ends the current table and its run, because a plain log follows.
    pub(super) fn end_table(&mut self) {
        if self.has_table() {
            self.table = CurrentTable::None;
            self.drafts.start_run();
        }
    }

    /// Whether `row` is only the start of a row. It must be the input's last line, with no line break after it.
    pub(super) fn is_cut_off(&self, row: &PageRow<'_>) -> bool {
        let min_width = match &self.table {
            CurrentTable::None => {
                return row.raw.starts_with("\"ID\",\"Process") || row.raw.starts_with("\"Kernel Name\",");
            }
            CurrentTable::Counters(table) => table.min_width(&self.drafts),
            CurrentTable::Source => self.source.min_width(),
        };
        let has_open_quote = row.raw.starts_with('"') && (row.raw.matches('"').count() % 2 == 1);
        let looks_like_csv = row.raw.starts_with('"') || row.cells.len() > 1;
        has_open_quote || (looks_like_csv && row.cells.len() < min_width)
    }

    /// Drops the launch or section that is incomplete because `row` is damaged, and nothing after it will be read.
    pub(super) fn drop_incomplete(&mut self, row: &PageRow<'_>) {
        match &self.table {
            CurrentTable::None => {}
            CurrentTable::Counters(table) => table.drop_incomplete(row, &mut self.drafts),
            // The damaged row starts the next section, so the last one is whole.
            CurrentTable::Source if row.raw.starts_with("\"Kernel") => {}
            CurrentTable::Source => self.source.sections.drop_incomplete(),
        }
    }

    /// Builds the profiles. `assumed_mark` is used if no value has shown the decimal mark. `damage` is an earlier
    /// error, which outranks any that is found here.
    pub fn finish(self, assumed_mark: Option<DecimalMark>, mut damage: Option<ImportError>) -> Imported {
        let has_table = self.has_table();
        let mut profiles = Vec::new();
        match self.drafts.finish(assumed_mark) {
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
