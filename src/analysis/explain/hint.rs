//! Guesses from the hardware counters alone whether conflicts come from the addresses. It is for inputs without the
//! Source counters, which get no verdict; the finding `not-measured` passes the guess on as a hint.

use super::ledger::{CounterPart, Ledger};
use crate::profile::{Launch, Metric, known_total};

/// Conflicts above this share of the shared wavefronts point to the addresses. Those from competing traffic (lost
/// arbitration) have not reached it in any kernel that we measured.
const BEYOND_ARBITRATION: f64 = 0.4;
/// The same limit as [`BEYOND_ARBITRATION`], for stores. It is higher, since a store has to wait for every cache fill.
const BEYOND_ARBITRATION_OF_STORES: f64 = 0.6;
/// The share of the conflicts from which one cause, or one kind of access, is taken to have them all.
const NEARLY_ALL: f64 = 0.9;
/// This many wavefronts per request are twice the 4 that the widest request, of 16 bytes a lane, needs.
const FAR_BEYOND_IDEAL: f64 = 8.0;

/// The hardware counters of a launch, and the cause that they suggest.
#[derive(Clone, Debug, PartialEq)]
pub struct CounterHint {
    /// The counts of all shared accesses. None if only parts were counted.
    pub total: Option<CounterTotals>,
    /// The counts of each kind of access, such as loads, that the input has counters for.
    pub parts: Vec<(CounterPart, CounterTotals)>,
    /// The GPU's own count of lost arbitration, which includes global accesses.
    pub arbitration: Option<u64>,
    pub leaning: Leaning,
    pub ceiling: Option<CostCeiling>,
}

/// The most that a counter's conflicts can cost, if all are real and nothing hides them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CostCeiling {
    /// A share of the launch's time, which may be above 1.
    pub share: f64,
    /// Whether the input lacks the GPU's SMs or its clock, so that those of a small GPU were assumed.
    pub assumes_small_gpu: bool,
}

impl CostCeiling {
    /// The SMs of the small GPU that is assumed where the input does not give them.
    pub const ASSUMED_SMS: u64 = 16;
    /// The clock of that GPU.
    pub const ASSUMED_GIGAHERTZ: f64 = 1.0;
    /// No wavefront has been seen to delay its SM by more cycles than this, on any GPU.
    const MOST_CYCLES_PER_CONFLICT: f64 = 3.0;

    /// There is none if the launch has no time, or there are no `conflicts`.
    pub(super) fn of(launch: &Launch, conflicts: u64) -> Option<Self> {
        let metrics = &launch.metrics;
        let sms = metrics.count(Metric::Sms);
        let measured_cycles = match (metrics.elapsed_cycles(), sms) {
            (Some(of_all_sms), Some(sms)) => Some(of_all_sms / sms as f64),
            _ => metrics.get(Metric::ElapsedCycles),
        };
        let cycles = measured_cycles.or(metrics.get(Metric::Duration).map(|ns| ns * Self::ASSUMED_GIGAHERTZ))?;
        let working_sms = sms.unwrap_or(Self::ASSUMED_SMS).min(launch.grid.map_or(u64::MAX, |grid| grid.count()));
        let share = Self::MOST_CYCLES_PER_CONFLICT * conflicts as f64 / (cycles * working_sms as f64);
        let assumes_small_gpu = sms.is_none() || measured_cycles.is_none();
        (conflicts > 0 && share.is_finite()).then_some(Self { share, assumes_small_gpu })
    }
}

/// The hardware's counts for one part of the shared accesses, or for all. A count that the input lacks is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterTotals {
    pub conflicts: Option<u64>,
    pub wavefronts: Option<u64>,
    pub requests: Option<u64>,
}

/// The cause of the conflicts that the counters suggest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaning {
    /// The counter is 0, in all or for both loads and stores.
    NoConflicts,
    /// The counters that the input has are 0, but they leave out loads or stores.
    NoConflictsInPart,
    /// Some part takes far more wavefronts than any request needs, and most of them are conflicts.
    NearCertainAddresses,
    /// There are more conflicts than competing traffic is likely to cause.
    Addresses,
    /// The GPU's count of lost arbitration explains nearly all of the conflicts.
    OtherTraffic,
    /// There are few enough conflicts for competing traffic to cause them, but the addresses may too.
    Either,
    /// The input has no wavefronts to compare the conflicts with.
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
            CounterPart::Matrices => (count(Metric::MatrixWavefronts), count(Metric::MatrixRequests)),
        };
        Self { conflicts: count(part.conflicts()), wavefronts, requests }
    }

    /// The conflicts' share of the wavefronts.
    pub fn share(self) -> Option<f64> {
        ratio(self.conflicts, self.wavefronts).map(|share| share.min(1.0))
    }

    /// The wavefronts as a multiple of those that were no conflicts, if there were conflicts.
    pub fn multiple(self) -> Option<f64> {
        let conflicts = self.conflicts.filter(|&conflicts| conflicts > 0)?;
        ratio(self.wavefronts, self.wavefronts?.checked_sub(conflicts))
    }

    pub fn wavefronts_per_request(self) -> Option<f64> {
        ratio(self.wavefronts, self.requests)
    }

    pub fn conflicts_per_request(self) -> Option<f64> {
        ratio(self.conflicts, self.requests)
    }

    /// Whether both the wavefronts per request and the conflicts' share are very high. The first alone proves nothing,
    /// since ldmatrix may be missing from the requests.
    fn is_far_beyond_ideal(self) -> bool {
        let per_request = self.wavefronts_per_request().or(self.conflicts_per_request());
        per_request >= Some(FAR_BEYOND_IDEAL) && self.share() > Some(BEYOND_ARBITRATION_OF_STORES)
    }

    /// Whether the conflicts' share is above `arbitration_limit`, or without a share, the requests take far too many
    /// wavefronts.
    fn suggests_addresses(self, arbitration_limit: f64) -> bool {
        match self.share() {
            Some(share) => share > arbitration_limit,
            None => self.wavefronts_per_request().or(self.conflicts_per_request()) >= Some(FAR_BEYOND_IDEAL),
        }
    }
}

