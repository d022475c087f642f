//! A launch's shared instructions, each with its counts, its kind and its place in the source.

use super::lines::{Site, site};
use crate::profile::{AccessKind, Cost, Execution, Launch, Offset, SharedOp};
use crate::sass::Listing;

pub struct Access<'a> {
    pub execution: &'a Execution,
    pub listing: Listing<'a>,
    pub offset: Offset,
    pub cost: Cost,
    /// Unknown without the code.
    pub op: Option<SharedOp>,
    pub site: Site,
    /// The text of the line that it is charged to.
    pub source: Option<&'a str>,
}

impl Access<'_> {
    pub fn kind(&self) -> Option<AccessKind> {
        self.op.map(|op| op.kind)
    }

    pub fn requests(&self) -> Option<u64> {
        self.execution.requests(self.offset)
    }
}

/// In the order of the launch's executions, which replay keeps too.
pub fn accesses(launch: &Launch) -> Vec<Access<'_>> {
    let mut accesses = Vec::new();
    for execution in &launch.executions {
        let listing = Listing::new(&execution.function.code, launch.arch);
        for counts in &execution.shared {
            let (offset, site) = (counts.offset, site(&execution.function.lines, counts.offset));
            let op = listing.at(offset).and_then(|instruction| instruction.shared_op());
            let source = site.charged().and_then(|location| launch.sources.line(location));
            accesses.push(Access { execution, listing, offset, cost: counts.cost, op, site, source });
        }
    }
    accesses
}
