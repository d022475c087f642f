//! Lane addresses from SASS: runs a kernel's code, warp by warp, and traces its shared accesses.
//! It needs no measurement. Where there is one, its counts are hints on what replay cannot know.

mod access;
mod audit;
mod blocks;
mod census;
mod compute;
mod engines;
mod environment;
mod exchange;
mod extrapolate;
mod flow;
mod guarded;
mod hints;
mod machine;
mod made_up_data;
mod origins;
mod program;
mod region;
mod registers;
mod replayer;
mod slack;
mod survey;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod trace;
mod unknowns;
mod value;
mod warp;
mod written;

pub use self::audit::Stop;
pub use self::census::{Census, Guess, Premises};
pub use self::exchange::{Difference, Exchanges};
pub use self::machine::Effort;
pub use self::made_up_data::MadeUpData;
pub use self::origins::Origins;
pub use self::replayer::{Replayer, Scenario, Trial};
pub use self::survey::Doubted;
pub use self::trace::{AccessTrace, Certainty, Pattern, Trace};
