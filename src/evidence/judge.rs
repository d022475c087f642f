//! Judges each replayed instruction against its measured counts.

use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoStaticStr;

use crate::kernel::{Kernel, Measurement};
use crate::profile::{AccessId, AccessKind, Cost, PerAccess};
use crate::replay::{AccessTrace, Origins, Pattern, Trace};

const TOLERANCE: f64 = 0.01;

/// How far replay explains one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    /// Its replayed wavefronts per request are within 1% of the measured ones.
    Verified,
    /// Its addresses, or the lanes that take part, come from loaded data.
    DataDependent,
    /// They come from a kernel argument that could not be inferred.
    NeedsArgument,
    /// wgmma, or a cp.async that no known rule fits.
    NotModelled,
    Unverified,
}

impl Status {
    /// That of an instruction which replay never came to.
    pub fn unreached(kind: Option<AccessKind>) -> Self {
        if kind == Some(AccessKind::TensorRead) { Self::NotModelled } else { Self::Unverified }
    }
}

/// What replay made of one instruction.
#[derive(Clone, Debug)]
pub struct Judgement {
    pub status: Status,
    pub wavefronts_per_request: Option<f64>,
    /// The requests whose addresses are known. Only those of a verified instruction are confirmed.
    pub patterns: Vec<Pattern>,
    /// How many measured requests each replayed one stands for.
    pub weight: f64,
    /// The unknowns that keep it from being verified.
    pub(super) origins: Origins,
    was_reached: bool,
}

impl Judgement {
    pub fn is_verified(&self) -> bool {
        self.status == Status::Verified
    }

    /// The requests, if the measurement confirms them.
    pub fn verified(&self) -> &[Pattern] {
        if self.is_verified() { &self.patterns } else { &[] }
    }
}

/// The counts of one shared instruction.
struct Measured {
    kind: Option<AccessKind>,
    cost: Cost,
    requests: f64,
    threads: Option<f64>,
}

pub struct Judge(PerAccess<Measured>);

impl Judge {
    pub fn new(kernel: &Kernel<'_>, measurement: Measurement<'_>) -> Self {
        let measured = |(access, cost): (AccessId, Cost)| {
            let instruction = kernel.listing(access.0.function).at(access.offset());
            let measured = Measured {
                kind: instruction.and_then(|instruction| instruction.shared_op()).map(|op| op.kind),
                cost,
                requests: measurement.executed(access.0) as f64,
                threads: measurement.threads(access.0).map(|threads| threads as f64),
            };
            (access, measured)
        };
        Self(measurement.costs().map(measured).collect())
    }

    /// One judgement for each instruction that was measured.
    pub fn judge(&self, mut trace: Trace) -> PerAccess<Judgement> {
        let judge = |(&access, measured): (&AccessId, &Measured)| match trace.accesses.remove(&access) {
            Some(trace) => (access, measured.judge(trace)),
            None => (access, measured.unreached()),
        };
        self.0.iter().map(judge).collect()
    }
}

/// Takes the later view of whatever is not yet verified, unless that never reached the instruction.
pub fn improve(judgements: &mut PerAccess<Judgement>, later: PerAccess<Judgement>) {
    for (judgement, later) in judgements.values_mut().zip(later.into_values()) {
        if !judgement.is_verified() && later.was_reached {
            *judgement = later;
        }
    }
}

impl Measured {
    fn unreached(&self) -> Judgement {
        Judgement {
            status: Status::unreached(self.kind),
            wavefronts_per_request: None,
            patterns: Vec::new(),
            weight: 0.0,
            origins: Origins::NONE,
            was_reached: false,
        }
    }

    /// Measured lanes in a request, as a multiple of the replayed ones.
    fn lane_ratio(&self, trace: &AccessTrace) -> Option<f64> {
        if trace.threads == 0 {
            return None;
        }
        Some(self.threads? / self.requests / (trace.threads as f64 / trace.requests as f64))
    }

    fn matches(&self, wavefronts: f64, ideal: f64) -> bool {
        match self.cost.wavefronts {
            Some(measured) => (wavefronts - measured as f64).abs() <= TOLERANCE * measured as f64,
            None => (wavefronts - ideal - self.cost.excess as f64).abs() <= TOLERANCE * wavefronts,
        }
    }

    fn judge(&self, trace: AccessTrace) -> Judgement {
        let lane_ratio = self.lane_ratio(&trace);
        // Where an unknown guard was taken as true, the measured threads tell how often it was.
        let share_active = match lane_ratio {
            Some(ratio) if trace.guard_assumed => ratio.min(1.0),
            _ => 1.0,
        };
        let weight = self.requests * share_active / trace.requests as f64;
        let wavefronts = trace.wavefronts as f64 * weight;
        let has_addresses = trace.address_origins == Origins::NONE && trace.wavefronts > 0;
        let has_other_lanes = lane_ratio.is_some_and(|ratio| (ratio - 1.0).abs() > TOLERANCE);
        let origins = if has_addresses && has_other_lanes { trace.lane_origins } else { trace.address_origins };

        let status = if has_addresses && self.matches(wavefronts, trace.ideal as f64 * weight) {
            Status::Verified
        } else if trace.op.kind == AccessKind::TensorRead || trace.op.kind.is_copy() && has_addresses {
            Status::NotModelled
        } else if origins.include(Origins::DATA) {
            Status::DataDependent
        } else if origins.are_arguments() {
            Status::NeedsArgument
        } else {
            Status::Unverified
        };
        let is_modelled = has_addresses && status != Status::NotModelled;
        Judgement {
            status,
            wavefronts_per_request: is_modelled.then(|| wavefronts / self.requests),
            patterns: trace.patterns,
            weight,
            origins,
            was_reached: true,
        }
    }
}
