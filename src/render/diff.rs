//! This words what `smemlens diff` found. Each kernel gets a headline that says whether it got better or worse, a table
//! of its figures before and after, and a table of its lines. `check` borrows the words for a regression.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::arguments::block_flag;
use super::document::{ColumnKind, Document, TextSpan, Tone};
use super::findings;
use super::headline::verdict;
use super::json::SCHEMA;
use super::names::ShortNames;
use super::phrases::or_unknown;
use super::words::{count, counted, duration, percent, percent_range, ratio, some_of};
use crate::analysis::compare::counter_change::CounterChange;
use crate::analysis::compare::diff::{KernelChange, KernelDiff, KernelSide, LineDiff, LineSide, RunDiff};
use crate::analysis::compare::effects::{OperationKind, VectorSplit};
use crate::analysis::compare::time_change::Trend;
use crate::analysis::explain::{Finding, Verdict};
use crate::profile::Basis;

/// A count must grow by at least this factor to be named as the cause of a slowdown.
const NOTABLE_GROWTH: f64 = 1.01;

/// The whole output of `diff --format json`.
#[derive(Serialize, JsonSchema)]
pub struct DiffJson<'a> {
    schema: u32,
    kernels: &'a [KernelDiff],
}

pub fn json(diff: &RunDiff) -> DiffJson<'_> {
    DiffJson { schema: SCHEMA, kernels: &diff.kernels }
}

/// A section for each kernel of either run. An unchanged kernel gets one line at the end, unless `is_verbose`.
pub fn diff(diff: &RunDiff, is_verbose: bool) -> Document {
    let mut document = Document::default();
    let sides = diff.kernels.iter().flat_map(|kernel| kernel.before.iter().chain(&kernel.after));
    let names = ShortNames::new(sides.map(|side| &*side.kernel));
    let mut unchanged = Vec::new();
    for kernel in &diff.kernels {
        let Some(latest) = kernel.after.as_ref().or(kernel.before.as_ref()) else { continue };
        let name = match &kernel.before {
            Some(before) if before.kernel != latest.kernel => {
                format!("{} → {}", names.short(&before.kernel), names.short(&latest.kernel))
            }
            _ => names.short(&latest.kernel).to_owned(),
        };
        if kernel.change == KernelChange::Unchanged && !is_verbose && side_effects(kernel).is_empty() {
            unchanged.push((name, kernel, latest));
            continue;
        }
        document.heading(name, shape(latest));
        let (lead, sentence) = headline(kernel, latest);
        document.lead(lead, sentence);
        for sentence in side_effects(kernel) {
            document.say(sentence);
        }
        if let Some((before, after)) = kernel.before.as_ref().zip(kernel.after.as_ref()) {
            document.depth = 1;
            figure_table(&mut document, [before, after], kernel.counter_change);
            line_table(&mut document, &kernel.lines, column_titles([before, after]));
        }
    }
    document.depth = 0;
    document.gap();
    let mut uses: BTreeMap<&str, usize> = BTreeMap::new();
    for (name, ..) in &unchanged {
        *uses.entry(name).or_default() += 1;
    }
    for (name, kernel, latest) in &unchanged {
        let has_namesake = uses[name.as_str()] > 1;
        let name =
            if has_namesake && latest.grid.is_some() { format!("{name} ({})", shape(latest)) } else { name.clone() };
        document.lead(Tone::Strong.of(format!("{name}:")), unchanged_line(kernel, latest));
    }
    document
}

fn unchanged_line(kernel: &KernelDiff, latest: &KernelSide) -> String {
    let basis = if latest.basis == Basis::Predicted { ", predicted" } else { "" };
    let time = match kernel.time_saved {
        Some(saved) if saved.abs() >= 0.01 => {
            format!(", {} {} time", percent(saved.abs()), if saved > 0.0 { "less" } else { "more" })
        }
        _ => String::new(),
    };
    format!("unchanged{basis} ({}{time}).", verdict(latest.verdict))
}

fn shape(side: &KernelSide) -> String {
    side.grid.zip(side.block).map_or(String::new(), |(grid, block)| format!("grid {grid}, block {block}"))
}

