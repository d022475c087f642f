//! This is what `tune --format json` prints: the JSON of `fix` for the patches that were kept, with their measured times,
//! and the patches that were taken back.

use schemars::JsonSchema;
use serde::Serialize;

use super::patch::{Compiler, changes};
use super::patch_json::{self, PatchJson, PlanJson, Trust};
use super::source_diff::DiffText;
use super::tuning::{failed_run, last_lines, shows_results, what_was_compared, why_taken_back};
use crate::analysis::patch::PatchPlan;
use crate::analysis::tune::{KernelTrials, MeasuredChange, ShapeTimes, Trial, Tuning};
use crate::fix::Replacement;
use crate::gpu::Estimate;

/// The whole output of `tune --format json`.
#[derive(Serialize, JsonSchema)]
pub struct TuningJson<'a> {
    #[serde(flatten)]
    plan: PlanJson<'a, KeptPatchJson<'a>>,
    taken_back: Vec<TakenBackJson<'a>>,
    /// What was compared between the unpatched and the patched program. It is null if no patch was tried.
    compared: Option<ComparisonJson>,
    /// Whether every candidate was tried.
    is_complete: bool,
}

#[derive(Serialize, JsonSchema)]
struct KeptPatchJson<'a> {
    #[serde(flatten)]
    patch: PatchJson<'a>,
    measured: MeasurementJson<'a>,
}

#[derive(Serialize, JsonSchema)]
struct TakenBackJson<'a> {
    kernel: &'a str,
    change: String,
    #[serde(flatten)]
    diff: DiffText,
    /// Why it was taken back.
    reason: String,
    /// The end of what a failed build or test printed.
    output: Option<String>,
    time_saved: Option<Estimate>,
    /// It is null if the patch failed before it was timed.
    measured: Option<MeasurementJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct MeasurementJson<'a> {
    /// The share of the kernel's time that the patch saves.
    saving: f64,
    /// The share by which runs of the same code differ.
    noise: f64,
    launches: Vec<ShapeTimesJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct ShapeTimesJson<'a> {
    kernel: &'a str,
    grid: Option<[u32; 3]>,
    block: Option<[u32; 3]>,
    /// The launches that were timed in each run.
    count: usize,
    before_ns: f64,
    after_ns: f64,
}

#[derive(Serialize, JsonSchema)]
struct ComparisonJson {
    description: String,
    /// False if no number of the output was compared, and there was no --test.
    may_show_results: bool,
}

impl<'a> MeasurementJson<'a> {
    fn new(change: &'a MeasuredChange) -> Self {
        let launch = |shape: &'a ShapeTimes| {
            let [before_ns, after_ns] = shape.nanoseconds().map(f64::round);
            let (grid, block) = (shape.grid.map(|grid| grid.0), shape.block.map(|block| block.0));
            ShapeTimesJson { kernel: &shape.kernel, grid, block, count: shape.launches, before_ns, after_ns }
        };
        Self { saving: change.saving(), noise: change.noise(), launches: change.shapes.iter().map(launch).collect() }
    }
}

/// Builds the JSON. The patches of `plan` are the kept ones, and `diff` turns replacements into a diff.
pub fn json<'a>(
    plan: &'a PatchPlan<'a>,
    tuning: Option<&'a Tuning<'a>>,
    compiler: Compiler,
    diff: &dyn Fn(&[Replacement]) -> Vec<u8>,
) -> TuningJson<'a> {
    let kernels = || tuning.into_iter().flat_map(|tuning| &tuning.kernels);
    let kept = |mut patch: PatchJson<'a>, (_, change)| {
        patch.trust = Trust::Measured;
        KeptPatchJson { patch, measured: MeasurementJson::new(change) }
    };
    let taken_back = |trial: &'a Trial<'a>| TakenBackJson {
        kernel: trial.patch.analysis.kernel(),
        change: changes(&trial.patch),
        diff: DiffText::new(&diff(&trial.patch.replacements())),
        reason: why_taken_back(trial),
        output: failed_run(trial).map(|run| last_lines(run).join("\n")),
        time_saved: trial.patch.time_saved(),
        measured: trial.outcome.as_ref().ok().map(MeasurementJson::new),
    };
    TuningJson {
        plan: patch_json::json(plan, compiler, diff).with_patches(kernels().filter_map(KernelTrials::kept), kept),
        taken_back: kernels().flat_map(KernelTrials::taken_back).map(taken_back).collect(),
        compared: tuning.map(|tuning| ComparisonJson {
            description: what_was_compared(&tuning.check),
            may_show_results: shows_results(&tuning.check),
        }),
        is_complete: tuning.is_none_or(|tuning| tuning.stopped.is_none()),
    }
}
