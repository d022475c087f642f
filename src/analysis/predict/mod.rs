//! Answers `smemlens predict`: the wavefronts of accesses that the user describes, with no report and no compiled code.
//!
//! `cli` builds a [`Question`] from the flags. `question` evaluates its indexes for each thread and loop iteration,
//! which gives the warps' requests. This file finds the worst request of each access by the rules in `gpu`,
//! `comparison` makes a table of the values that the user listed, and `remedy` searches for a padding or swizzle.
//! `render::predict` words the resulting [`QuestionAnswer`].
//!
//! Throughout this folder, `constants` looks up the names that have one value for all threads and iterations. "Listed
//! addresses" are given lane by lane, in place of an index. "Listed values" are those of a `--let` with a list, which
//! the table compares.

mod bindings;
mod comparison;
mod cute;
mod cute_source;
mod element;
mod error;
mod own_swizzle;
mod question;
mod remedy;
mod rows;
mod triton;
mod wmma;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::bindings::{BoundValues, LetBinding, LoopVariable, ValueRange};
pub use self::comparison::ComparedCase;
use self::cute::SwizzleSpelling;
pub use self::cute::{CuteLayout, LayoutError};
pub use self::element::ElementSize;
pub use self::error::PredictError;
pub use self::own_swizzle::SwizzleFlaw;
use self::question::Occurrence;
pub use self::question::{Addresses, Question, WarpIteration};
pub use self::remedy::{Remedies, Remedy};
pub use self::triton::TritonLayout;
pub use self::wmma::{WmmaCall, WmmaMatrix};
use super::explain::cause::CopyConflict;
use super::explain::{SavedRequest, copy_conflict};
use crate::cuda::index::NameLookup;
use crate::gpu::banks::{self, LaneRequest, RequestCost};
use crate::gpu::copies;
use crate::gpu::generation::Generation;
use crate::gpu::request::Request;
use crate::profile::{AccessKind, SharedOp};

/// Listed values get a remedy each only if they have at most this many combinations.
const MAX_MENDED_CASES: usize = 4;

/// How far to trust the rule behind a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RuleBasis {
    /// The rule was checked against measurements on a GPU.
    Measured,
    /// The rule comes from NVIDIA's programming guide.
    Documented,
    /// The access is a cp.async whose source is not given, and the source can add wavefronts.
    LowerBound,
    /// The access is a cp.async.ca with its source, whose rule matches 96% of the counts that were measured.
    Near,
}

/// The wavefronts that one request takes, and the fewest that it could.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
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
    /// The wavefronts that the hardware takes.
    pub counts: RequestWavefronts,
    /// What the request adds to the hardware's conflict counter.
    pub conflicts: u32,
    /// What ncu's Source page would show, from sm_50 on.
    pub source_page: Option<RequestWavefronts>,
    pub basis: RuleBasis,
    /// The text of the access's index or coordinates. None for listed addresses.
    pub index: Option<String>,
    /// The warp and loop iteration that make the request. None for listed addresses.
    pub warp_iteration: Option<WarpIteration>,
    /// The mean wavefronts of the access's requests, over all warps and iterations. Listed values are alternatives, so
    /// it covers only the requests with the values of `mean_case`.
    pub mean_wavefronts: f64,
    /// The listed values of the worst request. There are none unless the answer compares such values.
    pub mean_case: Vec<LoopVariable>,
    /// The request itself, to draw as a map of the banks.
    pub picture: SavedRequest,
    /// Whether the request is a wide load that takes half as many phases, because its lanes share addresses in pairs.
    pub is_paired: bool,
    /// The largest number of the request's lanes that want one address.
    pub on_one_address: u32,
    /// For a cp.async whose source is given, what its excess comes from, unless that is the shared banks.
    pub copy: Option<CopyConflict>,
    /// The sectors that a cp.async.cg fetches from L2, if its source is given.
    pub sectors: Option<u32>,
}

