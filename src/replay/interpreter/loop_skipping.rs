//! Runs a warp to its end, skipping the rounds of a long loop that repeat the last few.
//!
//! Two periods of rounds must do the same work. Each known value then moves by a step in a period, and so does each
//! comparison; the first that would change its result limits the skip. One more period is run after the skip, and
//! all is taken back unless it does that work again and ends where the steps say.

use std::collections::{BTreeMap, BTreeSet};

use super::environment::Environment;
use super::execution::{Interpreter, WarpProgress};
use super::exploration::{JournalEntry, WeightSource, are_same_shapes, comparisons, is_same_work, periods_alike};
use super::program::ProgramPosition;
use super::registers::Slot;
use super::value::PerLane;

/// Pipelines have up to this many stages.
const LONGEST_PERIOD: usize = 8;
/// Rounds that are watched before a pause.
const MOST_MARKS: usize = 32;
/// A loop runs this many steps before it is watched.
const WARM_UP_STEPS: usize = 256;
/// A shorter skip does not pay for its check.
const LEAST_SKIP: i64 = 2;
/// A check can show more values to be irregular, and is then made again without them.
const ATTEMPTS: usize = 3;

/// The end of a round.
struct IterationEnd {
    journal_length: usize,
    steps: usize,
    values: BTreeMap<Slot, PerLane>,
}

struct WatchedLoop {
    head: ProgramPosition,
    end: ProgramPosition,
    entered_at: usize,
    /// The count of steps at which rounds are marked again.
    wakes_at: usize,
    marks: Vec<IterationEnd>,
    failed_periods: BTreeSet<usize>,
}

pub struct LoopSkipper<'a, 'b> {
    pub interpreter: &'b mut Interpreter<'a>,
    pub environment: &'b Environment<'b>,
    /// The count of steps at which loops are cut short.
    pub hurry_at: usize,
}

/// Where a check of a skip ends.
#[derive(Clone, Copy)]
struct SkipGoal {
    head: ProgramPosition,
    iterations: usize,
    steps: usize,
}

impl LoopSkipper<'_, '_> {
    /// False if it ran out of steps.
    pub fn run_warp(&mut self, stretch: WeightSource, program_length: usize) -> bool {
        self.interpreter.warp.start(self.environment);
        self.interpreter.explorer().start_warp(self.environment.warp, stretch);
        if self.run(None) {
            return true;
        }
        self.interpreter.explorer().hurries = true;
        let stop_at = self.steps() + 3 * program_length;
        while self.steps() < stop_at && self.interpreter.advance(self.environment) != WarpProgress::Ended {}
        false
    }

    fn steps(&self) -> usize {
        self.interpreter.trace.steps
    }

    /// Whether it reached the goal, or without one the warp's end.
    fn run(&mut self, mut goal: Option<SkipGoal>) -> bool {
        let mut watches: Vec<WatchedLoop> = Vec::new();
        while self.steps() < goal.map_or(self.hurry_at, |goal| goal.steps.min(self.hurry_at)) {
            let (head, end) = match self.interpreter.advance(self.environment) {
                WarpProgress::Moved => continue,
                WarpProgress::Ended => return goal.is_none(),
                WarpProgress::Looped { head, end } => (head, end),
            };
            watches.retain(|inner| inner.head <= head || inner.end > end);
            if let Some(goal) = goal.as_mut().filter(|goal| goal.head == head) {
                goal.iterations -= 1;
                if goal.iterations == 0 {
                    return true;
                }
            } else if let Some(watch) = watches.iter_mut().find(|watch| watch.head == head) {
                self.watch(watch);
            } else {
                let entered_at = self.steps().saturating_sub(end - head);
                let wakes_at = entered_at + WARM_UP_STEPS;
                let mut watch =
                    WatchedLoop { head, end, entered_at, wakes_at, marks: Vec::new(), failed_periods: BTreeSet::new() };
                self.watch(&mut watch);
                watches.push(watch);
            }
        }
        false
    }

    fn watch(&mut self, watch: &mut WatchedLoop) {
        if self.steps() < watch.wakes_at {
            return;
        }
        let journal_length = self.interpreter.explorer().journal.len();
        watch.marks.push(IterationEnd {
            journal_length,
            steps: self.steps(),
            values: self.interpreter.warp.registers.known(),
        });
        let last = watch.marks.len() - 1;
        for period in 1..=LONGEST_PERIOD.min(last / 2) {
            let marks = [2, 1, 0].map(|back| &watch.marks[last - back * period]);
            if watch.failed_periods.contains(&period) || !self.is_period(&watch.marks, period) {
                continue;
            }
            let Some(skipped) = self.safe_skip(marks) else { continue };
            if self.skip(watch.head, period, marks, skipped) {
                return watch.marks.clear();
            }
            watch.failed_periods.insert(period);
        }
        if last == MOST_MARKS {
            watch.marks.clear();
            watch.failed_periods.clear();
            watch.wakes_at = self.steps() + (self.steps() - watch.entered_at);
        }
    }

