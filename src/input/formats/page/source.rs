//! Reads the rows of ncu's source page, and hands its instructions and lines to `sections`.
//!
//! The page has four layouts, shown here with one column of counts:
//!
//! ```text
//! SASS: --print-source sass
//! "Kernel Name","scan(float *)"
//! "Address","Source","L1 Wavefronts Shared"
//! "0x7f55a77ac480","LDS R2, [R2]","4096"
//!
//! by file: --print-source cuda,sass, which lists each line and then its instructions
//! "File Path","/src/scan.cu"
//! "Function Name","scan(float *)"
//! "Line No","Source","Address","Source","L1 Wavefronts Shared"
//! "19","x = tile[i];","-","-","4096"
//! "","","0x7f55a77ac480","LDS R2, [R2]","4096"
//! "","","...","...","-"
//!
//! the GUI's view of SASS                          the GUI's view of lines, which has no instructions
//! #,Address,Source,L1 Wavefronts Shared           #,Source,L1 Wavefronts Shared
//! ,,scan                                          ,scan.cu
//! 1,00007f55 a77ac480,"LDS R2, [R2]",4096         19,x = tile[i];,4096
//! ```
//!
//! In the layout by file, `...` stands for instructions of other lines. An inlined instruction can be listed under two
//! files, so that layout is counted by address, and the counts in its rows of lines are ignored.

use std::sync::Arc;

use arrayvec::ArrayVec;
use strum::IntoEnumIterator;

use super::listing::ListedInstruction;
use super::number::{NumberCell, whole_number};
use super::row::PageRow;
use super::sections::FunctionSections;
use crate::input::formats::ImportError;
use crate::input::formats::counts::PerMetric;
use crate::profile::{Cost, INSTRUCTION_BYTES, LineCost, Location, SourceMetric};
use crate::sass::cubin::tidy_path;

/// The name for the first file of a table that was loaded into a database without its first rows.
const UNKNOWN_FILE: &str = "(unknown file)";

/// The positions of a source page's columns, as its header gave them.
#[derive(Clone, Copy)]
struct SourceColumns {
    /// The column of line numbers.
    line: Option<usize>,
    /// The column of addresses, which a view of lines lacks.
    address: Option<usize>,
    /// The columns titled `Source`: one for a line's text and one for an instruction's, in either order.
    texts: [Option<usize>; 2],
    metrics: PerMetric<Option<usize>>,
    /// The number of titles in the header.
    width: usize,
    /// Whether the GUI saved the page. It names a function or a file in a row below the header, and leaves zeros out.
    from_gui: bool,
}

/// The kind of the last row. In the layout by file, some sequences of rows show that others were deleted.
#[derive(Clone, Copy, Default)]
enum PreviousRow {
    #[default]
    Header,
    Line,
    /// The `...` that stands for instructions of other lines.
    Ellipsis,
    /// An instruction, with its address.
    Instruction(u64),
}

/// What a row of two cells above a table names.
#[derive(Clone, Copy)]
enum SourceHeading {
    /// A function, in the SASS layout.
    Kernel,
    /// A function, in the layout by file.
    Function,
    File,
}

/// The state of reading the source pages of one text or table.
#[derive(Default)]
pub struct SourcePage {
    /// The columns of the last header.
    columns: Option<SourceColumns>,
    /// The file that was named last.
    file: Option<Arc<str>>,
    /// The source line that the coming instructions belong to.
    line: Option<Location>,
    previous_row: PreviousRow,
    pub sections: FunctionSections,
}

impl SourceHeading {
    fn from_label(label: &str) -> Option<Self> {
        let labels = [
            ("Kernel Name", Self::Kernel),
            ("Function Name", Self::Function),
            ("File Path", Self::File),
            ("File Name", Self::File),
        ];
        labels.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(label)).map(|(_, heading)| heading)
    }

    /// Recognises a row such as `"Kernel Name","scan(float *)"`, and returns its kind and the name that it gives.
    fn from_row<'a>(row: &PageRow<'a>) -> Option<(Self, &'a str)> {
        // pandas adds row numbers, and titles for empty cells.
        let is_added = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit()) || cell.starts_with("Unnamed: ");
        let cells: ArrayVec<_, 3> = row.filled().filter(|cell| !is_added(cell)).take(3).collect();
        match cells[..] {
            // Someone may have reordered the columns.
            [first, second] => match Self::from_label(first) {
                Some(heading) => Some((heading, second)),
                None => Some((Self::from_label(second)?, first)),
            },
            // A cell further right, such as someone's remark, does not change what a row is.
            [label, name, _] => {
                let (heading, position) = (Self::from_label(label)?, row.column(label)?);
                let stands_apart = row.cell(position + 1) == name && row.cell(position + 2).is_empty();
                stands_apart.then_some((heading, name))
            }
            _ => None,
        }
    }
}

