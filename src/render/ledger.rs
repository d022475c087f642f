//! This words the ledger, which splits ncu's hardware counter into conflicts from addresses and turns lost to other L1
//! traffic. `explain` shows it as a table, and the HTML page as a bar.

use super::words::{self, competing_traffic, count, counted, percent, rough_range};
use crate::analysis::explain::{Expectation, LaunchAnalysis, LaunchFigures, Ledger, Verdict, WhyUnsplit};

/// One part of ncu's counter.
pub struct LedgerEntry {
    pub kind: LedgerEntryKind,
    pub conflicts: u64,
    /// Where those conflicts come from, worded to follow their number.
    pub words: String,
}

/// Whether a part of the counter comes from addresses or from other traffic. The HTML page colours it by this.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LedgerEntryKind {
    Addresses,
    Other,
}

/// Gives the counter's value, and the reason if it cannot be split.
pub fn title(ledger: &Ledger) -> String {
    let scope: Vec<_> = ledger.parts.iter().copied().map(words::counter_part).collect();
    let scope = if scope.is_empty() { String::new() } else { format!(" in {}", scope.join(" and ")) };
    let why = match ledger.obscured_by {
        None => "",
        Some(WhyUnsplit::NotMeasured) => ". This input cannot tell how many come from addresses.",
        Some(WhyUnsplit::Retries) => {
            ". It cannot be split: compare-and-swap loops retry a different number of times in each pass."
        }
        Some(WhyUnsplit::ExcessAboveCounter) => {
            ". It cannot be split: part of the excess is no bank conflict, so the counter does not see it."
        }
    };
    format!("ncu's counter says {}{scope}{why}", counted(ledger.counter, "conflict"))
}

/// The parts that add up to the counter. There are none if it cannot be split.
pub fn entries(analysis: &LaunchAnalysis<'_>, ledger: &Ledger) -> Vec<LedgerEntry> {
    let (Some(addresses), Some(other)) = (ledger.addresses, ledger.other) else { return Vec::new() };
    let from_addresses =
        |conflicts, words: &str| LedgerEntry { kind: LedgerEntryKind::Addresses, conflicts, words: words.to_owned() };
    let mut entries = if ledger.masked > 0 {
        vec![
            from_addresses(addresses, "from the addresses of other accesses"),
            from_addresses(ledger.masked, "from the addresses of wide loads, which the Source page counts as ideal"),
        ]
    } else {
        vec![from_addresses(addresses, "from addresses")]
    };
    let words = match analysis.figures.interference.arbitration.total.estimate() {
        _ if other == 0 && addresses > 0 => "from other L1 traffic, within the noise between ncu's passes".to_owned(),
        Some(expected) => format!("lost arbitration to other L1 traffic; the model expects {}", rough_range(expected)),
        None => "lost arbitration to other L1 traffic".to_owned(),
    };
    entries.push(LedgerEntry { kind: LedgerEntryKind::Other, conflicts: other, words });
    entries
}

/// Says why the counter is lower than the excess, if it is.
pub fn unseen_excess(figures: &LaunchFigures) -> Option<String> {
    let Some(Ledger { unseen_excess: unseen @ 1.., other: Some(_), .. }) = figures.ledger else { return None };
    Some(format!(
        "The counter misses {}, since it does not see all that cp.async, wgmma and compare-and-swap take.",
        counted(unseen, "excess wavefront")
    ))
}

/// Further measurements that bear on the counter and the time, a sentence each. They follow the ledger.
pub fn evidence(figures: &LaunchFigures) -> Vec<String> {
    let arbitration = figures.interference.arbitration;
    let has_excess = figures.verdict == Verdict::AddressConflicts;
    let mut sentences = Vec::from_iter(unseen_excess(figures));
    if figures.verdict == Verdict::CounterOnly
        && let (Some(loads), Some(stores)) =
            (lost_and_expected(arbitration.loads), lost_and_expected(arbitration.stores))
    {
        sentences.push(format!(
            "Loads {loads}; stores {stores}. ncu counts these in other runs of the kernel, so they need not add up to the total."
        ));
    }
    // Beside real conflicts, other traffic is worth naming only if it makes up over a tenth of the counter.
    if has_excess
        && arbitration.total.observed > figures.hardware_conflicts().map(|all| all / 10)
        && let Some(chief) = arbitration.rival
    {
        sentences.push(format!("The main competing traffic is {}.", competing_traffic(chief)));
    }
    if let Some(direct) = arbitration.counter {
        let direct = count(direct);
        sentences.push(format!("The GPU's own arbitration counter, which includes global accesses, says {direct}."));
    }
    if has_excess && let Some(share) = figures.shared_stalls {
        sentences.push(format!(
            "{} of the stall samples are short scoreboard or MIO throttle, the waits for shared memory.",
            percent(share)
        ));
    }
    sentences
}

/// Sets the turns that were lost to other traffic against the model's estimate, if both are known.
fn lost_and_expected(part: Expectation) -> Option<String> {
    Some(format!("lost {}, expected {}", count(part.observed?), rough_range(part.estimate()?)))
}
