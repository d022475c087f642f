//! Compares each shared access in a trace with its measured counts, and decides how far it can be trusted.
//!
//! A trace covers only part of a launch. So each access's replayed requests are scaled up to the measured number, and
//! the access is verified if their wavefronts then come within 1% of the measured ones. `gather` makes one
//! [`AccessJudge`] for a launch, and every replay of that launch goes through it.
//!
//! Loaded data may pick each lane's address from a set that no other lane can reach, as in
//! `counts[key & 15][threadIdx.x]`. The trace of such an access is *sampled*: its requests are only examples of what
//! the data could pick. It cannot be verified, but it is *bounded* if the measured wavefronts are no more than the
//! costliest example allows.

use std::ops::RangeInclusive;

use super::judgement::{AccessJudgement, AccessJudgements, ReplayGap, ReplayStatus, RequestWeights};
use crate::gpu::banks;
use crate::profile::{AccessKind, Cost, Launch, PerAccess};
use crate::replay::interpreter::{AccessTrace, AddressCertainty, Replayer, Taint, Trace};
use crate::replay::kernel::Measurement;

/// The relative error up to which a replayed count matches a measured one.
pub const TOLERANCE: f64 = 0.01;

/// What ncu counted at one shared instruction, over the whole launch.
pub struct MeasuredCounts {
    /// The kind of access, if the instruction can be decoded.
    kind: Option<AccessKind>,
    pub cost: Cost,
    /// How often warps executed the instruction, even with no lane active.
    pub requests: f64,
    /// The active lanes of all those requests, if ncu counted them.
    threads: Option<f64>,
}

/// Judges traces of one profiled launch against its measurement.
pub struct AccessJudge<'a> {
    /// The launch, for naming it in the log.
    pub launch: &'a Launch,
    pub replayer: &'a Replayer<'a>,
    /// The counts of every instruction that touched shared memory.
    pub measured: PerAccess<MeasuredCounts>,
}

impl<'a> AccessJudge<'a> {
    pub fn new(launch: &'a Launch, replayer: &'a Replayer<'a>, measurement: Measurement<'_>) -> Self {
        let mut measured = PerAccess::new();
        for (access, cost) in measurement.costs() {
            let instruction = replayer.kernel.listing(access.0.function).at(access.offset());
            let counts = MeasuredCounts {
                kind: instruction.and_then(|instruction| instruction.shared_op()).map(|op| op.kind),
                cost,
                requests: measurement.executed(access.0) as f64,
                threads: measurement.threads(access.0).map(|threads| threads as f64),
            };
            measured.insert(access, counts);
        }
        Self { launch, replayer, measured }
    }

    /// Returns a judgement for each measured access. So all results of one judge have the same keys, and can be zipped.
    pub fn judge(&self, mut trace: Trace) -> AccessJudgements {
        let mut judgements = AccessJudgements::new();
        for (&access, measured) in &self.measured {
            let judgement = match trace.accesses.remove(&access) {
                Some(access_trace) => self.judge_reached(measured, access_trace),
                None => AccessJudgement::unreached(measured.kind),
            };
            judgements.insert(access, judgement);
        }
        judgements
    }

    /// Judges an access that replay came to.
    fn judge_reached(&self, measured: &MeasuredCounts, trace: AccessTrace) -> AccessJudgement {
        let has_addresses = trace.address_taint == Taint::NONE && trace.wavefronts > 0;
        let weight = measured.weight(&trace);
        let status = if trace.op.kind == AccessKind::TensorRead {
            ReplayStatus::NotModelled
        } else if has_addresses {
            measured.status_with_addresses(&trace, weight)
        } else {
            status_without_addresses(trace.address_taint)
        };
        // Replay can give a number of wavefronts only if it has both the addresses and a rule for what they cost.
        let is_priced = has_addresses && status != ReplayStatus::NotModelled;
        AccessJudgement {
            status,
            gap: self.gap(&trace, has_addresses),
            wavefronts_per_request: is_priced.then(|| trace.wavefronts as f64 * weight / measured.requests),
            weights: if status == ReplayStatus::Bounded {
                measured.weights_by_excess(&trace)
            } else {
                RequestWeights::even(weight)
            },
            taint: if has_addresses { trace.lane_taint | trace.path_taint } else { trace.address_taint },
            source_taint: trace.source_taint,
            patterns: trace.patterns,
        }
    }

