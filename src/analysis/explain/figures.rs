//! Works out the verdict and the main figures of a launch from its counts alone, with no replay. It is the first step
//! of `diagnose`, and every later step reads its result.

use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoStaticStr;

use super::interference::Interference;
use super::ledger::Ledger;
use crate::gpu::occupancy;
use crate::profile::{Cost, Launch, Metric, Prediction, known_total};
use crate::replay::kernel::Library;
use crate::sass::{SharedAccess, SharedAccesses, is_debug_build};

/// Whether a launch's bank conflicts are real.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Some instruction takes more wavefronts than its ideal.
    AddressConflicts,
    /// The input lacks the counts that would tell.
    Undetermined,
    /// Every access is at its ideal, yet the hardware counted conflicts.
    CounterOnly,
    /// Every access is at its ideal, and the hardware counted none or was not asked.
    ConflictFree,
    /// No instruction touched shared memory.
    NoSharedMemory,
}

/// A contradiction in a launch's counts, which shows that the measurement is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impossibility {
    /// Shared accesses ran and took no wavefront.
    AccessesWithoutWavefronts,
    /// There is more excess than there are wavefronts.
    ExcessAboveWavefronts,
    /// There are far more conflicts than wavefronts, though each conflict is a wavefront.
    TooManyConflicts,
}

/// The verdict and totals of one launch. A figure that is unknown is `None`.
#[derive(Clone, Debug)]
pub struct LaunchFigures {
    pub verdict: Verdict,
    /// The wavefronts, ideal and excess of the whole launch.
    pub cost: Option<Cost>,
    /// Shared instructions executed, counted by warp.
    pub requests: Option<u64>,
    /// The hardware counter, split by cause.
    pub ledger: Option<Ledger>,
    /// The conflicts that competing L1 traffic causes, as counted and as modelled.
    pub interference: Interference,
    /// The share of stall samples in short scoreboard and MIO throttle.
    pub shared_stalls: Option<f64>,
    /// The most warps that can be resident, as a fraction of the SM's.
    pub occupancy: Option<f64>,
    /// The number of "lost copies": cp.async instructions that ran, and for which ncu gave no wavefronts.
    pub lost_copies: u64,
    /// Whether ncu lost the wavefronts of any cp.async. A page without instructions can show that, but not how many.
    pub has_lost_copies: bool,
    pub impossibility: Option<Impossibility>,
    /// The closed-source library that the kernel belongs to, if any.
    pub library: Option<Library>,
    /// Whether the kernel was compiled with `-G`.
    pub is_debug_build: bool,
}

impl LaunchFigures {
    pub fn new(launch: &Launch, accesses: &SharedAccesses<'_>) -> Self {
        let impossibility = impossibility(launch, accesses);
        let is_invalid = impossibility.is_some() || launch.has_failed;
        let lost_copies = accesses.values().filter(|access| access.lacks_wavefronts() && !is_invalid).count() as u64;
        let has_lost_copies = lost_copies > 0 || (!is_invalid && totals_show_lost_copies(launch));
        // Where copies were lost, the other counts can prove that there is excess, but not that there is none.
        let cost =
            launch.cost().filter(|cost| !is_invalid && launch.has_totals() && (cost.excess > 0 || !has_lost_copies));
        let ledger = Ledger::total(launch, accesses);
        let verdict = match &launch.prediction {
            Some(prediction) => predicted_verdict(prediction, accesses),
            None if is_invalid => Verdict::Undetermined,
            None => measured_verdict(launch, cost, accesses, ledger.as_ref()),
        };
        let has_instructions = !launch.executions.is_empty() && launch.has_totals();
        Self {
            verdict,
            cost,
            requests: if has_instructions { known_total(accesses.values().map(SharedAccess::requests)) } else { None },
            interference: Interference::new(launch, accesses, ledger.as_ref()),
            ledger,
            shared_stalls: launch.metrics.shared_stalls(),
            occupancy: resident_share(launch),
            lost_copies,
            has_lost_copies,
            impossibility,
            library: Library::of(launch),
            is_debug_build: is_debug_build(launch),
        }
    }

    /// The launch's wavefronts above the ideal.
    pub fn excess(&self) -> Option<u64> {
        Some(self.cost?.excess)
    }

    pub fn excess_per_request(&self) -> Option<f64> {
        Some(self.excess()? as f64 / self.requests.filter(|&requests| requests > 0)? as f64)
    }

    /// ncu's hardware counter.
    pub fn hardware_conflicts(&self) -> Option<u64> {
        Some(self.ledger.as_ref()?.counter)
    }

    /// Whether the hardware counter shows masked conflicts: those of wide loads, which the Source page counts as ideal.
    pub fn has_masked_conflicts(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.masked > 0)
    }

    /// Whether the counts alone show that there is excess beyond the Source page's: masked conflicts, or lost copies.
    pub fn shows_unreported_excess(&self) -> bool {
        self.has_masked_conflicts() || self.lost_copies > 0
    }
}

