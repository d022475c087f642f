//! The wavefronts of accesses that a person describes, with no report.

mod question;

use serde::Serialize;

use self::question::Occurrence;
pub use self::question::{Addresses, Binding, Moment, PredictError, Question};
use super::picture::Picture;
use crate::fix::{Candidates, Demand, Layout, Workload};
use crate::model::banks::{self, LaneRequest, Service};
use crate::model::generation::Generation;
use crate::profile::SharedOp;

/// How far to trust the rule behind a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Measured,
    /// From NVIDIA's programming guide.
    Documented,
    /// cp.async: its global source, and for `.cg` the alignment of rows, can add more.
    LowerBound,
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
    let mut accesses = Vec::new();
    let mut demands = Vec::new();
    for &(op, ref addresses) in &question.accesses {
        if question.generation != Generation::Modern && (op.kind.is_matrix() || op.kind.is_copy()) {
            return Err(PredictError::TooNew(op.kind.noun()));
        }
        let requests = question.requests(op, addresses)?;
        accesses.push(worst_request(question.generation, op, addresses, &requests)?);
        demands
            .push(requests.iter().map(|occurrence| Demand { op, request: occurrence.request, times: 1.0 }).collect());
    }
    let badness = |access: &&WorstRequest| (access.counts.wavefronts - access.counts.ideal, access.counts.wavefronts);
    let worst = accesses.iter().rev().max_by_key(badness).ok_or(PredictError::NobodyActive)?.clone();
    Ok(Prediction { worst, accesses, padding: padding(question, &demands) })
}

fn worst_request(
    generation: Generation,
    op: SharedOp,
    addresses: &Addresses,
    requests: &[Occurrence],
) -> Result<WorstRequest, PredictError> {
    let served: Vec<_> = requests.iter().map(|each| (generation.serve(op, &each.request), each)).collect();
    let worst = served.iter().rev().max_by_key(|(service, _)| (service.wavefronts, service.excess()));
    let (service, Occurrence { request, moment }) = worst.ok_or(PredictError::NobodyActive)?;
    let all_wavefronts: f64 = served.iter().map(|(service, _)| f64::from(service.wavefronts)).sum();
    let is_modern = generation == Generation::Modern;
    Ok(WorstRequest {
        counts: Counts::of(service),
        conflicts: service.conflicts,
        source_page: is_modern.then(|| Counts::of(&banks::source_page(op, request))),
        basis: if !is_modern {
            Basis::Documented
        } else if op.kind.is_copy() {
            Basis::LowerBound
        } else {
            Basis::Measured
        },
        index: match addresses {
            Addresses::Indexed(index) => Some(index.text().into()),
            Addresses::Listed(_) => None,
        },
        moment: moment.clone(),
        mean_wavefronts: all_wavefronts / served.len() as f64,
        picture: Picture { op, request: *request, generation: Some(generation) },
    })
}

/// `demands` are those of each access.
fn padding(question: &Question, demands: &[Vec<Demand>]) -> Option<Padding> {
    let Question { generation, element_bytes, .. } = *question;
    let rule = |op, request: &LaneRequest| generation.serve(op, request);
    let workload = Workload { start: 0, demands: demands.concat(), rule: &rule };
    // The asker chose the width of each access, so none is split.
    let widest = question.accesses.iter().map(|(op, _)| op.bytes).fold(element_bytes, u32::max);
    let last = workload.demands.iter().flat_map(|demand| demand.request.active_addresses()).max()?;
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
