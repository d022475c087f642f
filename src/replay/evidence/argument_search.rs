//! Searches for all sets of arguments that fit the counts. Only what they have in common is known.

use super::argument_check::{ArgumentChecker, OutOfSteps, ReferenceCheck};
use super::argument_scan::{FittingValues, scan};
use super::judge::AccessJudge;
use crate::replay::kernel::{ArgumentWord, Assignment};

/// An argument with more values than this is left unknown, and so are more sets of them.
const MAX_ALTERNATIVES: usize = 48;
/// Of two arguments that explain nothing apart, one is tried up to here.
const LARGEST_OF_PAIR: u32 = 128;

/// Values for some of the arguments.
pub type Solution = Vec<Assignment>;

/// What to assume next.
enum SearchStep {
    /// Each of these values may be right. If there are none, an earlier assumption is wrong.
    Branch(ArgumentWord, Vec<u32>),
    Nothing,
}

struct ArgumentSearch<'a> {
    checker: ArgumentChecker<'a>,
}

/// Never empty: where nothing is found, there is one solution that assumes nothing.
pub fn search(judge: &AccessJudge<'_>) -> Vec<Solution> {
    let mut search = ArgumentSearch { checker: ArgumentChecker::new(judge) };
    let mut settled = Vec::new();
    match search.settle(&mut settled) {
        Ok(solutions) if (1..=MAX_ALTERNATIVES).contains(&solutions.len()) => solutions,
        _ => vec![settled],
    }
}

impl ArgumentSearch<'_> {
    /// Adds to `settled` each argument that has one value only, which stands even if the rest takes too long.
    fn settle(&mut self, settled: &mut Solution) -> Result<Vec<Solution>, OutOfSteps> {
        while let Some(reference) = self.checker.reference(settled.clone())? {
            match self.step(&reference, false)? {
                SearchStep::Branch(word, values) if values.len() == 1 => {
                    *settled = self.checker.extended(settled, word, values[0])
                }
                SearchStep::Branch(word, values) => {
                    return self.branch(settled, word, values).and_then(|all| self.without_races(all));
                }
                SearchStep::Nothing => return self.pair(&reference).and_then(|all| self.without_races(all)),
            }
        }
        Ok(Vec::new())
    }

    fn branch(
        &mut self,
        assumed: &[Assignment],
        word: ArgumentWord,
        values: Vec<u32>,
    ) -> Result<Vec<Solution>, OutOfSteps> {
        let mut solutions = Vec::new();
        for value in values {
            let Some(reference) = self.checker.reference(self.checker.extended(assumed, word, value))? else {
                continue;
            };
            match self.step(&reference, true)? {
                SearchStep::Branch(word, values) => solutions.extend(self.branch(&reference.assumed, word, values)?),
                SearchStep::Nothing => solutions.push(reference.assumed),
            }
            if solutions.len() > MAX_ALTERNATIVES {
                break;
            }
        }
        Ok(solutions)
    }

    /// The argument with the fewest values. One that only steers the path counts if it has just one.
    fn step(&mut self, reference: &ReferenceCheck, is_tentative: bool) -> Result<SearchStep, OutOfSteps> {
        let in_addresses = distinct(reference.access_words.iter());
        let alone = reference.path_words.iter().filter(|words| words.len() == 1);
        // The path comes first, since its counts are exact and rule out most values soonest.
        let words = distinct(alone.chain([&in_addresses]));
        let mut best: Option<(ArgumentWord, Vec<u32>)> = None;
        for word in words {
            let most = if in_addresses.contains(&word) { MAX_ALTERNATIVES } else { 1 };
            let FittingValues::These(values) = scan(&mut self.checker, reference, word, most)? else { continue };
            match values.len() {
                // With nothing tentative to blame, it is replay that is wrong.
                0 if !is_tentative => {}
                0 | 1 => return Ok(SearchStep::Branch(word, values)),
                count if best.as_ref().is_none_or(|(_, fewest)| count < fewest.len()) => best = Some((word, values)),
                _ => {}
            }
        }
        Ok(best.map_or(SearchStep::Nothing, |(word, values)| SearchStep::Branch(word, values)))
    }

    /// For addresses that take two arguments, neither of which explains anything alone.
    fn pair(&mut self, reference: &ReferenceCheck) -> Result<Vec<Solution>, OutOfSteps> {
        let Some([first, second]) =
            reference.access_words.iter().find_map(|words| <[ArgumentWord; 2]>::try_from(&words[..]).ok())
        else {
            return Ok(Vec::new());
        };
        let mut solutions = Vec::new();
        for value in 0..=LARGEST_OF_PAIR {
            let Some(inner) = self.checker.reference(self.checker.extended(&reference.assumed, first, value))? else {
                continue;
            };
            let FittingValues::These(values) = scan(&mut self.checker, &inner, second, MAX_ALTERNATIVES)? else {
                return Ok(Vec::new());
            };
            solutions.extend(self.branch(&inner.assumed, second, values)?);
            if solutions.len() > MAX_ALTERNATIVES {
                break;
            }
        }
        Ok(solutions)
    }

    /// Unless all have one.
    fn without_races(&mut self, solutions: Vec<Solution>) -> Result<Vec<Solution>, OutOfSteps> {
        if !(2..=MAX_ALTERNATIVES).contains(&solutions.len()) {
            return Ok(solutions);
        }
        let mut sound = Vec::new();
        for solution in &solutions {
            if !self.checker.has_race(solution)? {
                sound.push(solution.clone());
            }
        }
        Ok(if sound.is_empty() { solutions } else { sound })
    }
}

/// In the order in which they first come.
fn distinct<'a>(lists: impl Iterator<Item = &'a Vec<ArgumentWord>>) -> Vec<ArgumentWord> {
    let mut words = Vec::new();
    for &word in lists.flatten() {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    words
}
