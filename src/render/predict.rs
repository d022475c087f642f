//! A prediction, with the bank map of each access.

use super::banks;
use super::document::{Document, Tone};
use crate::diagnose::predict::{Basis, Outcome, Padding, Prediction};
use crate::diagnose::words::{counted, ratio};

pub fn prediction(prediction: &Prediction, width: Option<usize>) -> Document {
    let mut document = Document::default();
    prediction.accesses.iter().for_each(|outcome| access(&mut document, outcome, width));
    document.depth = 0;
    document.gap();
    match &prediction.padding {
        Some(padding) => document.lead(Tone::Strong.of("Fix:"), fix(padding)),
        None if prediction.worst.conflicts > 0
            && prediction.worst.counts.wavefronts > prediction.worst.counts.ideal =>
        {
            document.say("No padding helps. Try a swizzle, or change which lane takes which element.");
        }
        None => {}
    }
    document
}

fn access(document: &mut Document, outcome: &Outcome, width: Option<usize>) {
    let (op, counts) = (outcome.picture.op, outcome.counts);
    let place = if outcome.worst_at.is_empty() { String::new() } else { format!(", worst at {}", outcome.worst_at) };
    document.heading(
        outcome.index.as_deref().unwrap_or("the given addresses"),
        format!("{}-bit {}{place}", op.bytes * 8, op.kind.noun()),
    );
    let taken = counted(counts.wavefronts.into(), "wavefront");
    match (counts.wavefronts > counts.ideal, outcome.conflicts > 0) {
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
    if outcome.mean_wavefronts != f64::from(counts.wavefronts) {
        document.say(format!("Over all warps and loop values the mean is {}.", ratio(outcome.mean_wavefronts)));
    }
    if let Some(source) = outcome.source_page.filter(|source| source.wavefronts != counts.wavefronts) {
        document.say(format!(
            "ncu's Source page would show {}, against an ideal of {}; its rule differs for wide loads.",
            source.wavefronts, source.ideal
        ));
    }
    match outcome.basis {
        Basis::Measured => {}
        Basis::Documented => {
            document.say("This follows the rule that NVIDIA documents for the architecture; we have not measured it.")
        }
        Basis::LowerBound => document.say(
            "A lower bound: a scattered global source adds wavefronts to cp.async, and so do padded rows under `.cg`.",
        ),
    }
    document.gap();
    banks::draw(document, &outcome.picture.map(), width);
}

fn fix(padding: &Padding) -> String {
    let Padding { row_elements: row, pad_elements: pad, .. } = *padding;
    let change = if padding.is_row {
        format!("pad each row of {row} by {}, to a pitch of {}", counted(pad.into(), "element"), row + pad)
    } else {
        format!(
            "leave {} free after every {row}: keep element i at `i + i / {row}{}`",
            counted(pad.into(), "element"),
            if pad == 1 { String::new() } else { format!(" * {pad}") }
        )
    };
    let after: Vec<_> = padding.wavefronts.iter().map(u32::to_string).collect();
    format!("{change}. Wavefronts then: {}.", after.join(" and "))
}
