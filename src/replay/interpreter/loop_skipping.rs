//! Runs a warp to its end, skipping the iterations of long loops once they repeat a pattern.
//!
//! `static_count` needs the work of every iteration, but cannot afford to run a loop of millions. So the
//! [`LoopSkipper`] takes a snapshot of the registers at the end of each iteration, and looks for a period: a run of 1
//! to 8 iterations that does the same work as the run before it. It assumes that each known value then changes by a
//! fixed step in every period, and so does the difference between the two sides of each comparison. The first
//! comparison that would change its result limits how far it can skip.
//!
//! ```text
//! do { tile[i + lane] = x; i++; } while (i < 1000);      a loop whose period is one iteration
//!
//! snapshots   i = 50, 51, 52      the step of i is 1
//! comparison  i - 1000 = -948     it keeps its sign for 947 more periods
//! skip        i = 52 + 946        one of the 947 is left for the check
//! check       i = 999             the same work, and i - 1000 = -1 as predicted: count it 947 times
//! ```
//!
//! The last iteration then runs as usual.
//!
//! A *slot* is a register, a predicate or a spilled word, and its *step* is what it gains in one period. The
//! interpreter's `steps`, as in `step_limit`, are something else: the instructions that it has run. The *journal* is
//! the list of what the warp has done so far, which `exploration` writes.
//!
//! # Invariants
//!
//! - A skip is always checked by running one more period. It stands only if that period does the same work, and its
//!   comparisons and known values are the predicted ones. Otherwise the warp and the journal are put back.
//! - A value that does not change by a fixed step becomes unknown in a skip, so that no stale number is trusted.
//! - The journal entries of the checked period are multiplied to stand for the skipped ones. Inner loops may be skipped
//!   within that period, and their factors multiply.

use std::collections::{BTreeMap, BTreeSet};

use super::environment::Environment;
use super::execution::{Interpreter, WIND_DOWN_PASSES, WarpProgress};
use super::exploration::{
    JournalEntry, PathExplorer, WeightSource, are_same_shapes, comparisons, is_same_work, periods_until_change,
};
use super::program::ProgramPosition;
use super::registers::StateSlot;
use super::value::PerLane;

/// The most iterations in a period. A software pipeline repeats after as many iterations as it has stages.
const LONGEST_PERIOD: usize = 8;
/// The number of iterations that are watched for a period before the skipper pauses.
const WATCHED_ITERATIONS: usize = 32;
/// The instructions that a loop runs before it is watched, since snapshots would only slow a short loop down.
const WARM_UP_STEPS: usize = 256;
/// The fewest periods that are skipped. A shorter skip does not pay for its check.
const MIN_SKIPPED_PERIODS: i64 = 2;
/// How often one skip is tried. Its check can show more values to be irregular, and it is then tried again with those
/// made unknown.
const SKIP_ATTEMPTS: usize = 3;

/// The values that are known at some moment, as `Registers::snapshot` gives them.
type KnownValues = BTreeMap<StateSlot, PerLane>;

/// What each lane of a slot gains in one period, or `None` if the slot changes irregularly.
type SlotSteps = BTreeMap<StateSlot, Option<PerLane>>;

/// A snapshot at the end of an iteration.
struct IterationEnd {
    /// The number of entries in the journal so far.
    journal_length: usize,
    /// The interpreter's count of instructions so far.
    steps: usize,
    values: KnownValues,
}

/// The snapshots before, between and after two consecutive periods that did the same work.
#[derive(Clone, Copy)]
struct TwoPeriods<'a> {
    /// The number of iterations in each period.
    iterations: usize,
    start: &'a IterationEnd,
    middle: &'a IterationEnd,
    end: &'a IterationEnd,
}

impl TwoPeriods<'_> {
    /// The journal entries of the first of the two periods.
    fn earlier(self, journal: &[JournalEntry]) -> &[JournalEntry] {
        &journal[self.start.journal_length..self.middle.journal_length]
    }

    /// The journal entries of the second of the two periods.
    fn later(self, journal: &[JournalEntry]) -> &[JournalEntry] {
        &journal[self.middle.journal_length..self.end.journal_length]
    }

    /// The step of each slot that is known at the end. It is regular only if it was the same in both periods.
    fn slot_steps(self) -> SlotSteps {
        let mut steps = SlotSteps::new();
        for &slot in self.end.values.keys() {
            let earlier = difference(&self.start.values, &self.middle.values, slot);
            let later = difference(&self.middle.values, &self.end.values, slot);
            steps.insert(slot, if earlier == later { later } else { None });
        }
        steps
    }
}

