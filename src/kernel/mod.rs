//! What ran, apart from what was counted of it. Replay needs the first alone.

mod arguments;
mod build;
mod launched;
mod measurement;

#[cfg(test)]
pub use self::arguments::Parameters;
pub use self::arguments::{Argument, ArgumentName, ArgumentWord, Assignment};
pub use self::build::{Library, is_debug_build};
pub use self::launched::{Kernel, Lack, first_shared_address};
pub use self::measurement::Measurement;
