//! This words what the hardware's counters suggest when the Source counters, which alone can prove a conflict, were not
//! collected. The headline and the finding `not-measured` use it.

use super::words::{count, counted, counter_part, percent, ratio};
use crate::analysis::explain::CounterAndCode;
use crate::analysis::explain::hint::{CostCeiling, CounterHint, CounterTotals, Leaning};

/// Gives the counters' figures, and which cause they point to.
pub fn hint(hint: &CounterHint) -> String {
    let arbitration = hint
        .arbitration
        .map_or(String::new(), |lost| format!(" Its counter of lost arbitration says {}.", count(lost)));
    let leaning = match hint.leaning {
        Leaning::NoConflicts => "That suggests a sound layout. ",
        Leaning::NoConflictsInPart => "That suggests a sound layout for those accesses alone. ",
        Leaning::NearCertainAddresses => {
            "No request needs more than 4 wavefronts, so address conflicts are near certain. "
        }
        Leaning::Addresses => "That suggests address conflicts. ",
        Leaning::OtherTraffic => "That points to other L1 traffic. ",
        Leaning::Either => "That may be other L1 traffic, or rare address conflicts. ",
        Leaning::Unknown => "",
    };
    format!(
        "The GPU counted {}.{arbitration} {leaning}Only ncu's Source counters can settle it, and this input has none.",
        figures(hint)
    )
}

/// Says how much time a counter's conflicts can cost at most, as a sentence with a leading space.
pub fn cost_ceiling(CostCeiling { share, assumes_small_gpu }: CostCeiling) -> String {
    if share >= 1.0 {
        return if assumes_small_gpu {
            String::new()
        } else {
            " There are enough of them to take most of the time.".into()
        };
    }
    let gpu =
        format!(" on a GPU with at least {} SMs at {} GHz", CostCeiling::ASSUMED_SMS, CostCeiling::ASSUMED_GIGAHERTZ);
    format!(
        " The counted conflicts cost at most {:.0}% of the time{} (estimate).",
        (share * 100.0).ceil(),
        if assumes_small_gpu { &gpu } else { "" }
    )
}

/// Sets ncu's counter beside the part of it that the compiled code predicts.
pub fn counter_and_code(comparison: CounterAndCode) -> String {
    let CounterAndCode { counter, predicted, ceiling } = comparison;
    let measured = format!("ncu's counter measured {}", counted(counter, "conflict"));
    let verdict = match predicted {
        _ if comparison.is_contradictory() => {
            return format!(
                "{measured}, but the code predicts {}. So the binary or the arguments differ from those that were profiled.",
                count(predicted)
            );
        }
        0 if counter == 0 => return format!("{measured}, as the code predicts."),
        0 => "none of them, so they come from other L1 traffic, which no layout changes".to_owned(),
        _ if predicted >= counter => "all of them, so they are real".to_owned(),
        _ => format!(
            "{} of them ({}), so those are real. The rest come from other L1 traffic",
            count(predicted),
            percent(predicted as f64 / counter as f64)
        ),
    };
    format!(
        "{measured}. The code's addresses explain {verdict}.{}",
        ceiling.filter(|_| predicted > 0).map_or(String::new(), cost_ceiling)
    )
}

/// The total, if it was counted, and the parts by kind of access. Beside a total, parts without conflicts are left out.
fn figures(hint: &CounterHint) -> String {
    let mut parts = Vec::new();
    for &(part, totals) in &hint.parts {
        if totals.conflicts != Some(0) || hint.total.is_none() {
            let follows_a_count = !parts.is_empty() || hint.total.is_some();
            parts.push(part_figures(counter_part(part), totals, follows_a_count));
        }
    }
    let Some(total) = hint.total else { return parts.join(", ") };
    let share = match total.share() {
        Some(share) if share > 0.0 => format!(", {} of the shared wavefronts", percent(share)),
        _ => String::new(),
    };
    let parts = if parts.is_empty() { String::new() } else { format!(": {}", parts.join(", ")) };
    format!("{}{share}{parts}", counted(total.conflicts.unwrap_or(0), "conflict"))
}

/// The figures of one kind of access, which `noun` names. After another count, the word "conflicts" is not repeated.
fn part_figures(noun: &str, totals: CounterTotals, follows_a_count: bool) -> String {
    let share =
        totals.share().filter(|&share| share > 0.0).map(|share| format!("{} of their wavefronts", percent(share)));
    let per_request = match (totals.wavefronts_per_request(), totals.conflicts_per_request()) {
        (Some(wavefronts), _) => Some(format!("{} wavefronts a request", ratio(wavefronts))),
        (None, conflicts) => conflicts.map(|conflicts| format!("{} a request", ratio(conflicts))),
    };
    let details: Vec<_> = share.into_iter().chain(per_request).collect();
    let details = if details.is_empty() { String::new() } else { format!(" ({})", details.join(", ")) };
    match totals.conflicts {
        Some(conflicts) if follows_a_count => format!("{} on {noun}{details}", count(conflicts)),
        Some(conflicts) => format!("{} on {noun}{details}", counted(conflicts, "conflict")),
        None => format!("{} of {noun}{details}", counted(totals.wavefronts.unwrap_or(0), "wavefront")),
    }
}
