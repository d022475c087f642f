//! What a change did, kernel by kernel.

use std::collections::BTreeSet;

use serde::Serialize;

use super::document::{ColumnKind, Document, TextSpan, Tone};
use super::findings;
use super::json::SCHEMA;
use super::names::ShortNames;
use super::phrases::{self, or_unknown};
use super::words::{count, counted, duration, percent, percent_range, ratio, some_of};
use crate::analysis::compare::diff::{KernelChange, KernelDiff, KernelSide, LineDiff, LineSide, RunDiff};
use crate::analysis::compare::effects::{OperationKind, VectorSplit};
use crate::analysis::compare::time_change::Trend;
use crate::analysis::explain::{Finding, Verdict};
use crate::profile::Basis;

/// A count that grows less is no cause of a slowdown.
const NOTABLE_GROWTH: f64 = 1.01;

#[derive(Serialize)]
pub struct DiffJson<'a> {
    schema: u32,
    kernels: &'a [KernelDiff],
}

pub fn json(diff: &RunDiff) -> DiffJson<'_> {
    DiffJson { schema: SCHEMA, kernels: &diff.kernels }
}

pub fn diff(diff: &RunDiff) -> Document {
    let mut document = Document::default();
    let sides = diff.kernels.iter().flat_map(|kernel| kernel.before.iter().chain(&kernel.after));
    let names = ShortNames::new(sides.map(|side| &*side.kernel));
    for kernel in &diff.kernels {
        let Some(latest) = kernel.after.as_ref().or(kernel.before.as_ref()) else { continue };
        let renamed = kernel.before.as_ref().filter(|before| before.kernel != latest.kernel);
        let name = renamed.map_or(String::new(), |before| format!("{} → ", names.short(&before.kernel)))
            + names.short(&latest.kernel);
        document.heading(name, shape(latest));
        let (verdict, sentence) = headline(kernel, latest);
        document.lead(verdict, sentence);
        for sentence in effects(kernel) {
            document.say(sentence);
        }
        if let Some((before, after)) = kernel.before.as_ref().zip(kernel.after.as_ref()) {
            document.depth = 1;
            figures(&mut document, [before, after]);
            lines(&mut document, &kernel.lines, titles([before, after]));
        }
    }
    document
}

fn shape(side: &KernelSide) -> String {
    side.grid.zip(side.block).map_or(String::new(), |(grid, block)| format!("grid {grid}, block {block}"))
}

fn headline(kernel: &KernelDiff, latest: &KernelSide) -> (TextSpan, String) {
    let is_predicted = latest.basis == Basis::Predicted;
    let lead = |word: &str| if is_predicted { format!("{word}, predicted:") } else { format!("{word}:") };
    let time = time(kernel);
    let now = phrases::verdict(latest.verdict);
    match kernel.change {
        KernelChange::Regressed => (Tone::Bad.of(lead("Regressed")), format!("{}.{time}", harm(kernel))),
        KernelChange::Improved if kernel.conflicts != KernelChange::Improved => {
            let conflicts = if kernel.conflicts == KernelChange::Regressed { "more" } else { "the same" };
            (Tone::Good.of(lead("Improved")), format!("faster, with {conflicts} address conflicts.{time}"))
        }
        KernelChange::Improved if matches!(latest.verdict, Verdict::AddressConflicts) => {
            (Tone::Good.of(lead("Improved")), format!("fewer address conflicts.{time}"))
        }
        KernelChange::Improved => (Tone::Good.of(lead("Improved")), format!("no excess is left.{time}")),
        KernelChange::Unchanged => (
            Tone::Strong.of(lead("Unchanged")),
            format!("the addresses conflict as much or as little as before.{time}"),
        ),
        KernelChange::Unknown
            if kernel
                .before
                .iter()
                .chain([latest])
                .any(|side| side.basis == Basis::Predicted && side.excess.is_none()) =>
        {
            (
                Tone::Doubtful.of("Unknown:"),
                format!("the prediction is incomplete; `smemlens explain` says what it lacks.{time}"),
            )
        }
        KernelChange::Unknown => (Tone::Doubtful.of("Unknown:"), format!("one side lacks the Source counters.{time}")),
        KernelChange::Added => (
            Tone::from(latest.verdict).of(lead("Only after")),
            format!("{now}. If it was renamed, give `--pair OLD=NEW`."),
        ),
        KernelChange::Removed => (Tone::Strong.of(lead("Only before")), format!("{now}.")),
    }
}

