//! A line's counts and their cause, in words.

use std::collections::BTreeMap;

use super::words::{count, counted, percent, ratio, rounded_ratio};
use crate::diagnose::cause::{Cause, Conflict, Distance, LaneGroup, Meeting, Stride};
use crate::diagnose::{Line, Tally};
use crate::profile::AccessKind;

/// `4 loads take 32 wavefronts each where 1 would do: all of the excess.`
pub fn summary(line: &Line) -> String {
    line.tally.as_ref().and_then(|tally| of_instructions(line, tally)).unwrap_or_else(|| {
        let multiple = line.cost.ratio().map_or(String::new(), |multiple| format!(", {}× the ideal", ratio(multiple)));
        format!("{}{multiple}{}.", counted(line.cost.excess, "excess wavefront"), share(line.share))
    })
}

fn of_instructions(line: &Line, tally: &Tally) -> Option<String> {
    let requests = tally.requests?.max(1) as f64;
    let (each, ideal) = (tally.cost.wavefronts? as f64 / requests, tally.cost.ideal? as f64 / requests);
    let subject = subject(tally);
    if !line.has_excess() {
        return Some(if each == 0.0 {
            format!("{subject}, not measured.")
        } else {
            format!("{subject} at the ideal.")
        });
    }
    let (verb, per) = if tally.kinds.values().sum::<u64>() == 1 { ("takes", "") } else { ("take", " each") };
    let multiple = tally.cost.ratio().unwrap_or(1.0);
    let cost = if ideal < 1.0 {
        // Requests in which no lane is active would make the averages look better than any real one.
        format!("{}× the ideal wavefronts", ratio(multiple))
    } else if ideal == 1.0 {
        format!("{} wavefronts{per} where 1 would do", ratio(each))
    } else {
        format!("{} wavefronts{per} where {} would do ({}×)", ratio(each), ratio(ideal), ratio(multiple))
    };
    let whole = match line.cost.ratio() {
        Some(whole) if rounded_ratio(whole) != rounded_ratio(multiple) => {
            format!(" With its clean accesses the line is at {}×.", ratio(whole))
        }
        _ => String::new(),
    };
    Some(format!("{subject} {verb} {cost}{}.{whole}", share(line.share)))
}

/// `2 loads and 1 store`
fn subject(tally: &Tally) -> String {
    let mut by_noun: BTreeMap<_, u64> = BTreeMap::new();
    for (kind, number) in &tally.kinds {
        *by_noun.entry(kind.map_or("access", AccessKind::noun)).or_default() += number;
    }
    by_noun.into_iter().map(|(noun, number)| counted(number, noun)).collect::<Vec<_>>().join(" and ")
}

fn share(share: f64) -> String {
    match share {
        0.0 => String::new(),
        1.0 => ": all of the excess".into(),
        _ => format!(": {} of the excess", percent(share)),
    }
}

pub fn of_line(line: &Line) -> Option<String> {
    line.cause.as_deref().map(sentence)
}

pub fn sentence(cause: &Cause) -> String {
    match cause {
        Cause::Replayed { conflict: replayed, with_inferred_arguments } => {
            let basis = if *with_inferred_arguments { "replayed with inferred arguments" } else { "replayed" };
            format!("{} ({basis}, matches the measurement).", conflict(replayed))
        }
        Cause::DataDependent => "Which banks the lanes meet in depends on data that the kernel loads.".into(),
        Cause::NeedsArgument => "The addresses depend on a kernel argument that could not be inferred.".into(),
        Cause::NotReproduced => "Replay did not reproduce the measured counts, so it names no cause.".into(),
        Cause::NotModelled => "No known rule gives this instruction's wavefronts; the counts are as measured.".into(),
    }
}

fn conflict(conflict: &Conflict) -> String {
    match conflict {
        Conflict::ScatteredLanes => {
            "No two lanes meet in a bank: the active lanes are spread over more phases than their bytes need".into()
        }
        Conflict::SameWord { lanes } => format!("{lanes} lanes update one word, and each takes a wavefront of its own"),
        Conflict::Strided { stride, meeting } => strided(stride, *meeting),
        Conflict::Irregular { lanes, bank } => {
            let lanes: Vec<_> = lanes.iter().map(u32::to_string).collect();
            format!("In the worst request, lanes {} each need a wavefront of bank {bank}", lanes.join(", "))
        }
    }
}

fn strided(stride: &Stride, Meeting { ways, all_of, is_wide }: Meeting) -> String {
    let banks = if is_wide { "the same banks" } else { "one bank" };
    let meeting = match all_of {
        Some(LaneGroup::Warp) => format!("all {ways} hit {banks}"),
        Some(LaneGroup::Phase) => format!("all {ways} of a phase hit {banks}"),
        None => format!("they hit {banks} {ways} at a time"),
    };
    match stride {
        Stride::Doubling { least, most } => format!(
            "The stride between lanes doubles from step to step, {} to {}; at worst {meeting}",
            count(*least),
            counted(*most, "byte")
        ),
        Stride::Structs { array, type_name, bytes } => format!(
            "{} is an array of structs: lanes are one `{type_name}`, {}, apart, so {meeting}",
            array_name(array.as_deref()),
            counted(*bytes, "byte")
        ),
        Stride::Lanes(apart) => format!("Lanes are {} apart, so {meeting}", distance(apart)),
        Stride::MatrixRows(apart) => format!("Matrix rows are {} apart, so {meeting}", distance(apart)),
        Stride::Rows { group, rows, lanes, pitch } => format!(
            "{} spans {rows} rows of {lanes} lanes at a pitch of {}, so {meeting}",
            if *group == LaneGroup::Warp { "A warp" } else { "A phase" },
            counted(*pitch, "byte")
        ),
        Stride::Runs { lanes, distance: apart } => {
            format!("In each run of {lanes} lanes, neighbours are {} apart, so {meeting}", distance(apart))
        }
    }
}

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
