//! Lists the findings, and detects those that apply to a launch.
//!
//! A finding is one thing to tell the user about a launch, with a stable code such as `strided-access`. Its data and
//! its detection are in a file of this folder. Its message and its manual page are in the file of the same name in
//! `render/findings`. The one list in [`with_findings`] generates all the code that ties these together.
//!
//! To add a finding, follow the recipe "Add a finding" in ARCHITECTURE.md.

// `with_findings!` does not declare these modules, because rustfmt skips modules that a macro declares.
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

/// Calls the macro `$generate` with the list of all findings, each as `module::Type`. Answers and the manual give
/// findings in this order.
macro_rules! with_findings {
    ($generate:ident) => {
        $generate! {
            of_a_launch: [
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
            ],
            // `compare::check` detects the findings below between two runs, so they have only a code and a manual page.
            of_a_comparison: [
                slowdown::Slowdown,
            ],
        }
    };
}
pub(crate) use with_findings;

/// Generates [`FindingCode`], [`Finding`] and [`find`] from the list of findings.
macro_rules! define_findings {
    (
        of_a_launch: [$($module:ident::$name:ident,)*],
        of_a_comparison: [$($comparison_module:ident::$comparison_name:ident,)*],
    ) => {
        /// Names a kind of finding; `smemlens help CODE` explains it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
        #[derive(Display, EnumIter, EnumString, IntoStaticStr, VariantNames)]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case")]
        #[schemars(rename = "Code")]
        pub enum FindingCode {
            $($name,)*
            $($comparison_name,)*
        }

        /// One thing to tell the user about a launch, with the data that its message needs.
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

        /// Detects every finding that applies to a launch, in the order of their codes.
        pub fn find(facts: &LaunchFacts<'_>) -> Vec<Finding> {
            let mut findings = Vec::new();
            $(findings.extend($module::$name::find(facts).into_iter().map(Finding::$name));)*
            findings
        }
    };
}

with_findings!(define_findings);

/// A finding that the kernel crashes or computes wrong results, which matters more than any conflict.
#[derive(Clone, Copy)]
pub struct KernelFault<'a> {
    pub places: &'a [EditPlace],
    /// False if an unknown argument or loaded data decides whether the faulty code runs.
    pub is_sure: bool,
}

impl Finding {
    /// The fault that this finding reports, if it is one.
    pub fn fault(&self) -> Option<KernelFault<'_>> {
        match self {
            Self::OutOfBounds(overrun) => Some(KernelFault { places: &overrun.places, is_sure: overrun.is_sure }),
            Self::Misaligned(found) => Some(KernelFault { places: &found.places, is_sure: found.example.is_sure }),
            _ => None,
        }
    }

    /// Whether this is a fault that happens whatever the unknown arguments and data are.
    pub fn is_sure_fault(&self) -> bool {
        self.fault().is_some_and(|fault| fault.is_sure)
    }
}

/// The codes of the findings that concern a line, from the most general to the most particular. `smemlens check`
/// reports a line under the last one.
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
