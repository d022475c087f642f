//! Finds the best layouts for each array of a launch, and ranks them by what else they cost.

use std::cmp::Reverse;
use std::sync::Arc;

use super::array::Array;
use super::candidates::Candidates;
use super::edit::Edit;
use super::layout::Layout;
use super::proposal::{BlocksPerSm, Caution, Fix};
use super::workload::{Demand, Price, Workload};
use crate::correlate::{Access, Accesses};
use crate::evidence::{Evidence, Status};
use crate::model::request::Request;
use crate::model::{banks, occupancy};
use crate::profile::{AccessId, AccessKind, Launch, Metric, SharedOp, total};
use crate::replay::Certainty;

/// A layout that removes less of an array's verified excess than this is not worth typing.
const LEAST_GAIN: f64 = 0.25;
/// Layouts within this share of the excess of each other are ranked by their other costs.
const CLOSE: f64 = 0.05;
/// From this use of the issue slots on, a swizzle's arithmetic can cost more than it saves.
const ISSUE_BOUND: f64 = 0.6;

/// The fixes for every array, the array with the most to gain first, and within it the best.
pub fn fixes(launch: &Launch, accesses: &Accesses<'_>, evidence: &Evidence, arrays: &[Arc<Array>]) -> Vec<Fix> {
    let for_array = |array| Problem { launch, accesses, evidence, array }.solve();
    let mut groups: Vec<_> = arrays.iter().map(for_array).filter(|fixes| !fixes.is_empty()).collect();
    groups.sort_by_key(|fixes| Reverse(fixes[0].excess_before.saturating_sub(fixes[0].excess_after)));
    groups.concat()
}

/// What counts against a fix, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    slows_copies: bool,
    /// How far it is behind the layout with the fewest wavefronts, in steps of [`CLOSE`].
    steps_behind: u64,
    passes_static_limit: bool,
    is_issue_bound: bool,
    loses_blocks: bool,
    splits_vectors: bool,
}

impl Drawbacks {
    fn of(fix: &Fix, steps_behind: u64) -> Self {
        Self {
            slows_copies: fix.cautions.contains(&Caution::SlowsCopies),
            steps_behind,
            passes_static_limit: fix.cautions.contains(&Caution::PassesStaticLimit),
            is_issue_bound: fix.cautions.contains(&Caution::IssueBound),
            loses_blocks: fix.blocks_per_sm.is_some_and(|blocks| blocks.after < blocks.before),
            splits_vectors: fix.splits_vectors(),
        }
    }
}

struct Problem<'a> {
    launch: &'a Launch,
    accesses: &'a Accesses<'a>,
    evidence: &'a Evidence,
    array: &'a Arc<Array>,
}

