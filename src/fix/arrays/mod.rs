//! Decides which accesses of a launch touch which shared array, and names the arrays.
//!
//! Compiled code has only addresses, but a layout applies to a whole array, so every access of that array must be
//! found. [`PlacedArrays::of`] is called once for each analysed launch, and the search then takes one array at a time.
//! Three kinds of knowledge are used, the best first:
//!
//! 1. The source gives buffers, which include members of structs and parts of a pool (`buffers`, `mentions`, `joint`).
//! 2. The compiler lists the static variables with their sizes, but not their addresses (`static_order`).
//! 3. What is left is grouped by overlapping addresses alone (`clusters`).

mod array;
mod buffers;
mod clusters;
mod joint;
mod mentions;
mod placing;
mod python;
mod span;
mod static_order;

pub use self::array::{PlacedArray, ScriptDeclaration};
pub use self::placing::PlacedArrays;
