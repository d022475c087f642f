//! Two analyses of where the edges of a branch come together again, which is the branch's reconvergence point.
//!
//! They answer different questions, and do not always give the same point. Both matter only at a branch whose condition
//! is unknown. If that may differ between lanes, the interpreter guesses which of them take the branch, and what they
//! write up to the reconvergence point rests on that guess.
//!
//! | | [`DivergentRegion`] in `linear_scan` | [`ControlFlow`] in `post_dominators` |
//! |---|---|---|
//! | question | Which registers does a guess of the lanes affect? | Whose counts does an unknown branch decide? |
//! | used by | `execution` and `warp`, in every mode | `exploration` and `static_count` |
//! | point | the furthest target of the branch and of those in between | the immediate post-dominator |
//! | result | a range of positions | a set of positions, with the functions that they call |
//! | decodes | only the instructions in that range | the whole program |
//!
//! They agree on a plain `if` or `if`-`else`. An exit inside the branch shows the difference:
//!
//! ```text
//! 0  @P0 BRA 3
//! 1  MOV R1, R2
//! 2  @P1 EXIT
//! 3  LDS R3, [R1]
//! ```
//!
//! The scan says that the lanes reconverge at 3. That is what the interpreter needs: it merges the surviving lanes
//! there, and R1 has to become unknown before the load reads it. The post-dominator analysis finds no point short of
//! the end of the program. That is what a count needs: how often the load runs depends on the branch at 0.

mod linear_scan;
mod post_dominators;

pub use self::linear_scan::DivergentRegion;
pub use self::post_dominators::{BranchSummary, ControlFlow};
