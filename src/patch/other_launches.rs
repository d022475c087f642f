//! Checks a patch under the launches that were not profiled.
//!
//! They are those that the source shows, for each instance of the kernel's template, and likely ones: other values of
//! the arguments that shape addresses, values that lead to other branches, and other blocks where the source leaves the
//! block open. A launch counts only if
//! the unpatched kernel works in it: it keeps to its memory, and has no race that the profiled launch is free of.

use rayon::prelude::*;

use super::coverage::arguments_to_try;
use super::proof::{Baseline, LaunchShape, Occurrence, Rejection, Slowdown};
use super::soundness::{Behaviour, overruns};
use crate::correlate::accesses;
use crate::diagnose::Analysis;
use crate::forecast::{self, Launching};
use crate::model::banks::WAVEFRONT_BYTES;
use crate::model::occupancy::most_threads_with;
use crate::profile::{Argument, Dim3, LANES, Launch, MAX_BLOCK_THREADS, Metric, total};
use crate::timing::Clock;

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
/// An argument that is unknown or no more than the first may count a loop, and is also tried at the second.
const FEW_ITERATIONS: i64 = 8;
const MANY_ITERATIONS: i64 = 1024;
/// An SM issues so many instructions in the time of one wavefront.
const ISSUE_WIDTH: f64 = 4.0;

pub struct OtherLaunches<'a> {
    analysis: &'a Analysis<'a>,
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
    pub fn new(analysis: &'a Analysis<'a>, instances: Vec<Launch>, profiled: &Launch, baseline: &Baseline<'_>) -> Self {
        let shape = profiled_shape(analysis, profiled, baseline);
        let mut shapes = seen_shapes(analysis, &instances, &shape);
        shapes.truncate(MAX_SEEN);
        shapes.extend(likely_shapes(analysis, profiled, &shape).into_iter().take(MAX_LIKELY));
        let ran = accesses(&baseline.launch).into_iter().filter(|(_, access)| access.requests() != Some(0));
        let made = ran.map(|(id, _)| id).collect();
        let tried = arguments_to_try(&baseline.launch, &shape.arguments, baseline.behaviour.stand_in, &made);
        shapes.extend(tried.into_iter().map(|argument| with_argument(analysis, &shape, argument)));
        Self::of_shapes(analysis, instances, shapes, baseline)
    }

    /// Launches each instance of another build as the profiled one was.
    pub fn in_other_build(
        analysis: &'a Analysis<'a>,
        instances: Vec<Launch>,
        baseline: &Baseline<'_>,
        occurrence: Occurrence,
    ) -> Self {
        let shape =
            |kernel| LaunchShape { dynamic_bytes: None, occurrence, ..profiled_shape(analysis, kernel, baseline) };
        let shapes = instances.iter().take(MAX_SEEN).map(shape).collect();
        Self::of_shapes(analysis, instances, shapes, baseline)
    }

    fn of_shapes(
        analysis: &'a Analysis<'a>,
        instances: Vec<Launch>,
        shapes: Vec<LaunchShape>,
        baseline: &Baseline<'_>,
    ) -> Self {
        let works = |launch: &OtherLaunch| {
            let has_new_race = launch.behaviour.has_race() && !baseline.behaviour.has_race();
            launch.shape.occurrence == Occurrence::Seen || launch.behaviour.is_sound && !has_new_race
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
        clock: Option<&Clock<'_>>,
    ) -> Result<Option<Slowdown>, Rejection> {
        for unpatched in &self.instances {
            if let Some(patched) = patched.iter().find(|each| each.name.plain == unpatched.name.plain) {
                self.check_registers(unpatched, patched)?;
            }
        }
        let check = |launch: &OtherLaunch| launch.check(patched, extra_bytes, clock);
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
            occurrence: Occurrence::Possible,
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
        clock: Option<&Clock<'_>>,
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
        let slowdown = Slowdown { launch: self.shape.clone(), time: slowdown(&self.unpatched, &patched, clock) };
        let limit =
            if self.shape.occurrence == Occurrence::AfterAnEdit { MOST_SLOWDOWN_AFTER_AN_EDIT } else { MOST_SLOWDOWN };
        if slowdown.time > limit { Err(Rejection::SlowerElsewhere(Box::new(slowdown))) } else { Ok(Some(slowdown)) }
    }
}

