//! The ways in which one instruction asks for shared memory.

use super::banks::{self, LaneRequest, RequestCost};
use super::copies::{self, CopySource};
use crate::profile::{AccessKind, SharedOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// Each active lane gives an address.
    Lanes(LaneRequest),
    /// cp.async: each active lane gives a shared address, and a global one to copy from, which may be unknown.
    Copy { shared: LaneRequest, source: Option<CopySource> },
    /// wgmma reads the matrix at `start` through a descriptor.
    Descriptor { start: u32 },
    /// TMA moves the bytes from `start` on: as a tensor map lays them out, or else as they lie.
    Bulk { start: u32, has_tensor_map: bool },
}

impl Request {
    /// The shared addresses of its lanes, if it has any.
    pub fn lanes(&self) -> Option<&LaneRequest> {
        match self {
            Self::Lanes(lanes) | Self::Copy { shared: lanes, .. } => Some(lanes),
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
    pub fn on_source_page(&self, op: SharedOp) -> Option<RequestCost> {
        match self {
            Self::Copy { shared, source: Some(source) } => Some(copies::source_page(op, shared, source)),
            _ => Some(banks::source_page(op, self.lanes()?)),
        }
    }

    /// What it costs the hardware, whose ideal is lower than the Source page's for wide loads that pair up.
    pub fn on_hardware(&self, op: SharedOp) -> Option<RequestCost> {
        let Self::Lanes(lanes) = self else { return self.on_source_page(op) };
        let service = banks::hardware(op, lanes);
        Some(RequestCost { ideal: service.ideal.min(service.wavefronts - service.conflicts), ..service })
    }

    /// The same request at other shared addresses.
    pub fn moved_to(&self, shared: LaneRequest) -> Self {
        match *self {
            Self::Copy { source, .. } => Self::Copy { shared, source },
            _ => Self::Lanes(shared),
        }
    }
}

/// Those that a `cp.async.cg` takes from L2, for each request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sectors {
    pub fetched: f64,
    pub needed: f64,
}

impl Sectors {
    /// Each request comes with how often it is made. None for other accesses, and where no source is known.
    pub fn of(op: SharedOp, all: impl Iterator<Item = (Request, f64)>) -> Option<Self> {
        if op.kind != AccessKind::BypassCopy {
            return None;
        }
        let (mut fetched, mut needed, mut requests) = (0.0, 0.0, 0.0);
        for (request, times) in all {
            if let Request::Copy { shared, source: Some(source) } = request {
                fetched += times * f64::from(copies::sectors(&shared, &source));
                needed += times * f64::from((shared.active.count_ones() * op.bytes).div_ceil(copies::SECTOR_BYTES));
                requests += times;
            }
        }
        (requests > 0.0).then(|| Self { fetched: fetched / requests, needed: needed / requests })
    }

    /// Those fetched, as a multiple of those needed.
    pub fn fetches(self) -> f64 {
        (self.fetched / self.needed).max(1.0)
    }
}