/// The highlighted word for the change, and the sentence after it. `latest` is the later side, or the only one.
fn headline(kernel: &KernelDiff, latest: &KernelSide) -> (TextSpan, String) {
    let is_predicted = latest.basis == Basis::Predicted;
    let lead = |word: &str| if is_predicted { format!("{word}, predicted:") } else { format!("{word}:") };
    let time = time_change(kernel);
    let verdict = verdict(latest.verdict);
    if let Some(CounterChange { change, wavefronts_before, wavefronts_after }) = kernel.counter_change {
        let (lead, reason) = match change {
            KernelChange::Improved => {
                (Tone::Good.of("Improved:"), "Conflicts fell by more than other L1 traffic explains")
            }
            KernelChange::Regressed => {
                (Tone::Bad.of("Regressed:"), "Conflicts rose by more than other L1 traffic explains")
            }
            _ => (Tone::Doubtful.of("Unknown:"), "Other L1 traffic alone could change the conflicts so much"),
        };
        let (before, after) = (count(wavefronts_before), count(wavefronts_after));
        let sentence = format!("shared accesses went from {before} wavefronts to {after}. {reason}.{time}");
        return (lead, sentence);
    }
    match kernel.change {
        KernelChange::Regressed => (Tone::Bad.of(lead("Regressed")), format!("{}.{time}", what_got_worse(kernel))),
        KernelChange::Improved if kernel.conflicts != KernelChange::Improved => {
            let conflicts = if kernel.conflicts == KernelChange::Regressed { "more" } else { "the same" };
            (Tone::Good.of(lead("Improved")), format!("faster, with {conflicts} address conflicts.{time}"))
        }
        KernelChange::Improved if matches!(latest.verdict, Verdict::AddressConflicts) => {
            (Tone::Good.of(lead("Improved")), format!("fewer address conflicts.{time}"))
        }
        KernelChange::Improved => (Tone::Good.of(lead("Improved")), format!("no excess is left.{time}")),
        KernelChange::Unchanged => {
            (Tone::Strong.of(lead("Unchanged")), format!("the excess is the same as before.{time}"))
        }
        KernelChange::Unknown if !kernel.faults.is_empty() => {
            (Tone::Doubtful.of("Unknown:"), "it may have a new fault, or another launch than before.".into())
        }
        KernelChange::Unknown
            if latest.basis == Basis::Predicted
                && latest.excess.is_some()
                && kernel.before.iter().all(|side| side.excess.is_some()) =>
        {
            (
                Tone::Doubtful.of("Unknown:"),
                "the edit may have changed the block or the grid; give `--block KERNEL=X,Y,Z` and `--grid`.".into(),
            )
        }
        KernelChange::Unknown if kernel.before.iter().chain([latest]).any(is_incomplete_prediction) => (
            Tone::Doubtful.of("Unknown:"),
            format!("the prediction is incomplete; `smemlens explain` says what it lacks.{time}"),
        ),
        KernelChange::Unknown => {
            let sides = match (kernel.before.as_ref().and_then(|side| side.excess), latest.excess) {
                (None, None) => "both sides lack",
                (None, Some(_)) => "the earlier side lacks",
                (Some(_), None) => "the later side lacks",
                (Some(_), Some(_)) => "one side lacks some of",
            };
            (Tone::Doubtful.of("Unknown:"), format!("{sides} the Source counters.{time}"))
        }
        KernelChange::Added if is_predicted && latest.block.is_none() => (
            Tone::Doubtful.of("Only after:"),
            format!(
                "it is new or was not profiled, so its block is unknown. Give {}.",
                block_flag(&latest.kernel, "X,Y,Z")
            ),
        ),
        KernelChange::Added => (
            Tone::from(latest.verdict).of(lead("Only after")),
            format!("{verdict}. If it was renamed, give `--pair OLD=NEW`."),
        ),
        KernelChange::Removed => (Tone::Strong.of("Only before:"), "the later input has no such kernel.".into()),
    }
}

/// Says what got worse, by how much, and why, for the message of `check`.
pub fn regression(kernel: &KernelDiff) -> String {
    let sentences = [format!("{}.{}", what_got_worse(kernel), time_change(kernel))];
    sentences.into_iter().chain(side_effects(kernel)).collect::<Vec<_>>().join(" ")
}

fn is_incomplete_prediction(side: &KernelSide) -> bool {
    side.basis == Basis::Predicted && side.excess.is_none()
}

