//! This builds the document that `smemlens triage` prints: a table with one row for each group of like launches, worst
//! first, and notes on how to read it. A column appears only if some row has something to put in it.

use rustc_hash::FxHashSet;
use unicode_width::UnicodeWidthStr;

use super::document::{ColumnKind, Document, TextSpan, Tone};
use super::escape::clipped;
use super::names::{self, ShortNames};
use super::phrases::{self, multiple, or_unknown};
use super::terminal::GUTTER;
use super::words::{count, duration, percent, percent_range};
use super::{findings, headline, hint};
use crate::analysis::explain::{Diagnosis, LaunchAnalysis, LaunchGroup, Verdict};
use crate::profile::file_name;

/// The most notes of one kind that follow the table.
const MAX_NOTES: usize = 4;
/// A narrow terminal loses these columns, in this order, before any name is cut.
const DISPENSABLE_COLUMNS: [&str; 5] = ["time", "ncu counter", "runs", "grid / block", "input"];
/// A name is cut to this many characters before the last of those columns is lost.
const SHORT_NAME: usize = 28;
/// No name of a kernel or a file is cut to fewer characters than this.
const SHORTEST_NAME: usize = 12;
/// The titles of the columns whose cells are cut to fit.
const KERNEL: &str = "kernel";
const WORST_LINE: &str = "worst line";

/// The table and its notes, for a terminal of `width` columns.
pub fn triage(diagnosis: &Diagnosis<'_>, width: Option<usize>) -> Document {
    let mut document = Document::default();
    let names = ShortNames::of(diagnosis);
    if !diagnosis.launches.is_empty() {
        table(&mut document, diagnosis, &names, width);
        notes(&mut document, diagnosis, &names);
    }
    unprofiled(&mut document, diagnosis, &names);
    document
}

/// One column of the table, with a cell for each group of launches.
struct TriageColumn {
    title: &'static str,
    kind: ColumnKind,
    cells: Vec<TextSpan>,
}

impl TriageColumn {
    /// The characters that the column needs.
    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.text.width()).fold(self.title.len(), usize::max)
    }
}

fn table(document: &mut Document, diagnosis: &Diagnosis<'_>, names: &ShortNames, width: Option<usize>) {
    let mut columns = columns(diagnosis, names);
    let dropped = width.map_or(Vec::new(), |width| fit(&mut columns, width));
    let titles: Vec<_> = columns.iter().map(|column| (column.title, column.kind)).collect();
    let mut rows = Vec::new();
    let mut seen = FxHashSet::default();
    for position in 0..diagnosis.groups.len() {
        let row: Vec<_> = columns.iter().map(|column| column.cells[position].clone()).collect();
        // Without the columns that told them apart, equal rows would only puzzle.
        if dropped.is_empty() || seen.insert(Vec::from_iter(row.iter().map(|cell| cell.text.clone()))) {
            rows.push(row);
        }
    }
    let are_rows_merged = rows.len() < diagnosis.groups.len();
    document.table(&titles, rows);
    if are_rows_merged {
        document.gap();
        document.say(format!("Equal rows are shown once. A wider terminal adds the columns {}.", dropped.join(", ")));
    }
}

/// Makes the columns fit `width`, by dropping some and cutting names. Returns the titles of the dropped ones.
fn fit(columns: &mut Vec<TriageColumn>, width: usize) -> Vec<&'static str> {
    // The last column needs no gutter.
    let overflow = |columns: &[TriageColumn]| {
        columns.iter().map(|column| column.width() + GUTTER).sum::<usize>().saturating_sub(width + GUTTER)
    };
    let mut dropped = Vec::new();
    for title in DISPENSABLE_COLUMNS {
        let can_be_cut = columns.iter().filter(|column| matches!(column.title, KERNEL | WORST_LINE));
        let spare: usize = can_be_cut.map(|column| column.width().saturating_sub(SHORT_NAME)).sum();
        let tolerated = if Some(&title) == DISPENSABLE_COLUMNS.last() { spare } else { 0 };
        if overflow(columns) > tolerated
            && let Some(position) = columns.iter().position(|column| column.title == title)
        {
            dropped.push(columns.remove(position).title);
        }
    }
    let width_of = |title| columns.iter().find(|column| column.title == title).map_or(0, TriageColumn::width);
    let (mut kernel, mut line) = (width_of(KERNEL), width_of(WORST_LINE));
    for _ in 0..overflow(columns) {
        // A line's number and multiple take about as much room again as the shortest name of its file.
        if line > kernel.max(2 * SHORTEST_NAME) {
            line -= 1;
        } else if kernel > SHORTEST_NAME {
            kernel -= 1;
        }
    }
    for column in columns {
        let texts = Vec::from_iter(column.cells.iter().map(|cell| cell.text.as_str()));
        let texts = match column.title {
            KERNEL => names::fitted(&texts, kernel),
            WORST_LINE => texts.iter().map(|text| with_shorter_file(text, line)).collect(),
            _ => continue,
        };
        std::iter::zip(&mut column.cells, texts).for_each(|(cell, text)| cell.text = text);
    }
    dropped
}

