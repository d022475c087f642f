//! The wavefronts of accesses that a person describes, with no report.

use schemars::JsonSchema;
use serde::Serialize;

use super::picture::Picture;
use crate::expr::{Expr, ExprError};
use crate::fix::{Demand, Layout, Workload};
use crate::model::banks::{self, Mask, Request, WAVEFRONT_BYTES, first_lanes};
use crate::model::generation::Generation;
use crate::profile::{Dim3, LANES, MAX_BLOCK_THREADS, SharedOp};

/// Warps times the values of all loops, for one access.
const MAX_REQUESTS: u64 = 1 << 16;
const MAX_ADDRESS: i64 = 1 << 24;

#[derive(Debug, thiserror::Error)]
pub enum PredictError {
    #[error(transparent)]
    Expression(#[from] ExprError),
    #[error("a block has at most {MAX_BLOCK_THREADS} threads, and {0} has more")]
    BlockTooLarge(Dim3),
    #[error("the loops and warps make more than {MAX_REQUESTS} requests, which is the limit")]
    TooManyRequests,
    #[error(
        "`{index}` is {value} for thread {thread}, which is outside shared memory; leave such threads out with --if"
    )]
    OutOfRange { index: String, value: i64, thread: u64 },
    #[error("lane {lane} is at byte {address}, but a {bytes}-byte access must be aligned to its size")]
    Misaligned { lane: usize, address: u32, bytes: u32 },
    #[error("no thread is active")]
    NobodyActive,
    #[error("{0} does not exist before sm_75")]
    TooNew(&'static str),
}

/// A constant, or a loop's counter with each of its values.
#[derive(Clone, Debug)]
pub struct Binding {
    pub name: String,
    pub values: Vec<i64>,
}

#[derive(Clone, Debug)]
pub enum Addresses {
    Listed(Request),
    /// In elements.
    Indexed(Expr),
}

/// Accesses to one array.
pub struct Question {
    pub accesses: Vec<(SharedOp, Addresses)>,
    pub element_bytes: u32,
    pub block: Dim3,
    pub bindings: Vec<Binding>,
    pub condition: Option<Expr>,
    pub mask: Mask,
    /// Elements in a row, if the asker knows.
    pub row: Option<u32>,
    pub generation: Generation,
}

/// How far to trust the rule behind a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Measured,
    /// From NVIDIA's programming guide.
    Documented,
    /// cp.async: its global source, and for `.cg` the alignment of rows, can add more.
    LowerBound,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Counts {
    pub wavefronts: u32,
    pub ideal: u32,
}

/// The worst request of one access.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Outcome {
    /// The hardware's.
    #[serde(flatten)]
    pub counts: Counts,
    /// What the hardware's counter adds.
    pub conflicts: u32,
    /// What ncu's Source page would show, from sm_50 on.
    pub source_page: Option<Counts>,
    pub basis: Basis,
    pub index: Option<String>,
    /// The warp and the loop values at which it is worst.
    pub worst_at: String,
    /// Over all warps and loop values.
    pub mean_wavefronts: f64,
    #[serde(skip)]
    pub picture: Picture,
}

/// The least padding that leaves the fewest wavefronts in all accesses together.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Padding {
    pub row_elements: u32,
    pub pad_elements: u32,
    /// Whether the index has rows of that length; else the array is flat.
    pub is_row: bool,
    /// The worst request of each access afterwards.
    pub wavefronts: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Prediction {
    /// The worst of all accesses.
    #[serde(flatten)]
    pub worst: Outcome,
    pub accesses: Vec<Outcome>,
    pub padding: Option<Padding>,
}

pub fn predict(question: &Question) -> Result<Prediction, PredictError> {
    let mut accesses = Vec::new();
    let mut demands = Vec::new();
    for (op, addresses) in &question.accesses {
        if question.generation != Generation::Modern && (op.kind.is_matrix() || op.kind.is_copy()) {
            return Err(PredictError::TooNew(op.kind.noun()));
        }
        let requests = question.requests(*op, addresses)?;
        accesses.push(question.outcome(*op, addresses, &requests)?);
        demands.push(requests.into_iter().map(|(request, _)| Demand { op: *op, request, times: 1.0 }).collect());
    }
    let badness = |outcome: &&Outcome| (outcome.counts.wavefronts - outcome.counts.ideal, outcome.counts.wavefronts);
    let worst = accesses.iter().rev().max_by_key(badness).ok_or(PredictError::NobodyActive)?.clone();
    Ok(Prediction { worst, accesses, padding: question.padding(&demands) })
}

