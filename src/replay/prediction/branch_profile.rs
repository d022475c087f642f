//! Takes from a profiled launch how often each unknown condition held, where the edited code has the same one.
//!
//! Conditions are the same if they depend on the same arguments and come in the same order. Loops must also make
//! as many rounds for the same arguments, so that another step or another unrolling is noticed.

use std::collections::BTreeMap;

use crate::profile::{AccessId, BranchProfile, BranchWeights, InstructionId, Offset};
use crate::replay::evidence::probe_run;
use crate::replay::interpreter::{ConditionOwner, GuessedCondition, Replayer, Taint};
use crate::replay::kernel::{ArgumentWord, Kernel, Measurement};
use crate::sass::{Operand, Predicate};

/// Shares and rounds that are this close count as equal.
const TOLERANCE: f64 = 0.02;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ConditionKey {
    owner: ConditionOwner,
    words: Vec<ArgumentWord>,
    has_data: bool,
}

fn by_kind(replayer: &Replayer<'_>) -> BTreeMap<ConditionKey, Vec<GuessedCondition>> {
    let mut kinds: BTreeMap<ConditionKey, Vec<GuessedCondition>> = BTreeMap::new();
    for guess in probe_run(replayer).guesses {
        // Where each lane's data decides, so do the lanes, which no count tells.
        if !guess.taint.include(Taint::LANE_DATA | Taint::UNCOMPUTED) {
            let (words, has_data) = (replayer.words(guess.taint), guess.taint.include(Taint::WARP_DATA));
            kinds.entry(ConditionKey { owner: guess.owner, words, has_data }).or_default().push(guess);
        }
    }
    kinds
}

pub fn branch_profile(edited: &Replayer<'_>, profiled: &Kernel<'_>, measurement: Measurement<'_>) -> BranchProfile {
    let mut branch_profile = BranchProfile::default();
    let new = by_kind(edited);
    if new.is_empty() {
        return branch_profile;
    }
    let old = by_kind(&Replayer::new(profiled, None));
    let changed: Vec<_> = new
        .iter()
        .filter(|(kind, guesses)| kind.owner == ConditionOwner::Loop && !are_same_loops(old.get(kind), guesses))
        .map(|(kind, _)| kind)
        .collect();
    let counts = ProfiledKernel { kernel: profiled, measurement };
    for (kind, guesses) in &new {
        // What is left over from a changed loop has changed too.
        let has_changed =
            |other: &&ConditionKey| *other == kind || other.words.iter().any(|word| kind.words.contains(word));
        let Some(earlier) = old.get(kind).filter(|_| !changed.iter().any(has_changed)) else { continue };
        let is_paired = earlier.len() == guesses.len();
        if let ConditionOwner::Guard { .. } = kind.owner {
            let shares: Vec<_> = earlier.iter().map(|guard| counts.share_held(guard)).collect();
            let common = shares[0].filter(|_| shares.iter().all(|share| *share == shares[0]));
            for (position, guard) in guesses.iter().enumerate() {
                let share = if is_paired { shares[position] } else { common };
                branch_profile.guards.extend(share.map(|share| (AccessId(guard.at), share)));
            }
        } else {
            let ways: Vec<_> = earlier.iter().map(|branch| counts.main_and_other(branch)).collect();
            let is_always_main = ways.iter().all(|ways| ways.is_some_and(|(_, other)| other == 0.0));
            let common = is_always_main.then_some((1.0, 0.0));
            for (position, branch) in guesses.iter().enumerate() {
                let Some((main, other)) = (if is_paired { ways[position] } else { common }) else { continue };
                let (taken, fallen_through) = if branch.is_main_edge_taken { (main, other) } else { (other, main) };
                branch_profile.branches.insert(branch.at, BranchWeights { taken, fallen_through });
            }
        }
    }
    branch_profile
}

fn are_same_loops(old: Option<&Vec<GuessedCondition>>, new: &[GuessedCondition]) -> bool {
    let is_same =
        |(old, new): (&GuessedCondition, &GuessedCondition)| match (old.implied_iterations, new.implied_iterations) {
            (Some(old), Some(new)) => (old - new).abs() <= TOLERANCE * old,
            (old, new) => old == new,
        };
    old.is_some_and(|old| old.len() == new.len() && old.iter().zip(new).all(is_same))
}

