//! Replays a launch with growing effort, and judges each instruction against its measurement.

use super::arguments::{Argument, Parameters};
use super::environment::{ArgumentWord, Bank, Environment, first_shared_address};
use super::machine::{Effort, Machine};
use super::program::Program;
use super::search::search;
use super::trace::Trace;
use super::value::Origins;
use super::{Obstacle, Replay, Replayed, Status};
use crate::profile::{AccessKind, Arch, Cost, Dim3, Launch};
use crate::sass::Listing;

const TOLERANCE: f64 = 0.01;
/// Enough where every round of a loop costs the same.
pub const QUICK: Effort = Effort { patience: 1, steps: 4_000 };
/// The steps that a thorough replay shares among its warps.
const THOROUGH_STEPS: usize = 400_000;
/// Blocks that a thorough replay spreads over the grid, at most.
const THOROUGH_BLOCKS: u64 = 4;

pub type Words = [(ArgumentWord, u32)];

struct Measured {
    kind: Option<AccessKind>,
    cost: Cost,
    requests: f64,
    threads: Option<f64>,
}

pub struct Session<'a> {
    pub launch: &'a Launch,
    pub program: Program,
    pub parameters: Parameters,
    measured: Vec<Measured>,
    grid: Dim3,
    block: Dim3,
    arch: Arch,
}

/// What one replay made of one instruction.
pub struct Outcome {
    pub replayed: Replayed,
    /// The unknowns that keep it from being verified.
    pub origins: Origins,
    was_reached: bool,
}

impl Outcome {
    pub fn is_verified(&self) -> bool {
        self.replayed.status == Status::Verified
    }
}

impl<'a> Session<'a> {
    pub fn new(launch: &'a Launch, grid: Dim3, block: Dim3, arch: Arch) -> Self {
        let measured = launch.executions.iter().flat_map(|execution| {
            let listing = Listing::new(&execution.function.code, Some(arch));
            execution.shared.iter().map(move |counts| Measured {
                kind: listing.at(counts.offset).and_then(|instruction| instruction.shared_op()).map(|op| op.kind),
                cost: counts.cost,
                requests: execution.requests(counts.offset).unwrap_or(0) as f64,
                threads: execution.active_threads(counts.offset).map(|threads| threads as f64),
            })
        });
        Self {
            launch,
            program: Program::new(launch, arch),
            parameters: Parameters::of(launch),
            measured: measured.collect(),
            grid,
            block,
            arch,
        }
    }

    pub fn replay(&self, given: &[Argument]) -> Replay {
        let mut words: Vec<_> = given.iter().flat_map(|&argument| self.parameters.words(argument)).collect();
        let mut machine = self.machine(false);
        self.run(&mut machine, 0, &words, QUICK);
        let mut outcomes = self.judge(machine);

        let found = search(self, &words, &outcomes);
        let mut inferred = Vec::new();
        if let Some((values, better)) = found {
            improve(&mut outcomes, better);
            let named = values.iter().filter(|(word, _)| !self.parameters.is_upper_half(*word));
            inferred = named
                .map(|&(word, value)| Argument { name: self.parameters.name(word), value: value.into() })
                .collect();
            words.extend(values);
        }
        if outcomes.iter().any(|outcome| outcome.replayed.status == Status::Unverified) {
            self.look_closer(&words, &mut outcomes);
        }

        let waiting = outcomes.iter().filter(|outcome| outcome.replayed.status == Status::NeedsArgument);
        let needed = self.words_of(waiting.fold(Origins::NONE, |all, outcome| all | outcome.origins));
        Replay {
            inferred,
            had_arguments: !given.is_empty(),
            needed: needed
                .filter(|&word| !self.parameters.is_upper_half(word))
                .map(|word| self.parameters.name(word))
                .collect(),
            obstacle: self.program.unreadable.map(Obstacle::UnknownOpcode),
            accesses: outcomes.into_iter().map(|outcome| outcome.replayed).collect(),
        }
    }

