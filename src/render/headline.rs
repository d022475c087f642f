//! This words a launch's verdict: as a short label for tables, and as the headline that opens its section in `explain`,
//! `heatmap`, the pictures and the HTML page.

use super::document::Tone;
use super::hint::cost_ceiling;
use super::savings::time_at_stake;
use super::words::{counted, counter_part, ratio};
use crate::analysis::explain::hint::{CounterHint, Leaning};
use crate::analysis::explain::{FindingCode, LaunchAnalysis, Verdict};

/// The name of a verdict, in lower case.
pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::AddressConflicts => "address conflicts",
        Verdict::Undetermined => "undetermined",
        Verdict::CounterOnly => "counter only",
        Verdict::ConflictFree => "conflict-free",
        Verdict::NoSharedMemory => "no shared memory",
    }
}

/// A launch's verdict for a table, marked if it is predicted. A sure fault takes the verdict's place, and so does
/// what is likely where there is only the hardware counter.
pub fn label(analysis: &LaunchAnalysis<'_>) -> String {
    if let Some(likely) = analysis.counter_hint().and_then(|hint| likely_verdict(hint.leaning)) {
        return format!("likely {}", verdict(likely));
    }
    let verdict = match analysis.sure_fault() {
        Some(FindingCode::Misaligned) => "misaligned",
        Some(_) => "out of bounds",
        None if analysis.is_harmless() => "harmless excess",
        None => verdict(analysis.verdict()),
    };
    if analysis.sure_fault().is_some() || analysis.is_predicted() && analysis.verdict() != Verdict::Undetermined {
        format!("{verdict} (predicted)")
    } else {
        verdict.into()
    }
}

/// The colour of a launch's label and headline.
pub fn tone(analysis: &LaunchAnalysis<'_>) -> Tone {
    if analysis.is_harmless() { Tone::Good } else { Tone::from(analysis.verdict()) }
}

fn likely_verdict(leaning: Leaning) -> Option<Verdict> {
    match leaning {
        Leaning::NearCertainAddresses | Leaning::Addresses => Some(Verdict::AddressConflicts),
        Leaning::OtherTraffic => Some(Verdict::CounterOnly),
        Leaning::NoConflicts => Some(Verdict::ConflictFree),
        Leaning::NoConflictsInPart | Leaning::Either | Leaning::Unknown => None,
    }
}

/// The verdict as the highlighted start of a paragraph, and the sentence that follows it.
pub fn headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    if analysis.is_harmless() {
        let lead = if analysis.is_predicted() { "Harmless excess, predicted:" } else { "Harmless excess:" };
        (lead, "only cp.async has any, and it fetches no byte twice, so there is nothing to fix.".into())
    } else if analysis.is_predicted() {
        predicted_headline(analysis)
    } else {
        measured_headline(analysis)
    }
}

fn predicted_headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    match analysis.verdict() {
        Verdict::AddressConflicts => {
            let total = match analysis.figures.excess() {
                Some(excess) => format!("The grid takes {}. ", counted(excess, "excess wavefront")),
                None => String::new(),
            };
            let cost = if analysis.counter_and_code.is_some() { "" } else { "What they cost in time needs a profile." };
            ("Address conflicts, predicted.", format!("{total}{cost}").trim_end().to_owned())
        }
        Verdict::Undetermined => {
            ("Undetermined:", "the code alone cannot tell whether all addresses are free of conflicts.".into())
        }
        Verdict::NoSharedMemory => ("No shared memory:", "no instruction is predicted to touch it.".into()),
        _ if analysis.has_masked_conflicts() => {
            ("No excess, predicted:", "but the Source page's ideal hides conflicts of wide loads.".into())
        }
        _ => ("Conflict-free, predicted:", "every shared access is at its ideal.".into()),
    }
}

fn measured_headline(analysis: &LaunchAnalysis<'_>) -> (&'static str, String) {
    match analysis.verdict() {
        Verdict::AddressConflicts => ("Address conflicts.", time_at_stake(analysis)),
        Verdict::Undetermined if analysis.launch.has_failed => ("Undetermined:", "ncu measured nothing.".into()),
        Verdict::Undetermined if analysis.figures.impossibility.is_some() => {
            ("Undetermined:", "ncu's counts cannot be right.".into())
        }
        Verdict::Undetermined if analysis.figures.has_lost_copies => {
            ("Undetermined:", "ncu lost the counts of a cp.async. What it did count has no excess.".into())
        }
        Verdict::Undetermined if let Some(hint) = analysis.counter_hint() => counter_headline(hint),
        Verdict::Undetermined => ("Undetermined:", "this input cannot tell whether the addresses conflict.".into()),
        Verdict::CounterOnly if analysis.has_masked_conflicts() => {
            ("Counter only:", "the Source page shows no excess, but its ideal hides conflicts of wide loads.".into())
        }
        Verdict::CounterOnly => (
            "Counter only:",
            "the layout is fine, and there is nothing to fix. Every shared access is at its ideal.".into(),
        ),
        Verdict::ConflictFree if analysis.figures.ledger.is_none() => {
            ("Conflict-free:", "every shared access is at its ideal. ncu's counter was not collected.".into())
        }
        Verdict::ConflictFree => {
            ("Conflict-free:", "every shared access is at its ideal, and ncu's counter is 0.".into())
        }
        Verdict::NoSharedMemory => ("No shared memory:", "no instruction touched it.".into()),
    }
}

/// The headline of a launch that has the hardware counter, and not the Source counters that give a verdict.
fn counter_headline(hint: &CounterHint) -> (&'static str, String) {
    let (lead, reason) = match hint.leaning {
        Leaning::NearCertainAddresses | Leaning::Addresses => ("Likely address conflicts:", why_addresses(hint)),
        Leaning::OtherTraffic => {
            ("Likely counter only:", "other L1 traffic accounts for nearly all of ncu's counter.".into())
        }
        Leaning::NoConflicts => ("Likely conflict-free:", "ncu's counter is 0.".into()),
        Leaning::NoConflictsInPart => ("Undetermined:", "ncu's counter is 0, but covers only some accesses.".into()),
        Leaning::Either => ("Undetermined:", "other L1 traffic alone could cause so few conflicts.".into()),
        Leaning::Unknown => {
            ("Undetermined:", "ncu's counter mixes real conflicts with waits for other L1 traffic.".into())
        }
    };
    (lead, reason + &hint.ceiling.map_or(String::new(), cost_ceiling))
}

/// Says by how much conflicts multiply the wavefronts, for the kind of access where that is most.
fn why_addresses(hint: &CounterHint) -> String {
    let parts = hint.parts.iter().map(|&(part, totals)| (counter_part(part), totals));
    let all = parts.chain(hint.total.map(|total| ("shared accesses", total)));
    let multiples = all.filter_map(|(noun, totals)| Some((noun, totals.multiple()?)));
    // A smaller multiple is no reason by itself. The count of lost arbitration is, then.
    match multiples.filter(|&(_, multiple)| multiple >= 1.5).max_by(|(_, a), (_, b)| a.total_cmp(b)) {
        Some((noun, multiple)) => format!(
            "{noun} took {} times the wavefronts that they need. Other L1 traffic does not cause so many.",
            ratio(multiple)
        ),
        None => "ncu counted more conflicts than other L1 traffic causes.".into(),
    }
}
