//! Lane addresses from SASS: runs a kernel's code, warp by warp, and traces its shared accesses.
//! It needs no measurement. Where there is one, its counts are hints on what replay cannot know.

mod access;
mod argument_words;
mod block_sampling;
mod branching;
mod compute;
mod count_check;
mod dataflow;
mod descriptors;
mod divergent_region;
mod environment;
mod execution;
mod execution_counts;
mod exploration;
mod guarded_writes;
mod loop_skipping;
mod made_up_data;
mod partial_writes;
mod program;
mod registers;
mod replayer;
mod static_count;
mod strided_interval;
mod taint;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod trace;
mod value;
mod warp;

pub use self::count_check::CheckStop;
pub use self::dataflow::{Dataflow, DataflowDifference};
pub use self::execution::Effort;
pub use self::exploration::ConditionOwner;
pub use self::made_up_data::MadeUpData;
pub use self::replayer::{ArgumentCheck, DataflowScenario, Replayer};
pub use self::static_count::{CountAssumptions, GuessedCondition, StaticCount};
pub use self::taint::Taint;
pub use self::trace::{AccessTrace, AddressCertainty, RequestPattern, Trace};
