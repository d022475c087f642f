//! Measures what an edit did to a kernel's code besides changing its excess: narrower accesses, spills, and the time
//! that it is expected to save. `diff` reports these, and `patch` weighs its candidates by them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::explain::LaunchAnalysis;
use crate::gpu::Estimate;
use crate::gpu::timing::{ChangedTotals, TimeEstimator};
use crate::profile::{AccessKind, Argument, Execution, FunctionCode, LANES, Launch, Metric, Offset, PerAccess, total};
use crate::sass::accesses;
use crate::sass::{Action, ExecutionUnit, Listing};

/// Accesses count as split once their mean width has fallen below this share of what it was.
const SPLIT_WIDTH_SHARE: f64 = 0.9;
/// Predicted wavefronts within this share of the measured ones count as the same.
const WORK_TOLERANCE: f64 = 0.02;
/// Two launches whose stores to global memory differ by up to this share have the same output.
const OUTPUT_TOLERANCE: f64 = 0.1;

/// The kinds of shared access that a diff tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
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
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AccessesOfWidth {
    pub kind: OperationKind,
    /// The bits that each lane moves. None for wgmma.
    pub bits: Option<u32>,
    pub instructions: u64,
    /// How often a warp executed one of them. None where an unknown decides that.
    pub requests: Option<u64>,
    /// The requests, or replay's guess at them where they are unknown.
    #[serde(skip)]
    weight: f64,
}

/// Adds up a launch's shared accesses by kind and width. None if the input lacks the code or the requests.
pub fn widths(launch: &Launch) -> Option<Vec<AccessesOfWidth>> {
    let mut widths = BTreeMap::new();
    for access in accesses(launch).values() {
        let (op, requests) = (access.op?, access.requests()?);
        let kind = OperationKind::of(op.kind);
        // This is the request's bits divided by 32 lanes, since ldmatrix takes its addresses from fewer lanes than it
        // fills.
        let bits = (op.kind != AccessKind::TensorRead).then_some(op.bytes * op.lanes / 4);
        let width = widths.entry((kind, bits)).or_insert(AccessesOfWidth {
            kind,
            bits,
            instructions: 0,
            requests: Some(0),
            weight: 0.0,
        });
        width.instructions += 1;
        width.requests = match width.requests {
            Some(sum) if launch.knows_count_of(access.id) => Some(sum.saturating_add(requests)),
            _ => None,
        };
        width.weight += requests as f64;
    }
    if launch.executions.is_empty() { None } else { Some(widths.into_values().collect()) }
}

/// Vector accesses that became narrower ones.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct VectorSplit {
    pub kind: OperationKind,
    pub from_bits: u32,
    pub to_bits: u32,
}

/// Finds the kinds of access that an edit made narrower, from the [`widths`] before and after.
pub fn splits(old: &[AccessesOfWidth], new: &[AccessesOfWidth]) -> Vec<VectorSplit> {
    let kinds = [OperationKind::Load, OperationKind::Store, OperationKind::CpAsync];
    kinds.into_iter().filter_map(|kind| split_of_kind(old, new, kind)).collect()
}

/// Finds the split of one kind of access, if it has one. The split goes from the width that lost the largest share of
/// the bytes to the one that gained the largest.
fn split_of_kind(old: &[AccessesOfWidth], new: &[AccessesOfWidth], kind: OperationKind) -> Option<VectorSplit> {
    let (old, new) = (byte_shares(old, kind), byte_shares(new, kind));
    let gain = |bits: &u32| new.get(bits).unwrap_or(&0.0) - old.get(bits).unwrap_or(&0.0);
    let from_bits = *old.keys().min_by(|a, b| gain(a).total_cmp(&gain(b)))?;
    let to_bits = *new.keys().max_by(|a, b| gain(a).total_cmp(&gain(b)))?;
    let is_split = to_bits < from_bits && mean_bits(&new) < SPLIT_WIDTH_SHARE * mean_bits(&old);
    is_split.then_some(VectorSplit { kind, from_bits, to_bits })
}

/// The mean width of some accesses in bits, weighted by the bytes that they move.
fn mean_bits(byte_shares: &BTreeMap<u32, f64>) -> f64 {
    byte_shares.iter().map(|(&bits, share)| f64::from(bits) * share).sum()
}

