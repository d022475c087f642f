//! A prediction, with the bank map of each access.

use serde::Serialize;

use super::document::{Document, Tone};
use super::words::{counted, ratio};
use super::{banks, copies, fix};
use crate::diagnose::predict::{Basis, Counts, Moment, Padding, Prediction, WorstRequest};
use crate::profile::AccessKind;

pub fn prediction(prediction: &Prediction, width: Option<usize>) -> Document {
    let mut document = Document::default();
    for worst in &prediction.accesses {
        access(&mut document, worst, width);
    }
    document.depth = 0;
    document.gap();
    match &prediction.padding {
        Some(padding) => {
            let after: Vec<_> = padding.wavefronts.iter().map(u32::to_string).collect();
            let text = format!("{}. Wavefronts then: {}.", fix::padding(padding), after.join(" and "));
            document.lead(Tone::Strong.of("Fix:"), text);
        }
        None if prediction.worst.copy.is_some() => {}
        None if prediction.accesses.iter().any(lacks_source) => {
            document.say("What a padding does to cp.async.cg depends on its source, so none is offered without that.");
        }
        None if prediction.worst.conflicts > 0
            && prediction.worst.counts.wavefronts > prediction.worst.counts.ideal =>
        {
            document.say("No padding helps. Try a swizzle, or change which lane takes which element.");
        }
        None => {}
    }
    document
}

fn lacks_source(access: &WorstRequest) -> bool {
    access.basis == Basis::LowerBound && access.picture.op.kind == AccessKind::BypassCopy
}

fn access(document: &mut Document, worst: &WorstRequest, width: Option<usize>) {
    let (op, counts) = (worst.picture.op, worst.counts);
    let place =
        if worst.moment.is_some() { format!(", worst at {}", moment(worst.moment.as_ref())) } else { String::new() };
    document.heading(
        worst.index.as_deref().unwrap_or("the given addresses"),
        format!("{}-bit {}{place}", op.bytes * 8, op.kind.noun()),
    );
    let taken = counted(counts.wavefronts.into(), "wavefront");
    match (counts.wavefronts > counts.ideal, worst.conflicts > 0) {
        (true, _) if let Some(copy) = worst.copy => {
            let tone = if copy.is_harmless() { Tone::Doubtful } else { Tone::Bad };
            document.lead(tone.of("Excess:"), format!("{taken} where {} would do.", counts.ideal));
            document.say(format!("{}. {}", copies::cause(copy), copies::advice(copy)));
        }
        (true, true) => document.lead(
            Tone::Bad.of("Conflicts:"),
            format!(
                "{taken} where {} would do ({}× the ideal).",
                counts.ideal,
                ratio(f64::from(counts.wavefronts) / f64::from(counts.ideal))
            ),
        ),
        (true, false) => document.lead(
            Tone::Doubtful.of("No conflict,"),
            format!("but {taken} where {} would do, since the active lanes are spread over the phases.", counts.ideal),
        ),
        (false, true) => document.lead(
            Tone::Good.of("No excess:"),
            format!("{taken}, ncu's ideal, though lanes that share addresses could need fewer."),
        ),
        (false, false) => {
            document.lead(Tone::Good.of("No conflict:"), format!("{taken}, the minimum for this access."))
        }
    }
    if worst.mean_wavefronts != f64::from(counts.wavefronts) {
        document.say(format!("Over all warps and loop values the mean is {}.", ratio(worst.mean_wavefronts)));
    }
    if let Some(source) = worst.source_page.filter(|source| source.wavefronts != counts.wavefronts) {
        document.say(format!(
            "ncu's Source page would show {}, against an ideal of {}; its rule differs for wide loads.",
            source.wavefronts, source.ideal
        ));
    }
    if op.kind == AccessKind::TrySwap {
        document.say("That is one try. It serves one lane of each bank, so lanes that meet in a bank take more tries.");
    }
    match worst.basis {
        Basis::Measured => {}
        Basis::Documented => {
            document.say("This follows the rule that NVIDIA documents for the architecture; we have not measured it.")
        }
        Basis::LowerBound => {
            document.say("A lower bound: cp.async also pays for its global side. Give that with `--source-index`.")
        }
        Basis::Near => document.say("The rule of cp.async.ca gave the measured count on 96% of our patterns."),
    }
    // The banks do not tell what such a copy takes.
    if worst.copy.is_none() && worst.sectors.is_none() {
        document.gap();
        banks::draw(document, &worst.picture.map(), width);
    }
}

/// `warp 3, k = 8`; empty for listed addresses.
fn moment(moment: Option<&Moment>) -> String {
    let Some(Moment { warp, counters }) = moment else { return String::new() };
    let counters: String = counters.iter().map(|(name, value)| format!(", {name} = {value}")).collect();
    format!("warp {warp}{counters}")
}

#[derive(Serialize)]
pub struct PredictionJson<'a> {
    #[serde(flatten)]
    worst: RequestJson<'a>,
    accesses: Vec<RequestJson<'a>>,
    padding: Option<PaddingJson<'a>>,
}

#[derive(Serialize)]
struct RequestJson<'a> {
    #[serde(flatten)]
    counts: Counts,
    conflicts: u32,
    source_page: Option<Counts>,
    basis: Basis,
    index: Option<&'a str>,
    worst_at: String,
    mean_wavefronts: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    sectors: Option<u32>,
}

#[derive(Serialize)]
struct PaddingJson<'a> {
    row_elements: u32,
    pad_elements: u32,
    is_row: bool,
    wavefronts: &'a [u32],
}

pub fn json<'a>(prediction: &'a Prediction) -> PredictionJson<'a> {
    let request = |worst: &'a WorstRequest| RequestJson {
        counts: worst.counts,
        conflicts: worst.conflicts,
        source_page: worst.source_page,
        basis: worst.basis,
        index: worst.index.as_deref(),
        worst_at: moment(worst.moment.as_ref()),
        mean_wavefronts: worst.mean_wavefronts,
        sectors: worst.sectors,
    };
    let padding = |&Padding { row_elements, pad_elements, is_row, ref wavefronts, .. }: &'a Padding| PaddingJson {
        row_elements,
        pad_elements,
        is_row,
        wavefronts,
    };
    PredictionJson {
        worst: request(&prediction.worst),
        accesses: prediction.accesses.iter().map(request).collect(),
        padding: prediction.padding.as_ref().map(padding),
    }
}
