//! The details, summary and raw pages, as ncu and its GUI lay them out.

use super::drafts::LaunchDrafts;
use super::number::whole_number;
use super::property::LaunchProperty;
use super::row::PageRow;
use super::rules::quotes;
use crate::input::formats::ImportError;

/// A column that we read.
pub struct CounterColumn {
    at: usize,
    property: LaunchProperty,
    unit: String,
}

pub enum CounterTable {
    /// Details and summary: a row for each metric of each launch.
    Long {
        launch: Vec<CounterColumn>,
        name: usize,
        unit: Option<usize>,
        value: usize,
        rule: Option<usize>,
        width: usize,
    },
    /// Raw: a row for each launch, after one of units.
    /// `metrics` are the columns of all metrics, also those that we do not read.
    Wide { columns: Vec<CounterColumn>, metrics: Vec<usize>, id: usize, width: usize },
    /// The GUI's raw page: a row for each metric and a column for each launch, from `first` on.
    Transposed { first: usize, title: usize },
}

/// Splits the GUI's `name [unit]`.
fn titled(title: &str) -> Option<(LaunchProperty, &str)> {
    let with_unit = || title.strip_suffix(']')?.rsplit_once(" [");
    LaunchProperty::titled(title)
        .map(|property| (property, ""))
        .or_else(|| with_unit().and_then(|(name, unit)| Some((LaunchProperty::titled(name)?, unit))))
}

impl CounterTable {
    /// The table that this row is the header of, which is a run of its own.
    pub fn headed_by(row: &PageRow<'_>, drafts: &mut LaunchDrafts) -> Result<Option<Self>, ImportError> {
        let column =
            |at| titled(row.cell(at)).map(|(property, unit)| CounterColumn { at, property, unit: unit.into() });
        let columns = || (0..row.cells.len()).filter_map(column).collect::<Vec<_>>();
        let width = row.cells.len();
        if let Some((name, value)) = row.column("Metric Name").zip(row.column("Metric Value").or(row.column("Average")))
        {
            let (unit, rule) = (row.column("Metric Unit"), row.column("Rule Description"));
            drafts.start_run();
            return Ok(Some(Self::Long { launch: columns(), name, unit, value, rule, width }));
        }
        let Some(id) = row.column("ID") else { return Ok(None) };
        let after_title = row.cells.iter().skip(id + 1).filter(|cell| !cell.trim().is_empty());
        let ids: Option<Vec<_>> = after_title.map(|cell| whole_number(cell)).collect();
        if let Some(ids) = ids.filter(|ids| !ids.is_empty()) {
            drafts.start_run();
            let first = drafts.len();
            for id in ids {
                drafts.start()?.launch.id = id;
            }
            return Ok(Some(Self::Transposed { first, title: id }));
        }
        let columns = columns();
        let named = columns
            .iter()
            .any(|column| matches!(column.property, LaunchProperty::Signature | LaunchProperty::FunctionName));
        if named {
            drafts.start_run();
        }
        let metrics: Vec<_> = (0..width).filter(|&at| row.cell(at).contains("__")).collect();
        if named && metrics.is_empty() && row.cells.iter().any(|title| title.to_lowercase().ends_with(".sum")) {
            return Err(ImportError::RenamedMetrics { line: row.number });
        }
        Ok(named.then_some(Self::Wide { columns, metrics, id, width }))
    }

    /// The fewest cells of a whole row.
    pub fn least_width(&self, drafts: &LaunchDrafts) -> usize {
        match *self {
            Self::Long { value, .. } => value + 1,
            Self::Wide { width, .. } => width,
            Self::Transposed { first, title } => title + 1 + drafts.len() - first,
        }
    }