/// For each width in bits, the share of one kind's bytes that accesses of that width move.
fn byte_shares(widths: &[AccessesOfWidth], kind: OperationKind) -> BTreeMap<u32, f64> {
    let of_kind = widths.iter().filter(|width| width.kind == kind);
    let moved: Vec<_> =
        of_kind.filter_map(|width| Some((width.bits?, f64::from(width.bits?) * width.weight))).collect();
    let all: f64 = moved.iter().map(|(_, bits)| bits).sum();
    moved.into_iter().map(|(bits, moved)| (bits, moved / all.max(1.0))).collect()
}

/// The loads and stores of local memory that were executed, counted by warp. Spills are among them. None if the input
/// lacks the code or its counts.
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

/// The share of the profiled launch `old`'s time that the compiled code `new` is expected to save.
pub fn expected_saving(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> Option<Estimate> {
    let estimator = TimeEstimator::of(old.launch, &PerAccess::new())?;
    let prediction = new.launch.prediction.as_ref()?;
    if prediction.lacks_only_addresses() {
        let is_unedited = has_same_code(old.launch, new.launch) == Some(true);
        return if is_unedited { None } else { Some(estimator.price_edit(new.launch)?.share) };
    }
    let totals = ChangedTotals {
        removed: wavefronts_with_spills(old)? - wavefronts_with_spills(new)?,
        removed_of_copies: excess_of_copies(old) - excess_of_copies(new),
        instructions: new.launch.instructions_executed()? as f64 / old.launch.instructions_executed()?.max(1) as f64,
        occupancy: new.figures.occupancy.zip(old.figures.occupancy).map_or(1.0, |(new, old)| new / old),
    };
    if has_same_code(old.launch, new.launch) == Some(true)
        && totals.removed.abs() <= WORK_TOLERANCE * wavefronts_with_spills(old)?
        && totals.occupancy == 1.0
    {
        return Some(Estimate::ZERO);
    }
    Some(estimator.price_edit(new.launch).unwrap_or_else(|| estimator.price_totals(totals)).share)
}

/// Whether two launches ran the same code. None unless both have their binary code.
pub fn has_same_code(old: &Launch, new: &Launch) -> Option<bool> {
    let (FunctionCode::Binary(before), FunctionCode::Binary(after)) = (old.code()?, new.code()?) else { return None };
    // A report lacks the callees that did not run, and compiled code lacks none.
    let is_kept = |callee: &Execution| {
        let is_absent = new.prediction.is_none() && code_of(new, &callee.function.name).is_none();
        is_absent || new.executions.iter().any(|other| other.function.code == callee.function.code)
    };
    // The code of a call does not say where it goes until it is loaded.
    let mut calls = old.executions[0].function.calls.iter().zip(&new.executions[0].function.calls);
    let has_same_calls = calls.all(|((_, ours), (_, theirs))| match (code_of(old, ours), code_of(new, theirs)) {
        (Some(ours), Some(theirs)) => ours == theirs,
        _ => ours == theirs,
    });
    // A store may lack the literals.
    let (old_literals, new_literals) = (&old.executions[0].function.literals, &new.executions[0].function.literals);
    let has_same_literals = old_literals.is_empty() || old_literals == new_literals;
    Some(before == after && has_same_literals && has_same_calls && old.executions[1..].iter().all(is_kept))
}

fn code_of<'a>(launch: &'a Launch, name: &str) -> Option<&'a FunctionCode> {
    let mut functions = launch.executions.iter().map(|execution| &execution.function);
    functions.find(|function| function.name == name).map(|function| &function.code)
}

/// Whether `new` is the code of `old`, launched in the same way as far as anything says.
pub fn is_same_launch(old: &Launch, new: &Launch) -> bool {
    let sizes = |launch: &Launch| {
        (launch.grid, launch.block, launch.metrics.count(Metric::StaticShared), launch.shared_bytes())
    };
    has_same_code(old, new) == Some(true) && sizes(old) == sizes(new) && given_arguments(old) == given_arguments(new)
}

fn given_arguments(launch: &Launch) -> Vec<Argument> {
    let Some(prediction) = &launch.prediction else { return Vec::new() };
    prediction.arguments.iter().copied().filter(|argument| !prediction.inferred.contains(argument)).collect()
}

