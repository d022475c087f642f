//! Reads the CSV of ncu's counter pages (details, summary and raw) into *drafts*: launches that are still being read.
//!
//! Counter pages come in three layouts, shown here with most columns left out:
//!
//! ```text
//! long: --page details, and summaries
//! "ID","Process ID","Kernel Name","Metric Name","Metric Unit","Metric Value"
//! "0","2667","scan(float *)","Duration","us","150.14"
//!
//! wide: --page raw
//! "ID","Process ID","Kernel Name","gpu__time_duration.sum"
//! "","","","us"
//! "0","2667","scan(float *)","150.14"
//!
//! transposed: the raw page as the GUI saves it
//! ID,0,1
//! Function Name,scan,reduce
//! gpu__time_duration.sum [us],150.14,85.79
//! ```
//!
//! Columns are found by their titles, because their order and number change with ncu's version and options.

use super::drafts::LaunchDrafts;
use super::number::whole_number;
use super::property::LaunchProperty;
use super::row::PageRow;
use super::rules::quoted_counts;
use crate::input::formats::ImportError;

/// The layout of a counter page, as its header gave it.
pub enum CounterTable {
    Long(LongTable),
    Wide(WideTable),
    Transposed(TransposedTable),
}

impl CounterTable {
    /// Recognises the header of a counter page. Each table is taken to come from a separate run of ncu, so this starts
    /// a new run in `drafts`.
    pub fn from_header(row: &PageRow<'_>, drafts: &mut LaunchDrafts) -> Result<Option<Self>, ImportError> {
        if let Some(table) = LongTable::from_header(row, drafts) {
            return Ok(Some(Self::Long(table)));
        }
        let Some(id_column) = row.column("ID") else { return Ok(None) };
        if let Some(table) = TransposedTable::from_header(row, id_column, drafts)? {
            return Ok(Some(Self::Transposed(table)));
        }
        Ok(WideTable::from_header(row, id_column, drafts)?.map(Self::Wide))
    }

    /// The fewest cells that a whole row has.
    pub fn min_width(&self, drafts: &LaunchDrafts) -> usize {
        match self {
            Self::Long(table) => table.value_column + 1,
            Self::Wide(table) => table.width,
            Self::Transposed(table) => table.title_column + 1 + drafts.len() - table.first_draft,
        }
    }

    /// Drops the launches that are incomplete if reading stops at the damaged `row`.
    pub fn drop_incomplete(&self, row: &PageRow<'_>, drafts: &mut LaunchDrafts) {
        match self {
            Self::Long(table) => {
                if !table.starts_next_launch(row, drafts) {
                    drafts.truncate(drafts.len().saturating_sub(1));
                }
            }
            // Each earlier row was a whole launch.
            Self::Wide(_) => {}
            // Every launch lacks the rows that were still to come.
            Self::Transposed(table) => drafts.truncate(table.first_draft),
        }
    }

    /// Reads a row below the header. A row that does not fit the table, such as the program's own output, is ignored.
    pub fn push(&mut self, row: &PageRow<'_>, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        match self {
            Self::Long(table) => table.push(repaired(row, table.width).as_ref().unwrap_or(row), drafts),
            Self::Wide(table) => table.push(repaired(row, table.width).as_ref().unwrap_or(row), drafts),
            Self::Transposed(table) => table.push(row, drafts),
        }
    }
}

/// The row split anew, if it has more than `width` cells or shows the unescaped quotes of an NVTX range, as in
/// `"<default domain>:step"`.
fn repaired<'a>(row: &PageRow<'a>, width: usize) -> Option<PageRow<'a>> {
    if row.cells.len() > width || row.raw.contains("\"<") { row.resplit() } else { None }
}

/// A column whose title is known.
struct CounterColumn {
    position: usize,
    property: LaunchProperty,
    /// The unit of the column's values. It is empty until a title or a row of units gives it.
    unit: String,
}

/// The columns of a header whose titles are known, from left to right.
fn known_columns(header: &PageRow<'_>) -> Vec<CounterColumn> {
    let mut columns = Vec::new();
    for position in 0..header.cells.len() {
        if let Some((property, unit)) = property_and_unit(header.cell(position)) {
            columns.push(CounterColumn { position, property, unit: unit.into() });
        }
    }
    columns
}