/// What got worse, by how much, and why.
pub fn regression(kernel: &KernelDiff) -> String {
    let sentences = [format!("{}.{}", harm(kernel), time(kernel))];
    sentences.into_iter().chain(effects(kernel)).collect::<Vec<_>>().join(" ")
}

fn harm(kernel: &KernelDiff) -> String {
    let more = |growth: Option<f64>, noun: &str| {
        let growth = growth.filter(|&growth| growth >= NOTABLE_GROWTH)?;
        Some(format!("{} more {noun}", percent(growth - 1.0)))
    };
    if let Some(fault) = kernel.faults.iter().find(|fault| fault.is_sure_fault()) {
        let is_misaligned = matches!(fault, Finding::Misaligned(_));
        return if is_misaligned { "an access is misaligned" } else { "it leaves its shared memory" }.into();
    } else if kernel.conflicts == KernelChange::Regressed && kernel.splits.is_empty() {
        return "more address conflicts".into();
    }
    let fewer_blocks = kernel.growth(|side| side.blocks_per_sm).is_some_and(|growth| growth < 1.0);
    let local = |side: &Option<KernelSide>| side.as_ref()?.local_accesses;
    let more_local = local(&kernel.before).zip(local(&kernel.after)).is_some_and(|(old, new)| new > old);
    let causes: Vec<_> = [
        more(kernel.growth(|side| side.wavefronts), "wavefronts"),
        more(kernel.growth(|side| side.instructions), "instructions"),
        more_local.then(|| "more accesses to local memory".into()),
        fewer_blocks.then(|| "fewer blocks at once".into()),
    ]
    .into_iter()
    .flatten()
    .collect();
    let causes = if causes.is_empty() { "slower, for no cause that the counts show".into() } else { some_of(causes) };
    if kernel.conflicts == KernelChange::Improved { format!("less excess, but {causes}") } else { causes }
}

fn time(kernel: &KernelDiff) -> String {
    let is_predicted = kernel.after.as_ref().is_some_and(|side| side.basis == Basis::Predicted);
    if is_predicted { expected_time(kernel) } else { measured_time(kernel) }
}

fn measured_time(kernel: &KernelDiff) -> String {
    let time = match kernel.time_saved {
        Some(saved) if saved.abs() < 0.01 => " The time is the same.".to_owned(),
        Some(saved) if saved < 0.0 && kernel.trend() == Trend::Unclear => {
            format!(" It took {} more time, which noise, the clock or the GPU can explain.", percent(-saved))
        }
        Some(saved) => {
            format!(" It takes {} {} time.", percent(saved.abs()), if saved > 0.0 { "less" } else { "more" })
        }
        None => String::new(),
    };
    let prediction = kernel.predicted_saving.zip(kernel.prediction_held).map_or(String::new(), |(predicted, held)| {
        format!(" The predicted saving of {} {}.", percent_range(predicted), if held { "came true" } else { "missed" })
    });
    time + &prediction
}

fn expected_time(kernel: &KernelDiff) -> String {
    let Some(saving) = kernel.predicted_saving else { return String::new() };
    let change = |saved: f64| format!("{:+.0}%", (-saved * 100.0).round() + 0.0);
    if saving.low == saving.high {
        return " Expect the same time.".into();
    }
    format!(
        " Its time should change by about {} (estimate, {} to {}).",
        change(saving.estimate),
        change(saving.high),
        change(saving.low)
    )
}

