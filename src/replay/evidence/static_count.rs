//! Counts a launch from its code, under the assumptions that hold for nearly every launch.

use super::copy_sources::LARGE;
use super::judgement::{AccessJudgement, AccessJudgements, ReplayGap, ReplayStatus, RequestWeights};
use crate::profile::{AccessId, BranchProfile, UnknownAddresses};
use crate::replay::interpreter::{AccessTrace, CountAssumptions, Replayer, StaticCount, Taint};
use crate::replay::kernel::{Assignment, Kernel};

/// Pointers are taken to be aligned, apart and not null, and the global pitch of a cp.async to be aligned.
pub fn static_count(replayer: &Replayer<'_>, assumed: &[Assignment], branch_profile: &BranchProfile) -> StaticCount {
    let assumed = &with_pointers(replayer.kernel, assumed);
    let mut static_count = replayer.static_count(CountAssumptions { assumed, placeholder: 0, branch_profile });
    let lacks_pitch = |access: &AccessTrace| {
        access.source_taint.include(Taint::ARGUMENTS) && !access.source_taint.include(Taint::UNFOLLOWED)
    };
    if static_count.trace.accesses.values().any(lacks_pitch) {
        let mut pitched =
            replayer.static_count(CountAssumptions { assumed, placeholder: LARGE, branch_profile }).trace.accesses;
        for (id, access) in static_count.trace.accesses.iter_mut().filter(|(_, access)| lacks_pitch(access)) {
            if let Some(mut with_source) = pitched.remove(id) {
                with_source.source_taint = Taint::NONE;
                *access = with_source;
            }
        }
    }
    static_count
}

/// The unknown conditions, with stand-ins that are large enough to show the step of a loop.
pub fn probe_run(replayer: &Replayer<'_>) -> StaticCount {
    let assumed = &with_pointers(replayer.kernel, &[]);
    replayer.static_count(CountAssumptions { assumed, placeholder: LARGE, branch_profile: &BranchProfile::default() })
}

fn with_pointers(kernel: &Kernel<'_>, assumed: &[Assignment]) -> Vec<Assignment> {
    let is_given = |pointer: &Assignment| kernel.known.iter().any(|given| given.word == pointer.word);
    assumed.iter().copied().chain(kernel.parameters.pointers().filter(|pointer| !is_given(pointer))).collect()
}

/// None if its wavefronts are known.
pub fn unknown_addresses(access: &AccessTrace) -> Option<UnknownAddresses> {
    match access.address_taint | access.source_taint {
        Taint::NONE => None,
        taint if taint.include(Taint::LANE_DATA) => Some(UnknownAddresses::Data),
        taint if taint.include(Taint::UNFOLLOWED) => Some(UnknownAddresses::NotFollowed),
        _ => Some(UnknownAddresses::NeedsArgument),
    }
}

/// With nothing to hold them against.
pub fn judgements(static_count: StaticCount) -> AccessJudgements {
    let judge = |(id, access): (AccessId, AccessTrace)| {
        let status = match unknown_addresses(&access) {
            None => ReplayStatus::Predicted,
            Some(UnknownAddresses::Data) => ReplayStatus::DataDependent,
            Some(UnknownAddresses::NeedsArgument) => ReplayStatus::NeedsArgument,
            Some(UnknownAddresses::NotFollowed) => ReplayStatus::Unverified,
        };
        let kept: f64 =
            access.patterns.iter().map(|pattern| pattern.count as f64 * f64::from(pattern.wavefronts)).sum();
        let judgement = AccessJudgement {
            status,
            gap: ReplayGap::Mismatch,
            wavefronts_per_request: (status == ReplayStatus::Predicted)
                .then(|| access.wavefronts as f64 / access.requests as f64),
            weights: RequestWeights::even(access.wavefronts as f64 / kept.max(1.0)),
            taint: access.address_taint | access.lane_taint,
            source_taint: access.source_taint,
            patterns: access.patterns,
        };
        (id, judgement)
    };
    static_count.trace.accesses.into_iter().map(judge).collect()
}
