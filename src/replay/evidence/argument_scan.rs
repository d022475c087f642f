//! Lists the values of one argument that fit the counts, while the other arguments stay as they are.
//!
//! Each value costs a replay of a block, so `argument_search` cannot try them all. A scan has three passes:
//!
//! 1. It tries 0 and the powers of two, until they are clearly too large.
//! 2. It bisects each gap between those, unless the results at its two ends rule the gap out.
//! 3. It tries the neighbours of each value that fits, and values a common period above it. If those fit too, then the
//!    kernel masks or divides the argument, and the counts do not tell its value.
//!
//! Only the values with the best [`FitRank`] are returned. A value *overshoots* if it fails as one that is too large
//! would. `argument_search` has a worked example.

use std::collections::BTreeMap;

use log::debug;

use super::argument_check::{ArgumentChecker, ArgumentFit, Closeness, FitFailure, FitRank, OutOfSteps, ReferenceCheck};
use super::logging::launch_text;
use crate::replay::kernel::ArgumentWord;

/// Below this, every value is tried unless the results around it rule it out.
const EXHAUSTIVE_BELOW: u32 = 1024;
/// The exponent of the largest power of two that is tried.
const LARGEST_EXPONENT: u32 = 24;
/// Distances at which a masked or divided argument commonly gives the same result again. The first two are for masks
/// such as `& 127`, and the last is a multiple of every divisor up to 10.
const ALTERNATIVE_PERIODS: [u32; 3] = [1 << 7, 1 << 16, 1024 * 9 * 25 * 7];
/// After this many checks above [`EXHAUSTIVE_BELOW`], a gap up there is bisected only if one of its ends fits.
const MAX_LARGE_CHECKS: usize = 128;
/// Bisection stops once this many values above the highest that fits have proved too large.
const MAX_OVERSHOOTS: usize = 4;
/// The most values that are kept of a rank that a later value may still beat.
const MAX_SECOND_BEST: usize = 128;

/// The result of a scan.
pub enum FittingValues {
    /// Only these values fit. They are sorted, and there may be none.
    These(Vec<u32>),
    /// The counts do not narrow the argument down.
    Many,
}

/// Why a scan gives no list of values.
enum ScanInterruption {
    /// More values fit than the caller has a use for.
    TooManyValues,
    /// A value fits but leaves as much unknown as before, so the argument decides nothing by itself.
    ExplainsNothing,
    /// The best values all make threads overwrite each other, so the true one was ruled out by mistake.
    OnlyRaces,
    OutOfSteps,
}

/// A value and the result of its check.
#[derive(Clone, Copy)]
struct TriedValue {
    value: u32,
    fit: ArgumentFit,
}

/// The state of the scan of one argument.
struct ArgumentScan<'a, 'b> {
    checker: &'a mut ArgumentChecker<'b>,
    reference: &'a ReferenceCheck,
    word: ArgumentWord,
    /// The most fitting values that the caller has a use for.
    max_values: usize,
    /// The values that fit, by rank. The first entry has the best.
    fitting: BTreeMap<FitRank, Vec<u32>>,
    /// The result for every value that has been tried.
    tried: BTreeMap<u32, ArgumentFit>,
    /// How many values bisection has tried above [`EXHAUSTIVE_BELOW`].
    large_checks: usize,
}

/// Returns the values of `word` that fit together with those of `reference`, if there are at most `max_values`.
pub fn scan(
    checker: &mut ArgumentChecker<'_>,
    reference: &ReferenceCheck,
    word: ArgumentWord,
    max_values: usize,
) -> Result<FittingValues, OutOfSteps> {
    let judge = checker.judge;
    let parameters = &judge.replayer.kernel.parameters;
    let mut scan = ArgumentScan {
        checker,
        reference,
        word,
        max_values,
        fitting: BTreeMap::new(),
        tried: BTreeMap::new(),
        large_checks: 0,
    };
    let reason = match scan.run(parameters.largest(word)) {
        Ok(values) => {
            debug!(
                "{}: the best values of argument {} are {values:?}",
                launch_text(judge.launch),
                parameters.name(word)
            );
            return Ok(FittingValues::These(values));
        }
        Err(ScanInterruption::OutOfSteps) => return Err(OutOfSteps),
        Err(ScanInterruption::TooManyValues) => "too many values fit",
        Err(ScanInterruption::ExplainsNothing) => "its value alone makes no branch and no address known",
        Err(ScanInterruption::OnlyRaces) => "under each of its best values, threads overwrite each other",
    };
    debug!("{}: argument {} stays unknown, since {reason}", launch_text(judge.launch), parameters.name(word));
    Ok(FittingValues::Many)
}

impl ArgumentScan<'_, '_> {
    /// Makes the three passes over the values up to `largest`, and returns the best ones, sorted.
    fn run(&mut self, largest: u32) -> Result<Vec<u32>, ScanInterruption> {
        let gap_ends = self.try_powers_of_two(largest)?;
        for gap in gap_ends.windows(2) {
            self.bisect(gap[0], gap[1])?;
        }
        self.try_alternatives(largest)?;

        if !self.reference.has_race && self.fitting.keys().next().is_some_and(|best_rank| best_rank.has_race) {
            return Err(ScanInterruption::OnlyRaces);
        }
        let mut values = self.best_values().to_vec();
        if values.len() > self.max_values {
            return Err(ScanInterruption::TooManyValues);
        }
        values.sort_unstable();
        Ok(values)
    }