/// Names what a regression consists of, without a full stop: a fault, more conflicts, or the counts that grew.
fn what_got_worse(kernel: &KernelDiff) -> String {
    match kernel.faults.iter().find(|fault| fault.is_sure_fault()) {
        Some(Finding::Misaligned(_)) => return "an access is misaligned".into(),
        Some(Finding::OutOfBounds(overrun)) if overrun.assumes_dynamic_size() => {
            return "it leaves its shared memory, unless its launch now asks for more".into();
        }
        Some(_) => return "it leaves its shared memory".into(),
        None => {}
    }
    if kernel.conflicts == KernelChange::Regressed && kernel.splits.is_empty() {
        return "more address conflicts".into();
    }
    let mut causes = Vec::new();
    causes.extend(notable_growth(kernel.growth(|side| side.wavefronts), "wavefronts"));
    causes.extend(notable_growth(kernel.growth(|side| side.instructions), "instructions"));
    let local = |side: &Option<KernelSide>| side.as_ref()?.local_accesses;
    if local(&kernel.before).zip(local(&kernel.after)).is_some_and(|(old, new)| new > old) {
        causes.push("more accesses to local memory".into());
    }
    if kernel.growth(|side| side.blocks_per_sm).is_some_and(|growth| growth < 1.0) {
        causes.push("fewer blocks at once".into());
    }
    let causes = if causes.is_empty() { "slower, for no cause that the counts show".into() } else { some_of(causes) };
    if kernel.conflicts == KernelChange::Improved { format!("less excess, but {causes}") } else { causes }
}

/// Writes `12% more instructions` for a `growth` of 1.12, and nothing for one that is too small to matter.
fn notable_growth(growth: Option<f64>, noun: &str) -> Option<String> {
    let growth = growth.filter(|&growth| growth >= NOTABLE_GROWTH)?;
    Some(format!("{} more {noun}", percent(growth - 1.0)))
}

/// The sentences on the kernel's time, each with a leading space.
fn time_change(kernel: &KernelDiff) -> String {
    let is_predicted = kernel.after.as_ref().is_some_and(|side| side.basis == Basis::Predicted);
    if is_predicted { expected_time(kernel) } else { measured_time(kernel) }
}

/// Says how the measured time changed, and whether that bears out the predicted saving.
fn measured_time(kernel: &KernelDiff) -> String {
    let time = match kernel.time_saved {
        Some(saved) if saved.abs() < 0.01 => " The time is the same.".to_owned(),
        Some(saved) if saved < 0.0 && kernel.trend() == Trend::Unclear => {
            format!(
                " It takes {} more time, which may be due to noise, or to a different clock speed or GPU.",
                percent(-saved)
            )
        }
        Some(saved) => {
            format!(" It takes {} {} time.", percent(saved.abs()), if saved > 0.0 { "less" } else { "more" })
        }
        None => String::new(),
    };
    let (Some(predicted), Some(held)) = (kernel.predicted_saving, kernel.prediction_held) else { return time };
    let outcome = if held { "within" } else { "outside" };
    format!(
        "{time} The conflicts were estimated to cost {}, and the measured saving is {outcome} that range.",
        percent_range(predicted)
    )
}

