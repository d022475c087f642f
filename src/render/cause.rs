//! This words a source line's counts and the cause of its conflicts, which `analysis::explain::cause` has worked out.
//! Every format uses these sentences.
//!
//! A line's instructions fall into parts, each with a cause of its own. `summary` gives the counts of the whole line,
//! and `part_causes` explains each part.

use std::collections::BTreeMap;

use super::copies;
use super::words::{count, counted, percent, ratio, rounded_ratio, wavefronts};
use crate::analysis::explain::cause::{
    BankCollision, Cause, CauseBasis, Conflict, Distance, LaneGroup, Obstruction, Stride,
};
use crate::analysis::explain::{CountSource, InstructionTotals, LinePart, LineSummary};
use crate::profile::AccessKind;

/// More lanes than this are counted, and not named.
const MAX_NAMED_LANES: usize = 6;

/// Gives a line's counts: `4 loads take 32 wavefronts each where 1 would do: all of the excess.`
pub fn summary(line: &LineSummary) -> String {
    let by_instructions = line.totals.as_ref().and_then(|totals| summary_by_instructions(line, totals));
    let mut counts = by_instructions.unwrap_or_else(|| summary_by_excess(line));
    if let Some(library_line) = line.library_line.as_ref().filter(|_| line.has_excess()) {
        counts += &format!(" Inlined from {library_line}.");
    }
    match shared_figures(line) {
        Some(caveat) => format!("{counts} {caveat}"),
        None => counts,
    }
}

/// The sentence for a conflicting line whose figures may belong to the lines next to it.
pub fn shared_figures(line: &LineSummary) -> Option<String> {
    match &*line.neighbours {
        [first, .., last] if line.has_excess() => Some(format!(
            "Lines {first} to {last} share their figures: the line table cannot tell such back-to-back calls apart."
        )),
        _ => None,
    }
}

/// The summary of a line whose instructions or requests are not known.
fn summary_by_excess(line: &LineSummary) -> String {
    let multiple = line.cost.ratio().map_or(String::new(), |multiple| format!(", {}× the ideal", ratio(multiple)));
    format!("{}{multiple}{}.", counted(line.cost.excess, "excess wavefront"), share_of_excess(line.share))
}

fn measured_parts(line: &LineSummary) -> usize {
    line.parts.iter().filter(|part| part.count_source == CountSource::Measured).count()
}

/// The summary in terms of the line's instructions. There is none if their requests or their ideal are not known.
fn summary_by_instructions(line: &LineSummary, totals: &InstructionTotals) -> Option<String> {
    let subject = instructions_by_kind(totals);
    if !line.is_total && totals.cost.wavefronts.is_none() {
        return Some(format!("{subject}, whose wavefronts are not known."));
    }
    let cost = wavefronts_taken(totals)?;
    if !line.has_excess() {
        return Some(match totals.cost.wavefronts {
            Some(0) => format!("{subject}, not measured."),
            _ if line.has_masked_conflicts() => "The Source page shows no excess here, but there is some.".into(),
            _ => format!("{subject} at the ideal."),
        });
    }
    let measured = measured_parts(line);
    if measured > 1 {
        return Some(format!("{subject} have {measured} different conflicts{}.", share_of_excess(line.share)));
    }
    let whole = match (line.cost.ratio(), totals.cost.ratio()) {
        (Some(whole), Some(conflicting))
            if rounded_ratio(whole) != rounded_ratio(conflicting) && line.hidden_excess() == 0 =>
        {
            format!(" Together with its conflict-free accesses, the line takes {}× its ideal.", ratio(whole))
        }
        _ => String::new(),
    };
    Some(format!("{cost}{}.{whole}", share_of_excess(line.share)))
}

/// Gives the wavefronts for each request: `4 loads take 32 wavefronts each where 1 would do`.
fn wavefronts_taken(totals: &InstructionTotals) -> Option<String> {
    let requests = totals.requests?.max(1) as f64;
    let (taken, ideal) = (totals.cost.wavefronts? as f64 / requests, totals.cost.ideal? as f64 / requests);
    let (verb, per) = if totals.kinds.values().sum::<u64>() == 1 { ("takes", "") } else { ("take", " each") };
    let multiple = ratio(totals.cost.ratio().unwrap_or(1.0));
    let cost = if totals.cost.excess > 0 && multiple == "1" {
        // The few requests that conflict vanish in the average.
        format!("{} in {}", counted(totals.cost.excess, "excess wavefront"), counted(requests as u64, "request"))
    } else if ideal < 1.0 {
        // Requests in which no lane is active would make the averages look better than any real one.
        format!("{multiple}× the ideal wavefronts")
    } else if ideal == 1.0 {
        format!("{}{per} where 1 would do", wavefronts(taken))
    } else {
        format!("{}{per} where {} would do ({multiple}×)", wavefronts(taken), ratio(ideal))
    };
    Some(format!("{} {verb} {cost}", instructions_by_kind(totals)))
}

