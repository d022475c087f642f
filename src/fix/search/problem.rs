//! The input of the search for one array: the array, its launch, and what replay knows of the accesses to it.
//!
//! The other files of `search` ask their questions through [`LayoutProblem`], and count the wavefronts of layouts on
//! the [`ProblemWorkloads`] that are made from it. In `search`, a *member* is an access that replay placed in the
//! array, and a *possibility* is one set of argument values that fits the report.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::cuda::KernelSource;
use crate::fix::arrays::PlacedArray;
use crate::fix::layouts::{ArrayWorkload, RepeatedRequest};
use crate::gpu::banks::{LaneRequest, RequestCost};
use crate::gpu::request::Request;
use crate::profile::{AccessKind, Launch, Location, PerAccess, SharedOp, total};
use crate::python::KernelString;
use crate::replay::evidence::{AccessJudgements, Evidence, ReplayStatus};
use crate::replay::interpreter::AddressCertainty;
use crate::sass::{SharedAccess, SharedAccesses};

/// An array gets no fix if its *unseen* excess is at least this many times the rest. Unseen excess is that of untrusted
/// members, and of accesses with unknown addresses whose lines name the array.
const MAX_UNSEEN_RATIO: u64 = 3;

/// One array of one launch, with all that is known of its accesses.
pub struct LayoutProblem<'a> {
    pub launch: &'a Launch,
    /// All shared accesses of the launch, not only those to the array.
    pub accesses: &'a SharedAccesses<'a>,
    pub evidence: &'a Evidence,
    /// The unreported excess of each access: wavefronts that replay finds and ncu's Source page does not show.
    pub hidden_excess: &'a PerAccess<u64>,
    pub array: &'a Arc<PlacedArray>,
    pub source: Option<&'a KernelSource>,
    /// The Python string that holds the kernel, if one does.
    pub string: Option<&'a KernelString>,
}

/// Names the kernel and the array, for the start of a line in the log.
impl fmt::Display for LayoutProblem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.array.names().collect::<Vec<_>>().join(", ");
        let names = if names.is_empty() { "the array" } else { &names };
        write!(f, "{names} at {:#x} in {}", self.array.addresses.start, self.launch.name.function())
    }
}

