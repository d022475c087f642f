//! The argument search: finds values of a kernel's unknown arguments that reproduce the counts in its report.
//!
//! A report does not hold a kernel's arguments, yet addresses often depend on them, as on the pitch of a tile. `gather`
//! calls [`search`] when an access cannot be verified without them, and treats as known only what all solutions have in
//! common.
//!
//! # How it works
//!
//! 1. Replay one block with the values so far, and see on which arguments its branches and addresses still depend.
//! 2. For each of those, `argument_scan` lists the values that fit. `argument_check` decides whether one does, from the
//!    executions and wavefronts of each instruction and from the size of shared memory.
//! 3. If an argument has exactly one value, *settle* it: take that value as known from here on, and go back to step 1.
//! 4. Otherwise branch on the argument with the fewest values, and search on below each of them.
//! 5. If no argument explains anything alone, try two together that occur in one address.
//!
//! # Invariants
//!
//! - The result is never empty. If the search fails, finds too many solutions or runs out of steps, its one solution
//!   holds only the arguments that step 3 settled, which may be none.
//! - A value counts as fitting only if it makes the path or the addresses better known.
//! - The search has a budget of interpreter steps, not of time, so its result is the same on every machine.
//! - It is not exhaustive: large values are sampled, on the assumption that addresses and trip counts change steadily
//!   with a size. So `gather` replays with the result, and drops it if the wavefronts then disagree.
//!
//! # Example
//!
//! ```text
//! One warp loads tile[lane * pitch], an array of floats. ncu counted 8 wavefronts, and 3,072 bytes of shared memory.
//!
//! pitch           what replay finds                       outcome
//! 0, 1, 2, 4      1, 1, 2 and 4 wavefronts                ruled out
//! 8               8 wavefronts, in bounds                 fits
//! 16              16 wavefronts                           ruled out
//! 32, 64          lane 31 is out of bounds                ruled out, and so are 33 to 63; the doubling stops
//! the rest        bisection finds 8 wavefronts at 24      24 fits
//!
//! The solutions are pitch = 8 and pitch = 24. Neither is inferred, and a fix must suit both.
//! With only 1,024 bytes of shared memory, 24 would be out of bounds, and pitch = 8 would be inferred.
//! ```

use log::debug;

use super::argument_check::{ArgumentChecker, OutOfSteps, ReferenceCheck};
use super::argument_scan::{FittingValues, scan};
use super::judge::AccessJudge;
use super::logging::{assignments_text, launch_text};
use crate::replay::kernel::{ArgumentWord, Assignment};

/// An argument with more fitting values than this is left unknown. A search with more solutions than this gives up.
const MAX_ALTERNATIVES: usize = 48;
/// Of two arguments that explain nothing apart, the first is tried with every value up to this one.
const LARGEST_OF_PAIR: u32 = 128;

/// Values for some of the arguments, which together fit the counts.
pub type Solution = Vec<Assignment>;

/// An argument to assume next, and the values of it that fit.
struct ArgumentChoice {
    word: ArgumentWord,
    /// If there are none, then an earlier assumption is wrong.
    values: Vec<u32>,
}

/// How firm the values are that the search has assumed so far.
#[derive(Clone, Copy, PartialEq)]
enum Firmness {
    /// Each was the only one that fitted.
    Settled,
    /// At least one was picked from several, and may be wrong.
    Tentative,
}

/// The search for one launch.
struct ArgumentSearch<'a> {
    checker: ArgumentChecker<'a>,
}

/// Returns the sets of values that fit a launch's counts. There is always at least one, which may assume nothing.
pub fn search(judge: &AccessJudge<'_>) -> Vec<Solution> {
    let mut search = ArgumentSearch { checker: ArgumentChecker::new(judge) };
    let mut settled = Vec::new();
    let ending = match search.solve(&mut settled) {
        Ok(solutions) if solutions.is_empty() => "finds no further values",
        Ok(solutions) if solutions.len() > MAX_ALTERNATIVES => "finds too many solutions",
        Err(OutOfSteps) => "runs out of steps",
        Ok(solutions) => {
            for solution in &solutions {
                debug!("{}: a solution is {}", launch_text(judge.launch), assignments_text(judge.replayer, solution));
            }
            return solutions;
        }
    };
    debug!(
        "{}: the search {ending}, and keeps {}",
        launch_text(judge.launch),
        assignments_text(judge.replayer, &settled)
    );
    vec![settled]
}

