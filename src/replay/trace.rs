//! The requests that replay has seen at each shared instruction.

use rustc_hash::FxHashMap;

use super::value::Origins;
use crate::model::banks::{self, Request};
use crate::profile::SharedOp;

/// Further distinct requests of one instruction are counted but not kept.
const MAX_KEPT: usize = 2048;

/// A request that came up `count` times.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub request: Request,
    pub count: u32,
    /// By the Source page's rule.
    pub wavefronts: u32,
    pub ideal: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// Includes requests with no lane active, as ncu's count does.
    pub requests: u64,
    pub wavefronts: u64,
    pub ideal: u64,
    pub threads: u64,
    pub patterns: Vec<Pattern>,
    known: FxHashMap<Request, usize>,
    /// What its addresses depend on, beyond an addend common to the warp.
    pub address_origins: Origins,
    /// What the choice of its lanes may depend on.
    pub lane_origins: Origins,
    /// Whether its own guard was unknown and taken as true.
    pub guard_assumed: bool,
}

impl Trace {
    /// Says whether the request is a new one.
    pub fn record(&mut self, op: SharedOp, request: &Request) -> bool {
        let known = self.known.get(request).copied();
        let pattern = known.map(|position| self.patterns[position]).unwrap_or_else(|| {
            let service = banks::source_page(op, request);
            Pattern { request: *request, count: 1, wavefronts: service.wavefronts, ideal: service.ideal }
        });
        self.wavefronts += u64::from(pattern.wavefronts);
        self.ideal += u64::from(pattern.ideal);
        match known {
            Some(position) => self.patterns[position].count += 1,
            None if self.patterns.len() < MAX_KEPT => {
                self.known.insert(*request, self.patterns.len());
                self.patterns.push(pattern);
            }
            None => {}
        }
        known.is_none()
    }
}
