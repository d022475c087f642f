//! What ran, apart from what was counted of it. Replay needs the first alone.

mod arguments;
mod build;
mod launched;
mod measurement;

pub use self::arguments::{ArgumentWord, Assignment, Parameters};
pub use self::build::{Library, is_debug_build};
pub use self::launched::{Kernel, MissingForReplay, first_shared_address};
pub use self::measurement::Measurement;
