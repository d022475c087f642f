//! This names the warp and the loop values at which `predict` found an access's worst request.

use crate::analysis::predict::{LoopVariable, WarpIteration};

/// Writes `warp 3, k = 8`. Listed addresses have no warp or loop, and give an empty string.
pub fn words(iteration: Option<&WarpIteration>) -> String {
    let Some(WarpIteration { warp, loop_variables: counters }) = iteration else { return String::new() };
    [vec![format!("warp {warp}")], values(counters)].concat().join(", ")
}

/// Writes each variable with its value: `k = 8`.
pub fn values(counters: &[LoopVariable]) -> Vec<String> {
    counters.iter().map(|LoopVariable { name, value, .. }| format!("{name} = {value}")).collect()
}
