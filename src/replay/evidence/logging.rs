//! Puts the decisions of this folder into words, for `SMEMLENS_LOG=debug`.
//!
//! Launches are replayed in parallel, so their lines interleave, and each line begins by naming its launch. Nothing
//! here runs while logging is off.

use log::{Level, debug, log_enabled};

use super::judge::{AccessJudge, MeasuredCounts};
use super::judgement::{AccessJudgement, AccessJudgements, ReplayGap, ReplayStatus};
use crate::profile::{InstructionId, Launch};
use crate::replay::interpreter::{Replayer, Taint};
use crate::replay::kernel::Assignment;

/// Names a launch, as in `launch 2 (transpose)`.
pub fn launch_text(launch: &Launch) -> String {
    format!("launch {} ({})", launch.id, launch.name.function())
}

/// Names an instruction by its opcode and offset, as in `LDS at +0x0120`.
pub fn instruction_text(replayer: &Replayer<'_>, id: InstructionId) -> String {
    let mnemonic = replayer.kernel.listing(id.function).mnemonic(id.offset).unwrap_or("the instruction");
    match id.function.index() {
        0 => format!("{mnemonic} at {}", id.offset),
        callee => format!("{mnemonic} at {} in callee {callee}", id.offset),
    }
}

/// Lists assumed values, as in `argument 1 = 32, argument 3 = 8`. Arguments have the names that `--arg` takes.
pub fn assignments_text(replayer: &Replayer<'_>, assumed: &[Assignment]) -> String {
    let arguments = replayer.kernel.parameters.arguments(assumed);
    if arguments.is_empty() {
        return "no values".to_owned();
    }
    let texts: Vec<_> = arguments.iter().map(|known| format!("argument {} = {}", known.name, known.value)).collect();
    texts.join(", ")
}

/// Logs the reason for each access that is not verified under the `assumed` values.
pub fn log_unverified(judge: &AccessJudge<'_>, assumed: &[Assignment], judgements: &AccessJudgements) {
    if !log_enabled!(Level::Debug) {
        return;
    }
    let launch = launch_text(judge.launch);
    let assuming =
        if assumed.is_empty() { String::new() } else { format!(" with {}", assignments_text(judge.replayer, assumed)) };
    for (id, judgement) in judgements {
        if let Some(reason) = why_not_verified(judge.replayer, judgement, &judge.measured[id]) {
            let status: &str = judgement.status.into();
            debug!("{launch}: {} is {status}{assuming}: {reason}", instruction_text(judge.replayer, id.0));
        }
    }
}

/// Says why an access is not verified. Returns None if it is.
fn why_not_verified(replayer: &Replayer<'_>, judgement: &AccessJudgement, measured: &MeasuredCounts) -> Option<String> {
    let unknowns = unknowns_text(replayer, judgement.taint);
    Some(match (judgement.status, judgement.gap) {
        (ReplayStatus::Verified, _) => return None,
        (ReplayStatus::Bounded, _) => {
            "loaded data picks its lanes, its path or its slots, so the counts can only be bounded".to_owned()
        }
        (ReplayStatus::Predicted, _) => "ncu lost its counts, so there is nothing to compare with".to_owned(),
        (ReplayStatus::DataDependent | ReplayStatus::NeedsArgument, _) => format!("it depends on {unknowns}"),
        (ReplayStatus::NotModelled, _) => {
            "it is a wgmma, or a cp.async that no rule and no guessed source fits".to_owned()
        }
        (ReplayStatus::Unverified, ReplayGap::Uncomputed(culprit)) => {
            format!("it depends on {}, which replay does not compute", instruction_text(replayer, culprit))
        }
        (ReplayStatus::Unverified, ReplayGap::NotReached) => "no replayed warp came to it".to_owned(),
        (ReplayStatus::Unverified, ReplayGap::LoadedValue | ReplayGap::Mismatch) => {
            match (judgement.wavefronts_per_request, measured.wavefronts_per_request()) {
                (Some(replayed), Some(counted)) => {
                    format!("replay gives {replayed:.2} wavefronts per request, and ncu counted {counted:.2}")
                }
                (Some(_), None) => format!("replay does not give the measured excess of {}", measured.cost.excess),
                (None, _) => format!("replay found no addresses for it; it depends on {unknowns}"),
            }
        }
    })
}

/// Lists the unknowns in a taint.
fn unknowns_text(replayer: &Replayer<'_>, taint: Taint) -> String {
    let mut unknowns = Vec::new();
    for word in replayer.argument_words(taint) {
        unknowns.push(format!("argument {}", replayer.kernel.parameters.name(word)));
    }
    for (kind, text) in [
        (Taint::LANE_DATA, "data that each lane loads"),
        (Taint::WARP_DATA, "a value that the whole warp loads"),
        (Taint::UNCOMPUTED, "a value that replay does not compute"),
    ] {
        if taint.intersects(kind) {
            unknowns.push(text.to_owned());
        }
    }
    if unknowns.is_empty() { "nothing that replay can name".to_owned() } else { unknowns.join(" and ") }
}
