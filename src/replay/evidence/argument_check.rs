//! Tries values for the unknown arguments against everything that was counted.

use rustc_hash::FxHashSet;

use super::judge::{AccessJudge, MeasuredCounts, TOLERANCE, fewest_wavefronts, most_wavefronts};
use crate::profile::InstructionId;
use crate::replay::interpreter::{AccessTrace, ArgumentCheck, CheckStop, Effort, Taint};
use crate::replay::kernel::{ArgumentWord, Assignment};

/// For all trials of one launch: about a second.
const MAX_STEPS: usize = 8_000_000;
/// For one warp of one trial.
const EFFORT: Effort = Effort { patience: 1, steps: 150_000 };
/// What setting up a trial costs, in steps.
const SETUP_STEPS: usize = 200;
/// What rounding leaves of an exact match.
const ROUNDING: f64 = 1e-9;
/// Where branches were guessed, the block may run its warps and rounds in another mix than the grid did.
const COUNT_TOLERANCE: f64 = 0.03;

/// Of the requests that a trial without the value comes to, those that a trial with it must.
const LEAST_COVERAGE: f64 = 0.9;

/// The trials have taken too long.
#[derive(Debug)]
pub struct OutOfSteps;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Exact,
    Near,
    Off,
}

/// Values of a lower rank rule out those of a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FitRank {
    pub closeness: Closeness,
    /// A pitch that is shorter than its rows can give the right counts, but makes threads overwrite each other.
    pub has_race: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ArgumentFit {
    /// `explains_more` if less is in doubt than without the value.
    Holds {
        rank: FitRank,
        explains_more: bool,
    },
    Fails(FitFailure),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FitFailure {
    OutOfBounds {
        at: InstructionId,
        is_before: bool,
    },
    TooOften(InstructionId),
    TooSeldom {
        at: InstructionId,
        ran: bool,
    },
    /// One that says nothing of the values nearby, such as other wavefronts.
    Isolated,
}

/// The trial of the values so far, which those of a further word are compared with.
pub struct ReferenceCheck {
    pub assumed: Vec<Assignment>,
    /// The arguments that each guess of the path depends on.
    pub path_words: Vec<Vec<ArgumentWord>>,
    /// The same for the addresses and the lanes of each shared access.
    pub access_words: Vec<Vec<ArgumentWord>>,
    pub has_race: bool,
    doubts: usize,
    /// The measured requests of the shared instructions that it came to.
    covered: f64,
    /// Instructions that are off already, and so say nothing of the further word.
    unreliable: FxHashSet<InstructionId>,
}

pub struct ArgumentChecker<'a> {
    pub judge: &'a AccessJudge<'a>,
    steps: usize,
}

impl<'a> ArgumentChecker<'a> {
    pub fn new(judge: &'a AccessJudge<'a>) -> Self {
        Self { judge, steps: 0 }
    }

    fn run(&mut self, assumed: &[Assignment]) -> Result<ArgumentCheck, OutOfSteps> {
        let check = self.judge.replayer.check(assumed, EFFORT).ok_or(OutOfSteps)?;
        self.steps += check.trace.steps + SETUP_STEPS;
        if self.steps > MAX_STEPS || check.stop == Some(CheckStop::OutOfSteps) { Err(OutOfSteps) } else { Ok(check) }
    }

    /// None if the values so far are refuted.
    pub fn reference(&mut self, assumed: Vec<Assignment>) -> Result<Option<ReferenceCheck>, OutOfSteps> {
        let check = self.run(&assumed)?;
        if check.stop.is_some() {
            return Ok(None);
        }
        let words = |taint: Taint| {
            if taint.include(Taint::LANE_DATA) { Vec::new() } else { self.judge.replayer.words(taint) }
        };
        let accesses = check.trace.accesses.values();
        let unreliable = self.misses(&check).filter(|&(_, closeness)| closeness != Closeness::Exact);
        Ok(Some(ReferenceCheck {
            assumed,
            path_words: check.guesses.iter().map(|&taint| words(taint)).collect(),
            access_words: accesses.map(|access| words(access.address_taint)).collect(),
            has_race: check.has_race,
            doubts: doubts(&check),
            covered: self.covered(&check),
            unreliable: unreliable.map(|(instruction, _)| instruction).collect(),
        }))
    }

    /// The reference's values and one more. The upper half of a 64-bit size is zero.
    pub fn extended(&self, assumed: &[Assignment], word: ArgumentWord, value: u32) -> Vec<Assignment> {
        let mut assumed = [assumed, &[Assignment { word, value }]].concat();
        assumed
            .extend(self.judge.replayer.kernel.parameters.upper_half(word).map(|word| Assignment { word, value: 0 }));
        assumed
    }

