use super::facts::Facts;
use crate::analysis::explain::lines::{Line, Place};
use crate::gpu::banks::BANK_BYTES;
use crate::profile::AccessKind;
use crate::sass::Access;

/// ncu's "N-way" figure is above 1, but the access is at its minimum.
#[derive(Clone, Debug, PartialEq)]
pub struct WideAccess {
    pub places: Vec<Place>,
    /// That of the access with the most ways.
    pub widest: Ways,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ways {
    /// Wavefronts for each request.
    pub ways: f64,
    pub bytes: u32,
}

impl WideAccess {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        if facts.has_masked_conflicts() {
            return None;
        }
        let most_ways = |a: &Ways, b: &Ways| a.ways.total_cmp(&b.ways);
        let widest_of = |line: &Line| {
            if line.has_any_excess() {
                return None;
            }
            line.accesses.iter().filter_map(|id| ways(&facts.accesses[id])).max_by(most_ways)
        };
        let widest = facts.lines.iter().filter_map(widest_of).max_by(most_ways)?;
        Some(Self { places: facts.places(|line| widest_of(line).is_some())?, widest })
    }
}

fn ways(access: &Access<'_>) -> Option<Ways> {
    let op = access.op.filter(|op| op.bytes > BANK_BYTES && op.kind != AccessKind::TensorRead)?;
    let ways = access.cost.wavefronts? as f64 / access.requests()? as f64;
    (ways > 1.0 && ways.is_finite()).then_some(Ways { ways, bytes: op.bytes })
}
