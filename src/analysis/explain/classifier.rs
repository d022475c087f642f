//! Names the pattern of a conflict from the replayed requests of some instructions. `parts` calls it.
//!
//! It takes the worst trusted request, and tries these patterns in order: a fault of cp.async, lanes that are only
//! scattered over phases, atomics on one word, and a regular stride. What is left is irregular.
//!
//! ```text
//! float tile[32][32];  x = tile[lane][k];
//!
//! addresses 4k, 4k + 128, 4k + 256, ...   all in bank k, 32 wavefronts
//! Strided: the lanes are 128 bytes (1 row of tile) apart, 32 ways, the whole warp
//! ```

use std::sync::Arc;

use super::bank_map::{BankCell, SavedRequest};
use super::cause::{BankCollision, Conflict, Distance, LaneGroup, RowsOf, Stride};
use super::copies;
use crate::fix::PlacedArray;
use crate::gpu::banks::{self, BANK_BYTES, WAVEFRONT_BYTES};
use crate::gpu::generation::Generation;
use crate::gpu::request::Request;
use crate::gpu::shape::{AddressShape, worst_phase};
use crate::profile::{AccessId, AccessKind, LANES};
use crate::replay::evidence::AccessJudgements;
use crate::replay::interpreter::RequestPattern;
use crate::sass::SharedAccess;

/// Up to this many equally bad requests are searched for one with a regular pattern.
const MAX_COMPARED: usize = 16;
/// This many conflicting requests are searched for strides that double.
const MAX_STRIDES: usize = 512;

/// Classifies the conflict of a group of instructions, under one set of kernel arguments.
pub struct ConflictClassifier<'a> {
    /// The instructions to classify together.
    pub members: &'a [&'a SharedAccess<'a>],
    /// What replay found for each access, under one set of arguments that fits the counts.
    pub judgements: &'a AccessJudgements,
    pub arrays: &'a [Arc<PlacedArray>],
    /// Whether the conflict is masked: it is in wide loads that the Source page counts as ideal. Requests are then
    /// costed by the hardware's rule, and not by the Source page's.
    pub is_masked: bool,
}

/// A replayed request whose addresses can be trusted, with its cost.
#[derive(Clone, Copy)]
struct TrustedRequest<'a> {
    access: AccessId,
    pattern: &'a RequestPattern,
    picture: SavedRequest,
    excess: u32,
    wavefronts: u32,
}

impl TrustedRequest<'_> {
    fn badness(&self) -> (u32, u32) {
        (self.excess, self.wavefronts)
    }

    /// Whether lanes really conflict in a bank. Excess can also come from lanes that are only spread over the phases.
    fn has_bank_conflict(&self) -> bool {
        let SavedRequest { op, request, .. } = self.picture;
        let has_slow_phase = self.picture.cost().phases.iter().any(|phase| phase.wavefronts > 1);
        self.excess > 0 && has_slow_phase && banks::hardware(op, &request).conflicts > 0
    }

    /// The pattern of the addresses in the request's worst phase.
    fn shape(&self) -> AddressShape {
        AddressShape::of(&self.picture.request, worst_phase(&self.picture.request, &self.picture.cost()))
    }
}

