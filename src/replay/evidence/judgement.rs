//! What replay made of one instruction.

use schemars::JsonSchema;
use serde::Serialize;
use strum::IntoStaticStr;

use crate::profile::{AccessKind, InstructionId, PerAccess};
use crate::replay::interpreter::{AddressCertainty, RequestPattern, Taint};

/// How far replay explains one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schemars(rename = "Status")]
pub enum ReplayStatus {
    /// Its replayed wavefronts per request are within 1% of the measured ones.
    Verified,
    /// Loaded data picks its lanes, or one of each lane's own slots. The counts lie within what its addresses allow.
    Bounded,
    /// There is no measurement, or ncu lost its counts, so the replayed ones stand alone.
    Predicted,
    /// Its addresses come from data that each lane loads.
    DataDependent,
    /// They come from a kernel argument that could not be inferred.
    NeedsArgument,
    /// wgmma, or a cp.async that no known rule fits.
    NotModelled,
    Unverified,
}

impl ReplayStatus {
    /// That of an instruction which replay never came to.
    pub fn unreached(kind: Option<AccessKind>) -> Self {
        if kind == Some(AccessKind::TensorRead) { Self::NotModelled } else { Self::Unverified }
    }

    /// Whether causes and fixes may rest on its replayed addresses.
    pub fn is_trusted(self) -> bool {
        matches!(self, Self::Verified | Self::Bounded | Self::Predicted)
    }
}

/// Why an instruction is unverified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplayGap {
    /// Its addresses or its lanes come from this instruction, which replay does not compute.
    Uncomputed(InstructionId),
    /// They come from a value that the whole warp loads, such as a pitch.
    LoadedValue,
    NotReached,
    /// Its addresses are known and give other counts, or nothing tells why they are not known.
    Mismatch,
}

/// How many measured requests each replayed one stands for.
#[derive(Clone, Copy, Debug)]
pub(super) struct RequestWeights {
    /// One in which all lanes pick the same of their own slots.
    pub alike: f64,
    pub other: f64,
}

impl RequestWeights {
    pub fn even(weight: f64) -> Self {
        Self { alike: weight, other: weight }
    }
}

#[derive(Clone, Debug)]
pub struct AccessJudgement {
    pub status: ReplayStatus,
    pub gap: ReplayGap,
    pub wavefronts_per_request: Option<f64>,
    /// The requests whose addresses are known. Only those of a trusted instruction are confirmed.
    pub patterns: Vec<RequestPattern>,
    pub(super) weights: RequestWeights,
    /// The unknowns that keep it from being verified.
    pub(super) taint: Taint,
    /// Those of the global addresses of a cp.async.
    pub(super) source_taint: Taint,
}

pub type AccessJudgements = PerAccess<AccessJudgement>;

impl AccessJudgement {
    pub fn is_verified(&self) -> bool {
        self.status == ReplayStatus::Verified
    }

    /// The requests, if causes and fixes may rest on them.
    pub fn trusted(&self) -> &[RequestPattern] {
        if self.status.is_trusted() { &self.patterns } else { &[] }
    }

    /// How often the whole launch makes one of its requests.
    pub fn times(&self, pattern: &RequestPattern) -> f64 {
        let weight =
            if pattern.certainty == AddressCertainty::PickedAlike { self.weights.alike } else { self.weights.other };
        pattern.count as f64 * weight
    }

    /// Whether its lanes, or the cost of its requests, may differ from the truth where an unknown decides its path.
    pub fn rests_on_guess(&self) -> bool {
        self.taint != Taint::NONE || self.patterns.iter().any(|pattern| pattern.excess() != self.patterns[0].excess())
    }

    pub fn has(&self, certainty: AddressCertainty) -> bool {
        self.patterns.iter().any(|pattern| pattern.certainty == certainty)
    }
}

/// Takes the later view of whatever is not yet verified, unless that never reached the instruction.
pub fn improve(judgements: &mut AccessJudgements, later: AccessJudgements) {
    for (judgement, later) in judgements.values_mut().zip(later.into_values()) {
        if !judgement.is_verified() && later.gap != ReplayGap::NotReached {
            *judgement = later;
        }
    }
}
