//! Searches for kernel arguments that reproduce the measured counts.

use super::judge::{Judge, Judgement, Status};
use super::sampling::{QUICK, middle_block};
use crate::kernel::{Assignment, Kernel};
use crate::profile::PerAccess;
use crate::replay::{Origins, Replayer};

/// With more unknowns than this, a match would prove little.
const MAX_WORDS: usize = 4;
const MAX_STEPS: usize = 300_000;
/// What setting up a trial costs, in steps.
const TRIAL_STEPS: usize = 300;

/// Values for some arguments, and the replay under them.
pub struct Found {
    pub values: Vec<Assignment>,
    pub judgements: PerAccess<Judgement>,
    /// How many instructions they newly verify.
    gain: usize,
}

struct Search<'a> {
    replayer: &'a Replayer<'a>,
    judge: &'a Judge,
    before: &'a PerAccess<Judgement>,
    /// How many instructions the arguments could verify.
    goal: usize,
    steps: usize,
    best: Option<Found>,
}

pub fn search(replayer: &Replayer<'_>, judge: &Judge, before: &PerAccess<Judgement>) -> Option<Found> {
    let is_upper_half = |word| replayer.kernel.parameters.is_upper_half(word);
    let sizes = |origins| replayer.words(origins).into_iter().filter(|&word| !is_upper_half(word)).count();
    let waiting = before.values().filter(|judgement| judgement.status == Status::NeedsArgument);
    let mut wants: Vec<_> = waiting.map(|judgement| judgement.origins).collect();
    // Instructions that wait for few arguments are settled first.
    wants.sort_by_key(|&origins| sizes(origins));
    let origins =
        wants.iter().fold(Origins::NONE, |all, &more| if sizes(all | more) <= MAX_WORDS { all | more } else { all });
    let goal = wants.iter().filter(|&&wanted| wanted | origins == origins).count();
    if goal == 0 {
        return None;
    }

    let words = replayer.words(origins);
    let candidates = candidates(replayer.kernel);
    let mut search = Search { replayer, judge, before, goal, steps: 0, best: None };
    let all_at = |value| {
        let assign = |&word| Assignment { word, value: if is_upper_half(word) { 0 } else { value } };
        words.iter().map(assign).collect::<Vec<_>>()
    };
    // A pitch and a width are often equal or close, so first move all together, then each alone.
    search.try_each(candidates.iter().map(|&value| all_at(value)));
    for (position, &word) in words.iter().enumerate() {
        if sizes(origins) == 1 || is_upper_half(word) {
            continue;
        }
        let start = search.best.as_ref().map_or_else(|| all_at(32), |best| best.values.clone());
        search.try_each(candidates.iter().map(|&value| {
            let mut values = start.clone();
            values[position].value = value;
            values
        }));
    }
    search.best
}

impl Search<'_> {
    fn best_gain(&self) -> usize {
        self.best.as_ref().map_or(0, |best| best.gain)
    }

    fn try_each(&mut self, trials: impl Iterator<Item = Vec<Assignment>>) {
        for values in trials {
            if self.best_gain() >= self.goal || self.steps > MAX_STEPS {
                return;
            }
            let mut run = self.replayer.start_bounded(&values);
            run.block(middle_block(self.replayer.kernel.grid), QUICK);
            let trace = run.into_trace();
            self.steps += trace.steps + TRIAL_STEPS;
            if trace.left_bounds {
                continue;
            }
            let judgements = self.judge.judge(trace);
            let pairs = || self.before.values().zip(judgements.values());
            let gain = pairs().filter(|(before, now)| !before.is_verified() && now.is_verified()).count();
            // True values cannot spoil what was verified without them.
            let spoils = pairs().any(|(before, now)| before.is_verified() && !now.is_verified());
            if gain > self.best_gain() && !spoils {
                self.best = Some(Found { values, judgements, gain });
            }
        }
    }
}

/// Values to try for a pitch or a size. Larger ones come first: they soon run past the end of
/// shared memory, and the first that fits is the one that fills it.
fn candidates(kernel: &Kernel<'_>) -> Vec<u32> {
    const LARGEST: u32 = 8192;
    let divides =
        |value: &u32| kernel.dynamic_bytes.is_some_and(|bytes| bytes > 0 && bytes.is_multiple_of(u64::from(*value)));
    let usual = |value: &u32| {
        *value <= 136
            || [0, 1, 2, 4, 8].iter().any(|pad| (value - pad).is_power_of_two())
            || value.is_multiple_of(64) && *value <= 1024
    };
    let mut values: Vec<_> = (1..=LARGEST).rev().filter(divides).collect();
    values.extend((0..=LARGEST).rev().filter(|value| usual(value) && !divides(value)));
    values
}
