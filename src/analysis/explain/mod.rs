//! Answers, for each launch: are its bank conflicts real, where are they, why, what fixes them, and what is that worth?
//!
//! [`diagnose`] takes the profiles that `input` loaded, with the counts that `replay::prediction` gave to compiled
//! code, and returns a [`Diagnosis`]. That is plain data, with no sentences. `render` words it, and `compare` and
//! `patch` build on it.
//!
//! # From a launch to its answer
//!
//! ```text
//! 1. figures           From the counts alone: the verdict and the excess. ledger splits ncu's hardware counter
//!                      by cause, and interference sets the model of competing traffic beside it.
//! 2. sweep, timeline   What the other inputs add: the kernel at other grid sizes, and its share of the application.
//!                      From those sizes, projection estimates the counts at any other.
//! 3. kernel_analysis   Once for all launches with the same code, shape and counts:
//!      replay            recovers each lane's addresses, and checks them against the measured counts;
//!      fix               places the arrays, and searches for better layouts;
//!      lines             adds the instructions up by source line;
//!      parts             splits each line's excess by cause, for which classifier names the pattern.
//! 4. savings           The timing model estimates what the excess costs, and what each fix saves.
//! 5. launch_analysis   Puts these together as a LaunchAnalysis, with the findings that apply.
//! 6. ranking           Groups repeated launches, and orders the groups by the time that their conflicts cost.
//! ```
//!
//! [`AnalysisDepth`] lets a caller leave out the replay and the search of step 3, which are the slow parts.
//!
//! # Invariants
//!
//! - The verdict follows from the counts alone. Replay explains a measured conflict, but never changes a verdict.
//! - Excess is wavefronts above the ideal. Only excess gives the verdict `address-conflicts`; the hardware counter
//!   cannot, since it also counts competing traffic.
//! - A line's conflict is given a pattern only from requests that `replay::evidence` trusts.
//! - A figure that the input lacks is `None`, never 0.

mod adjacent_calls;
mod bank_map;
pub mod cause;
mod classifier;
mod copies;
mod counter_and_code;
mod diagnosis;
mod figures;
pub mod findings;
pub mod hint;
mod instruction;
mod interference;
mod kernel_analysis;
mod launch_analysis;
mod ledger;
mod line_groups;
mod lines;
mod parts;
mod projection;
mod ranking;
mod savings;
mod sweep;
mod timeline;

pub use self::bank_map::{BankMap, PhaseMap, SavedRequest};
pub use self::copies::conflict as copy_conflict;
pub use self::counter_and_code::CounterAndCode;
pub use self::diagnosis::{Diagnosis, DiagnosisOptions, diagnose};
pub use self::figures::{Impossibility, LaunchFigures, Verdict};
pub use self::findings::{Finding, FindingCode};
pub use self::instruction::InstructionSummary;
pub use self::interference::{Arbitration, Expectation};
pub use self::kernel_analysis::{AnalysisDepth, KernelDetails};
pub use self::launch_analysis::LaunchAnalysis;
pub use self::ledger::{CounterPart, Ledger, WhyUnsplit};
pub use self::line_groups::{LineGroup, line_groups};
pub use self::lines::{EditPlace, LineSummary};
pub use self::parts::{CountSource, InstructionTotals, LinePart};
pub use self::projection::{BlockWork, ExtrapolationMethod, GridProjection, ProjectionBasis};
pub use self::ranking::LaunchGroup;
pub use self::sweep::{Sweep, SweepPoint};
pub use self::timeline::Unprofiled;
