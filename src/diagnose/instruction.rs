//! One instruction that touched shared memory, as answers list it.

use crate::correlate::Access;
use crate::evidence::{Evidence, Status};
use crate::profile::{AccessId, Cost, Location};

#[derive(Clone, Debug)]
pub struct Instruction {
    pub id: AccessId,
    /// As nvdisasm prints it.
    pub sass: Option<String>,
    pub requests: Option<u64>,
    pub cost: Cost,
    /// Its own line first, then each call that it was inlined into.
    pub chain: Vec<Location>,
    pub status: Status,
    /// Wavefronts for each request, by the Source page's rule.
    pub replayed_wavefronts: Option<f64>,
}

impl Instruction {
    pub fn new(access: &Access<'_>, evidence: &Evidence) -> Self {
        let judgement = evidence.accesses.get(&access.id);
        Self {
            id: access.id,
            sass: access.listing.text(access.id.offset()),
            requests: access.requests(),
            cost: access.cost,
            chain: access.site.chain.clone(),
            status: judgement.map_or(Status::unreached(access.kind()), |judgement| judgement.status),
            replayed_wavefronts: judgement.and_then(|judgement| judgement.wavefronts_per_request),
        }
    }

    /// As measured.
    pub fn wavefronts_per_request(&self) -> Option<f64> {
        Some(self.cost.wavefronts? as f64 / self.requests.filter(|&requests| requests > 0)? as f64)
    }
}