/// Counts the instructions of each kind: `2 loads and 1 store`.
fn instructions_by_kind(totals: &InstructionTotals) -> String {
    let mut by_noun: BTreeMap<_, u64> = BTreeMap::new();
    for (kind, number) in &totals.kinds {
        *by_noun.entry(kind.map_or("access", AccessKind::noun)).or_default() += number;
    }
    by_noun.into_iter().map(|(noun, number)| counted(number, noun)).collect::<Vec<_>>().join(" and ")
}

/// The ending that gives a line's fraction of the launch's excess. It is empty if that is 0 or unknown.
fn share_of_excess(share: Option<f64>) -> String {
    match share {
        None | Some(0.0) => String::new(),
        Some(1.0) => ": all of the excess".into(),
        Some(share) => format!(": {} of the excess", percent(share)),
    }
}

/// The causes of all parts of a line as one paragraph, if it has any.
pub fn of_line(line: &LineSummary) -> Option<String> {
    let parts = part_causes(line);
    (!parts.is_empty()).then(|| parts.join(" "))
}

/// The cause of each part of a line, with the part's own counts unless the line's summary has given them.
pub fn part_causes(line: &LineSummary) -> Vec<String> {
    line.parts.iter().map(|part| part_cause(line, part)).collect()
}

fn part_cause(line: &LineSummary, part: &LinePart) -> String {
    let cause = sentence(&part.cause);
    let Some(counts) = wavefronts_taken(&part.totals) else { return cause };
    let on = part.array.as_ref().map_or(String::new(), |name| format!("On `{name}`, "));
    match part.count_source {
        // The summary has given the counts of the only measured part.
        CountSource::Measured if measured_parts(line) == 1 => match &part.array {
            Some(name) if line.parts.len() > 1 => format!("That is on `{name}`. {cause}"),
            _ => cause,
        },
        CountSource::Measured => format!("{on}{counts}. {cause}"),
        CountSource::Masked => {
            format!("{on}{counts}, since lanes that read in pairs can share one. {cause}")
        }
        CountSource::Lost => format!("{on}{counts}, which is predicted, since ncu lost the counts. {cause}"),
    }
}

/// Says why the lanes conflict and how that is known, or why no cause can be named.
pub fn sentence(cause: &Cause) -> String {
    match cause {
        Cause::Replayed { conflict: replayed, basis } => {
            let basis = match basis {
                CauseBasis::Counts => "replayed, matches the measurement",
                CauseBasis::InferredArguments => "replayed with inferred arguments, matches the measurement",
                CauseBasis::AlignedSource => {
                    "replay matches the measurement, assuming that the global rows are aligned"
                }
                CauseBasis::EveryCandidate => "replayed, and the same for each argument that fits the measurement",
                CauseBasis::DataPicksLanes => {
                    "replayed; data picks which lanes take part, and the measurement lies within what that allows"
                }
                CauseBasis::DataPicksSlot => {
                    "replayed for lanes that pick alike; data picks one of each lane's own slots, and the measurement \
                     lies within what that allows"
                }
                CauseBasis::RuleAlone => "replayed, not measured",
                CauseBasis::Predicted => "predicted from the code",
                CauseBasis::PredictedOnGuess => {
                    "predicted for a guess at the active lanes and iterations, which depend on an unknown value"
                }
            };
            format!("{} ({basis}).", conflict(replayed))
        }
        Cause::DataDependent { .. } => "Which banks the lanes meet in depends on data that the kernel loads.".into(),
        Cause::NeedsArgument => "The addresses depend on a kernel argument that could not be inferred.".into(),
        Cause::Unverified(Obstruction::Uncomputed { offset, mnemonic }) => {
            let instruction = mnemonic.as_ref().map_or("instruction".into(), |mnemonic| format!("`{mnemonic}`"));
            format!(
                "The addresses or the lanes come from the {instruction} at {offset}, which replay does not follow, so it names no cause."
            )
        }
        Cause::Unverified(Obstruction::LoadedValue) => {
            "The distance between lanes comes from a value that the kernel loads, so replay names no cause.".into()
        }
        Cause::Unverified(Obstruction::NotReached) => "Replay did not come to this code, so it names no cause.".into(),
        Cause::Unverified(Obstruction::Mismatch) => {
            "Replay did not reproduce the measured counts, so it names no cause.".into()
        }
        Cause::NotModelled => "No known rule gives this instruction's wavefronts; the counts are as measured.".into(),
    }
}

