//! What a layout does to each access, in the terms of the timing model.

use super::layout::Layout;
use super::problem::LayoutProblem;
use super::workload::{ArrayWorkload, RepeatedRequest};
use crate::gpu::request::{Request, Sectors};
use crate::gpu::timing::AccessChange;
use crate::profile::PerAccess;
use crate::replay::evidence::AccessJudgements;
use crate::sass::SharedAccess;

/// Under the set of arguments with which each access gains least.
pub fn changes(problem: &LayoutProblem<'_>, layout: Layout, is_mapped: bool) -> PerAccess<AccessChange> {
    let of_access = |access: &SharedAccess<'_>| {
        let each = problem.evidence.possibilities().iter();
        let changes = each.map(|judgements| change(problem, access, judgements, layout, is_mapped));
        Some((access.id, changes.min_by(|a, b| a.removed.total_cmp(&b.removed))?))
    };
    problem.members().filter_map(of_access).collect()
}

fn change(
    problem: &LayoutProblem<'_>,
    access: &SharedAccess<'_>,
    judgements: &AccessJudgements,
    layout: Layout,
    is_mapped: bool,
) -> AccessChange {
    let (start, demands) = (problem.array.addresses.start, problem.demands_of(access, judgements));
    let workload = ArrayWorkload { start, demands, rule: &|op, request: &Request| request.on_hardware(op) };
    let placement = layout.at(start);
    let pieces = |demand: &RepeatedRequest| {
        demand.request.lanes().map_or(1, |lanes| placement.rewrite(demand.op, lanes).count())
    };
    let moved = |demand: &RepeatedRequest| {
        let (_, lanes) = placement.rewrite(demand.op, demand.request.lanes()?).next()?;
        Some((demand.request.moved_to(lanes), demand.times))
    };
    let sectors = access.op.and_then(|op| Sectors::of(op, workload.demands.iter().filter_map(moved)));
    AccessChange {
        removed: workload.price_now().wavefronts - workload.price_under(layout).wavefronts,
        pieces: workload.demands.first().map_or(1, pieces).max(1) as u32,
        fetches: sectors.map(Sectors::fetches),
        is_mapped,
    }
}
