//! What an edit did to a kernel's code, beyond its excess.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::analysis::explain::LaunchAnalysis;
use crate::gpu::Estimate;
use crate::gpu::timing::{ChangedTotals, TimeEstimator};
use crate::profile::{AccessKind, FunctionCode, Launch, Offset, PerAccess, total};
use crate::sass::accesses;
use crate::sass::{Action, Listing};

/// Accesses count as split once their mean width has fallen to this share.
const NARROWER: f64 = 0.9;
/// Predicted wavefronts within this share of the measured ones are the same.
const SAME_WORK: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum OperationKind {
    Load,
    Store,
    Atomic,
    Ldmatrix,
    Stmatrix,
    CpAsync,
    Wgmma,
}

impl OperationKind {
    fn of(kind: AccessKind) -> Self {
        match kind {
            AccessKind::Load => Self::Load,
            AccessKind::Store => Self::Store,
            AccessKind::MatrixLoad => Self::Ldmatrix,
            AccessKind::MatrixStore => Self::Stmatrix,
            AccessKind::Copy | AccessKind::BypassCopy => Self::CpAsync,
            AccessKind::TensorRead => Self::Wgmma,
            AccessKind::Atomic | AccessKind::Increment | AccessKind::CompareAndSwap | AccessKind::TrySwap => {
                Self::Atomic
            }
        }
    }
}

/// The shared accesses of one kind and width.
#[derive(Clone, Debug, Serialize)]
pub struct AccessesOfWidth {
    pub kind: OperationKind,
    /// For each lane. Null for wgmma.
    pub bits: Option<u32>,
    pub instructions: u64,
    /// Null where an unknown decides them.
    pub requests: Option<u64>,
    /// The requests, or a guess at them.
    #[serde(skip)]
    weight: f64,
}

/// None without the code.
pub fn widths(launch: &Launch) -> Option<Vec<AccessesOfWidth>> {
    let mut widths = BTreeMap::new();
    for access in accesses(launch).values() {
        let (op, requests) = (access.op?, access.requests()?);
        let (kind, bits) =
            (OperationKind::of(op.kind), (op.kind != AccessKind::TensorRead).then_some(op.bytes * op.lanes / 4));
        let width = widths.entry((kind, bits)).or_insert(AccessesOfWidth {
            kind,
            bits,
            instructions: 0,
            requests: Some(0),
            weight: 0.0,
        });
        width.instructions += 1;
        width.requests = width.requests.filter(|_| launch.counts(access.id)).map(|sum| sum.saturating_add(requests));
        width.weight += requests as f64;
    }
    (!launch.executions.is_empty()).then(|| widths.into_values().collect())
}

/// Vector accesses that became narrower ones.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct VectorSplit {
    pub kind: OperationKind,
    pub from_bits: u32,
    pub to_bits: u32,
}

pub fn splits(old: &[AccessesOfWidth], new: &[AccessesOfWidth]) -> Vec<VectorSplit> {
    let of_kind = |kind| {
        let (old, new) = (byte_shares(old, kind), byte_shares(new, kind));
        let mean =
            |shares: &BTreeMap<u32, f64>| shares.iter().map(|(&bits, share)| f64::from(bits) * share).sum::<f64>();
        let gain = |bits: &u32| new.get(bits).unwrap_or(&0.0) - old.get(bits).unwrap_or(&0.0);
        let from_bits = *old.keys().min_by(|a, b| gain(a).total_cmp(&gain(b)))?;
        let to_bits = *new.keys().max_by(|a, b| gain(a).total_cmp(&gain(b)))?;
        (to_bits < from_bits && mean(&new) < NARROWER * mean(&old)).then_some(VectorSplit { kind, from_bits, to_bits })
    };
    [OperationKind::Load, OperationKind::Store, OperationKind::CpAsync].into_iter().filter_map(of_kind).collect()
}

/// By width, the share of a kind's bytes that it moves.
fn byte_shares(widths: &[AccessesOfWidth], kind: OperationKind) -> BTreeMap<u32, f64> {
    let of_kind = widths.iter().filter(|width| width.kind == kind);
    let moved: Vec<_> =
        of_kind.filter_map(|width| Some((width.bits?, f64::from(width.bits?) * width.weight))).collect();
    let all: f64 = moved.iter().map(|(_, bits)| bits).sum();
    moved.into_iter().map(|(bits, moved)| (bits, moved / all.max(1.0))).collect()
}

/// Loads and stores of local memory that were executed, counted by warp.
pub fn local_accesses(launch: &Launch) -> Option<u64> {
    launch.instructions_executed()?;
    let mut sum = 0_u64;
    for execution in &launch.executions {
        let listing = Listing::new(&execution.function.code, launch.arch);
        if listing.len() == 0 || execution.executed.is_empty() {
            return None;
        }
        let is_local = |index| {
            let action = listing.at(Offset::of_index(index)).map(|instruction| instruction.action());
            matches!(action, Some(Action::LoadLocal | Action::StoreLocal))
        };
        let local = execution.executed.iter().enumerate().filter(|&(index, &warps)| warps > 0 && is_local(index));
        sum = sum.saturating_add(total(local.map(|(_, &warps)| warps)));
    }
    (!launch.executions.is_empty()).then_some(sum)
}

/// The share of a profiled launch's time that the edited code is expected to save.
pub fn expected_saving(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> Option<Estimate> {
    let estimator = TimeEstimator::of(old.launch, &PerAccess::new())?;
    let prediction = new.launch.prediction.as_ref()?;
    if prediction.lacks_only_addresses() {
        let is_unedited = has_same_code(old.launch, new.launch) == Some(true);
        return if is_unedited { None } else { Some(estimator.price_edit(new.launch)?.share) };
    }
    let work = |analysis: &LaunchAnalysis<'_>| {
        Some(analysis.figures.cost?.wavefronts? as f64 + local_accesses(analysis.launch)? as f64)
    };
    let of_copies = |analysis: &LaunchAnalysis<'_>| {
        let accesses = accesses(analysis.launch);
        let copies = accesses.values().filter(|access| access.kind().is_some_and(AccessKind::is_copy));
        total(copies.map(|access| access.cost.excess)) as f64
    };
    let totals = ChangedTotals {
        removed: work(old)? - work(new)?,
        removed_of_copies: of_copies(old) - of_copies(new),
        instructions: new.launch.instructions_executed()? as f64 / old.launch.instructions_executed()?.max(1) as f64,
        occupancy: new.figures.occupancy.zip(old.figures.occupancy).map_or(1.0, |(new, old)| new / old),
    };
    if has_same_code(old.launch, new.launch) == Some(true)
        && totals.removed.abs() <= SAME_WORK * work(old)?
        && totals.occupancy == 1.0
    {
        return Some(Estimate::ZERO);
    }
    Some(estimator.price_edit(new.launch).unwrap_or_else(|| estimator.price_totals(totals)).share)
}

/// None unless both have their binary code.
pub fn has_same_code(a: &Launch, b: &Launch) -> Option<bool> {
    match (&a.executions.first()?.function.code, &b.executions.first()?.function.code) {
        (FunctionCode::Binary(a), FunctionCode::Binary(b)) => Some(a == b),
        _ => None,
    }
}

pub fn is_same_shape(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> bool {
    (old.launch.grid, old.launch.block) == (new.launch.grid, new.launch.block)
}
