//! The wavefronts of accesses that a person describes, with no report.

mod bindings;
mod comparison;
mod cute;
mod error;
mod own_swizzle;
mod question;
mod remedy;

use serde::Serialize;

pub use self::bindings::{BoundValues, LetBinding, LoopVariable, ValueRange};
pub use self::comparison::ComparedCase;
pub use self::cute::CuteLayout;
use self::cute::SwizzleSpelling;
pub use self::error::PredictError;
pub use self::own_swizzle::SwizzleFlaw;
use self::question::Occurrence;
pub use self::question::{Addresses, Question, WarpIteration};
pub use self::remedy::{Remedies, Remedy};
use super::explain::cause::CopyConflict;
use super::explain::{SavedRequest, copy_conflict};
use crate::cuda::index::NameLookup;
use crate::gpu::banks::{self, LaneRequest, RequestCost};
use crate::gpu::copies;
use crate::gpu::generation::Generation;
use crate::gpu::request::Request;
use crate::profile::{AccessKind, SharedOp};

/// How far to trust the rule behind a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleBasis {
    Measured,
    /// From NVIDIA's programming guide.
    Documented,
    /// cp.async without its source, which can add more.
    LowerBound,
    /// cp.async.ca with its source, whose rule gives 96% of the measured counts.
    Near,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct RequestWavefronts {
    pub wavefronts: u32,
    pub ideal: u32,
}

impl RequestWavefronts {
    pub fn of(service: &RequestCost) -> Self {
        Self { wavefronts: service.wavefronts, ideal: service.ideal }
    }
}

