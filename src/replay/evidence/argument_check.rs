//! Decides whether one set of argument values fits everything that ncu counted.
//!
//! A check replays one block in full under those values. It compares how many threads ran each instruction, and how
//! many wavefronts each shared access took, with the measurement. `argument_scan` uses the kind of failure to decide
//! which values to try next.
//!
//! Each check is compared with a [`ReferenceCheck`], the same replay without the newest value. A count that is already
//! wrong there is not held against that value.

use log::debug;
use rustc_hash::FxHashSet;

use super::judge::{AccessJudge, MeasuredCounts, TOLERANCE, fewest_wavefronts, most_wavefronts};
use super::logging::{assignments_text, instruction_text, launch_text};
use crate::profile::InstructionId;
use crate::replay::interpreter::{AccessTrace, ArgumentCheck, CheckStop, Effort, Taint};
use crate::replay::kernel::{ArgumentWord, Assignment};

/// The number of instructions that all checks of one launch may interpret together. They take about a second.
const STEP_BUDGET: usize = 8_000_000;
/// How long each warp may run in one check.
const EFFORT: Effort = Effort { patience: 1, steps: 150_000 };
/// The steps that are charged to the budget for setting up a check.
const SETUP_STEPS: usize = 200;
/// The relative error that rounding can leave in an exact match.
const ROUNDING: f64 = 1e-9;
/// The relative error allowed in a count of threads where branches were guessed. The block may then run its warps and
/// iterations in another mix than the grid did.
const COUNT_TOLERANCE: f64 = 0.03;
/// The shared instructions that a check reaches must have at least this fraction of the measured requests of those that
/// its [`ReferenceCheck`] reaches.
const LEAST_COVERAGE: f64 = 0.9;

/// The error that the checks of a launch have used up their budget, or that one warp has used up its own.
#[derive(Debug)]
pub struct OutOfSteps;

/// How well a replayed count matches the measured one. Better matches sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Exact,
    /// The counts differ, but by no more than guessed branches or the differences between blocks can explain.
    Near,
    Off,
}

/// The quality of a fit. Better ranks sort first, and a value is dropped if another has a better rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FitRank {
    /// The closeness of the count that matches worst.
    pub closeness: Closeness,
    /// Whether threads overwrite each other. A pitch that is shorter than its rows can give the right counts, but makes
    /// the rows overlap.
    pub has_race: bool,
}

/// The outcome of checking one more value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArgumentFit {
    /// Nothing contradicts the value.
    Holds {
        rank: FitRank,
        /// Whether fewer branches, guards and addresses are unknown than without the value.
        explains_more: bool,
    },
    Fails(FitFailure),
}

impl ArgumentFit {
    pub fn holds(self) -> bool {
        matches!(self, Self::Holds { .. })
    }
}

/// What rules a value out. The scan compares these, to see whether two values fail in the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FitFailure {
    /// An address lies past the end of the block's shared memory, or before its start if `is_before` is set.
    OutOfBounds { instruction: InstructionId, is_before: bool },
    /// This instruction ran more often than was measured.
    TooOften(InstructionId),
    /// An instruction ran less often than was measured. `ran` says whether it ran at all.
    TooSeldom { instruction: InstructionId, ran: bool },
    /// The failure says nothing about nearby values, as when the wavefronts differ.
    Isolated,
}

/// The check of the values assumed so far, with which the checks of one further argument are compared.
pub struct ReferenceCheck {
    /// The values so far.
    pub assumed: Vec<Assignment>,
    /// For each guessed branch or guard, the unknown arguments that it depends on.
    pub path_words: Vec<Vec<ArgumentWord>>,
    /// For each shared access, the unknown arguments that its addresses depend on.
    pub access_words: Vec<Vec<ArgumentWord>>,
    /// Whether threads overwrite each other even without a further value.
    pub has_race: bool,
    /// How many branches, guards and accesses the check leaves unknown, as [`imprecision`] counts them.
    imprecision: usize,
    /// The measured requests of the shared instructions that the check reached.
    covered_requests: f64,
    /// The instructions whose counts are not exact even here, and so say nothing about a further value.
    unreliable: FxHashSet<InstructionId>,
}

/// Runs the checks of one launch, within one budget.
pub struct ArgumentChecker<'a> {
    pub judge: &'a AccessJudge<'a>,
    steps_used: usize,
}

impl<'a> ArgumentChecker<'a> {
    pub fn new(judge: &'a AccessJudge<'a>) -> Self {
        Self { judge, steps_used: 0 }
    }

    /// Replays a block under the assumed values, and charges that to the budget.
    fn run(&mut self, assumed: &[Assignment]) -> Result<ArgumentCheck, OutOfSteps> {
        let check = self.judge.replayer.check(assumed, EFFORT).ok_or(OutOfSteps)?;
        self.steps_used += check.trace.steps + SETUP_STEPS;
        if self.steps_used > STEP_BUDGET || check.stop == Some(CheckStop::OutOfSteps) {
            return Err(OutOfSteps);
        }
        Ok(check)
    }

