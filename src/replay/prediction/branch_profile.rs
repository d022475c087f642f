//! Carries over from a profiled launch how often each unknown condition held, for the static count of edited code.
//!
//! A static count cannot decide a branch that depends on an unknown argument. But an edit of shared memory seldom
//! changes such a branch, and the report says how often it was taken. `counts` calls [`branch_profile`] for that.
//!
//! Offsets change with every edit, so conditions are matched by what they depend on. A probe run of each kernel, a
//! static count with a large placeholder for every argument, lists its unknown conditions, which are grouped by
//! [`ConditionKey`] and paired in the order of the code. Loops must also make as many iterations for the same
//! placeholder, so that a change of step or of unrolling is noticed. A condition without a match gets no entry, and
//! stays unknown.
//!
//! ```text
//! profiled:  for (i = 0; i < n; i += 4)    its backward branch was taken 39 times and fell through once
//! edited:    for (i = 0; i < n; i += 4)    gets the weights 39 and 1
//! edited:    for (i = 0; i < n; i += 8)    makes half as many iterations in the probe run, and gets none
//! ```

use std::collections::BTreeMap;

use crate::profile::{AccessId, BranchProfile, BranchWeights, InstructionId, Offset};
use crate::replay::evidence::probe_run;
use crate::replay::interpreter::{ConditionOwner, GuessedCondition, Replayer, Taint};
use crate::replay::kernel::{ArgumentWord, Kernel, Measurement};
use crate::sass::{Listing, Operand, Predicate};

/// The relative difference up to which two shares, or two trip counts, are taken as equal.
const TOLERANCE: f64 = 0.02;

/// What an unknown condition belongs to and depends on. Only conditions with equal keys can be the same one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ConditionKey {
    owner: ConditionOwner,
    /// The unknown arguments that the condition depends on.
    words: Vec<ArgumentWord>,
    /// Whether it also depends on a value that the whole warp loads.
    has_data: bool,
}

impl ConditionKey {
    /// Tells whether this condition may be affected by a change to a loop, as the remainder after unrolling is.
    fn is_affected_by(&self, changed_loop: &Self) -> bool {
        self == changed_loop || changed_loop.words.iter().any(|word| self.words.contains(word))
    }
}

/// Returns a kernel's unknown conditions by their keys, each group in the order of the code.
fn unknown_conditions(replayer: &Replayer<'_>) -> BTreeMap<ConditionKey, Vec<GuessedCondition>> {
    let mut groups: BTreeMap<ConditionKey, Vec<GuessedCondition>> = BTreeMap::new();
    for condition in probe_run(replayer).guesses {
        // Such a condition may pick any lanes of a warp, and no count tells which.
        if condition.taint.intersects(Taint::LANE_DATA | Taint::UNCOMPUTED) {
            continue;
        }
        let key = ConditionKey {
            owner: condition.owner,
            words: replayer.argument_words(condition.taint),
            has_data: condition.taint.intersects(Taint::WARP_DATA),
        };
        groups.entry(key).or_default().push(condition);
    }
    groups
}

/// Returns how often each unknown condition of the `edited` kernel holds, as far as the `profiled` one tells.
pub fn branch_profile(edited: &Replayer<'_>, profiled: &Kernel<'_>, measurement: Measurement<'_>) -> BranchProfile {
    let mut profile = BranchProfile::default();
    let new_groups = unknown_conditions(edited);
    if new_groups.is_empty() {
        return profile;
    }
    let old_groups = unknown_conditions(&Replayer::new(profiled, None));
    let mut changed_loops = Vec::new();
    for (key, new) in &new_groups {
        if key.owner == ConditionOwner::Loop && !old_groups.get(key).is_some_and(|old| are_same_loops(old, new)) {
            changed_loops.push(key);
        }
    }
    let profiled = ProfiledKernel { kernel: profiled, measurement };
    for (key, new) in &new_groups {
        let Some(old) = old_groups.get(key) else { continue };
        if changed_loops.iter().any(|changed_loop| key.is_affected_by(changed_loop)) {
            continue;
        }
        match key.owner {
            ConditionOwner::Guard { .. } => profiled.carry_over_guards(old, new, &mut profile),
            ConditionOwner::Loop | ConditionOwner::Branch => profiled.carry_over_branches(old, new, &mut profile),
        }
    }
    profile
}

