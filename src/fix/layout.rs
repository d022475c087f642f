//! Other places for the bytes of an array, and what a request costs there.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::banks::{Request, Service};
use crate::profile::SharedOp;

/// A change of layout. Offsets are bytes from the start of the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Layout {
    /// `pad_bytes` are left free after every `row_bytes`.
    Pad { row_bytes: u32, pad_bytes: u32 },
    /// Within each row, chunk `c` moves to `c ^ k`, where `k` has `bits` bits and comes from the row's number.
    Swizzle { row_bytes: u32, chunk_bytes: u32, bits: u32, key: Key },
    /// Each field of `field_bytes` becomes an array of its own: a struct of arrays.
    Transpose { row_bytes: u32, field_bytes: u32, rows: u32 },
}

/// How a swizzle makes its key of a row's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Key {
    /// Its low bits, as in the textbook.
    Low,
    /// Its low bits XOR the next ones, for strides that go on doubling.
    Folded,
    /// Its lowest bit in every place, for the butterflies of an FFT or a bitonic sort.
    Repeated,
}

impl Layout {
    pub fn row_bytes(self) -> u32 {
        let (Self::Pad { row_bytes, .. } | Self::Swizzle { row_bytes, .. } | Self::Transpose { row_bytes, .. }) = self;
        row_bytes
    }

    pub fn place(self, offset: u32) -> u32 {
        let row_bytes = self.row_bytes();
        let row = if row_bytes.is_power_of_two() { offset >> row_bytes.ilog2() } else { offset / row_bytes };
        match self {
            Self::Pad { pad_bytes, .. } => offset.wrapping_add(row.wrapping_mul(pad_bytes)),
            Self::Swizzle { chunk_bytes, bits, key, .. } => {
                let key = match key {
                    Key::Low => row,
                    Key::Folded => row ^ row >> bits,
                    Key::Repeated => (row & 1).wrapping_neg(),
                };
                offset ^ ((key & ((1 << bits) - 1)) * chunk_bytes)
            }
            Self::Transpose { field_bytes, rows, .. } => {
                let column = offset - row * row_bytes;
                (column / field_bytes)
                    .wrapping_mul(rows)
                    .wrapping_add(row)
                    .wrapping_mul(field_bytes)
                    .wrapping_add(column % field_bytes)
            }
        }
    }

    /// The widest access that stays whole and aligned.
    pub fn whole_bytes(self) -> u32 {
        let sizes = match self {
            Self::Pad { row_bytes, pad_bytes } => row_bytes | pad_bytes,
            Self::Swizzle { chunk_bytes, .. } => chunk_bytes,
            Self::Transpose { field_bytes, .. } => field_bytes,
        };
        1 << sizes.trailing_zeros().min(4)
    }

    /// What an array of `bytes` grows by.
    pub fn extra_bytes(self, bytes: u32) -> u32 {
        match self {
            Self::Pad { row_bytes, pad_bytes } => bytes.div_ceil(row_bytes).saturating_mul(pad_bytes),
            Self::Swizzle { chunk_bytes, bits, .. } => bytes.wrapping_neg() % (chunk_bytes << bits),
            Self::Transpose { .. } => 0,
        }
    }

    /// The requests that take the place of one, for an array at `start`: several, if a vector is split.
    pub fn rewrite(self, start: u32, op: SharedOp, request: &Request) -> impl Iterator<Item = (SharedOp, Request)> {
        let piece = SharedOp { bytes: op.bytes.min(self.whole_bytes()), ..op };
        (0..op.bytes).step_by(piece.bytes as usize).map(move |part| {
            let addresses = request
                .addresses
                .map(|address| self.place(address.saturating_sub(start).saturating_add(part)).wrapping_add(start));
            (piece, Request { addresses, ..*request })
        })
    }
}

/// A request and how often it is made.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub op: SharedOp,
    pub request: Request,
    pub times: f64,
}

/// Every known request to one array, and the rule that prices them.
pub struct Workload<'a> {
    pub start: u32,
    pub demands: Vec<Demand>,
    pub rule: &'a dyn Fn(SharedOp, &Request) -> Service,
}

/// Wavefronts of a whole workload.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    pub wavefronts: f64,
    pub excess: f64,
}

impl Workload<'_> {
    /// `None` is the layout as it is.
    pub fn price(&self, layout: Option<Layout>) -> Price {
        self.demands.iter().fold(Price::default(), |sum, demand| {
            let price = self.price_of(layout, demand);
            Price { wavefronts: sum.wavefronts + price.wavefronts, excess: sum.excess + price.excess }
        })
    }

    fn price_of(&self, layout: Option<Layout>, demand: &Demand) -> Price {
        let mut price = Price::default();
        let mut add = |service: Service| {
            price.wavefronts += f64::from(service.wavefronts) * demand.times;
            price.excess += f64::from(service.excess()) * demand.times;
        };
        match layout {
            Some(layout) => layout
                .rewrite(self.start, demand.op, &demand.request)
                .for_each(|(op, request)| add((self.rule)(op, &request))),
            None => add((self.rule)(demand.op, &demand.request)),
        }
        price
    }

    /// The candidate that leaves the fewest wavefronts, if any leaves fewer than now. Of those that
    /// are about as good, the first wins.
    pub fn best(&self, candidates: impl IntoIterator<Item = Layout>) -> Option<(Layout, Price)> {
        const MAX_TRIED_DEMANDS: usize = 2048;
        let sample = self.demands.iter().step_by(self.demands.len().div_ceil(MAX_TRIED_DEMANDS).max(1));
        let mut sample: Vec<_> = sample.map(|demand| (demand, self.price_of(None, demand))).collect();
        // The costly requests come first, so that most candidates are given up after a few.
        sample.sort_by(|a, b| b.1.excess.total_cmp(&a.1.excess));
        let excess: f64 = sample.iter().map(|(_, now)| now.excess).sum();
        let tolerance = excess / 100.0;

        let (mut best, mut bar) = (None, excess - tolerance);
        for layout in candidates {
            let above_ideal = sample.iter().try_fold(0.0, |sum, (demand, now)| {
                Some(sum + self.price_of(Some(layout), demand).wavefronts - (now.wavefronts - now.excess))
                    .filter(|&sum| sum < bar)
            });
            if let Some(above_ideal) = above_ideal {
                (best, bar) = (Some(layout), above_ideal - tolerance);
            }
            if bar <= 0.0 {
                break;
            }
        }
        best.map(|layout| (layout, self.price(Some(layout))))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_layout_keeps_bytes_apart_and_within_the_stated_size() {
        let bytes = 96 * 40;
        for layout in [
            Layout::Pad { row_bytes: 96, pad_bytes: 8 },
            Layout::Swizzle { row_bytes: 96, chunk_bytes: 8, bits: 2, key: Key::Low },
            Layout::Swizzle { row_bytes: 128, chunk_bytes: 4, bits: 3, key: Key::Folded },
            Layout::Swizzle { row_bytes: 128, chunk_bytes: 8, bits: 4, key: Key::Repeated },
            Layout::Transpose { row_bytes: 96, field_bytes: 8, rows: 40 },
        ] {
            let places: BTreeSet<_> = (0..bytes).map(|offset| layout.place(offset)).collect();
            assert_eq!(places.len(), bytes as usize, "{layout:?}");
            assert!(places.last() < Some(&(bytes + layout.extra_bytes(bytes))), "{layout:?}");
            let whole = layout.whole_bytes();
            assert!((0..bytes).all(|offset| layout.place(offset) % whole == offset % whole), "{layout:?}");
        }
    }
}
