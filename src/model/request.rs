//! The ways in which one instruction asks for shared memory.

use super::banks::{self, LaneRequest, Service};
use crate::profile::SharedOp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// Each active lane gives an address.
    Lanes(LaneRequest),
    /// cp.async: each active lane gives a shared address, and a global one to copy from.
    Copy { shared: LaneRequest },
    /// wgmma reads the matrix at `start` through a descriptor.
    Descriptor { start: u32 },
    /// TMA moves the bytes from `start` on: as a tensor map lays them out, or else as they lie.
    Bulk { start: u32, has_tensor_map: bool },
}

impl Request {
    /// The shared addresses of its lanes, if it has any.
    pub fn lanes(&self) -> Option<&LaneRequest> {
        match self {
            Self::Lanes(lanes) | Self::Copy { shared: lanes } => Some(lanes),
            Self::Descriptor { .. } | Self::Bulk { .. } => None,
        }
    }

    /// Where it begins, if it has no lanes.
    pub fn start(&self) -> Option<u32> {
        match *self {
            Self::Lanes(_) | Self::Copy { .. } => None,
            Self::Descriptor { start } | Self::Bulk { start, .. } => Some(start),
        }
    }

    /// What ncu's Source page counts for it, where a rule is known.
    pub fn on_source_page(&self, op: SharedOp) -> Option<Service> {
        Some(banks::source_page(op, self.lanes()?))
    }
}
