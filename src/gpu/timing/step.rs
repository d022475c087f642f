//! Instructions, gathered into the steps in which the model moves a warp on.

use strum::EnumCount;

use super::chip::Chip;
use super::traffic::{GlobalTraffic, RequestTiming};
use super::work::{ExecutedInstruction, LaunchWork};
use crate::sass::{ExecutionUnit, LocalAccess, Pipe, SCOREBOARDS, Scoreboard, Scoreboards};

/// A longer step would keep a scheduler from its other warps for too long.
const MOST_INSTRUCTIONS: f64 = 24.0;
/// From one integer instruction to another that needs its result.
const DEPENDENT_CYCLES: f64 = 4.0;

/// What a step begins with.
#[derive(Clone, Copy, Debug)]
pub enum StepOpening {
    Arithmetic,
    Request(MemoryRequest),
    Barrier,
    Commit(Option<Scoreboard>),
    AwaitGroups(u8),
}

/// One to L1, and beyond.
#[derive(Clone, Copy, Debug)]
pub struct MemoryRequest {
    pub timing: RequestTiming,
    /// How long it holds the path from its quarter of the SM.
    pub path_cycles: f64,
    /// From being served by L1 to the result, if L1 has it.
    pub latency: f64,
    pub is_copy: bool,
    pub until_written: Option<Scoreboard>,
    pub until_read: Option<Scoreboard>,
}

/// One instruction of any kind, and the arithmetic that follows it without a wait.
#[derive(Clone, Debug)]
pub struct WarpStep {
    pub waits_for: Scoreboards,
    pub opening: StepOpening,
    /// By how many warps of the grid.
    pub executed: f64,
    /// How long it takes a warp that is alone.
    pub cycles: f64,
    pub issue_cycles: f64,
    pub pipe_cycles: [f64; Pipe::COUNT],
    /// For each scoreboard, how long after the start its arithmetic frees it.
    pub frees: [f64; SCOREBOARDS],
    /// If it ends in a backward branch, the position of the first step of its loop.
    pub loop_start: Option<usize>,
}

pub fn steps(work: &LaunchWork, traffic: &GlobalTraffic, chip: &Chip) -> Vec<WarpStep> {
    let mut starts_loop = vec![false; work.ops.len()];
    for start in work.ops.iter().filter_map(|op| op.loop_start) {
        starts_loop[start] = true;
    }
    let timing = traffic.timings(work, &chip.fitted);
    let mut steps: Vec<WarpStep> = Vec::new();
    let mut step_of_op = Vec::with_capacity(work.ops.len());
    for (op, starts_loop) in work.ops.iter().zip(starts_loop) {
        let opening = opening(op, timing(op), chip);
        let can_join = |last: &WarpStep| {
            matches!(opening, StepOpening::Arithmetic)
                && !starts_loop
                && op.schedule.waits_for.is_empty()
                && last.loop_start.is_none()
                && last.executed == op.executed
                && last.issue_cycles < MOST_INSTRUCTIONS
                && !matches!(last.opening, StepOpening::Barrier | StepOpening::AwaitGroups(_))
        };
        if !steps.last().is_some_and(can_join) {
            steps.push(WarpStep {
                waits_for: op.schedule.waits_for,
                opening,
                executed: op.executed,
                cycles: 0.0,
                issue_cycles: 0.0,
                pipe_cycles: [0.0; Pipe::COUNT],
                frees: [0.0; SCOREBOARDS],
                loop_start: None,
            });
        }
        let position = steps.len() - 1;
        step_of_op.push(position);
        steps[position].add(op, chip);
        steps[position].loop_start = op.loop_start.map(|start| step_of_op[start]);
    }
    steps
}

impl WarpStep {
    fn add(&mut self, op: &ExecutedInstruction, chip: &Chip) {
        let (schedule, fitted) = (op.schedule, &chip.fitted);
        if matches!(schedule.unit, ExecutionUnit::Pipe(_) | ExecutionUnit::Issue | ExecutionUnit::Branch) {
            let held = if let ExecutionUnit::Pipe(pipe) = schedule.unit { pipe_cycles(pipe, chip) } else { 0.0 };
            for board in [schedule.until_written, schedule.until_read].into_iter().flatten() {
                self.frees[board.index()] = self.cycles + held + fitted.unit_latency;
            }
        }
        match schedule.unit {
            ExecutionUnit::Pipe(pipe) => self.pipe_cycles[pipe as usize] += pipe_cycles(pipe, chip),
            ExecutionUnit::WideMultiply => {
                self.pipe_cycles[Pipe::Multiply as usize] += 2.0 * pipe_cycles(Pipe::Multiply, chip)
            }
            ExecutionUnit::Branch => self.cycles += fitted.branch_latency,
            _ => {}
        }
        let pieces = f64::from(op.pieces);
        let narrow = op.added
            + match schedule.unit {
                ExecutionUnit::Pipe(Pipe::Integer | Pipe::Multiply) => 1.0,
                ExecutionUnit::WideMultiply => 2.0,
                _ => 0.0,
            };
        self.pipe_cycles[Pipe::Integer as usize] += op.added * pipe_cycles(Pipe::Integer, chip);
        self.issue_cycles += (pieces + op.added) * fitted.issue_cycles + narrow * fitted.narrow_cycles;
        self.cycles += f64::from(schedule.stall.max(1)) * pieces + op.added * DEPENDENT_CYCLES;
    }
}

fn pipe_cycles(pipe: Pipe, chip: &Chip) -> f64 {
    let factor = if pipe == Pipe::Tensor { chip.fitted.tensor_factor } else { chip.fitted.issue_cycles };
    chip.pipe_cycles[pipe as usize] * factor
}

fn opening(op: &ExecutedInstruction, mut timing: RequestTiming, chip: &Chip) -> StepOpening {
    let fitted = &chip.fitted;
    let registers = match op.schedule.unit {
        ExecutionUnit::Pipe(_)
        | ExecutionUnit::WideMultiply
        | ExecutionUnit::Issue
        | ExecutionUnit::Branch
        | ExecutionUnit::Engine => return StepOpening::Arithmetic,
        ExecutionUnit::Barrier => return StepOpening::Barrier,
        ExecutionUnit::Commit => return StepOpening::Commit(op.schedule.until_written),
        ExecutionUnit::AwaitGroups(left) => return StepOpening::AwaitGroups(left),
        ExecutionUnit::Shared(shared) => {
            timing.l1 += op.shared_cycles()
                * if op.is_bypass_copy() {
                    fitted.bypass_cycles
                } else if shared.kind.is_copy() {
                    fitted.copy_cycles
                } else {
                    1.0
                };
            if shared.kind.is_copy() { 1 } else { (shared.bytes * shared.lanes).div_ceil(128) }
        }
        ExecutionUnit::Shuffle => {
            timing.l1 += 1.0;
            1
        }
        ExecutionUnit::GlobalLoad(bytes)
        | ExecutionUnit::GlobalStore(bytes)
        | ExecutionUnit::Local(LocalAccess { bytes, .. }) => bytes.div_ceil(4),
    };
    timing.l1 = timing.l1.max(1.0);
    StepOpening::Request(MemoryRequest {
        timing,
        path_cycles: (f64::from(registers) * fitted.register_cycles).max(timing.l1 * fitted.wavefront_path_cycles),
        latency: fitted.shared_latency + fitted.wavefront_latency * timing.l1,
        is_copy: op.shared().is_some_and(|shared| shared.kind.is_copy()),
        until_written: op.schedule.until_written,
        until_read: op.schedule.until_read,
    })
}
