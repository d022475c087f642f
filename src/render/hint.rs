//! What the hardware's counters suggest by themselves.

use super::words::{count, counted, counter_part, percent, ratio};
use crate::analysis::explain::hint::{CounterHint, CounterTotals, Leaning};

pub fn hint(hint: &CounterHint) -> String {
    let counted_parts = hint.parts.iter().filter(|(_, tally)| tally.conflicts != Some(0) || hint.total.is_none());
    let is_noun_said = |position| position > 0 || hint.total.is_some();
    let parts: Vec<_> = counted_parts
        .enumerate()
        .map(|(at, &(part, tally))| of_part(counter_part(part), tally, is_noun_said(at)))
        .collect();
    let figures = match hint.total {
        Some(total) => {
            let share = total.share().filter(|&share| share > 0.0);
            let share = share.map_or(String::new(), |share| format!(", {} of the shared wavefronts", percent(share)));
            let parts = if parts.is_empty() { String::new() } else { format!(": {}", parts.join(", ")) };
            format!("{}{share}{parts}", counted(total.conflicts.unwrap_or(0), "conflict"))
        }
        None => parts.join(", "),
    };
    let arbitration =
        hint.arbitration.map_or(String::new(), |lost| format!(" Its arbitration counter says {}.", count(lost)));
    let leaning = match hint.leaning {
        Leaning::NoConflicts => {
            "That suggests a sound layout, but the Source counters that would prove it are missing."
        }
        Leaning::NearCertainAddresses => {
            "No request needs more than 4 wavefronts, so address conflicts are near certain. The Source counters that \
             would prove them are missing."
        }
        Leaning::Addresses => "That suggests address conflicts. The Source counters that would tell are missing.",
        Leaning::OtherTraffic => {
            "That points to other L1 traffic, and not to the addresses. The Source counters that would tell are missing."
        }
        Leaning::Either => {
            "That is as few as other L1 traffic alone can cause. The Source counters that would tell are missing."
        }
        Leaning::Unknown => "Without the Source counters, addresses cannot be told from other traffic.",
    };
    format!("The hardware counted {figures}.{arbitration} {leaning}")
}

fn of_part(noun: &str, tally: CounterTotals, is_noun_said: bool) -> String {
    let share =
        tally.share().filter(|&share| share > 0.0).map(|share| format!("{} of their wavefronts", percent(share)));
    let per_request = match (tally.wavefronts_per_request(), tally.conflicts_per_request()) {
        (Some(wavefronts), _) => Some(format!("{} wavefronts a request", ratio(wavefronts))),
        (None, conflicts) => conflicts.map(|conflicts| format!("{} a request", ratio(conflicts))),
    };
    let details: Vec<_> = share.into_iter().chain(per_request).collect();
    let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
    match tally.conflicts {
        Some(conflicts) if is_noun_said => format!("{} on {noun}{details}", count(conflicts)),
        Some(conflicts) => format!("{} on {noun}{details}", counted(conflicts, "conflict")),
        None => format!("{} of {noun}{details}", counted(tally.wavefronts.unwrap_or(0), "wavefront")),
    }
}