    /// Checks the values so far, as the base for trying a further argument. Returns None if they are already refuted.
    pub fn reference(&mut self, assumed: Vec<Assignment>) -> Result<Option<ReferenceCheck>, OutOfSteps> {
        let check = self.run(&assumed)?;
        if let Some(stop) = check.stop {
            debug!("{} ruled out: {}", self.subject(&assumed), self.stop_text(stop));
            return Ok(None);
        }
        let inexact = self.comparisons(&check).filter(|&(_, closeness)| closeness != Closeness::Exact);
        Ok(Some(ReferenceCheck {
            assumed,
            path_words: check.guesses.iter().map(|&taint| self.useful_words(taint)).collect(),
            access_words: check.trace.accesses.values().map(|access| self.useful_words(access.address_taint)).collect(),
            has_race: check.has_race,
            imprecision: imprecision(&check),
            covered_requests: self.covered_requests(&check),
            unreliable: inexact.map(|(instruction, _)| instruction).collect(),
        }))
    }

    /// Returns the arguments in a taint, or none if it also has loaded data that differs between lanes, which no
    /// argument would make known.
    fn useful_words(&self, taint: Taint) -> Vec<ArgumentWord> {
        if taint.intersects(Taint::LANE_DATA) { Vec::new() } else { self.judge.replayer.argument_words(taint) }
    }

    /// Returns the assumed values and one more.
    pub fn extended(&self, assumed: &[Assignment], word: ArgumentWord, value: u32) -> Vec<Assignment> {
        let new_words = self.judge.replayer.kernel.parameters.zero_extended(word, value);
        assumed.iter().copied().chain(new_words).collect()
    }

    /// Checks `assumed`, which holds the values of `reference` and one more.
    pub fn fit(&mut self, reference: &ReferenceCheck, assumed: &[Assignment]) -> Result<ArgumentFit, OutOfSteps> {
        let check = self.run(assumed)?;
        if let Some(stop) = check.stop {
            debug!("{} ruled out: {}", self.subject(assumed), self.stop_text(stop));
            return Ok(ArgumentFit::Fails(match stop {
                CheckStop::OutOfBounds { at, is_before } => FitFailure::OutOfBounds { instruction: at, is_before },
                CheckStop::RanTooOften(instruction) => FitFailure::TooOften(instruction),
                CheckStop::WrongEdge | CheckStop::OutOfSteps => FitFailure::Isolated,
            }));
        }
        // A value that skips the code would have nothing to contradict it.
        if self.covered_requests(&check) < LEAST_COVERAGE * reference.covered_requests {
            debug!("{} ruled out: it skips shared accesses that ran", self.subject(assumed));
            return Ok(ArgumentFit::Fails(FitFailure::Isolated));
        }
        let reliable = self.comparisons(&check).filter(|(instruction, _)| !reference.unreliable.contains(instruction));
        let closeness = match reliable.max_by_key(|&(_, closeness)| closeness) {
            Some((instruction, Closeness::Off)) => {
                return Ok(ArgumentFit::Fails(self.classify_mismatch(reference, assumed, &check, instruction)));
            }
            Some((_, closeness)) => closeness,
            None => Closeness::Exact,
        };
        debug!(
            "{} accepted: the counts match {}{}",
            self.subject(assumed),
            if closeness == Closeness::Exact { "exactly" } else { "nearly" },
            if check.has_race { ", but threads overwrite each other" } else { "" },
        );
        Ok(ArgumentFit::Holds {
            rank: FitRank { closeness, has_race: check.has_race },
            explains_more: imprecision(&check) < reference.imprecision,
        })
    }

    /// Says in which way a check that ran to its end fails. `mismatch` is one instruction that was found to be off.
    fn classify_mismatch(
        &self,
        reference: &ReferenceCheck,
        assumed: &[Assignment],
        check: &ArgumentCheck,
        mismatch: InstructionId,
    ) -> FitFailure {
        let is_guessed = !check.guesses.is_empty();
        let wrong_counts = check.counts.iter().filter(|count| {
            !reference.unreliable.contains(&count.instruction)
                && count_closeness(count.replayed, count.expected, is_guessed) == Closeness::Off
        });
        // The busiest instruction lies in the main loop, and not in what is left over from unrolling it.
        let Some(count) = wrong_counts.max_by(|a, b| a.expected.total_cmp(&b.expected)) else {
            debug!(
                "{} ruled out: {} {}",
                self.subject(assumed),
                instruction_text(self.judge.replayer, mismatch),
                if check.wrong_edges.contains(&mismatch) {
                    "leads to code that never ran"
                } else {
                    "does not take the measured wavefronts"
                },
            );
            return FitFailure::Isolated;
        };
        debug!(
            "{} ruled out: {} runs {} times in the block, where the measurement calls for {:.1}",
            self.subject(assumed),
            instruction_text(self.judge.replayer, count.instruction),
            count.replayed,
            count.expected,
        );
        if count.replayed > count.expected {
            FitFailure::TooOften(count.instruction)
        } else {
            FitFailure::TooSeldom { instruction: count.instruction, ran: count.replayed > 0.0 }
        }
    }

