//! Runs the warps of one SM against each other. Each unit serves its requests in the order in which they come.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use strum::EnumCount;

use super::constants::FittedConstants;
use super::step::{MemoryRequest, StepOpening, WarpStep};
use super::warp_path::StepVisit;
use crate::sass::{Pipe, SCOREBOARDS, Scoreboard};

/// Each has a scheduler and pipes of its own.
pub const QUARTERS: usize = 4;
/// A wait for older groups of cp.async than these is no wait.
const KEPT_GROUPS: usize = 8;
/// A store holds its warp back once memory is so many cycles behind.
const STORE_BACKLOG: f64 = 2000.0;

/// How an SM is filled.
#[derive(Clone, Copy, Debug)]
pub struct SmFilling {
    pub warps_per_block: usize,
    /// Blocks at once.
    pub places: usize,
    /// The run ends with the last of the first so many blocks.
    pub timed_blocks: usize,
    /// Later ones keep them company.
    pub all_blocks: usize,
}

/// What each timed block adds to the time of its place, in the order of their starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockStay {
    pub place: usize,
    /// With the rounds that the route leaves out.
    pub cycles: f64,
}

/// A unit, as the time at which it has served all that was asked of it.
#[derive(Clone, Copy, Debug, Default)]
struct UnitQueue {
    free_at: f64,
}

impl UnitQueue {
    /// Gives the time at which the request is done.
    fn serve(&mut self, arrival: f64, cycles: f64) -> f64 {
        self.free_at = self.free_at.max(arrival) + cycles;
        self.free_at
    }
}

#[derive(Clone, Copy, Default)]
struct Quarter {
    issue: UnitQueue,
    pipes: [UnitQueue; Pipe::COUNT],
    path: UnitQueue,
}

#[derive(Clone, Copy, Default)]
struct SimulatedWarp {
    /// Its position on the route.
    next: usize,
    now: f64,
    /// Since its block began, with the rounds that the route leaves out.
    age: f64,
    scoreboards: [f64; SCOREBOARDS],
    /// When L1 has served its last request.
    served_at: f64,
    copied_at: f64,
    /// When each group of copies has arrived, the newest first.
    groups: [f64; KEPT_GROUPS],
    is_at_barrier: bool,
}

impl SimulatedWarp {
    fn wait_until(&mut self, time: f64, weight: f64) {
        if time > self.now {
            self.age += (time - self.now) * weight;
            self.now = time;
        }
    }

    fn hold(&mut self, board: Option<Scoreboard>, until: f64) {
        if let Some(board) = board {
            self.scoreboards[board.index()] = self.scoreboards[board.index()].max(until);
        }
    }
}

#[derive(Clone, Copy, Default)]
struct SimulatedBlock {
    number: usize,
    /// Warps that neither wait at a barrier nor have ended.
    running: usize,
    /// From the end of the one before it to its start.
    delay: f64,
}

struct SimulatedSm<'a> {
    steps: &'a [WarpStep],
    route: &'a [StepVisit],
    filling: SmFilling,
    fitted: &'a FittedConstants,
    quarters: [Quarter; QUARTERS],
    l1: UnitQueue,
    l2: UnitQueue,
    dram: UnitQueue,
    launcher: UnitQueue,
    warps: Vec<SimulatedWarp>,
    /// One for each place.
    blocks: Vec<SimulatedBlock>,
    started: usize,
    /// Times as their bits, which order as they do, with the warp that is then ready.
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    stays: Vec<BlockStay>,
    unfinished: usize,
    noise: u32,
}

pub fn run(steps: &[WarpStep], route: &[StepVisit], filling: SmFilling, fitted: &FittedConstants) -> Vec<BlockStay> {
    let mut sm = SimulatedSm {
        steps,
        route,
        filling,
        fitted,
        quarters: Default::default(),
        l1: UnitQueue::default(),
        l2: UnitQueue::default(),
        dram: UnitQueue::default(),
        launcher: UnitQueue::default(),
        warps: vec![SimulatedWarp::default(); filling.places * filling.warps_per_block],
        blocks: vec![SimulatedBlock::default(); filling.places],
        started: 0,
        ready: BinaryHeap::new(),
        stays: vec![BlockStay::default(); filling.timed_blocks],
        unfinished: filling.timed_blocks,
        noise: 1,
    };
    for place in 0..filling.places {
        sm.start_block(place, 0.0);
    }
    while sm.unfinished > 0
        && let Some(Reverse((_, warp))) = sm.ready.pop()
    {
        sm.step(warp);
    }
    sm.stays
}

