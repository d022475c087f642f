//! Counts a launch from its code, under the assumptions that hold for nearly every launch.

use super::copy_sources::LARGE;
use super::judgement::{Gap, Judgement, Judgements, Status, Weights};
use crate::profile::{AccessId, Blindness, Precedents};
use crate::replay::interpreter::{AccessTrace, Census, Origins, Premises, Replayer};
use crate::replay::kernel::{Assignment, Kernel};

/// Pointers are taken to be aligned, apart and not null, and the global pitch of a cp.async to be aligned.
pub fn census(replayer: &Replayer<'_>, assumed: &[Assignment], precedents: &Precedents) -> Census {
    let assumed = &with_pointers(replayer.kernel, assumed);
    let mut census = replayer.census(Premises { assumed, stand_in: 0, precedents });
    let lacks_pitch = |access: &AccessTrace| {
        access.source_origins.include(Origins::ARGUMENTS) && !access.source_origins.include(Origins::UNFOLLOWED)
    };
    if census.trace.accesses.values().any(lacks_pitch) {
        let mut pitched = replayer.census(Premises { assumed, stand_in: LARGE, precedents }).trace.accesses;
        for (id, access) in census.trace.accesses.iter_mut().filter(|(_, access)| lacks_pitch(access)) {
            if let Some(mut with_source) = pitched.remove(id) {
                with_source.source_origins = Origins::NONE;
                *access = with_source;
            }
        }
    }
    census
}

/// The unknown conditions, with stand-ins that are large enough to show the step of a loop.
pub fn rehearsal(replayer: &Replayer<'_>) -> Census {
    let assumed = &with_pointers(replayer.kernel, &[]);
    replayer.census(Premises { assumed, stand_in: LARGE, precedents: &Precedents::default() })
}

fn with_pointers(kernel: &Kernel<'_>, assumed: &[Assignment]) -> Vec<Assignment> {
    let is_given = |pointer: &Assignment| kernel.known.iter().any(|given| given.word == pointer.word);
    assumed.iter().copied().chain(kernel.parameters.pointers().filter(|pointer| !is_given(pointer))).collect()
}

/// None if its wavefronts are known.
pub fn blindness(access: &AccessTrace) -> Option<Blindness> {
    match access.address_origins | access.source_origins {
        Origins::NONE => None,
        origins if origins.include(Origins::LANE_DATA) => Some(Blindness::Data),
        origins if origins.include(Origins::UNFOLLOWED) => Some(Blindness::NotFollowed),
        _ => Some(Blindness::NeedsArgument),
    }
}

/// With nothing to hold them against.
pub fn judgements(census: Census) -> Judgements {
    let judge = |(id, access): (AccessId, AccessTrace)| {
        let status = match blindness(&access) {
            None => Status::Predicted,
            Some(Blindness::Data) => Status::DataDependent,
            Some(Blindness::NeedsArgument) => Status::NeedsArgument,
            Some(Blindness::NotFollowed) => Status::Unverified,
        };
        let kept: f64 =
            access.patterns.iter().map(|pattern| pattern.count as f64 * f64::from(pattern.wavefronts)).sum();
        let judgement = Judgement {
            status,
            gap: Gap::Mismatch,
            wavefronts_per_request: (status == Status::Predicted)
                .then(|| access.wavefronts as f64 / access.requests as f64),
            weights: Weights::even(access.wavefronts as f64 / kept.max(1.0)),
            origins: access.address_origins | access.lane_origins,
            source_origins: access.source_origins,
            patterns: access.patterns,
        };
        (id, judgement)
    };
    census.trace.accesses.into_iter().map(judge).collect()
}
