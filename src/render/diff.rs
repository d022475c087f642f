//! What a change did, kernel by kernel.

use serde::Serialize;

use super::document::{Column, Document, Span, Tone};
use super::json::SCHEMA;
use super::names::Names;
use super::phrases::{self, or_unknown};
use super::words::{count, duration, percent, percent_range, ratio};
use crate::compare::diff::{Change, Diff, KernelDiff, LineDiff, LineSide, Side};

#[derive(Serialize)]
pub struct DiffJson<'a> {
    schema: u32,
    kernels: &'a [KernelDiff],
}

pub fn json(diff: &Diff) -> DiffJson<'_> {
    DiffJson { schema: SCHEMA, kernels: &diff.kernels }
}

pub fn diff(diff: &Diff) -> Document {
    let mut document = Document::default();
    let sides = diff.kernels.iter().flat_map(|kernel| kernel.before.iter().chain(&kernel.after));
    let names = Names::new(sides.map(|side| &*side.kernel));
    for kernel in &diff.kernels {
        let Some(latest) = kernel.after.as_ref().or(kernel.before.as_ref()) else { continue };
        let renamed = kernel.before.as_ref().filter(|before| before.kernel != latest.kernel);
        let name = renamed.map_or(String::new(), |before| format!("{} → ", names.short(&before.kernel)))
            + names.short(&latest.kernel);
        document.heading(name, shape(latest));
        let (verdict, sentence) = headline(kernel, latest);
        document.lead(verdict, sentence);
        if let Some((before, after)) = kernel.before.as_ref().zip(kernel.after.as_ref()) {
            document.depth = 1;
            figures(&mut document, before, after);
            lines(&mut document, &kernel.lines);
        }
    }
    document
}

fn shape(side: &Side) -> String {
    side.grid.zip(side.block).map_or(String::new(), |(grid, block)| format!("grid {grid}, block {block}"))
}

fn headline(kernel: &KernelDiff, latest: &Side) -> (Span, String) {
    let time = match kernel.time_saved {
        Some(saved) if saved.abs() < 0.01 => " The time is the same.".to_owned(),
        Some(saved) => {
            format!(" It takes {} {} time.", percent(saved.abs()), if saved > 0.0 { "less" } else { "more" })
        }
        None => String::new(),
    };
    let prediction = kernel.predicted_saving.zip(kernel.prediction_held).map_or(String::new(), |(predicted, held)| {
        format!(" The predicted saving of {} {}.", percent_range(predicted), if held { "came true" } else { "missed" })
    });
    let now = phrases::verdict(latest.verdict);
    match kernel.change {
        Change::Regressed => (Tone::Bad.of("Regressed:"), format!("more address conflicts.{time}")),
        Change::Improved if latest.excess == Some(0) => {
            (Tone::Good.of("Improved:"), format!("no excess is left.{time}{prediction}"))
        }
        Change::Improved => (Tone::Good.of("Improved:"), format!("fewer address conflicts.{time}{prediction}")),
        Change::Unchanged => {
            (Tone::Strong.of("Unchanged:"), format!("the addresses conflict as much or as little as before.{time}"))
        }
        Change::Unknown => (Tone::Doubtful.of("Unknown:"), format!("one side lacks the Source counters.{time}")),
        Change::Added => {
            (Tone::from(latest.verdict).of("Only after:"), format!("{now}. If it was renamed, give `--pair OLD=NEW`."))
        }
        Change::Removed => (Tone::Strong.of("Only before:"), format!("{now}.")),
    }
}

fn figures(document: &mut Document, before: &Side, after: &Side) {
    type Figure = fn(&Side) -> Option<String>;
    let figures: [(&str, Figure); 7] = [
        ("excess per request", |side| side.excess_per_request.map(ratio)),
        ("excess", |side| side.excess.map(count)),
        ("time", |side| side.duration_ns.map(duration)),
        ("registers", |side| side.registers.map(count)),
        ("shared bytes", |side| side.shared_bytes.map(count)),
        ("occupancy", |side| side.occupancy.map(percent)),
        ("ncu's counter (not judged)", |side| side.hardware_conflicts.map(count)),
    ];
    let row = |(title, figure): (&str, Figure)| {
        vec![
            title.into(),
            or_unknown(figure(before), String::from).into(),
            or_unknown(figure(after), String::from).into(),
        ]
    };
    let mut rows: Vec<_> = figures.into_iter().map(row).collect();
    if shape(before) != shape(after) {
        rows.push(row(("shape", |side| Some(shape(side)))));
    }
    document.gap();
    document.table(&[("", Column::Words), ("before", Column::Number), ("after", Column::Number)], rows);
}

fn lines(document: &mut Document, lines: &[LineDiff]) {
    let rate = |side: &Option<LineSide>| {
        side.as_ref().map_or("–".to_owned(), |side| or_unknown(side.excess_per_request, ratio))
    };
    let row = |line: &LineDiff| {
        let mut places: Vec<_> = line.before.iter().chain(&line.after).map(|side| side.place.as_str()).collect();
        places.dedup();
        vec![
            places.join(" → ").into(),
            rate(&line.before).into(),
            rate(&line.after).into(),
            line.text.as_deref().unwrap_or_default().into(),
        ]
    };
    if !lines.is_empty() {
        document.gap();
        document.table(
            &[
                ("excess per request at", Column::Code),
                ("before", Column::Number),
                ("after", Column::Number),
                ("", Column::Code),
            ],
            lines.iter().map(row).collect(),
        );
    }
}
