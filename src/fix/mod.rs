//! The search for a better layout. It rests on trusted accesses alone, and tries each candidate
//! against every one of them that touches the array.

mod array;
mod buffers;
mod candidates;
mod cautions;
mod changes;
mod dialect;
mod edit;
mod formula;
mod layout;
mod outcome;
mod placing;
mod problem;
mod proposal;
mod rewrite;
mod search;
mod seen_launches;
mod span;
mod workload;
mod writer;

pub use self::array::PlacedArray;
pub use self::candidates::CandidateLayouts;
pub use self::dialect::{Interleaving, TritonOperation};
pub use self::edit::{PitchRounding, SourceEdit, SwizzledIndex};
pub use self::formula::Formula;
pub use self::layout::{CuteSwizzle, Layout, Placement};
pub use self::outcome::{Refusal, RefusalReason, Replacement};
pub use self::placing::PlacedArrays;
pub use self::proposal::{BlocksPerSm, Caution, LayoutFix, change};
pub use self::search::fixes;
pub use self::seen_launches::SeenLaunches;
pub use self::workload::{ArrayWorkload, RepeatedRequest};
