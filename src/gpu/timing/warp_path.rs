//! The way of a typical warp through the code, with long loops cut short.

use std::ops::Range;

use super::step::WarpStep;

/// The most rounds that a loop keeps. The first of these that gives a short enough route holds.
const KEPT_ITERATIONS: [u32; 9] = [64, 32, 16, 12, 8, 6, 4, 3, 2];
/// Deeper loops are taken as straight code.
const MAX_DEPTH: usize = 8;
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

#[derive(Clone, Copy, Debug)]
pub struct StepVisit {
    pub step: usize,
    /// The share of a block's warps that make it.
    pub share: f64,
    /// How many real visits it stands for.
    pub weight: f64,
    /// Between 0 and 1, and the same throughout a round. It decides whether a warp on the margin takes part.
    pub lot: f64,
}

enum PathPart {
    Step(usize),
    Loop { iterations: f64, body: Vec<PathPart> },
}

/// `warps` are those of the grid. The route has at most `most_visits`, unless two rounds of each loop are more.
pub fn route(steps: &[WarpStep], warps: f64, most_visits: usize) -> Vec<StepVisit> {
    let mut loop_ends = vec![None; steps.len()];
    for (position, step) in steps.iter().enumerate() {
        if let Some(start) = step.loop_start {
            loop_ends[start] = Some(position + 1);
        }
    }
    let parts = LoopNest { steps, loop_ends }.parts(0..steps.len(), warps, 0);
    let kept_iterations = KEPT_ITERATIONS.into_iter().find(|&kept| length(&parts, kept) <= most_visits as f64);
    let fewest = if length(&parts, 2) <= 4.0 * most_visits as f64 { 2 } else { 1 };
    let mut unroller =
        Unroller { steps, kept_iterations: kept_iterations.unwrap_or(fewest), visits: Vec::new(), lot: 0.5 };
    unroller.unroll(&parts, warps, 1.0);
    unroller.visits
}

struct LoopNest<'a> {
    steps: &'a [WarpStep],
    /// For each step that starts a loop.
    loop_ends: Vec<Option<usize>>,
}

impl LoopNest<'_> {
    /// `entered` is how often warps start on `range`.
    fn parts(&self, range: Range<usize>, entered: f64, depth: usize) -> Vec<PathPart> {
        let mut parts = Vec::new();
        let (mut position, mut arriving) = (range.start, entered);
        while position < range.end {
            let executed = self.steps[position].executed;
            let is_this_loop = depth > 0 && position == range.start;
            match self.loop_ends[position] {
                Some(end) if end <= range.end && !is_this_loop && depth < MAX_DEPTH && executed > arriving => {
                    let body = self.parts(position..end, executed, depth + 1);
                    parts.push(PathPart::Loop { iterations: executed / arriving, body });
                    position = end;
                }
                _ => {
                    parts.push(PathPart::Step(position));
                    arriving = executed.min(entered);
                    position += 1;
                }
            }
        }
        parts
    }
}

fn length(parts: &[PathPart], kept_iterations: u32) -> f64 {
    let of_part = |part: &PathPart| match part {
        PathPart::Step(_) => 1.0,
        PathPart::Loop { iterations, body } => {
            iterations.round().min(kept_iterations.into()) * length(body, kept_iterations)
        }
    };
    parts.iter().map(of_part).sum()
}

struct Unroller<'a> {
    steps: &'a [WarpStep],
    kept_iterations: u32,
    visits: Vec<StepVisit>,
    lot: f64,
}

impl Unroller<'_> {
    /// A step that `everyone` executes is made by all warps in all rounds.
    fn unroll(&mut self, parts: &[PathPart], everyone: f64, weight: f64) {
        let lot = self.lot;
        for part in parts {
            match part {
                &PathPart::Step(step) => {
                    // A subroutine, or code that diverged lanes take in turns, runs more often than that.
                    let share = self.steps[step].executed / everyone;
                    self.visits.push(StepVisit { step, share: share.min(1.0), weight: weight * share.max(1.0), lot });
                }
                PathPart::Loop { iterations, body } => {
                    let kept = iterations.round().min(self.kept_iterations.into());
                    for round in 0..kept as u32 {
                        // The first round waits for what came before the loop, and so stands for itself alone.
                        let stands_for = match round {
                            _ if kept < 3.0 => iterations / kept,
                            0 => 1.0,
                            _ => (iterations - 1.0) / (kept - 1.0),
                        };
                        self.lot = (self.lot + GOLDEN_RATIO).fract();
                        self.unroll(body, everyone * iterations, weight * stands_for);
                    }
                }
            }
        }
    }
}
