//! One array of a launch, and all that is known of the accesses to it.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::array::PlacedArray;
use super::workload::RepeatedRequest;
use crate::cuda::KernelSource;
use crate::gpu::banks::LaneRequest;
use crate::gpu::request::Request;
use crate::profile::{Launch, Location, PerAccess, SharedOp, total};
use crate::replay::evidence::{AccessJudgements, Evidence};
use crate::replay::interpreter::AddressCertainty;
use crate::sass::{SharedAccess, SharedAccesses};

pub struct LayoutProblem<'a> {
    pub launch: &'a Launch,
    pub accesses: &'a SharedAccesses<'a>,
    pub evidence: &'a Evidence,
    /// Excess that replay shows and the Source page does not.
    pub hidden: &'a PerAccess<u64>,
    pub array: &'a Arc<PlacedArray>,
    pub source: Option<&'a KernelSource>,
}

impl LayoutProblem<'_> {
    /// A use of the array in the source that made no access in this launch, as in a branch or a build that did not run.
    pub fn unvisited_use(&self) -> Option<Location> {
        let source = self.source?;
        let ran = self.accesses.values().filter(|access| access.requests() != Some(0));
        let visited: FxHashSet<_> = ran.flat_map(|access| &access.site.chain).collect();
        let uses = self.array.buffers().iter().flat_map(|&id| source.profiled().uses_of(id));
        let conditional = uses.filter(|each| each.is_access() && !each.guards.is_empty());
        let mut lines = conditional.filter_map(|each| Some(source.unit.text.lines(*each.statements.first()?)));
        lines.find(|own| !visited.iter().any(|location| own.contain(location))).map(|own| own.first)
    }

    pub fn members(&self) -> impl Iterator<Item = &SharedAccess<'_>> {
        self.array.members.iter().map(|id| &self.accesses[id])
    }

    pub fn suspects(&self) -> impl Iterator<Item = &SharedAccess<'_>> {
        self.array.suspects.iter().map(|id| &self.accesses[id])
    }

    pub fn ops(&self) -> Vec<SharedOp> {
        self.members().chain(self.suspects()).filter_map(|access| access.op).collect()
    }

    /// The requests of wgmma and TMA that begin in the array.
    pub fn without_lanes(&self) -> impl Iterator<Item = &Request> {
        let is_inside =
            |request: &&Request| request.start().is_some_and(|start| self.array.start_around(start).is_some());
        self.evidence.without_lanes.iter().filter(is_inside)
    }

    pub fn is_trusted(&self, access: &SharedAccess<'_>) -> bool {
        self.evidence.is_trusted(access.id)
    }

    pub fn has(&self, access: &SharedAccess<'_>, certainty: AddressCertainty) -> bool {
        self.evidence.possibilities().iter().any(|judgements| judgements[&access.id].has(certainty))
    }

    pub fn trusted_excess(&self) -> u64 {
        total(self.members().filter(|access| self.is_trusted(access)).map(|access| access.cost.excess))
    }

    pub fn untrusted_excess(&self) -> u64 {
        total(self.members().filter(|access| !self.is_trusted(access)).map(|access| access.cost.excess))
    }

    pub fn hidden_excess(&self) -> u64 {
        total(self.members().filter_map(|access| self.hidden.get(&access.id).copied()))
    }

    /// None for a request to another array, which an access through a pointer that may be either also makes.
    fn within_array(&self, request: Request) -> Option<Request> {
        let Some(lanes) = request.lanes().filter(|_| self.array.declaration.is_some()) else { return Some(request) };
        let start = lanes.active_addresses().find_map(|address| self.array.start_around(address))?;
        let addresses =
            lanes.addresses.map(|address| address.wrapping_sub(start).wrapping_add(self.array.addresses.start));
        Some(request.moved_to(LaneRequest { addresses, ..*lanes }))
    }

    /// Under one set of arguments that fits. Those to a twin are moved to the same place in the array itself.
    pub fn demands(&self, judgements: &AccessJudgements) -> Vec<RepeatedRequest> {
        self.members().flat_map(|access| self.demands_of(access, judgements)).collect()
    }

    /// None for an access that is not trusted.
    pub fn demands_of(&self, access: &SharedAccess<'_>, judgements: &AccessJudgements) -> Vec<RepeatedRequest> {
        let mut demands = Vec::new();
        if let Some(op) = access.op
            && self.is_trusted(access)
        {
            let judgement = &judgements[&access.id];
            for pattern in judgement.trusted() {
                let request = if pattern.certainty == AddressCertainty::UpToBase {
                    Some(pattern.request)
                } else {
                    self.within_array(pattern.request)
                };
                demands.extend(request.map(|request| RepeatedRequest { op, request, times: judgement.times(pattern) }));
            }
        }
        demands
    }
}
