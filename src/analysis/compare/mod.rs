//! Compares two runs: `diff` says what a change did, and `check` is a pass-or-fail gate for CI.
//!
//! Both take the diagnoses of `explain`. `matching` finds each kernel and line again in the other run. `rate` then says
//! whether it conflicts more or less, `time_change` whether it is faster, and `effects` what else the edit changed.
//! Conflicts are judged by the excess, never by the hardware counter, which also counts competing traffic.

pub mod check;
pub mod diff;
pub mod effects;
mod launch_index;
mod matching;
mod rate;
pub mod time_change;

pub use matching::RenamedKernel;
