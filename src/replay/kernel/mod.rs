//! Takes from a launch what the interpreter needs, and keeps what ran apart from what was counted.
//!
//! A [`Kernel`] is the code, the grid and the known arguments, which are enough to replay. A [`Measurement`] is ncu's
//! counts, which only a profiled launch has.

mod arguments;
mod launched;
mod library;
mod measurement;

pub use self::arguments::{ArgumentWord, Assignment, Parameters};
pub use self::launched::{Kernel, MissingForReplay, first_shared_address};
pub use self::library::Library;
pub use self::measurement::Measurement;
