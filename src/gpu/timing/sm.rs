//! Simulates one SM: runs its warps against each other, and returns how long each block takes.
//!
//! This is a discrete-event simulation. The warp that is ready earliest takes its next step, and each unit serves
//! requests in the order in which they come. `launch_time` calls [`run`] and extrapolates from the result.
//!
//! A *slot* is the SM's room for one resident block. Every warp follows the *path* that `warp_path` lays out: a list of
//! *visits*, each of which is one execution of a step. A visit's weight is how many real executions it stands for.
//!
//! Loops on the path are cut short, so each warp keeps two clocks. `now` is simulated time, which orders events. `age`
//! is the time that the warp would really have taken: each wait is multiplied by its visit's weight.
//!
//! ```text
//! A visit of weight 100 starts at now = 50 and waits for L1 until 80.
//! The warp's `now` becomes 80, and its `age` grows by 30 × 100 = 3,000 cycles.
//! ```

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use strum::EnumCount;

use super::step::{MemoryRequest, StepOpening, WarpStep};
use super::warp_path::StepVisit;
use crate::gpu::specs::FittedConstants;
use crate::sass::{Pipe, SCOREBOARDS, Scoreboard};

/// An SM has this many quarters, each with a scheduler and pipes of its own.
pub const QUARTERS: usize = 4;
/// A warp remembers this many of its newest cp.async groups. Older ones are taken to have arrived.
const KEPT_GROUPS: usize = 8;
/// A global access holds its warp back once memory is this many cycles behind, even if nothing waits for its result.
const MAX_BACKLOG_CYCLES: f64 = 2000.0;

/// The blocks that the simulated SM runs.
#[derive(Clone, Copy, Debug)]
pub struct SmFilling {
    pub warps_per_block: usize,
    /// The number of blocks that are resident at once. When a block ends, the next one takes its slot.
    pub slots: usize,
    /// The run ends once the first this many blocks have ended.
    pub timed_blocks: usize,
    /// The number of blocks that the SM gets. Those after the timed ones start only to compete with them.
    pub all_blocks: usize,
}

/// The time for which one block occupied its slot.
#[derive(Clone, Copy, Debug, Default)]
pub struct BlockTime {
    pub slot: usize,
    /// The block's cycles, including the delay before its start and the iterations that the path leaves out.
    pub cycles: f64,
}

/// A unit that serves one request at a time.
#[derive(Clone, Copy, Debug, Default)]
struct UnitQueue {
    /// The time at which the unit has served all requests so far.
    free_at: f64,
}

impl UnitQueue {
    /// Queues a request that takes `cycles`, and returns the time at which it is done.
    fn serve(&mut self, arrival: f64, cycles: f64) -> f64 {
        self.free_at = self.free_at.max(arrival) + cycles;
        self.free_at
    }
}

/// The units that belong to one quarter of the SM.
#[derive(Clone, Copy, Default)]
struct Quarter {
    scheduler: UnitQueue,
    pipes: [UnitQueue; Pipe::COUNT],
    /// The connection over which this quarter's requests and results pass to and from L1. It is unrelated to the warps'
    /// path.
    path_to_l1: UnitQueue,
}

/// The state of one resident warp. All times are in cycles.
#[derive(Clone, Copy, Default)]
struct SimulatedWarp {
    /// The warp's index within its block.
    in_block: usize,
    /// A number between 0 and 1 that makes the warp's block round shares of warps differently from other blocks.
    block_dither: f64,
    /// The index of the warp's next visit on the path.
    next_visit: usize,
    /// The simulated time at which the warp can take its next step.
    now: f64,
    /// The time since its block began, including the iterations that the path leaves out.
    age: f64,
    /// The time at which each scoreboard is released.
    scoreboards: [f64; SCOREBOARDS],
    /// The time at which L1 has served the warp's latest request.
    served_at: f64,
    /// The time at which all of the warp's cp.async so far have arrived.
    copied_at: f64,
    /// The time at which each committed group of cp.async has arrived, the newest first.
    copy_groups: [f64; KEPT_GROUPS],
    is_at_barrier: bool,
}

