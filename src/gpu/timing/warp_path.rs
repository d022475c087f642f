//! Lays out the path of a typical warp through a kernel's steps, with long loops cut short.
//!
//! A report says how often each instruction ran, but not in what order. So the path follows the order of the code, and
//! finds loops from backward branches and their trip counts from the execution counts. Each loop keeps a few
//! iterations, whose weights make them stand for all. `sm` then sends every warp down this path.
//!
//! Each entry of the path is a *visit* to a step. Its *share* is the fraction of warps that make it, and its *weight*
//! the number of real executions that it stands for. For every step, `warps × share × weight`, summed over its visits,
//! is its measured count.
//!
//! ```text
//! 8 warps run steps A, B and C. B is a loop, and the counts are 8, 800 and 4. Four iterations are kept.
//!
//! visit    A   B   B    B    B    C
//! weight   1   1   33   33   33   1
//! share    1   1   1    1    1    0.5
//! ```

use std::ops::Range;

use super::step::WarpStep;

/// The choices for how many iterations each loop keeps. The first that gives a short enough path is used.
const KEPT_ITERATIONS: [u32; 9] = [64, 32, 16, 12, 8, 6, 4, 3, 2];
/// Loops that are nested more deeply than this are treated as straight code.
const MAX_DEPTH: usize = 8;
/// Adding the golden ratio's fractional part again and again, modulo 1, spreads values evenly between 0 and 1.
const DITHER_STEP: f64 = 0.618_033_988_749_895;

/// One execution of a step on the path.
#[derive(Clone, Copy, Debug)]
pub struct StepVisit {
    /// The index of the step.
    pub step: usize,
    /// The fraction of a block's warps that make this visit.
    pub share: f64,
    /// How many real executions the visit stands for, in each warp that makes it.
    pub weight: f64,
    /// A value between 0 and 1 that decides whether `share` is rounded up or down to whole warps. It is the same
    /// throughout an iteration, so that a warp runs all of a conditional region or none of it.
    dither: f64,
}

impl StepVisit {
    /// Tells whether a warp makes this visit. The warps that do are the lowest-numbered ones of their block, and
    /// `block_dither` varies the rounding of their number from block to block.
    pub fn includes(&self, warp_in_block: usize, warps_per_block: usize, block_dither: f64) -> bool {
        self.share >= 1.0
            || warp_in_block as f64 + (self.dither + block_dither).fract() < self.share * warps_per_block as f64
    }
}

/// A node in the tree of a kernel's loops.
enum PathPart {
    /// The step with this index.
    Step(usize),
    /// A loop, with its mean number of iterations each time that a warp enters it.
    Loop { iterations: f64, body: Vec<PathPart> },
}

/// Returns the path for a grid of `grid_warps` warps. It has at most `max_visits` visits, unless two iterations of
/// each loop are already more than that.
pub fn warp_path(steps: &[WarpStep], grid_warps: f64, max_visits: usize) -> Vec<StepVisit> {
    let parts = LoopNest::new(steps).parts(0..steps.len(), grid_warps, 0);
    let kept_iterations = iterations_to_keep(&parts, max_visits as f64);
    let mut unroller = Unroller { steps, kept_iterations, visits: Vec::new(), dither: 0.5 };
    unroller.unroll(&parts, grid_warps, 1.0);
    unroller.visits
}

/// Returns the most iterations that each loop can keep within the budget.
fn iterations_to_keep(parts: &[PathPart], max_visits: f64) -> u32 {
    for kept in KEPT_ITERATIONS {
        if visit_count(parts, kept) <= max_visits {
            return kept;
        }
    }
    // One iteration cannot overlap with the next, so a second is worth going well over the budget.
    if visit_count(parts, 2) <= 4.0 * max_visits { 2 } else { 1 }
}

/// Returns the length of the path through `parts` if each loop keeps at most `kept_iterations`.
fn visit_count(parts: &[PathPart], kept_iterations: u32) -> f64 {
    let mut count = 0.0;
    for part in parts {
        count += match part {
            PathPart::Step(_) => 1.0,
            PathPart::Loop { iterations, body } => {
                iterations.round().min(kept_iterations.into()) * visit_count(body, kept_iterations)
            }
        };
    }
    count
}

/// Finds the loops among a kernel's steps.
struct LoopNest<'a> {
    steps: &'a [WarpStep],
    /// For each step that starts a loop, the index after the last step that branches back to it.
    loop_ends: Vec<Option<usize>>,
}

impl<'a> LoopNest<'a> {
    fn new(steps: &'a [WarpStep]) -> Self {
        let mut loop_ends = vec![None; steps.len()];
        for (index, step) in steps.iter().enumerate() {
            if let Some(start) = step.loop_start {
                loop_ends[start] = Some(index + 1);
            }
        }
        Self { steps, loop_ends }
    }

    /// Returns the tree of the steps in `range`, which lies inside `depth` loops and which warps enter `entries` times.
    fn parts(&self, range: Range<usize>, entries: f64, depth: usize) -> Vec<PathPart> {
        let mut parts = Vec::new();
        let mut index = range.start;
        // This is how often warps come to the current step from above, rather than by a backward branch.
        let mut arrivals = entries;
        while index < range.end {
            let executed = self.steps[index].executed;
            let starts_enclosing_loop = depth > 0 && index == range.start;
            if let Some(end) = self.loop_ends[index]
                && end <= range.end
                && !starts_enclosing_loop
                && depth < MAX_DEPTH
                && executed > arrivals
            {
                let body = self.parts(index..end, executed, depth + 1);
                parts.push(PathPart::Loop { iterations: executed / arrivals, body });
                index = end;
            } else {
                parts.push(PathPart::Step(index));
                arrivals = executed.min(entries);
                index += 1;
            }
        }
        parts
    }
}

/// Flattens the tree of loops into visits.
struct Unroller<'a> {
    steps: &'a [WarpStep],
    /// The most iterations that any loop keeps.
    kept_iterations: u32,
    visits: Vec<StepVisit>,
    /// The dither of the iteration that began last.
    dither: f64,
}

impl Unroller<'_> {
    /// Appends one pass through `parts`, which stands for `weight` real ones. `full_count` is the count that a step
    /// here would have if every warp ran it in every iteration of the enclosing loops.
    fn unroll(&mut self, parts: &[PathPart], full_count: f64, weight: f64) {
        let dither = self.dither;
        for part in parts {
            match part {
                &PathPart::Step(step) => {
                    // A subroutine, or code that diverged lanes take in turns, can have a share above 1.
                    let share = self.steps[step].executed / full_count;
                    self.visits.push(StepVisit {
                        step,
                        share: share.min(1.0),
                        weight: weight * share.max(1.0),
                        dither,
                    });
                }
                PathPart::Loop { iterations, body } => {
                    let kept = iterations.round().min(self.kept_iterations.into());
                    for iteration in 0..kept as u32 {
                        self.dither = (self.dither + DITHER_STEP).fract();
                        let stands_for = iteration_weight(iteration, kept, *iterations);
                        self.unroll(body, full_count * iterations, weight * stands_for);
                    }
                }
            }
        }
    }
}

/// Returns how many real iterations the kept one with the number `iteration` stands for, in a loop that has `all`
/// iterations and keeps `kept`.
fn iteration_weight(iteration: u32, kept: f64, all: f64) -> f64 {
    if kept < 3.0 {
        all / kept
    } else if iteration == 0 {
        // The first iteration waits for what came before the loop, so it stands only for itself.
        1.0
    } else {
        (all - 1.0) / (kept - 1.0)
    }
}
