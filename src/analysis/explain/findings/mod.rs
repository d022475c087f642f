//! Findings. Each is a type in a file of its own, whose `find` gives none, one or several.

pub mod address_conflict;
pub mod atomic_contention;
pub mod closed_library;
pub mod counter_only;
pub mod cp_async_excess;
pub mod data_dependent;
pub mod debug_build;
mod facts;
pub mod false_alarm;
pub mod grows_with_grid;
pub mod hidden_conflict;
pub mod inactive_lanes;
pub mod misaligned;
pub mod not_measured;
pub mod not_predicted;
pub mod out_of_bounds;
pub mod strided_access;
pub mod unexplained_counter;
pub mod unverified;
pub mod wide_access;

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, EnumIter, EnumString, IntoStaticStr, VariantNames};

pub use self::facts::LaunchFacts;
use super::lines::{EditPlace, LineSummary};

/// Makes [`Code`], [`Finding`] and [`find`] of one list, so that they cannot disagree.
macro_rules! findings {
    ($($module:ident::$name:ident,)*) => {
        /// Names a kind of finding; `smemlens help CODE` explains it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
        #[derive(Display, EnumIter, EnumString, IntoStaticStr, VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        #[schemars(rename = "Code")]
        pub enum FindingCode {
            $($name,)*
            // Of a comparison, so that no launch has it by itself.
            Slowdown,
        }

        #[derive(Clone, Debug, PartialEq)]
        pub enum Finding {
            $($name($module::$name),)*
        }

        impl Finding {
            pub fn code(&self) -> FindingCode {
                match self {
                    $(Self::$name(_) => FindingCode::$name,)*
                }
            }
        }

        /// In the order of their codes.
        pub fn find(facts: &LaunchFacts<'_>) -> Vec<Finding> {
            let mut findings = Vec::new();
            $(findings.extend($module::$name::find(facts).into_iter().map(Finding::$name));)*
            findings
        }
    };
}

findings! {
    address_conflict::AddressConflict,
    strided_access::StridedAccess,
    data_dependent::DataDependent,
    atomic_contention::AtomicContention,
    cp_async_excess::CpAsyncExcess,
    inactive_lanes::InactiveLanes,
    hidden_conflict::HiddenConflict,
    counter_only::CounterOnly,
    grows_with_grid::GrowsWithGrid,
    unexplained_counter::UnexplainedCounter,
    false_alarm::FalseAlarm,
    wide_access::WideAccess,
    unverified::Unverified,
    not_measured::NotMeasured,
    debug_build::DebugBuild,
    closed_library::ClosedLibrary,
    not_predicted::NotPredicted,
    out_of_bounds::OutOfBounds,
    misaligned::Misaligned,
}

/// A finding that the kernel crashes or computes wrong results, which matters more than any conflict.
#[derive(Clone, Copy)]
pub struct KernelFault<'a> {
    pub places: &'a [EditPlace],
    /// False if an unknown decides whether the faulty code runs.
    pub is_sure: bool,
}

impl Finding {
    pub fn fault(&self) -> Option<KernelFault<'_>> {
        match self {
            Self::OutOfBounds(overrun) => Some(KernelFault { places: &overrun.places, is_sure: overrun.is_sure }),
            Self::Misaligned(found) => Some(KernelFault { places: &found.places, is_sure: found.example.is_sure }),
            _ => None,
        }
    }

    pub fn is_sure_fault(&self) -> bool {
        self.fault().is_some_and(|fault| fault.is_sure)
    }
}

/// The findings that concern a line, from the most general to the most particular.
pub fn codes_of(line: &LineSummary) -> impl Iterator<Item = FindingCode> {
    let all = [
        (FindingCode::AddressConflict, line.has_excess()),
        (FindingCode::StridedAccess, strided_access::concerns(line)),
        (FindingCode::DataDependent, data_dependent::concerns(line)),
        (FindingCode::InactiveLanes, inactive_lanes::concerns(line)),
        (FindingCode::Unverified, unverified::concerns(line)),
        (FindingCode::AtomicContention, atomic_contention::concerns(line)),
        (FindingCode::CpAsyncExcess, cp_async_excess::concerns(line)),
    ];
    all.into_iter().filter_map(|(code, concerns)| concerns.then_some(code))
}
