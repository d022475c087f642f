//! Sets a trace beside the measurement. A report holds no addresses, but it holds the true counts:
//! so trust only what reproduces them.

mod census;
mod gather;
mod judge;
mod judgement;
mod pitches;
mod sampling;
mod scan;
mod search;
mod sources;
#[cfg(test)]
mod tests;
mod trial;

pub use self::census::{blindness, census, rehearsal};
pub use self::gather::{Evidence, Needed, Obstacle, infer_arguments};
pub use self::judgement::{Gap, Judgements, Status};
