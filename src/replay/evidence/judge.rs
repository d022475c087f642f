//! Judges each replayed instruction against its measured counts.

use std::ops::RangeInclusive;

use super::judgement::{AccessJudgement, AccessJudgements, ReplayGap, ReplayStatus, RequestWeights};
use crate::gpu::banks;
use crate::profile::{AccessId, AccessKind, Cost, PerAccess};
use crate::replay::interpreter::{AccessTrace, AddressCertainty, Replayer, Taint, Trace};
use crate::replay::kernel::Measurement;

pub const TOLERANCE: f64 = 0.01;

/// The counts of one shared instruction.
pub struct MeasuredCounts {
    kind: Option<AccessKind>,
    pub cost: Cost,
    pub requests: f64,
    threads: Option<f64>,
}

pub struct AccessJudge<'a> {
    pub replayer: &'a Replayer<'a>,
    pub measured: PerAccess<MeasuredCounts>,
}

impl<'a> AccessJudge<'a> {
    pub fn new(replayer: &'a Replayer<'a>, measurement: Measurement<'_>) -> Self {
        let measured = |(access, cost): (AccessId, Cost)| {
            let instruction = replayer.kernel.listing(access.0.function).at(access.offset());
            let measured = MeasuredCounts {
                kind: instruction.and_then(|instruction| instruction.shared_op()).map(|op| op.kind),
                cost,
                requests: measurement.executed(access.0) as f64,
                threads: measurement.threads(access.0).map(|threads| threads as f64),
            };
            (access, measured)
        };
        Self { replayer, measured: measurement.costs().map(measured).collect() }
    }

    /// One judgement for each instruction that was measured.
    pub fn judge(&self, mut trace: Trace) -> AccessJudgements {
        let judge = |(&access, measured): (&AccessId, &MeasuredCounts)| match trace.accesses.remove(&access) {
            Some(trace) => (access, self.reached(measured, trace)),
            None => (access, measured.unreached()),
        };
        self.measured.iter().map(judge).collect()
    }

    fn reached(&self, measured: &MeasuredCounts, trace: AccessTrace) -> AccessJudgement {
        let has_addresses = trace.address_taint == Taint::NONE && trace.wavefronts > 0;
        let taint = if has_addresses { trace.lane_taint | trace.path_taint } else { trace.address_taint };
        let weight = measured.weight(&trace);
        let status = if trace.op.kind == AccessKind::TensorRead {
            ReplayStatus::NotModelled
        } else if has_addresses {
            measured.status_of_known(&trace, weight)
        } else if taint.include(Taint::LANE_DATA) {
            ReplayStatus::DataDependent
        } else if taint.include(Taint::ARGUMENTS) && !taint.include(Taint::UNCOMPUTED | Taint::WARP_DATA) {
            ReplayStatus::NeedsArgument
        } else {
            ReplayStatus::Unverified
        };
        let blamed = if has_addresses { trace.lane_taint } else { taint };
        let gap = match self.replayer.culprit(blamed) {
            Some(instruction) => ReplayGap::Uncomputed(instruction),
            None if !has_addresses && blamed.include(Taint::WARP_DATA) => ReplayGap::LoadedValue,
            None => ReplayGap::Mismatch,
        };
        let is_modelled = has_addresses && status != ReplayStatus::NotModelled;
        AccessJudgement {
            status,
            gap,
            wavefronts_per_request: is_modelled.then(|| trace.wavefronts as f64 * weight / measured.requests),
            weights: if status == ReplayStatus::Bounded {
                measured.weights_by_cost(&trace)
            } else {
                RequestWeights::even(weight)
            },
            taint,
            source_taint: trace.source_taint,
            patterns: trace.patterns,
        }
    }
}

impl MeasuredCounts {
    fn unreached(&self) -> AccessJudgement {
        AccessJudgement {
            status: ReplayStatus::unreached(self.kind),
            gap: ReplayGap::NotReached,
            wavefronts_per_request: None,
            patterns: Vec::new(),
            weights: RequestWeights::even(0.0),
            taint: Taint::NONE,
            source_taint: Taint::NONE,
        }
    }

    /// ncu can fail to measure a cp.async, and then gives it no wavefronts.
    pub fn is_lost(&self) -> bool {
        self.cost.wavefronts == Some(0)
    }

    pub fn wavefronts_per_request(&self) -> Option<f64> {
        Some(self.cost.wavefronts? as f64 / self.requests)
    }

    /// Measured lanes in a request, as a multiple of the replayed ones.
    pub fn lane_ratio(&self, trace: &AccessTrace) -> Option<f64> {
        if trace.threads == 0 {
            return None;
        }
        Some(self.threads? / self.requests / (trace.threads as f64 / trace.requests as f64))
    }

    fn has_other_lanes(&self, trace: &AccessTrace) -> bool {
        self.lane_ratio(trace).is_some_and(|ratio| (ratio - 1.0).abs() > TOLERANCE)
    }

