//! Checks the interpreter's addresses against what ncu measured, and infers the kernel arguments that they depend on.
//!
//! A report holds no addresses, but it holds each instruction's true wavefronts. So an access's replayed addresses are
//! trusted only if they reproduce those. [`Evidence::gather`] does this for one launch. Causes and fixes are then
//! worked out from the requests of the trusted accesses.
//!
//! - `gather` drives the process, and `refinement` replays more of the launch where a quick replay was not enough.
//! - `judge` compares one trace with the measured counts, and gives a `judgement` for each access.
//! - `argument_search` looks for unknown arguments, with the help of `argument_scan` and `argument_check`.
//! - `static_count` serves compiled code, which has no measurement to check against.
//!
//! With `SMEMLENS_LOG=debug`, these modules say why each access is not verified, and why each value of an argument is
//! accepted or ruled out.

mod argument_check;
mod argument_scan;
mod argument_search;
mod copy_sources;
mod gather;
mod judge;
mod judgement;
mod logging;
mod pitches;
mod refinement;
mod sampling;
mod static_count;
#[cfg(test)]
mod tests;

pub use self::gather::{Evidence, NeededArgument, ReplayObstacle, infer_arguments};
pub use self::judgement::{AccessJudgements, ReplayGap, ReplayStatus};
pub use self::static_count::{probe_run, static_count, unknown_addresses};