fn ratio(part: Option<u64>, whole: Option<u64>) -> Option<f64> {
    Some(part? as f64 / whole.filter(|&whole| whole > 0)? as f64)
}

impl CounterHint {
    /// Reads the hint from a launch's counters. None if the input has none of them.
    pub fn of(launch: &Launch, ledger: Option<&Ledger>) -> Option<Self> {
        let count = |metric| launch.metrics.count(metric);
        let mut counted = CounterPart::collected(launch);
        for part in [CounterPart::Loads, CounterPart::Stores] {
            if !counted.contains(&part) && CounterTotals::of(launch, part).wavefronts_per_request().is_some() {
                counted.push(part);
            }
        }
        let parts: Vec<_> = counted.into_iter().map(|part| (part, CounterTotals::of(launch, part))).collect();
        let conflicts = ledger.map(|ledger| ledger.counter);
        let wavefronts = count(Metric::Wavefronts).or(wavefronts_of_loads_and_stores(launch, conflicts));
        let whole = CounterTotals { conflicts, wavefronts, requests: None };
        let arbitration = count(Metric::ArbitrationConflicts);
        let total = count(Metric::Conflicts).is_some().then_some(whole);
        if total.is_none() && parts.is_empty() {
            return None;
        }
        let ceiling = conflicts.and_then(|conflicts| CostCeiling::of(launch, conflicts));
        Some(Self { leaning: leaning(whole, total.is_some(), &parts, arbitration), total, parts, arbitration, ceiling })
    }
}

/// The wavefronts of loads and stores, if these have nearly all of the `conflicts` or nothing tells otherwise. The
/// conflicts of cp.async and atomics would look like far too many beside them.
fn wavefronts_of_loads_and_stores(launch: &Launch, conflicts: Option<u64>) -> Option<u64> {
    let sum = |metrics: [Metric; 2]| known_total(metrics.map(|metric| launch.metrics.count(metric)));
    let share = ratio(sum([Metric::LoadConflicts, Metric::StoreConflicts]), conflicts);
    if share.is_some_and(|share| share < NEARLY_ALL) {
        None
    } else {
        sum([Metric::LoadWavefronts, Metric::StoreWavefronts])
    }
}

/// Picks the likely cause from the counts of all accesses (`whole`) and of each part. Unless it `has_total`, the former
/// is the sum of the latter. If the GPU's own count of lost `arbitration` is under half of the conflicts, most must
/// come from the addresses. From nine tenths on, it is taken to explain them all.
fn leaning(
    whole: CounterTotals,
    has_total: bool,
    parts: &[(CounterPart, CounterTotals)],
    arbitration: Option<u64>,
) -> Leaning {
    let arbitration_limit =
        |part| if part == CounterPart::Loads { BEYOND_ARBITRATION } else { BEYOND_ARBITRATION_OF_STORES };
    let is_all_stores =
        parts.iter().any(|&(part, totals)| part == CounterPart::Stores && totals.conflicts == whole.conflicts);
    let whole_limit = arbitration_limit(if is_all_stores { CounterPart::Stores } else { CounterPart::Loads });
    let arbitration_share = ratio(arbitration, whole.conflicts);
    let is_counted = |wanted| parts.iter().any(|&(part, totals)| part == wanted && totals.conflicts.is_some());
    if whole.conflicts == Some(0) {
        let is_complete = has_total || (is_counted(CounterPart::Loads) && is_counted(CounterPart::Stores));
        if is_complete { Leaning::NoConflicts } else { Leaning::NoConflictsInPart }
    } else if parts.iter().any(|(_, totals)| totals.is_far_beyond_ideal()) {
        Leaning::NearCertainAddresses
    } else if arbitration_share.is_some_and(|share| share < 0.5)
        || parts.iter().any(|&(part, totals)| totals.suggests_addresses(arbitration_limit(part)))
        || whole.suggests_addresses(whole_limit)
    {
        Leaning::Addresses
    } else if arbitration_share >= Some(NEARLY_ALL) {
        Leaning::OtherTraffic
    } else if whole.share().is_some() || parts.iter().any(|(_, totals)| totals.share().is_some()) {
        Leaning::Either
    } else {
        Leaning::Unknown
    }
}
