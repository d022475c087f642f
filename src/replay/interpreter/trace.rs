//! The requests that replay has seen at each shared instruction.

use rustc_hash::{FxHashMap, FxHashSet};

use super::taint::Taint;
use crate::gpu::banks::RequestCost;
use crate::gpu::request::Request;
use crate::profile::{AccessId, PerAccess, SharedOp};

/// Further distinct requests of one instruction are counted but not kept.
const MAX_KEPT: usize = 2048;

#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub accesses: PerAccess<AccessTrace>,
    /// Those of wgmma and TMA, where their start is known.
    pub without_lanes: FxHashSet<Request>,
    /// Instructions run, by warp.
    pub steps: usize,
}

impl Trace {
    pub(super) fn of(&mut self, access: AccessId, op: SharedOp) -> &mut AccessTrace {
        self.accesses.entry(access).or_insert_with(|| AccessTrace::new(op))
    }

    pub(super) fn record_without_lanes(&mut self, request: Request) {
        if self.without_lanes.len() < MAX_KEPT {
            self.without_lanes.insert(request);
        }
    }
}

/// How far a request's addresses can be trusted. Those that are unknown are not kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AddressCertainty {
    Exact,
    /// All lanes are off by one unknown addend. Their distances hold, but not their place in an array.
    UpToBase,
    /// Data picks one of each lane's own slots. Here each lane has picked at random.
    PickedApart,
    /// The same, and all lanes have picked alike.
    PickedAlike,
}

impl AddressCertainty {
    pub fn is_sampled(self) -> bool {
        matches!(self, Self::PickedApart | Self::PickedAlike)
    }
}

/// A request that came up `count` times.
#[derive(Clone, Copy, Debug)]
pub struct RequestPattern {
    pub request: Request,
    pub certainty: AddressCertainty,
    pub count: u64,
    /// By the Source page's rule.
    pub wavefronts: u32,
    pub ideal: u32,
}

impl RequestPattern {
    pub fn excess(&self) -> u32 {
        self.wavefronts - self.ideal
    }
}

#[derive(Clone, Debug)]
pub struct AccessTrace {
    pub op: SharedOp,
    /// Includes requests with no lane active, as ncu's count does.
    pub requests: u64,
    pub wavefronts: u64,
    pub ideal: u64,
    pub threads: u64,
    pub patterns: Vec<RequestPattern>,
    /// Where each request lies among the patterns.
    kept: FxHashMap<Request, usize>,
    /// What its addresses depend on, beyond an addend common to the warp.
    pub address_taint: Taint,
    /// The same of the global addresses of a cp.async.
    pub source_taint: Taint,
    /// What the choice of its lanes depends on.
    pub lane_taint: Taint,
    /// What the branches before it depended on, which decides how often each request is made.
    pub path_taint: Taint,
    /// Whether its own guard was unknown and taken as true.
    pub guard_assumed: bool,
}

impl AccessTrace {
    fn new(op: SharedOp) -> Self {
        Self {
            op,
            requests: 0,
            wavefronts: 0,
            ideal: 0,
            threads: 0,
            patterns: Vec::new(),
            kept: FxHashMap::default(),
            address_taint: Taint::NONE,
            source_taint: Taint::NONE,
            lane_taint: Taint::NONE,
            path_taint: Taint::NONE,
            guard_assumed: false,
        }
    }

    pub fn is_sampled(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.certainty.is_sampled())
    }

    /// Says whether the request is a new one.
    pub(super) fn record(&mut self, request: Request, certainty: AddressCertainty) -> bool {
        let Some((priced, is_new)) = self.price(request, certainty) else { return false };
        self.add(priced, 1);
        is_new
    }

    /// Keeps a request among the patterns without counting it, and says whether it is new there.
    pub(super) fn price(&mut self, request: Request, certainty: AddressCertainty) -> Option<(PricedRequest, bool)> {
        if let Some(&position) = self.kept.get(&request) {
            let RequestPattern { wavefronts, ideal, .. } = self.patterns[position];
            return Some((PricedRequest { pattern: Some(position), wavefronts, ideal }, false));
        }
        let RequestCost { wavefronts, ideal, .. } = request.on_source_page(self.op)?;
        let pattern = (self.patterns.len() < MAX_KEPT).then_some(self.patterns.len());
        if let Some(position) = pattern {
            self.kept.insert(request, position);
            self.patterns.push(RequestPattern { request, certainty, count: 0, wavefronts, ideal });
        }
        Some((PricedRequest { pattern, wavefronts, ideal }, true))
    }

    pub(super) fn add(&mut self, priced: PricedRequest, times: u64) {
        self.wavefronts = self.wavefronts.saturating_add(times.saturating_mul(priced.wavefronts.into()));
        self.ideal = self.ideal.saturating_add(times.saturating_mul(priced.ideal.into()));
        if let Some(position) = priced.pattern {
            self.patterns[position].count = self.patterns[position].count.saturating_add(times);
        }
    }

    /// Drops the patterns that were priced and never counted. Nothing can be added afterwards.
    pub(super) fn close(&mut self) {
        self.kept = FxHashMap::default();
        self.patterns.retain(|pattern| pattern.count > 0);
    }
}

/// What one request takes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PricedRequest {
    /// Its position among the patterns, if it is kept.
    pub pattern: Option<usize>,
    pub wavefronts: u32,
    pub ideal: u32,
}
