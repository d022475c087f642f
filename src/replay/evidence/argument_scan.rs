//! All values of one argument that fit the counts.

use std::collections::BTreeMap;

use super::argument_check::{ArgumentChecker, ArgumentFit, Closeness, FitFailure, FitRank, OutOfSteps, ReferenceCheck};
use crate::replay::kernel::ArgumentWord;

/// Up to here each value is tried, unless its neighbours rule it out.
const EXHAUSTIVE: u32 = 1024;
const LARGEST_EXPONENT: u32 = 24;
/// Multiples of the masks and the divisors that kernels commonly have.
const ALTERNATIVE_PERIODS: [u32; 3] = [1 << 7, 1 << 16, 1024 * 9 * 25 * 7];
/// Trials spent on following the counts to a value beyond [`EXHAUSTIVE`].
const MAX_LARGE_CHECKS: usize = 128;
/// After this many values above the last that fits have overshot, only rivals that repeat are left to try.
const OVERSHOOTS: usize = 4;
/// Values that a better one may yet rule out.
const MAX_SECOND_BEST: usize = 128;

pub enum FittingValues {
    /// Sorted. There may be none.
    These(Vec<u32>),
    /// More than were asked for, or the argument explains nothing by itself.
    Many,
}

enum ScanInterruption {
    Many,
    OutOfSteps,
}

#[derive(Clone, Copy)]
struct TriedValue {
    value: u32,
    fit: ArgumentFit,
}

struct ArgumentScan<'a, 'b> {
    checker: &'a mut ArgumentChecker<'b>,
    reference: &'a ReferenceCheck,
    word: ArgumentWord,
    most: usize,
    fitting: BTreeMap<FitRank, Vec<u32>>,
    tried: BTreeMap<u32, ArgumentFit>,
    large_checks: usize,
}

pub fn scan(
    checker: &mut ArgumentChecker<'_>,
    reference: &ReferenceCheck,
    word: ArgumentWord,
    most: usize,
) -> Result<FittingValues, OutOfSteps> {
    let mut scan = ArgumentScan {
        checker,
        reference,
        word,
        most,
        fitting: BTreeMap::new(),
        tried: BTreeMap::new(),
        large_checks: 0,
    };
    match scan.all() {
        Err(ScanInterruption::OutOfSteps) => Err(OutOfSteps),
        Err(ScanInterruption::Many) => Ok(FittingValues::Many),
        // If only values that make threads overwrite each other are left, the true one was ruled out by mistake.
        Ok(()) if !reference.has_race && scan.fitting.keys().next().is_some_and(|rank| rank.has_race) => {
            Ok(FittingValues::Many)
        }
        Ok(()) => {
            let mut values = scan.best().to_vec();
            values.sort_unstable();
            Ok(if values.len() > most { FittingValues::Many } else { FittingValues::These(values) })
        }
    }
}

impl ArgumentScan<'_, '_> {
    fn best(&self) -> &[u32] {
        self.fitting.values().next().map_or(&[], Vec::as_slice)
    }

    fn all(&mut self) -> Result<(), ScanInterruption> {
        let largest = self.checker.judge.replayer.kernel.parameters.largest(self.word);
        let mut ends = vec![self.attempt(0)?];
        for power in (0..=LARGEST_EXPONENT).map(|exponent| 1 << exponent).take_while(|&power| power <= largest) {
            ends.push(self.attempt(power)?);
            if has_grown_too_large(&ends) {
                break;
            }
        }
        for pair in ends.windows(2) {
            self.between(pair[0], pair[1])?;
        }
        // A mask or a remainder makes rivals that repeat, beyond the values that were tried.

        for value in self.best().to_vec() {
            for rival in
                ALTERNATIVE_PERIODS.map(|period| value + period).into_iter().chain([value + 1, value.saturating_sub(1)])
            {
                if rival <= largest && !self.tried.contains_key(&rival) {
                    self.attempt(rival)?;
                }
            }
        }
        Ok(())
    }

    fn attempt(&mut self, value: u32) -> Result<TriedValue, ScanInterruption> {
        let assumed = self.checker.extended(&self.reference.assumed, self.word, value);
        let fit = self.checker.fit(self.reference, &assumed).map_err(|OutOfSteps| ScanInterruption::OutOfSteps)?;
        self.tried.insert(value, fit);
        match fit {
            ArgumentFit::Holds { explains_more: false, .. } => return Err(ScanInterruption::Many),
            ArgumentFit::Holds { rank, .. } => {
                let is_unbeatable = rank.closeness == Closeness::Exact && (!rank.has_race || self.reference.has_race);
                let values = self.fitting.entry(rank).or_default();
                values.push(value);
                if values.len() > if is_unbeatable { self.most } else { MAX_SECOND_BEST } {
                    return Err(ScanInterruption::Many);
                }
            }
            ArgumentFit::Fails(_) => {}
        }
        Ok(TriedValue { value, fit })
    }

    /// Whether the values up to this one have gone from fitting to overshooting for good.
    fn has_passed_all_before(&self, value: u32) -> bool {
        let Some(&highest) = self.best().iter().max().filter(|&&highest| highest < value) else { return false };
        let later = self.tried.range(highest + 1..=value).map(|(_, &fit)| fit);
        later.filter(|&fit| overshoots(fit)).take(OVERSHOOTS).count() == OVERSHOOTS
    }

    fn between(&mut self, low: TriedValue, high: TriedValue) -> Result<(), ScanInterruption> {
        if high.value - low.value < 2
            || rule_out_all_between(low.fit, high.fit)
            || self.has_passed_all_before(low.value)
        {
            return Ok(());
        }
        if low.value >= EXHAUSTIVE {
            let holds = |tried: TriedValue| matches!(tried.fit, ArgumentFit::Holds { .. });
            if !holds(low) && !holds(high) && (low.fit == high.fit || self.large_checks >= MAX_LARGE_CHECKS) {
                return Ok(());
            }
            self.large_checks += 1;
        }
        let middle = self.attempt(low.value.midpoint(high.value))?;
        self.between(low, middle)?;
        self.between(middle, high)
    }
}

/// Whether the last two values both overshoot, as some smaller one did not. Value 0 and 1 often fail by themselves.
fn has_grown_too_large(ends: &[TriedValue]) -> bool {
    let [_, _, earlier @ .., before_last, last] = ends else { return false };
    overshoots(last.fit) && before_last.fit == last.fit && !earlier.iter().all(|tried| overshoots(tried.fit))
}

fn overshoots(fit: ArgumentFit) -> bool {
    matches!(fit, ArgumentFit::Fails(FitFailure::TooOften(_) | FitFailure::OutOfBounds { is_before: false, .. }))
}

/// Addresses and rounds grow or shrink steadily with a size, so what fails alike at both ends fails between them.
fn rule_out_all_between(low: ArgumentFit, high: ArgumentFit) -> bool {
    let is_steady = matches!(
        low,
        ArgumentFit::Fails(
            FitFailure::OutOfBounds { .. } | FitFailure::TooOften(_) | FitFailure::TooSeldom { ran: true, .. }
        )
    );
    is_steady && low == high
}
