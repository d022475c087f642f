//! Gathers the facts about an array from which each kind of layout makes its candidates: its size, its likely rows,
//! and the pieces that must stay whole. The candidates themselves are listed in the file of each kind.

use super::placement::is_matrix;
use super::workload::ArrayWorkload;
use super::{Layout, WIDEST_ACCESS_BYTES};
use crate::fix::arrays::PlacedArray;
use crate::gpu::banks::{BANK_BYTES, WAVEFRONT_BYTES};
use crate::gpu::shape::{AddressShape, worst_phase};
use crate::profile::{AccessKind, SharedOp};

/// No further request is examined for distances between its lanes once this many distances are known.
const MAX_SEEN_ROWS: usize = 6;

/// All that a kind of layout may consult to list its candidates.
pub struct CandidateInputs<'a> {
    pub sizes: &'a CandidateLayouts,
    pub array: &'a PlacedArray,
    pub workload: &'a ArrayWorkload<'a>,
}

/// The sizes, all in bytes, that decide which layouts are worth trying for an array. The methods that list those
/// layouts are in `pad.rs` and `swizzle.rs`.
pub struct CandidateLayouts {
    /// The size of the array.
    pub bytes: u32,
    /// The size of a *unit*, which is an aligned piece whose bytes no layout may separate.
    pub unit: u32,
    /// The size of the widest access.
    pub widest: u32,
    /// The distance from a word to the next word in the same bank.
    pub bank_cycle: u32,
    /// The sizes of the rows or structs that the source declares.
    pub declared: Vec<u32>,
    /// Other sizes that may be rows, such as the distances between lanes that conflict.
    pub seen: Vec<u32>,
    /// Whether the array has one dimension, as an array of structs does, or is a matrix of whole units.
    pub is_transposable: bool,
}

impl CandidateLayouts {
    /// The sizes for an array of a launch. `ops` has the operation of every access that may touch it.
    pub fn for_array(array: &PlacedArray, ops: &[SharedOp], workload: &ArrayWorkload<'_>) -> Self {
        let unit = indivisible_bytes(array, ops);
        let mut declared = Vec::from_iter(array.row_bytes());
        if array.struct_name().is_some() {
            declared.extend(array.element_bytes());
        }
        Self {
            bytes: array.bytes(),
            unit,
            widest: ops.iter().map(|op| op.bytes).max().unwrap_or(BANK_BYTES),
            bank_cycle: WAVEFRONT_BYTES,
            declared,
            seen: conflicting_distances(workload),
            is_transposable: array.rank() == 1 || array.rank() == 2 && array.element_bytes() == Some(unit),
        }
    }

    /// The powers of two from `smallest` up to the size of the array.
    pub fn powers_of_two(&self, smallest: u32) -> impl Iterator<Item = u32> {
        (smallest.ilog2()..self.bytes.max(2).ilog2() + 1).map(|exponent| 1 << exponent)
    }

    /// Whether the array has more than one row of this length, and such a row holds whole units.
    pub(super) fn can_be_row(&self, row_bytes: u32) -> bool {
        row_bytes < self.bytes && row_bytes.is_multiple_of(self.unit)
    }

    /// Whether the widest access would have to be split under `layout`.
    pub(super) fn splits_vectors(&self, layout: Layout) -> bool {
        layout.whole_bytes() < self.widest
    }
}

/// The size of the pieces that no layout may split: at least a bank's word, an element, and any access that cannot
/// be made narrower.
fn indivisible_bytes(array: &PlacedArray, ops: &[SharedOp]) -> u32 {
    let is_struct = array.struct_name().is_some();
    let element_bytes = match array.element_bytes() {
        // A dynamic array of bytes is a pool, whose declared type says nothing of what it holds.
        Some(bytes) if !is_struct && bytes.is_power_of_two() && (bytes > 1 || !array.is_dynamic) => bytes,
        _ => ops.iter().map(|op| op.bytes).min().unwrap_or(BANK_BYTES),
    };
    // Plain loads and stores can be split. Atomics, and the rows of ldmatrix and cp.async, cannot.
    // Gluon's compiler picks instructions to suit the layout, though, and never transposes a matrix of whole words.
    let splits_matrices = array.gluon_layout().is_some() && array.element_bytes() == Some(BANK_BYTES);
    let can_be_split =
        |op: SharedOp| matches!(op.kind, AccessKind::Load | AccessKind::Store) || splits_matrices && is_matrix(op);
    let indivisible = ops.iter().filter(|&&op| !can_be_split(op));
    indivisible.map(|op| op.bytes).fold(element_bytes.clamp(BANK_BYTES, WIDEST_ACCESS_BYTES), u32::max)
}

/// The distances in bytes between the lanes of conflicting requests, where they are too long to be one element.
fn conflicting_distances(workload: &ArrayWorkload<'_>) -> Vec<u32> {
    let mut distances = Vec::new();
    for demand in &workload.requests {
        if distances.len() >= MAX_SEEN_ROWS {
            break;
        }
        if let Some(cost) = (workload.rule)(demand.op, &demand.request)
            && cost.excess() > 0
            && let Some(lanes) = demand.request.lanes()
        {
            let shape = AddressShape::of(lanes, worst_phase(lanes, &cost));
            let is_new_row = |distance: &u32| *distance > WIDEST_ACCESS_BYTES && !distances.contains(distance);
            let new_rows: Vec<_> = shape.distances().filter(is_new_row).collect();
            distances.extend(new_rows);
        }
    }
    distances
}
