//! Verdicts, causes and findings: plain data, no sentences.

mod analysis;
pub mod cause;
mod copies;
mod diagnosis;
mod figures;
pub mod findings;
mod inquiry;
mod instruction;
mod interference;
mod ledger;
mod lines;
mod neighbours;
mod parts;
mod passages;
mod picture;
pub mod predict;
mod ranking;
mod study;
mod sweep;
mod timeline;
mod worth;

pub use self::analysis::{Analysis, nearest_projection};
pub use self::diagnosis::{Diagnosis, Options, diagnose};
pub use self::figures::{Figures, Verdict};
pub use self::findings::{Code, Finding};
pub use self::instruction::Instruction;
pub use self::interference::{Arbitration, Calibration, Expectation, Projection};
pub use self::ledger::{Ledger, Obscurity, Part as CounterPart};
pub use self::lines::{Line, Place};
pub use self::parts::{Counted, Part, Tally};
pub use self::passages::{Passage, passages};
pub use self::picture::{BankMap, PhaseMap};
pub use self::ranking::Group;
pub use self::study::{Depth, Details};
pub use self::sweep::{Point, Sweep};
pub use self::timeline::Unprofiled;
