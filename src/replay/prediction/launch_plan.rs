//! How a compiled kernel is launched: as the user says, as it was profiled, or as its code requires.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::gpu::occupancy::{SmLimits, chosen_carve_out};
use crate::profile::{Argument, Dim3, KernelName, Launch, LikeLaunch, Metric, Profile, Workload};

#[derive(Clone, Default)]
pub struct LaunchOptions<'a> {
    pub block: Option<Dim3>,
    pub grid: Option<Dim3>,
    pub dynamic_bytes: Option<u64>,
    pub arguments: &'a [Argument],
    /// Launches to take after.
    pub like: &'a [Profile],
    /// A profiled kernel's name, and the one that it has now.
    pub renamed: Vec<(&'a str, &'a str)>,
}

/// A launch with its shape, and no counts yet.
pub struct PlannedLaunch<'a> {
    pub launch: Launch,
    pub model: Option<&'a Launch>,
}

/// A profiled launch, with the input that it is in.
type ModelLaunch<'a> = (&'a str, &'a Launch);

/// One launch for each kernel, or for each different launch that it takes after.
pub fn plan<'a>(
    kernels: Vec<Launch>,
    launch_options: &LaunchOptions<'a>,
    admits: impl Fn(&Launch) -> bool,
) -> Vec<PlannedLaunch<'a>> {
    let profiled =
        launch_options.like.iter().flat_map(|profile| profile.launches.iter().map(|launch| (&*profile.input, launch)));
    let profiled: Vec<_> = profiled
        .filter(|(_, launch)| {
            launch.workload == Workload::Kernel && launch.block.is_some() && launch.prediction.is_none()
        })
        .collect();
    let first_free_id = profiled.iter().map(|(_, launch)| launch.id.saturating_add(1)).max().unwrap_or(0);
    let mut by_function: FxHashMap<&str, Vec<ModelLaunch<'a>>> = FxHashMap::default();
    for &model in &profiled {
        by_function.entry(model.1.name.function()).or_default().push(model);
    }
    let mut instances: FxHashMap<&str, usize> = FxHashMap::default();
    for kernel in &kernels {
        *instances.entry(kernel.name.function()).or_default() += 1;
    }

    let mut planned = Vec::new();
    for kernel in &kernels {
        let namesakes = by_function.get(kernel.name.function()).map_or(&[][..], Vec::as_slice);
        let same: Vec<_> =
            namesakes.iter().copied().filter(|(_, model)| is_same_kernel(&model.name, &kernel.name)).collect();
        // The name is kept as ncu spells it, by which `diff` finds it again.
        let name = same.first().map_or(&kernel.name, |(_, model)| &model.name).plain.clone();
        let kernel = Launch { name: KernelName { plain: name, ..kernel.name.clone() }, ..kernel.clone() };
        let models =
            match launch_options.renamed.iter().find(|(_, now)| now.parse::<u32>().is_err() && kernel.is_called(now)) {
                Some((before, _)) => profiled.iter().copied().filter(|(_, model)| model.is_called(before)).collect(),
                // The one instance of a template follows the profiled one, though an argument has changed.
                None if same.is_empty() && instances[kernel.name.function()] == 1 && is_one_kernel(namesakes) => {
                    namesakes.to_vec()
                }
                None => same,
            };
        if models.is_empty() {
            let launch =
                shaped(Launch { id: kernel.id.saturating_add(first_free_id), ..kernel.clone() }, launch_options, None);
            planned.extend(admits(&launch).then_some(PlannedLaunch { launch, model: None }));
        }
        let mut kept: Vec<&Launch> = Vec::new();
        for (input, model) in models {
            let launch = Launch { id: model.id, nvtx: model.nvtx.clone(), ..kernel.clone() };
            if admits(&launch) && !kept.iter().any(|other| ran_alike(other, model)) {
                kept.push(model);
                planned.push(PlannedLaunch {
                    launch: shaped(launch, launch_options, Some((input, model))),
                    model: Some(model),
                });
            }
        }
    }
    planned.sort_by_key(|planned| planned.launch.id);
    planned
}

/// `compiled` was demangled by us, and ncu spells constants in another way.
fn is_same_kernel(profiled: &KernelName, compiled: &KernelName) -> bool {
    match &profiled.mangled {
        Some(symbol) if !symbol.is_empty() => KernelName::from_symbol(symbol).plain == compiled.plain,
        _ => profiled.unqualified() == compiled.unqualified(),
    }
}

fn is_one_kernel(models: &[ModelLaunch<'_>]) -> bool {
    models.iter().all(|(_, model)| model.name.plain == models[0].1.name.plain)
}

fn ran_alike(a: &Launch, b: &Launch) -> bool {
    let shape = |launch: &Launch| (launch.grid, launch.block, launch.shared_bytes(), chosen_carve_out(launch));
    shape(a) == shape(b) && a.instructions_executed() == b.instructions_executed() && a.cost() == b.cost()
}

fn shaped(mut launch: Launch, launch_options: &LaunchOptions<'_>, model: Option<ModelLaunch<'_>>) -> Launch {
    let profiled = model.map(|(_, launch)| launch);
    let own_bytes = launch_options.dynamic_bytes.or(launch.metrics.count(Metric::DynamicShared));
    launch.block = launch.block.or(launch_options.block).or(profiled.and_then(|model| model.block));
    let grid = launch_options.grid.or(profiled.and_then(|model| model.grid));
    launch.grid = launch.block.map(|_| grid.unwrap_or(Dim3([1; 3])));
    if let Some(bytes) = own_bytes.or(profiled.and_then(|model| model.metrics.count(Metric::DynamicShared))) {
        launch.metrics.set(Metric::DynamicShared, bytes as f64);
    }
    if let Some(bytes) = profiled.filter(|model| model.arch == launch.arch).and_then(chosen_carve_out) {
        launch.metrics.set(Metric::CarveOut, bytes as f64);
    }
    if let (Some(sm), Some(block)) = (launch.arch.and_then(SmLimits::of), launch.block) {
        sm.describe(block, &mut launch.metrics);
    }
    let prediction = Arc::make_mut(launch.prediction.get_or_insert_default());
    prediction.lacks_grid = grid.is_none();
    prediction.arguments = launch_options.arguments.to_vec();
    prediction.like = model.map(|(input, model)| LikeLaunch {
        input: input.to_owned(),
        id: model.id,
        gave_dynamic_bytes: own_bytes.is_none(),
    });
    launch
}