    /// Tells whether, under these values, two threads store to one address with no barrier between them.
    pub fn has_race(&mut self, assumed: &[Assignment]) -> Result<bool, OutOfSteps> {
        let has_race = self.run(assumed)?.has_race;
        if has_race {
            debug!("{} ranked last: threads overwrite each other", self.subject(assumed));
        }
        Ok(has_race)
    }

    /// Returns the measured requests of the shared instructions that a check reached.
    fn covered_requests(&self, check: &ArgumentCheck) -> f64 {
        check.trace.accesses.keys().filter_map(|id| self.judge.measured.get(id)).map(|measured| measured.requests).sum()
    }

    /// Compares each count of threads and of wavefronts with the measured one. A branch into code that never ran
    /// counts as off.
    fn comparisons(&self, check: &ArgumentCheck) -> impl Iterator<Item = (InstructionId, Closeness)> {
        let is_guessed = !check.guesses.is_empty();
        let threads = check
            .counts
            .iter()
            .map(move |count| (count.instruction, count_closeness(count.replayed, count.expected, is_guessed)));
        let wavefronts = check.trace.accesses.iter().filter_map(move |(id, trace)| {
            Some((id.0, wavefront_closeness(self.judge.measured.get(id)?, trace, is_guessed)?))
        });
        threads.chain(wavefronts).chain(check.wrong_edges.iter().map(|&branch| (branch, Closeness::Off)))
    }

    /// Begins a line of the log about some values.
    fn subject(&self, assumed: &[Assignment]) -> String {
        format!("{}: {}:", launch_text(self.judge.launch), assignments_text(self.judge.replayer, assumed))
    }

    /// Says for the log why a check was stopped.
    fn stop_text(&self, stop: CheckStop) -> String {
        let replayer = self.judge.replayer;
        match stop {
            CheckStop::OutOfBounds { at, is_before } => {
                let side = if is_before { "before the start" } else { "past the end" };
                format!("{} goes {side} of shared memory", instruction_text(replayer, at))
            }
            CheckStop::RanTooOften(instruction) => {
                format!("{} runs more often than was measured", instruction_text(replayer, instruction))
            }
            CheckStop::WrongEdge => "a branch leads to code that never ran".to_owned(),
            CheckStop::OutOfSteps => "a warp runs for too long".to_owned(),
        }
    }
}

/// Counts what a check leaves unknown: its guesses of branches and guards, and the accesses without addresses.
fn imprecision(check: &ArgumentCheck) -> usize {
    check.guessed_places + check.trace.accesses.values().filter(|access| access.address_taint != Taint::NONE).count()
}

/// Compares a count of threads with the expected one. `is_guessed` says whether the check guessed any of its path.
fn count_closeness(replayed: f64, expected: f64, is_guessed: bool) -> Closeness {
    let error = (replayed - expected).abs() / expected.max(1.0);
    if error <= ROUNDING {
        Closeness::Exact
    } else if is_guessed && error <= COUNT_TOLERANCE {
        Closeness::Near
    } else {
        Closeness::Off
    }
}

/// Compares an access's wavefronts per request with the measured ones. Returns None if they say nothing of the values.
fn wavefront_closeness(measured: &MeasuredCounts, trace: &AccessTrace, is_guessed: bool) -> Option<Closeness> {
    let has_exact_addresses = trace.address_taint == Taint::NONE && !trace.patterns.is_empty() && !trace.is_sampled();
    // A copy's wavefronts also depend on its global source, which is not known here.
    if !has_exact_addresses || trace.op.kind.is_copy() {
        return None;
    }
    let expected = measured.wavefronts_per_request()?;
    let most = most_wavefronts(trace);
    if trace.lane_taint != Taint::NONE {
        // The true lanes may be fewer than the replayed ones, so replay gives only an upper bound.
        return if measured.lies_within(0.0..=most) { None } else { Some(Closeness::Off) };
    }
    // Blocks at the edge of the grid may have fewer lanes.
    let fewest = fewest_wavefronts(trace) * measured.lane_ratio(trace).unwrap_or(1.0).min(1.0);
    let error = (trace.wavefronts as f64 / trace.requests as f64 - expected).abs() / expected;
    if error <= ROUNDING {
        Some(Closeness::Exact)
    } else if error <= TOLERANCE || (is_guessed && measured.lies_within(fewest..=most)) {
        Some(Closeness::Near)
    } else {
        Some(Closeness::Off)
    }
}