/// A loop that the warp is in.
struct WatchedLoop {
    /// The position of its first instruction.
    head: ProgramPosition,
    /// The position of the branch that closes it.
    end: ProgramPosition,
    /// The interpreter's count of instructions when the loop was entered, estimated from the length of its body.
    entry_steps: usize,
    /// The count of instructions from which snapshots are taken.
    wake_steps: usize,
    /// The ends of the latest consecutive iterations.
    snapshots: Vec<IterationEnd>,
    /// The lengths of period, in iterations, for which a skip has failed its check since the last pause.
    failed_periods: BTreeSet<usize>,
}

impl WatchedLoop {
    /// A loop that has just finished its first iteration, when the interpreter has run `steps` instructions.
    fn new(head: ProgramPosition, end: ProgramPosition, steps: usize) -> Self {
        let entry_steps = steps.saturating_sub(end - head);
        let wake_steps = entry_steps + WARM_UP_STEPS;
        Self { head, end, entry_steps, wake_steps, snapshots: Vec::new(), failed_periods: BTreeSet::new() }
    }
}

/// Where the check of a skip ends.
#[derive(Clone, Copy)]
struct SkipGoal {
    /// The first instruction of the loop that was skipped.
    head: ProgramPosition,
    /// The iterations of that loop that are still to run.
    iterations: usize,
    /// The count of instructions at which the check is given up.
    step_limit: usize,
}

/// Drives the interpreter through one warp.
pub struct LoopSkipper<'a, 'b> {
    pub interpreter: &'b mut Interpreter<'a, PathExplorer<'a>>,
    pub environment: &'b Environment<'b>,
    /// The interpreter's count of instructions at which the warp is out of steps, and leaves every loop.
    pub step_limit: usize,
}

impl LoopSkipper<'_, '_> {
    /// Runs the environment's warp from start to end. Returns false if it ran out of steps and was cut short.
    pub fn run_warp(&mut self, weight_source: WeightSource, program_length: usize) -> bool {
        self.interpreter.warp.start(self.environment);
        self.interpreter.mode.start_warp(self.environment.warp, weight_source);
        if self.run(None) {
            return true;
        }
        self.interpreter.mode.leave_all_loops();
        let hard_limit = self.steps() + WIND_DOWN_PASSES * program_length;
        while self.steps() < hard_limit && self.interpreter.advance(self.environment) != WarpProgress::Ended {}
        false
    }

    fn steps(&self) -> usize {
        self.interpreter.trace.steps
    }

    fn journal(&self) -> &[JournalEntry] {
        &self.interpreter.mode.journal
    }

    /// Runs until the goal, or without one until the warp ends. Returns whether it got there.
    fn run(&mut self, mut goal: Option<SkipGoal>) -> bool {
        let step_limit = match goal {
            Some(goal) => goal.step_limit.min(self.step_limit),
            None => self.step_limit,
        };
        let mut loops: Vec<WatchedLoop> = Vec::new();
        while self.steps() < step_limit {
            let (head, end) = match self.interpreter.advance(self.environment) {
                WarpProgress::Moved => continue,
                WarpProgress::Ended => return goal.is_none(),
                WarpProgress::Looped { head, end } => (head, end),
            };
            // The loops nested in this one have ended, and start afresh in its next iteration.
            loops.retain(|other| other.head <= head || other.end > end);
            if let Some(goal) = &mut goal
                && goal.head == head
            {
                goal.iterations -= 1;
                if goal.iterations == 0 {
                    return true;
                }
            } else if let Some(watched) = loops.iter_mut().find(|watched| watched.head == head) {
                self.end_iteration(watched);
            } else {
                let mut watched = WatchedLoop::new(head, end, self.steps());
                self.end_iteration(&mut watched);
                loops.push(watched);
            }
        }
        false
    }

    /// Takes a snapshot at the end of an iteration, and skips ahead by the shortest period that allows it.
    fn end_iteration(&mut self, watched: &mut WatchedLoop) {
        if self.steps() < watched.wake_steps {
            return;
        }
        watched.snapshots.push(IterationEnd {
            journal_length: self.journal().len(),
            steps: self.steps(),
            values: self.interpreter.warp.registers.snapshot(),
        });
        let last = watched.snapshots.len() - 1;
        for period in 1..=LONGEST_PERIOD.min(last / 2) {
            if watched.failed_periods.contains(&period) || !self.is_period(&watched.snapshots, period) {
                continue;
            }
            let periods = TwoPeriods {
                iterations: period,
                start: &watched.snapshots[last - 2 * period],
                middle: &watched.snapshots[last - period],
                end: &watched.snapshots[last],
            };
            let Some(skipped) = self.skippable_periods(periods) else { continue };
            if self.try_skip(watched.head, periods, skipped) {
                watched.snapshots.clear();
                return;
            }
            watched.failed_periods.insert(period);
        }
        if last == WATCHED_ITERATIONS {
            // The pause lasts as long as the loop has run so far, so a loop without a period costs few snapshots.
            watched.snapshots.clear();
            watched.failed_periods.clear();
            watched.wake_steps = self.steps() + (self.steps() - watched.entry_steps);
        }
    }

