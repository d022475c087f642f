//! Prices the requests to one array, in its present layout and under others, and picks the best of a list of layouts.
//! To *price* a request is to count the wavefronts that it takes.
//!
//! This is the inner loop of the search, and `analysis/predict` uses it too. An array may have thousands of requests
//! and hundreds of candidates, so the candidates are compared on a sample of the requests, the costliest first, and
//! each is dropped as soon as it falls behind the best so far.

use super::Layout;
use super::placement::Placement;
use crate::gpu::banks::RequestCost;
use crate::gpu::request::Request;
use crate::profile::SharedOp;

/// Candidates are compared on a sample of at most this many requests. The winner is then priced on all.
const MAX_SAMPLED_REQUESTS: usize = 512;
/// A candidate is first priced on this many requests. Only if it can still win is the slow test `is_allowed` made.
const SCREENING_REQUESTS: usize = 16;
/// A candidate must beat the best one before it by this fraction of the excess.
const WINNING_MARGIN: f64 = 0.01;

/// A request, and how many times the launch makes it.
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
    /// The requests, with the addresses that they have in the present layout.
    pub requests: Vec<RepeatedRequest>,
    /// The cost of one request. A request for which it returns `None` counts as free.
    pub rule: &'a dyn Fn(SharedOp, &Request) -> Option<RequestCost>,
}

/// The cost of some requests, in wavefronts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LayoutCost {
    pub wavefronts: f64,
    /// The part of `wavefronts` that conflicts cause.
    pub excess: f64,
}

impl LayoutCost {
    /// The cost of making one request `times` times.
    fn repeated(cost: Option<RequestCost>, times: f64) -> Self {
        let Some(cost) = cost else { return Self::default() };
        Self { wavefronts: f64::from(cost.wavefronts) * times, excess: f64::from(cost.excess()) * times }
    }

    /// The wavefronts that the requests would take without conflicts.
    fn ideal(self) -> f64 {
        self.wavefronts - self.excess
    }
}

impl std::iter::Sum for LayoutCost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            wavefronts: sum.wavefronts + cost.wavefronts,
            excess: sum.excess + cost.excess,
        })
    }
}

/// A request of the sample on which candidates are compared.
struct SampledRequest<'a> {
    demand: &'a RepeatedRequest,
    present_cost: LayoutCost,
}

impl ArrayWorkload<'_> {
    /// The cost of all requests in the array's present layout.
    pub fn price_now(&self) -> LayoutCost {
        self.requests.iter().map(|demand| self.unmoved(demand)).sum()
    }

    /// The cost of all requests if the array had `layout`.
    pub fn price_under(&self, layout: Layout) -> LayoutCost {
        let placement = layout.placed_at(self.start);
        self.requests.iter().map(|demand| self.cost_when_moved(&placement, demand)).sum()
    }

    /// How many bytes into a row any request reaches, if the array has rows of `row_bytes`.
    pub(super) fn used_bytes_per_row(&self, row_bytes: u32) -> u32 {
        let mut used_bytes = 0;
        for demand in &self.requests {
            let Some(lanes) = demand.request.lanes() else { continue };
            let columns = lanes.active_addresses().map(|address| address.saturating_sub(self.start) % row_bytes);
            if let Some(last_column) = columns.max() {
                used_bytes = used_bytes.max(last_column + demand.op.bytes);
            }
        }
        used_bytes
    }

    /// The cost of one repeated request in the array's present layout.
    fn unmoved(&self, demand: &RepeatedRequest) -> LayoutCost {
        LayoutCost::repeated((self.rule)(demand.op, &demand.request), demand.times)
    }

    /// The cost of one repeated request once `placement` has moved its addresses, and split it if need be.
    pub fn cost_when_moved(&self, placement: &Placement, demand: &RepeatedRequest) -> LayoutCost {
        let pieces = demand.request.lanes().into_iter().flat_map(|lanes| placement.move_request(demand.op, lanes));
        let costs = pieces.map(|(op, lanes)| (self.rule)(op, &demand.request.moved_to(lanes)));
        costs.map(|cost| LayoutCost::repeated(cost, demand.times)).sum()
    }

    /// The candidate that leaves the fewest wavefronts, with its cost, if any does better than the present layout. Of
    /// candidates that are about equally good, the first wins.
    pub fn best(&self, candidates: impl IntoIterator<Item = Layout>) -> Option<(Layout, LayoutCost)> {
        self.best_allowed(candidates, |_| true)
    }

    /// Like [`Self::best`], among the candidates that `is_allowed` accepts. That test may be slow, since it is only
    /// made for a candidate that looks like a new best.
    pub fn best_allowed(
        &self,
        candidates: impl IntoIterator<Item = Layout>,
        is_allowed: impl Fn(Layout) -> bool,
    ) -> Option<(Layout, LayoutCost)> {
        let sample = self.sample();
        let screening_sample = &sample[..sample.len().min(SCREENING_REQUESTS)];
        let excess: f64 = sample.iter().map(|sampled| sampled.present_cost.excess).sum();
        let margin = excess * WINNING_MARGIN;

        let mut best = None;
        let mut to_beat = excess - margin;
        for layout in candidates {
            if self.above_ideal(layout, screening_sample, to_beat).is_some()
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

    /// Evenly spaced requests, with the costliest first so that most candidates are dropped after a few.
    fn sample(&self) -> Vec<SampledRequest<'_>> {
        // The step is odd, so that it does not resonate with the loops and warps that make the requests.
        let step = self.requests.len().div_ceil(MAX_SAMPLED_REQUESTS) | 1;
        let demands = self.requests.iter().step_by(step);
        let mut sample: Vec<_> =
            demands.map(|demand| SampledRequest { demand, present_cost: self.unmoved(demand) }).collect();
        sample.sort_by(|a, b| b.present_cost.excess.total_cmp(&a.present_cost.excess));
        sample
    }

    /// The wavefronts that `layout` takes beyond the ideal of the present layout, or `None` as soon as they reach
    /// `to_beat`. Measuring against the present ideal makes a layout pay for the vectors that it splits.
    fn above_ideal(&self, layout: Layout, sample: &[SampledRequest<'_>], to_beat: f64) -> Option<f64> {
        let placement = layout.placed_at(self.start);
        let mut sum = 0.0;
        for SampledRequest { demand, present_cost } in sample {
            sum = sum + self.cost_when_moved(&placement, demand).wavefronts - present_cost.ideal();
            if sum >= to_beat {
                return None;
            }
        }
        (sum < to_beat).then_some(sum)
    }
}
