//! Checks a patch under the launches that were not profiled.
//!
//! Each is replayed with and without the patch. One that the source does not show counts only if the unpatched kernel works
//! in it: it keeps to its memory, and has no race that the profiled launch is free of.

use rayon::prelude::*;

use super::comparison::{LaunchShape, Likelihood, Rejection, Slowdown, UnpatchedBuild};
use super::coverage::arguments_to_try;
use super::launch_shapes::{likely_shapes, profiled_shape, replayed, seen_shapes, with_argument};
use super::soundness::{Behaviour, overruns};
use crate::analysis::explain::LaunchAnalysis;
use crate::gpu::banks::WAVEFRONT_BYTES;
use crate::gpu::occupancy::most_threads_with;
use crate::gpu::timing::TimeEstimator;
use crate::profile::{Argument, Dim3, LANES, Launch, MAX_BLOCK_THREADS, Metric, total};
use crate::sass::accesses;

/// A patch is rejected if a launch that the program can make is estimated to take this multiple of its time. No launch
/// is meant to lose 20%, and the estimate can be several points too low.
const MOST_SLOWDOWN: f64 = 1.15;
/// The same, for a launch that the program could only make after an edit.
const MOST_SLOWDOWN_AFTER_AN_EDIT: f64 = 1.5;
/// A smaller one is not mentioned.
const NOTICEABLE_SLOWDOWN: f64 = 1.1;
const MAX_SEEN: usize = 12;
const MAX_LIKELY: usize = 28;
/// The value of an argument that counts iterations and is not known.
const ITERATIONS: i64 = 64;
/// An SM issues so many instructions in the time of one wavefront.
const ISSUE_WIDTH: f64 = 4.0;

pub struct OtherLaunches<'a> {
    analysis: &'a LaunchAnalysis<'a>,
    /// Each instance of the unpatched kernel.
    pub instances: Vec<Launch>,
    launches: Vec<OtherLaunch>,
}

struct OtherLaunch {
    /// With every argument and size that replay needs.
    shape: LaunchShape,
    unpatched: Launch,
    behaviour: Behaviour,
}

impl<'a> OtherLaunches<'a> {
    /// `profiled` is the one of the instances that was profiled.
    pub fn new(
        analysis: &'a LaunchAnalysis<'a>,
        instances: Vec<Launch>,
        profiled: &Launch,
        baseline: &UnpatchedBuild<'_>,
    ) -> Self {
        let shape = profiled_shape(analysis, profiled, baseline);
        let mut shapes = seen_shapes(analysis, &instances, &shape);
        shapes.truncate(MAX_SEEN);
        shapes.extend(likely_shapes(analysis, profiled, &shape).into_iter().take(MAX_LIKELY));
        let ran = accesses(&baseline.launch).into_iter().filter(|(_, access)| access.requests() != Some(0));
        let made = ran.map(|(id, _)| id).collect();
        let tried = arguments_to_try(&baseline.launch, &shape.arguments, baseline.behaviour.placeholder, &made);
        shapes.extend(tried.into_iter().map(|argument| with_argument(analysis, &shape, argument)));
        Self::of_shapes(analysis, instances, shapes, baseline)
    }

    /// Launches each instance of another build as the profiled one was.
    pub fn in_other_build(
        analysis: &'a LaunchAnalysis<'a>,
        instances: Vec<Launch>,
        baseline: &UnpatchedBuild<'_>,
        likelihood: Likelihood,
    ) -> Self {
        let shape =
            |kernel| LaunchShape { dynamic_bytes: None, likelihood, ..profiled_shape(analysis, kernel, baseline) };
        let shapes = instances.iter().take(MAX_SEEN).map(shape).collect();
        Self::of_shapes(analysis, instances, shapes, baseline)
    }

    fn of_shapes(
        analysis: &'a LaunchAnalysis<'a>,
        instances: Vec<Launch>,
        shapes: Vec<LaunchShape>,
        baseline: &UnpatchedBuild<'_>,
    ) -> Self {
        let works = |launch: &OtherLaunch| {
            let has_new_race = launch.behaviour.has_race() && !baseline.behaviour.has_race();
            launch.shape.likelihood == Likelihood::Seen || launch.behaviour.is_sound && !has_new_race
        };
        let launches = shapes.into_par_iter().filter_map(|shape| OtherLaunch::new(&instances, shape));
        let launches = launches.filter(works).collect();
        Self { analysis, instances, launches }
    }

    /// Gives the launch that loses most. `extra_bytes` is what the patch adds to the dynamic shared memory of the launch that grows most.
    pub fn check(
        &self,
        patched: &[Launch],
        extra_bytes: u64,
        estimator: Option<&TimeEstimator<'_>>,
    ) -> Result<Option<Slowdown>, Rejection> {
        for unpatched in &self.instances {
            if let Some(patched) = patched.iter().find(|each| each.name.plain == unpatched.name.plain) {
                self.check_registers(unpatched, patched)?;
            }
        }
        let check = |launch: &OtherLaunch| launch.check(patched, extra_bytes, estimator);
        let outcomes: Vec<_> = self.launches.par_iter().map(check).collect();
        let slowdowns = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
        Ok(slowdowns.filter(|each| each.time >= NOTICEABLE_SLOWDOWN).max_by(|a, b| a.time.total_cmp(&b.time)))
    }

