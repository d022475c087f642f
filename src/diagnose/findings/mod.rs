//! Findings. Each has a stable code and a file, whose doc comment is its manual page.

/// Makes a doc comment available as `MANUAL`.
macro_rules! manual {
    ($(#[doc = $line:literal])*) => {
        $(#[doc = $line])*
        pub const MANUAL: &str = concat!($($line, "\n"),*);
    };
}

mod address_conflict;
mod atomic_contention;
mod counter_only;
mod cp_async_excess;
mod data_dependent;
mod false_alarm;
mod grows_with_grid;
mod hidden_conflict;
mod inactive_lanes;
mod not_measured;
mod strided_access;
mod unexplained_counter;
mod unverified;
mod wide_access;

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr, VariantNames};

pub use self::grows_with_grid::add as add_growth;
use super::answer::{Answer, Line};
use super::words::some_of;
use crate::correlate::Access;
use crate::profile::{Form, Launch};
use crate::replay::Replay;

/// Names a kind of finding; `smemlens help CODE` explains it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    JsonSchema,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    AddressConflict,
    StridedAccess,
    DataDependent,
    AtomicContention,
    CpAsyncExcess,
    InactiveLanes,
    HiddenConflict,
    CounterOnly,
    GrowsWithGrid,
    UnexplainedCounter,
    FalseAlarm,
    WideAccess,
    Unverified,
    NotMeasured,
}

type Check = fn(&Facts<'_>) -> Vec<String>;

impl Code {
    fn rule(self) -> (&'static str, Check) {
        match self {
            Self::AddressConflict => (address_conflict::MANUAL, address_conflict::check),
            Self::StridedAccess => (strided_access::MANUAL, strided_access::check),
            Self::DataDependent => (data_dependent::MANUAL, data_dependent::check),
            Self::AtomicContention => (atomic_contention::MANUAL, atomic_contention::check),
            Self::CpAsyncExcess => (cp_async_excess::MANUAL, cp_async_excess::check),
            Self::InactiveLanes => (inactive_lanes::MANUAL, inactive_lanes::check),
            Self::HiddenConflict => (hidden_conflict::MANUAL, hidden_conflict::check),
            Self::CounterOnly => (counter_only::MANUAL, counter_only::check),
            // It takes several launches, and is added once all are answered.
            Self::GrowsWithGrid => (grows_with_grid::MANUAL, |_| Vec::new()),
            Self::UnexplainedCounter => (unexplained_counter::MANUAL, unexplained_counter::check),
            Self::FalseAlarm => (false_alarm::MANUAL, false_alarm::check),
            Self::WideAccess => (wide_access::MANUAL, wide_access::check),
            Self::Unverified => (unverified::MANUAL, unverified::check),
            Self::NotMeasured => (not_measured::MANUAL, not_measured::check),
        }
    }

    /// The manual page's paragraphs. The first is a one-line summary.
    pub fn manual(self) -> impl Iterator<Item = String> {
        self.rule().0.split("\n\n").map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub code: Code,
    pub message: String,
}

/// What a finding may look at.
pub struct Facts<'a> {
    pub answer: &'a Answer,
    pub launch: &'a Launch,
    pub form: Form,
    pub accesses: &'a [Access<'a>],
    pub replay: &'a Replay,
}

impl Facts<'_> {
    fn lines_with(&self, code: Code) -> impl Iterator<Item = &Line> {
        self.answer.lines.iter().filter(move |line| line.codes.contains(&code))
    }

    /// The lines that a finding concerns, in words, if there are any.
    fn places(&self, code: Code) -> Option<String> {
        Some(some_of(self.lines_with(code).map(Line::label).collect())).filter(|places| !places.is_empty())
    }
}

pub fn find(facts: &Facts<'_>) -> Vec<Finding> {
    Code::iter()
        .flat_map(|code| code.rule().1(facts).into_iter().map(move |message| Finding { code, message }))
        .collect()
}
