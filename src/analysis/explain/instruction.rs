//! One instruction that touched shared memory, as answers list it.

use crate::profile::{AccessId, Cost, Launch, Location};
use crate::replay::evidence::{Evidence, ReplayStatus};
use crate::sass::SharedAccess;

#[derive(Clone, Debug)]
pub struct InstructionSummary {
    pub id: AccessId,
    /// As nvdisasm prints it.
    pub sass: Option<String>,
    pub requests: Option<u64>,
    /// Where an unknown decides the requests, only its ratios hold.
    pub cost: Cost,
    /// Whether `cost` is all that it takes.
    pub is_total: bool,
    pub wavefronts_per_request: Option<f64>,
    /// Its own line first, then each call that it was inlined into.
    pub chain: Vec<Location>,
    pub status: ReplayStatus,
    /// Wavefronts for each request, by the Source page's rule.
    pub replayed_wavefronts: Option<f64>,
}

impl InstructionSummary {
    pub fn new(access: &SharedAccess<'_>, launch: &Launch, evidence: &Evidence) -> Self {
        let judgement = evidence.accesses.get(&access.id);
        Self {
            id: access.id,
            sass: access.listing.text(access.id.offset()),
            requests: access.requests().filter(|_| launch.counts(access.id)),
            is_total: launch.counts(access.id) && launch.unknown_addresses(access.id).is_none(),
            wavefronts_per_request: access
                .cost
                .wavefronts
                .zip(access.requests().filter(|&requests| requests > 0))
                .map(|(wavefronts, requests)| wavefronts as f64 / requests as f64),
            cost: access.cost,
            chain: access.site.chain.clone(),
            status: judgement.map_or(ReplayStatus::unreached(access.kind()), |judgement| judgement.status),
            replayed_wavefronts: judgement.and_then(|judgement| judgement.wavefronts_per_request),
        }
    }
}