    fn weight(&self, trace: &AccessTrace) -> f64 {
        // Where an unknown guard was taken as true, the measured threads tell how often it was.
        let share_active = match self.lane_ratio(trace) {
            Some(ratio) if trace.guard_assumed => ratio.min(1.0),
            _ => 1.0,
        };
        self.requests * share_active / trace.requests as f64
    }

    /// Those at which the replayed requests have the measured excess. Data is taken to pick at random, and alike in
    /// all lanes only as often as the excess calls for.
    fn weights_by_cost(&self, trace: &AccessTrace) -> RequestWeights {
        let count_and_excess = |is_alike: bool| {
            let patterns = trace
                .patterns
                .iter()
                .filter(|pattern| (pattern.certainty == AddressCertainty::PickedAlike) == is_alike);
            patterns.fold((0.0, 0.0), |(count, excess), pattern| {
                (count + pattern.count as f64, excess + pattern.count as f64 * f64::from(pattern.excess()))
            })
        };
        let ((alike, alike_excess), (apart, apart_excess)) = (count_and_excess(true), count_and_excess(false));
        let excess = self.cost.excess as f64;
        let share_alike =
            (excess / self.requests - apart_excess / apart) / (alike_excess / alike - apart_excess / apart);
        if share_alike > 0.0 && share_alike <= 1.0 {
            RequestWeights {
                alike: self.requests * share_alike / alike,
                other: self.requests * (1.0 - share_alike) / apart,
            }
        } else if apart_excess > 0.0 {
            RequestWeights { alike: 0.0, other: excess / apart_excess }
        } else {
            RequestWeights::even(self.requests / (alike + apart))
        }
    }

    fn matches(&self, wavefronts: f64, ideal: f64) -> bool {
        match self.cost.wavefronts {
            Some(measured) => (wavefronts - measured as f64).abs() <= TOLERANCE * measured as f64,
            None => (wavefronts - ideal - self.cost.excess as f64).abs() <= TOLERANCE * wavefronts,
        }
    }

    /// Of an instruction whose addresses replay knows.
    fn status_of_known(&self, trace: &AccessTrace, weight: f64) -> ReplayStatus {
        let is_sampled = trace.is_sampled();
        let data = Taint::LANE_DATA | Taint::WARP_DATA;
        if self.is_lost() {
            let is_whole = trace.source_taint == Taint::NONE && !is_sampled && !self.has_other_lanes(trace);
            if is_whole { ReplayStatus::Predicted } else { ReplayStatus::NotModelled }
        } else if !is_sampled && self.matches(trace.wavefronts as f64 * weight, trace.ideal as f64 * weight) {
            ReplayStatus::Verified
        } else if trace.op.kind.is_copy() {
            ReplayStatus::NotModelled
        } else if is_sampled && self.lies_within(0.0..=most_wavefronts(trace))
            || trace.lane_taint.include(data)
                && self.lies_within(self.fewest_with_any_lanes(trace)..=most_wavefronts(trace))
            || trace.path_taint.include(data) && self.lies_within(fewest_wavefronts(trace)..=most_wavefronts(trace))
        {
            ReplayStatus::Bounded
        } else if self.has_other_lanes(trace) && trace.lane_taint.include(Taint::ARGUMENTS) {
            ReplayStatus::NeedsArgument
        } else {
            ReplayStatus::Unverified
        }
    }

    /// Whether the wavefronts per request do.
    pub fn lies_within(&self, range: RangeInclusive<f64>) -> bool {
        let widened = range.start() * (1.0 - TOLERANCE)..=range.end() * (1.0 + TOLERANCE);
        self.wavefronts_per_request().is_some_and(|measured| widened.contains(&measured))
    }

    /// The wavefronts per request that the measured number of lanes needs, whichever they are.
    fn fewest_with_any_lanes(&self, trace: &AccessTrace) -> f64 {
        let requests = trace.patterns.iter().filter_map(|pattern| pattern.request.lanes());
        let served_at_once = requests.map(|request| banks::most_lanes_at_once(trace.op, request)).max().unwrap_or(1);
        let addressing = f64::from(trace.op.lanes) / 32.0;
        self.threads.map_or(0.0, |threads| threads * addressing / self.requests / f64::from(served_at_once))
    }
}

/// Of one replayed request.
pub fn most_wavefronts(trace: &AccessTrace) -> f64 {
    trace.patterns.iter().map(|pattern| pattern.wavefronts).max().unwrap_or(0).into()
}

/// Of one replayed request; one with no active lane takes none.
pub fn fewest_wavefronts(trace: &AccessTrace) -> f64 {
    let with_lanes: u64 = trace.patterns.iter().map(|pattern| pattern.count).sum();
    if with_lanes < trace.requests {
        return 0.0;
    }
    trace.patterns.iter().map(|pattern| pattern.wavefronts).min().unwrap_or(0).into()
}
