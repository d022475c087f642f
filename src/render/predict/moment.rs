//! When a request is made.

use crate::analysis::predict::{Counter, Moment};

/// `warp 3, k = 8`; empty for listed addresses.
pub fn words(moment: Option<&Moment>) -> String {
    let Some(Moment { warp, counters }) = moment else { return String::new() };
    [vec![format!("warp {warp}")], values(counters)].concat().join(", ")
}

pub fn values(counters: &[Counter]) -> Vec<String> {
    counters.iter().map(|Counter { name, value, .. }| format!("{name} = {value}")).collect()
}
