//! Lays out which lanes want which bank in one request, phase by phase. `render` draws these maps, and `classifier`
//! reads the busiest bank from them.

use crate::fix::Placement;
use crate::gpu::banks::{self, BANK_BYTES, LaneMask, LaneRequest, RequestCost, lanes};
use crate::gpu::generation::Generation;
use crate::profile::SharedOp;

/// One warp's request. It is kept in this small form until someone asks for its map. Fields and functions that hold one
/// for drawing call it a `picture`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedRequest {
    pub op: SharedOp,
    pub request: LaneRequest,
    /// The GPU generation whose rule serves the request. None stands for the Source page's rule, which a report's
    /// counts follow.
    pub generation: Option<Generation>,
}

/// How the banks serve one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BankMap {
    pub banks: u32,
    pub wavefronts: u32,
    pub ideal: u32,
    /// The phases that have an active lane, and so take a wavefront.
    pub phases: Vec<PhaseMap>,
}

/// How the banks serve one phase, which is a group of lanes that is served together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PhaseMap {
    pub first_lane: u32,
    pub last_lane: u32,
    pub wavefronts: u32,
    pub cells: Vec<BankCell>,
}

/// An address that some lanes want.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BankCell {
    pub bank: u32,
    /// The number of banks that the access covers.
    pub span: u32,
    /// The number of other words that this cell's bank serves before it.
    pub depth: u32,
    /// The number of words that this cell's bank serves in the phase.
    pub ways: u32,
    pub address: u32,
    /// The lanes that want the address. More than one make a broadcast.
    pub lanes: Vec<u32>,
}

impl PhaseMap {
    /// The number of cells in the phase's busiest bank.
    pub fn depth(&self) -> u32 {
        self.cells.iter().map(|cell| cell.depth + 1).max().unwrap_or(0)
    }
}

impl SavedRequest {
    /// The phases and wavefronts that the request takes.
    pub fn cost(&self) -> RequestCost {
        match self.generation {
            Some(generation) => generation.serve(self.op, &self.request),
            None => banks::source_page(self.op, &self.request),
        }
    }

    /// The same request under another layout. If the layout splits a vector access, this is its first piece.
    pub fn under(&self, placement: &Placement) -> Option<Self> {
        placement.move_request(self.op, &self.request).next().map(|(op, request)| Self { op, request, ..*self })
    }

    /// Works out the bank of each active lane, and the order in which each bank serves its words.
    pub fn map(&self) -> BankMap {
        let (service, generation) = (self.cost(), self.generation.unwrap_or(Generation::Modern));
        let mut phases = Vec::new();
        for phase in service.phases.iter().filter(|phase| phase.wavefronts > 0) {
            phases.push(PhaseMap {
                first_lane: phase.lanes.trailing_zeros(),
                last_lane: phase.lanes.ilog2(),
                wavefronts: phase.wavefronts * banks::passes(self.op.kind),
                cells: self.cells(generation, phase.lanes),
            });
        }
        BankMap { banks: generation.banks(), wavefronts: service.wavefronts, ideal: service.ideal, phases }
    }

    /// The words that the active lanes of `group` want. Lanes that are served by one broadcast share a cell.
    fn cells(&self, generation: Generation, group: LaneMask) -> Vec<BankCell> {
        let span = self.op.bytes.max(BANK_BYTES).div_ceil(generation.word_bytes());
        let mut cells: Vec<BankCell> = Vec::new();
        for lane in lanes(group & self.request.active) {
            let address = self.request.addresses[lane];
            let bank = generation.bank(address);
            let joins = |cell: &&mut BankCell| {
                cell.bank == bank
                    && generation.row(cell.address) == generation.row(address)
                    && banks::merges_lanes(self.op.kind)
            };
            if let Some(cell) = cells.iter_mut().find(joins) {
                cell.lanes.push(lane as u32);
            } else {
                let depth = cells.iter().filter(|cell| cell.bank == bank).count() as u32;
                cells.push(BankCell { bank, span, depth, ways: 0, address, lanes: vec![lane as u32] });
            }
        }
        let banks: Vec<_> = cells.iter().map(|cell| cell.bank).collect();
        for cell in &mut cells {
            cell.ways = banks.iter().filter(|&&bank| bank == cell.bank).count() as u32;
        }
        cells
    }
}