/// Says how the time should change, where the later side is compiled code that was not run.
fn expected_time(kernel: &KernelDiff) -> String {
    let Some(saving) = kernel.predicted_saving else { return String::new() };
    // Adding 0.0 turns a negative zero into a positive one, which would otherwise print as `-0%`.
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
fn side_effects(kernel: &KernelDiff) -> Vec<String> {
    let mut sentences: Vec<_> = kernel.faults.iter().map(findings::message).collect();
    for &VectorSplit { kind, from_bits, to_bits } in &kernel.splits {
        sentences.push(format!("{from_bits}-bit {} were split into {to_bits}-bit ones.", plural(kind)));
    }
    let Some((before, after)) = kernel.before.as_ref().zip(kernel.after.as_ref()) else { return sentences };
    if before.is_debug_build != after.is_debug_build {
        let side = if before.is_debug_build { "earlier" } else { "later" };
        sentences.push(format!("Only the {side} one is a `-G` build, which alone changes the counts and the time."));
    }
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

/// Writes the kernel's figures side by side. A figure that neither side has gets no row.
fn figure_table(document: &mut Document, sides: [&KernelSide; 2], counter_change: Option<CounterChange>) {
    let mut table = BeforeAndAfterRows { sides, rows: Vec::new() };
    table.add("excess per request", |side| side.excess_per_request.map(ratio));
    table.add("excess", |side| side.excess.map(count));
    table.add("all wavefronts", |side| side.wavefronts.map(count));
    table.add_requests_by_width();
    table.add("instructions executed", |side| side.instructions.map(count));
    if sides.iter().any(|side| side.stack_bytes > Some(0) || side.local_accesses > Some(0)) {
        table.add("local loads and stores", |side| side.local_accesses.map(count));
    }
    table.add("stack bytes (spills)", |side| side.stack_bytes.map(|bytes| count(bytes.into())));
    table.add("time", |side| side.duration_ns.map(duration));
    table.add("registers", |side| side.registers.map(count));
    table.add("shared bytes", |side| side.shared_bytes.map(count));
    table.add("blocks on an SM", |side| side.blocks_per_sm.map(count));
    table.add("occupancy", |side| side.occupancy.map(percent));
    if let Some(CounterChange { wavefronts_before, wavefronts_after, .. }) = counter_change {
        table.rows.push(vec![
            "counted wavefronts".into(),
            count(wavefronts_before).into(),
            count(wavefronts_after).into(),
        ]);
        table.add("ncu's counter", |side| side.hardware_conflicts.map(count));
    } else if sides.iter().all(|side| side.basis == Basis::Measured) {
        table.add("ncu's counter (not judged)", |side| side.hardware_conflicts.map(count));
    }
    if shape(sides[0]) != shape(sides[1]) {
        table.add("shape", |side| Some(shape(side)));
    }
    let [before, after] = column_titles(sides);
    document.gap();
    document.table(&[("", ColumnKind::Words), (before, ColumnKind::Number), (after, ColumnKind::Number)], table.rows);
}

/// Collects the rows of a kernel's table of figures.
struct BeforeAndAfterRows<'a> {
    sides: [&'a KernelSide; 2],
    rows: Vec<Vec<TextSpan>>,
}

impl BeforeAndAfterRows<'_> {
    fn add(&mut self, title: &str, figure: impl Fn(&KernelSide) -> Option<String>) {
        let [before, after] = self.sides.map(figure);
        if before.is_some() || after.is_some() {
            let [before, after] = [before, after].map(|text| or_unknown(text, String::from));
            self.rows.push(vec![title.into(), before.into(), after.into()]);
        }
    }

    /// Adds a row for each kind and width of access that either side has, such as `128-bit loads`.
    fn add_requests_by_width(&mut self) {
        let widths = self.sides.iter().flat_map(|side| side.widths.iter().flatten());
        let widths: BTreeSet<_> = widths.map(|width| (width.kind, width.bits)).collect();
        for (kind, bits) in widths {
            let title = format!("{}{}", bits.map_or(String::new(), |bits| format!("{bits}-bit ")), plural(kind));
            self.add(&title, |side| {
                let width = side.widths.as_ref()?.iter().find(|width| (width.kind, width.bits) == (kind, bits));
                width.map_or(Some(0), |width| width.requests).map(count)
            });
        }
    }
}

fn column_titles([before, after]: [&KernelSide; 2]) -> [&'static str; 2] {
    [
        if before.basis == Basis::Predicted { "before, predicted" } else { "before" },
        if after.basis == Basis::Predicted { "after, predicted" } else { "after" },
    ]
}

/// Writes each line's excess per request, before and after, under the given titles.
fn line_table(document: &mut Document, lines: &[LineDiff], [before, after]: [&str; 2]) {
    if lines.is_empty() {
        return;
    }
    let columns = [
        ("excess per request at", ColumnKind::Code),
        (before, ColumnKind::Number),
        (after, ColumnKind::Number),
        ("", ColumnKind::Code),
    ];
    document.gap();
    document.table(&columns, lines.iter().map(line_row).collect());
}

fn line_row(line: &LineDiff) -> Vec<TextSpan> {
    let mut places: Vec<_> = line.before.iter().chain(&line.after).map(|side| side.place.as_str()).collect();
    places.dedup();
    vec![
        places.join(" → ").into(),
        excess_cell(line.before.as_ref()),
        excess_cell(line.after.as_ref()),
        line.text.as_deref().unwrap_or_default().into(),
    ]
}

/// A line's excess per request, or a dash if this side does not have the line.
fn excess_cell(side: Option<&LineSide>) -> TextSpan {
    match side {
        Some(side) => or_unknown(side.excess_per_request, ratio).into(),
        None => "–".into(),
    }
}