/// The time of the patched launch as a multiple of the unpatched one's.
fn slowdown(unpatched: &Launch, patched: &Launch, clock: Option<&Clock<'_>>) -> f64 {
    let simulated = |launch| Some(1.0 - clock?.price_patch(launch, 0.0)?.share.estimate).filter(|&time| time > 0.0);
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

fn replayed(kernels: &[Launch], shape: &LaunchShape) -> Option<Launch> {
    let kernel = kernels.iter().find(|kernel| kernel.name.plain == shape.kernel)?;
    let launching = Launching {
        block: Some(shape.block),
        grid: shape.grid,
        dynamic_bytes: shape.dynamic_bytes,
        arguments: &shape.arguments,
        ..Launching::default()
    };
    forecast::plan(vec![kernel.clone()], &launching, |_| true).pop().map(forecast::count)
}

fn profiled_shape(analysis: &Analysis<'_>, kernel: &Launch, baseline: &Baseline<'_>) -> LaunchShape {
    LaunchShape {
        kernel: kernel.name.plain.clone(),
        grid: analysis.launch.grid,
        block: analysis.launch.block.unwrap_or(Dim3([1; 3])),
        dynamic_bytes: analysis.launch.metrics.count(Metric::DynamicShared),
        arguments: baseline.behaviour.arguments.clone(),
        varied: Vec::new(),
        occurrence: Occurrence::Seen,
    }
}

/// What the source leaves open about a launch is as in the profiled one.
fn seen_shapes(analysis: &Analysis<'_>, instances: &[Launch], profiled: &LaunchShape) -> Vec<LaunchShape> {
    let mut shapes = Vec::new();
    for instance in instances {
        let mut own: Vec<_> = analysis.seen_launches().of_instance(&instance.name).map(Some).collect();
        own.extend(own.is_empty().then_some(None));
        for launch in own {
            let mut arguments = launch.map_or(Vec::new(), |launch| launch.arguments.clone());
            let varied = arguments.iter().filter(|given| !profiled.arguments.contains(given)).copied().collect();
            let is_open = |known: &&Argument| arguments.iter().all(|given| given.name != known.name);
            let open: Vec<_> = profiled.arguments.iter().filter(is_open).copied().collect();
            arguments.extend(open);
            let shape = LaunchShape {
                kernel: instance.name.plain.clone(),
                grid: launch.and_then(|launch| launch.grid).or(profiled.grid),
                block: launch.and_then(|launch| launch.block).unwrap_or(profiled.block),
                dynamic_bytes: launch.and_then(|launch| launch.dynamic_bytes),
                arguments,
                varied,
                occurrence: if launch.is_some_and(|launch| launch.block.is_some()) {
                    Occurrence::Seen
                } else {
                    Occurrence::Possible
                },
            };
            let is_like_profiled = (&shape.kernel, shape.grid, shape.block)
                == (&profiled.kernel, profiled.grid, profiled.block)
                && shape.arguments.iter().all(|argument| profiled.arguments.contains(argument));
            if !is_like_profiled && !shapes.contains(&shape) {
                shapes.push(shape);
            }
        }
    }
    shapes
}

fn likely_shapes(analysis: &Analysis<'_>, kernel: &Launch, profiled: &LaunchShape) -> Vec<LaunchShape> {
    let likely = LaunchShape { dynamic_bytes: None, occurrence: Occurrence::Possible, ..profiled.clone() };
    let mut shapes = Vec::new();
    if analysis.seen_launches().all_blocks(&kernel.name).is_none() {
        let Dim3([x, y, z]) = profiled.block;
        let blocks = if y > 1 {
            vec![[2 * x, y / 2, z], [x / 2, 2 * y, z], [x - 1, y + 1, z], [2 * x, y, z], [8 * x, y, z]]
        } else {
            vec![[x / 2, y, z], [2 * x, y, z]]
        };
        let is_legal = |block: &Dim3| (1..=MAX_BLOCK_THREADS).contains(&block.count());
        shapes
            .extend(blocks.into_iter().map(Dim3).filter(is_legal).map(|block| LaunchShape { block, ..likely.clone() }));
    }
    // An argument that places a part of dynamic memory may make two parts one.
    if analysis.fixes().iter().any(|fix| fix.array.is_dynamic) {
        let zeroed = |&known| with_argument(analysis, profiled, Argument { value: 0, ..known });
        shapes.extend(profiled.arguments.iter().map(zeroed));
    }
    // A loop that ran a few times in the profile may be where another launch spends its time.
    let small = profiled.arguments.iter().filter(|known| (1..=FEW_ITERATIONS).contains(&known.value));
    let uncounted = replayed(std::slice::from_ref(kernel), profiled).and_then(|launch| launch.prediction);
    let counts = small.map(|known| known.name).chain(uncounted.iter().flat_map(|each| each.needed.iter().copied()));
    shapes.extend(counts.map(|name| with_argument(analysis, profiled, Argument { name, value: MANY_ITERATIONS })));
    let shaping = analysis.details.iter().flat_map(|details| &details.shaping_arguments);
    for name in shaping {
        let Some(known) = profiled.arguments.iter().find(|argument| argument.name == *name) else { continue };
        let now = known.value;
        // Neighbours of a multiple of 32 are the pitches without a conflict that a fixed layout is most likely to spoil.
        let mut values = vec![now - 1, now + 1, now / 2, 2 * now, -now, 1, 31, 33];
        values.sort_unstable();
        values.dedup();
        let others = values.into_iter().filter(|&value| value != 0 && value != now);
        shapes.extend(others.map(|value| with_argument(analysis, profiled, Argument { value, ..*known })));
    }
    shapes
}

/// The profiled launch with another value for one argument, and as much dynamic memory as that needs.
fn with_argument(analysis: &Analysis<'_>, profiled: &LaunchShape, argument: Argument) -> LaunchShape {
    let kept = profiled.arguments.iter().copied().filter(|other| other.name != argument.name);
    let is_fixed = analysis.seen_launches().fix_argument(argument.name);
    LaunchShape {
        dynamic_bytes: None,
        arguments: kept.chain([argument]).collect(),
        varied: vec![argument],
        occurrence: if is_fixed { Occurrence::AfterAnEdit } else { Occurrence::Possible },
        ..profiled.clone()
    }
}
