//! Lane addresses from SASS: runs a kernel's code, warp by warp, and traces its shared accesses.
//! It needs no measurement. Where there is one, its counts are hints on what replay cannot know.

mod compute;
mod engines;
mod environment;
mod flow;
mod hints;
mod machine;
mod program;
mod registers;
mod replayer;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod trace;
mod unknowns;
mod value;

pub use self::machine::Effort;
pub use self::replayer::Replayer;
pub use self::trace::{AccessTrace, Certainty, Pattern, Trace};
pub use self::value::Origins;
