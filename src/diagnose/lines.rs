//! Adds a launch's instructions up by the line that each is charged to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::answer::Line;
use super::cause::{Cause, Evidence};
use super::findings::Code;
use super::words::{counted, percent, ratio};
use crate::correlate::Access;
use crate::fix::Array;
use crate::profile::{AccessKind, Cost, Launch, Location, known_total};
use crate::replay::Replay;

/// The most excess first, then in the order of the source.
pub fn lines(launch: &Launch, accesses: &[Access<'_>], replay: &Replay, arrays: &[Array]) -> Vec<Line> {
    let all_excess = launch.cost().map_or(0, |cost| cost.excess);
    let mut by_place: BTreeMap<Result<&Location, usize>, Vec<usize>> = BTreeMap::new();
    for (position, access) in accesses.iter().enumerate() {
        by_place.entry(access.site.charged().ok_or(position)).or_default().push(position);
    }

    let from_instructions = |(place, members): (Result<&Location, usize>, Vec<usize>)| {
        let own = || members.iter().map(|&n| &accesses[n]);
        let first = &accesses[members[0]];
        let Cause { text, code, picture } = Evidence { members: &members, accesses, replay, arrays }.cause();
        let mut line = bare_line(launch, place.ok(), own().map(|access| access.cost).sum(), all_excess);
        let conflicts_in = |wanted: fn(AccessKind) -> bool| {
            own().any(|access| access.cost.excess > 0 && access.kind().is_some_and(wanted))
        };
        line.codes.extend(code);
        let contends = conflicts_in(AccessKind::is_atomic) && code != Some(Code::StridedAccess);
        line.codes.extend(contends.then_some(Code::AtomicContention));
        line.codes.extend(conflicts_in(AccessKind::is_copy).then_some(Code::CpAsyncExcess));
        if place.is_err() {
            (line.offset, line.text) = (Some(first.offset), first.listing.text(first.offset));
        }
        line.summary = summary(&own().collect::<Vec<_>>(), line.share).unwrap_or(line.summary);
        let requests = known_total(own().map(Access::requests));
        Line { requests, cause: text, picture: picture.map(Arc::new), accesses: members.clone(), ..line }
    };
    let mut lines: Vec<_> = if launch.line_costs.is_empty() || by_place.keys().any(Result::is_ok) {
        by_place.into_iter().map(from_instructions).collect()
    } else {
        launch.line_costs.iter().map(|line| bare_line(launch, Some(&line.location), line.cost, all_excess)).collect()
    };
    lines.sort_by_key(|line| std::cmp::Reverse(line.cost.excess));
    lines
}

fn bare_line(launch: &Launch, place: Option<&Location>, cost: Cost, all_excess: u64) -> Line {
    let share = cost.excess as f64 / all_excess.max(cost.excess).max(1) as f64;
    let multiple = cost.ratio().map_or(String::new(), |multiple| format!(", {}× the ideal", ratio(multiple)));
    Line {
        file: place.map(|place| place.file.clone()),
        line: place.map(|place| place.line),
        offset: None,
        text: place.and_then(|place| launch.sources.line(place)).map(|text| text.trim().to_owned()),
        requests: None,
        cost,
        share,
        time_saved: None,
        summary: format!("{}{multiple}{}.", counted(cost.excess, "excess wavefront"), share_in_words(share)),
        cause: None,
        codes: (cost.excess > 0).then_some(Code::AddressConflict).into_iter().collect(),
        accesses: Vec::new(),
        picture: None,
    }
}

fn share_in_words(share: f64) -> String {
    match share {
        0.0 => String::new(),
        1.0 => ": all of the excess".into(),
        _ => format!(": {} of the excess", percent(share)),
    }
}

/// `4 loads take 32 wavefronts each where 1 would do`, of the instructions with excess if there are any.
fn summary(all: &[&Access<'_>], share: f64) -> Option<String> {
    let accesses: Vec<_> = all.iter().filter(|access| access.cost.excess > 0 || share == 0.0).collect();
    let requests = known_total(accesses.iter().map(|access| access.requests()))?.max(1) as f64;
    let cost: Cost = accesses.iter().map(|access| access.cost).sum();
    let (each, ideal) = (cost.wavefronts? as f64 / requests, cost.ideal? as f64 / requests);

    let mut kinds: BTreeMap<_, u64> = BTreeMap::new();
    accesses.iter().for_each(|access| *kinds.entry(access.kind().map_or("access", AccessKind::noun)).or_default() += 1);
    let subject = kinds.into_iter().map(|(noun, number)| counted(number, noun)).collect::<Vec<_>>().join(" and ");
    let (verb, per) = if accesses.len() == 1 { ("takes", "") } else { ("take", " each") };
    let multiple = ratio(cost.ratio().unwrap_or(1.0));
    let whole =
        all.iter().map(|access| access.cost).sum::<Cost>().ratio().map(ratio).filter(|whole| *whole != multiple);
    let ending = format!(
        "{}.{}",
        share_in_words(share),
        whole.map_or(String::new(), |whole| format!(" With its clean accesses the line is at {whole}×."))
    );
    Some(match cost.excess {
        0 if each == 0.0 => format!("{subject}, not measured."),
        0 => format!("{subject} at the ideal."),
        // Requests in which no lane is active would make the averages look better than any real one.
        _ if ideal < 1.0 => format!("{subject} {verb} {multiple}× the ideal wavefronts{ending}",),
        _ if ideal == 1.0 => {
            format!("{subject} {verb} {} wavefronts{per} where 1 would do{ending}", ratio(each),)
        }
        _ => format!(
            "{subject} {verb} {} wavefronts{per} where {} would do ({multiple}×){ending}",
            ratio(each),
            ratio(ideal),
        ),
    })
}
