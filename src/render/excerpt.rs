//! This picks the source lines around a launch's shared accesses, for `heatmap` and the HTML page. Apart from the lines
//! of a patch, no other part of a file is shown, so a page that is passed on gives away little source.

use std::collections::{BTreeMap, BTreeSet};

use super::escape::clipped;
use crate::analysis::explain::{LaunchAnalysis, LineSummary};
use crate::profile::Location;

/// The lines that are shown before and after each access.
const CONTEXT_LINES: u32 = 2;
/// A longer line, such as a minified or generated one, is cut to this many columns.
pub const MAX_COLUMNS: usize = 400;

/// The lines to show of one file.
pub struct Excerpt<'a> {
    /// The file's path. There is none for instructions without line information, which then take the place of lines.
    pub file: Option<&'a str>,
    pub rows: Vec<ExcerptRow<'a>>,
}

/// One line of an excerpt.
pub struct ExcerptRow<'a> {
    /// The line's number, or the instruction's offset.
    pub number: String,
    pub text: String,
    /// The line's figures. There are none if it is only context.
    pub line: Option<&'a LineSummary>,
    /// Whether lines were left out before it.
    pub after_gap: bool,
}

/// One excerpt for each file with shared accesses, starting with the file whose worst line has the most excess.
pub fn excerpts<'a>(analysis: &'a LaunchAnalysis<'_>) -> Vec<Excerpt<'a>> {
    let mut lines: Vec<_> = analysis.lines.iter().collect();
    lines.sort_by_key(|line| (line.place.file(), &line.place));
    let mut files: Vec<_> = lines.chunk_by(|a, b| a.place.file() == b.place.file()).collect();
    files.sort_by_key(|lines| std::cmp::Reverse(lines.iter().map(|line| line.cost.excess).max()));
    files
        .into_iter()
        .map(|lines| Excerpt { file: lines[0].place.file().map(|file| &**file), rows: rows(analysis, lines) })
        .collect()
}

/// The rows for `lines`, which are all in one file or all without one.
fn rows<'a>(analysis: &LaunchAnalysis<'_>, lines: &[&'a LineSummary]) -> Vec<ExcerptRow<'a>> {
    let Some(file) = lines[0].place.file() else { return lines.iter().copied().map(instruction_row).collect() };
    let accesses: BTreeMap<_, _> = lines.iter().filter_map(|&line| Some((line.place.line()?, line))).collect();
    let numbers: BTreeSet<_> = accesses
        .keys()
        .flat_map(|&line| line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES))
        .collect();

    let mut rows = Vec::new();
    let mut previous = None;
    for number in numbers {
        let text = analysis.launch.sources.line(&Location { file: file.clone(), line: number });
        let line = accesses.get(&number).copied();
        // An access is shown even if its text is missing, but context is not.
        if text.is_none() && line.is_none() {
            continue;
        }
        rows.push(ExcerptRow {
            number: number.to_string(),
            text: text.map_or(String::new(), |text| clipped(text, MAX_COLUMNS)),
            line,
            after_gap: previous.is_some_and(|previous| previous + 1 < number),
        });
        previous = Some(number);
    }
    remove_common_indent(&mut rows);
    rows
}

fn instruction_row(line: &LineSummary) -> ExcerptRow<'_> {
    ExcerptRow {
        number: line.place.to_string(),
        text: line.text.as_deref().unwrap_or_default().to_owned(),
        line: Some(line),
        after_gap: false,
    }
}

fn remove_common_indent(rows: &mut [ExcerptRow<'_>]) {
    let indent = rows.iter().filter_map(|row| row.text.find(|c| c != ' ')).min().unwrap_or(0);
    for row in rows {
        row.text = row.text.get(indent..).unwrap_or("").to_owned();
    }
}
