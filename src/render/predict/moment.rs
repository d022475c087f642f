//! When a request is made.

use crate::analysis::predict::{LoopVariable, WarpIteration};

/// `warp 3, k = 8`; empty for listed addresses.
pub fn words(moment: Option<&WarpIteration>) -> String {
    let Some(WarpIteration { warp, counters }) = moment else { return String::new() };
    [vec![format!("warp {warp}")], values(counters)].concat().join(", ")
}

pub fn values(counters: &[LoopVariable]) -> Vec<String> {
    counters.iter().map(|LoopVariable { name, value, .. }| format!("{name} = {value}")).collect()
}