impl Problem<'_> {
    fn solve(&self) -> Vec<Fix> {
        if self.is_mostly_unseen() {
            return Vec::new();
        }
        let workload =
            Workload { start: self.array.addresses.start, demands: self.demands(), rule: &banks::source_page };
        let candidates = Candidates::for_array(self.array, &self.ops(), &workload);
        let families = [candidates.paddings(), candidates.transpositions(), candidates.swizzles()];
        let is_allowed = |layout: &Layout| self.without_lanes().all(|request| layout.suits(request));
        let best = |family: Vec<Layout>| workload.best(family.into_iter().filter(is_allowed));
        let found: Vec<_> = families.into_iter().filter_map(best).collect();

        let now = workload.price_now();
        let fewest = found.iter().map(|(_, price)| price.wavefronts).fold(now.wavefronts, f64::min);
        let least_gain = (LEAST_GAIN * now.excess).max((now.wavefronts - fewest) / 2.0);
        let mut ranked = Vec::new();
        for (layout, price) in found {
            if now.wavefronts - price.wavefronts >= least_gain {
                let fix = self.fix(layout, price);
                let steps_behind = ((price.wavefronts - fewest) / (CLOSE * now.excess)) as u64;
                ranked.push((Drawbacks::of(&fix, steps_behind), fix));
            }
        }
        ranked.sort_by(|(a, _), (b, _)| a.cmp(b));
        ranked.into_iter().map(|(_, fix)| fix).collect()
    }

    fn members(&self) -> impl Iterator<Item = &Access<'_>> {
        self.array.members.iter().map(|id| &self.accesses[id])
    }

    fn suspects(&self) -> impl Iterator<Item = &Access<'_>> {
        self.array.suspects.iter().map(|id| &self.accesses[id])
    }

    /// The requests of wgmma and TMA that begin in the array.
    fn without_lanes(&self) -> impl Iterator<Item = &Request> {
        let is_inside = |request: &&Request| request.start().is_some_and(|start| self.array.addresses.contains(&start));
        self.evidence.without_lanes.iter().filter(is_inside)
    }

    /// Whether its place in the array rests on a stand-in for an unknown base.
    fn has_unknown_base(&self, access: AccessId) -> bool {
        self.evidence.verified(access).iter().any(|pattern| pattern.certainty == Certainty::UpToBase)
    }

    fn ops(&self) -> Vec<SharedOp> {
        self.members().chain(self.suspects()).filter_map(|access| access.op).collect()
    }

    fn is_verified(&self, access: AccessId) -> bool {
        self.evidence.status(access) == Some(Status::Verified)
    }

    fn verified_excess(&self) -> u64 {
        total(self.members().filter(|access| self.is_verified(access.id)).map(|access| access.cost.excess))
    }

    fn unverified_excess(&self) -> u64 {
        total(self.members().filter(|access| !self.is_verified(access.id)).map(|access| access.cost.excess))
    }

    /// Where most of an array's excess is out of sight, mending the rest would mislead.
    fn is_mostly_unseen(&self) -> bool {
        let named = self.suspects().filter(|access| self.array.is_named_by(access));
        let unseen = total(named.map(|access| access.cost.excess)).saturating_add(self.unverified_excess());
        self.verified_excess() <= unseen / 3
    }

    fn demands(&self) -> Vec<Demand> {
        let mut demands = Vec::new();
        for access in self.members() {
            let Some(op) = access.op else { continue };
            let judgement = &self.evidence.accesses[&access.id];
            for pattern in judgement.verified() {
                let times = f64::from(pattern.count) * judgement.weight;
                demands.extend(pattern.request.lanes().map(|&request| Demand { op, request, times }));
            }
        }
        demands
    }

    fn fix(&self, layout: Layout, price: Price) -> Fix {
        let arguments = [&self.evidence.given[..], &self.evidence.inferred].concat();
        let blocks = |extra_bytes: u32| occupancy::blocks_per_sm(self.launch, extra_bytes.into());
        let blocks = blocks(0).zip(blocks(layout.extra_bytes(self.array.bytes())));
        Fix {
            array: self.array.clone(),
            layout,
            edit: Edit::choose(self.array, layout, &arguments),
            excess_before: self.verified_excess().saturating_add(self.unverified_excess()),
            excess_after: (price.excess.round() as u64).saturating_add(self.unverified_excess()),
            blocks_per_sm: blocks.map(|(before, after)| BlocksPerSm { before, after }),
            cautions: self.cautions(layout),
        }
    }

    fn cautions(&self, layout: Layout) -> Vec<Caution> {
        let metrics = &self.launch.metrics;
        let is_swizzle = matches!(layout, Layout::Swizzle { .. });
        let extra_bytes = u64::from(layout.extra_bytes(self.array.bytes()));
        let is_slowed = |access: &Access<'_>| !is_swizzle && access.kind() == Some(AccessKind::BypassCopy);

        let mut cautions = Vec::new();
        if self.ops().iter().any(|op| op.bytes > layout.whole_bytes()) {
            cautions.push(Caution::SplitsVectors { bytes: layout.whole_bytes() });
        }
        if self.members().any(is_slowed) {
            cautions.push(Caution::SlowsCopies);
        }
        let doubtful = self
            .members()
            .filter(|access| !self.is_verified(access.id) || self.has_unknown_base(access.id) || is_slowed(access));
        let unchecked: Vec<_> = doubtful.chain(self.suspects()).collect();
        if !unchecked.is_empty() {
            let mut lines: Vec<_> = unchecked.iter().filter_map(|access| access.site.charged().cloned()).collect();
            lines.sort();
            lines.dedup();
            cautions.push(Caution::Unchecked { instructions: unchecked.len(), lines });
        }
        if let Layout::Swizzle { chunk_bytes, bits, .. } = layout
            && self.without_lanes().next().is_some()
        {
            cautions.push(Caution::NeedsSwizzleMode { bytes: chunk_bytes << bits });
        } else if self.is_one_sided() {
            cautions.push(Caution::UnseenUser);
        }
        if is_swizzle && metrics.fraction(Metric::IssueUse).is_some_and(|used| used >= ISSUE_BOUND) {
            cautions.push(Caution::IssueBound);
        }
        if extra_bytes > 0 && self.array.is_dynamic {
            cautions.push(Caution::GrowsDynamicSize);
        } else if extra_bytes > 0
            && let Some(bytes) = metrics.count(Metric::StaticShared)
            && bytes.saturating_add(extra_bytes) > occupancy::MAX_STATIC_BYTES
        {
            cautions.push(Caution::PassesStaticLimit);
        }
        cautions
    }

    /// Whether the array is only read or only written, as far as replay sees.
    fn is_one_sided(&self) -> bool {
        let kinds = || self.members().filter_map(Access::kind);
        let loads = kinds().filter(|kind| kind.is_load()).count();
        (loads == 0 || loads == self.array.members.len())
            && !kinds().any(AccessKind::is_atomic)
            && self.array.suspects.is_empty()
    }
}
