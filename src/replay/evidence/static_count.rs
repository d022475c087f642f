//! Runs the interpreter's static count of a whole grid, under assumptions that hold for nearly every launch.
//!
//! Pointers are taken to be aligned, far apart and not null, and the global pitch of a cp.async to be aligned.
//! `prediction` counts compiled code through this file, and `refinement` counts a profiled launch whose blocks differ.

use super::copy_sources::ALIGNED_PLACEHOLDER;
use super::judgement::{AccessJudgement, AccessJudgements, ReplayGap, ReplayStatus, RequestWeights};
use crate::profile::{BranchProfile, UnknownAddresses};
use crate::replay::interpreter::{AccessTrace, CountAssumptions, Replayer, StaticCount, Taint};
use crate::replay::kernel::{Assignment, Kernel};

/// Counts the whole grid under the `assumed` values. `branch_profile` says how often unknown conditions hold.
pub fn static_count(replayer: &Replayer<'_>, assumed: &[Assignment], branch_profile: &BranchProfile) -> StaticCount {
    let assumed = &with_pointers(replayer.kernel, assumed);
    let mut count = replayer.static_count(CountAssumptions { assumed, placeholder: 0, branch_profile });
    if !count.trace.accesses.values().any(lacks_global_pitch) {
        return count;
    }
    // Count again with an aligned pitch, and take only those copies from the second count.
    let assumptions = CountAssumptions { assumed, placeholder: ALIGNED_PLACEHOLDER, branch_profile };
    let mut with_pitch = replayer.static_count(assumptions).trace.accesses;
    for (id, access) in &mut count.trace.accesses {
        if lacks_global_pitch(access)
            && let Some(with_source) = with_pitch.remove(id)
        {
            *access = with_source;
            access.source_taint = Taint::NONE;
        }
    }
    count
}

/// Tells whether an access is a cp.async whose source would be known if the arguments were.
fn lacks_global_pitch(access: &AccessTrace) -> bool {
    access.source_taint.intersects(Taint::ARGUMENTS) && !access.source_taint.intersects(Taint::UNFOLLOWED)
}

/// Runs a static count only to find the kernel's unknown conditions. Unknown arguments get a placeholder that is large
/// enough for each loop's trip count to show its step.
pub fn probe_run(replayer: &Replayer<'_>) -> StaticCount {
    let assumed = &with_pointers(replayer.kernel, &[]);
    let branch_profile = &BranchProfile::default();
    replayer.static_count(CountAssumptions { assumed, placeholder: ALIGNED_PLACEHOLDER, branch_profile })
}

/// Returns the `assumed` values, and a placeholder for each pointer that the user did not give.
fn with_pointers(kernel: &Kernel<'_>, assumed: &[Assignment]) -> Vec<Assignment> {
    let pointers = kernel.parameters.pointer_placeholders().filter(|pointer| !kernel.knows(pointer.word));
    assumed.iter().copied().chain(pointers).collect()
}

/// Returns why an access's wavefronts are unknown, or None if they are known.
pub fn unknown_addresses(access: &AccessTrace) -> Option<UnknownAddresses> {
    let taint = access.address_taint | access.source_taint;
    if taint == Taint::NONE {
        None
    } else if taint.intersects(Taint::LANE_DATA) {
        Some(UnknownAddresses::Data)
    } else if taint.intersects(Taint::UNFOLLOWED) {
        Some(UnknownAddresses::NotFollowed)
    } else {
        Some(UnknownAddresses::NeedsArgument)
    }
}

/// Turns a static count into judgements. With no measurement to compare with, an access is at best predicted.
pub fn predicted_judgements(count: StaticCount) -> AccessJudgements {
    count.trace.accesses.into_iter().map(|(id, access)| (id, predicted_judgement(access))).collect()
}

/// Judges one access of a static count by whether its addresses are known.
fn predicted_judgement(access: AccessTrace) -> AccessJudgement {
    let status = match unknown_addresses(&access) {
        None => ReplayStatus::Predicted,
        Some(UnknownAddresses::Data) => ReplayStatus::DataDependent,
        Some(UnknownAddresses::NeedsArgument) => ReplayStatus::NeedsArgument,
        Some(UnknownAddresses::NotFollowed) => ReplayStatus::Unverified,
    };
    // Only a predicted access has known addresses, and so a number of wavefronts.
    let is_priced = status == ReplayStatus::Predicted;
    // A trace keeps only so many distinct requests. Those are weighted to stand for all wavefronts.
    let kept_wavefronts: f64 =
        access.patterns.iter().map(|pattern| pattern.count as f64 * f64::from(pattern.wavefronts)).sum();
    AccessJudgement {
        status,
        gap: ReplayGap::Mismatch,
        wavefronts_per_request: is_priced.then(|| access.wavefronts as f64 / access.requests as f64),
        weights: RequestWeights::even(access.wavefronts as f64 / kept_wavefronts.max(1.0)),
        taint: access.address_taint | access.lane_taint,
        source_taint: access.source_taint,
        patterns: access.patterns,
    }
}