impl<'a> ConflictClassifier<'a> {
    fn trusted_requests(&self) -> impl Iterator<Item = TrustedRequest<'a>> {
        let is_masked = self.is_masked;
        let known =
            self.members.iter().filter_map(|access| Some((access.id, access.op?, self.judgements.get(&access.id)?)));
        known.flat_map(move |(access, op, judgement)| {
            judgement.trusted().iter().filter_map(move |pattern| {
                let generation = is_masked.then_some(Generation::Modern);
                let picture = SavedRequest { op, request: *pattern.request.lanes()?, generation };
                let excess = if is_masked { pattern.request.on_hardware(op)?.excess() } else { pattern.excess() };
                Some(TrustedRequest { access, pattern, picture, excess, wavefronts: pattern.wavefronts })
            })
        })
    }

    fn conflicting(&self) -> impl Iterator<Item = TrustedRequest<'a>> {
        self.trusted_requests().filter(|trusted| trusted.excess > 0)
    }

    fn worst(&self) -> Option<TrustedRequest<'a>> {
        self.worst_of(|_| true)
    }

    /// Of the requests that pass `is_wanted`, the one with the most excess, and then the most wavefronts.
    fn worst_of(&self, is_wanted: impl Fn(&TrustedRequest<'a>) -> bool) -> Option<TrustedRequest<'a>> {
        let worst = self.trusted_requests().filter(&is_wanted).map(|trusted| trusted.badness()).max()?;
        let equally_bad = || {
            self.trusted_requests().filter(&is_wanted).filter(|trusted| trusted.badness() == worst).take(MAX_COMPARED)
        };
        // A request that wraps around the array's end is as bad as the others, but harder to describe.
        equally_bad().find(|trusted| trusted.shape() != AddressShape::Irregular).or_else(|| equally_bad().next())
    }

    /// The worst request, to draw as a map of the banks. None if the banks alone do not explain its cost, as for some
    /// copies.
    pub fn picture(&self) -> Option<SavedRequest> {
        let worst = self.worst()?;
        let is_drawable = worst.picture.op.kind != AccessKind::BypassCopy || worst.excess == 0;
        (is_drawable && (self.is_masked || worst.picture.cost().wavefronts == worst.wavefronts))
            .then_some(worst.picture)
    }

    /// Whether some request's addresses are only a sample of those that data may pick.
    pub fn is_sampled(&self) -> bool {
        self.trusted_requests().any(|trusted| trusted.pattern.certainty.is_sampled())
    }

    /// The pattern of the conflict. None if no trusted request has excess.
    pub fn conflict(&self) -> Option<Conflict> {
        let worst = self.worst().filter(|worst| worst.excess > 0)?;

        if matches!(worst.pattern.request, Request::Copy { .. }) {
            let all = self.trusted_requests().map(|trusted| (trusted.pattern.request, trusted.pattern.count as f64));
            if let Some(conflict) = copies::conflict(worst.picture.op, &worst.pattern.request, all) {
                return Some(Conflict::Copy(conflict));
            }
        }
        let worst =
            if worst.has_bank_conflict() { Some(worst) } else { self.worst_of(TrustedRequest::has_bank_conflict) };
        let Some(worst) = worst else {
            return Some(Conflict::ScatteredLanes);
        };
        let SavedRequest { op, request, .. } = worst.picture;
        let service = worst.picture.cost();
        let ways = service.phases.iter().map(|phase| phase.wavefronts).max().unwrap_or(0);
        let cells = busiest_bank(&worst.picture);
        if cells.len() > 1 && cells.iter().all(|cell| cell.address == cells[0].address) {
            return Some(Conflict::SameWord { lanes: ways });
        }
        let phases = service.phases.len() as u32;
        let Some(stride) = self.stride(&worst, phases) else {
            let lanes = cells.iter().map(|cell| cell.lanes[0]).collect();
            return Some(Conflict::Irregular { lanes, bank: cells.first().map_or(0, |cell| cell.bank) });
        };
        let is_all = ways == worst_phase(&request, &service).count_ones();
        let collision =
            BankCollision { ways, all_of: is_all.then_some(lane_group(phases)), is_wide: op.bytes > BANK_BYTES };
        Some(Conflict::Strided { stride, collision })
    }

    /// Describes the spacing of the `worst` request, which is served in `phases` phases. None if it is irregular.
    fn stride(&self, worst: &TrustedRequest<'_>, phases: u32) -> Option<Stride> {
        let op = worst.picture.op;
        let array = self.arrays.iter().find(|array| array.accesses.contains(&worst.access)).map(Arc::as_ref);
        match worst.shape() {
            AddressShape::Stride(stride) => {
                let bytes = stride.unsigned_abs();
                Some(if let Some(doubling) = self.doubling_strides() {
                    doubling
                } else if let Some(array) = array
                    && array.element_bytes().map(u64::from) == Some(bytes)
                    && let Some(type_name) = array.struct_name()
                {
                    Stride::Structs { array: array.name.clone(), type_name: type_name.to_owned(), bytes }
                } else if op.kind.is_matrix() {
                    Stride::MatrixRows(distance(bytes, array))
                } else {
                    Stride::Lanes(distance(bytes, array))
                })
            }
            AddressShape::Runs { length, step: 0, jump } => {
                Some(Stride::Broadcasts { lanes: length, distance: distance(jump.unsigned_abs(), array) })
            }
            AddressShape::Runs { length, step, jump } if step.unsigned_abs() <= op.bytes.into() && jump != 0 => {
                let rows = (LANES as u32 / phases).div_ceil(length);
                Some(Stride::Rows { group: lane_group(phases), rows, lanes: length, pitch: jump.unsigned_abs() })
            }
            AddressShape::Runs { length, step, .. }
                if step.unsigned_abs() * u64::from(length) > WAVEFRONT_BYTES.into() =>
            {
                Some(Stride::Runs { lanes: length, distance: distance(step.unsigned_abs(), array) })
            }
            AddressShape::Runs { .. } | AddressShape::Irregular => None,
        }
    }

    /// Finds a stride that doubles or halves: there must be at least three, each twice the next smaller one.
    fn doubling_strides(&self) -> Option<Stride> {
        let mut strides = Vec::new();
        for trusted in self.conflicting().take(MAX_STRIDES) {
            if let AddressShape::Stride(stride) = trusted.shape() {
                strides.push(stride.unsigned_abs());
            }
        }
        let earliest = strides.first().copied();
        strides.sort_unstable();
        strides.dedup();
        let [least, _, .., most] = strides[..] else { return None };
        let (first, last) = if earliest == Some(most) { (most, least) } else { (least, most) };
        strides.windows(2).all(|pair| pair[1] == 2 * pair[0]).then_some(Stride::Doubling { first, last })
    }
}

fn lane_group(phases: u32) -> LaneGroup {
    if phases == 1 { LaneGroup::Warp } else { LaneGroup::Phase }
}

/// Describes a distance in bytes, and also in rows of `array` where that is possible.
fn distance(bytes: u64, array: Option<&PlacedArray>) -> Distance {
    Distance { bytes, rows: array.and_then(|array| whole_rows(bytes, array)) }
}

/// `bytes` in declared rows of `array`, if it is a whole number of them.
fn whole_rows(bytes: u64, array: &PlacedArray) -> Option<RowsOf> {
    let row_bytes = u64::from(array.row_bytes()?);
    let count = bytes.checked_div(row_bytes)?;
    bytes.is_multiple_of(row_bytes).then(|| RowsOf { count, array: array.name.clone() })
}

/// The addresses that conflict in the busiest bank of the worst phase.
fn busiest_bank(picture: &SavedRequest) -> Vec<BankCell> {
    let phase = picture.map().phases.into_iter().rev().max_by_key(|phase| phase.wavefronts);
    let mut cells = phase.map_or(Vec::new(), |phase| phase.cells);
    let bank = cells.iter().max_by_key(|cell| cell.depth).map(|cell| cell.bank);
    cells.retain(|cell| Some(cell.bank) == bank);
    cells
}
