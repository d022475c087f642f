//! Chooses among a kernel's fixes those that make its patch, and with a compiler, proves them.

mod bytes;
mod choice;
mod plan;
mod proof;
mod trial;

pub use self::bytes::apply;
pub use self::choice::{Obstacle, Patch, Unpatched};
pub use self::plan::{Absence, Plan, derive_alone, plan};
pub use self::proof::{Proof, Rejection};
pub use self::trial::{BuildError, Builder, Mismatch};
