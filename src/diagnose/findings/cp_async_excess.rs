use super::facts::Facts;
use crate::correlate::Access;
use crate::diagnose::lines::{Line, Place};
use crate::evidence::Status;
use crate::model::banks::WAVEFRONT_BYTES;
use crate::profile::AccessKind;
use crate::replay::Pattern;

/// A cp.async takes more wavefronts than its bytes need.
#[derive(Clone, Debug, PartialEq)]
pub struct CpAsyncExcess {
    pub places: Vec<Place>,
    pub fault: CopyFault,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CopyFault {
    /// Shared rows do not start at multiples of 128 bytes.
    PaddedRows,
    /// The shared addresses conflict as a store's would.
    SharedBanks,
    /// Nothing on the shared side explains it.
    GlobalSide,
}

impl CpAsyncExcess {
    pub(super) fn find(facts: &Facts<'_>) -> Option<Self> {
        let places = facts.places(concerns)?;
        let is_costly_copy =
            |access: &&Access<'_>| access.cost.excess > 0 && access.kind().is_some_and(AccessKind::is_copy);
        let copies = || facts.accesses.values().filter(is_costly_copy);
        let is_padded = |access: &Access<'_>| {
            let mut patterns =
                facts.evidence.accesses.get(&access.id).into_iter().flat_map(|judgement| &judgement.patterns);
            access.kind() == Some(AccessKind::BypassCopy) && patterns.any(straddles_rows)
        };
        let fault = if copies().any(is_padded) {
            CopyFault::PaddedRows
        } else if copies().any(|access| facts.evidence.status(access.id) == Some(Status::Verified)) {
            CopyFault::SharedBanks
        } else {
            CopyFault::GlobalSide
        };
        Some(Self { places, fault })
    }
}

pub(super) fn concerns(line: &Line) -> bool {
    line.has_excess_in(AccessKind::is_copy)
}

/// Whether eight lanes fill 128 consecutive bytes that do not start at a multiple of 128.
fn straddles_rows(pattern: &Pattern) -> bool {
    let mut rows = pattern.request.lanes().into_iter().flat_map(|lanes| lanes.addresses.chunks(8));
    rows.any(|row| row.windows(2).all(|pair| pair[1] == pair[0] + 16) && row[0] % WAVEFRONT_BYTES != 0)
}
