//! Searches for kernel arguments that reproduce the measured counts.

use super::Status;
use super::arguments::candidates;
use super::environment::ArgumentWord;
use super::session::{Outcome, QUICK, Session, Words};
use super::value::Origins;

/// With more unknowns than this, a match would prove little.
const MAX_WORDS: usize = 4;
const MAX_STEPS: usize = 300_000;
/// What setting up a trial costs, in steps.
const TRIAL_STEPS: usize = 300;

type Values = Vec<(ArgumentWord, u32)>;

struct Search<'a> {
    session: &'a Session<'a>,
    given: &'a Words,
    before: &'a [Outcome],
    steps: usize,
    /// The most instructions that any values have newly verified.
    best: (usize, Values, Vec<Outcome>),
}

/// Values for the arguments that some instructions wait for, and the replay under them.
pub fn search(session: &Session<'_>, given: &Words, before: &[Outcome]) -> Option<(Values, Vec<Outcome>)> {
    let waiting: Vec<_> = before.iter().filter(|outcome| outcome.replayed.status == Status::NeedsArgument).collect();
    let sizes = |origins| session.words_of(origins).filter(|&word| !session.parameters.is_upper_half(word)).count();
    // Instructions that wait for few arguments are settled first.
    let mut wants: Vec<_> = waiting.iter().map(|outcome| outcome.origins).collect();
    wants.sort_by_key(|&origins| sizes(origins));
    let origins =
        wants.iter().fold(Origins::NONE, |all, &more| if sizes(all | more) <= MAX_WORDS { all | more } else { all });
    let goal = wants.iter().filter(|&&wanted| wanted | origins == origins).count();
    if goal == 0 {
        return None;
    }

    let words: Vec<_> = session.words_of(origins).collect();
    let candidates = candidates(session.launch);
    let mut search = Search { session, given, before, steps: 0, best: (0, Values::new(), Vec::new()) };
    let all_at = |value| {
        words
            .iter()
            .map(|&word| (word, if session.parameters.is_upper_half(word) { 0 } else { value }))
            .collect::<Values>()
    };
    // A pitch and a width are often equal or close, so first move all together, then each alone.
    search.try_each(candidates.iter().map(|&value| all_at(value)), goal);
    for position in
        (0..words.len()).filter(|&position| sizes(origins) > 1 && !session.parameters.is_upper_half(words[position]))
    {
        let start = if search.best.0 > 0 { search.best.1.clone() } else { all_at(32) };
        let with = |&value: &u32| {
            let mut values = start.clone();
            values[position].1 = value;
            values
        };
        search.try_each(candidates.iter().map(with), goal);
    }
    let (verified, values, outcomes) = search.best;
    (verified > 0).then_some((values, outcomes))
}

impl Search<'_> {
    fn try_each(&mut self, trials: impl Iterator<Item = Values>, goal: usize) {
        for values in trials {
            if self.best.0 >= goal || self.steps > MAX_STEPS {
                return;
            }
            let mut machine = self.session.machine(true);
            self.session.run(&mut machine, 0, &[self.given, &values].concat(), QUICK);
            self.steps += machine.steps + TRIAL_STEPS;
            if machine.out_of_bounds {
                continue;
            }
            let outcomes = self.session.judge(machine);
            let changed = |to: bool| {
                self.before
                    .iter()
                    .zip(&outcomes)
                    .filter(|(before, now)| before.is_verified() != to && now.is_verified() == to)
                    .count()
            };
            // True values cannot spoil what was verified without them.
            if changed(true) > self.best.0 && changed(false) == 0 {
                self.best = (changed(true), values, outcomes);
            }
        }
    }
}