/// Whether a page without instructions shows lost copies. When ncu fails to record the wavefronts of a cp.async.cg, it
/// records no sectors for it either.
fn totals_show_lost_copies(launch: &Launch) -> bool {
    let count = |metric| launch.metrics.count(metric);
    launch.executions.is_empty() && count(Metric::BypassRequests) > Some(0) && count(Metric::BypassSectors) == Some(0)
}

/// The verdict on compiled code. It has no hardware counter, so it is never `CounterOnly`.
fn predicted_verdict(prediction: &Prediction, accesses: &SharedAccesses<'_>) -> Verdict {
    if accesses.values().any(|access| access.cost.excess > 0) {
        Verdict::AddressConflicts
    } else if !prediction.sees_all() {
        Verdict::Undetermined
    } else if accesses.is_empty() {
        Verdict::NoSharedMemory
    } else {
        Verdict::ConflictFree
    }
}

/// The verdict on a profiled launch whose counts are valid.
fn measured_verdict(
    launch: &Launch,
    cost: Option<Cost>,
    accesses: &SharedAccesses<'_>,
    ledger: Option<&Ledger>,
) -> Verdict {
    let has_no_shared_memory = launch.shared_bytes() == Some(0);
    let Some(cost) = cost else {
        let is_idle = launch.metrics.count(Metric::Wavefronts) == Some(0) && launch.shared_bytes().is_none();
        return if is_idle || has_no_shared_memory { Verdict::NoSharedMemory } else { Verdict::Undetermined };
    };
    if cost.excess > 0 {
        Verdict::AddressConflicts
    } else if accesses.is_empty()
        && (cost.wavefronts == Some(0) || !launch.executions.is_empty() || has_no_shared_memory)
    {
        Verdict::NoSharedMemory
    } else if ledger.is_some_and(|ledger| ledger.counter > 0) {
        Verdict::CounterOnly
    } else {
        Verdict::ConflictFree
    }
}

/// Finds a contradiction in the measured counts, if there is one.
fn impossibility(launch: &Launch, accesses: &SharedAccesses<'_>) -> Option<Impossibility> {
    use Metric::{LoadRequests, MatrixRequests, StoreRequests};
    if launch.prediction.is_some() {
        return None;
    }
    let count = |metric| launch.metrics.count(metric);
    let has_any = |metrics: &[Metric]| metrics.iter().any(|&metric| count(metric) > Some(0));
    let has_requests = has_any(&[LoadRequests, StoreRequests, MatrixRequests]);
    // A request whose lanes are all inactive takes no wavefront, so the Source counters decide where the input has
    // them.
    let has_no_wavefronts = match launch.cost() {
        None => {
            count(Metric::Wavefronts) == Some(0)
                || (has_any(&[LoadRequests, MatrixRequests]) && count(Metric::LoadWavefronts) == Some(0))
                || (has_any(&[StoreRequests]) && count(Metric::StoreWavefronts) == Some(0))
                || (has_any(&[MatrixRequests]) && count(Metric::MatrixWavefronts) == Some(0))
        }
        Some(cost) => {
            cost.wavefronts == Some(0) && launch.executions.is_empty() && count(Metric::LoadWavefronts) > Some(0)
        }
    };
    let is_lost =
        |access: &SharedAccess<'_>| access.lacks_wavefronts() && access.kind().is_some_and(|kind| !kind.is_copy());
    if (has_requests && has_no_wavefronts) || accesses.values().any(is_lost) {
        Some(Impossibility::AccessesWithoutWavefronts)
    } else if launch.cost().is_none() && has_conflicts_above_wavefronts(launch) {
        Some(Impossibility::TooManyConflicts)
    } else {
        let (excess, wavefronts) = count(Metric::SourceExcess).zip(count(Metric::SourceWavefronts))?;
        (excess > wavefronts).then_some(Impossibility::ExcessAboveWavefronts)
    }
}

/// Whether a counter of conflicts is more than twice its wavefronts. The margin is for counts from different replay
/// passes.
fn has_conflicts_above_wavefronts(launch: &Launch) -> bool {
    let counters = [
        (Metric::Conflicts, Metric::Wavefronts),
        (Metric::LoadConflicts, Metric::LoadWavefronts),
        (Metric::StoreConflicts, Metric::StoreWavefronts),
    ];
    counters.into_iter().any(|(conflicts, wavefronts)| {
        let counts = launch.metrics.get(conflicts).zip(launch.metrics.get(wavefronts));
        counts.is_some_and(|(conflicts, wavefronts)| conflicts > 2.0 * wavefronts)
    })
}

/// The warps of the blocks that fit on an SM, as a share of the warps that it can hold.
fn resident_share(launch: &Launch) -> Option<f64> {
    let resident_warps = occupancy::blocks_per_sm(launch, 0)? as f64 * launch.block?.warps() as f64;
    Some((resident_warps / launch.metrics.get(Metric::WarpsPerSm)?).min(1.0))
}
