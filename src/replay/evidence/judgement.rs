//! Holds what replay found out about one shared instruction: its requests, and how far they can be trusted.
//!
//! `judge` makes these judgements for a profiled launch, and `static_count` for compiled code.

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
    /// Returns the status of an instruction that replay never came to.
    pub fn unreached(kind: Option<AccessKind>) -> Self {
        if kind == Some(AccessKind::TensorRead) { Self::NotModelled } else { Self::Unverified }
    }

    /// Tells whether causes and fixes may rest on the instruction's replayed addresses.
    pub fn is_trusted(self) -> bool {
        matches!(self, Self::Verified | Self::Bounded | Self::Predicted)
    }
}

/// Why an instruction is unverified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplayGap {
    /// Its addresses or its active lanes depend on this other instruction, which replay does not compute.
    Uncomputed(InstructionId),
    /// Its addresses depend on a value that the whole warp loads, such as a pitch.
    LoadedValue,
    /// No replayed warp came to it.
    NotReached,
    /// Its addresses are known and give other counts, or nothing tells why they are not known.
    Mismatch,
}

/// How many of the launch's requests each replayed request stands for.
#[derive(Clone, Copy, Debug)]
pub(super) struct RequestWeights {
    /// The weight of a sample request in which all lanes make the same choice among the addresses that data can pick
    /// for them. See [`AddressCertainty::PickedAlike`].
    pub alike: f64,
    /// The weight of any other request.
    pub other: f64,
}

impl RequestWeights {
    /// Gives every request the same weight.
    pub fn even(weight: f64) -> Self {
        Self { alike: weight, other: weight }
    }
}

/// What replay found out about one shared instruction.
#[derive(Clone, Debug)]
pub struct AccessJudgement {
    pub status: ReplayStatus,
    /// The reason, if the status is [`ReplayStatus::Unverified`].
    pub gap: ReplayGap,
    /// The mean wavefronts of a request according to replay, if it knows the addresses and has a rule for them.
    pub wavefronts_per_request: Option<f64>,
    /// The distinct requests whose addresses are known. They are confirmed only if the status is a trusted one.
    pub patterns: Vec<RequestPattern>,
    pub(super) weights: RequestWeights,
    /// The unknowns that the addresses depend on. If the addresses are known, it has the unknowns that the lanes and
    /// the path depend on.
    pub(super) taint: Taint,
    /// The unknowns that the global addresses of a cp.async depend on.
    pub(super) source_taint: Taint,
}

/// The judgement of each shared instruction of a launch, under one set of argument values.
pub type AccessJudgements = PerAccess<AccessJudgement>;

impl AccessJudgement {
    /// Returns the judgement of an instruction that replay never came to.
    pub(super) fn unreached(kind: Option<AccessKind>) -> Self {
        Self {
            status: ReplayStatus::unreached(kind),
            gap: ReplayGap::NotReached,
            wavefronts_per_request: None,
            patterns: Vec::new(),
            weights: RequestWeights::even(0.0),
            taint: Taint::NONE,
            source_taint: Taint::NONE,
        }
    }

    pub fn is_verified(&self) -> bool {
        self.status == ReplayStatus::Verified
    }

    /// Returns the requests if causes and fixes may rest on them, and else none.
    pub fn trusted(&self) -> &[RequestPattern] {
        if self.status.is_trusted() { &self.patterns } else { &[] }
    }

    /// Returns how often the whole launch makes one of this instruction's requests.
    pub fn times(&self, pattern: &RequestPattern) -> f64 {
        let weight =
            if pattern.certainty == AddressCertainty::PickedAlike { self.weights.alike } else { self.weights.other };
        pattern.count as f64 * weight
    }

    /// Tells whether a wrong guess of the path could change the excess per request. It could if an unknown affects the
    /// access itself, or if its requests differ in excess so that their mix matters.
    pub fn rests_on_guess(&self) -> bool {
        self.taint != Taint::NONE || self.patterns.iter().any(|pattern| pattern.excess() != self.patterns[0].excess())
    }

    /// Tells whether any of the requests has this certainty.
    pub fn has(&self, certainty: AddressCertainty) -> bool {
        self.patterns.iter().any(|pattern| pattern.certainty == certainty)
    }
}
