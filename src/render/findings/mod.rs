//! Words the findings. Each file of this folder has one finding's `message` and its `MANUAL` page.
//!
//! The list of findings is in `analysis::explain::findings`, which also says how to add one.

mod address_conflict;
mod atomic_contention;
mod closed_library;
mod counter_only;
mod cp_async_excess;
mod data_dependent;
mod debug_build;
mod false_alarm;
mod grows_with_grid;
mod hidden_conflict;
mod inactive_lanes;
mod misaligned;
pub(super) mod not_measured;
mod not_predicted;
mod out_of_bounds;
mod slowdown;
mod strided_access;
mod unexplained_counter;
mod unverified;
mod wide_access;

use crate::analysis::explain::findings::unverified::Unverified;
use crate::analysis::explain::findings::with_findings;
use crate::analysis::explain::{Finding, FindingCode};

/// Generates [`message`] and [`manual_text`] from the list of findings, so that none can lack either.
macro_rules! define_wording {
    (
        of_a_launch: [$($module:ident::$name:ident,)*],
        of_a_comparison: [$($comparison_module:ident::$comparison_name:ident,)*],
    ) => {
        /// The sentences that tell the user of a finding.
        pub fn message(finding: &Finding) -> String {
            match finding {
                $(Finding::$name(finding) => $module::message(finding),)*
            }
        }

        /// A finding's manual page as it is written in its file, with blank lines between paragraphs.
        fn manual_text(code: FindingCode) -> &'static str {
            match code {
                $(FindingCode::$name => $module::MANUAL,)*
                $(FindingCode::$comparison_name => $comparison_module::MANUAL,)*
            }
        }
    };
}

with_findings!(define_wording);

/// What to do about a finding, for a reader who has been told what and where it is.
pub fn remedy(finding: &Finding) -> String {
    match finding {
        Finding::CpAsyncExcess(finding) => cp_async_excess::remedy(finding).into(),
        Finding::DataDependent(finding) => data_dependent::remedy(finding),
        Finding::Unverified(Unverified::NotReproduced { with_given_arguments: false, .. }) => {
            unverified::TYPE_THE_INDEX.into()
        }
        _ => message(finding),
    }
}

/// The paragraphs of a finding's manual page, each on one line. The first is a short summary.
pub fn manual(code: FindingCode) -> impl Iterator<Item = String> {
    manual_text(code).split("\n\n").map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "))
}
