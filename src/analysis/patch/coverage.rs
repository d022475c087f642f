//! Finds arguments that lead a kernel to shared accesses which the profiled launch never made, so that
//! `other_launches` checks a patch on those accesses too.
//!
//! Each argument in turn is given a few usual values, and the small numbers that the code compares something with. A
//! value is kept if a quick replay of one block then reaches an access that no earlier value has reached.
//!
//! ```text
//! if (mode == 0) a = tile[x][y]; else if (mode == 3) b = tile[y][x];
//!
//! Profiled with mode = 0.   mode = 16, 1 and 0 reach nothing new.   mode = 3 reaches the second load, and is kept.
//! ```

use std::collections::BTreeSet;

use crate::profile::{AccessId, Argument, FunctionId, Launch, Offset};
use crate::replay::interpreter::{Effort, Replayer};
use crate::replay::kernel::Kernel;
use crate::sass::{Action, Operand};

/// Only this many of a kernel's numeric arguments are varied.
const MAX_ARGUMENTS: usize = 24;
/// The most values that are tried for one argument.
const MAX_VALUES: usize = 12;
/// The search ends once it has kept this many values, since each becomes a launch to check.
const MAX_FOUND: usize = 8;
/// The values that every argument is tried at. 16 makes a loop long enough to matter; 1 and 0 turn a boolean on and
/// off.
const USUAL_VALUES: [i64; 3] = [16, 1, 0];
/// A constant above this is taken for a size, and not for a value that selects a branch.
const LARGEST_CHOICE: i64 = 16;
/// The limits of one quick replay. A long loop is left after one iteration that shows nothing new, and every loop once
/// a warp has run 20,000 instructions.
const EFFORT: Effort = Effort { patience: 1, steps: 20_000 };

/// Returns argument values that each reach a new access. `made` are the accesses that the profiled launch made.
/// Arguments that are not `known` have the value `placeholder`.
pub fn arguments_to_try(
    launch: &Launch,
    known: &[Argument],
    placeholder: u32,
    made: &BTreeSet<AccessId>,
) -> Vec<Argument> {
    let Ok(kernel) = Kernel::of(launch, known) else { return Vec::new() };
    let replayer = Replayer::new(&kernel, None);
    let placeholders = kernel.placeholders(placeholder);
    let reached_with = |given: Vec<_>| {
        let assumed = [given, placeholders.clone()].concat();
        let mut run = replayer.start(&assumed);
        run.run_block([0; 3], EFFORT);
        let reached = run.into_trace().accesses.into_iter().filter(|(_, trace)| trace.threads > 0);
        reached.map(|(id, _)| id).collect::<BTreeSet<AccessId>>()
    };
    let mut covered: BTreeSet<_> = reached_with(Vec::new()).intersection(made).copied().collect();
    let values = values_to_try(&kernel);
    let mut found = Vec::new();
    for name in kernel.parameters.numbers().take(MAX_ARGUMENTS) {
        for argument in values.iter().map(|&value| Argument { name, value }) {
            if found.len() == MAX_FOUND || kernel.shared_instructions().all(|access| covered.contains(&access)) {
                return found;
            }
            let reached = reached_with(kernel.parameters.assignments(argument));
            if !reached.is_subset(&covered) {
                covered.extend(reached);
                found.push(argument);
            }
        }
    }
    found
}

/// The usual values, then the small constants of the kernel's compare instructions.
fn values_to_try(kernel: &Kernel<'_>) -> Vec<i64> {
    let mut values = USUAL_VALUES.to_vec();
    for (function, _) in FunctionId::enumerate(&kernel.functions) {
        let listing = kernel.listing(function);
        let instructions = (0..listing.len()).filter_map(|index| listing.at(Offset::of_index(index)));
        for comparison in instructions.filter(|instruction| instruction.action() == Action::Compare) {
            for operand in &comparison.sources {
                if let Operand::Immediate(value @ -1..=LARGEST_CHOICE) = *operand
                    && !values.contains(&value)
                {
                    values.push(value);
                }
            }
        }
    }
    values.truncate(MAX_VALUES);
    values
}
