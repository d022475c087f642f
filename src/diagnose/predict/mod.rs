//! The wavefronts of accesses that a person describes, with no report.

mod question;

use serde::Serialize;

use self::question::Occurrence;
pub use self::question::{Addresses, Binding, Moment, PredictError, Question};
use super::cause::CopyConflict;
use super::picture::Picture;
use crate::fix::{Candidates, Demand, Layout, Workload};
use crate::model::banks::Service;
use crate::model::copies;
use crate::model::generation::Generation;
use crate::model::request::Request;
use crate::profile::{AccessKind, SharedOp};

/// How far to trust the rule behind a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Measured,
    /// From NVIDIA's programming guide.
    Documented,
    /// cp.async without its source, which can add more.
    LowerBound,
    /// cp.async.ca with its source, whose rule gives 96% of the measured counts.
    Near,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Counts {
    pub wavefronts: u32,
    pub ideal: u32,
}

impl Counts {
    fn of(service: &Service) -> Self {
        Self { wavefronts: service.wavefronts, ideal: service.ideal }
    }
}

/// The worst request of one access.
#[derive(Clone, Debug)]
pub struct WorstRequest {
    /// The hardware's.
    pub counts: Counts,
    /// What the hardware's counter adds.
    pub conflicts: u32,
    /// What ncu's Source page would show, from sm_50 on.
    pub source_page: Option<Counts>,
    pub basis: Basis,
    pub index: Option<String>,
    pub moment: Option<Moment>,
    /// Over all warps and loop values.
    pub mean_wavefronts: f64,
    pub picture: Picture,
    /// For a cp.async whose source is given, what its excess comes from, unless that is the shared banks.
    pub copy: Option<CopyConflict>,
    /// What cp.async.cg fetches from L2, if its source is given.
    pub sectors: Option<u32>,
}

