//! Which lane meets which bank, phase by phase.

use crate::fix::Placement;
use crate::gpu::banks::{self, BANK_BYTES, LaneMask, LaneRequest, RequestCost, lanes};
use crate::gpu::generation::Generation;
use crate::profile::SharedOp;

/// One request, kept small until someone draws it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SavedRequest {
    pub op: SharedOp,
    pub request: LaneRequest,
    /// The rule to draw it by; none for the Source page's, which a report's counts follow.
    pub generation: Option<Generation>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BankMap {
    pub banks: u32,
    pub wavefronts: u32,
    pub ideal: u32,
    /// Those with an active lane.
    pub phases: Vec<PhaseMap>,
}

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
    /// How many banks it covers.
    pub span: u32,
    /// How many other words of its bank are served before it.
    pub depth: u32,
    /// How many its bank serves in all.
    pub ways: u32,
    pub address: u32,
    /// More than one is a broadcast.
    pub lanes: Vec<u32>,
}

impl PhaseMap {
    pub fn depth(&self) -> u32 {
        self.cells.iter().map(|cell| cell.depth + 1).max().unwrap_or(0)
    }
}

impl SavedRequest {
    pub fn service(&self) -> RequestCost {
        self.generation.map_or_else(
            || banks::source_page(self.op, &self.request),
            |generation| generation.serve(self.op, &self.request),
        )
    }

    /// The same request under another layout; of a split vector, its first piece.
    pub fn under(&self, placement: &Placement) -> Option<Self> {
        placement.rewrite(self.op, &self.request).next().map(|(op, request)| Self { op, request, ..*self })
    }

    pub fn map(&self) -> BankMap {
        let (service, generation) = (self.service(), self.generation.unwrap_or(Generation::Modern));
        let phase = |phase: &banks::Phase| PhaseMap {
            first_lane: phase.lanes.trailing_zeros(),
            last_lane: phase.lanes.ilog2(),
            wavefronts: phase.wavefronts * banks::passes(self.op.kind),
            cells: self.cells(generation, phase.lanes),
        };
        let phases = service.phases.iter().filter(|phase| phase.wavefronts > 0).map(phase).collect();
        BankMap { banks: generation.banks(), wavefronts: service.wavefronts, ideal: service.ideal, phases }
    }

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
        cells.iter_mut().for_each(|cell| cell.ways = banks.iter().filter(|&&bank| bank == cell.bank).count() as u32);
        cells
    }
}