struct ProfiledKernel<'a> {
    kernel: &'a Kernel<'a>,
    measurement: Measurement<'a>,
}

impl ProfiledKernel<'_> {
    /// Of the lanes that came to an instruction, those in which its guard held.
    fn share_of_lanes(&self, guess: &GuessedCondition) -> Option<f64> {
        let lanes = self.measurement.executed(guess.at) as f64 * f64::from(guess.lanes);
        let threads = self.measurement.threads(guess.at)? as f64;
        (lanes > 0.0).then(|| (threads / lanes).min(1.0))
    }

    /// None if the guard picked some lanes of a warp, whose wavefronts are then unknown.
    fn share_held(&self, guard: &GuessedCondition) -> Option<f64> {
        self.share_of_lanes(guard).filter(|&share| guard.is_uniform || share == 0.0 || share >= 1.0 - TOLERANCE)
    }

    /// How many warps went each way. None if none came, or if warps split here, but for the last round of a loop.
    fn main_and_other(&self, branch: &GuessedCondition) -> Option<(f64, f64)> {
        let instruction = self.kernel.listing(branch.at.function).at(branch.at.offset)?;
        let warps = self.measurement.executed(branch.at) as f64;
        if warps == 0.0 {
            return None;
        }
        // ncu counts the threads of the guard, and not of a further predicate.
        let is_plain = instruction.guard != Predicate::TRUE && instruction.test(0) == Predicate::TRUE;
        let by_lanes = self.share_of_lanes(branch).filter(|_| is_plain).map(|share| share * warps);
        let taken = match (self.taken_by_flow(branch.at), by_lanes) {
            (Some(taken), _) if branch.is_uniform || branch.owner == ConditionOwner::Loop => taken,
            (Some(taken), Some(by_lanes)) if (taken - by_lanes).abs() <= TOLERANCE * warps => taken,
            (None, Some(taken)) if branch.is_uniform || branch.owner == ConditionOwner::Loop => taken,
            (None, Some(taken)) if taken.min(warps - taken) <= TOLERANCE * warps => taken,
            _ => return None,
        };
        let taken = taken.clamp(0.0, warps);
        Some(if branch.is_main_edge_taken { (taken, warps - taken) } else { (warps - taken, taken) })
    }

    /// From the count on a side that nothing else leads to, or only the instruction before it.
    fn taken_by_flow(&self, branch: InstructionId) -> Option<f64> {
        let listing = self.kernel.listing(branch.function);
        let executed =
            |index| self.measurement.executed(InstructionId { offset: Offset::of_index(index), ..branch }) as f64;
        let target_of = |index| {
            let instruction = listing.at(Offset::of_index(index)).filter(|instruction| instruction.is_jump())?;
            instruction.sources.iter().find_map(|source| match source {
                Operand::Target(target) => Some(target.index()),
                _ => None,
            })
        };
        let at = branch.offset.index();
        let others: Vec<_> =
            (0..listing.len()).filter(|&index| index != at && executed(index) > 0.0).filter_map(target_of).collect();
        if !others.contains(&(at + 1)) {
            return Some(executed(at) - executed(at + 1));
        }
        let target = target_of(at).filter(|target| !others.contains(target))?;
        let before = listing.at(Offset::of_index(target.checked_sub(1)?))?;
        match (before.can_fall_through(), before.is_jump()) {
            (false, _) => Some(executed(target)),
            (true, false) => Some(executed(target) - executed(target - 1)),
            (true, true) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::profile::{Arch, Dim3, Execution, Function, FunctionCode, Launch};

    /// One warp that was measured to go 40 times round a loop up to an argument.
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
        let ways = |step| {
            let (edited, old) = (launch(step), Kernel::of(&profiled, &[]).unwrap());
            let edited = Kernel::of(&edited, &[]).unwrap();
            let found = branch_profile(&Replayer::new(&edited, None), &old, Measurement::of(&profiled).unwrap());
            found.branches.into_values().map(|ways| (ways.taken, ways.fallen_through)).collect::<Vec<_>>()
        };
        assert_eq!(ways("VIADD R2, R2, 0x4"), [(39.0, 1.0)]);
        assert_eq!(ways("IADD3 R2, R2, 0x8, RZ"), []);
    }
}