impl WorstRequest {
    /// The wavefronts that a remedy must get below. If a copy's source is at fault, a layout that only softens the
    /// fault would distract from it.
    fn goal(&self) -> u32 {
        match self.copy {
            Some(copy) if !copy.blames_shared_side() => self.counts.wavefronts.min(self.counts.ideal + 1),
            _ => self.counts.wavefronts,
        }
    }
}

/// The answer to a [`Question`].
#[derive(Clone, Debug)]
pub struct QuestionAnswer {
    /// The worst request of all accesses.
    pub worst: WorstRequest,
    /// The worst request of each access, in the order of the question.
    pub accesses: Vec<WorstRequest>,
    pub element: ElementSize,
    /// Whether one of the accesses is wmma's.
    pub has_wmma: bool,
    /// A row for each combination of the values that the user listed. It is empty if there is no list.
    pub cases: Vec<ComparedCase>,
    /// The remedies for all requests together.
    pub remedies: Remedies,
    /// The answer to each of `cases` asked alone, in their order. It is empty if one of them is ideal, if one remedy
    /// removes the excess of all, or if there are many.
    pub of_each_case: Vec<QuestionAnswer>,
    /// Whether the layout's swizzle was taken to act on element numbers, but looks like one of TMA's, which act on byte
    /// addresses.
    pub may_swizzle_bytes: bool,
    /// The number of elements in the widest access, if the CuTe layout never has that many side by side.
    pub missing_run: Option<u32>,
}

/// Counts the wavefronts of a question's accesses, and searches for a layout that takes fewer.
pub fn predict(question: &Question) -> Result<QuestionAnswer, PredictError> {
    let constants = question.scope().constants();
    let requests = question.requests().map_err(|error| blame_swizzle(error, question, &constants))?;
    let missing_run = check_vectors(question, &constants)?;
    let cases = comparison::cases(question, &requests);
    let mut accesses = Vec::new();
    for ((op, addresses), occurrences) in question.accesses.iter().zip(&requests) {
        accesses.push(worst_request(question, *op, addresses, occurrences, !cases.is_empty())?);
    }
    let badness = |access: &&WorstRequest| (access.counts.wavefronts - access.counts.ideal, access.counts.wavefronts);
    let worst = accesses.iter().rev().max_by_key(badness).ok_or(PredictError::NobodyActive)?.clone();
    // A fault that is particular to cp.async has its own advice, so no padding is offered for it.
    let goals: Vec<_> = accesses.iter().map(WorstRequest::goal).collect();
    let remedies = remedy::remedies(question, &requests, &constants, &goals, worst.copy.is_none());
    let is_answered = cases.iter().any(ComparedCase::is_ideal)
        || remedies.all.iter().any(|remedy| remedy.reaches(accesses.iter().map(|access| access.counts.ideal)));
    let of_each_case = if is_answered || cases.len() > MAX_MENDED_CASES {
        None
    } else {
        cases.iter().map(|case| predict(&case.alone(question)?).ok()).collect()
    };
    Ok(QuestionAnswer {
        of_each_case: of_each_case.unwrap_or_default(),
        worst,
        accesses,
        element: question.element,
        has_wmma: question.has_wmma,
        cases,
        remedies,
        may_swizzle_bytes: may_swizzle_bytes(question),
        missing_run,
    })
}

/// Turns the error of a misaligned access into one about the swizzle, if the question has no error without the swizzle.
fn blame_swizzle(error: PredictError, question: &Question, constants: NameLookup<'_>) -> PredictError {
    if let PredictError::Misaligned { bytes, .. } = error
        && let Some(better) = remedy::in_place_of_splitting(question, constants)
    {
        return PredictError::SwizzleSplits { bytes, better };
    }
    error
}