impl ArgumentSearch<'_> {
    /// Returns the solutions that assume more than the settled arguments.
    ///
    /// Each argument with only one value is added to `settled`, so that it is kept even if the rest of the search fails.
    fn solve(&mut self, settled: &mut Solution) -> Result<Vec<Solution>, OutOfSteps> {
        while let Some(reference) = self.checker.reference(settled.clone())? {
            let solutions = match self.choose_argument(&reference, Firmness::Settled)? {
                Some(ArgumentChoice { word, values }) if values.len() == 1 => {
                    *settled = self.checker.extended(settled, word, values[0]);
                    continue;
                }
                Some(choice) => self.branch(settled, choice)?,
                None => self.search_pair(&reference)?,
            };
            return self.without_races(solutions);
        }
        Ok(Vec::new())
    }

    /// Assumes each value of a choice in turn, and returns the solutions below them. It stops once there are too many.
    fn branch(&mut self, assumed: &[Assignment], choice: ArgumentChoice) -> Result<Vec<Solution>, OutOfSteps> {
        let mut solutions = Vec::new();
        for value in choice.values {
            let extended = self.checker.extended(assumed, choice.word, value);
            let Some(reference) = self.checker.reference(extended)? else { continue };
            match self.choose_argument(&reference, Firmness::Tentative)? {
                Some(next_choice) => solutions.extend(self.branch(&reference.assumed, next_choice)?),
                None => solutions.push(reference.assumed),
            }
            if solutions.len() > MAX_ALTERNATIVES {
                break;
            }
        }
        Ok(solutions)
    }

    /// Returns the unknown argument with the fewest fitting values, or None if the counts narrow down none of them.
    fn choose_argument(
        &mut self,
        reference: &ReferenceCheck,
        firmness: Firmness,
    ) -> Result<Option<ArgumentChoice>, OutOfSteps> {
        let in_addresses = distinct_words(reference.access_words.iter());
        let deciding_alone = reference.path_words.iter().filter(|words| words.len() == 1);
        let mut best: Option<ArgumentChoice> = None;
        // The path's arguments come first, since execution counts are exact and rule out most values soonest.
        for word in distinct_words(deciding_alone.chain([&in_addresses])) {
            // An argument that only steers the path is not worth branching on, so it must have a single value.
            let max_values = if in_addresses.contains(&word) { MAX_ALTERNATIVES } else { 1 };
            let FittingValues::These(values) = scan(&mut self.checker, reference, word, max_values)? else { continue };
            if values.is_empty() && firmness == Firmness::Settled {
                // With no tentative value to blame, it is replay that is wrong about this argument.
                continue;
            }
            if values.len() <= 1 {
                return Ok(Some(ArgumentChoice { word, values }));
            }
            if best.as_ref().is_none_or(|best| values.len() < best.values.len()) {
                best = Some(ArgumentChoice { word, values });
            }
        }
        Ok(best)
    }

    /// Searches the first access that depends on exactly two arguments, for when neither explains anything alone.
    fn search_pair(&mut self, reference: &ReferenceCheck) -> Result<Vec<Solution>, OutOfSteps> {
        let Some(words) = reference.access_words.iter().find(|words| words.len() == 2) else { return Ok(Vec::new()) };
        let (first, second) = (words[0], words[1]);
        let mut solutions = Vec::new();
        for value in 0..=LARGEST_OF_PAIR {
            let extended = self.checker.extended(&reference.assumed, first, value);
            let Some(with_first) = self.checker.reference(extended)? else { continue };
            let FittingValues::These(values) = scan(&mut self.checker, &with_first, second, MAX_ALTERNATIVES)? else {
                return Ok(Vec::new());
            };
            solutions.extend(self.branch(&with_first.assumed, ArgumentChoice { word: second, values })?);
            if solutions.len() > MAX_ALTERNATIVES {
                break;
            }
        }
        Ok(solutions)
    }

    /// Drops the solutions under which threads overwrite each other, unless that is so under all of them.
    fn without_races(&mut self, solutions: Vec<Solution>) -> Result<Vec<Solution>, OutOfSteps> {
        if !(2..=MAX_ALTERNATIVES).contains(&solutions.len()) {
            return Ok(solutions);
        }
        let mut race_free = Vec::new();
        for solution in &solutions {
            if !self.checker.has_race(solution)? {
                race_free.push(solution.clone());
            }
        }
        Ok(if race_free.is_empty() { solutions } else { race_free })
    }
}

/// Returns each word in the lists once, in the order in which they first occur.
fn distinct_words<'a>(lists: impl Iterator<Item = &'a Vec<ArgumentWord>>) -> Vec<ArgumentWord> {
    let mut words = Vec::new();
    for &word in lists.flatten() {
        if !words.contains(&word) {
            words.push(word);
        }
    }
    words
}
