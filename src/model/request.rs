//! The ways in which one instruction asks for shared memory.

use super::banks::{self, LaneRequest, Service};
use crate::profile::SharedOp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// Each active lane gives an address.
    Lanes(LaneRequest),
    /// cp.async: each active lane gives a shared address, and a global one to copy from.
    Copy { shared: LaneRequest },
}

impl Request {
    pub fn new(op: SharedOp, lanes: LaneRequest) -> Self {
        if op.kind.is_copy() { Self::Copy { shared: lanes } } else { Self::Lanes(lanes) }
    }

    /// The shared addresses of its lanes.
    pub fn lanes(&self) -> &LaneRequest {
        match self {
            Self::Lanes(lanes) | Self::Copy { shared: lanes } => lanes,
        }
    }

    /// What ncu's Source page counts for it.
    pub fn on_source_page(&self, op: SharedOp) -> Service {
        banks::source_page(op, self.lanes())
    }
}
