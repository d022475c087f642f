//! Turns the candidate edits of each kernel into a checked patch, for `smemlens fix`.
//!
//! The module `fix` has already proposed two kinds of edit. A `LayoutFix` is a layout for one array, mostly with a rewrite
//! that the source proves. An `Adjustment` is a guess, such as another value for the author's padding. This module chooses
//! among them, and returns a [`PatchPlan`]: the patches, and the reason for each conflict that gets none. It writes no file
//! and runs no program. `project` supplies the compiler, as a [`Builder`].
//!
//! # From candidate edits to a patch
//!
//! ```text
//! for each kernel, in the order of `explain`'s ranking
//! 1. plan            Drop the arrays with too little to gain, and the edits that cannot be applied: none was
//!                    written, the file is not in the project, or an earlier patch is in the way.
//!    Without a compiler:
//! 2. derivation      Take for each array the first fix that only lengthens a declared row and is safe. Done.
//!    With a compiler:
//! 2. verification    Build the source as it is. It must give the profiled kernel.
//!    Then for each group of alternatives, on top of the edits chosen so far:
//! 3. choice          Build the first four that fit, and again with launch bounds if registers cost blocks.
//! 4. comparison      Replay each in the profiled launch. It must break nothing (soundness), change no other kernel,
//!                    and be faster than the patch so far.
//!    Then the fastest of those must pass further checks, or else the next fastest is tried:
//! 5. soundness       More blocks of the profiled launch, and made-up data where data decides addresses.
//! 6. other_launches  Other template instances, blocks and arguments (launch_shapes, coverage).
//! 7. other_builds    Builds in which one macro has another value.
//! 8. results         In steps 5 to 7, a guess must also compute the same results. If those cannot be compared well
//!                    enough, or the guess reaches other code, it becomes advice.
//!    At last:
//! 9. plan            Build the kernel's patch together with those of earlier kernels.
//! ```
//!
//! `bytes` then applies the replacements to a file. `SMEMLENS_LOG=debug` prints what became of each candidate.
//!
//! # Invariants
//!
//! - A patch has at most one fix for each array, a kernel's source gets at most one patch, and no two replacements in
//!   a plan overlap.
//! - Without a compiler, the only edit is a longer row of a static array (`LayoutFix::needs_no_compiler`).
//! - A compiled patch is compared with the unpatched source from the same compiler, not with the profiled binary, so
//!   that a difference between compilers is not taken for an effect of the patch.
//! - In each launch that is checked, the patched kernel can still be launched, has no new access that is out of bounds
//!   or misaligned, and has the same store-to-load dataflow. Only a new order of lanes may change who reads
//!   whose store, and it must write the same results.
//! - A launch or build that the source does not show counts against a patch only if the unpatched kernel works in it.
//! - The checks sample launches, blocks and builds. They can refute a patch, but are no proof for all of them.

mod builder;
mod bytes;
mod candidate;
mod choice;
mod comments;
mod comparison;
mod coverage;
mod derivation;
mod effects;
mod launch_shapes;
mod other_builds;
mod other_launches;
mod outcome;
mod plan;
mod results;
mod soundness;
mod trace;
mod unpatched;
mod verification;

pub use self::builder::{BuildError, BuildResult, Builder, MacroChange};
pub use self::bytes::apply;
pub use self::candidate::{AdvisedPatch, Patch, PatchDoubt, has_overlap, replacements_of};
pub use self::choice::Judge;
pub use self::comments::outdated_comments;
pub use self::effects::ResultsGap;
pub use self::outcome::{LaunchShape, PatchMeasures, Rejection, Slowdown};
pub use self::plan::{PatchPlan, WhyNotInProject, is_worth_fixing, plan};
pub use self::soundness::Breakage;
pub use self::unpatched::{PatchObstacle, Unpatched};
pub use self::verification::{Mismatch, MismatchKind};
