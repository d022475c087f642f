//! Accesses that a person describes, and the requests that they make.

use std::sync::Arc;

use crate::expr::{Expr, ExprError};
use crate::model::banks::{self, LaneRequest, Mask, first_lanes};
use crate::model::copies::Source;
use crate::model::generation::Generation;
use crate::model::request::Request;
use crate::profile::{Dim3, LANES, MAX_BLOCK_THREADS, SharedOp};

/// Warps times the values of all loops, for one access.
const MAX_REQUESTS: u64 = 1 << 16;
const SHARED_END: i64 = 1 << 24;
const GLOBAL_END: i64 = 1 << 32;

#[derive(Debug, thiserror::Error)]
pub enum PredictError {
    #[error(transparent)]
    Expression(#[from] ExprError),
    #[error("a block has at most {MAX_BLOCK_THREADS} threads, and {0} has more")]
    BlockTooLarge(Dim3),
    #[error("the loops and warps make more than {MAX_REQUESTS} requests, which is the limit")]
    TooManyRequests,
    #[error("`{index}` is {value} for thread {thread}, which is outside {memory}; leave such threads out with --if")]
    OutOfRange { index: String, value: i64, thread: u64, memory: &'static str },
    #[error("lane {lane} is at byte {address} of {memory}, but a {bytes}-byte access must be aligned to its size")]
    Misaligned { lane: usize, address: u32, bytes: u32, memory: Memory },
    #[error("a source is for cp.async; add --op LDGSTS.BYPASS.128 for .cg, or --op LDGSTS.128 for .ca")]
    NoCopy,
    #[error("cp.async copies 4, 8 or 16 bytes a lane, and cp.async.cg only 16")]
    CopySize,
    #[error("lane {0} copies, but has no source address")]
    NoSource(usize),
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
    Listed(LaneRequest),
    /// In elements.
    Indexed(Expr),
}

/// Accesses to one array.
pub struct Question {
    pub accesses: Vec<(SharedOp, Addresses)>,
    /// Where its cp.async accesses copy from.
    pub source: Option<Addresses>,
    pub element_bytes: u32,
    pub block: Dim3,
    pub bindings: Vec<Binding>,
    pub condition: Option<Expr>,
    pub mask: Mask,
    /// Elements in a row, if the asker knows.
    pub row: Option<u32>,
    pub generation: Generation,
}

/// A warp, and the name and value of each loop's counter.
#[derive(Clone, Debug)]
pub struct Moment {
    pub warp: u64,
    pub counters: Arc<[(String, i64)]>,
}

pub(super) struct Occurrence {
    pub request: Request,
    /// None for listed addresses.
    pub moment: Option<Moment>,
}

/// The addresses of one side of a request.
struct Side {
    lanes: LaneRequest,
    moment: Option<Moment>,
}

#[derive(Clone, Copy, Debug, strum::Display)]
pub enum Memory {
    #[strum(serialize = "shared memory")]
    Shared,
    #[strum(serialize = "the source")]
    Global,
}

impl Question {
    /// Every request with an active lane.
    pub(super) fn requests(&self, op: SharedOp, addresses: &Addresses) -> Result<Vec<Occurrence>, PredictError> {
        let shared = self.side(op, addresses, Memory::Shared)?;
        let sources = match &self.source {
            Some(source) if op.kind.is_copy() => self.side(op, source, Memory::Global)?,
            _ => Vec::new(),
        };
        let mut requests = Vec::new();
        for (position, Side { lanes, moment }) in shared.into_iter().enumerate() {
            // Listed addresses are those of every warp.
            let request = match sources.get(position).or(sources.first()) {
                None => Request::Lanes(lanes),
                Some(Side { lanes: global, .. }) => {
                    if let Some(lane) = banks::lanes(lanes.active & !global.active).next() {
                        return Err(PredictError::NoSource(lane));
                    }
                    Request::Copy { shared: lanes, source: Some(Source::new(&global.addresses, lanes.active, false)) }
                }
            };
            if lanes.active != 0 {
                requests.push(Occurrence { request, moment });
            }
        }
        Ok(requests)
    }

    fn side(&self, op: SharedOp, addresses: &Addresses, memory: Memory) -> Result<Vec<Side>, PredictError> {
        let mut sides = match addresses {
            Addresses::Listed(lanes) => vec![Side { lanes: *lanes, moment: None }],
            Addresses::Indexed(index) => self.evaluate(index, memory)?,
        };
        for Side { lanes, .. } in &mut sides {
            lanes.active &= self.mask & first_lanes(op.lanes);
            if let Some(lane) = banks::lanes(lanes.active).find(|&lane| lanes.addresses[lane] % op.bytes != 0) {
                return Err(PredictError::Misaligned { lane, address: lanes.addresses[lane], bytes: op.bytes, memory });
            }
        }
        Ok(sides)
    }

    fn evaluate(&self, index: &Expr, memory: Memory) -> Result<Vec<Side>, PredictError> {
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
            let loops = values.iter().filter(|(binding, _)| binding.values.len() > 1);
            let counters: Arc<[_]> = loops.map(|&(binding, value)| (binding.name.clone(), value)).collect();
            for warp in 0..self.block.warps() {
                let moment = Some(Moment { warp, counters: counters.clone() });
                requests.push(Side { lanes: self.request(index, memory, warp, &values)?, moment });
            }
        }
        Ok(requests)
    }

    fn request(
        &self,
        index: &Expr,
        memory: Memory,
        warp: u64,
        values: &[(&Binding, i64)],
    ) -> Result<LaneRequest, PredictError> {
        let (end, memory) = match memory {
            Memory::Shared => (SHARED_END, "shared memory"),
            Memory::Global => (GLOBAL_END, "the first 4 GB of the source"),
        };
        let mut request = LaneRequest { addresses: [0; LANES], active: 0 };
        let threads = (warp * LANES as u64..self.block.count()).take(LANES).enumerate();
        for (lane, thread) in threads.filter(|(lane, _)| self.mask >> lane & 1 == 1) {
            let bound = |name: &str| values.iter().rfind(|(binding, _)| binding.name == name).map(|&(_, value)| value);
            let names = |name: &str| bound(name).or_else(|| self.built_in(name, Some(thread)));
            if self.condition.as_ref().map(|condition| condition.evaluate(&names)).transpose()? == Some(0) {
                continue;
            }
            let value = index.evaluate(&names)?;
            let address = value.checked_mul(self.element_bytes.into()).filter(|address| (0..end).contains(address));
            request.addresses[lane] =
                address.ok_or_else(|| PredictError::OutOfRange { index: index.text().into(), value, thread, memory })?
                    as u32;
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

    /// The row that the asker gave, or else the lengths that the indexes multiply by, in bytes.
    pub(super) fn rows(&self) -> Vec<u32> {
        if let Some(row) = self.row {
            return vec![row.saturating_mul(self.element_bytes)];
        }
        let constant = |name: &str| match self.bindings.iter().rfind(|binding| binding.name == name) {
            Some(binding) => (binding.values.len() == 1).then(|| binding.values[0]),
            None => self.built_in(name, None),
        };
        let factors = self.accesses.iter().flat_map(|(_, addresses)| match addresses {
            Addresses::Indexed(index) => index.factors(&constant),
            Addresses::Listed(_) => Vec::new(),
        });
        factors
            .filter_map(|factor| u32::try_from(factor.checked_mul(self.element_bytes.into())?).ok())
            .filter(|&bytes| bytes > self.element_bytes)
            .collect()
    }
}
