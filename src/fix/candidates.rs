//! The layouts worth trying for an array, the most natural first.

use super::array::Array;
use super::layout::{Key, Layout, Workload};
use crate::expr::type_bytes;
use crate::model::banks::WAVEFRONT_BYTES;
use crate::profile::AccessKind;
use crate::replay::{Shape, worst_phase};

const MAX_SEEN_ROWS: usize = 6;

pub struct Candidates {
    bytes: u32,
    /// No layout may separate the bytes of a unit this large.
    unit: u32,
    widest: u32,
    /// A row or a struct that the source declares.
    declared: Vec<u32>,
    /// Whether it is a matrix of whole units or an array of structs.
    transposable: bool,
    /// Distances between lanes that conflict.
    seen: Vec<u32>,
}

impl Candidates {
    /// `widths` gives the kind and bytes of every access that may touch the array.
    pub fn new(array: &Array, widths: &[(AccessKind, u32)], workload: &Workload<'_>) -> Self {
        let all = || widths.iter().map(|&(_, bytes)| bytes);
        // Plain loads and stores can be split; rows of ldmatrix and cp.async, and atomics, cannot.
        let whole = widths
            .iter()
            .filter(|(kind, _)| !matches!(kind, AccessKind::Load | AccessKind::Store))
            .map(|&(_, bytes)| bytes);
        let scalar = array
            .declaration
            .as_ref()
            .and_then(|declaration| type_bytes(&declaration.type_name))
            .filter(|bytes| bytes.is_power_of_two());
        let narrowest = all().min().unwrap_or(4);
        // A pool of bytes is declared with a type that says nothing of what it holds.
        let element = scalar.filter(|&bytes| bytes > 1 || !array.is_dynamic).unwrap_or(narrowest).min(16);
        let unit = whole.fold(element.max(4), u32::max);

        let mut seen = Vec::new();
        for demand in &workload.demands {
            let service = (workload.rule)(demand.op, &demand.request);
            if service.excess() > 0 && seen.len() < MAX_SEEN_ROWS {
                let shape = Shape::of(&demand.request, worst_phase(&demand.request, &service));
                let fresh: Vec<_> =
                    shape.distances().filter(|distance| *distance > 16 && !seen.contains(distance)).collect();
                seen.extend(fresh);
            }
        }
        let declared = array.row_bytes().into_iter().chain(array.struct_name().and(array.element_bytes())).collect();
        let transposable = if array.rank() == 2 { array.element_bytes() == Some(unit) } else { array.rank() == 1 };
        Self { transposable, bytes: array.bytes(), unit, widest: all().max().unwrap_or(4), declared, seen }
    }

    fn powers_of_two(&self, from: u32) -> impl Iterator<Item = u32> {
        (from.ilog2()..self.bytes.max(2).ilog2() + 1).map(|exponent| 1 << exponent)
    }

    fn is_row(&self, row_bytes: u32) -> bool {
        row_bytes < self.bytes && row_bytes.is_multiple_of(self.unit)
    }

    pub fn paddings(&self) -> Vec<Layout> {
        // A stride that is shorter than the banks is seldom a row; a flat array's index is cheaper to mend.
        let seen = self.seen.iter().copied().filter(|&row| row >= WAVEFRONT_BYTES || !row.is_power_of_two());
        let mut rows: Vec<_> = self.declared.iter().map(|&row| (0, row)).chain(seen.map(|row| (1, row))).collect();
        rows.extend(
            self.powers_of_two(WAVEFRONT_BYTES).map(|row| (1, row)).chain(self.seen.iter().map(|&row| (2, row))),
        );
        rows.sort_by_key(|&(rank, row)| (row, rank));
        rows.dedup_by_key(|&mut (_, row)| row);
        let mut layouts = Vec::new();
        for (rank, row_bytes) in rows.into_iter().filter(|&(_, row)| self.is_row(row)) {
            let pads = (self.unit..WAVEFRONT_BYTES).step_by(self.unit as usize).filter(|&pad| pad <= 4 * row_bytes);
            layouts.extend(pads.map(|pad_bytes| (rank, Layout::Pad { row_bytes, pad_bytes })));
        }
        layouts
            .sort_by_key(|&(rank, layout)| (layout.whole_bytes() < self.widest, rank, layout.extra_bytes(self.bytes)));
        layouts.into_iter().map(|(_, layout)| layout).collect()
    }

    pub fn swizzles(&self) -> Vec<Layout> {
        let odd = self.declared.iter().chain(&self.seen).filter(|row| !row.is_power_of_two());
        let rows: Vec<_> = self
            .powers_of_two(32)
            .chain(odd.flat_map(|&row| (0..4).map(move |shift| row.saturating_mul(1 << shift))))
            .collect();
        let mut layouts = Vec::new();
        for key in [Key::Low, Key::Folded, Key::Repeated] {
            for chunk_bytes in (self.unit.ilog2()..WAVEFRONT_BYTES.ilog2()).map(|exponent| 1 << exponent) {
                for bits in 1..=(WAVEFRONT_BYTES / chunk_bytes).ilog2() {
                    let fits = |row: &&u32| {
                        self.is_row(**row)
                            && row.is_multiple_of(chunk_bytes << bits)
                            && (key == Key::Low || **row == WAVEFRONT_BYTES)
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
        let is_plain = |layout: &Layout| matches!(layout, Layout::Swizzle { key: Key::Low, .. });
        layouts.sort_by_key(|layout| {
            (layout.whole_bytes() < self.widest, !is_plain(layout), !self.declared.contains(&layout.row_bytes()))
        });
        layouts
    }

    pub fn transpositions(&self) -> Vec<Layout> {
        let rows = self.declared.iter().filter(|&&row| self.transposable && self.is_row(row));
        rows.map(|&row_bytes| Layout::Transpose {
            row_bytes,
            field_bytes: self.unit,
            rows: self.bytes.div_ceil(row_bytes),
        })
        .collect()
    }
}