/// Recognises a title, either alone or in the GUI's form `name [unit]`.
fn property_and_unit(title: &str) -> Option<(LaunchProperty, &str)> {
    if let Some(property) = LaunchProperty::from_title(title) {
        return Some((property, ""));
    }
    let (name, unit) = title.strip_suffix(']')?.rsplit_once(" [")?;
    Some((LaunchProperty::from_title(name)?, unit))
}

/// Whether a title is the raw name of a metric, known or not, such as `gpu__time_duration.sum`.
fn is_metric_name(title: &str) -> bool {
    title.contains("__")
}

/// A details or summary page, which has a row for each metric of each launch.
pub struct LongTable {
    /// The columns that describe the launch, and repeat in each of its rows.
    launch_columns: Vec<CounterColumn>,
    name_column: usize,
    unit_column: Option<usize>,
    /// The column that holds the metric's value or, on a summary page, its mean.
    value_column: usize,
    /// The column that holds the text of one of ncu's rules.
    rule_column: Option<usize>,
    /// The number of cells in the header.
    width: usize,
}

impl LongTable {
    fn from_header(row: &PageRow<'_>, drafts: &mut LaunchDrafts) -> Option<Self> {
        let name_column = row.column("Metric Name")?;
        let value_column = row.column("Metric Value").or(row.column("Average"))?;
        drafts.start_run();
        Some(Self {
            launch_columns: known_columns(row),
            name_column,
            unit_column: row.column("Metric Unit"),
            value_column,
            rule_column: row.column("Rule Description"),
            width: row.cells.len(),
        })
    }

    /// Whether a damaged row has a whole id, and that id differs from the last launch's.
    fn starts_next_launch(&self, row: &PageRow<'_>, drafts: &LaunchDrafts) -> bool {
        let Some(column) = self.launch_columns.iter().find(|column| column.property == LaunchProperty::Id) else {
            return false;
        };
        let is_id_whole = row.cells.len() > column.position + 1;
        match (whole_number(row.cell(column.position)), drafts.last()) {
            (Some(id), Some(last)) => is_id_whole && id != last.launch.id,
            _ => false,
        }
    }

    /// Whether the row has numbers for its id and its process, and holds a metric or a rule.
    fn is_data(&self, row: &PageRow<'_>) -> bool {
        let has_numbers = self
            .launch_columns
            .iter()
            .filter(|column| matches!(column.property, LaunchProperty::Id | LaunchProperty::Process))
            .all(|column| whole_number(row.cell(column.position)).is_some());
        let has_content = !row.cell(self.name_column).is_empty() || !row.cell(self.rule_column).is_empty();
        has_numbers && row.cells.len() > self.name_column && has_content
    }

    /// The text that all rows of one launch have in common. It leaves out the compute capability, which follows from
    /// the device, and which a spreadsheet takes for a number and may rewrite.
    fn launch_key(&self, row: &PageRow<'_>) -> String {
        let columns = self.launch_columns.iter().filter(|column| column.property != LaunchProperty::Capability);
        columns.flat_map(|column| [row.cell(column.position), "\n"]).collect()
    }

    fn push(&self, row: &PageRow<'_>, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        if !self.is_data(row) {
            return Ok(());
        }
        let value = row.cell(self.value_column);
        drafts.note_decimal_mark(value);
        let (draft, is_new) = drafts.find_or_start(self.launch_key(row))?;
        let lacks_arch = draft.launch.arch.is_none();
        for column in &self.launch_columns {
            if is_new || (lacks_arch && column.property == LaunchProperty::Capability) {
                draft.set(column.property, "", row.cell(column.position), row.number)?;
            }
        }
        if let Some(property) = LaunchProperty::from_title(row.cell(self.name_column)) {
            draft.set(property, row.cell(self.unit_column), value, row.number)?;
        }
        for quote in quoted_counts(row.cell(self.rule_column)) {
            draft.add_quoted_counts(quote, row.number)?;
        }
        Ok(())
    }
}

