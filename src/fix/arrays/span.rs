//! Reduces the replayed requests of an access to the range of addresses that they cover. The rest of `arrays` assigns
//! accesses to arrays by these ranges.

use std::ops::Range;

use crate::gpu::banks::LaneRequest;
use crate::profile::AccessId;
use crate::replay::evidence::{Evidence, ReplayStatus};
use crate::replay::interpreter::AddressCertainty;
use crate::sass::SharedAccess;

/// The bytes from the lowest to the highest that replay saw one access touch.
pub struct AddressSpan {
    pub access: AccessId,
    pub addresses: Range<u32>,
    /// Whether the addresses are the true ones. If not, some requests are off by an unknown uniform offset.
    pub is_exact: bool,
}

impl AddressSpan {
    /// The span of an access, or `None` if replay has no addresses for it that can be relied on.
    pub fn of(access: &SharedAccess<'_>, evidence: &Evidence) -> Option<Self> {
        // An access that is not modelled has no trusted cost, but its addresses still show which array it touches.
        if !evidence.is_trusted(access.id) && evidence.status(access.id)? != ReplayStatus::NotModelled {
            return None;
        }
        let patterns = evidence.possibilities().iter().flat_map(|judgements| &judgements[&access.id].patterns);
        let is_exact = patterns.clone().all(|pattern| pattern.certainty != AddressCertainty::UpToBase);
        let addresses = patterns.filter_map(|pattern| pattern.request.lanes()).flat_map(LaneRequest::active_addresses);
        let addresses = addresses.clone().min()?..addresses.max()? + access.op?.bytes;
        Some(Self { access: access.id, addresses, is_exact })
    }

    pub fn overlaps(&self, other: &Range<u32>) -> bool {
        self.addresses.start < other.end && other.start < self.addresses.end
    }
}
