//! Guesses the global addresses of cp.async, on which its wavefronts depend.
//!
//! A report holds no pointers, and its counts seldom tell a global pitch. But the rules in `gpu::copies` depend only on
//! where addresses lie within their 128-byte lines. So `refinement` calls [`find_sources`], which first takes the
//! sources to be aligned, and tries misaligned ones only for copies whose counts contradict that.

use super::judge::AccessJudge;
use super::judgement::{AccessJudgement, AccessJudgements, ReplayStatus};
use super::sampling::{COPY_SOURCES, middle_block};
use crate::gpu::request::Request;
use crate::replay::interpreter::Taint;
use crate::replay::kernel::{ArgumentWord, Assignment};

/// The placeholder for an unknown pointer or global pitch. It is aligned, and far larger than any tile.
pub const ALIGNED_PLACEHOLDER: u32 = (1 << 20) + 1024;
/// The relative error in the wavefronts that a misaligned guess may have. It is a tenth of the judge's usual tolerance,
/// because among so many guesses one could match by chance.
const MISALIGNED_TOLERANCE: f64 = 0.001;

/// One guess at where the sources of copies lie.
#[derive(Clone, Copy, PartialEq)]
struct SourceGuess {
    /// The value of every unknown argument that a source depends on.
    value: u32,
    /// The bytes by which every source is moved off its alignment.
    shift: u32,
}

/// The first guess, that all pointers and global pitches are aligned.
const ALIGNED: SourceGuess = SourceGuess { value: ALIGNED_PLACEHOLDER, shift: 0 };

/// Returns the guesses in the order to try them: aligned, then a misaligned start, then a misaligned pitch.
fn guesses(depends_on_arguments: bool) -> Vec<SourceGuess> {
    let mut guesses = vec![ALIGNED];
    guesses.extend([64, 32, 16].map(|shift| SourceGuess { shift, ..ALIGNED }));
    if depends_on_arguments {
        guesses
            .extend([64, 32, 16, 8, 4, 2, 1].map(|extra| SourceGuess { value: ALIGNED_PLACEHOLDER + extra, shift: 0 }));
    }
    guesses
}

/// Replaces the judgement of each copy that lacks its source, if a guessed source makes the copy trusted.
pub fn find_sources(judge: &AccessJudge<'_>, assumed: &[Assignment], judgements: &mut AccessJudgements) {
    let taint = judgements.values().fold(Taint::NONE, |all, judgement| all | judgement.source_taint);
    let unknown_words = judge.replayer.argument_words(taint);
    for guess in guesses(!unknown_words.is_empty()) {
        if !judgements.values().any(|judgement| guess.may_help(judgement)) {
            return;
        }
        let with_guess = guess.judge(judge, assumed, &unknown_words);
        for ((id, judgement), guessed) in judgements.iter_mut().zip(with_guess.into_values()) {
            if guess.may_help(judgement) && guess.is_confirmed(&guessed, judge.measured[id].wavefronts_per_request()) {
                *judgement = guessed;
            }
        }
    }
}

impl SourceGuess {
    /// Tells whether an access is a copy whose judgement this guess could improve.
    fn may_help(self, judgement: &AccessJudgement) -> bool {
        let is_copy = judgement.patterns.first().is_some_and(|pattern| matches!(pattern.request, Request::Copy { .. }));
        let lacks_source = judgement.status == ReplayStatus::NotModelled || judgement.source_taint != Taint::NONE;
        let is_guessable = !judgement.source_taint.intersects(Taint::LANE_DATA | Taint::UNCOMPUTED);
        is_copy && lacks_source && is_guessable && (self == ALIGNED || !judgement.status.is_trusted())
    }

    /// Replays a block with this guess for the `unknown_words`, and judges all accesses.
    fn judge(
        self,
        judge: &AccessJudge<'_>,
        assumed: &[Assignment],
        unknown_words: &[ArgumentWord],
    ) -> AccessJudgements {
        let kernel = judge.replayer.kernel;
        let mut values = assumed.to_vec();
        for &word in unknown_words {
            values.extend(kernel.parameters.zero_extended(word, self.value));
        }
        let mut run = judge.replayer.start(&values);
        run.shift_sources(self.shift);
        run.run_block(middle_block(kernel.grid), COPY_SOURCES);
        judge.judge(run.into_trace())
    }

    /// Tells whether a copy's judgement under this guess agrees well enough with its `measured` wavefronts per request.
    fn is_confirmed(self, guessed: &AccessJudgement, measured: Option<f64>) -> bool {
        if !guessed.status.is_trusted() || guessed.source_taint != Taint::NONE {
            return false;
        }
        if self == ALIGNED {
            return true;
        }
        let (Some(replayed), Some(measured)) = (guessed.wavefronts_per_request, measured) else { return false };
        (replayed - measured).abs() <= MISALIGNED_TOLERANCE * measured
    }
}