/// A raw page, which has a column for each metric, a row of units, and then a row for each launch.
pub struct WideTable {
    columns: Vec<CounterColumn>,
    /// The positions of all metrics. Unknown ones are included, since they can show the decimal mark.
    metric_columns: Vec<usize>,
    id_column: usize,
    /// The number of cells in the header.
    width: usize,
}

impl WideTable {
    fn from_header(
        row: &PageRow<'_>,
        id_column: usize,
        drafts: &mut LaunchDrafts,
    ) -> Result<Option<Self>, ImportError> {
        let columns = known_columns(row);
        let names_kernels = columns
            .iter()
            .any(|column| matches!(column.property, LaunchProperty::Signature | LaunchProperty::FunctionName));
        if !names_kernels {
            return Ok(None);
        }
        drafts.start_run();
        let width = row.cells.len();
        let metric_columns: Vec<_> = (0..width).filter(|&position| is_metric_name(row.cell(position))).collect();
        if metric_columns.is_empty() && row.cells.iter().any(|title| title.to_lowercase().ends_with(".sum")) {
            return Err(ImportError::RenamedMetrics { line: row.number });
        }
        Ok(Some(Self { columns, metric_columns, id_column, width }))
    }

    /// Takes the units from a row that has cells but no id, unless some units are known already.
    fn take_units(&mut self, row: &PageRow<'_>) {
        let is_row_of_units = row.cell(self.id_column).is_empty() && row.filled().next().is_some();
        if is_row_of_units && self.columns.iter().all(|column| column.unit.is_empty()) {
            for column in &mut self.columns {
                column.unit = row.cell(column.position).into();
            }
        }
    }

    fn push(&mut self, row: &PageRow<'_>, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        if whole_number(row.cell(self.id_column)).is_none() {
            self.take_units(row);
            return Ok(());
        }
        // The program's own output may start with a number too, but it is short and not quoted.
        if row.cells.len() < (self.width / 2).max(3) && !row.raw.starts_with('"') {
            return Ok(());
        }
        let is_too_short = row.cells.len() <= self.columns.last().map_or(0, |column| column.position);
        let is_too_long = row.cells.iter().skip(self.width).any(|cell| !cell.is_empty());
        if is_too_short || is_too_long {
            return Err(ImportError::Ragged { line: row.number, expected: self.width, found: row.cells.len() });
        }
        for &position in &self.metric_columns {
            drafts.note_decimal_mark(row.cell(position));
        }
        let draft = drafts.start()?;
        for column in &self.columns {
            draft.set(column.property, &column.unit, row.cell(column.position), row.number)?;
        }
        Ok(())
    }
}

/// The GUI's raw page, which has a row for each metric and a column for each launch.
pub struct TransposedTable {
    /// The position among the drafts of the leftmost launch.
    first_draft: usize,
    /// The column with each row's title. The launches follow it.
    title_column: usize,
}

impl TransposedTable {
    /// Recognises `ID,0,1,2`, and starts a draft for each id.
    fn from_header(
        row: &PageRow<'_>,
        id_column: usize,
        drafts: &mut LaunchDrafts,
    ) -> Result<Option<Self>, ImportError> {
        let cells = row.cells.iter().skip(id_column + 1).filter(|cell| !cell.trim().is_empty());
        let ids: Option<Vec<_>> = cells.map(|cell| whole_number(cell)).collect();
        let Some(ids) = ids.filter(|ids| !ids.is_empty()) else { return Ok(None) };
        drafts.start_run();
        let first_draft = drafts.len();
        for id in ids {
            drafts.start()?.launch.id = id;
        }
        Ok(Some(Self { first_draft, title_column: id_column }))
    }

    fn push(&self, row: &PageRow<'_>, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        let title = row.cell(self.title_column);
        let known = property_and_unit(title);
        for (position, value) in (self.first_draft..).zip(row.cells.iter().skip(self.title_column + 1)) {
            if is_metric_name(title) {
                drafts.note_decimal_mark(value);
            }
            if let Some((property, unit)) = known
                && let Some(draft) = drafts.get_mut(position)
            {
                draft.set(property, unit, value.trim(), row.number)?;
            }
        }
        Ok(())
    }
}
