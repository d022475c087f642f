//! The layouts worth trying for an array, the most natural first.

use std::collections::BTreeSet;

use super::array::PlacedArray;
use super::layout::{CHUNK_BYTES, Layout, SwizzleKey};
use super::workload::ArrayWorkload;

use crate::gpu::banks::WAVEFRONT_BYTES;
use crate::gpu::shape::{AddressShape, EvenRows, worst_phase};
use crate::profile::{AccessKind, SharedOp};

const MAX_SEEN_ROWS: usize = 6;

/// What is known of an array's make-up. Sizes are bytes.
pub struct CandidateLayouts {
    pub bytes: u32,
    /// No layout may separate the bytes of a unit this large.
    pub unit: u32,
    /// The widest access.
    pub widest: u32,
    /// From a word to the next one of its bank.
    pub bank_cycle: u32,
    /// Rows or structs that its author speaks of.
    pub declared: Vec<u32>,
    /// Distances between lanes that conflict.
    pub seen: Vec<u32>,
    /// Whether it is a matrix of whole units or an array of structs.
    pub is_transposable: bool,
}

/// Why a length may be that of a row, the best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RowKind {
    Declared,
    Likely,
    /// A stride that is shorter than the banks is seldom a row; a flat array's index is cheaper to mend.
    ShortStride,
}

impl CandidateLayouts {
    /// `ops` are those of every access that may touch the array.
    pub fn for_array(array: &PlacedArray, ops: &[SharedOp], workload: &ArrayWorkload<'_>) -> Self {
        let widths = || ops.iter().map(|op| op.bytes);
        let declared_type = array.element_bytes().filter(|_| array.struct_name().is_none());
        let element = match declared_type {
            // A pool of bytes is declared with a type that says nothing of what it holds.
            Some(bytes) if bytes.is_power_of_two() && (bytes > 1 || !array.is_dynamic) => bytes,
            _ => widths().min().unwrap_or(4),
        };
        // Plain loads and stores can be split; rows of ldmatrix and cp.async, and atomics, cannot.
        let whole = ops.iter().filter(|op| !matches!(op.kind, AccessKind::Load | AccessKind::Store));
        let unit = whole.map(|op| op.bytes).fold(element.clamp(4, 16), u32::max);
        Self {
            bytes: array.bytes(),
            unit,
            widest: widths().max().unwrap_or(4),
            bank_cycle: WAVEFRONT_BYTES,
            declared: array.row_bytes().into_iter().chain(array.struct_name().and(array.element_bytes())).collect(),
            seen: conflicting_distances(workload),
            is_transposable: if array.rank() == 2 { array.element_bytes() == Some(unit) } else { array.rank() == 1 },
        }
    }

    fn powers_of_two(&self, from: u32) -> impl Iterator<Item = u32> {
        (from.ilog2()..self.bytes.max(2).ilog2() + 1).map(|exponent| 1 << exponent)
    }

    fn is_row(&self, row_bytes: u32) -> bool {
        row_bytes < self.bytes && row_bytes.is_multiple_of(self.unit)
    }

    fn rows(&self) -> Vec<(u32, RowKind)> {
        let mut rows: Vec<_> = self.declared.iter().map(|&row| (row, RowKind::Declared)).collect();
        rows.extend(self.powers_of_two(self.bank_cycle).map(|row| (row, RowKind::Likely)));
        for &row in &self.seen {
            let is_short = row < self.bank_cycle && row.is_power_of_two();
            rows.push((row, if is_short { RowKind::ShortStride } else { RowKind::Likely }));
        }
        rows.retain(|&(row, _)| self.is_row(row));
        rows.sort_unstable();
        rows.dedup_by_key(|&mut (row, _)| row);
        rows
    }

    pub fn paddings(&self) -> Vec<Layout> {
        let mut layouts = Vec::new();
        for (row_bytes, kind) in self.rows() {
            let pads = (self.unit..self.bank_cycle).step_by(self.unit as usize).filter(|&pad| pad / 4 <= row_bytes);
            layouts.extend(pads.map(|pad_bytes| (kind, Layout::Pad { row_bytes, pad_bytes })));
        }
        layouts
            .sort_by_key(|&(kind, layout)| (layout.whole_bytes() < self.widest, kind, layout.extra_bytes(self.bytes)));
        layouts.into_iter().map(|(_, layout)| layout).collect()
    }

