//! Chooses among a kernel's fixes those that make its patch, and with a compiler, proves them.

mod builder;
mod bytes;
mod choice;
mod coverage;
mod launch_shapes;
mod other_builds;
mod other_launches;
mod plan;
mod proof;
mod soundness;
mod trial;

pub use self::builder::{BuildError, Builder, Built, MacroChange};
pub use self::bytes::apply;
pub use self::choice::{Obstacle, Patch, Unpatched};
pub use self::plan::{Absence, Plan, derive_alone, plan};
pub use self::proof::{LaunchShape, Proof, Rejection, Slowdown};
pub use self::soundness::Breakage;
pub use self::trial::{Mismatch, MismatchKind};