    pub fn fit(&mut self, reference: &ReferenceCheck, assumed: &[Assignment]) -> Result<ArgumentFit, OutOfSteps> {
        let check = self.run(assumed)?;
        match check.stop {
            Some(CheckStop::OutOfBounds { at, is_before }) => {
                return Ok(ArgumentFit::Fails(FitFailure::OutOfBounds { at, is_before }));
            }
            Some(CheckStop::RanTooOften(at)) => return Ok(ArgumentFit::Fails(FitFailure::TooOften(at))),
            Some(_) => return Ok(ArgumentFit::Fails(FitFailure::Isolated)),
            None => {}
        }
        // A value that skips the code has nothing to contradict it.
        if self.covered(&check) < LEAST_COVERAGE * reference.covered {
            return Ok(ArgumentFit::Fails(FitFailure::Isolated));
        }
        let is_reliable = |instruction| !reference.unreliable.contains(&instruction);
        let reliable = self.misses(&check).filter(|&(instruction, _)| is_reliable(instruction));
        let closeness = reliable.map(|(_, closeness)| closeness).max().unwrap_or(Closeness::Exact);
        if closeness != Closeness::Off {
            return Ok(ArgumentFit::Holds {
                rank: FitRank { closeness, has_race: check.has_race },
                explains_more: doubts(&check) < reference.doubts,
            });
        }
        let is_guessed = !check.guesses.is_empty();
        let off = check.counts.iter().filter(|count| {
            is_reliable(count.instruction)
                && count_closeness(count.replayed, count.expected, is_guessed) == Closeness::Off
        });
        // The busiest instruction lies in the main loop, and not in what is left over from unrolling it.
        Ok(ArgumentFit::Fails(match off.max_by(|a, b| a.expected.total_cmp(&b.expected)) {
            Some(count) if count.replayed > count.expected => FitFailure::TooOften(count.instruction),
            Some(count) => FitFailure::TooSeldom { at: count.instruction, ran: count.replayed > 0.0 },
            None => FitFailure::Isolated,
        }))
    }

    /// Whether, under these values, two threads store to one address with no barrier between them.
    pub fn has_race(&mut self, assumed: &[Assignment]) -> Result<bool, OutOfSteps> {
        Ok(self.run(assumed)?.has_race)
    }

    fn covered(&self, check: &ArgumentCheck) -> f64 {
        check.trace.accesses.keys().filter_map(|id| self.judge.measured.get(id)).map(|measured| measured.requests).sum()
    }

    /// How close each count of threads and of wavefronts comes to the measured one.
    fn misses(&self, check: &ArgumentCheck) -> impl Iterator<Item = (InstructionId, Closeness)> {
        let is_guessed = !check.guesses.is_empty();
        let threads = check.counts.iter();
        let threads =
            threads.map(move |count| (count.instruction, count_closeness(count.replayed, count.expected, is_guessed)));
        let wavefronts = check.trace.accesses.iter().filter_map(move |(id, trace)| {
            Some((id.0, wavefront_closeness(self.judge.measured.get(id)?, trace, is_guessed)?))
        });
        threads.chain(wavefronts).chain(check.wrong_edges.iter().map(|&branch| (branch, Closeness::Off)))
    }
}

fn doubts(check: &ArgumentCheck) -> usize {
    check.doubts + check.trace.accesses.values().filter(|access| access.address_taint != Taint::NONE).count()
}

fn count_closeness(replayed: f64, expected: f64, is_guessed: bool) -> Closeness {
    match (replayed - expected).abs() / expected.max(1.0) {
        ..=ROUNDING => Closeness::Exact,
        ..=COUNT_TOLERANCE if is_guessed => Closeness::Near,
        _ => Closeness::Off,
    }
}

/// None where the wavefronts say nothing of the values.
fn wavefront_closeness(measured: &MeasuredCounts, trace: &AccessTrace, is_guessed: bool) -> Option<Closeness> {
    // A copy's wavefronts also depend on its source.
    if trace.address_taint != Taint::NONE || trace.patterns.is_empty() || trace.op.kind.is_copy() || trace.is_sampled()
    {
        return None;
    }
    let expected = measured.wavefronts_per_request()?;
    if trace.lane_taint != Taint::NONE {
        return (!measured.lies_within(0.0..=most_wavefronts(trace))).then_some(Closeness::Off);
    }
    // Blocks at the edge of the grid may have fewer lanes.
    let fewest = fewest_wavefronts(trace) * measured.lane_ratio(trace).unwrap_or(1.0).min(1.0);
    Some(match (trace.wavefronts as f64 / trace.requests as f64 - expected).abs() / expected {
        ..=ROUNDING => Closeness::Exact,
        ..=TOLERANCE => Closeness::Near,
        _ if is_guessed && measured.lies_within(fewest..=most_wavefronts(trace)) => Closeness::Near,
        _ => Closeness::Off,
    })
}
