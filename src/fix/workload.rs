//! What the requests to one array cost, as it is and under other layouts.

use super::layout::{Layout, Placement};
use crate::gpu::banks::RequestCost;
use crate::gpu::request::Request;
use crate::profile::SharedOp;

/// Candidates are tried on a sample of this many requests; the winner is priced on all.
const MAX_TRIED_DEMANDS: usize = 512;
/// A candidate that still leads after so many of them is asked whether it is allowed.
const FIRST_DEMANDS: usize = 16;
/// A later candidate must beat an earlier one by this share of the excess.
const MARGIN: f64 = 0.01;

/// A request and how often it is made.
#[derive(Clone, Copy, Debug)]
pub struct RepeatedRequest {
    pub op: SharedOp,
    pub request: Request,
    pub times: f64,
}

/// Every known request to one array, and the rule that prices them.
pub struct ArrayWorkload<'a> {
    /// The array's first address.
    pub start: u32,
    pub demands: Vec<RepeatedRequest>,
    pub rule: &'a dyn Fn(SharedOp, &Request) -> Option<RequestCost>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LayoutCost {
    pub wavefronts: f64,
    pub excess: f64,
}

impl LayoutCost {
    fn of(service: Option<RequestCost>, times: f64) -> Self {
        let Some(service) = service else { return Self::default() };
        Self { wavefronts: f64::from(service.wavefronts) * times, excess: f64::from(service.excess()) * times }
    }

    fn ideal(self) -> f64 {
        self.wavefronts - self.excess
    }
}

impl std::iter::Sum for LayoutCost {
    fn sum<I: Iterator<Item = Self>>(prices: I) -> Self {
        prices.fold(Self::default(), |sum, price| Self {
            wavefronts: sum.wavefronts + price.wavefronts,
            excess: sum.excess + price.excess,
        })
    }
}

impl ArrayWorkload<'_> {
    pub fn price_now(&self) -> LayoutCost {
        self.demands.iter().map(|demand| self.unmoved(demand)).sum()
    }

    pub fn price_under(&self, layout: Layout) -> LayoutCost {
        let placement = layout.at(self.start);
        self.demands.iter().map(|demand| self.moved(&placement, demand)).sum()
    }

    /// How far into rows of this length any request reaches.
    pub fn used_of_each(&self, row_bytes: u32) -> u32 {
        let reach = |demand: &RepeatedRequest| {
            let columns = demand
                .request
                .lanes()?
                .active_addresses()
                .map(|address| address.saturating_sub(self.start) % row_bytes);
            Some(columns.max()? + demand.op.bytes)
        };
        self.demands.iter().filter_map(reach).max().unwrap_or(0)
    }

    fn unmoved(&self, demand: &RepeatedRequest) -> LayoutCost {
        LayoutCost::of((self.rule)(demand.op, &demand.request), demand.times)
    }

    pub fn moved(&self, placement: &Placement, demand: &RepeatedRequest) -> LayoutCost {
        let pieces = demand.request.lanes().into_iter().flat_map(|lanes| placement.rewrite(demand.op, lanes));
        pieces.map(|(op, lanes)| LayoutCost::of((self.rule)(op, &demand.request.moved_to(lanes)), demand.times)).sum()
    }

    /// The candidate that leaves the fewest wavefronts, if any leaves fewer than now. Of those that
    /// are about as good, the first wins.
    pub fn best(&self, candidates: impl IntoIterator<Item = Layout>) -> Option<(Layout, LayoutCost)> {
        self.best_allowed(candidates, |_| true)
    }

    /// `is_allowed` may be slow.
    pub fn best_allowed(
        &self,
        candidates: impl IntoIterator<Item = Layout>,
        is_allowed: impl Fn(Layout) -> bool,
    ) -> Option<(Layout, LayoutCost)> {
        // An odd step does not fall in with the loops and warps that make the requests.
        let sample = self.demands.iter().step_by(self.demands.len().div_ceil(MAX_TRIED_DEMANDS) | 1);
        let mut sample: Vec<_> = sample.map(|demand| (demand, self.unmoved(demand))).collect();
        // The costly requests come first, so that most candidates are given up after a few.
        sample.sort_by(|(_, a), (_, b)| b.excess.total_cmp(&a.excess));
        let excess: f64 = sample.iter().map(|(_, now)| now.excess).sum();
        let margin = excess * MARGIN;

        let mut best = None;
        let mut to_beat = excess - margin;
        for layout in candidates {
            let first = &sample[..sample.len().min(FIRST_DEMANDS)];
            if self.above_ideal(layout, first, to_beat).is_some()
                && is_allowed(layout)
                && let Some(above_ideal) = self.above_ideal(layout, &sample, to_beat)
            {
                best = Some(layout);
                to_beat = above_ideal - margin;
            }
            if to_beat <= 0.0 {
                break;
            }
        }
        best.map(|layout| (layout, self.price_under(layout)))
    }

    /// The wavefronts beyond today's ideal that a layout leaves, unless they reach `to_beat`.
    fn above_ideal(&self, layout: Layout, sample: &[(&RepeatedRequest, LayoutCost)], to_beat: f64) -> Option<f64> {
        let placement = layout.at(self.start);
        let mut sum = 0.0;
        for (demand, now) in sample {
            sum = sum + self.moved(&placement, demand).wavefronts - now.ideal();
            if sum >= to_beat {
                return None;
            }
        }
        (sum < to_beat).then_some(sum)
    }
}
