//! Decides how each compiled kernel is launched: as its code requires, as the user says, or as it was profiled.
//!
//! Where those three disagree, the earlier one wins. To find how a kernel was profiled, [`plan`] matches it by name
//! with the launches in the reports of `--like`, and each different match becomes the *model* of one launch, which
//! takes its grid and block from it. `counts` then counts each [`PlannedLaunch`].

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::gpu::occupancy::{chosen_carve_out, record_limits};
use crate::gpu::specs::SmLimits;
use crate::profile::{Argument, Dim3, KernelName, Launch, LikeLaunch, Metric, Profile, Workload};

/// What the user has said about how to launch compiled code. It applies to every kernel.
#[derive(Clone, Default)]
pub struct LaunchOptions<'a> {
    pub block: Option<Dim3>,
    pub grid: Option<Dim3>,
    /// The dynamic shared memory of one block.
    pub dynamic_bytes: Option<u64>,
    pub arguments: &'a [Argument],
    /// The reports whose launches serve as models.
    pub like: &'a [Profile],
    /// For each kernel that has another name than in those reports, its name there and its name in the compiled code.
    pub renamed: Vec<(&'a str, &'a str)>,
}

/// A launch that has its grid and block, if anything gives them, and no counts yet.
pub struct PlannedLaunch<'a> {
    pub launch: Launch,
    /// The profiled launch that it takes after.
    pub model: Option<&'a Launch>,
}

/// A profiled launch that compiled code may take after.
#[derive(Clone, Copy)]
struct ModelLaunch<'a> {
    /// The report that holds the launch, as the user named it.
    input: &'a str,
    launch: &'a Launch,
}

/// Plans one launch for each different model of each kernel, and one for a kernel without a model. It leaves out those
/// for which `admits` is false, and sorts the rest by their ids.
///
/// A launch gets its model's id. Those without a model are numbered after all profiled launches.
pub fn plan<'a>(
    kernels: Vec<Launch>,
    options: &LaunchOptions<'a>,
    admits: impl Fn(&Launch) -> bool,
) -> Vec<PlannedLaunch<'a>> {
    let finder = ModelFinder::new(&kernels, options);
    let first_free_id = finder.all.iter().map(|model| model.launch.id.saturating_add(1)).max().unwrap_or(0);
    let mut planned = Vec::new();
    for kernel in &kernels {
        let (kernel, models) = finder.find(kernel);
        if models.is_empty() {
            let launch = Launch { id: kernel.id.saturating_add(first_free_id), ..kernel };
            let launch = configured(launch, options, None);
            if admits(&launch) {
                planned.push(PlannedLaunch { launch, model: None });
            }
            continue;
        }
        let mut used_models: Vec<&Launch> = Vec::new();
        for model in models {
            let launch = Launch { id: model.launch.id, nvtx: model.launch.nvtx.clone(), ..kernel.clone() };
            if admits(&launch) && !used_models.iter().any(|used| ran_alike(used, model.launch)) {
                used_models.push(model.launch);
                planned.push(PlannedLaunch {
                    launch: configured(launch, options, Some(model)),
                    model: Some(model.launch),
                });
            }
        }
    }
    planned.sort_by_key(|planned| planned.launch.id);
    planned
}

/// Matches compiled kernels with profiled launches.
struct ModelFinder<'a, 'b> {
    /// Every profiled launch of a single kernel whose block is known.
    all: Vec<ModelLaunch<'a>>,
    /// The same launches, by their function's name without namespaces and template arguments.
    by_function: FxHashMap<&'a str, Vec<ModelLaunch<'a>>>,
    /// How many compiled kernels have each function name. The instances of a template share one.
    compiled_instances: FxHashMap<&'b str, usize>,
    renamed: &'b [(&'a str, &'a str)],
}

impl<'a, 'b> ModelFinder<'a, 'b> {
    fn new(kernels: &'b [Launch], options: &'b LaunchOptions<'a>) -> Self {
        let mut finder = Self {
            all: Vec::new(),
            by_function: FxHashMap::default(),
            compiled_instances: FxHashMap::default(),
            renamed: &options.renamed,
        };
        for profile in options.like {
            for launch in &profile.launches {
                if launch.workload == Workload::Kernel && launch.block.is_some() && launch.prediction.is_none() {
                    let model = ModelLaunch { input: &profile.input, launch };
                    finder.all.push(model);
                    finder.by_function.entry(launch.name.function()).or_default().push(model);
                }
            }
        }
        for kernel in kernels {
            *finder.compiled_instances.entry(kernel.name.function()).or_default() += 1;
        }
        finder
    }

