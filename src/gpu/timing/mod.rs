//! What a change to a launch saves of its time. `docs/models.md` has the model and its error.

mod change;
mod chip;
mod constants;
mod estimator;
#[cfg(test)]
mod fitting;
mod formula;
mod launch_time;
mod saving;
mod simulation;
mod sm;
mod step;
mod table;
#[cfg(test)]
mod tests;
mod traffic;
mod warp_path;
mod work;

pub use self::change::{AccessChange, LaunchChange};
pub use self::estimator::{EstimateBasis, EstimateMethod, TimeEstimator};
pub use self::formula::ChangedTotals;
pub use self::saving::{Limit, NEGLIGIBLE, Saving};