    /// More registers must not keep a block from launching that the kernel could run with.
    fn check_registers(&self, unpatched: &Launch, patched: &Launch) -> Result<(), Rejection> {
        let registers = |kernel: &Launch| kernel.metrics.count(Metric::Registers);
        let (Some(before), Some(after)) = (registers(unpatched), registers(patched)) else { return Ok(()) };
        let declared_limit = unpatched.prediction.as_ref().and_then(|prediction| prediction.most_threads);
        let most_before = most_threads_with(before).min(declared_limit.unwrap_or(MAX_BLOCK_THREADS));
        let most_threads = most_threads_with(after);
        if most_threads >= most_before || unpatched.block.is_some() {
            return Ok(());
        }
        let needs_more = match self.analysis.seen_launches().all_blocks(&unpatched.name) {
            Some(blocks) => blocks.iter().any(|block| block.count() > most_threads),
            None => self.runs_with_more_threads_than(unpatched, most_threads),
        };
        if needs_more {
            return Err(Rejection::TooManyRegisters {
                kernel: unpatched.name.plain.clone(),
                registers: after,
                most_threads,
            });
        }
        Ok(())
    }

    /// Many kernels index their arrays by the thread, and so cannot have a larger block.
    fn runs_with_more_threads_than(&self, kernel: &Launch, threads: u64) -> bool {
        let Some(Dim3(mut block)) = self.analysis.launch.block else { return true };
        let outermost = block.iter().rposition(|&side| side > 1).unwrap_or(0);
        block[outermost] = 1;
        block[outermost] = (threads + LANES as u64).div_ceil(Dim3(block).count()) as u32;
        let arguments = self.analysis.inferred_arguments.clone();
        let shape = LaunchShape {
            kernel: kernel.name.plain.clone(),
            grid: self.analysis.launch.grid,
            block: Dim3(block),
            dynamic_bytes: None,
            arguments,
            varied: Vec::new(),
            likelihood: Likelihood::Possible,
        };
        replayed(&self.instances, &shape).is_none_or(|launch| !overruns(&launch))
    }
}

impl OtherLaunch {
    /// None if the unpatched kernel cannot be launched so.
    fn new(instances: &[Launch], mut shape: LaunchShape) -> Option<Self> {
        let mut unpatched = replayed(instances, &shape)?;
        let needed = &unpatched.prediction.as_ref()?.needed;
        if !needed.is_empty() {
            shape.arguments.extend(needed.iter().map(|&name| Argument { name, value: ITERATIONS }));
            unpatched = replayed(instances, &shape)?;
        }
        if let Some(bytes) = unpatched.prediction.as_ref()?.least_dynamic_bytes {
            shape.dynamic_bytes = Some(u64::from(bytes).next_multiple_of(WAVEFRONT_BYTES.into()));
            unpatched = replayed(instances, &shape)?;
        }
        let behaviour = Behaviour::of(&unpatched, &shape.arguments);
        let can_launch = behaviour.check(&unpatched).is_ok() && unpatched.block == Some(shape.block);
        (can_launch && !overruns(&unpatched)).then_some(Self { shape, unpatched, behaviour })
    }

    fn check(
        &self,
        kernels: &[Launch],
        extra_bytes: u64,
        estimator: Option<&TimeEstimator<'_>>,
    ) -> Result<Option<Slowdown>, Rejection> {
        let dynamic_bytes = self.shape.dynamic_bytes.map(|bytes| bytes + extra_bytes);
        let Some(patched) = replayed(kernels, &LaunchShape { dynamic_bytes, ..self.shape.clone() }) else {
            return Ok(None);
        };
        if self.behaviour.is_sound {
            let breaks = |breakage| Rejection::Breaks(breakage, Some(Box::new(self.shape.clone())));
            self.behaviour.check(&patched).map_err(breaks)?;
        }
        if self.unpatched.cost().is_none_or(|cost| cost.wavefronts == Some(0)) {
            return Ok(None);
        }
        let slowdown = Slowdown { launch: self.shape.clone(), time: slowdown(&self.unpatched, &patched, estimator) };
        let limit =
            if self.shape.likelihood == Likelihood::AfterAnEdit { MOST_SLOWDOWN_AFTER_AN_EDIT } else { MOST_SLOWDOWN };
        if slowdown.time > limit { Err(Rejection::SlowerElsewhere(Box::new(slowdown))) } else { Ok(Some(slowdown)) }
    }
}

/// The time of the patched launch as a multiple of the unpatched one's.
fn slowdown(unpatched: &Launch, patched: &Launch, estimator: Option<&TimeEstimator<'_>>) -> f64 {
    let simulated = |launch| Some(1.0 - estimator?.price_patch(launch, 0.0)?.share.estimate).filter(|&time| time > 0.0);
    if let (Some(before), Some(after)) = (simulated(unpatched), simulated(patched)) {
        return after / before;
    }
    // Without a measured time, nothing is known to hide the cycles that wavefronts and instructions take.
    let cycles = |launch: &Launch| {
        let wavefronts = total(accesses(launch).values().filter_map(|access| access.cost.wavefronts));
        let instructions = total(launch.executions.iter().flat_map(|each| each.executed.iter().copied()));
        (wavefronts as f64 + instructions as f64 / ISSUE_WIDTH).max(1.0)
    };
    cycles(patched) / cycles(unpatched)
}
