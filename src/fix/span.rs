//! The addresses that an access was seen to cover.

use std::ops::Range;

use crate::gpu::banks::LaneRequest;
use crate::profile::AccessId;
use crate::replay::evidence::{Evidence, Status};
use crate::replay::interpreter::Certainty;
use crate::sass::Access;

pub struct Span {
    pub access: AccessId,
    pub addresses: Range<u32>,
    /// False if they are all off by an unknown base.
    pub is_exact: bool,
}

impl Span {
    pub fn of(access: &Access<'_>, evidence: &Evidence) -> Option<Self> {
        if !evidence.is_trusted(access.id) && evidence.status(access.id)? != Status::NotModelled {
            return None;
        }
        let patterns = evidence.possibilities().iter().flat_map(|judgements| &judgements[&access.id].patterns);
        let is_exact = patterns.clone().all(|pattern| pattern.certainty != Certainty::UpToBase);
        let addresses = patterns.filter_map(|pattern| pattern.request.lanes()).flat_map(LaneRequest::active_addresses);
        let addresses = addresses.clone().min()?..addresses.max()? + access.op?.bytes;
        Some(Self { access: access.id, addresses, is_exact })
    }

    pub fn overlaps(&self, other: &Range<u32>) -> bool {
        self.addresses.start < other.end && other.start < self.addresses.end
    }
}