    /// Returns the reason to give if the access turns out unverified.
    fn gap(&self, trace: &AccessTrace, has_addresses: bool) -> ReplayGap {
        let blamed = if has_addresses { trace.lane_taint } else { trace.address_taint };
        match self.replayer.culprit(blamed) {
            Some(instruction) => ReplayGap::Uncomputed(instruction),
            None if !has_addresses && blamed.intersects(Taint::WARP_DATA) => ReplayGap::LoadedValue,
            None => ReplayGap::Mismatch,
        }
    }
}

/// Returns the status of an access whose addresses are unknown, from what they depend on.
fn status_without_addresses(taint: Taint) -> ReplayStatus {
    if taint.intersects(Taint::LANE_DATA) {
        ReplayStatus::DataDependent
    } else if taint.intersects(Taint::ARGUMENTS) && !taint.intersects(Taint::UNCOMPUTED | Taint::WARP_DATA) {
        ReplayStatus::NeedsArgument
    } else {
        ReplayStatus::Unverified
    }
}

/// Sums over some of an access's replayed requests.
#[derive(Default)]
struct RequestSums {
    requests: f64,
    excess: f64,
}

impl RequestSums {
    fn mean_excess(&self) -> f64 {
        self.excess / self.requests
    }
}

impl MeasuredCounts {
    /// Tells whether ncu failed to measure the access. That happens to a guarded cp.async, which then has no wavefronts.
    fn is_lost(&self) -> bool {
        self.cost.wavefronts == Some(0)
    }

    /// Returns the measured wavefronts of a mean request, or None where the input holds only the excess.
    pub fn wavefronts_per_request(&self) -> Option<f64> {
        Some(self.cost.wavefronts? as f64 / self.requests)
    }

    /// Returns the measured active lanes per request, as a multiple of the replayed ones.
    pub fn lane_ratio(&self, trace: &AccessTrace) -> Option<f64> {
        if trace.threads == 0 {
            return None;
        }
        Some(self.threads? / self.requests / (trace.threads as f64 / trace.requests as f64))
    }

    /// Tells whether replay is known to have had more or fewer active lanes than the GPU.
    fn lanes_differ(&self, trace: &AccessTrace) -> bool {
        self.lane_ratio(trace).is_some_and(|ratio| (ratio - 1.0).abs() > TOLERANCE)
    }

    /// Returns how many measured requests each replayed one stands for.
    fn weight(&self, trace: &AccessTrace) -> f64 {
        // Where an unknown guard was taken as true, the measured threads tell how often it was.
        let active_share = match self.lane_ratio(trace) {
            Some(ratio) if trace.guard_assumed => ratio.min(1.0),
            _ => 1.0,
        };
        self.requests * active_share / trace.requests as f64
    }

    /// Returns weights at which the replayed requests of a bounded access add up to the measured excess.
    ///
    /// A sampled trace has two kinds of request: all lanes make the same choice among their own addresses, or each
    /// picks at random. The first kind gets just the share that gives the measured excess. If no share does, the second
    /// kind is scaled to that excess.
    fn weights_by_excess(&self, trace: &AccessTrace) -> RequestWeights {
        let (mut alike, mut other) = (RequestSums::default(), RequestSums::default());
        for pattern in &trace.patterns {
            let sums = if pattern.certainty == AddressCertainty::PickedAlike { &mut alike } else { &mut other };
            sums.requests += pattern.count as f64;
            sums.excess += pattern.count as f64 * f64::from(pattern.excess());
        }
        let excess = self.cost.excess as f64;
        // This is NaN if either kind is missing, and then fails the test below.
        let alike_share = (excess / self.requests - other.mean_excess()) / (alike.mean_excess() - other.mean_excess());
        if alike_share > 0.0 && alike_share <= 1.0 {
            RequestWeights {
                alike: self.requests * alike_share / alike.requests,
                other: self.requests * (1.0 - alike_share) / other.requests,
            }
        } else if other.excess > 0.0 {
            RequestWeights { alike: 0.0, other: excess / other.excess }
        } else {
            RequestWeights::even(self.requests / (alike.requests + other.requests))
        }
    }

