//! Summarises one instruction that touched shared memory. `kernel_analysis` makes these for the answers that list
//! instructions.

use crate::profile::{AccessId, Cost, Launch, Location};
use crate::replay::evidence::{Evidence, ReplayStatus};
use crate::sass::SharedAccess;

/// The counts of one shared-memory instruction, and what replay made of it.
#[derive(Clone, Debug)]
pub struct InstructionSummary {
    pub id: AccessId,
    /// The instruction as nvdisasm prints it.
    pub sass: Option<String>,
    /// How often a warp executed it. None if that is unknown.
    pub requests: Option<u64>,
    /// Its wavefronts, ideal and excess. Unless `is_total`, only the ratios between these three are right.
    pub cost: Cost,
    /// Whether `cost` is the total for the launch. It is false where an unknown value decides the number of requests or
    /// the addresses.
    pub is_total: bool,
    pub wavefronts_per_request: Option<f64>,
    /// The instruction's own line, then each call that it was inlined into.
    pub chain: Vec<Location>,
    pub status: ReplayStatus,
    /// The wavefronts per request that replay gives, by the Source page's rule.
    pub replayed_wavefronts: Option<f64>,
}

impl InstructionSummary {
    pub fn new(access: &SharedAccess<'_>, launch: &Launch, evidence: &Evidence) -> Self {
        let judgement = evidence.accesses.get(&access.id);
        let is_counted = launch.knows_count_of(access.id);
        let wavefronts_per_request = match (access.cost.wavefronts, access.requests()) {
            (Some(wavefronts), Some(requests)) if requests > 0 => Some(wavefronts as f64 / requests as f64),
            _ => None,
        };
        Self {
            id: access.id,
            sass: access.listing.text(access.id.offset()),
            requests: if is_counted { access.requests() } else { None },
            is_total: is_counted && launch.unknown_addresses(access.id).is_none(),
            wavefronts_per_request,
            cost: access.cost,
            chain: access.site.chain.clone(),
            status: judgement.map_or(ReplayStatus::unreached(access.kind()), |judgement| judgement.status),
            replayed_wavefronts: judgement.and_then(|judgement| judgement.wavefronts_per_request),
        }
    }
}