    /// Drops what a cut in the next row leaves incomplete.
    pub fn cut(&self, row: &PageRow<'_>, drafts: &mut LaunchDrafts) {
        match self {
            Self::Long { launch, .. } => {
                let id = launch
                    .iter()
                    .find(|column| column.property == LaunchProperty::Id)
                    .filter(|column| row.cells.len() > column.at + 1);
                let next_began = id
                    .and_then(|id| whole_number(row.cell(id.at)))
                    .zip(drafts.last())
                    .is_some_and(|(id, last)| id != last.launch.id);
                drafts.truncate(drafts.len().saturating_sub(usize::from(!next_began)));
            }
            Self::Wide { .. } => {}
            Self::Transposed { first, .. } => drafts.truncate(*first),
        }
    }

    /// Rows that do not fit, such as the program's own output, are passed over.
    pub fn push(&mut self, row: &PageRow<'_>, drafts: &mut LaunchDrafts) -> Result<(), ImportError> {
        let resplit = match self {
            Self::Long { width, .. } | Self::Wide { width, .. }
                if row.cells.len() > *width || row.raw.contains("\"<") =>
            {
                row.resplit()
            }
            _ => None,
        };
        let row = resplit.as_ref().unwrap_or(row);
        match self {
            Self::Long { launch, name, unit, value, rule, .. } => {
                let numbered =
                    |column: &&CounterColumn| matches!(column.property, LaunchProperty::Id | LaunchProperty::Process);
                let is_data = launch.iter().filter(numbered).all(|column| whole_number(row.cell(column.at)).is_some());
                if !is_data || row.cells.len() <= *name || row.cell(*name).is_empty() && row.cell(*rule).is_empty() {
                    return Ok(());
                }
                drafts.witness(row.cell(*value));
                // The capability follows from the device, and a spreadsheet takes it for a number and may rewrite it.
                let names_launch = |column: &&CounterColumn| column.property != LaunchProperty::Capability;
                let key = launch.iter().filter(names_launch).flat_map(|column| [row.cell(column.at), "\n"]);
                let (draft, is_new) = drafts.keyed(key.collect())?;
                let lacks_arch = draft.launch.arch.is_none();
                for column in launch.iter().filter(|column| is_new || lacks_arch && !names_launch(column)) {
                    draft.set(column.property, "", row.cell(column.at), row.number)?;
                }
                if let Some(property) = LaunchProperty::titled(row.cell(*name)) {
                    draft.set(property, row.cell(*unit), row.cell(*value), row.number)?;
                }
                quotes(row.cell(*rule)).into_iter().try_for_each(|quote| draft.take_quote(quote, row.number))
            }
            Self::Wide { columns, metrics, id, width } => {
                let last_read = columns.last().map_or(0, |column| column.at);
                if whole_number(row.cell(*id)).is_none() {
                    if row.cell(*id).is_empty()
                        && row.filled().next().is_some()
                        && columns.iter().all(|column| column.unit.is_empty())
                    {
                        columns.iter_mut().for_each(|column| column.unit = row.cell(column.at).into());
                    }
                    return Ok(());
                } else if row.cells.len() < (*width / 2).max(3) && !row.raw.starts_with('"') {
                    return Ok(());
                } else if row.cells.len() <= last_read || row.cells.iter().skip(*width).any(|cell| !cell.is_empty()) {
                    return Err(ImportError::Ragged { line: row.number, expected: *width, found: row.cells.len() });
                }
                metrics.iter().for_each(|&at| drafts.witness(row.cell(at)));
                let draft = drafts.start()?;
                columns
                    .iter()
                    .try_for_each(|column| draft.set(column.property, &column.unit, row.cell(column.at), row.number))
            }
            Self::Transposed { first, title } => {
                let known = titled(row.cell(*title));
                for (position, value) in (*first..).zip(row.cells.iter().skip(*title + 1)) {
                    if row.cell(*title).contains("__") {
                        drafts.witness(value);
                    }
                    if let Some(((property, unit), draft)) = known.zip(drafts.get(position)) {
                        draft.set(property, unit, value.trim(), row.number)?;
                    }
                }
                Ok(())
            }
        }
    }
}
