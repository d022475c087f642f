//! A launch's shared instructions, each with its counts, its kind and its place in the source.

use super::Listing;
use super::attribution::{CallSite, site};
use crate::profile::{AccessId, AccessKind, Cost, Execution, FunctionId, Launch, PerAccess, SharedOp};

pub struct SharedAccess<'a> {
    pub id: AccessId,
    pub execution: &'a Execution,
    pub listing: Listing<'a>,
    pub cost: Cost,
    /// Unknown without the code.
    pub op: Option<SharedOp>,
    pub site: CallSite,
    /// The text of the line that it is charged to.
    pub source: Option<&'a str>,
}

impl SharedAccess<'_> {
    pub fn kind(&self) -> Option<AccessKind> {
        self.op.map(|op| op.kind)
    }

    /// Whether it is a cp.async that ran and that ncu gave no wavefronts.
    pub fn is_lost(&self) -> bool {
        self.cost.wavefronts == Some(0)
    }

    pub fn requests(&self) -> Option<u64> {
        self.execution.requests(self.id.offset())
    }
}

pub type SharedAccesses<'a> = PerAccess<SharedAccess<'a>>;

pub fn accesses(launch: &Launch) -> SharedAccesses<'_> {
    let mut accesses = PerAccess::new();
    for (function, execution) in FunctionId::enumerate(&launch.executions) {
        let listing = Listing::new(&execution.function.code, launch.arch);
        for counts in &execution.shared {
            let id = AccessId::new(function, counts.offset);
            let site = site(&execution.function.lines, counts.offset);
            let op = listing.at(counts.offset).and_then(|instruction| instruction.shared_op());
            let source = site.charged().and_then(|location| launch.sources.line(location));
            accesses.insert(id, SharedAccess { id, execution, listing, cost: counts.cost, op, site, source });
        }
    }
    accesses
}
