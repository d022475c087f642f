//! Sets a trace beside the measurement. A report holds no addresses, but it holds the true counts:
//! so trust only what reproduces them.

mod argument_check;
mod argument_scan;
mod argument_search;
mod copy_sources;
mod gather;
mod judge;
mod judgement;
mod pitches;
mod sampling;
mod static_count;
#[cfg(test)]
mod tests;

pub use self::gather::{Evidence, NeededArgument, ReplayObstacle, infer_arguments};
pub use self::judgement::{AccessJudgements, ReplayGap, ReplayStatus};
pub use self::static_count::{probe_run, static_count, unknown_addresses};