/// Fits a cell such as `long_name.cu:19 32×` into `width` by cutting its file's name, so that the figures stay.
fn with_shorter_file(cell: &str, width: usize) -> String {
    match cell.rsplit_once(':') {
        Some((file, figures)) => {
            format!("{}:{figures}", clipped(file, width.saturating_sub(figures.width() + 1).max(1)))
        }
        None => cell.to_owned(),
    }
}

/// Fills the columns that have something to show. A group's row has the figures of its worst launch.
fn columns(diagnosis: &Diagnosis<'_>, names: &ShortNames) -> Vec<TriageColumn> {
    let rows: Vec<_> = diagnosis.groups.iter().map(|group| (group, &diagnosis.launches[group.worst])).collect();
    let has_measured = rows.iter().any(|(_, analysis)| !analysis.is_predicted());
    let has_conflicts = rows.iter().any(|(_, analysis)| analysis.verdict() == Verdict::AddressConflicts);

    let mut columns = Vec::new();
    let mut add = |title, kind, cell: &dyn Fn(&LaunchGroup, &LaunchAnalysis<'_>) -> TextSpan| {
        let cells = rows.iter().map(|(group, analysis)| cell(group, analysis)).collect();
        columns.push(TriageColumn { title, kind, cells });
    };
    add(KERNEL, ColumnKind::Code, &|_, analysis| names.short(analysis.kernel()).into());
    add("verdict", ColumnKind::Words, &|_, analysis| verdict_cell(analysis));
    if has_conflicts && has_measured {
        add("est. cost", ColumnKind::Number, &|_, analysis| cost_cell(analysis).into());
    }
    if rows.iter().any(|(_, analysis)| analysis.application_share.is_some()) {
        add("of app", ColumnKind::Number, &|group, analysis| application_cell(group, analysis).into());
    }
    if has_conflicts {
        add(WORST_LINE, ColumnKind::Code, &|_, analysis| worst_line_cell(analysis).into());
    }
    if has_measured {
        add("ncu counter", ColumnKind::Number, &|_, analysis| {
            or_unknown(analysis.figures.hardware_conflicts(), count).into()
        });
        add("time", ColumnKind::Number, &|_, analysis| or_unknown(analysis.duration_ns(), duration).into());
    }
    if rows.iter().any(|(group, analysis)| group.members.len() > 1 || analysis.launch.averaged_over.is_some()) {
        add("runs", ColumnKind::Number, &|group, analysis| runs_cell(group, analysis).into());
    }
    if rows.iter().any(|(_, analysis)| analysis.launch.grid.is_some()) {
        add("grid / block", ColumnKind::Words, &|_, analysis| shape_cell(analysis).into());
    }
    if phrases::has_several_inputs(diagnosis) {
        add("input", ColumnKind::Code, &|_, analysis| Tone::Faint.of(short_input(analysis, diagnosis)));
    }
    columns
}

fn verdict_cell(analysis: &LaunchAnalysis<'_>) -> TextSpan {
    let tone = if analysis.sure_fault().is_some() { Tone::Bad } else { headline::tone(analysis) };
    tone.of(headline::label(analysis))
}

/// The number of launches that a row stands for, including those that a summary page has averaged.
fn runs_cell(group: &LaunchGroup, analysis: &LaunchAnalysis<'_>) -> String {
    count(group.members.len() as u64 * u64::from(analysis.launch.averaged_over.unwrap_or(1)))
}

fn shape_cell(analysis: &LaunchAnalysis<'_>) -> String {
    match (analysis.launch.grid, analysis.launch.block) {
        (Some(grid), Some(block)) => format!("{grid} / {block}"),
        _ => String::new(),
    }
}

/// The launch's input, without the first input's folder if it lies in that.
fn short_input<'a>(analysis: &'a LaunchAnalysis<'a>, diagnosis: &Diagnosis<'_>) -> &'a str {
    // The name of a stored run is the store's path, a space, and more that may hold another path.
    let first = diagnosis.launches[0].input().split(' ').next().unwrap_or("");
    let folder = &first[..first.len() - file_name(first).len()];
    analysis.input().strip_prefix(folder).unwrap_or(analysis.input())
}

fn cost_cell(analysis: &LaunchAnalysis<'_>) -> String {
    match analysis.verdict() {
        Verdict::AddressConflicts | Verdict::Undetermined => or_unknown(analysis.savings.excess_cost, percent_range),
        _ => String::new(),
    }
}

/// The kernel's share of the application's kernel time, and the share of that time that its conflicts cost.
fn application_cell(group: &LaunchGroup, analysis: &LaunchAnalysis<'_>) -> String {
    let saves = match group.application_stake {
        Some(stake) if stake > 0.0 => format!(", conflicts {}", percent(stake)),
        _ => String::new(),
    };
    or_unknown(analysis.application_share, |share| percent(share) + &saves)
}

