//! What a change did, and a gate for CI. Both go by address conflicts, never by the hardware counter.

pub mod check;
pub mod diff;
pub mod effects;
mod launch_index;
mod matching;
mod rate;
pub mod time_change;

pub use matching::RenamedKernel;
