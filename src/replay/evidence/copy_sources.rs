//! Finds global addresses for cp.async. A report holds no pointer, and seldom tells a global pitch, but
//! the rules need only their remainders by 128. They are taken as aligned unless the counts say otherwise.

use super::judge::AccessJudge;
use super::judgement::{AccessJudgement, AccessJudgements, ReplayStatus};
use super::sampling::{SOURCES, middle_block};
use crate::gpu::request::Request;
use crate::replay::interpreter::Taint;
use crate::replay::kernel::Assignment;

/// Stands in for a pointer or a pitch. It is aligned, and far from any size that a tile has.
pub const LARGE: u32 = (1 << 20) + 1024;
/// Many guesses are tried, so one that is not the first must match more closely than usual.
const TOLERANCE: f64 = 0.001;

#[derive(Clone, Copy, PartialEq)]
struct SourceGuess {
    /// Of each unknown argument that a source depends on.
    value: u32,
    /// Bytes by which the source is off its alignment.
    shift: u32,
}

const ALIGNED: SourceGuess = SourceGuess { value: LARGE, shift: 0 };

fn guesses(has_arguments: bool) -> Vec<SourceGuess> {
    let mut guesses = vec![ALIGNED];
    guesses.extend([64, 32, 16].map(|shift| SourceGuess { shift, ..ALIGNED }));
    if has_arguments {
        guesses.extend([64, 32, 16, 8, 4, 2, 1].map(|rest| SourceGuess { value: LARGE + rest, shift: 0 }));
    }
    guesses
}

fn is_copy(judgement: &AccessJudgement) -> bool {
    judgement.patterns.first().is_some_and(|pattern| matches!(pattern.request, Request::Copy { .. }))
}

fn lacks_source(judgement: &AccessJudgement) -> bool {
    is_copy(judgement) && (judgement.status == ReplayStatus::NotModelled || judgement.source_taint != Taint::NONE)
}

pub fn find_sources(judge: &AccessJudge<'_>, assumed: &[Assignment], judgements: &mut AccessJudgements) {
    let replayer = judge.replayer;
    let taint = judgements.values().fold(Taint::NONE, |all, judgement| all | judgement.source_taint);
    let words = replayer.words(taint);
    for guess in guesses(!words.is_empty()) {
        let can_gain = |judgement: &AccessJudgement| {
            let is_followed = !judgement.source_taint.include(Taint::LANE_DATA | Taint::UNCOMPUTED);
            lacks_source(judgement) && is_followed && (guess == ALIGNED || !judgement.status.is_trusted())
        };
        if !judgements.values().any(can_gain) {
            return;
        }
        let mut values = assumed.to_vec();
        for &word in &words {
            values.push(Assignment { word, value: guess.value });
            values.extend(replayer.kernel.parameters.upper_half(word).map(|word| Assignment { word, value: 0 }));
        }
        let mut run = replayer.start(&values);
        run.shift_sources(guess.shift);
        run.block(middle_block(replayer.kernel.grid), SOURCES);
        for ((id, judgement), later) in judgements.iter_mut().zip(judge.judge(run.into_trace()).into_values()) {
            let both = judge.measured[id].wavefronts_per_request().zip(later.wavefronts_per_request);
            let is_close = both.is_some_and(|(measured, replayed)| (replayed - measured).abs() <= TOLERANCE * measured);
            let has_source = later.status.is_trusted() && later.source_taint == Taint::NONE;
            if can_gain(judgement) && has_source && (guess == ALIGNED || is_close) {
                *judgement = later;
            }
        }
    }
}