impl SimulatedWarp {
    /// Advances both clocks. The wait counts `weight` times towards the warp's age.
    fn wait_until(&mut self, time: f64, weight: f64) {
        if time > self.now {
            self.age += (time - self.now) * weight;
            self.now = time;
        }
    }

    /// Keeps a scoreboard, if the instruction has one, from being released before `until`.
    fn hold(&mut self, scoreboard: Option<Scoreboard>, until: f64) {
        if let Some(scoreboard) = scoreboard {
            self.scoreboards[scoreboard.index()] = self.scoreboards[scoreboard.index()].max(until);
        }
    }
}

/// The time at which a warp is ready, and its id. They are packed into one integer, since the simulation spends much of
/// its time comparing these. The bits of a float that is not negative sort as the float does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ReadyWarp(u128);

impl ReadyWarp {
    fn new(time: f64, id: usize) -> Self {
        Self(u128::from(time.to_bits()) << u64::BITS | id as u128)
    }

    fn id(self) -> usize {
        self.0 as u64 as usize
    }
}

/// The state of the block in one slot.
#[derive(Clone, Copy, Default)]
struct SimulatedBlock {
    /// How many blocks started on the SM before this one.
    number: usize,
    /// The number of its warps that neither wait at a barrier nor have ended.
    running_warps: usize,
    /// The cycles from its slot becoming free to its start.
    start_delay: f64,
}

/// The state of the whole simulation.
struct SimulatedSm<'a> {
    steps: &'a [WarpStep],
    path: &'a [StepVisit],
    filling: SmFilling,
    fitted: &'a FittedConstants,
    quarters: [Quarter; QUARTERS],
    /// The load/store units, which issue the requests of all quarters to L1.
    load_store: UnitQueue,
    l1: UnitQueue,
    /// This SM's share of L2.
    l2: UnitQueue,
    /// This SM's share of DRAM.
    dram: UnitQueue,
    /// The unit that starts blocks.
    launcher: UnitQueue,
    /// The warps of all slots, slot by slot. A warp's id is its index here.
    warps: Vec<SimulatedWarp>,
    /// The block in each slot.
    blocks: Vec<SimulatedBlock>,
    started_blocks: usize,
    /// The running warps, earliest first.
    ready: BinaryHeap<Reverse<ReadyWarp>>,
    /// The result for each timed block, by its number.
    block_times: Vec<BlockTime>,
    /// The number of timed blocks that have not ended.
    unfinished_blocks: usize,
    /// The state of the generator that varies the latency of loads.
    random_state: u32,
}

/// Runs blocks whose warps follow `path`, and returns the time of each timed block in the order of their starts.
pub fn run(steps: &[WarpStep], path: &[StepVisit], filling: SmFilling, fitted: &FittedConstants) -> Vec<BlockTime> {
    let mut sm = SimulatedSm {
        steps,
        path,
        filling,
        fitted,
        quarters: Default::default(),
        load_store: UnitQueue::default(),
        l1: UnitQueue::default(),
        l2: UnitQueue::default(),
        dram: UnitQueue::default(),
        launcher: UnitQueue::default(),
        warps: vec![SimulatedWarp::default(); filling.slots * filling.warps_per_block],
        blocks: vec![SimulatedBlock::default(); filling.slots],
        started_blocks: 0,
        ready: BinaryHeap::new(),
        block_times: vec![BlockTime::default(); filling.timed_blocks],
        unfinished_blocks: filling.timed_blocks,
        random_state: 1,
    };
    for slot in 0..filling.slots {
        sm.start_block(slot, 0.0);
    }
    while sm.unfinished_blocks > 0
        && let Some(Reverse(next)) = sm.ready.pop()
    {
        sm.take_step(next.id());
    }
    sm.block_times
}

