//! The wording of each finding: its message, and its manual page.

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
mod not_measured;
mod not_predicted;
mod out_of_bounds;
mod slowdown;
mod strided_access;
mod unexplained_counter;
mod unverified;
mod wide_access;

use crate::analysis::explain::{Finding, FindingCode};

pub fn message(finding: &Finding) -> String {
    match finding {
        Finding::AddressConflict(finding) => address_conflict::message(finding),
        Finding::StridedAccess(finding) => strided_access::message(finding),
        Finding::DataDependent(finding) => data_dependent::message(finding),
        Finding::AtomicContention(finding) => atomic_contention::message(finding),
        Finding::CpAsyncExcess(finding) => cp_async_excess::message(finding),
        Finding::InactiveLanes(finding) => inactive_lanes::message(finding),
        Finding::HiddenConflict(finding) => hidden_conflict::message(finding),
        Finding::CounterOnly(finding) => counter_only::message(finding),
        Finding::GrowsWithGrid(finding) => grows_with_grid::message(finding),
        Finding::UnexplainedCounter(finding) => unexplained_counter::message(finding),
        Finding::FalseAlarm(finding) => false_alarm::message(finding),
        Finding::WideAccess(finding) => wide_access::message(finding),
        Finding::Unverified(finding) => unverified::message(finding),
        Finding::NotMeasured(finding) => not_measured::message(finding),
        Finding::DebugBuild(finding) => debug_build::message(finding),
        Finding::ClosedLibrary(finding) => closed_library::message(finding),
        Finding::NotPredicted(finding) => not_predicted::message(finding),
        Finding::OutOfBounds(finding) => out_of_bounds::message(finding),
        Finding::Misaligned(finding) => misaligned::message(finding),
    }
}

/// The manual page's paragraphs. The first is a one-line summary.
pub fn manual(code: FindingCode) -> impl Iterator<Item = String> {
    let page = match code {
        FindingCode::AddressConflict => address_conflict::MANUAL,
        FindingCode::StridedAccess => strided_access::MANUAL,
        FindingCode::DataDependent => data_dependent::MANUAL,
        FindingCode::AtomicContention => atomic_contention::MANUAL,
        FindingCode::CpAsyncExcess => cp_async_excess::MANUAL,
        FindingCode::InactiveLanes => inactive_lanes::MANUAL,
        FindingCode::HiddenConflict => hidden_conflict::MANUAL,
        FindingCode::CounterOnly => counter_only::MANUAL,
        FindingCode::GrowsWithGrid => grows_with_grid::MANUAL,
        FindingCode::UnexplainedCounter => unexplained_counter::MANUAL,
        FindingCode::FalseAlarm => false_alarm::MANUAL,
        FindingCode::WideAccess => wide_access::MANUAL,
        FindingCode::Unverified => unverified::MANUAL,
        FindingCode::NotMeasured => not_measured::MANUAL,
        FindingCode::DebugBuild => debug_build::MANUAL,
        FindingCode::ClosedLibrary => closed_library::MANUAL,
        FindingCode::NotPredicted => not_predicted::MANUAL,
        FindingCode::OutOfBounds => out_of_bounds::MANUAL,
        FindingCode::Misaligned => misaligned::MANUAL,
        FindingCode::Slowdown => slowdown::MANUAL,
    };
    page.split("\n\n").map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "))
}
