//! The source page in its four layouts: SASS, source with SASS, and the GUI's two views.

use std::sync::Arc;

use strum::IntoEnumIterator;

use super::drafts::whole_number;
use super::listing::InstructionRow;
use super::number::Cell;
use super::row::Row;
use super::sections::Sections;
use crate::cubin::tidy_path;
use crate::import::ImportError;
use crate::import::counts::PerMetric;
use crate::profile::{Cost, LineCost, Location, SourceMetric};

/// A table loaded without its first rows has lost the name of its first file.
const UNKNOWN_FILE: &str = "(unknown file)";

#[derive(Clone, Copy)]
struct Columns {
    /// The line number; its text follows.
    line: Option<usize>,
    /// The address; its instruction follows.
    address: Option<usize>,
    metrics: PerMetric<Option<usize>>,
    width: usize,
    /// The GUI names a function or a file in a row below the header, and leaves zeros out.
    from_gui: bool,
}

#[derive(Default)]
pub struct SourcePage {
    columns: Option<Columns>,
    file: Option<Arc<str>>,
    /// The line above the instructions that are coming.
    line: Option<Location>,
    pub sections: Sections,
}

impl SourcePage {
    /// Takes a row that names a function or a file, or that heads a table. Says whether it was one.
    pub fn take_heading(&mut self, row: &Row<'_>) -> Result<bool, ImportError> {
        // A cell further right, such as someone's remark, does not change what a row is.
        let mut filled = row.cells.iter().map(|cell| cell.trim()).skip_while(|cell| cell.is_empty());
        let first = filled.next().unwrap_or("");
        let [second, third] = [filled.next(), filled.next()].map(|cell| cell.filter(|cell| !cell.is_empty()));
        match (first, second, third) {
            ("Kernel Name", Some(name), None) => self.sections.open(name, None)?,
            ("Function Name", Some(name), None) => self.sections.open(name, self.file.clone())?,
            ("File Path" | "File Name", Some(path), None) => self.file = Some(tidy_path("", path).into()),
            ("Address" | "Line No" | "#" | "index", ..)
                if row.cells.iter().any(|title| title.trim().starts_with("Source")) =>
            {
                let (address, from_gui) = (row.column("Address"), first == "#");
                let line = row.column("Line No").or(row.column("#").filter(|_| address.is_none()));
                let mut metrics = PerMetric::<Option<usize>>::default();
                for (at, metric) in row
                    .cells
                    .iter()
                    .enumerate()
                    .filter_map(|(at, title)| Some((at, SourceMetric::named(title.trim())?)))
                {
                    metrics[metric as usize].get_or_insert(at);
                }
                if address.is_none() && metrics.iter().all(Option::is_none) {
                    return Err(ImportError::SourceTextOnly);
                }
                if address.is_some() {
                    self.sections.collected = metrics.map(|column| column.is_some());
                }
                self.line = None;
                self.columns = Some(Columns { line, address, metrics, width: row.filled().count(), from_gui });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The fewest cells of a whole row.
    pub fn least_width(&self) -> usize {
        self.columns.map_or(0, |columns| {
            if columns.from_gui {
                columns.metrics.iter().flatten().max().map_or(0, |last| last + 1)
            } else {
                columns.width
            }
        })
    }

    pub fn push(&mut self, row: &Row<'_>) -> Result<(), ImportError> {
        let Some(columns) = self.columns else {
            return if row.filled().count() > 2 { Err(ImportError::SourceHeader { line: row.number }) } else { Ok(()) };
        };
        if let (true, [only]) = (columns.from_gui, &row.filled().take(2).collect::<Vec<_>>()[..])
            && whole_number(only).is_none()
        {
            match columns.address {
                Some(_) => self.sections.open(only, None)?,
                None => self.file = Some(tidy_path("", only).into()),
            }
        } else if let Some((at, line)) = columns
            .line
            .and_then(|at| Some((at, whole_number(row.cell(at))?)))
            .filter(|&(at, _)| row.cells.len() > at + 1)
        {
            self.push_line(row, columns, at, line)?;
        } else if let Some((at, address)) = columns
            .address
            .and_then(|at| Some((at, address(row.cell(at))?)))
            .filter(|&(at, _)| !row.cell(at + 1).is_empty())
        {
            if row.cells.len() < self.least_width() {
                return Err(ImportError::Ragged { line: row.number, expected: columns.width, found: row.cells.len() });
            }
            let (text, counts) = (row.cell(at + 1).into(), counts(row, columns)?);
            self.sections.add(InstructionRow { address, text, counts, place: self.line.clone() })?;
        }
        Ok(())
    }

    fn push_line(&mut self, row: &Row<'_>, columns: Columns, at: usize, line: u32) -> Result<(), ImportError> {
        let location = Location { file: self.file.clone().unwrap_or(UNKNOWN_FILE.into()), line };
        // ncu leaves quotes in the text unescaped; the dashes of the next two cells show where it ends.
        let unescaped = || {
            Some(row.raw.split_once("\",\"")?.1.split_once("\",\"-\",\"-\"")?.0).filter(|text| !text.contains("\"\""))
        };
        self.sections.add_text(&location, unescaped().unwrap_or(row.cells[at + 1]));
        if columns.address.is_none() {
            let counts = counts(row, columns)?;
            let part = |metric: SourceMetric| columns.metrics[metric as usize].map(|_| counts[metric as usize]);
            let cost =
                Cost::from_parts(part(SourceMetric::Wavefronts), part(SourceMetric::Ideal), part(SourceMetric::Excess));
            let touched = cost.filter(|cost| cost.wavefronts.unwrap_or(cost.excess) > 0);
            self.sections
                .line_costs
                .get_or_insert_default()
                .extend(touched.map(|cost| LineCost { location: location.clone(), cost }));
        }
        self.line = Some(location);
        Ok(())
    }
}

/// `0x7f55a77ac480`, or the GUI's `00007f55 a77ac480` and `+0x480`.
fn address(cell: &str) -> Option<u64> {
    let digits = cell.trim_start_matches('+').trim_start_matches("0x");
    u64::from_str_radix(digits, 16).or_else(|_| u64::from_str_radix(&digits.replace(' ', ""), 16)).ok()
}

fn counts(row: &Row<'_>, columns: Columns) -> Result<PerMetric<u64>, ImportError> {
    let mut counts = PerMetric::default();
    for metric in SourceMetric::iter() {
        let cell = Cell { line: row.number, what: metric.name(), text: row.cell(columns.metrics[metric as usize]) };
        counts[metric as usize] = cell.count(1.0)?.unwrap_or(0);
    }
    Ok(counts)
}