impl SimulatedSm<'_> {
    /// Returns the ids of the warps in a slot.
    fn warps_of(&self, slot: usize) -> Range<usize> {
        slot * self.filling.warps_per_block..(slot + 1) * self.filling.warps_per_block
    }

    /// Starts the next block in a slot that has been free since `free_at`.
    fn start_block(&mut self, slot: usize, free_at: f64) {
        let now = self.launcher.serve(free_at, self.fitted.block_interval) + self.fitted.block_latency;
        self.blocks[slot] = SimulatedBlock {
            number: self.started_blocks,
            running_warps: self.filling.warps_per_block,
            start_delay: now - free_at,
        };
        // Multiples of an irrational number spread evenly between 0 and 1.
        let block_dither = (self.started_blocks as f64 * std::f64::consts::SQRT_2).fract();
        self.started_blocks += 1;
        for (in_block, warp_id) in self.warps_of(slot).enumerate() {
            self.warps[warp_id] = SimulatedWarp { in_block, block_dither, now, ..SimulatedWarp::default() };
            self.schedule(warp_id);
        }
    }

    /// Moves a warp to the next visit that it takes part in, waits for that step's scoreboards, and queues the warp.
    fn schedule(&mut self, warp_id: usize) {
        let warp = &mut self.warps[warp_id];
        while let Some(visit) = self.path.get(warp.next_visit)
            && !visit.includes(warp.in_block, self.filling.warps_per_block, warp.block_dither)
        {
            warp.next_visit += 1;
        }
        match self.path.get(warp.next_visit) {
            Some(visit) => {
                for scoreboard in self.steps[visit.step].waits_for.iter() {
                    warp.wait_until(warp.scoreboards[scoreboard.index()], visit.weight);
                }
            }
            // A warp cannot end before L1 has served it.
            None => warp.wait_until(warp.served_at, 1.0),
        }
        self.ready.push(Reverse(ReadyWarp::new(warp.now, warp_id)));
    }

    /// Lets a warp make its next visit, or end if it has none left.
    fn take_step(&mut self, warp_id: usize) {
        let Some(&StepVisit { step, weight, .. }) = self.path.get(self.warps[warp_id].next_visit) else {
            self.stop(warp_id);
            return;
        };
        let step = &self.steps[step];
        let issued = self.issue(warp_id, step);
        let end = self.run_opening(warp_id, step, issued);
        let warp = &mut self.warps[warp_id];
        warp.wait_until(end, weight);
        warp.next_visit += 1;
        if warp.is_at_barrier {
            self.stop(warp_id);
        } else {
            self.schedule(warp_id);
        }
    }

    /// Queues a step's instructions at the warp's scheduler and pipes, and returns the time at which they are through.
    fn issue(&mut self, warp_id: usize, step: &WarpStep) -> f64 {
        let warp = &mut self.warps[warp_id];
        let quarter = &mut self.quarters[warp_id % QUARTERS];
        let mut end = (warp.now + step.cycles).max(quarter.scheduler.serve(warp.now, step.issue_cycles));
        for (pipe, &cycles) in quarter.pipes.iter_mut().zip(&step.pipe_cycles) {
            if cycles > 0.0 {
                end = end.max(pipe.serve(warp.now, cycles));
            }
        }
        // Queueing delays the results by as much as it delays the step.
        let delayed_start = end - step.cycles;
        for (released_at, &after) in warp.scoreboards.iter_mut().zip(&step.scoreboard_release) {
            if after > 0.0 {
                *released_at = released_at.max(delayed_start + after);
            }
        }
        end
    }

    /// Carries out the instruction that opens a step, and returns the time at which the step ends. Its instructions
    /// have been issued by the time `issued`.
    fn run_opening(&mut self, warp_id: usize, step: &WarpStep, issued: f64) -> f64 {
        let warp = &mut self.warps[warp_id];
        match step.opening {
            StepOpening::Arithmetic => issued,
            StepOpening::Request(request) => issued.max(self.request(warp_id, &request) + step.cycles),
            StepOpening::Barrier => {
                warp.is_at_barrier = true;
                issued.max(warp.served_at) + self.fitted.barrier_latency
            }
            StepOpening::Commit(scoreboard) => {
                warp.copy_groups.rotate_right(1);
                warp.copy_groups[0] = warp.copied_at;
                warp.hold(scoreboard, warp.copied_at);
                issued
            }
            StepOpening::AwaitGroups(pending) => {
                issued.max(warp.copy_groups.get(usize::from(pending)).copied().unwrap_or(0.0))
            }
        }
    }

    /// Sends a request to L1 and beyond, and returns the time from which the warp may continue. A warp waits for the
    /// result only later, through its scoreboards or its groups of copies.
    fn request(&mut self, warp_id: usize, request: &MemoryRequest) -> f64 {
        let (timing, now) = (request.timing, self.warps[warp_id].now);
        let carried_at = self.quarters[warp_id % QUARTERS].path_to_l1.serve(now, request.path_cycles);
        let issued_at = self.load_store.serve(now, request.load_store_cycles);
        let served_at = self.l1.serve(now, timing.l1).max(carried_at).max(issued_at);
        let serving_starts_at = served_at - timing.l1;
        let mut done_at = served_at + request.latency;
        let mut continues_at = serving_starts_at - self.fitted.queue_cycles;
        if timing.l2 > 0.0 {
            // Backdating the request lets a burst use time for which this SM's share of memory was idle.
            let arrival = served_at - self.fitted.burst_cycles;
            let passed_at = self.l2.serve(arrival, timing.l2).max(self.dram.serve(arrival, timing.dram));
            done_at = done_at.max(passed_at) + timing.latency * self.jitter();
            continues_at = continues_at.max(passed_at - MAX_BACKLOG_CYCLES);
        }
        let warp = &mut self.warps[warp_id];
        warp.served_at = served_at;
        warp.hold(request.until_read, serving_starts_at);
        if request.is_copy {
            warp.copied_at = warp.copied_at.max(done_at);
        } else {
            warp.hold(request.until_written, done_at);
        }
        continues_at
    }

    /// Returns a pseudo-random factor around 1 for a load's latency. Without it, blocks would stay in lockstep for
    /// ever.
    fn jitter(&mut self) -> f64 {
        // This is the linear congruential generator of Numerical Recipes.
        self.random_state = self.random_state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        1.0 + self.fitted.scatter * (2.0 * f64::from(self.random_state) / f64::from(u32::MAX) - 1.0)
    }

    /// Stops a warp that has come to a barrier or to its end. The last warp of a block to stop releases those at the
    /// barrier, or ends the block if there are none.
    fn stop(&mut self, warp_id: usize) {
        let slot = warp_id / self.filling.warps_per_block;
        self.blocks[slot].running_warps -= 1;
        if self.blocks[slot].running_warps > 0 {
            return;
        }
        let warps = &self.warps[self.warps_of(slot)];
        let now = warps.iter().map(|warp| warp.now).fold(0.0, f64::max);
        let age = warps.iter().map(|warp| warp.age).fold(0.0, f64::max);
        self.release_barrier(slot, now, age);
        if self.blocks[slot].running_warps == 0 {
            self.end_block(slot, now, age);
        }
    }

    /// Restarts the warps of a slot that wait at a barrier, with the clocks of the slowest warp.
    fn release_barrier(&mut self, slot: usize, now: f64, age: f64) {
        for warp_id in self.warps_of(slot) {
            let warp = &mut self.warps[warp_id];
            if warp.is_at_barrier {
                (warp.now, warp.age, warp.is_at_barrier) = (now, age, false);
                self.blocks[slot].running_warps += 1;
                self.schedule(warp_id);
            }
        }
    }

    /// Records the time of a slot's block if it is a timed one, and starts the next block in its place.
    fn end_block(&mut self, slot: usize, now: f64, age: f64) {
        let block = self.blocks[slot];
        if let Some(time) = self.block_times.get_mut(block.number) {
            *time = BlockTime { slot, cycles: block.start_delay + age };
            self.unfinished_blocks -= 1;
        }
        if self.started_blocks < self.filling.all_blocks {
            self.start_block(slot, now);
        }
    }
}