impl Question {
    /// Every request with an active lane, and where it is made.
    fn requests(&self, op: SharedOp, addresses: &Addresses) -> Result<Vec<(Request, String)>, PredictError> {
        let mut requests = match addresses {
            Addresses::Listed(request) => vec![(*request, String::new())],
            Addresses::Indexed(index) => self.evaluate(index)?,
        };
        for (request, _) in &mut requests {
            request.active &= self.mask & first_lanes(op.lanes);
            if let Some(lane) = banks::lanes(request.active).find(|&lane| request.addresses[lane] % op.bytes != 0) {
                return Err(PredictError::Misaligned { lane, address: request.addresses[lane], bytes: op.bytes });
            }
        }
        requests.retain(|(request, _)| request.active != 0);
        Ok(requests)
    }

    fn evaluate(&self, index: &Expr) -> Result<Vec<(Request, String)>, PredictError> {
        if self.block.count() > MAX_BLOCK_THREADS {
            return Err(PredictError::BlockTooLarge(self.block));
        }
        let rounds =
            self.bindings.iter().fold(1_u64, |rounds, binding| rounds.saturating_mul(binding.values.len() as u64));
        if rounds.saturating_mul(self.block.warps()) > MAX_REQUESTS {
            return Err(PredictError::TooManyRequests);
        }
        let mut requests = Vec::new();
        for mut round in 0..rounds as usize {
            let mut next = |binding: &Binding| {
                let value = binding.values[round % binding.values.len()];
                round /= binding.values.len();
                value
            };
            let values: Vec<_> = self.bindings.iter().map(|binding| (binding, next(binding))).collect();
            let loops: String = values
                .iter()
                .filter(|(binding, _)| binding.values.len() > 1)
                .map(|(binding, value)| format!(", {} = {value}", binding.name))
                .collect();
            for warp in 0..self.block.warps() {
                requests.push((self.request(index, warp, &values)?, format!("warp {warp}{loops}")));
            }
        }
        Ok(requests)
    }

    fn request(&self, index: &Expr, warp: u64, values: &[(&Binding, i64)]) -> Result<Request, PredictError> {
        let mut request = Request { addresses: [0; LANES], active: 0 };
        let threads = (warp * LANES as u64..self.block.count()).take(LANES).enumerate();
        for (lane, thread) in threads.filter(|(lane, _)| self.mask >> lane & 1 == 1) {
            let bound = |name: &str| values.iter().rfind(|(binding, _)| binding.name == name).map(|&(_, value)| value);
            let names = |name: &str| bound(name).or_else(|| self.built_in(name, Some(thread)));
            if self.condition.as_ref().map(|condition| condition.evaluate(&names)).transpose()? == Some(0) {
                continue;
            }
            let value = index.evaluate(&names)?;
            let address =
                value.checked_mul(self.element_bytes.into()).filter(|address| (0..MAX_ADDRESS).contains(address));
            request.addresses[lane] =
                address.ok_or_else(|| PredictError::OutOfRange { index: index.text().into(), value, thread })? as u32;
            request.active |= 1 << lane;
        }
        Ok(request)
    }

    /// With no `thread`, only the names that are the same for all.
    fn built_in(&self, name: &str, thread: Option<u64>) -> Option<i64> {
        let axis = |names: [&str; 3]| names.iter().position(|known| *known == name);
        if let Some(axis) = axis(["tx", "ty", "tz"]).or(axis(["threadIdx.x", "threadIdx.y", "threadIdx.z"])) {
            return Some(self.block.coordinates(thread?)[axis].into());
        }
        match name {
            "tid" | "t" => Some(thread? as i64),
            "lane" => Some((thread? % LANES as u64) as i64),
            "warp" => Some((thread? / LANES as u64) as i64),
            "warpSize" => Some(LANES as i64),
            _ => Some(self.block.0[axis(["blockDim.x", "blockDim.y", "blockDim.z"])?].into()),
        }
    }