impl SimulatedSm<'_> {
    fn warps_of(&self, place: usize) -> std::ops::Range<usize> {
        place * self.filling.warps_per_block..(place + 1) * self.filling.warps_per_block
    }

    fn start_block(&mut self, place: usize, free_at: f64) {
        let now = self.launcher.serve(free_at, self.fitted.block_interval) + self.fitted.block_latency;
        self.blocks[place] =
            SimulatedBlock { number: self.started, running: self.filling.warps_per_block, delay: now - free_at };
        self.started += 1;
        for warp in self.warps_of(place) {
            self.warps[warp] = SimulatedWarp { now, ..SimulatedWarp::default() };
            self.line_up(warp);
        }
    }

    /// Moves a warp to its next visit, and past the waits before that.
    fn line_up(&mut self, id: usize) {
        let (place, rank) = (id / self.filling.warps_per_block, id % self.filling.warps_per_block);
        let of_block = (self.blocks[place].number as f64 * std::f64::consts::SQRT_2).fract();
        let takes_part = |visit: &StepVisit| {
            visit.share >= 1.0
                || rank as f64 + (visit.lot + of_block).fract() < visit.share * self.filling.warps_per_block as f64
        };
        let warp = &mut self.warps[id];
        while self.route.get(warp.next).is_some_and(|visit| !takes_part(visit)) {
            warp.next += 1;
        }
        match self.route.get(warp.next) {
            Some(visit) => {
                for board in self.steps[visit.step].waits_for.iter() {
                    warp.wait_until(warp.scoreboards[board.index()], visit.weight);
                }
            }
            None => warp.wait_until(warp.served_at, 1.0),
        }
        self.ready.push(Reverse((warp.now.to_bits(), id)));
    }

    fn step(&mut self, id: usize) {
        let Some(&StepVisit { step, weight, .. }) = self.route.get(self.warps[id].next) else { return self.stop(id) };
        let (step, start) = (&self.steps[step], self.warps[id].now);
        let quarter = &mut self.quarters[id % QUARTERS];
        let mut end = (start + step.cycles).max(quarter.issue.serve(start, step.issue_cycles));
        for (pipe, &cycles) in quarter.pipes.iter_mut().zip(&step.pipe_cycles) {
            if cycles > 0.0 {
                end = end.max(pipe.serve(start, cycles));
            }
        }
        let warp = &mut self.warps[id];
        for (board, &after) in warp.scoreboards.iter_mut().zip(&step.frees) {
            if after > 0.0 {
                *board = board.max(end - step.cycles + after);
            }
        }
        match step.opening {
            StepOpening::Arithmetic => {}
            StepOpening::Request(request) => end = end.max(self.request(id, &request) + step.cycles),
            StepOpening::Barrier => {
                end = end.max(warp.served_at) + self.fitted.barrier_latency;
                warp.is_at_barrier = true;
            }
            StepOpening::Commit(board) => {
                warp.groups.rotate_right(1);
                warp.groups[0] = warp.copied_at;
                warp.hold(board, warp.copied_at);
            }
            StepOpening::AwaitGroups(left) => end = end.max(warp.groups.get(usize::from(left)).copied().unwrap_or(0.0)),
        }
        let warp = &mut self.warps[id];
        warp.wait_until(end, weight);
        warp.next += 1;
        if warp.is_at_barrier { self.stop(id) } else { self.line_up(id) }
    }

    /// Gives the time from which the warp may go on.
    fn request(&mut self, id: usize, request: &MemoryRequest) -> f64 {
        let (timing, now) = (request.timing, self.warps[id].now);
        let carried = self.quarters[id % QUARTERS].path.serve(now, request.path_cycles);
        let served = self.l1.serve(now, timing.l1).max(carried);
        let mut done = served + request.latency;
        let mut goes_on = served - timing.l1 - self.fitted.queue_cycles;
        if timing.l2 > 0.0 {
            let early = served - self.fitted.burst_cycles;
            let passed = self.l2.serve(early, timing.l2).max(self.dram.serve(early, timing.dram));
            done = done.max(passed) + timing.latency * self.jitter();
            goes_on = goes_on.max(passed - STORE_BACKLOG);
        }
        let warp = &mut self.warps[id];
        warp.served_at = served;
        warp.hold(request.until_read, served - timing.l1);
        if request.is_copy {
            warp.copied_at = warp.copied_at.max(done);
        } else {
            warp.hold(request.until_written, done);
        }
        goes_on
    }

    /// Around 1. Without it, blocks would stay in step for ever.
    fn jitter(&mut self) -> f64 {
        self.noise = self.noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        1.0 + self.fitted.scatter * (2.0 * f64::from(self.noise) / f64::from(u32::MAX) - 1.0)
    }

    /// A warp has come to a barrier or to its end. The last of its block releases the others, or ends the block.
    fn stop(&mut self, id: usize) {
        let place = id / self.filling.warps_per_block;
        self.blocks[place].running -= 1;
        if self.blocks[place].running > 0 {
            return;
        }
        let members = self.warps_of(place);
        let latest =
            |figure: fn(&SimulatedWarp) -> f64| self.warps[members.clone()].iter().map(figure).fold(0.0, f64::max);
        let (now, age) = (latest(|warp| warp.now), latest(|warp| warp.age));
        for id in members {
            let warp = &mut self.warps[id];
            if warp.is_at_barrier {
                (warp.now, warp.age, warp.is_at_barrier) = (now, age, false);
                self.blocks[place].running += 1;
                self.line_up(id);
            }
        }
        let block = self.blocks[place];
        if block.running > 0 {
            return;
        }
        if let Some(stay) = self.stays.get_mut(block.number) {
            *stay = BlockStay { place, cycles: block.delay + age };
            self.unfinished -= 1;
        }
        if self.started < self.filling.all_blocks {
            self.start_block(place, now);
        }
    }
}
