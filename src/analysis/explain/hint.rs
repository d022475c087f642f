//! What the hardware's counters suggest by themselves, where the Source counters are missing.

use super::ledger::{CounterPart, Ledger};
use crate::profile::{Launch, Metric, known_total};

/// Other traffic has not come to this share of the shared wavefronts in any kernel that we measured.
const BEYOND_ARBITRATION: f64 = 0.4;
/// Stores lose to every fill, and have lost half of theirs.
const BEYOND_ARBITRATION_OF_STORES: f64 = 0.6;
/// Twice what the widest request needs.
const FAR_BEYOND_IDEAL: f64 = 8.0;

#[derive(Clone, Debug, PartialEq)]
pub struct CounterHint {
    /// None if only parts were counted.
    pub total: Option<CounterTotals>,
    pub parts: Vec<(CounterPart, CounterTotals)>,
    /// The GPU's own count of lost arbitration, which includes global accesses.
    pub arbitration: Option<u64>,
    pub leaning: Leaning,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterTotals {
    pub conflicts: Option<u64>,
    pub wavefronts: Option<u64>,
    pub requests: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaning {
    NoConflicts,
    NearCertainAddresses,
    Addresses,
    OtherTraffic,
    /// There are few enough for other traffic to cause them.
    Either,
    /// There is nothing to set the counts beside.
    Unknown,
}

impl CounterTotals {
    fn of(launch: &Launch, part: CounterPart) -> Self {
        let count = |metric| launch.metrics.count(metric);
        let (wavefronts, requests) = match part {
            CounterPart::Loads => {
                let matrices = count(Metric::MatrixRequests).unwrap_or(0);
                (count(Metric::LoadWavefronts), count(Metric::LoadRequests).map(|plain| plain.saturating_add(matrices)))
            }
            CounterPart::Stores => (count(Metric::StoreWavefronts), count(Metric::StoreRequests)),
            CounterPart::Atomics => (count(Metric::AtomicWavefronts), None),
            CounterPart::Copies => (None, None),
            CounterPart::Matrices => (None, count(Metric::MatrixRequests)),
        };
        Self { conflicts: count(part.conflicts()), wavefronts, requests }
    }

    /// The conflicts' share of the wavefronts.
    pub fn share(self) -> Option<f64> {
        ratio(self.conflicts, self.wavefronts).map(|share| share.min(1.0))
    }

    pub fn wavefronts_per_request(self) -> Option<f64> {
        ratio(self.wavefronts, self.requests)
    }

    pub fn conflicts_per_request(self) -> Option<f64> {
        ratio(self.conflicts, self.requests)
    }

    /// ldmatrix may be missing from the requests, so many wavefronts for each prove nothing without the conflicts.
    fn is_far_beyond_ideal(self) -> bool {
        let per_request = self.wavefronts_per_request().or(self.conflicts_per_request());
        per_request >= Some(FAR_BEYOND_IDEAL) && self.share() > Some(BEYOND_ARBITRATION_OF_STORES)
    }

    fn suggests_addresses(self, most_share: f64) -> bool {
        match self.share() {
            Some(share) => share > most_share,
            None => self.wavefronts_per_request().or(self.conflicts_per_request()) >= Some(FAR_BEYOND_IDEAL),
        }
    }
}

fn ratio(part: Option<u64>, whole: Option<u64>) -> Option<f64> {
    Some(part? as f64 / whole.filter(|&whole| whole > 0)? as f64)
}

impl CounterHint {
    /// None if the input has no such counter.
    pub fn of(launch: &Launch, ledger: Option<&Ledger>) -> Option<Self> {
        let count = |metric| launch.metrics.count(metric);
        let mut counted = CounterPart::collected(launch);
        for part in [CounterPart::Loads, CounterPart::Stores] {
            if !counted.contains(&part) && CounterTotals::of(launch, part).wavefronts_per_request().is_some() {
                counted.push(part);
            }
        }
        let parts: Vec<_> = counted.into_iter().map(|part| (part, CounterTotals::of(launch, part))).collect();
        let wavefronts =
            count(Metric::Wavefronts).or(known_total([Metric::LoadWavefronts, Metric::StoreWavefronts].map(count)));
        let whole = CounterTotals { conflicts: ledger.map(|ledger| ledger.counter), wavefronts, requests: None };
        let arbitration = count(Metric::ArbitrationConflicts);
        let total = count(Metric::Conflicts).map(|_| whole);
        (total.is_some() || !parts.is_empty()).then(|| Self {
            leaning: leaning(whole, &parts, arbitration),
            total,
            parts,
            arbitration,
        })
    }
}

fn leaning(whole: CounterTotals, parts: &[(CounterPart, CounterTotals)], arbitration: Option<u64>) -> Leaning {
    let most_share = |part| if part == CounterPart::Loads { BEYOND_ARBITRATION } else { BEYOND_ARBITRATION_OF_STORES };
    let is_all_stores =
        parts.iter().any(|&(part, tally)| part == CounterPart::Stores && tally.conflicts == whole.conflicts);
    let explained = ratio(arbitration, whole.conflicts);
    if whole.conflicts == Some(0) {
        Leaning::NoConflicts
    } else if parts.iter().any(|(_, tally)| tally.is_far_beyond_ideal()) {
        Leaning::NearCertainAddresses
    } else if explained.is_some_and(|explained| explained < 0.5)
        || parts.iter().any(|&(part, tally)| tally.suggests_addresses(most_share(part)))
        || whole.suggests_addresses(most_share(if is_all_stores { CounterPart::Stores } else { CounterPart::Loads }))
    {
        Leaning::Addresses
    } else if explained >= Some(0.9) {
        Leaning::OtherTraffic
    } else if whole.share().is_some() || parts.iter().any(|(_, tally)| tally.share().is_some()) {
        Leaning::Either
    } else {
        Leaning::Unknown
    }
}
