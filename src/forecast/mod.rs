//! Gives compiled code the counts that a launch of it would have.

mod counts;
mod launching;
mod precedents;

pub use self::counts::count;
pub use self::launching::{Launching, plan};