/// The padding that leaves the fewest wavefronts in all accesses together.
#[derive(Clone, Debug)]
pub struct Padding {
    pub layout: Layout,
    pub element_bytes: u32,
    pub row_elements: u32,
    pub pad_elements: u32,
    /// Whether the index has rows of that length; else the array is flat.
    pub is_row: bool,
    /// The worst request of each access afterwards.
    pub wavefronts: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct Prediction {
    /// The worst of all accesses.
    pub worst: WorstRequest,
    pub accesses: Vec<WorstRequest>,
    pub padding: Option<Padding>,
}

pub fn predict(question: &Question) -> Result<Prediction, PredictError> {
    if question.source.is_some() && !question.accesses.iter().any(|(op, _)| op.kind.is_copy()) {
        return Err(PredictError::NoCopy);
    }
    let mut accesses = Vec::new();
    let mut demands = Vec::new();
    for &(op, ref addresses) in &question.accesses {
        if question.generation != Generation::Modern && (op.kind.is_matrix() || op.kind.is_copy()) {
            return Err(PredictError::TooNew(op.kind.noun()));
        }
        if op.kind.is_copy() && op.bytes < if op.kind == AccessKind::BypassCopy { 16 } else { 4 } {
            return Err(PredictError::CopySize);
        }
        let requests = question.requests(op, addresses)?;
        accesses.push(worst_request(question.generation, op, addresses, &requests)?);
        demands
            .push(requests.iter().map(|occurrence| Demand { op, request: occurrence.request, times: 1.0 }).collect());
    }
    let badness = |access: &&WorstRequest| (access.counts.wavefronts - access.counts.ideal, access.counts.wavefronts);
    let worst = accesses.iter().rev().max_by_key(badness).ok_or(PredictError::NobodyActive)?.clone();
    // Padding harms cp.async.cg, and what is wrong with a copy has its own advice.
    let has_bypass = question.accesses.iter().any(|(op, _)| op.kind == AccessKind::BypassCopy);
    let is_for_copy = worst.copy.is_some() || has_bypass && question.source.is_none();
    Ok(Prediction { worst, accesses, padding: if is_for_copy { None } else { padding(question, &demands) } })
}

fn serve(generation: Generation, op: SharedOp, request: &Request) -> Option<Service> {
    match request {
        Request::Lanes(lanes) => Some(generation.serve(op, lanes)),
        _ => request.on_source_page(op),
    }
}

fn worst_request(
    generation: Generation,
    op: SharedOp,
    addresses: &Addresses,
    requests: &[Occurrence],
) -> Result<WorstRequest, PredictError> {
    let served: Vec<_> =
        requests.iter().filter_map(|each| Some((serve(generation, op, &each.request)?, each))).collect();
    let worst = served.iter().rev().max_by_key(|(service, _)| (service.wavefronts, service.excess()));
    let (service, Occurrence { request, moment }) = worst.ok_or(PredictError::NobodyActive)?;
    let lanes = *request.lanes().ok_or(PredictError::NobodyActive)?;
    let all_wavefronts: f64 = served.iter().map(|(service, _)| f64::from(service.wavefronts)).sum();
    let is_modern = generation == Generation::Modern;
    let (basis, sectors) = match request {
        _ if !is_modern => (Basis::Documented, None),
        Request::Copy { shared, source: Some(source) } if op.kind == AccessKind::BypassCopy => {
            (Basis::Measured, Some(copies::sectors(shared, source)))
        }
        Request::Copy { .. } => (Basis::Near, None),
        _ if op.kind.is_copy() => (Basis::LowerBound, None),
        _ => (Basis::Measured, None),
    };
    let all = requests.iter().map(|each| (each.request, 1.0));
    Ok(WorstRequest {
        counts: Counts::of(service),
        // The counter does not see `.cg`.
        conflicts: if sectors.is_some() { 0 } else { service.conflicts },
        source_page: if is_modern { request.on_source_page(op).as_ref().map(Counts::of) } else { None },
        basis,
        copy: if service.excess() > 0 { super::copies::conflict(op, request, all) } else { None },
        sectors,
        index: match addresses {
            Addresses::Indexed(index) => Some(index.text().into()),
            Addresses::Listed(_) => None,
        },
        moment: moment.clone(),
        mean_wavefronts: all_wavefronts / served.len() as f64,
        picture: Picture { op, request: lanes, generation: Some(generation) },
    })
}

/// `demands` are those of each access.
fn padding(question: &Question, demands: &[Vec<Demand>]) -> Option<Padding> {
    let Question { generation, element_bytes, .. } = *question;
    let rule = |op, request: &Request| serve(generation, op, request);
    let workload = Workload { start: 0, demands: demands.concat(), rule: &rule };
    // The asker chose the width of each access, so none is split.
    let widest = question.accesses.iter().map(|(op, _)| op.bytes).fold(element_bytes, u32::max);
    let last = workload.demands.iter().filter_map(|demand| demand.request.lanes()?.active_addresses().max()).max()?;
    let candidates = Candidates {
        bytes: (last + widest).next_power_of_two(),
        unit: widest,
        widest,
        bank_cycle: generation.banks() * generation.word_bytes(),
        declared: question.rows(),
        seen: Vec::new(),
        is_transposable: false,
    };
    let is_row = |layout: &Layout| candidates.declared.contains(&layout.row_bytes());
    let allowed = candidates.paddings().into_iter().filter(|layout| question.row.is_none() || is_row(layout));
    let (layout @ Layout::Pad { row_bytes, pad_bytes }, _) = workload.best(allowed)? else { return None };

    let placement = layout.at(0);
    let after = |demand: &Demand| workload.moved(&placement, demand).wavefronts as u32;
    Some(Padding {
        layout,
        element_bytes,
        row_elements: row_bytes / element_bytes,
        pad_elements: pad_bytes / element_bytes,
        is_row: is_row(&layout),
        wavefronts: demands.iter().map(|access| access.iter().map(after).max().unwrap_or(0)).collect(),
    })
}
