//! Sets a trace beside the measurement. A report holds no addresses, but it holds the true counts:
//! so trust only what reproduces them.

mod gather;
mod judge;
mod sampling;
mod search;
#[cfg(test)]
mod tests;

pub use self::gather::{Evidence, Obstacle};
pub use self::judge::Status;
