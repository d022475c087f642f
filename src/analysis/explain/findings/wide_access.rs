//! Detects `wide-access`, on lines whose accesses take several wavefronts only because each lane moves more than 4
//! bytes.

use super::facts::LaunchFacts;
use crate::analysis::explain::lines::{EditPlace, LineSummary};
use crate::gpu::banks::BANK_BYTES;
use crate::profile::AccessKind;
use crate::sass::SharedAccess;

/// ncu's "N-way" figure is above 1, but the access takes only its ideal number of wavefronts.
#[derive(Clone, Debug, PartialEq)]
pub struct WideAccess {
    pub places: Vec<EditPlace>,
    /// The figures of the access with the most ways.
    pub widest: ReportedWays,
}

/// What ncu reports of a wide access.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReportedWays {
    /// The wavefronts per request, which ncu calls "N-way".
    pub ways: f64,
    /// The bytes that each lane moves.
    pub bytes: u32,
}

impl WideAccess {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        if facts.has_masked_conflicts() {
            return None;
        }
        let widest = facts.lines.iter().filter_map(|line| widest_on(line, facts)).max_by(by_ways)?;
        Some(Self { places: facts.places(|line| widest_on(line, facts).is_some())?, widest })
    }
}

/// The wide access with the most ways on a line. None if the line has excess, since then its ways are no false alarm.
fn widest_on(line: &LineSummary, facts: &LaunchFacts<'_>) -> Option<ReportedWays> {
    if line.has_any_excess() {
        return None;
    }
    line.accesses.iter().filter_map(|id| ways(&facts.accesses[id])).max_by(by_ways)
}

fn by_ways(a: &ReportedWays, b: &ReportedWays) -> std::cmp::Ordering {
    a.ways.total_cmp(&b.ways)
}

/// What ncu reports of an access, if it is wide and takes more than one wavefront per request.
fn ways(access: &SharedAccess<'_>) -> Option<ReportedWays> {
    let op = access.op.filter(|op| op.bytes > BANK_BYTES && op.kind != AccessKind::TensorRead)?;
    let ways = access.cost.wavefronts? as f64 / access.requests()? as f64;
    (ways > 1.0 && ways.is_finite()).then_some(ReportedWays { ways, bytes: op.bytes })
}