/// Describes the pattern of a conflict, as a sentence without its full stop.
fn conflict(conflict: &Conflict) -> String {
    match conflict {
        Conflict::Copy(copy) => copies::cause(*copy),
        Conflict::ScatteredLanes => {
            "No two lanes meet in a bank: the active lanes are scattered over the warp, which is served in parts".into()
        }
        Conflict::SameWord { lanes } => format!("{lanes} lanes update one word, and each takes a wavefront of its own"),
        Conflict::Strided { stride, collision } => strided(stride, *collision),
        Conflict::Irregular { lanes, bank } => {
            let lanes = match &lanes[..] {
                [others @ .., last] if lanes.len() <= MAX_NAMED_LANES => {
                    format!("lanes {} and {last}", Vec::from_iter(others.iter().map(u32::to_string)).join(", "))
                }
                _ => counted(lanes.len() as u64, "lane"),
            };
            format!("In the worst request, {lanes} want different words of bank {bank}")
        }
    }
}

/// Describes a regular pattern: how far apart the lanes are, and how many of them meet in a bank as a result.
fn strided(stride: &Stride, BankCollision { ways, all_of, is_wide }: BankCollision) -> String {
    let banks = if is_wide { "the same banks" } else { "one bank" };
    let collision = match all_of {
        Some(_) if ways == 2 => format!("both hit {banks}"),
        Some(LaneGroup::Warp) => format!("all {ways} hit {banks}"),
        Some(LaneGroup::Phase) => format!("all {ways} that are served together hit {banks}"),
        None if ways == 2 => format!("they hit {banks} in pairs"),
        None => format!("they hit {banks} {ways} at a time"),
    };
    match stride {
        Stride::Doubling { first, last } => format!(
            "The stride between lanes {} from step to step, {} to {}; at worst {collision}",
            if first < last { "doubles" } else { "halves" },
            count(*first),
            counted(*last, "byte")
        ),
        Stride::Structs { array, type_name, bytes } => format!(
            "{} is an array of structs: lanes are one `{type_name}`, {}, apart, so {collision}",
            array_name(array.as_deref()),
            counted(*bytes, "byte")
        ),
        Stride::Lanes(apart) => format!("Lanes are {} apart, so {collision}", distance(apart)),
        Stride::MatrixRows(apart) => format!("Matrix rows are {} apart, so {collision}", distance(apart)),
        Stride::Broadcasts { lanes, distance: apart } => {
            format!(
                "Groups of {lanes} lanes share an address. The addresses are {} apart, so {collision}",
                distance(apart)
            )
        }
        Stride::Rows { group, rows, lanes, pitch } => format!(
            "{} {rows} rows of {lanes} lanes at a pitch of {}, so {collision}",
            if *group == LaneGroup::Warp { "A warp spans" } else { "The lanes that are served together span" },
            counted(*pitch, "byte")
        ),
        Stride::Runs { lanes: 2, distance: apart } => {
            format!("Each even lane and the next are {} apart, so {collision}", distance(apart))
        }
        Stride::Runs { lanes, distance: apart } => {
            format!("Within each group of {lanes} lanes, neighbours are {} apart, so {collision}", distance(apart))
        }
    }
}

/// Writes a distance in bytes, and in rows where that is known: ``128 bytes (1 row of `tile`)``.
fn distance(distance: &Distance) -> String {
    let bytes = counted(distance.bytes, "byte");
    match &distance.rows {
        Some(rows) => format!("{bytes} ({} of {})", counted(rows.count, "row"), array_name(rows.array.as_deref())),
        None => bytes,
    }
}

fn array_name(name: Option<&str>) -> String {
    name.map_or("the array".into(), |name| format!("`{name}`"))
}