impl LayoutProblem<'_> {
    /// The accesses that replay placed in the array.
    pub fn members(&self) -> impl Iterator<Item = &SharedAccess<'_>> {
        self.array.accesses.iter().map(|id| &self.accesses[id])
    }

    /// The accesses whose addresses are unknown and that may touch the array.
    pub fn suspects(&self) -> impl Iterator<Item = &SharedAccess<'_>> {
        self.array.suspects.iter().map(|id| &self.accesses[id])
    }

    /// The member with the most excess wavefronts.
    pub fn worst_member(&self) -> Option<&SharedAccess<'_>> {
        self.members().max_by_key(|access| access.cost.excess)
    }

    /// The operation of every access that may touch the array.
    pub fn ops(&self) -> Vec<SharedOp> {
        self.members().chain(self.suspects()).filter_map(|access| access.op).collect()
    }

    /// The requests of wgmma and TMA that begin in the array.
    pub fn requests_without_lanes(&self) -> impl Iterator<Item = &Request> {
        let is_inside =
            |request: &&Request| request.start().is_some_and(|start| self.array.start_around(start).is_some());
        self.evidence.without_lanes.iter().filter(is_inside)
    }

    /// Whether a fix may rest on the replayed addresses of an access.
    pub fn is_trusted(&self, access: &SharedAccess<'_>) -> bool {
        self.evidence.is_trusted(access.id)
    }

    /// Whether some request of an access has this certainty, under any set of arguments that fits.
    pub fn has_certainty(&self, access: &SharedAccess<'_>, certainty: AddressCertainty) -> bool {
        self.evidence.possibilities().iter().any(|judgements| judgements[&access.id].has(certainty))
    }

    /// The excess wavefronts of the members that are trusted.
    pub fn trusted_excess(&self) -> u64 {
        total(self.members().filter(|access| self.is_trusted(access)).map(|access| access.cost.excess))
    }

    /// The excess wavefronts of the members that are not trusted.
    pub fn untrusted_excess(&self) -> u64 {
        total(self.members().filter(|access| !self.is_trusted(access)).map(|access| access.cost.excess))
    }

    /// The unreported excess wavefronts of all members.
    pub fn total_hidden_excess(&self) -> u64 {
        total(self.members().filter_map(|access| self.hidden_excess.get(&access.id).copied()))
    }

    /// Whether so much of the array's excess is unseen (see `MAX_UNSEEN_RATIO`) that a fix for the rest would mislead.
    /// This also holds for an array without any excess.
    pub fn is_mostly_unseen(&self) -> bool {
        let named_suspects = self.suspects().filter(|access| self.array.is_named_by(access));
        let unseen = total(named_suspects.map(|access| access.cost.excess)).saturating_add(self.untrusted_excess());
        self.trusted_excess().saturating_add(self.total_hidden_excess()) <= unseen / MAX_UNSEEN_RATIO
    }

    /// Whether cp.async.cg fills the array.
    pub fn has_bypass_copy(&self) -> bool {
        self.members().any(|access| access.kind() == Some(AccessKind::BypassCopy))
    }

    /// Whether replay knows where in the array every use of it lies, so that the bytes which it saw untouched are free.
    pub fn is_wholly_seen(&self) -> bool {
        let is_placed = |access: &SharedAccess<'_>| {
            self.is_trusted(access)
                && self.evidence.status(access.id) != Some(ReplayStatus::Bounded)
                && !self.has_certainty(access, AddressCertainty::UpToBase)
        };
        self.members().all(is_placed) && self.array.suspects.is_empty() && self.unvisited_use().is_none()
    }

    /// The line of a conditional use of the array that made no access in this launch, as in a branch that never ran.
    pub fn unvisited_use(&self) -> Option<Location> {
        let source = self.source?;
        let ran = self.accesses.values().filter(|access| access.requests() != Some(0));
        let visited: BTreeSet<_> = ran.flat_map(|access| access.site.chain.iter().cloned()).collect();
        for buffer_use in self.array.buffers().iter().flat_map(|&id| source.profiled().uses_of(id)) {
            if buffer_use.is_access()
                && !buffer_use.guards.is_empty()
                && let Some(&statement) = buffer_use.statements.first()
            {
                let lines = source.unit.text.lines(statement);
                if !lines.contains_any(&visited) {
                    return Some(lines.first);
                }
            }
        }
        None
    }

    /// The requests that one access makes to the array under one set of arguments. There are none if the access is not
    /// trusted.
    pub fn requests_of(&self, access: &SharedAccess<'_>, judgements: &AccessJudgements) -> Vec<RepeatedRequest> {
        let mut requests = Vec::new();
        if let Some(op) = access.op
            && self.is_trusted(access)
        {
            let judgement = &judgements[&access.id];
            for pattern in judgement.trusted() {
                // With an unknown uniform offset, the addresses do not tell which range a request is in.
                let request = if pattern.certainty == AddressCertainty::UpToBase {
                    Some(pattern.request)
                } else {
                    self.moved_into_array(pattern.request)
                };
                requests.extend(request.map(|request| RepeatedRequest {
                    op,
                    request,
                    times: judgement.times(pattern),
                }));
            }
        }
        requests
    }

    /// If a request touches one of the array's `alike_arrays`, moves it to the same offsets in the array itself.
    /// Returns `None` for a request to an unrelated array, which an access through a pointer may also make.
    fn moved_into_array(&self, request: Request) -> Option<Request> {
        let (Some(lanes), Some(_)) = (request.lanes(), &self.array.declaration) else { return Some(request) };
        let start = lanes.active_addresses().find_map(|address| self.array.start_around(address))?;
        let addresses =
            lanes.addresses.map(|address| address.wrapping_sub(start).wrapping_add(self.array.addresses.start));
        Some(request.moved_to(LaneRequest { addresses, ..*lanes }))
    }

    /// A workload of requests to the array, whose wavefronts are counted as the hardware serves them, unreported excess
    /// included.
    pub fn workload(&self, demands: Vec<RepeatedRequest>) -> ArrayWorkload<'static> {
        ArrayWorkload { start: self.array.addresses.start, requests: demands, rule: &cost_on_hardware }
    }
}

fn cost_on_hardware(op: SharedOp, request: &Request) -> Option<RequestCost> {
    request.on_hardware(op)
}

/// The requests of all trusted accesses to an array.
pub struct ProblemWorkloads {
    /// One workload for each set of arguments that fits the report. There is just one unless an argument is unknown.
    pub by_possibility: Vec<ArrayWorkload<'static>>,
    /// The requests of all of `by_possibility` together, on which candidates are compared.
    pub combined: ArrayWorkload<'static>,
}

impl ProblemWorkloads {
    pub fn new(problem: &LayoutProblem<'_>) -> Self {
        let mut by_possibility = Vec::new();
        for judgements in problem.evidence.possibilities() {
            let requests = problem.members().flat_map(|access| problem.requests_of(access, judgements));
            by_possibility.push(problem.workload(requests.collect()));
        }
        let all_requests = by_possibility.iter().flat_map(|workload| workload.requests.iter().copied());
        let combined = problem.workload(all_requests.collect());
        Self { by_possibility, combined }
    }
}