impl SourceColumns {
    /// Recognises the header of a source page. A row that is clearly such a header, but lacks a needed column, is an
    /// error.
    fn from_header(row: &PageRow<'_>) -> Result<Option<Self>, ImportError> {
        let mut texts = (0..row.cells.len()).filter(|&position| is_source_title(row.cells[position].trim_ascii()));
        let texts = [texts.next(), texts.next()];
        let address = row.column("Address");
        if texts[0].or(address).is_none() {
            return Ok(None);
        }
        let from_gui = row.column("#").is_some();
        let line = match row.column("Line No") {
            // The GUI's `#` numbers lines in a view of lines, and instructions in a view of SASS.
            None if address.is_none() => row.column("#"),
            line => line,
        };
        let mut metrics = PerMetric::<Option<usize>>::default();
        for position in 0..row.cells.len() {
            if let Some(metric) = SourceMetric::named(row.cell(position)) {
                metrics[metric as usize].get_or_insert(position);
            }
        }
        let lacks = |title| Err(ImportError::LacksColumn { line: row.number, title });
        let has_metrics = metrics.iter().any(Option::is_some);
        match (address, texts) {
            (Some(_), [None, _]) if has_metrics => lacks("Source"),
            (Some(_), [None, _]) => Ok(None),
            (None, _) if !has_metrics && line.is_some() => Err(ImportError::SourceTextOnly),
            (None, _) if !has_metrics => Ok(None),
            (None, [_, second]) if line.is_none() || second.is_some() => lacks("Address"),
            _ => Ok(Some(Self { line, address, texts, metrics, width: row.filled().count(), from_gui })),
        }
    }

    /// The text of the row's line or instruction. Of the two columns titled `Source`, the other is empty or has a dash.
    fn text<'a>(&self, row: &PageRow<'a>) -> Option<&'a str> {
        let mut cells = self.texts.into_iter().flatten().filter_map(|position| row.cells.get(position).copied());
        cells.find(|cell| !matches!(cell.trim(), "" | "-"))
    }

    /// The row's value of each metric, or `None` where the page has no such column or no number in it.
    fn counts(&self, row: &PageRow<'_>) -> Result<PerMetric<Option<u64>>, ImportError> {
        let mut counts = PerMetric::default();
        for metric in SourceMetric::iter() {
            counts[metric as usize] = match self.metrics[metric as usize].map(|position| row.cell(position)) {
                None => None,
                Some("-") => Some(0),
                Some("") if self.from_gui => Some(0),
                Some(text) => NumberCell { line: row.number, what: metric.name(), text }.count(1.0)?,
            };
        }
        Ok(counts)
    }
}

/// Whether a title is `Source`, or `Source.1` or `Source_2`, as pandas and SQLite rename a title that comes twice.
fn is_source_title(title: &str) -> bool {
    let Some((start, rest)) = title.split_at_checked("source".len()) else { return false };
    start.eq_ignore_ascii_case("source") && !rest.contains(char::is_alphabetic)
}

impl SourcePage {
    /// Whether a row has an address in the column of addresses, which no heading and no header has.
    pub fn is_instruction(&self, row: &PageRow<'_>) -> bool {
        self.columns.is_some_and(|columns| row.cell(columns.address).starts_with("0x"))
    }

    /// Reads a row if it names a function or a file, or is the header of a table. Returns whether it was.
    pub fn take_heading(&mut self, row: &PageRow<'_>) -> Result<bool, ImportError> {
        match SourceHeading::from_row(row) {
            Some((SourceHeading::Kernel, name)) => self.sections.open(name, None)?,
            Some((SourceHeading::Function, name)) => self.sections.open(name, self.file.clone())?,
            Some((SourceHeading::File, path)) => self.file = Some(tidy_path("", path).into()),
            None => {
                let Some(columns) = SourceColumns::from_header(row)? else { return Ok(false) };
                self.columns = Some(columns);
                self.line = None;
                self.previous_row = PreviousRow::Header;
            }
        }
        Ok(true)
    }

    /// The fewest cells that a whole row has.
    pub fn min_width(&self) -> usize {
        match self.columns {
            None => 0,
            Some(columns) if columns.from_gui => columns.metrics.iter().flatten().max().map_or(0, |last| last + 1),
            Some(columns) => columns.width,
        }
    }