    fn outcome(
        &self,
        op: SharedOp,
        addresses: &Addresses,
        requests: &[(Request, String)],
    ) -> Result<Outcome, PredictError> {
        let served: Vec<_> =
            requests.iter().map(|(request, place)| (self.generation.serve(op, request), request, place)).collect();
        let (service, request, place) = served
            .iter()
            .rev()
            .max_by_key(|(service, ..)| (service.wavefronts, service.excess()))
            .ok_or(PredictError::NobodyActive)?;
        let counts = |service: &banks::Service| Counts { wavefronts: service.wavefronts, ideal: service.ideal };
        let modern = self.generation == Generation::Modern;
        Ok(Outcome {
            counts: counts(service),
            conflicts: service.conflicts,
            source_page: modern.then(|| counts(&banks::source_page(op, request))),
            basis: if !modern {
                Basis::Documented
            } else if op.kind.is_copy() {
                Basis::LowerBound
            } else {
                Basis::Measured
            },
            index: if let Addresses::Indexed(index) = addresses { Some(index.text().into()) } else { None },
            worst_at: (*place).clone(),
            mean_wavefronts: served.iter().map(|(service, ..)| f64::from(service.wavefronts)).sum::<f64>()
                / served.len() as f64,
            picture: Picture { op, request: **request, generation: Some(self.generation), access: 0 },
        })
    }

    /// The lengths of row that the indexes multiply by, and then those of a flat array's banks.
    fn rows(&self) -> Vec<(u32, bool)> {
        let constant = |name: &str| {
            self.bindings.iter().rfind(|binding| binding.name == name).map_or_else(
                || self.built_in(name, None),
                |binding| (binding.values.len() == 1).then(|| binding.values[0]),
            )
        };
        let factors = self.accesses.iter().flat_map(|(_, addresses)| {
            if let Addresses::Indexed(index) = addresses { index.factors(&constant) } else { Vec::new() }
        });
        let mut rows: Vec<_> = factors
            .filter_map(|factor| u32::try_from(factor.checked_mul(self.element_bytes.into())?).ok())
            .filter(|&bytes| bytes > self.element_bytes)
            .collect();
        rows.sort_unstable_by(|a, b| b.cmp(a));
        rows.dedup();
        match self.row {
            Some(row) => vec![(row.saturating_mul(self.element_bytes), true)],
            None => {
                let sweep = self.generation.banks() * self.generation.word_bytes();
                rows.into_iter()
                    .map(|row| (row, true))
                    .chain((0..6).map(|doubling| (sweep << doubling, false)))
                    .collect()
            }
        }
    }

    fn padding(&self, demands: &[Vec<Demand>]) -> Option<Padding> {
        let rule = |op, request: &Request| self.generation.serve(op, request);
        let workload = Workload { start: 0, demands: demands.concat(), rule: &rule };
        let unit = self.accesses.iter().map(|(op, _)| op.bytes).fold(self.element_bytes, u32::max);
        let rows: Vec<_> = self.rows().into_iter().filter(|(row, _)| row.is_multiple_of(unit)).collect();
        let pads = (unit..2 * WAVEFRONT_BYTES).step_by(unit as usize);
        let of_kind = |is_row: bool| {
            let rows = rows.iter().filter(move |row| row.1 == is_row);
            pads.clone().flat_map(move |pad_bytes| {
                rows.clone().map(move |&(row_bytes, _)| Layout::Pad { row_bytes, pad_bytes })
            })
        };
        let (layout @ Layout::Pad { row_bytes, pad_bytes }, _) = workload.best(of_kind(true).chain(of_kind(false)))?
        else {
            return None;
        };
        let after = |demand: &Demand| {
            layout
                .rewrite(0, demand.op, &demand.request)
                .map(|(op, request)| rule(op, &request).wavefronts)
                .sum::<u32>()
        };
        Some(Padding {
            row_elements: row_bytes / self.element_bytes,
            pad_elements: pad_bytes / self.element_bytes,
            is_row: rows.contains(&(row_bytes, true)),
            wavefronts: demands.iter().map(|access| access.iter().map(after).max().unwrap_or(0)).collect(),
        })
    }
}