    pub fn swizzles(&self) -> Vec<Layout> {
        let odd = self.declared.iter().chain(&self.seen).filter(|row| !row.is_power_of_two());
        let rows: Vec<_> = self
            .powers_of_two(32)
            .chain(odd.flat_map(|&row| (0..4).map(move |shift| row.saturating_mul(1 << shift))))
            .collect();
        let mut layouts = Vec::new();
        for key in [SwizzleKey::Low, SwizzleKey::Folded, SwizzleKey::Repeated] {
            for chunk_bytes in (self.unit.ilog2()..WAVEFRONT_BYTES.ilog2()).map(|exponent| 1 << exponent) {
                for bits in 1..=(WAVEFRONT_BYTES / chunk_bytes).ilog2() {
                    let fits = |row: &&u32| {
                        self.is_row(**row)
                            && row.is_multiple_of(chunk_bytes << bits)
                            && (key == SwizzleKey::Low || **row == WAVEFRONT_BYTES)
                    };
                    layouts.extend(rows.iter().filter(fits).map(|&row_bytes| Layout::Swizzle {
                        row_bytes,
                        chunk_bytes,
                        bits,
                        key,
                    }));
                }
            }
        }
        let is_plain = |layout: &Layout| matches!(layout, Layout::Swizzle { key: SwizzleKey::Low, .. });
        layouts.sort_by_key(|layout| {
            (layout.whole_bytes() < self.widest, !is_plain(layout), !self.declared.contains(&layout.row_bytes()))
        });
        layouts
    }

    /// For an array that cp.async.cg fills, which pays for rows that do not start a line.
    pub fn unpaddings(&self, workload: &ArrayWorkload<'_>) -> Vec<Layout> {
        let mut copies = workload.demands.iter().filter(|demand| demand.op.kind == AccessKind::BypassCopy).peekable();
        if copies.peek().is_none() {
            return Vec::new();
        }
        let copied = copies.find_map(|demand| EvenRows::of(demand.request.lanes()?, demand.op.bytes));
        let pitches: BTreeSet<_> = self.declared.iter().copied().chain(copied.map(|rows| rows.pitch)).collect();
        let mut layouts = Vec::new();
        for row_bytes in pitches.into_iter().filter(|&pitch| self.is_row(pitch) && pitch.is_multiple_of(CHUNK_BYTES)) {
            let width = workload.used_of_each(row_bytes).next_multiple_of(CHUNK_BYTES);
            if (1..row_bytes).contains(&width) && row_bytes - width < WAVEFRONT_BYTES {
                let fitting = (0..=3).filter(|&bits| width.is_multiple_of(CHUNK_BYTES << bits));
                layouts.extend(fitting.map(|bits| Layout::Unpad { row_bytes, pad_bytes: row_bytes - width, bits }));
            }
        }
        layouts
    }

    /// For an array of three dimensions. Swaps come before rotations.
    pub fn reorderings(&self, array: &PlacedArray) -> Vec<Layout> {
        let (&[Some(outer), Some(middle), Some(inner)], true) =
            (array.dimensions(), array.element_bytes() == Some(self.unit))
        else {
            return Vec::new();
        };
        if [outer, middle, inner].into_iter().try_fold(self.unit, u32::checked_mul).is_none() {
            return Vec::new();
        }
        let layout = |order| Layout::Reorder { row_bytes: inner * self.unit, lengths: [outer, middle, inner], order };
        [[0, 2, 1], [1, 0, 2], [2, 1, 0], [1, 2, 0], [2, 0, 1]].map(layout).into()
    }

    pub fn transpositions(&self) -> Vec<Layout> {
        let rows = self.declared.iter().filter(|&&row| self.is_transposable && self.is_row(row));
        rows.map(|&row_bytes| Layout::Transpose {
            row_bytes,
            field_bytes: self.unit,
            rows: self.bytes.div_ceil(row_bytes),
        })
        .collect()
    }
}

fn conflicting_distances(workload: &ArrayWorkload<'_>) -> Vec<u32> {
    let mut seen = Vec::new();
    for demand in &workload.demands {
        if seen.len() < MAX_SEEN_ROWS
            && let Some(service) = (workload.rule)(demand.op, &demand.request)
            && service.excess() > 0
            && let Some(lanes) = demand.request.lanes()
        {
            let shape = AddressShape::of(lanes, worst_phase(lanes, &service));
            let fresh: Vec<_> =
                shape.distances().filter(|distance| *distance > 16 && !seen.contains(distance)).collect();
            seen.extend(fresh);
        }
    }
    seen
}