    /// Reads a row that [`Self::take_heading`] did not take. A row of no known kind is ignored.
    pub fn push(&mut self, row: &PageRow<'_>) -> Result<(), ImportError> {
        let Some(columns) = self.columns else {
            return if row.filled().count() > 2 { Err(ImportError::SourceHeader { line: row.number }) } else { Ok(()) };
        };
        if columns.from_gui
            && let Some(name) = lone_name(row)
        {
            match columns.address {
                Some(_) => self.sections.open(name, None)?,
                None => self.file = Some(tidy_path("", name).into()),
            }
        } else if let Some(line) = whole_number(row.cell(columns.line))
            && row.cells.len() > 1
        {
            self.push_line(row, columns, line)?;
        } else if let Some(address) = parse_address(row.cell(columns.address)) {
            self.push_instruction(row, columns, address)?;
        } else if row.cell(columns.address) == "..." {
            self.check_no_instruction_is_due();
            self.previous_row = PreviousRow::Ellipsis;
        }
        Ok(())
    }

    /// Marks the section as edited if the previous row is one after which ncu always prints an instruction. This is
    /// called for rows that are no instruction.
    fn check_no_instruction_is_due(&mut self) {
        if matches!(self.previous_row, PreviousRow::Line | PreviousRow::Ellipsis) {
            self.sections.mark_edited();
        }
    }

    fn push_instruction(&mut self, row: &PageRow<'_>, columns: SourceColumns, address: u64) -> Result<(), ImportError> {
        let is_whole = row.cells.len() >= self.min_width().max(2);
        let text = match (columns.text(row), is_whole) {
            (Some(text), true) => text.trim().into(),
            (Some(_), false) => {
                return Err(ImportError::Ragged { line: row.number, expected: columns.width, found: row.cells.len() });
            }
            (None, true) => return Err(ImportError::LacksColumn { line: row.number, title: "Source" }),
            // The program's own output can look like a hexadecimal address.
            (None, false) => return Ok(()),
        };
        // ncu prints `...` wherever it skips addresses, so a gap without one means that rows were deleted.
        if let PreviousRow::Instruction(previous) = self.previous_row
            && address.saturating_sub(previous) > INSTRUCTION_BYTES.into()
        {
            self.sections.mark_edited();
        }
        self.previous_row = PreviousRow::Instruction(address);
        self.sections.add(ListedInstruction {
            address,
            text,
            counts: columns.counts(row)?,
            location: self.line.clone(),
        })
    }

    /// Reads the row of a source line. Its counts are used only on a page without instructions.
    fn push_line(&mut self, row: &PageRow<'_>, columns: SourceColumns, line: u32) -> Result<(), ImportError> {
        let location = Location { file: self.file.clone().unwrap_or(UNKNOWN_FILE.into()), line };
        let text = unescaped_line_text(row, &columns).or(columns.text(row));
        self.sections.add_text(&location, text.unwrap_or(""));
        if columns.address.is_some() {
            self.check_no_instruction_is_due();
        } else {
            let counts = columns.counts(row)?;
            let [wavefronts, ideal, excess] = [SourceMetric::Wavefronts, SourceMetric::Ideal, SourceMetric::Excess]
                .map(|metric| counts[metric as usize]);
            let line_costs = self.sections.line_costs.get_or_insert_default();
            if let Some(cost) = Cost::from_parts(wavefronts, ideal, excess)
                && cost.wavefronts.unwrap_or(cost.excess) > 0
            {
                line_costs.push(LineCost { location: location.clone(), cost });
            }
        }
        self.line = Some(location);
        self.previous_row = PreviousRow::Line;
        Ok(())
    }
}

/// The row's only filled cell, if it is not a number. That is how the GUI names a function or a file.
fn lone_name<'a>(row: &PageRow<'a>) -> Option<&'a str> {
    let mut cells = row.filled();
    match (cells.next(), cells.next()) {
        (Some(only), None) if whole_number(only).is_none() => Some(only),
        _ => None,
    }
}

/// Cuts a source line's text out of a row that is still as ncu wrote it. ncu leaves the quotes in that text unescaped,
/// which misleads the CSV reader, but the dashes in the next two cells show where it ends.
fn unescaped_line_text<'a>(row: &PageRow<'a>, columns: &SourceColumns) -> Option<&'a str> {
    if columns.line != Some(0) || columns.texts[0] != Some(1) {
        return None;
    }
    let (_, after_number) = row.raw.split_once("\",\"")?;
    let (text, _) = after_number.split_once("\",\"-\",\"-\"")?;
    // With doubled quotes the text may be proper CSV, which the ordinary reader gets right.
    if text.contains("\"\"") { None } else { Some(text) }
}

/// Parses ncu's `0x7f55a77ac480`, or the GUI's `00007f55 a77ac480` or `+0x480`.
fn parse_address(cell: &str) -> Option<u64> {
    let digits = cell.trim_start_matches('+').trim_start_matches("0x").trim_start_matches("0X");
    u64::from_str_radix(digits, 16).or_else(|_| u64::from_str_radix(&digits.replace(' ', ""), 16)).ok()
}