/// What the edit did that its excess does not show, a sentence each.
fn effects(kernel: &KernelDiff) -> Vec<String> {
    let mut sentences: Vec<_> = kernel.faults.iter().map(findings::message).collect();
    for &VectorSplit { kind, from_bits, to_bits } in &kernel.splits {
        sentences.push(format!("{from_bits}-bit {} were split into {to_bits}-bit ones.", plural(kind)));
    }
    let Some((before, after)) = kernel.before.as_ref().zip(kernel.after.as_ref()) else { return sentences };
    if let Some((old, new)) = before.stack_bytes.zip(after.stack_bytes).filter(|(old, new)| new > old) {
        sentences.push(format!(
            "Each thread keeps {} more in local memory, as spills do.",
            counted((new - old).into(), "byte")
        ));
    }
    if let Some((old, new)) = before.blocks_per_sm.zip(after.blocks_per_sm).filter(|(old, new)| new < old) {
        sentences.push(format!("Blocks on an SM drop from {old} to {new}."));
    }
    sentences
}

fn plural(kind: OperationKind) -> &'static str {
    match kind {
        OperationKind::Load => "loads",
        OperationKind::Store => "stores",
        OperationKind::Atomic => "atomics",
        OperationKind::Ldmatrix => "ldmatrix loads",
        OperationKind::Stmatrix => "stmatrix stores",
        OperationKind::CpAsync => "cp.async fills",
        OperationKind::Wgmma => "wgmma reads",
    }
}

fn figures(document: &mut Document, sides: [&KernelSide; 2]) {
    let row = |title: &str, figure: &dyn Fn(&KernelSide) -> Option<String>| {
        let [before, after] = sides.map(figure);
        (before.is_some() || after.is_some()).then(|| {
            vec![
                title.to_owned().into(),
                or_unknown(before, String::from).into(),
                or_unknown(after, String::from).into(),
            ]
        })
    };
    let has_stack = sides.iter().any(|side| side.stack_bytes > Some(0) || side.local_accesses > Some(0));
    let is_measured = sides.iter().all(|side| side.basis == Basis::Measured);
    let mut rows = vec![
        row("excess per request", &|side| side.excess_per_request.map(ratio)),
        row("excess", &|side| side.excess.map(count)),
        row("all wavefronts", &|side| side.wavefronts.map(count)),
    ];
    let widths: BTreeSet<_> =
        sides.iter().flat_map(|side| side.widths.iter().flatten()).map(|width| (width.kind, width.bits)).collect();
    for (kind, bits) in widths {
        let requests = |side: &KernelSide| {
            let width = side.widths.as_ref()?.iter().find(|width| (width.kind, width.bits) == (kind, bits));
            width.map_or(Some(0), |width| width.requests).map(count)
        };
        rows.push(row(
            &format!("{}{}", bits.map_or(String::new(), |bits| format!("{bits}-bit ")), plural(kind)),
            &requests,
        ));
    }
    rows.extend([
        row("instructions executed", &|side| side.instructions.map(count)),
        row("local loads and stores", &|side| side.local_accesses.filter(|_| has_stack).map(count)),
        row("stack bytes (spills)", &|side| side.stack_bytes.map(|bytes| count(bytes.into()))),
        row("time", &|side| side.duration_ns.map(duration)),
        row("registers", &|side| side.registers.map(count)),
        row("shared bytes", &|side| side.shared_bytes.map(count)),
        row("blocks on an SM", &|side| side.blocks_per_sm.map(count)),
        row("occupancy", &|side| side.occupancy.map(percent)),
        row("ncu's counter (not judged)", &|side| side.hardware_conflicts.filter(|_| is_measured).map(count)),
        row("shape", &|side| (shape(sides[0]) != shape(sides[1])).then(|| shape(side))),
    ]);
    let [before, after] = titles(sides);
    document.gap();
    document.table(
        &[("", ColumnKind::Words), (before, ColumnKind::Number), (after, ColumnKind::Number)],
        rows.into_iter().flatten().collect(),
    );
}

fn titles([before, after]: [&KernelSide; 2]) -> [&'static str; 2] {
    [
        if before.basis == Basis::Predicted { "before, predicted" } else { "before" },
        if after.basis == Basis::Predicted { "after, predicted" } else { "after" },
    ]
}

fn lines(document: &mut Document, lines: &[LineDiff], [before, after]: [&str; 2]) {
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
                ("excess per request at", ColumnKind::Code),
                (before, ColumnKind::Number),
                (after, ColumnKind::Number),
                ("", ColumnKind::Code),
            ],
            lines.iter().map(row).collect(),
        );
    }
}
