//! Finds arguments that lead a kernel to shared accesses which the profiled launch never made.
//!
//! Each argument in turn is given the numbers that the code compares something with, and a few small ones. A value is kept
//! if a quick replay of one block then reaches an access that no earlier one has.

use std::collections::BTreeSet;

use crate::profile::{AccessId, Argument, FunctionId, Launch, Offset};
use crate::replay::interpreter::{Effort, Replayer};
use crate::replay::kernel::Kernel;
use crate::sass::{Action, Operand};

const MAX_ARGUMENTS: usize = 24;
const MAX_VALUES: usize = 12;
const MAX_FOUND: usize = 8;
/// The first makes a loop long enough to matter.
const USUAL_VALUES: [i64; 3] = [16, 1, 0];
/// A larger number is a size, and no choice among branches.
const LARGEST_CHOICE: i64 = 16;
const EFFORT: Effort = Effort { patience: 1, steps: 20_000 };

/// `made` are the accesses that the profiled launch made. Arguments that are not `known` have the value `stand_in`.
pub fn arguments_to_try(
    launch: &Launch,
    known: &[Argument],
    placeholder: u32,
    made: &BTreeSet<AccessId>,
) -> Vec<Argument> {
    let Ok(kernel) = Kernel::of(launch, known) else { return Vec::new() };
    let (replayer, placeholders) = (Replayer::new(&kernel, None), kernel.placeholders(placeholder));
    let reached_with = |argument: Option<Argument>| -> BTreeSet<AccessId> {
        let given = argument.map_or(Vec::new(), |argument| kernel.parameters.assignments(argument));
        let assumed = [given, placeholders.clone()].concat();
        let mut run = replayer.start(&assumed);
        run.block([0; 3], EFFORT);
        run.into_trace().accesses.into_iter().filter(|(_, trace)| trace.threads > 0).map(|(id, _)| id).collect()
    };
    let mut covered: BTreeSet<_> = reached_with(None).intersection(made).copied().collect();
    let (values, mut found) = (values_to_try(&kernel), Vec::new());
    for name in kernel.parameters.numbers().take(MAX_ARGUMENTS) {
        for argument in values.iter().map(|&value| Argument { name, value }) {
            if found.len() == MAX_FOUND || kernel.shared_instructions().all(|access| covered.contains(&access)) {
                return found;
            }
            let reached = reached_with(Some(argument));
            if !reached.is_subset(&covered) {
                covered.extend(reached);
                found.push(argument);
            }
        }
    }
    found
}

fn values_to_try(kernel: &Kernel<'_>) -> Vec<i64> {
    let mut values = USUAL_VALUES.to_vec();
    for (function, _) in FunctionId::enumerate(&kernel.functions) {
        let listing = kernel.listing(function);
        let instructions = (0..listing.len()).filter_map(|index| listing.at(Offset::of_index(index)));
        for comparison in instructions.filter(|each| each.action() == Action::Compare) {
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
