//! Wavefronts of cp.async, which pays for both of its ends. `docs/models.md` states the rules.

use arrayvec::ArrayVec;

use super::banks::{self, BANK_BYTES, LaneMask, LaneRequest, RequestCost, WAVEFRONT_BYTES, lanes, runs};
use crate::profile::{AccessKind, LANES, SharedOp};

const LINE_BYTES: u32 = 128;
pub const SECTOR_BYTES: u32 = 32;
const HALF_BYTES: u32 = 16;

/// The global side of a request. Only the place in a line matters, and which lines are equal or neighbours,
/// so lines are numbered anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CopySource {
    addresses: [u16; LANES],
    /// Whether it has a source size, which makes `.cg` go over the shared side twice.
    can_fill: bool,
}

impl CopySource {
    pub fn new(addresses: &[u32; LANES], active: LaneMask, can_fill: bool) -> Self {
        let mut order: ArrayVec<usize, LANES> = lanes(active).collect();
        order.sort_unstable_by_key(|&lane| addresses[lane]);
        let mut renumbered = [0; LANES];
        let (mut number, mut previous) = (0, None);
        for lane in order {
            let line = addresses[lane] / LINE_BYTES;
            number += previous.map_or(0, |previous: u32| (line - previous).min(2));
            previous = Some(line);
            renumbered[lane] = (number * LINE_BYTES + addresses[lane] % LINE_BYTES) as u16;
        }
        Self { addresses: renumbered, can_fill }
    }

    pub fn address(&self, lane: usize) -> u32 {
        self.addresses[lane].into()
    }

    /// The runs of consecutive addresses, each with its lanes in the order of their addresses.
    pub fn rows(&self, active: LaneMask, bytes: u32) -> Vec<Vec<usize>> {
        let mut order: Vec<_> = lanes(active).collect();
        order.sort_by_key(|&lane| self.address(lane));
        order.chunk_by(|&a, &b| self.address(b) - self.address(a) <= bytes).map(<[usize]>::to_vec).collect()
    }

    /// As it would be if each row started where a row of its length can start best.
    pub fn aligned(&self, active: LaneMask, bytes: u32) -> Self {
        let mut addresses = [0; LANES];
        for (number, row) in (0..).zip(self.rows(active, bytes)) {
            let first = self.address(row[0]);
            let alignment = (row.len() as u32 * bytes).next_power_of_two().min(LINE_BYTES);
            let start = number * 8 * LINE_BYTES + first % LINE_BYTES / alignment * alignment;
            for lane in row {
                addresses[lane] = start + self.address(lane) - first;
            }
        }
        Self::new(&addresses, active, self.can_fill)
    }
}

/// What ncu's Source page counts. The phases and conflicts are those of the shared side alone.
pub fn source_page(op: SharedOp, shared: &LaneRequest, source: &CopySource) -> RequestCost {
    let ideal = (shared.active.count_ones() * op.bytes).div_ceil(WAVEFRONT_BYTES);
    let (wavefronts, ideal) = match op.kind {
        AccessKind::BypassCopy if source.can_fill => {
            (bypassing(shared, source) + in_rounds(op, shared, source, false), 2 * ideal)
        }
        AccessKind::BypassCopy => (bypassing(shared, source), ideal),
        _ => (in_rounds(op, shared, source, true), ideal),
    };
    RequestCost { wavefronts, ideal: ideal.min(wavefronts), ..banks::source_page(op, shared) }
}

/// The sectors that `.cg` fetches from L2.
pub fn sectors(shared: &LaneRequest, source: &CopySource) -> u32 {
    pieces(shared, source).len() as u32
}

/// The lanes that one fetched sector serves. Sectors are numbered from address 0.
#[derive(Clone, Copy)]
struct SectorLanes {
    global: u32,
    shared: u32,
    /// Whether the first half goes to the second.
    is_crossed: bool,
    /// A bit for each global half that is wanted.
    halves: u32,
}

impl SectorLanes {
    /// What pieces must have in common to share a wavefront.
    fn family(&self) -> (u32, u32, bool, u32) {
        (self.global / 4, self.shared / 4, self.is_crossed, self.halves)
    }

    /// The two of the eight maps `shared = k ± global` that it obeys, a bit each.
    fn maps(&self) -> u32 {
        1 << (self.shared.wrapping_sub(self.global) % 4) | 16 << ((self.shared + self.global) % 4)
    }
}

fn pieces(shared: &LaneRequest, source: &CopySource) -> ArrayVec<SectorLanes, LANES> {
    let mut pieces: ArrayVec<SectorLanes, LANES> = ArrayVec::new();
    for lane in lanes(shared.active) {
        let (from, to) = (source.address(lane), shared.addresses[lane]);
        let piece = SectorLanes {
            global: from / SECTOR_BYTES,
            shared: to / SECTOR_BYTES,
            is_crossed: (from ^ to) & HALF_BYTES != 0,
            halves: 1 << (from / HALF_BYTES % 2),
        };
        let is_same = |other: &&mut SectorLanes| {
            (other.global, other.shared, other.is_crossed) == (piece.global, piece.shared, piece.is_crossed)
        };
        match pieces.iter_mut().find(is_same) {
            Some(other) => other.halves |= piece.halves,
            None => pieces.push(piece),
        }
    }
    pieces
}

/// `.cg`: each family of pieces takes as many wavefronts as it takes maps to cover them.
fn bypassing(shared: &LaneRequest, source: &CopySource) -> u32 {
    let mut pieces = pieces(shared, source);
    pieces.sort_unstable_by_key(SectorLanes::family);
    let fewest_maps = |family: &[SectorLanes]| {
        if family.iter().fold(u32::MAX, |common, piece| common & piece.maps()) != 0 {
            return 1;
        }
        let covers = |maps: &u32| family.iter().all(|piece| piece.maps() & maps != 0);
        (1..256).filter(covers).map(u32::count_ones).min().unwrap_or(4)
    };
    pieces.chunk_by(|a, b| a.family() == b.family()).map(fewest_maps).sum()
}

/// `.ca`: a phase's lanes go in rounds by shared bank, and each round pays for its conflicts on the global side.
fn in_rounds(op: SharedOp, shared: &LaneRequest, source: &CopySource, merges_sources: bool) -> u32 {
    let unit = op.bytes.max(BANK_BYTES);
    let slots = WAVEFRONT_BYTES / unit;
    let global = LaneRequest { addresses: source.addresses.map(u32::from), active: 0 };
    let reading = SharedOp { kind: if merges_sources { AccessKind::Store } else { AccessKind::Atomic }, ..op };
    let mut wavefronts = 0;
    for phase in runs(slots, LANES as u32) {
        let mut rounds: [LaneMask; LANES] = [0; LANES];
        let mut in_slot = [0; LANES];
        for lane in lanes(shared.active & phase) {
            let earlier = &mut in_slot[(shared.addresses[lane] / unit % slots) as usize];
            rounds[*earlier] |= 1 << lane;
            *earlier += 1;
        }
        for active in rounds.into_iter().take_while(|&round| round != 0) {
            wavefronts += banks::hardware(reading, &LaneRequest { active, ..global }).wavefronts;
        }
    }
    wavefronts
}

#[cfg(test)]
mod tests;
