//! The search for a better layout. It rests on trusted accesses alone, and tries each candidate
//! against every one of them that touches the array.

mod array;
mod candidates;
mod cautions;
mod declaration;
mod edit;
mod formula;
mod layout;
mod placing;
mod problem;
mod proposal;
mod search;
mod workload;

pub use self::array::Array;
pub use self::candidates::Candidates;
pub use self::edit::{Edit, Rounding};
pub use self::formula::Formula;
pub use self::layout::{Layout, Placement};
pub use self::placing::arrays;
pub use self::proposal::{BlocksPerSm, Caution, CuteSwizzle, Fix};
pub use self::search::fixes;
pub use self::workload::{Demand, Workload};
