//! The addresses that an access was seen to cover.

use std::ops::Range;

use crate::gpu::banks::LaneRequest;
use crate::profile::AccessId;
use crate::replay::evidence::{Evidence, ReplayStatus};
use crate::replay::interpreter::AddressCertainty;
use crate::sass::SharedAccess;

pub struct AddressSpan {
    pub access: AccessId,
    pub addresses: Range<u32>,
    /// False if they are all off by an unknown base.
    pub is_exact: bool,
}

impl AddressSpan {
    pub fn of(access: &SharedAccess<'_>, evidence: &Evidence) -> Option<Self> {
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
