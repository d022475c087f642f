//! What a change to a launch saves of its time. `docs/models.md` has the model and its error.

mod change;
mod chip;
mod clock;
mod constants;
#[cfg(test)]
mod fitting;
mod formula;
mod route;
mod run;
mod saving;
mod simulation;
mod sm;
mod step;
mod table;
#[cfg(test)]
mod tests;
mod traffic;
mod work;

pub use self::change::{AccessChange, Change};
pub use self::clock::{Clock, Grounds, Method};
pub use self::formula::Totals;
pub use self::saving::{Limit, NEGLIGIBLE, Saving};
