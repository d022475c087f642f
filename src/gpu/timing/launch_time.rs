//! The time of a whole launch, from a run of its first blocks on one SM.

use strum::EnumCount;

use super::chip::Chip;
use super::saving::Limit;
use super::sm::{self, QUARTERS, SmFilling};
use super::step::{StepOpening, WarpStep, steps};
use super::traffic::{GlobalTraffic, RequestTiming};
use super::warp_path::route;
use super::work::LaunchWork;
use crate::sass::Pipe;

/// The steps of all warps in one run, unless the code alone is longer.
const MOST_STEPS: usize = 24_000;
/// How many blocks follow each other in each place before the rest is extrapolated.
const GENERATIONS: usize = 3;
/// No SM holds more.
const MOST_WARPS: u64 = 64;
/// A unit that is busy for less of the time is not the limit.
const BUSY: f64 = 0.6;

#[derive(Clone, Copy, Debug)]
pub struct LaunchTime {
    pub cycles: f64,
    pub limit: Limit,
    pub busy: BusyCycles,
}

/// The cycles for which each unit works.
#[derive(Clone, Copy, Debug)]
pub struct BusyCycles {
    /// Issue, or the busiest pipe.
    pub compute: f64,
    pub l1: f64,
    pub l2: f64,
    pub dram: f64,
}

pub fn run(work: &LaunchWork, traffic: &GlobalTraffic, chip: &Chip) -> LaunchTime {
    let steps = steps(work, traffic, chip);
    let warps_per_block = work.warps_per_block.clamp(1, MOST_WARPS);
    let mean_blocks = (work.blocks as f64 / traffic.sms).max(1.0);
    let all_blocks = mean_blocks.ceil() as usize;
    let places = all_blocks.min(work.blocks_per_sm.min(MOST_WARPS / warps_per_block) as usize);
    let timed_blocks = all_blocks.min(GENERATIONS * places);
    let filling = SmFilling { warps_per_block: warps_per_block as usize, places, timed_blocks, all_blocks };
    let warps = work.blocks as f64 * warps_per_block as f64;
    let route = route(&steps, warps, MOST_STEPS / (timed_blocks * filling.warps_per_block));
    let stays = sm::run(&steps, &route, filling, &chip.fitted);

    let mut of_place = vec![0.0; places];
    for stay in &stays {
        of_place[stay.place] += stay.cycles;
    }
    let in_turn = if all_blocks == timed_blocks {
        of_place.into_iter().fold(0.0, f64::max)
    } else {
        // The first blocks start together, and so are not typical.
        let later = &stays[places..];
        let typical = later.iter().map(|stay| stay.cycles).sum::<f64>() / later.len() as f64;
        (of_place.into_iter().sum::<f64>() + typical * (all_blocks - timed_blocks) as f64) / places as f64
    };
    let busy = BusyCycles::of(&steps, mean_blocks / work.blocks as f64);
    let (busiest, busy_cycles) = busy.busiest();
    let cycles = in_turn.max(busy_cycles);
    LaunchTime {
        cycles: cycles + chip.fitted.launch_cycles,
        limit: if busy_cycles > BUSY * cycles { busiest } else { Limit::Latency },
        busy,
    }
}

impl BusyCycles {
    /// On an SM that has this share of the grid.
    fn of(steps: &[WarpStep], share: f64) -> Self {
        let sum = |cycles: &dyn Fn(&WarpStep) -> f64| {
            steps.iter().map(|step| step.executed * cycles(step)).sum::<f64>() * share
        };
        let timing = |step: &WarpStep| match step.opening {
            StepOpening::Request(request) => request.timing,
            _ => RequestTiming::default(),
        };
        let of_pipes = (0..Pipe::COUNT).map(|pipe| sum(&|step| step.pipe_cycles[pipe]));
        Self {
            compute: of_pipes.fold(sum(&|step| step.issue_cycles), f64::max) / QUARTERS as f64,
            l1: sum(&|step| timing(step).l1),
            l2: sum(&|step| timing(step).l2),
            dram: sum(&|step| timing(step).dram),
        }
    }

    pub fn busiest(self) -> (Limit, f64) {
        // L2's figure is that of its busiest part, and runs ahead of DRAM's on the same traffic.
        let memory = (if self.dram > 0.8 * self.l2 { Limit::Dram } else { Limit::L2 }, self.dram.max(self.l2));
        let others = [(Limit::Compute, self.compute), (Limit::L1, self.l1)];
        others.into_iter().fold(memory, |most, unit| if unit.1 > most.1 { unit } else { most })
    }

    /// The cycles by which the units' work differs from `other`'s, in all.
    pub fn distance(self, other: Self) -> f64 {
        (self.compute - other.compute).abs() + (self.l1 - other.l1).abs() + (self.l2 - other.l2).abs()
    }
}
