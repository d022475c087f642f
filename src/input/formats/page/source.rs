//! The source page in its four layouts: SASS, source with SASS, and the GUI's two views.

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

/// A table loaded without its first rows has lost the name of its first file.
const UNKNOWN_FILE: &str = "(unknown file)";

#[derive(Clone, Copy)]
struct SourceColumns {
    line: Option<usize>,
    address: Option<usize>,
    /// Those titled `Source`: one for a line's text and one for an instruction's, in either order.
    texts: [Option<usize>; 2],
    metrics: PerMetric<Option<usize>>,
    width: usize,
    /// The GUI names a function or a file in a row below the header, and leaves zeros out.
    from_gui: bool,
}

/// What stands above a row of a page by file.
#[derive(Clone, Copy, Default)]
enum RowAbove {
    #[default]
    Header,
    Line,
    /// The `...` that stands for instructions of other lines.
    Skip,
    Instruction(u64),
}

#[derive(Clone, Copy)]
enum Heading {
    Kernel,
    Function,
    File,
}

#[derive(Default)]
pub struct SourcePage {
    columns: Option<SourceColumns>,
    file: Option<Arc<str>>,
    /// The line above the instructions that are coming.
    line: Option<Location>,
    above: RowAbove,
    pub sections: FunctionSections,
}

impl Heading {
    fn labelled(label: &str) -> Option<Self> {
        let labels = [
            ("Kernel Name", Self::Kernel),
            ("Function Name", Self::Function),
            ("File Path", Self::File),
            ("File Name", Self::File),
        ];
        labels.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(label)).map(|(_, heading)| heading)
    }

    /// With the name that it gives.
    fn of<'a>(row: &PageRow<'a>) -> Option<(Self, &'a str)> {
        // pandas adds row numbers, and titles for empty cells.
        let is_added = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit()) || cell.starts_with("Unnamed: ");
        match row.filled().filter(|cell| !is_added(cell)).take(3).collect::<ArrayVec<_, 3>>()[..] {
            [first, second] => {
                let in_order = Self::labelled(first).map(|heading| (heading, second));
                in_order.or_else(|| Some((Self::labelled(second)?, first)))
            }
            // A cell further right, such as someone's remark, does not change what a row is.
            [label, name, _] => {
                let (heading, at) = (Self::labelled(label)?, row.column(label)?);
                (row.cell(at + 1) == name && row.cell(at + 2).is_empty()).then_some((heading, name))
            }
            _ => None,
        }
    }
}

impl SourceColumns {
    fn headed_by(row: &PageRow<'_>) -> Result<Option<Self>, ImportError> {
        // pandas and SQLite number a title that comes twice.
        let is_text = |title: &str| {
            title.split_at_checked("source".len()).is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case("source") && !rest.contains(char::is_alphabetic)
            })
        };
        let mut texts = (0..row.cells.len()).filter(|&at| is_text(row.cells[at].trim_ascii()));
        let texts = [texts.next(), texts.next()];
        let address = row.column("Address");
        if texts[0].or(address).is_none() {
            return Ok(None);
        }
        let from_gui = row.column("#").is_some();
        let line = row.column("Line No").or(row.column("#").filter(|_| address.is_none()));
        let mut metrics = PerMetric::<Option<usize>>::default();
        for at in 0..row.cells.len() {
            if let Some(metric) = SourceMetric::named(row.cell(at)) {
                metrics[metric as usize].get_or_insert(at);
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

    /// The other column titled `Source` is empty, or has a dash.
    fn text<'a>(&self, row: &PageRow<'a>) -> Option<&'a str> {
        let mut cells = self.texts.into_iter().flatten().filter_map(|at| row.cells.get(at).copied());
        cells.find(|cell| !matches!(cell.trim(), "" | "-"))
    }

    fn counts(&self, row: &PageRow<'_>) -> Result<PerMetric<Option<u64>>, ImportError> {
        let mut counts = PerMetric::default();
        for metric in SourceMetric::iter() {
            counts[metric as usize] = match self.metrics[metric as usize].map(|at| row.cell(at)) {
                None => None,
                Some("-") => Some(0),
                Some("") if self.from_gui => Some(0),
                Some(text) => NumberCell { line: row.number, what: metric.name(), text }.count(1.0)?,
            };
        }
        Ok(counts)
    }
}