    /// Runs loops to their end, and more blocks, since rounds and blocks can differ in cost.
    fn look_closer(&self, words: &Words, outcomes: &mut [Outcome]) {
        let effort = Effort { patience: 256, steps: THOROUGH_STEPS / 2 / self.block.warps() as usize };
        let mut machine = self.machine(false);
        for sample in 0..THOROUGH_BLOCKS.min(self.grid.count()) {
            self.run(&mut machine, sample, words, effort);
            improve(
                outcomes,
                self.measured
                    .iter()
                    .zip(&machine.traces)
                    .map(|(measured, trace)| judge(measured, trace.clone()))
                    .collect(),
            );
            if machine.steps > THOROUGH_STEPS / 2
                || outcomes.iter().all(|outcome| outcome.replayed.status != Status::Unverified)
            {
                break;
            }
        }
    }

    pub fn words_of(&self, origins: Origins) -> impl Iterator<Item = ArgumentWord> {
        origins.argument_slots().filter_map(|slot| self.program.read_words.get(slot).copied())
    }

    /// A `bounded` machine stops at an address outside the block's shared memory.
    pub fn machine(&self, bounded: bool) -> Machine<'_> {
        let limit = self
            .launch
            .shared_bytes()
            .filter(|_| bounded)
            .and_then(|bytes| u32::try_from(bytes).ok()?.checked_add(first_shared_address(self.arch)));
        Machine::new(&self.program, self.measured.len(), limit)
    }

    /// Sample 0 is the block in the middle of the grid, since those at its edges are often special.
    pub fn run(&self, machine: &mut Machine<'_>, sample: u64, words: &Words, effort: Effort) {
        let middle = self.grid.0.map(|side| side / 2);
        let block_index = if sample == 0 {
            middle
        } else {
            self.grid.coordinates((self.grid.count() - 1) / (THOROUGH_BLOCKS - 2) * (sample - 1))
        };
        let (grid, block, read_words) = (self.grid, self.block, &self.program.read_words);
        machine.run_block(
            Environment {
                bank: Bank::of(self.arch),
                grid,
                block,
                block_index,
                warp: 0,
                read_words,
                known_words: words,
            },
            effort,
        );
    }

    pub fn judge(&self, machine: Machine<'_>) -> Vec<Outcome> {
        self.measured.iter().zip(machine.traces).map(|(measured, trace)| judge(measured, trace)).collect()
    }
}

/// Takes the later view of whatever is not yet verified, unless it never reached the instruction.
fn improve(outcomes: &mut [Outcome], later: Vec<Outcome>) {
    for (outcome, later) in outcomes.iter_mut().zip(later) {
        if !outcome.is_verified() && later.was_reached {
            *outcome = later;
        }
    }
}

fn judge(measured: &Measured, trace: Trace) -> Outcome {
    let threads_ratio = measured
        .threads
        .filter(|_| trace.threads > 0)
        .map(|threads| threads / measured.requests / (trace.threads as f64 / trace.requests as f64));
    // Where an unknown guard was taken as true, the measured threads tell how often it was.
    let active = threads_ratio.filter(|_| trace.guard_assumed).map_or(1.0, |ratio| ratio.min(1.0));
    let weight = measured.requests * active / trace.requests.max(1) as f64;
    let known = trace.address_origins == Origins::NONE && trace.wavefronts > 0;
    let (wavefronts, ideal) = (trace.wavefronts as f64 * weight, trace.ideal as f64 * weight);
    let matches = match measured.cost.wavefronts {
        Some(actual) => (wavefronts - actual as f64).abs() <= TOLERANCE * actual as f64,
        None => (wavefronts - ideal - measured.cost.excess as f64).abs() <= TOLERANCE * wavefronts,
    };
    let other_lanes = threads_ratio.is_some_and(|ratio| (ratio - 1.0).abs() > TOLERANCE);
    let origins = if known && other_lanes { trace.lane_origins } else { trace.address_origins };
    let status = match measured.kind {
        _ if known && matches => Status::Verified,
        Some(AccessKind::TensorRead) => Status::NotModelled,
        Some(kind) if kind.is_copy() && known => Status::NotModelled,
        _ if origins.include(Origins::DATA) => Status::DataDependent,
        _ if origins.are_arguments() => Status::NeedsArgument,
        _ => Status::Unverified,
    };
    let wavefronts_per_request = (known && status != Status::NotModelled).then(|| wavefronts / measured.requests);
    Outcome {
        was_reached: trace.requests > 0,
        replayed: Replayed { status, wavefronts_per_request, patterns: trace.patterns, weight },
        origins,
    }
}
