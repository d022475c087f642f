//! What else a layout costs or asks for.

use super::edit::SourceEdit;
use super::layout::Layout;
use super::problem::LayoutProblem;
use super::proposal::{Caution, LayoutFix};
use crate::gpu::banks::BANK_BYTES;
use crate::gpu::occupancy::{DEFAULT_LIMIT_BYTES, SmLimits, static_limit};
use crate::gpu::request::Request;
use crate::profile::{AccessKind, Arch, Metric};
use crate::replay::evidence::ReplayStatus;
use crate::replay::interpreter::AddressCertainty;
use crate::sass::SharedAccess;

/// From this use of the issue slots on, a swizzle's arithmetic can cost more than it saves.
const ISSUE_BOUND: f64 = 0.6;

pub fn cautions(problem: &LayoutProblem<'_>, fix: &LayoutFix, leaves_excess: bool) -> Vec<Caution> {
    let (layout, edit) = (fix.layout, &fix.edit);
    let is_swizzle = matches!(layout, Layout::Swizzle { .. } | Layout::Unpad { .. });
    let is_slowed = |access: &SharedAccess<'_>| !is_swizzle && access.kind() == Some(AccessKind::BypassCopy);
    let is_bounded = |access: &SharedAccess<'_>| problem.evidence.status(access.id) == Some(ReplayStatus::Bounded);

    let mut cautions = Vec::new();
    if edit.is_index_map() && problem.source.is_some_and(|source| source.instances.len() > 1) {
        cautions.push(Caution::OtherInstances);
    }
    if problem.is_cute() {
        cautions.push(Caution::InCute);
    }
    if problem.has_wmma() {
        cautions.push(Caution::LeadingDimension);
    }
    if problem.ops().iter().any(|op| op.bytes > layout.whole_bytes()) {
        cautions.push(Caution::SplitsVectors { bytes: layout.whole_bytes() });
    }
    if problem.members().any(is_slowed) {
        cautions.push(Caution::SlowsCopies);
    }
    if matches!(layout, Layout::Unpad { .. }) {
        cautions.push(Caution::NeedsAlignment);
    }
    let is_unchecked = |access: &&SharedAccess<'_>| {
        // Which lanes are active decides the ideal of a wide access, so there data can leave excess.
        let has_wide_gaps = is_bounded(access)
            && !problem.has(access, AddressCertainty::PickedApart)
            && access.op.is_some_and(|op| op.bytes > BANK_BYTES);
        let is_unpriced = is_slowed(access) && lacks_source(problem, access);
        !problem.is_trusted(access) || problem.has(access, AddressCertainty::UpToBase) || is_unpriced || has_wide_gaps
    };
    cautions.extend(unchecked(problem.members().filter(is_unchecked).chain(problem.suspects()).collect()));
    cautions.extend(problem.unvisited_use().map(Caution::Unvisited));
    if leaves_excess && problem.members().any(is_bounded) {
        cautions.push(Caution::DependsOnData);
    }
    let is_shaped = problem.members().any(|access| problem.evidence.shaping.accesses.contains(&access.id));
    if is_shaped && !matches!(edit, SourceEdit::RoundPitch(_) | SourceEdit::SwizzleByPitch(_)) {
        cautions.push(Caution::ForTheseArguments);
    }
    if problem.members().any(|access| problem.evidence.status(access.id) == Some(ReplayStatus::NeedsArgument)) {
        cautions.push(Caution::ForEachCandidate);
    }
    if matches!(edit, SourceEdit::RoundPitch(_)) && !problem.array.is_dynamic {
        cautions.push(Caution::MustHoldWiderRows);
    }
    if let Layout::Swizzle { chunk_bytes, bits, .. } = layout
        && problem.without_lanes().next().is_some()
    {
        cautions.push(Caution::NeedsSwizzleMode { bytes: chunk_bytes << bits });
    } else if fix.rewrite.is_none() && is_one_sided(problem) {
        cautions.push(Caution::UnseenUser);
    }
    if is_swizzle && problem.launch.metrics.fraction(Metric::IssueUse).is_some_and(|used| used >= ISSUE_BOUND) {
        cautions.push(Caution::IssueBound);
    }
    cautions.extend(of_growth(problem, fix.extra_launch_bytes()));
    cautions
}

fn lacks_source(problem: &LayoutProblem<'_>, access: &SharedAccess<'_>) -> bool {
    let mut patterns = problem.evidence.accesses[&access.id].patterns.iter();
    patterns.any(|pattern| matches!(pattern.request, Request::Copy { source: None, .. }))
}

fn unchecked(accesses: Vec<&SharedAccess<'_>>) -> Option<Caution> {
    let mut lines: Vec<_> = accesses.iter().filter_map(|access| access.site.charged().cloned()).collect();
    lines.sort();
    lines.dedup();
    (!accesses.is_empty()).then_some(Caution::Unchecked { instructions: accesses.len(), lines })
}

/// Whether the array is only read or only written, as far as replay sees.
fn is_one_sided(problem: &LayoutProblem<'_>) -> bool {
    let kinds = || problem.members().filter_map(SharedAccess::kind);
    let loads = kinds().filter(|kind| kind.is_load()).count();
    (loads == 0 || loads == problem.array.members.len())
        && !kinds().any(AccessKind::is_atomic)
        && problem.array.suspects.is_empty()
}

fn of_growth(problem: &LayoutProblem<'_>, extra_bytes: u64) -> Vec<Caution> {
    let (launch, is_dynamic) = (problem.launch, problem.array.is_dynamic);
    // What is past a limit already has found its way around it.
    let crosses =
        |bytes: Option<u64>, limit: u64| bytes.is_some_and(|bytes| bytes <= limit && bytes + extra_bytes > limit);
    let mut cautions = Vec::new();
    if is_dynamic && extra_bytes > 0 {
        cautions.push(Caution::GrowsDynamicSize);
    }
    if let Some(bytes) = launch.arch.and_then(SmLimits::of).map(SmLimits::block_limit)
        && crosses(launch.shared_bytes(), bytes)
    {
        cautions.push(Caution::PassesBlockLimit { bytes });
    } else if !is_dynamic && crosses(launch.metrics.count(Metric::StaticShared), static_limit(launch)) {
        cautions.push(Caution::PassesStaticLimit { has_way_out: launch.arch >= Some(Arch(90)) });
    } else if crosses(launch.shared_bytes(), DEFAULT_LIMIT_BYTES)
        && (is_dynamic || launch.metrics.count(Metric::DynamicShared) > Some(0))
    {
        cautions.push(Caution::NeedsOptIn);
    }
    cautions
}