/// The worst request of one access.
#[derive(Clone, Debug)]
pub struct WorstRequest {
    /// The hardware's.
    pub counts: RequestWavefronts,
    /// What the hardware's counter adds.
    pub conflicts: u32,
    /// What ncu's Source page would show, from sm_50 on.
    pub source_page: Option<RequestWavefronts>,
    pub basis: RuleBasis,
    pub index: Option<String>,
    pub moment: Option<WarpIteration>,
    /// Over all warps and loop values.
    pub mean_wavefronts: f64,
    pub picture: SavedRequest,
    /// Whether lanes that share addresses halve its phases.
    pub is_paired: bool,
    /// The most of its lanes that have one address.
    pub on_one_address: u32,
    /// For a cp.async whose source is given, what its excess comes from, unless that is the shared banks.
    pub copy: Option<CopyConflict>,
    /// What cp.async.cg fetches from L2, if its source is given.
    pub sectors: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct QuestionAnswer {
    /// The worst of all accesses.
    pub worst: WorstRequest,
    pub accesses: Vec<WorstRequest>,
    pub element_bytes: u32,
    pub cases: Vec<ComparedCase>,
    pub remedies: Remedies,
    /// Whether the layout's swizzle, which was taken as one of elements, looks like one of TMA's, which are of bytes.
    pub may_swizzle_bytes: bool,
    /// The elements of the widest access, if the layout has no such run of neighbours.
    pub missing_run: Option<u32>,
}

pub fn predict(question: &Question) -> Result<QuestionAnswer, PredictError> {
    let constants = question.scope().constants();
    let requests = question.requests().map_err(|error| match error {
        PredictError::Misaligned { bytes, .. }
            if let Some(better) = remedy::in_place_of_splitting(question, &constants) =>
        {
            PredictError::SwizzleSplits { bytes, better }
        }
        error => error,
    })?;
    let missing_run = check_vectors(question, &constants)?;
    let of_access = |((op, addresses), requests): (&(_, _), &Vec<_>)| worst_request(question, *op, addresses, requests);
    let accesses = question.accesses.iter().zip(&requests).map(of_access).collect::<Result<Vec<_>, _>>()?;
    let badness = |access: &&WorstRequest| (access.counts.wavefronts - access.counts.ideal, access.counts.wavefronts);
    let worst = accesses.iter().rev().max_by_key(badness).ok_or(PredictError::NobodyActive)?.clone();
    // What is wrong with a copy has its own advice.
    let remedies = remedy::remedies(question, &requests, &constants, worst.copy.is_none());
    Ok(QuestionAnswer {
        worst,
        accesses,
        element_bytes: question.element_bytes,
        cases: comparison::cases(question, &requests),
        remedies,
        may_swizzle_bytes: may_swizzle_bytes(question),
        missing_run,
    })
}

/// Refuses a layout whose swizzle splits the widest access. A layout may leave out the mode that holds a vector, so
/// one without such a run only gives the run's length.
fn check_vectors(question: &Question, constants: NameLookup<'_>) -> Result<Option<u32>, PredictError> {
    let Some(layout) = question.layout() else { return Ok(None) };
    let bytes = question.widest_bytes();
    if layout.piece_bytes(question.element_bytes, constants).is_some_and(|piece| piece < bytes.into()) {
        return Err(PredictError::SwizzleSplits {
            bytes,
            better: remedy::in_place_of_splitting(question, constants).flatten(),
        });
    }
    let elements = bytes / question.element_bytes;
    Ok(layout.longest_run(constants).is_some_and(|run| run < elements.into()).then_some(elements))
}

/// CuTe's Python prints a swizzle of the pointer and one of the elements alike.
fn may_swizzle_bytes(question: &Question) -> bool {
    question.layout_swizzle().is_some_and(|swizzle| {
        let is_like_tma = matches!(swizzle.values(&|_| None), Ok([1..=3, 4, 3]));
        swizzle.spelling == SwizzleSpelling::Python && !swizzle.is_on_bytes && is_like_tma && question.element_bytes > 1
    })
}

/// The most active lanes on one address.
fn most_on_one_address(lanes: &LaneRequest) -> u32 {
    let wanting = |address| lanes.active_addresses().filter(|&other| other == address).count() as u32;
    lanes.active_addresses().map(wanting).max().unwrap_or(0)
}

fn worst_request(
    question: &Question,
    op: SharedOp,
    addresses: &Addresses,
    requests: &[Occurrence],
) -> Result<WorstRequest, PredictError> {
    let generation = question.generation;
    let served: Vec<_> = requests.iter().filter_map(|each| Some((question.serve(op, &each.request)?, each))).collect();
    let worst = served.iter().rev().max_by_key(|(service, _)| (service.wavefronts, service.excess()));
    let (service, Occurrence { request, moment }) = worst.ok_or(PredictError::NobodyActive)?;
    let lanes = *request.lanes().ok_or(PredictError::NobodyActive)?;
    let all_wavefronts: f64 = served.iter().map(|(service, _)| f64::from(service.wavefronts)).sum();
    let is_modern = generation == Generation::Modern;
    let (basis, sectors) = match request {
        _ if !is_modern => (RuleBasis::Documented, None),
        Request::Copy { shared, source: Some(source) } if op.kind == AccessKind::BypassCopy => {
            (RuleBasis::Measured, Some(copies::sectors(shared, source)))
        }
        Request::Copy { .. } => (RuleBasis::Near, None),
        _ if op.kind.is_copy() => (RuleBasis::LowerBound, None),
        _ => (RuleBasis::Measured, None),
    };
    let on_one_address = most_on_one_address(&lanes);
    let all = requests.iter().map(|each| (each.request, 1.0));
    Ok(WorstRequest {
        counts: RequestWavefronts::of(service),
        // The counter does not see `.cg`.
        conflicts: if sectors.is_some() { 0 } else { service.conflicts },
        source_page: if is_modern { request.on_source_page(op).as_ref().map(RequestWavefronts::of) } else { None },
        basis,
        copy: if service.excess() > 0 { copy_conflict(op, request, all) } else { None },
        sectors,
        index: addresses.text(),
        is_paired: is_modern && banks::is_paired(op, &lanes) && on_one_address > 1,
        on_one_address,
        moment: moment.clone(),
        mean_wavefronts: all_wavefronts / served.len() as f64,
        picture: SavedRequest { op, request: lanes, generation: Some(generation) },
    })
}