impl SourcePage {
    /// Takes a row that names a function or a file, or that heads a table. Says whether it was one.
    pub fn take_heading(&mut self, row: &PageRow<'_>) -> Result<bool, ImportError> {
        match Heading::of(row) {
            Some((Heading::Kernel, name)) => self.sections.open(name, None)?,
            Some((Heading::Function, name)) => self.sections.open(name, self.file.clone())?,
            Some((Heading::File, path)) => self.file = Some(tidy_path("", path).into()),
            None => {
                let Some(columns) = SourceColumns::headed_by(row)? else { return Ok(false) };
                (self.columns, self.line, self.above) = (Some(columns), None, RowAbove::Header);
            }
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

    pub fn push(&mut self, row: &PageRow<'_>) -> Result<(), ImportError> {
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
        } else if let Some(line) = whole_number(row.cell(columns.line)).filter(|_| row.cells.len() > 1) {
            self.push_line(row, columns, line)?;
        } else if let Some(address) = address(row.cell(columns.address)) {
            self.push_instruction(row, columns, address)?;
        } else if row.cell(columns.address) == "..." {
            if matches!(self.above, RowAbove::Line | RowAbove::Skip) {
                self.sections.mark_edited();
            }
            self.above = RowAbove::Skip;
        }
        Ok(())
    }

    fn push_instruction(&mut self, row: &PageRow<'_>, columns: SourceColumns, address: u64) -> Result<(), ImportError> {
        let text = match (columns.text(row), row.cells.len() >= self.least_width().max(2)) {
            (Some(text), true) => text.trim().into(),
            (Some(_), false) => {
                return Err(ImportError::Ragged { line: row.number, expected: columns.width, found: row.cells.len() });
            }
            (None, true) => return Err(ImportError::LacksColumn { line: row.number, title: "Source" }),
            // The program's own output.
            (None, false) => return Ok(()),
        };
        if let RowAbove::Instruction(previous) = self.above
            && address.saturating_sub(previous) > INSTRUCTION_BYTES.into()
        {
            self.sections.mark_edited();
        }
        self.above = RowAbove::Instruction(address);
        self.sections.add(ListedInstruction { address, text, counts: columns.counts(row)?, place: self.line.clone() })
    }

    fn push_line(&mut self, row: &PageRow<'_>, columns: SourceColumns, line: u32) -> Result<(), ImportError> {
        let location = Location { file: self.file.clone().unwrap_or(UNKNOWN_FILE.into()), line };
        // ncu leaves quotes in the text unescaped; the dashes of the next two cells show where it ends.
        let unescaped = || {
            let text = row.raw.split_once("\",\"")?.1.split_once("\",\"-\",\"-\"")?.0;
            (columns.line == Some(0) && columns.texts[0] == Some(1) && !text.contains("\"\"")).then_some(text)
        };
        self.sections.add_text(&location, unescaped().or(columns.text(row)).unwrap_or(""));
        if columns.address.is_none() {
            let counts = columns.counts(row)?;
            let [wavefronts, ideal, excess] = [SourceMetric::Wavefronts, SourceMetric::Ideal, SourceMetric::Excess]
                .map(|metric| counts[metric as usize]);
            let touched =
                Cost::from_parts(wavefronts, ideal, excess).filter(|cost| cost.wavefronts.unwrap_or(cost.excess) > 0);
            self.sections
                .line_costs
                .get_or_insert_default()
                .extend(touched.map(|cost| LineCost { location: location.clone(), cost }));
        } else if matches!(self.above, RowAbove::Line | RowAbove::Skip) {
            self.sections.mark_edited();
        }
        (self.line, self.above) = (Some(location), RowAbove::Line);
        Ok(())
    }
}

/// `0x7f55a77ac480`, or the GUI's `00007f55 a77ac480` and `+0x480`.
fn address(cell: &str) -> Option<u64> {
    let digits = cell.trim_start_matches('+').trim_start_matches("0x").trim_start_matches("0X");
    u64::from_str_radix(digits, 16).or_else(|_| u64::from_str_radix(&digits.replace(' ', ""), 16)).ok()
}