    /// Returns the values of the best rank so far, in the order in which they were found.
    fn best_values(&self) -> &[u32] {
        self.fitting.values().next().map_or(&[], Vec::as_slice)
    }

    /// Tries 0, 1, 2, 4 and so on, and returns their results in that order.
    fn try_powers_of_two(&mut self, largest: u32) -> Result<Vec<TriedValue>, ScanInterruption> {
        let mut results = vec![self.try_value(0)?];
        for power in (0..=LARGEST_EXPONENT).map(|exponent| 1 << exponent).take_while(|&power| power <= largest) {
            let tried = self.try_value(power)?;
            // The bound of a loop over tiles fits for a whole range of values. One neighbour shows that, where bisection
            // would first spend many long replays on the ends of the range.
            if self.max_values == 1 && tried.fit.holds() && power > 2 {
                self.try_value(power - 1)?;
            }
            results.push(tried);
            if has_grown_too_large(&results) {
                break;
            }
        }
        Ok(results)
    }

    /// Tries the values strictly between two that have been tried, as far as any of them may fit.
    fn bisect(&mut self, low: TriedValue, high: TriedValue) -> Result<(), ScanInterruption> {
        if high.value - low.value < 2 || rules_out_gap(low.fit, high.fit) || self.is_past_last_fit(low.value) {
            return Ok(());
        }
        if low.value >= EXHAUSTIVE_BELOW {
            // Up here a gap is searched only next to a value that fits, or where the kind of failure changes.
            let an_end_fits = low.fit.holds() || high.fit.holds();
            let failure_changes = low.fit != high.fit && self.large_checks < MAX_LARGE_CHECKS;
            if !an_end_fits && !failure_changes {
                return Ok(());
            }
            self.large_checks += 1;
        }
        let middle = self.try_value(low.value.midpoint(high.value))?;
        self.bisect(low, middle)?;
        self.bisect(middle, high)
    }

    /// Tells whether so many values between the highest that fits and `value` were too large that larger ones will be.
    fn is_past_last_fit(&self, value: u32) -> bool {
        let Some(&highest_fitting) = self.best_values().iter().max() else { return false };
        if highest_fitting >= value {
            return false;
        }
        let overshooting = self.tried.range(highest_fitting + 1..=value).filter(|&(_, &fit)| overshoots(fit));
        overshooting.take(MAX_OVERSHOOTS).count() == MAX_OVERSHOOTS
    }

    /// Tries the values that would fit as well as the best ones do if the kernel masked or divided the argument.
    fn try_alternatives(&mut self, largest: u32) -> Result<(), ScanInterruption> {
        for value in self.best_values().to_vec() {
            let periods_later = ALTERNATIVE_PERIODS.map(|period| value + period);
            for alternative in periods_later.into_iter().chain([value + 1, value.saturating_sub(1)]) {
                if alternative <= largest {
                    self.try_value(alternative)?;
                }
            }
        }
        Ok(())
    }

    /// Checks one value and records the result. It interrupts the scan once that cannot give a short list.
    fn try_value(&mut self, value: u32) -> Result<TriedValue, ScanInterruption> {
        if let Some(&fit) = self.tried.get(&value) {
            return Ok(TriedValue { value, fit });
        }
        let assumed = self.checker.extended(&self.reference.assumed, self.word, value);
        let fit = self.checker.fit(self.reference, &assumed).map_err(|OutOfSteps| ScanInterruption::OutOfSteps)?;
        self.tried.insert(value, fit);
        if let ArgumentFit::Holds { rank, explains_more } = fit {
            if !explains_more {
                return Err(ScanInterruption::ExplainsNothing);
            }
            let is_unbeatable = rank.closeness == Closeness::Exact && (!rank.has_race || self.reference.has_race);
            let limit = if is_unbeatable { self.max_values } else { MAX_SECOND_BEST };
            let values = self.fitting.entry(rank).or_default();
            values.push(value);
            if values.len() > limit {
                return Err(ScanInterruption::TooManyValues);
            }
        }
        Ok(TriedValue { value, fit })
    }
}

/// Tells whether the last two powers of two overshoot in the same way, while some smaller one did not overshoot.
/// The values 0 and 1 are left out, because they often fail for reasons of their own.
fn has_grown_too_large(results: &[TriedValue]) -> bool {
    let [_zero, _one, earlier @ .., before_last, last] = results else { return false };
    overshoots(last.fit) && before_last.fit == last.fit && !earlier.iter().all(|tried| overshoots(tried.fit))
}

/// Tells whether a value failed as one that is too large would: code ran too often, or an address was past the end.
fn overshoots(fit: ArgumentFit) -> bool {
    matches!(fit, ArgumentFit::Fails(FitFailure::TooOften(_) | FitFailure::OutOfBounds { is_before: false, .. }))
}

/// Tells whether the failures at the two ends of a gap rule out all values in it. Addresses and trip counts change
/// steadily with a size, so one that is wrong in the same way at both ends is wrong between them.
fn rules_out_gap(low: ArgumentFit, high: ArgumentFit) -> bool {
    let is_steady = matches!(
        low,
        ArgumentFit::Fails(
            FitFailure::OutOfBounds { .. } | FitFailure::TooOften(_) | FitFailure::TooSeldom { ran: true, .. }
        )
    );
    is_steady && low == high
}