    /// Tells whether these totals for the launch match the measured wavefronts, or else the measured excess.
    fn matches(&self, wavefronts: f64, ideal: f64) -> bool {
        match self.cost.wavefronts {
            Some(measured) => (wavefronts - measured as f64).abs() <= TOLERANCE * measured as f64,
            None => (wavefronts - ideal - self.cost.excess as f64).abs() <= TOLERANCE * wavefronts,
        }
    }

    /// Returns the status of an access whose addresses replay knows. Each replayed request stands for `weight` real ones.
    fn status_with_addresses(&self, trace: &AccessTrace, weight: f64) -> ReplayStatus {
        // The requests of a sampled trace are only examples, so they can neither be verified nor replace lost counts.
        let is_sampled = trace.is_sampled();
        if self.is_lost() {
            let is_complete = trace.source_taint == Taint::NONE && !is_sampled && !self.lanes_differ(trace);
            if is_complete { ReplayStatus::Predicted } else { ReplayStatus::NotModelled }
        } else if !is_sampled && self.matches(trace.wavefronts as f64 * weight, trace.ideal as f64 * weight) {
            ReplayStatus::Verified
        } else if trace.op.kind.is_copy() {
            ReplayStatus::NotModelled
        } else if self.is_explained_by_data(trace) {
            ReplayStatus::Bounded
        } else if self.lanes_differ(trace) && trace.lane_taint.intersects(Taint::ARGUMENTS) {
            ReplayStatus::NeedsArgument
        } else {
            ReplayStatus::Unverified
        }
    }

    /// Tells whether loaded data affects the access, and some data could give the measured wavefronts. Data may pick
    /// each lane's address from a set of its own, the active lanes, or how often each request is made.
    fn is_explained_by_data(&self, trace: &AccessTrace) -> bool {
        let data = Taint::LANE_DATA | Taint::WARP_DATA;
        let most = most_wavefronts(trace);
        (trace.is_sampled() && self.lies_within(0.0..=most))
            || (trace.lane_taint.intersects(data) && self.lies_within(self.fewest_with_any_lanes(trace)..=most))
            || (trace.path_taint.intersects(data) && self.lies_within(fewest_wavefronts(trace)..=most))
    }

    /// Tells whether the measured wavefronts per request lie within a range, give or take the tolerance.
    pub fn lies_within(&self, range: RangeInclusive<f64>) -> bool {
        let widened = range.start() * (1.0 - TOLERANCE)..=range.end() * (1.0 + TOLERANCE);
        self.wavefronts_per_request().is_some_and(|measured| widened.contains(&measured))
    }

    /// Returns the fewest wavefronts per request that could serve the measured number of lanes, whichever they are.
    fn fewest_with_any_lanes(&self, trace: &AccessTrace) -> f64 {
        let Some(threads) = self.threads else { return 0.0 };
        let requests = trace.patterns.iter().filter_map(|pattern| pattern.request.lanes());
        let served_at_once = requests.map(|request| banks::most_lanes_at_once(trace.op, request)).max().unwrap_or(1);
        // In ldmatrix and stmatrix, only some of the active lanes give an address.
        let addressing_share = f64::from(trace.op.lanes) / 32.0;
        threads * addressing_share / self.requests / f64::from(served_at_once)
    }
}

/// Returns the wavefronts of the costliest replayed request.
pub fn most_wavefronts(trace: &AccessTrace) -> f64 {
    trace.patterns.iter().map(|pattern| pattern.wavefronts).max().unwrap_or(0).into()
}

/// Returns the wavefronts of the cheapest replayed request. That is zero if any had no active lane, or is missing from
/// the trace's patterns.
pub fn fewest_wavefronts(trace: &AccessTrace) -> f64 {
    let kept_requests: u64 = trace.patterns.iter().map(|pattern| pattern.count).sum();
    if kept_requests < trace.requests {
        return 0.0;
    }
    trace.patterns.iter().map(|pattern| pattern.wavefronts).min().unwrap_or(0).into()
}