/// Tells whether two groups of loops pair up, with the same trip counts in the probe run.
fn are_same_loops(old: &[GuessedCondition], new: &[GuessedCondition]) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| has_same_trip_count(old, new))
}

fn has_same_trip_count(old: &GuessedCondition, new: &GuessedCondition) -> bool {
    match (old.implied_iterations, new.implied_iterations) {
        (Some(old), Some(new)) => (old - new).abs() <= TOLERANCE * old,
        (None, None) => true,
        _ => false,
    }
}

/// How many warps followed each edge of a branch. The main edge is the one with the work on it. It stays the same when
/// the compiler inverts a condition, which the taken edge does not.
#[derive(Clone, Copy)]
struct MainEdgeSplit {
    main: f64,
    other: f64,
}

/// The kernel before the edit, with its counts.
struct ProfiledKernel<'a> {
    kernel: &'a Kernel<'a>,
    measurement: Measurement<'a>,
}

impl ProfiledKernel<'_> {
    /// Gives each `new` guard the share of requests in which its `old` counterpart held. If the two lists differ in
    /// length, they cannot be paired, and the new ones get a share only if all old ones had the same.
    fn carry_over_guards(&self, old: &[GuessedCondition], new: &[GuessedCondition], profile: &mut BranchProfile) {
        let mut shares: Vec<_> = old.iter().map(|guard| self.share_held(guard)).collect();
        if old.len() != new.len() {
            if shares.iter().any(|share| *share != shares[0]) {
                return;
            }
            shares = vec![shares[0]; new.len()];
        }
        for (guard, share) in new.iter().zip(shares) {
            if let Some(share) = share {
                profile.guards.insert(AccessId(guard.at), share);
            }
        }
    }

    /// Gives each `new` branch the weights of its `old` counterpart. If the two lists differ in length, they cannot be
    /// paired, and the new ones get weights only if all old ones always followed their main edge.
    fn carry_over_branches(&self, old: &[GuessedCondition], new: &[GuessedCondition], profile: &mut BranchProfile) {
        let mut splits: Vec<_> = old.iter().map(|branch| self.split(branch)).collect();
        if old.len() != new.len() {
            if !splits.iter().all(|split| split.is_some_and(|split| split.other == 0.0)) {
                return;
            }
            splits = vec![Some(MainEdgeSplit { main: 1.0, other: 0.0 }); new.len()];
        }
        for (branch, split) in new.iter().zip(splits) {
            let Some(MainEdgeSplit { main, other }) = split else { continue };
            let (taken, fallen_through) = if branch.is_main_edge_taken { (main, other) } else { (other, main) };
            profile.branches.insert(branch.at, BranchWeights { taken, fallen_through });
        }
    }

    /// Returns the fraction of the lanes that came to an instruction in which its guard held.
    fn share_of_lanes(&self, condition: &GuessedCondition) -> Option<f64> {
        let lanes = self.measurement.executed(condition.at) as f64 * f64::from(condition.lanes);
        let threads = self.measurement.threads(condition.at)? as f64;
        if lanes > 0.0 { Some((threads / lanes).min(1.0)) } else { None }
    }

    /// Returns the fraction of an access's requests in which its guard held. Returns None if the guard may have picked
    /// only some lanes of a warp, since the wavefronts then depend on which.
    fn share_held(&self, guard: &GuessedCondition) -> Option<f64> {
        self.share_of_lanes(guard).filter(|&share| guard.is_uniform || share == 0.0 || share >= 1.0 - TOLERANCE)
    }

    /// Returns how many warps followed each edge of a branch. Returns None if none came to it, or if warps may have
    /// diverged there, other than by leaving a loop.
    fn split(&self, branch: &GuessedCondition) -> Option<MainEdgeSplit> {
        let instruction = self.kernel.listing(branch.at.function).at(branch.at.offset)?;
        let warps = self.measurement.executed(branch.at) as f64;
        if warps == 0.0 {
            return None;
        }
        // ncu counts the threads in which the guard held, so that tells nothing if a second predicate decides too.
        let guard_alone_decides =
            instruction.guard != Predicate::TRUE && instruction.read_predicate(0) == Predicate::TRUE;
        let by_lanes = if guard_alone_decides { self.share_of_lanes(branch).map(|share| share * warps) } else { None };
        let by_flow = self.taken_by_flow(branch.at);
        let taken = if branch.is_uniform || branch.owner == ConditionOwner::Loop {
            by_flow.or(by_lanes)?
        } else {
            // Warps stayed together if both figures agree, or if nearly all lanes followed one edge.
            match (by_flow, by_lanes?) {
                (Some(by_flow), by_lanes) if (by_flow - by_lanes).abs() <= TOLERANCE * warps => by_flow,
                (None, by_lanes) if by_lanes.min(warps - by_lanes) <= TOLERANCE * warps => by_lanes,
                _ => return None,
            }
        };
        let taken = taken.clamp(0.0, warps);
        let (main, other) = if branch.is_main_edge_taken { (taken, warps - taken) } else { (warps - taken, taken) };
        Some(MainEdgeSplit { main, other })
    }

    /// Works out how often a branch was taken from the execution counts around it. That needs an edge whose end no
    /// other jump leads to.
    fn taken_by_flow(&self, branch: InstructionId) -> Option<f64> {
        let listing = self.kernel.listing(branch.function);
        let executed =
            |index| self.measurement.executed(InstructionId { offset: Offset::of_index(index), ..branch }) as f64;
        let branch_index = branch.offset.index();
        let other_targets: Vec<_> = (0..listing.len())
            .filter(|&index| index != branch_index && executed(index) > 0.0)
            .filter_map(|index| jump_target(listing, index))
            .collect();
        if !other_targets.contains(&(branch_index + 1)) {
            return Some(executed(branch_index) - executed(branch_index + 1));
        }
        let target = jump_target(listing, branch_index).filter(|target| !other_targets.contains(target))?;
        // The target is also reached by whatever falls into it from the instruction before.
        let before_target = listing.at(Offset::of_index(target.checked_sub(1)?))?;
        if !before_target.can_fall_through() {
            Some(executed(target))
        } else if !before_target.is_jump() {
            Some(executed(target) - executed(target - 1))
        } else {
            None
        }
    }
}

