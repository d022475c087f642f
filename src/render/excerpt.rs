//! The source around a launch's shared accesses. Nothing else of a file is shown, but for the lines of a patch.

use std::collections::{BTreeMap, BTreeSet};

use super::document::clipped;
use crate::analysis::explain::{LaunchAnalysis, LineSummary};
use crate::profile::Location;

/// Lines shown before and after each access.
const CONTEXT: u32 = 2;
/// A minified or generated line is cut here.
pub const MAX_COLUMNS: usize = 400;

pub struct Excerpt<'a> {
    /// None for instructions without line information.
    pub file: Option<&'a str>,
    pub rows: Vec<ExcerptRow<'a>>,
}

pub struct ExcerptRow<'a> {
    /// The line's number, or the instruction's offset.
    pub number: String,
    pub text: String,
    pub line: Option<&'a LineSummary>,
    /// Whether lines were left out before it.
    pub after_gap: bool,
}

/// The file with the most excess first.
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

fn rows<'a>(analysis: &LaunchAnalysis<'_>, lines: &[&'a LineSummary]) -> Vec<ExcerptRow<'a>> {
    let Some(file) = lines[0].place.file() else {
        let row = |&line: &&'a LineSummary| ExcerptRow {
            number: line.place.to_string(),
            text: line.text.as_deref().unwrap_or_default().to_owned(),
            line: Some(line),
            after_gap: false,
        };
        return lines.iter().map(row).collect();
    };
    let measured: BTreeMap<_, _> = lines.iter().filter_map(|&line| Some((line.place.line()?, line))).collect();
    let text = |line: u32| {
        analysis.launch.sources.line(&Location { file: file.clone(), line }).map(|text| clipped(text, MAX_COLUMNS))
    };
    let around: BTreeSet<_> =
        measured.keys().flat_map(|&line| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT)).collect();
    let shown: Vec<_> = around
        .into_iter()
        .map(|number| (number, text(number)))
        .filter(|(number, text)| text.is_some() || measured.contains_key(number))
        .collect();
    let indents = shown.iter().filter_map(|(_, text)| text.as_ref()?.find(|c| c != ' '));
    let indent = indents.min().unwrap_or(0);
    let row = |(position, (number, text)): (usize, &(u32, Option<String>))| ExcerptRow {
        number: number.to_string(),
        text: text.as_ref().and_then(|text| text.get(indent..)).unwrap_or("").to_owned(),
        line: measured.get(number).copied(),
        after_gap: position > 0 && shown[position - 1].0 + 1 < *number,
    };
    shown.iter().enumerate().map(row).collect()
}
