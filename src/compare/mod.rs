//! What a change did, and a gate for CI. Both go by address conflicts, never by the hardware counter.

pub mod check;
pub mod diff;
pub mod effects;
mod matching;
pub mod pace;
mod rate;
mod shelf;

pub use matching::Pair;