/// The line with the most excess, its multiple of the ideal, and how many more lines conflict: `gemm.cu:19 32× +2`.
fn worst_line_cell(analysis: &LaunchAnalysis<'_>) -> String {
    let mut lines = analysis.conflicted_lines();
    let Some(worst) = lines.next() else {
        return if analysis.verdict() == Verdict::AddressConflicts { phrases::UNKNOWN.into() } else { String::new() };
    };
    let more = match lines.count() {
        0 => String::new(),
        more => format!(" +{more}"),
    };
    format!("{} {}{more}", worst.place, multiple(worst.cost))
}

/// Writes what follows the table: accesses that fault, what the verdicts mean, and what was not measured.
fn notes(document: &mut Document, diagnosis: &Diagnosis<'_>, names: &ShortNames) {
    let worst = || diagnosis.worst_launches();

    document.gap();
    for analysis in worst() {
        for finding in analysis.faults() {
            document.lead(Tone::Bad.of(format!("{}:", names.short(analysis.kernel()))), findings::message(finding));
        }
    }
    let mut conflicted = worst().filter(|analysis| analysis.has_harmful_conflicts()).peekable();
    if conflicted.peek().is_some() {
        let claim = if conflicted.any(LaunchAnalysis::is_predicted) { "come from the layout" } else { "are real" };
        let has_cost =
            worst().any(|analysis| analysis.has_harmful_conflicts() && analysis.savings.excess_cost.is_some());
        let cost = if has_cost { ", and their cost is a share of the kernel's time" } else { "" };
        document.say(format!("Address conflicts {claim}{cost}. `smemlens explain` says why."));
        let harmful = worst().filter(|analysis| analysis.has_harmful_conflicts());
        let shares = harmful.filter_map(|analysis| Some(analysis.savings.excess_cost?.estimate));
        if !shares.is_sorted_by(|earlier, later| earlier >= later) {
            document.say("Rows are sorted by the total time that conflicts cost, and not by the percentage.");
        }
    }
    for analysis in worst().filter(|analysis| analysis.is_predicted()).take(MAX_NOTES) {
        if let Some(comparison) = analysis.counter_and_code {
            document.lead(
                Tone::Strong.of(format!("{}:", names.short(analysis.kernel()))),
                hint::counter_and_code(comparison),
            );
        }
    }
    let (masked, fine): (Vec<_>, Vec<_>) = worst()
        .filter(|analysis| analysis.verdict() == Verdict::CounterOnly)
        .partition(|analysis| analysis.has_masked_conflicts());
    if !fine.is_empty() {
        document.say("Counter only: the layout is fine. ncu's counter includes turns lost to other L1 traffic.");
    }
    for analysis in masked.iter().take(MAX_NOTES) {
        let name = names.short(analysis.kernel());
        document.say(format!(
            "{name} is an exception: its wide loads have conflicts that the Source page hides. See `smemlens explain`."
        ));
    }
    missing_data_notes(document, diagnosis, names);
}

/// Writes each different note on missing data once, under the first kernel that has it.
fn missing_data_notes(document: &mut Document, diagnosis: &Diagnosis<'_>, names: &ShortNames) {
    let mut missing: Vec<(&LaunchAnalysis<'_>, String)> = Vec::new();
    for analysis in
        diagnosis.worst_launches().filter(|analysis| analysis.is_predicted() || analysis.counter_and_code.is_none())
    {
        for finding in phrases::caveats(analysis).filter(|finding| finding.fault().is_none()) {
            // One note past the limit is enough to know that there are more.
            if missing.len() > MAX_NOTES {
                break;
            }
            // The texts are compared, since two findings may differ only in a figure that their note leaves out.
            let note = findings::message(finding);
            if missing.iter().all(|(_, earlier)| *earlier != note) {
                missing.push((analysis, note));
            }
        }
    }
    for (analysis, note) in missing.iter().take(MAX_NOTES) {
        document.gap();
        document.lead(Tone::Doubtful.of(format!("{}:", names.short(analysis.kernel()))), note.clone());
    }
    if missing.len() > MAX_NOTES {
        document.say("`smemlens explain` says what the other launches lack.");
    }
}

/// Writes what an Nsight Systems export shows and ncu has not profiled: CUDA graphs, and heavy kernels.
pub(super) fn unprofiled(document: &mut Document, diagnosis: &Diagnosis<'_>, names: &ShortNames) {
    if let Some(share) = diagnosis.graph_share {
        document.depth = 0;
        document.gap();
        document.say(phrases::graph_warning(share));
    }
    let Some(heaviest) = diagnosis.unprofiled.first() else { return };
    document.depth = 0;
    document.gap();
    document.say("Heavy kernels in the Nsight Systems export that ncu has not profiled yet:");
    let row = |kernel| phrases::unprofiled_cells(kernel, names).map(TextSpan::from).into();
    document.table(
        &[("kernel", ColumnKind::Code), ("of kernel time", ColumnKind::Number), ("launches", ColumnKind::Number)],
        diagnosis.unprofiled.iter().map(row).collect(),
    );
    document.say(phrases::advice_to_profile(heaviest));
}