    /// Whether the last `period` iterations did the same work as the `period` before them.
    ///
    /// If the distances between the lanes' addresses changed, equal wavefronts may be chance. The work must then have
    /// repeated throughout all the watched iterations.
    fn is_period(&self, snapshots: &[IterationEnd], period: usize) -> bool {
        let watched = snapshots.len() - 1;
        let entries = |iteration: usize| {
            &self.journal()[snapshots[iteration].journal_length..snapshots[iteration + 1].journal_length]
        };
        let repeats_from = |first: usize, is_same: fn(&[JournalEntry], &[JournalEntry]) -> bool| {
            (first..watched).all(|later| is_same(entries(later - period), entries(later)))
        };
        let last_period = watched - period;
        if !repeats_from(last_period, is_same_work) {
            return false;
        }
        repeats_from(last_period, are_same_shapes)
            || (watched == WATCHED_ITERATIONS && repeats_from(period, is_same_work))
    }

    /// How many periods can be skipped, leaving one for the check before a comparison changes its result. It is `None`
    /// if that is too few, or if no known comparison would ever end the loop.
    fn skippable_periods(&self, periods: TwoPeriods<'_>) -> Option<i64> {
        let unchanged = periods_until_change(periods.earlier(self.journal()), periods.later(self.journal()))?;
        if unchanged > MIN_SKIPPED_PERIODS { Some(unchanged - 1) } else { None }
    }

    /// Skips `skipped` periods of the loop at `head`, and runs one more as a check. Returns whether the skip stands. If
    /// not, the warp and the journal are as they were before.
    fn try_skip(&mut self, head: ProgramPosition, periods: TwoPeriods<'_>, skipped: i64) -> bool {
        let saved_warp = self.interpreter.warp.clone();
        let saved_path = self.interpreter.mode.path.clone();
        let check_start = periods.end.journal_length;
        let steps_per_period = periods.end.steps - periods.middle.steps;
        let mut slot_steps = periods.slot_steps();

        for _ in 0..SKIP_ATTEMPTS {
            for (&slot, step) in &slot_steps {
                self.interpreter.warp.registers.skip_ahead(slot, step.map(|step| scaled(step, skipped)));
            }
            let step_limit = self.steps() + 2 * steps_per_period;
            let goal = SkipGoal { head, iterations: periods.iterations, step_limit };
            let is_as_predicted = self.run(Some(goal)) && self.is_check_as_predicted(periods, skipped + 1);
            let has_irregular = self.mark_irregular_slots(&mut slot_steps, &periods.end.values, skipped + 1);
            if is_as_predicted && !has_irregular {
                for entry in &mut self.interpreter.mode.journal[check_start..] {
                    entry.times *= (skipped + 1) as f64;
                }
                return true;
            }
            self.interpreter.warp = saved_warp.clone();
            self.interpreter.mode.path = saved_path.clone();
            self.interpreter.mode.journal.truncate(check_start);
            if !is_as_predicted {
                break;
            }
        }
        false
    }

    /// Whether the period that was just run did the work of the watched ones, with the comparisons that they predict
    /// for `periods_ahead` periods later.
    fn is_check_as_predicted(&self, periods: TwoPeriods<'_>, periods_ahead: i64) -> bool {
        let journal = self.journal();
        let (earlier, later) = (periods.earlier(journal), periods.later(journal));
        let check = &journal[periods.end.journal_length..];
        let predicted = comparisons(earlier)
            .zip(comparisons(later))
            .map(|(earlier, later)| later.extrapolated(earlier, periods_ahead));
        is_same_work(later, check) && predicted.eq(comparisons(check))
    }

    /// Marks as irregular each slot that has not moved by `periods_ahead` of its steps since `before`. Returns whether
    /// there was any.
    fn mark_irregular_slots(&self, slot_steps: &mut SlotSteps, before: &KnownValues, periods_ahead: i64) -> bool {
        let after = self.interpreter.warp.registers.snapshot();
        let mut has_irregular = false;
        for (&slot, step) in slot_steps {
            if step.is_some_and(|step| difference(before, &after, slot) != Some(scaled(step, periods_ahead))) {
                *step = None;
                has_irregular = true;
            }
        }
        has_irregular
    }
}

/// What each lane of a slot gained between two snapshots, or `None` if either does not know it.
fn difference(from: &KnownValues, to: &KnownValues, slot: StateSlot) -> Option<PerLane> {
    let (from, to) = (from.get(&slot)?, to.get(&slot)?);
    Some(std::array::from_fn(|lane| to[lane].wrapping_sub(from[lane])))
}

/// What each lane gains in so many periods, wrapping as a register does.
fn scaled(step: PerLane, periods: i64) -> PerLane {
    step.map(|lane| lane.wrapping_mul(periods as u32))
}