/// The factor by which the totals of `new` exceed those of `old` if their blocks do the same work. It is 1 for the same
/// shape, and differs only if each side's grid was picked for lack of a given one. None for any other two shapes.
pub fn size_factor(old: &Launch, new: &Launch) -> Option<f64> {
    let lacks_grid = |launch: &Launch| launch.prediction.as_ref().is_some_and(|prediction| prediction.lacks_grid);
    if (old.grid, old.block) == (new.grid, new.block) {
        Some(1.0)
    } else if old.block == new.block && lacks_grid(old) && lacks_grid(new) {
        Some(new.grid?.count() as f64 / old.grid?.count() as f64)
    } else {
        None
    }
}

/// Whether compiled code has a block or a grid only because the profiled launch had it.
pub fn inherits_shape(launch: &Launch) -> bool {
    let like = launch.prediction.as_ref().and_then(|prediction| prediction.like.as_ref());
    like.is_some_and(|like| like.gave_block || like.gave_grid)
}

/// Whether two launches store about as much to global memory, or it is not known that they do not. An edit that makes a
/// kernel faster leaves its output as it is, so a change there means another problem, or another launch than assumed.
pub fn has_same_output(old: &Launch, new: &Launch) -> bool {
    let expected = output_bytes(old).map(|bytes| bytes * size_factor(old, new).unwrap_or(1.0));
    expected.zip(output_bytes(new)).is_none_or(|(a, b)| (a - b).abs() <= OUTPUT_TOLERANCE * a.max(b))
}

/// The bytes that a launch stores to global memory, if all lanes of each store are active. None if they are unknown.
pub fn output_bytes(launch: &Launch) -> Option<f64> {
    launch.instructions_executed()?;
    let mut sum = 0.0;
    for execution in &launch.executions {
        let listing = Listing::new(&execution.function.code, launch.arch);
        for (index, &warps) in execution.executed.iter().enumerate().filter(|&(_, &warps)| warps > 0) {
            if let ExecutionUnit::GlobalStore(bytes) = listing.scheduled(Offset::of_index(index))?.1.unit {
                sum += warps as f64 * f64::from(bytes) * LANES as f64;
            }
        }
    }
    (sum > 0.0).then_some(sum)
}

/// Whether two launches have the same grid and block, and so presumably solve the same problem.
pub fn is_same_shape(old: &LaunchAnalysis<'_>, new: &LaunchAnalysis<'_>) -> bool {
    (old.launch.grid, old.launch.block) == (new.launch.grid, new.launch.block)
}

/// A launch's shared wavefronts, plus one for each access of local memory.
fn wavefronts_with_spills(analysis: &LaunchAnalysis<'_>) -> Option<f64> {
    Some(analysis.figures.cost?.wavefronts? as f64 + local_accesses(analysis.launch)? as f64)
}

fn excess_of_copies(analysis: &LaunchAnalysis<'_>) -> f64 {
    let accesses = accesses(analysis.launch);
    let copies = accesses.values().filter(|access| access.kind().is_some_and(AccessKind::is_copy));
    total(copies.map(|access| access.cost.excess)) as f64
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::profile::Function;

    /// A compiled kernel that calls one function, which has this name and code.
    fn calling(name: &str, code: u8) -> Launch {
        let function = |name: &str, code, calls| {
            let function =
                Function { name: name.into(), code: FunctionCode::Binary(vec![code]), calls, ..Function::default() };
            Execution { function: Arc::new(function), ..Execution::default() }
        };
        let executions = vec![function("kernel", 0, vec![(Offset(0), name.into())]), function(name, code, Vec::new())];
        Launch { executions, prediction: Some(Arc::default()), ..Launch::default() }
    }

    #[test]
    fn a_callee_counts_by_its_code_and_not_by_its_name() {
        let old = calling("column<33>", 1);
        assert_eq!(has_same_code(&old, &calling("renamed", 1)), Some(true));
        assert_eq!(has_same_code(&old, &calling("column<33>", 2)), Some(false));
        assert_eq!(has_same_code(&old, &calling("column<32>", 2)), Some(false));
    }
}