/// Refuses a CuTe layout whose swizzle splits the widest access. Returns the number of elements in that access if the
/// layout never has so many side by side. That is no error, since a layout may leave out the mode that holds a vector.
fn check_vectors(question: &Question, constants: NameLookup<'_>) -> Result<Option<u32>, PredictError> {
    let Some(layout) = question.layout() else { return Ok(None) };
    let bytes = question.widest_bytes();
    if layout.piece_bits(question.element, constants).is_some_and(|piece| piece < i64::from(bytes) * 8) {
        return Err(PredictError::SwizzleSplits {
            bytes,
            better: remedy::in_place_of_splitting(question, constants).flatten(),
        });
    }
    let elements = question.element.elements_in(bytes);
    Ok(layout.longest_run(constants).is_some_and(|run| run < elements.into()).then_some(elements))
}

/// Whether the layout's swizzle may be one of TMA's, which act on bytes. CuTe's Python prints those just as it prints a
/// swizzle of elements.
fn may_swizzle_bytes(question: &Question) -> bool {
    question.layout_swizzle().is_some_and(|swizzle| {
        // TMA's modes of 32, 64 and 128 bytes are `Swizzle<1,4,3>`, `Swizzle<2,4,3>` and `Swizzle<3,4,3>`.
        let is_like_tma = matches!(swizzle.values(&|_| None), Ok([1..=3, 4, 3]));
        swizzle.spelling == SwizzleSpelling::Python
            && !swizzle.is_on_bytes
            && is_like_tma
            && question.element != ElementSize::BYTE
    })
}

/// The largest number of active lanes that want one address.
fn most_on_one_address(lanes: &LaneRequest) -> u32 {
    let wanting = |address| lanes.active_addresses().filter(|&other| other == address).count() as u32;
    lanes.active_addresses().map(wanting).max().unwrap_or(0)
}

/// Finds and describes the first of an access's `requests` that takes the most wavefronts. `has_cases` is whether
/// the answer compares listed values.
fn worst_request(
    question: &Question,
    op: SharedOp,
    addresses: &Addresses,
    requests: &[Occurrence],
    has_cases: bool,
) -> Result<WorstRequest, PredictError> {
    let generation = question.generation;
    let served: Vec<_> =
        requests.iter().filter_map(|occurrence| Some((question.serve(op, &occurrence.request)?, occurrence))).collect();
    let worst = served.iter().rev().max_by_key(|(service, _)| (service.wavefronts, service.excess()));
    let (service, worst) = worst.ok_or(PredictError::NobodyActive)?;
    let Occurrence { request, moment } = worst;
    let lanes = *request.lanes().ok_or(PredictError::NobodyActive)?;
    let mean_case: Vec<_> = if has_cases { worst.case().cloned().collect() } else { Vec::new() };
    let in_case: Vec<_> = served.iter().filter(|(_, other)| !has_cases || other.case().eq(&mean_case)).collect();
    let all_wavefronts: f64 = in_case.iter().map(|(service, _)| f64::from(service.wavefronts)).sum();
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
    let all = in_case.iter().map(|(_, occurrence)| (occurrence.request, 1.0));
    let copy = if service.excess() > 0 { copy_conflict(op, request, all) } else { None };
    Ok(WorstRequest {
        counts: RequestWavefronts::of(service),
        // The hardware counter does not see cp.async.cg.
        conflicts: if sectors.is_some() { 0 } else { service.conflicts },
        source_page: if is_modern { request.on_source_page(op).as_ref().map(RequestWavefronts::of) } else { None },
        basis,
        copy: copy.map(|copy| CopyConflict { is_for_wmma: question.has_wmma, ..copy }),
        sectors,
        index: addresses.text(),
        is_paired: is_modern && banks::is_paired(op, &lanes) && on_one_address > 1,
        on_one_address,
        warp_iteration: moment.clone(),
        mean_wavefronts: all_wavefronts / in_case.len() as f64,
        mean_case,
        picture: SavedRequest { op, request: lanes, generation: Some(generation) },
    })
}