    /// Where the lanes' distances change from round to round, equal wavefronts may be chance, and must have lasted.
    fn is_period(&mut self, marks: &[IterationEnd], period: usize) -> bool {
        let journal = &self.interpreter.explorer().journal;
        let round = |round: usize| &journal[marks[round].journal_length..marks[round + 1].journal_length];
        let iterations = marks.len() - 1;
        let repeat = |first: usize, is_same: fn(&[JournalEntry], &[JournalEntry]) -> bool| {
            (first..iterations).all(|later| is_same(round(later - period), round(later)))
        };
        repeat(iterations - period, is_same_work)
            && (repeat(iterations - period, are_same_shapes)
                || iterations == MOST_MARKS && repeat(period, is_same_work))
    }

    fn periods(&mut self, [first, second, third]: [&IterationEnd; 3]) -> [&[JournalEntry]; 2] {
        let journal = &self.interpreter.explorer().journal;
        [&journal[first.journal_length..second.journal_length], &journal[second.journal_length..third.journal_length]]
    }

    /// How many periods can be skipped and still leave one for the check.
    fn safe_skip(&mut self, marks: [&IterationEnd; 3]) -> Option<i64> {
        let [earlier, later] = self.periods(marks);

        let alike =
            comparisons(earlier).zip(comparisons(later)).filter_map(|(was, is)| periods_alike(was, is)).min()?;
        (alike > LEAST_SKIP).then_some(alike - 1)
    }

    fn skip(&mut self, head: ProgramPosition, period: usize, marks: [&IterationEnd; 3], skipped: i64) -> bool {
        let [first, second, third] = marks;
        let (warp, path) = (self.interpreter.warp.clone(), self.interpreter.explorer().path.clone());
        let mut steps: BTreeMap<Slot, Option<PerLane>> = BTreeMap::new();
        for &slot in third.values.keys() {
            let step = difference(second, third, slot);
            steps.insert(slot, step.filter(|_| step == difference(first, second, slot)));
        }
        let times = |step: PerLane, factor: i64| step.map(|lane| lane.wrapping_mul(factor as u32));

        for _ in 0..ATTEMPTS {
            for (&slot, step) in &steps {
                self.interpreter.warp.registers.skip_ahead(slot, step.map(|step| times(step, skipped)));
            }
            let goal = SkipGoal { head, iterations: period, steps: self.steps() + 2 * (third.steps - second.steps) };
            let repeats = self.run(Some(goal)) && self.repeats(marks, skipped + 1);
            let after = IterationEnd { journal_length: 0, steps: 0, values: self.interpreter.warp.registers.known() };
            let mut has_strays = false;
            for (&slot, step) in &mut steps {
                let is_stray = |step: &mut PerLane| difference(third, &after, slot) != Some(times(*step, skipped + 1));
                has_strays |= step.take_if(is_stray).is_some();
            }
            if repeats && !has_strays {
                for entry in &mut self.interpreter.explorer().journal[third.journal_length..] {
                    entry.times *= (skipped + 1) as f64;
                }
                return true;
            }
            self.interpreter.warp = warp.clone();
            self.interpreter.explorer().path = path.clone();
            self.interpreter.explorer().journal.truncate(third.journal_length);
            if !repeats {
                break;
            }
        }
        false
    }

    /// Whether the period that was just run is as the marked ones foretell for so many periods on.
    fn repeats(&mut self, [first, second, third]: [&IterationEnd; 3], periods: i64) -> bool {
        let journal = &self.interpreter.explorer().journal;
        let earlier = &journal[first.journal_length..second.journal_length];
        let (later, check) = journal[second.journal_length..].split_at(third.journal_length - second.journal_length);

        let foretold = comparisons(earlier).zip(comparisons(later)).map(|(was, is)| {
            [0, 1].map(|extreme| is[extreme].saturating_add((is[extreme] - was[extreme]).saturating_mul(periods)))
        });
        is_same_work(later, check) && foretold.eq(comparisons(check))
    }
}

fn difference(from: &IterationEnd, to: &IterationEnd, slot: Slot) -> Option<PerLane> {
    let (from, to) = (from.values.get(&slot)?, to.values.get(&slot)?);
    Some(std::array::from_fn(|lane| to[lane].wrapping_sub(from[lane])))
}
