use super::facts::LaunchFacts;
use crate::analysis::explain::lines::{EditPlace, LineSummary};
use crate::gpu::banks::BANK_BYTES;
use crate::profile::AccessKind;
use crate::sass::SharedAccess;

/// ncu's "N-way" figure is above 1, but the access is at its minimum.
#[derive(Clone, Debug, PartialEq)]
pub struct WideAccess {
    pub places: Vec<EditPlace>,
    /// That of the access with the most ways.
    pub widest: ReportedWays,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReportedWays {
    /// Wavefronts for each request.
    pub ways: f64,
    pub bytes: u32,
}

impl WideAccess {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        if facts.has_masked_conflicts() {
            return None;
        }
        let most_ways = |a: &ReportedWays, b: &ReportedWays| a.ways.total_cmp(&b.ways);
        let widest_of = |line: &LineSummary| {
            if line.has_any_excess() {
                return None;
            }
            line.accesses.iter().filter_map(|id| ways(&facts.accesses[id])).max_by(most_ways)
        };
        let widest = facts.lines.iter().filter_map(widest_of).max_by(most_ways)?;
        Some(Self { places: facts.places(|line| widest_of(line).is_some())?, widest })
    }
}

fn ways(access: &SharedAccess<'_>) -> Option<ReportedWays> {
    let op = access.op.filter(|op| op.bytes > BANK_BYTES && op.kind != AccessKind::TensorRead)?;
    let ways = access.cost.wavefronts? as f64 / access.requests()? as f64;
    (ways > 1.0 && ways.is_finite()).then_some(ReportedWays { ways, bytes: op.bytes })
}
