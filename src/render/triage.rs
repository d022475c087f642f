//! One row a kernel, worst first.

use unicode_width::UnicodeWidthStr;

use super::document::{ColumnKind, Document, TextSpan, Tone};
use super::findings;
use super::names::ShortNames;
use super::phrases::{self, multiple, or_unknown};
use super::words::{count, duration, percent, percent_range};
use crate::analysis::explain::{Diagnosis, FindingCode, LaunchAnalysis, LaunchGroup, Verdict};
use crate::profile::{Dim3, file_name};

/// Advice on missing data is given this many times at most.
const MAX_NOTES: usize = 4;
/// A narrow terminal loses these columns, in this order, before any name is cut.
const DISPENSABLE: [&str; 4] = ["time", "grid / block", "runs", "ncu counter"];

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

fn table(document: &mut Document, diagnosis: &Diagnosis<'_>, names: &ShortNames, width: Option<usize>) {
    let any = |holds: fn(&LaunchGroup, &LaunchAnalysis<'_>) -> bool| {
        diagnosis.groups.iter().any(|group| holds(group, &diagnosis.launches[group.worst]))
    };
    let has_measured = any(|_, analysis| !analysis.is_predicted());
    let has_conflicts = any(|_, analysis| analysis.verdict() == Verdict::AddressConflicts);
    let shape = |analysis: &LaunchAnalysis<'_>| {
        analysis
            .launch
            .grid
            .zip(analysis.launch.block)
            .map_or(String::new(), |(grid, block): (Dim3, Dim3)| format!("{grid} / {block}"))
    };
    type Cell<'a> = &'a dyn Fn(&LaunchGroup, &LaunchAnalysis<'_>) -> TextSpan;
    let columns: [(bool, &str, ColumnKind, Cell<'_>); 10] = [
        (true, "kernel", ColumnKind::Code, &|_, analysis| names.short(analysis.kernel()).into()),
        (true, "verdict", ColumnKind::Words, &|_, analysis| {
            let tone = if analysis.sure_fault().is_some() { Tone::Bad } else { Tone::from(analysis.verdict()) };
            tone.of(phrases::label(analysis))
        }),
        (has_conflicts && has_measured, "est. saving", ColumnKind::Number, &|_, analysis| stake(analysis).into()),
        (any(|_, analysis| analysis.application_share.is_some()), "of app", ColumnKind::Number, &|group, analysis| {
            application(group, analysis).into()
        }),
        (has_conflicts, "worst line", ColumnKind::Code, &|_, analysis| worst_line(analysis).into()),
        (has_measured, "ncu counter", ColumnKind::Number, &|_, analysis| {
            or_unknown(analysis.figures.hardware_conflicts(), count).into()
        }),
        (has_measured, "time", ColumnKind::Number, &|_, analysis| or_unknown(analysis.duration_ns(), duration).into()),
        (
            any(|group, analysis| group.members.len() > 1 || analysis.launch.averaged_over.is_some()),
            "runs",
            ColumnKind::Number,
            &|group, analysis| {
                count(group.members.len() as u64 * u64::from(analysis.launch.averaged_over.unwrap_or(1))).into()
            },
        ),
        (any(|_, analysis| analysis.launch.grid.is_some()), "grid / block", ColumnKind::Words, &|_, analysis| {
            shape(analysis).into()
        }),
        (phrases::has_several_inputs(diagnosis), "input", ColumnKind::Code, &|_, analysis| {
            Tone::Faint.of(short_input(analysis, diagnosis))
        }),
    ];
    let cells = |cell: Cell<'_>| {
        diagnosis.groups.iter().map(|group| cell(group, &diagnosis.launches[group.worst])).collect::<Vec<_>>()
    };
    let mut columns: Vec<_> = columns
        .into_iter()
        .filter(|(shown, ..)| *shown)
        .map(|(_, title, column, cell)| ((title, column), cells(cell)))
        .collect();
    for title in DISPENSABLE {
        let needed = columns
            .iter()
            .map(|((title, _), cells)| cells.iter().map(|cell| cell.text.width()).fold(title.len(), usize::max) + 2);
        if width.is_some_and(|width| needed.sum::<usize>() > width + 2) {
            columns.retain(|((other, _), _)| *other != title);
        }
    }
    let rows =
        (0..diagnosis.groups.len()).map(|row| columns.iter().map(|(_, cells)| cells[row].clone()).collect()).collect();
    document.table(&columns.iter().map(|(column, _)| *column).collect::<Vec<_>>(), rows);
}

/// The file's name alone, if all inputs lie in one folder.
fn short_input<'a>(analysis: &'a LaunchAnalysis<'a>, diagnosis: &Diagnosis<'_>) -> &'a str {
    let folder = |input: &str| input.len() - file_name(input).len();
    // A store's runs have their own paths after its name.
    let first = diagnosis.launches[0].input().split(' ').next().unwrap_or("");
    analysis.input().strip_prefix(&first[..folder(first)]).unwrap_or(analysis.input())
}

fn stake(analysis: &LaunchAnalysis<'_>) -> String {
    match analysis.verdict() {
        Verdict::AddressConflicts if analysis.has(FindingCode::HiddenConflict) => "negligible".into(),
        Verdict::AddressConflicts | Verdict::Undetermined => or_unknown(analysis.savings.time_saved, percent_range),
        _ => String::new(),
    }
}

fn application(group: &LaunchGroup, analysis: &LaunchAnalysis<'_>) -> String {
    let saves = group
        .application_stake
        .filter(|&stake| stake > 0.0)
        .map_or(String::new(), |stake| format!(", saves {}", percent(stake)));
    or_unknown(analysis.application_share, |share| percent(share) + &saves)
}

fn worst_line(analysis: &LaunchAnalysis<'_>) -> String {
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

fn notes(document: &mut Document, diagnosis: &Diagnosis<'_>, names: &ShortNames) {
    let worst = || diagnosis.worst_launches();

    document.gap();
    for analysis in worst() {
        for finding in analysis.faults() {
            document.lead(Tone::Bad.of(format!("{}:", names.short(analysis.kernel()))), findings::message(finding));
        }
    }
    let mut conflicted = worst().filter(|analysis| analysis.verdict() == Verdict::AddressConflicts).peekable();
    if conflicted.peek().is_some() {
        let claim = if conflicted.any(LaunchAnalysis::is_predicted) { "come from the layout" } else { "are real" };
        document.say(format!("Address conflicts {claim}: `smemlens explain` gives their cause and a fix."));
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
    let mut missing: Vec<(&LaunchAnalysis<'_>, String)> = Vec::new();
    for analysis in worst() {
        for finding in phrases::caveats(analysis).filter(|finding| finding.fault().is_none()) {
            // Findings that differ in a figure which their note leaves out would read the same.
            let note = (missing.len() <= MAX_NOTES).then(|| findings::message(finding));
            if let Some(note) = note.filter(|note| missing.iter().all(|(_, said)| said != note)) {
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

pub(super) fn unprofiled(document: &mut Document, diagnosis: &Diagnosis<'_>, names: &ShortNames) {
    if let Some(share) = diagnosis.graph_share {
        document.depth = 0;
        document.gap();
        document.say(phrases::graphs(share));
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
    document.say(phrases::start_with(heaviest));
}
