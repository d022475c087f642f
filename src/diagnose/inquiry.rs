//! Finds a line's cause in the replay of its instructions.

use std::sync::Arc;

use super::cause::{Cause, Conflict, Distance, LaneGroup, Meeting, RowsOf, Stride};
use super::picture::{Cell, Picture};
use crate::correlate::Access;
use crate::evidence::{Evidence, Status};
use crate::fix::Array;
use crate::model::banks::{self, BANK_BYTES, WAVEFRONT_BYTES};
use crate::model::shape::{Shape, worst_phase};
use crate::profile::{AccessId, LANES, total};

/// This many of the worst requests are searched for a regular one.
const MAX_COMPARED: usize = 16;
/// This many conflicting requests are searched for strides that double.
const MAX_STRIDES: usize = 512;

pub struct Inquiry<'a> {
    /// The instructions of one line.
    pub members: &'a [&'a Access<'a>],
    pub evidence: &'a Evidence,
    pub arrays: &'a [Arc<Array>],
}

/// A verified request.
#[derive(Clone, Copy)]
pub struct Sample {
    access: AccessId,
    pub picture: Picture,
    excess: u32,
    wavefronts: u32,
}

impl Sample {
    fn badness(&self) -> (u32, u32) {
        (self.excess, self.wavefronts)
    }

    fn shape(&self) -> Shape {
        Shape::of(&self.picture.request, worst_phase(&self.picture.request, &self.picture.service()))
    }
}

impl Inquiry<'_> {
    fn samples(&self) -> impl Iterator<Item = Sample> {
        let with_op = self.members.iter().filter_map(|access| Some((access.id, access.op?)));
        with_op.flat_map(|(access, op)| {
            self.evidence.verified(access).iter().filter_map(move |pattern| {
                let picture = Picture { op, request: *pattern.request.lanes()?, generation: None };
                Some(Sample { access, picture, excess: pattern.excess(), wavefronts: pattern.wavefronts })
            })
        })
    }

    fn conflicting(&self) -> impl Iterator<Item = Sample> {
        self.samples().filter(|sample| sample.excess > 0)
    }

    pub fn worst_request(&self) -> Option<Sample> {
        let worst = self.samples().map(|sample| sample.badness()).max()?;
        let equally_bad = || self.samples().filter(|sample| sample.badness() == worst).take(MAX_COMPARED);
        // A request that wraps around the array's end is as bad as the others, but harder to describe.
        equally_bad().find(|sample| sample.shape() != Shape::Irregular).or_else(|| equally_bad().next())
    }

    /// The status that has most of the line's excess; of equal ones, the one that says more.
    fn chief_status(&self) -> Option<Status> {
        let excess_with = |status| {
            let members = self.members.iter().filter(|access| self.evidence.status(access.id) == Some(status));
            total(members.map(|access| access.cost.excess))
        };
        [Status::NotModelled, Status::Unverified, Status::NeedsArgument, Status::DataDependent, Status::Verified]
            .into_iter()
            .filter(|&status| excess_with(status) > 0)
            .max_by_key(|&status| excess_with(status))
    }

    pub fn cause(&self, worst: Option<&Sample>) -> Option<Cause> {
        Some(match (self.chief_status()?, worst) {
            (Status::Verified, Some(worst)) if worst.excess > 0 => Cause::Replayed {
                conflict: self.conflict(worst),
                with_inferred_arguments: !self.evidence.inferred.is_empty(),
            },
            (Status::Verified | Status::Unverified, _) => Cause::NotReproduced,
            (Status::DataDependent, _) => Cause::DataDependent,
            (Status::NeedsArgument, _) => Cause::NeedsArgument,
            (Status::NotModelled, _) => Cause::NotModelled,
        })
    }

    fn conflict(&self, worst: &Sample) -> Conflict {
        let meets = |sample: Sample| banks::hardware(sample.picture.op, &sample.picture.request).conflicts > 0;
        if !self.conflicting().any(meets) {
            return Conflict::ScatteredLanes;
        }
        let Picture { op, request, .. } = worst.picture;
        let service = worst.picture.service();
        let ways = service.phases.iter().map(|phase| phase.wavefronts).max().unwrap_or(0);
        let pile = deepest_pile(&worst.picture);
        if pile.len() > 1 && pile.iter().all(|cell| cell.address == pile[0].address) {
            return Conflict::SameWord { lanes: ways };
        }
        let phases = service.phases.len() as u32;
        let Some(stride) = self.stride(worst, phases) else {
            let lanes = pile.iter().map(|cell| cell.lanes[0]).collect();
            return Conflict::Irregular { lanes, bank: pile.first().map_or(0, |cell| cell.bank) };
        };
        let is_all = ways == worst_phase(&request, &service).count_ones();
        let meeting = Meeting { ways, all_of: is_all.then_some(lane_group(phases)), is_wide: op.bytes > BANK_BYTES };
        Conflict::Strided { stride, meeting }
    }

    fn stride(&self, worst: &Sample, phases: u32) -> Option<Stride> {
        let op = worst.picture.op;
        let array = self.arrays.iter().find(|array| array.members.contains(&worst.access)).map(Arc::as_ref);
        match worst.shape() {
            Shape::Stride(stride) => {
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
            Shape::Runs { length, step, jump } if step.unsigned_abs() <= op.bytes.into() && jump != 0 => {
                let rows = (LANES as u32 / phases).div_ceil(length);
                Some(Stride::Rows { group: lane_group(phases), rows, lanes: length, pitch: jump.unsigned_abs() })
            }
            Shape::Runs { length, step, .. } if step.unsigned_abs() * u64::from(length) > WAVEFRONT_BYTES.into() => {
                Some(Stride::Runs { lanes: length, distance: distance(step.unsigned_abs(), array) })
            }
            Shape::Runs { .. } | Shape::Irregular => None,
        }
    }

    /// If there are several strides and each is twice the last.
    fn doubling_strides(&self) -> Option<Stride> {
        let mut strides = Vec::new();
        for sample in self.conflicting().take(MAX_STRIDES) {
            if let Shape::Stride(stride) = sample.shape() {
                strides.push(stride.unsigned_abs());
            }
        }
        strides.sort_unstable();
        strides.dedup();
        let [least, _, .., most] = strides[..] else { return None };
        strides.windows(2).all(|pair| pair[1] == 2 * pair[0]).then_some(Stride::Doubling { least, most })
    }
}

fn lane_group(phases: u32) -> LaneGroup {
    if phases == 1 { LaneGroup::Warp } else { LaneGroup::Phase }
}

fn distance(bytes: u64, array: Option<&Array>) -> Distance {
    let rows_of = |array: &Array| {
        let row_bytes = u64::from(array.row_bytes()?);
        let count = bytes.checked_div(row_bytes)?;
        bytes.is_multiple_of(row_bytes).then(|| RowsOf { count, array: array.name.clone() })
    };
    Distance { bytes, rows: array.and_then(rows_of) }
}

/// The addresses that meet in the busiest bank of the worst phase.
fn deepest_pile(picture: &Picture) -> Vec<Cell> {
    let phase = picture.map().phases.into_iter().rev().max_by_key(|phase| phase.wavefronts);
    let mut cells = phase.map_or(Vec::new(), |phase| phase.cells);
    let bank = cells.iter().max_by_key(|cell| cell.depth).map(|cell| cell.bank);
    cells.retain(|cell| Some(cell.bank) == bank);
    cells
}
