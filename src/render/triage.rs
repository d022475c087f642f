//! One row a kernel, worst first.

use std::collections::BTreeSet;

use unicode_width::UnicodeWidthStr;

use super::document::{Column, Document, Span, Tone};
use super::names::Names;
use super::phrases::{self, multiple, or_unknown};
use crate::diagnose::words::{count, duration, percent, percent_range};
use crate::diagnose::{Answer, Code, Group, Report, Unprofiled, Verdict};
use crate::profile::{Dim3, file_name};

/// Advice on missing data is given this many times at most.
const MAX_NOTES: usize = 4;
/// A narrow terminal loses these columns, in this order, before any name is cut.
const DISPENSABLE: [&str; 4] = ["time", "grid / block", "runs", "ncu counter"];

pub fn triage(report: &Report, width: Option<usize>) -> Document {
    let mut document = Document::default();
    let names = Names::of(report);
    if !report.launches.is_empty() {
        table(&mut document, report, &names, width);
        notes(&mut document, report, &names);
    }
    unprofiled(&mut document, report, &names);
    document
}

fn table(document: &mut Document, report: &Report, names: &Names, width: Option<usize>) {
    let any = |holds: fn(&Group, &Answer) -> bool| {
        report.groups.iter().any(|group| holds(group, &report.launches[group.worst]))
    };
    let has_conflicts = any(|_, answer| answer.verdict == Verdict::AddressConflicts);
    let shape = |answer: &Answer| {
        answer.grid.zip(answer.block).map_or(String::new(), |(grid, block): (Dim3, Dim3)| format!("{grid} / {block}"))
    };
    type Cell<'a> = &'a dyn Fn(&Group, &Answer) -> Span;
    let columns: [(bool, &str, Column, Cell<'_>); 10] = [
        (true, "kernel", Column::Code, &|_, answer| names.short(&answer.kernel).into()),
        (true, "verdict", Column::Words, &|_, answer| Tone::from(answer.verdict).of(phrases::verdict(answer.verdict))),
        (has_conflicts, "est. saving", Column::Number, &|_, answer| stake(answer).into()),
        (any(|_, answer| answer.application_share.is_some()), "of app", Column::Number, &|group, answer| {
            application(group, answer).into()
        }),
        (has_conflicts, "worst line", Column::Code, &|_, answer| worst_line(answer).into()),
        (true, "ncu counter", Column::Number, &|_, answer| or_unknown(answer.hardware_conflicts, count).into()),
        (true, "time", Column::Number, &|_, answer| or_unknown(answer.duration_ns, duration).into()),
        (
            any(|group, answer| group.members.len() > 1 || answer.averaged_over.is_some()),
            "runs",
            Column::Number,
            &|group, answer| count(group.members.len() as u64 * u64::from(answer.averaged_over.unwrap_or(1))).into(),
        ),
        (any(|_, answer| answer.grid.is_some()), "grid / block", Column::Words, &|_, answer| shape(answer).into()),
        (phrases::has_several_inputs(report), "input", Column::Code, &|_, answer| {
            Tone::Faint.of(short_input(answer, report))
        }),
    ];
    let cells = |cell: Cell<'_>| {
        report.groups.iter().map(|group| cell(group, &report.launches[group.worst])).collect::<Vec<_>>()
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
        (0..report.groups.len()).map(|row| columns.iter().map(|(_, cells)| cells[row].clone()).collect()).collect();
    document.table(&columns.iter().map(|(column, _)| *column).collect::<Vec<_>>(), rows);
}

/// The file's name alone, if all inputs lie in one folder.
fn short_input<'a>(answer: &'a Answer, report: &Report) -> &'a str {
    let folder = |input: &str| input.len() - file_name(input).len();
    // A store's runs have their own paths after its name.
    let first = report.launches[0].input.split(' ').next().unwrap_or("");
    answer.input.strip_prefix(&first[..folder(first)]).unwrap_or(&answer.input)
}

fn stake(answer: &Answer) -> String {
    match answer.verdict {
        Verdict::AddressConflicts if answer.has(Code::HiddenConflict) => "negligible".into(),
        Verdict::AddressConflicts | Verdict::Undetermined => or_unknown(answer.time_saved, percent_range),
        _ => String::new(),
    }
}

fn application(group: &Group, answer: &Answer) -> String {
    let saves = group
        .application_stake
        .filter(|&stake| stake > 0.0)
        .map_or(String::new(), |stake| format!(", saves {}", percent(stake)));
    or_unknown(answer.application_share, |share| percent(share) + &saves)
}

fn worst_line(answer: &Answer) -> String {
    let mut lines = answer.conflicted_lines();
    let Some(worst) = lines.next() else {
        return if answer.excess > Some(0) { phrases::UNKNOWN.into() } else { String::new() };
    };
    let more = Some(lines.count()).filter(|&more| more > 0).map_or(String::new(), |more| format!(" +{more}"));
    format!("{} {}{more}", worst.label(), multiple(worst.cost))
}

fn notes(document: &mut Document, report: &Report, names: &Names) {
    let worst = || report.groups.iter().map(|group| &report.launches[group.worst]);
    let has = |verdict| worst().any(|answer| answer.verdict == verdict);
    document.gap();
    if has(Verdict::AddressConflicts) {
        document.say("Address conflicts are real: `smemlens explain` gives their cause and a fix.");
    }
    let (masked, fine): (Vec<_>, Vec<_>) = worst()
        .filter(|answer| answer.verdict == Verdict::CounterOnly)
        .partition(|answer| answer.has_masked_conflicts());
    if !fine.is_empty() {
        document.say("Counter only: the layout is fine. ncu's counter includes turns lost to other L1 traffic.");
    }
    for answer in masked.iter().take(MAX_NOTES) {
        let name = names.short(&answer.kernel);
        document.say(format!(
            "{name} is an exception: its wide loads have conflicts that the Source page hides. See `smemlens explain`."
        ));
    }
    let mut said = BTreeSet::new();
    let missing = worst().flat_map(|answer| {
        answer
            .findings
            .iter()
            .filter(|finding| finding.code == Code::NotMeasured)
            .map(move |finding| (answer, &finding.message))
    });
    let missing: Vec<_> = missing.filter(|(_, message)| said.insert(*message)).collect();
    for (answer, message) in missing.iter().take(MAX_NOTES) {
        document.gap();
        document.lead(Tone::Doubtful.of(format!("{}:", names.short(&answer.kernel))), *message);
    }
    if missing.len() > MAX_NOTES {
        document.say("`smemlens explain` says what the other launches lack.");
    }
}

pub(super) fn unprofiled(document: &mut Document, report: &Report, names: &Names) {
    let Some(heaviest) = report.unprofiled.first() else { return };
    document.depth = 0;
    document.gap();
    document.say("Heavy kernels in the Nsight Systems export that ncu has not profiled yet:");
    let row = |kernel: &Unprofiled| {
        vec![names.short(&kernel.kernel).into(), percent(kernel.share).into(), count(kernel.launches).into()]
    };
    document.table(
        &[("kernel", Column::Code), ("of kernel time", Column::Number), ("launches", Column::Number)],
        report.unprofiled.iter().map(row).collect(),
    );
    // The name goes into a shell, so it keeps only what an identifier can hold.
    let name: String = heaviest.function.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    document.say(format!(
        "Start with `ncu -k {name} -c 3 --metrics $(smemlens metrics) --import-source yes -o report ./program`."
    ));
}