    /// Returns a kernel's models, and the kernel with its name as ncu spells it, by which `diff` finds it again.
    fn find(&self, kernel: &Launch) -> (Launch, Vec<ModelLaunch<'a>>) {
        let namesakes = self.by_function.get(kernel.name.function()).map_or(&[][..], Vec::as_slice);
        let exact: Vec<_> =
            namesakes.iter().copied().filter(|model| is_same_kernel(&model.launch.name, &kernel.name)).collect();
        let mut kernel = kernel.clone();
        if let Some(model) = exact.first() {
            kernel.name.plain = model.launch.name.plain.clone();
        }
        let models = if let Some(old_name) = self.old_name(&kernel) {
            self.all.iter().copied().filter(|model| model.launch.is_called(old_name)).collect()
        } else if exact.is_empty() && self.compiled_instances[kernel.name.function()] == 1 && is_one_kernel(namesakes) {
            // A template has one instance on each side, so this is the profiled one with a changed template argument.
            namesakes.to_vec()
        } else {
            exact
        };
        (kernel, models)
    }

    /// Returns the name that the user says a kernel had in the reports. A new name that is a number means a launch
    /// and not a kernel, so it does not count here.
    fn old_name(&self, kernel: &Launch) -> Option<&'a str> {
        let pair =
            self.renamed.iter().find(|(_, new_name)| new_name.parse::<u32>().is_err() && kernel.is_called(new_name));
        pair.map(|&(old_name, _)| old_name)
    }
}

/// Tells whether two names mean the same instance of a kernel. ncu spells constants differently from our demangler, so
/// the profiled kernel's symbol is demangled again where the report has it.
fn is_same_kernel(profiled: &KernelName, compiled: &KernelName) -> bool {
    match &profiled.mangled {
        Some(symbol) if !symbol.is_empty() => KernelName::from_symbol(symbol).plain == compiled.plain,
        _ => profiled.unqualified() == compiled.unqualified(),
    }
}

/// Tells whether all these launches are of the same instance of a kernel.
fn is_one_kernel(models: &[ModelLaunch<'_>]) -> bool {
    models.iter().all(|model| model.launch.name.plain == models[0].launch.name.plain)
}

/// Tells whether two profiled launches had the same configuration and did the same work, so that one model serves.
fn ran_alike(a: &Launch, b: &Launch) -> bool {
    (a.grid, a.block, a.shared_bytes()) == (b.grid, b.block, b.shared_bytes())
        && chosen_carve_out(a) == chosen_carve_out(b)
        && a.instructions_executed() == b.instructions_executed()
        && a.cost() == b.cost()
}

/// Gives a launch its block, grid, shared memory, occupancy limits and arguments. If nothing gives a grid, it gets one
/// block.
fn configured(mut launch: Launch, options: &LaunchOptions<'_>, model: Option<ModelLaunch<'_>>) -> Launch {
    let profiled = model.map(|model| model.launch);
    launch.block = launch.block.or(options.block).or(profiled.and_then(|profiled| profiled.block));
    let grid = options.grid.or(profiled.and_then(|profiled| profiled.grid));
    launch.grid = if launch.block.is_some() { Some(grid.unwrap_or(Dim3([1; 3]))) } else { None };

    let given_bytes = options.dynamic_bytes.or(launch.metrics.count(Metric::DynamicShared));
    if let Some(bytes) = given_bytes.or(profiled.and_then(|profiled| profiled.metrics.count(Metric::DynamicShared))) {
        launch.metrics.set(Metric::DynamicShared, bytes as f64);
    }
    if let Some(profiled) = profiled
        && profiled.arch == launch.arch
        && let Some(bytes) = chosen_carve_out(profiled)
    {
        launch.metrics.set(Metric::CarveOut, bytes as f64);
    }
    if let (Some(sm), Some(block)) = (launch.arch.and_then(SmLimits::of), launch.block) {
        record_limits(sm, block, &mut launch.metrics);
    }

    let prediction = Arc::make_mut(launch.prediction.get_or_insert_default());
    prediction.lacks_grid = grid.is_none();
    prediction.arguments = options.arguments.to_vec();
    prediction.like = model.map(|model| LikeLaunch {
        input: model.input.to_owned(),
        id: model.launch.id,
        gave_dynamic_bytes: given_bytes.is_none(),
    });
    launch
}
