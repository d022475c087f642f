//! Lists a launch's shared accesses, each with its counts, its kind and its place in the source.
//!
//! This joins a profile's counts with its code and its line table. Replay's checks and the analysis start from the
//! result.

use super::Listing;
use super::attribution::{CallSite, call_site};
use crate::profile::{AccessId, AccessKind, Cost, Execution, FunctionId, Launch, PerAccess, SharedOp};

/// One instruction that touched shared memory in a launch.
pub struct SharedAccess<'a> {
    pub id: AccessId,
    /// The counts of the function that the instruction is in.
    pub execution: &'a Execution,
    /// The code of that function.
    pub listing: Listing<'a>,
    pub cost: Cost,
    /// The kind and width of the access, or `None` if the instruction cannot be read.
    pub op: Option<SharedOp>,
    /// The instruction's source line, and the calls that it was inlined into.
    pub site: CallSite,
    /// The text of the line that the access is charged to, which `attribution` chooses.
    pub source: Option<&'a str>,
}

impl SharedAccess<'_> {
    pub fn kind(&self) -> Option<AccessKind> {
        self.op.map(|op| op.kind)
    }

    /// Whether the access ran and ncu gave it no wavefronts. That happens to some `cp.async`, and to whole kernels that
    /// ncu fails to measure.
    pub fn lacks_wavefronts(&self) -> bool {
        self.cost.wavefronts == Some(0)
    }

    /// How often a warp executed the instruction, if that was collected.
    pub fn requests(&self) -> Option<u64> {
        self.execution.requests(self.id.offset())
    }
}

/// All shared accesses of a launch, in the order of the code.
pub type SharedAccesses<'a> = PerAccess<SharedAccess<'a>>;

/// Lists the shared accesses of the kernel and of its callees.
pub fn accesses(launch: &Launch) -> SharedAccesses<'_> {
    let mut accesses = PerAccess::new();
    for (function, execution) in FunctionId::enumerate(&launch.executions) {
        let listing = Listing::new(&execution.function.code, launch.arch);
        for counts in &execution.shared {
            let id = AccessId::new(function, counts.offset);
            let site = call_site(&execution.function.lines, counts.offset);
            let op = listing.at(counts.offset).and_then(|instruction| instruction.shared_op());
            let source = site.charged().and_then(|location| launch.sources.line(location));
            accesses.insert(id, SharedAccess { id, execution, listing, cost: counts.cost, op, site, source });
        }
    }
    accesses
}
