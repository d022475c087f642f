//! Chooses among a kernel's fixes those that make its patch, and with a compiler, proves them.

mod builder;
mod bytes;
mod choice;
mod comparison;
mod coverage;
mod launch_shapes;
mod other_builds;
mod other_launches;
mod plan;
mod soundness;
mod verification;

pub use self::builder::{BuildError, BuildResult, Builder, MacroChange};
pub use self::bytes::apply;
pub use self::choice::{Patch, PatchObstacle, Unpatched};
pub use self::comparison::{LaunchShape, PatchMeasures, Rejection, Slowdown};
pub use self::plan::{PatchPlan, WhyNotInProject, derive_alone, plan};
pub use self::soundness::Breakage;
pub use self::verification::{Mismatch, MismatchKind};
