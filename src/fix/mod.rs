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

pub use self::array::Array;
pub use self::candidates::Candidates;
pub use self::dialect::{Interleaving, TritonOperation};
pub use self::edit::{Edit, Rounding, SwizzledIndex};
pub use self::formula::Formula;
pub use self::layout::{CuteSwizzle, Layout, Placement};
pub use self::outcome::{Reason, Refusal, Replacement};
pub use self::placing::Arrays;
pub use self::proposal::{BlocksPerSm, Caution, Fix, change};
pub use self::search::fixes;
pub use self::seen_launches::SeenLaunches;
pub use self::workload::{Demand, Workload};
