//! The launches to check a patch in: those that the source shows, and likely ones.

use super::comparison::{LaunchShape, Likelihood, UnpatchedBuild};
use crate::analysis::explain::LaunchAnalysis;
use crate::profile::{Argument, Dim3, Launch, MAX_BLOCK_THREADS, Metric};
use crate::replay::prediction::{self, LaunchOptions};

/// An argument that is unknown or no more than the first may count a loop, and is also tried at the second.
const FEW_ITERATIONS: i64 = 8;
const MANY_ITERATIONS: i64 = 1024;

pub fn replayed(kernels: &[Launch], shape: &LaunchShape) -> Option<Launch> {
    let kernel = kernels.iter().find(|kernel| kernel.name.plain == shape.kernel)?;
    let launch_options = LaunchOptions {
        block: Some(shape.block),
        grid: shape.grid,
        dynamic_bytes: shape.dynamic_bytes,
        arguments: &shape.arguments,
        ..LaunchOptions::default()
    };
    prediction::plan(vec![kernel.clone()], &launch_options, |_| true).pop().map(prediction::count)
}

pub fn profiled_shape(analysis: &LaunchAnalysis<'_>, kernel: &Launch, baseline: &UnpatchedBuild<'_>) -> LaunchShape {
    LaunchShape {
        kernel: kernel.name.plain.clone(),
        grid: analysis.launch.grid,
        block: analysis.launch.block.unwrap_or(Dim3([1; 3])),
        dynamic_bytes: analysis.launch.metrics.count(Metric::DynamicShared),
        arguments: baseline.behaviour.arguments.clone(),
        varied: Vec::new(),
        likelihood: Likelihood::Seen,
    }
}

/// What the source leaves open about a launch is as in the profiled one.
pub fn seen_shapes(analysis: &LaunchAnalysis<'_>, instances: &[Launch], profiled: &LaunchShape) -> Vec<LaunchShape> {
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
                likelihood: if launch.is_some_and(|launch| launch.block.is_some()) {
                    Likelihood::Seen
                } else {
                    Likelihood::Possible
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

/// Other blocks, and other values of one argument at a time.
pub fn likely_shapes(analysis: &LaunchAnalysis<'_>, kernel: &Launch, profiled: &LaunchShape) -> Vec<LaunchShape> {
    let likely = LaunchShape { dynamic_bytes: None, likelihood: Likelihood::Possible, ..profiled.clone() };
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
        let mut values =
            vec![now.wrapping_sub(1), now.wrapping_add(1), now / 2, now.wrapping_mul(2), now.wrapping_neg(), 1, 31, 33];
        values.sort_unstable();
        values.dedup();
        let others = values.into_iter().filter(|&value| value != 0 && value != now);
        shapes.extend(others.map(|value| with_argument(analysis, profiled, Argument { value, ..*known })));
    }
    shapes
}

/// The profiled launch with another value for one argument, and as much dynamic memory as that needs.
pub fn with_argument(analysis: &LaunchAnalysis<'_>, profiled: &LaunchShape, argument: Argument) -> LaunchShape {
    let kept = profiled.arguments.iter().copied().filter(|other| other.name != argument.name);
    let is_fixed = analysis.seen_launches().fix_argument(argument.name);
    LaunchShape {
        dynamic_bytes: None,
        arguments: kept.chain([argument]).collect(),
        varied: vec![argument],
        likelihood: if is_fixed { Likelihood::AfterAnEdit } else { Likelihood::Possible },
        ..profiled.clone()
    }
}