/// Returns the index of the instruction to which the one at `index` jumps, if it is a jump with a fixed target.
fn jump_target(listing: Listing<'_>, index: usize) -> Option<usize> {
    let jump = listing.at(Offset::of_index(index)).filter(|instruction| instruction.is_jump())?;
    jump.sources.iter().find_map(|source| match source {
        Operand::Target(target) => Some(target.index()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::profile::{Arch, Dim3, Execution, Function, FunctionCode, Launch};

    /// Returns a launch of one warp that made 40 iterations of a loop, which counts by `step` up to an argument.
    fn launch(step: &str) -> Launch {
        let lines =
            ["MOV R2, RZ", "LDS R3, [R2]", step, "ISETP.LT.AND P0, PT, R2, c[0x0][0x160], PT", "@P0 BRA 0x10", "EXIT"];
        let function = Function {
            code: FunctionCode::Text { base: 0, lines: lines.map(String::from).into() },
            ..Function::default()
        };
        let execution =
            Execution { function: Arc::new(function), executed: vec![1, 40, 40, 40, 40, 1], ..Execution::default() };
        let shape = Some(Dim3([1; 3]));
        Launch { grid: shape, block: shape, arch: Some(Arch(86)), executions: vec![execution], ..Launch::default() }
    }

    #[test]
    fn a_loop_keeps_its_count_only_while_it_keeps_its_step() {
        let profiled = launch("IADD3 R2, R2, 0x4, RZ");
        let weights = |step| {
            let (edited, old) = (launch(step), Kernel::of(&profiled, &[]).unwrap());
            let edited = Kernel::of(&edited, &[]).unwrap();
            let found = branch_profile(&Replayer::new(&edited, None), &old, Measurement::of(&profiled).unwrap());
            found.branches.into_values().map(|weights| (weights.taken, weights.fallen_through)).collect::<Vec<_>>()
        };
        assert_eq!(weights("VIADD R2, R2, 0x4"), [(39.0, 1.0)]);
        assert_eq!(weights("IADD3 R2, R2, 0x8, RZ"), []);
    }
}
