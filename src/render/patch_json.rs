//! This is what `fix --format json` prints. It has the same words as the summary in `patch`, and a diff for each
//! kernel.

use schemars::JsonSchema;
use serde::Serialize;

use super::json::SCHEMA;
use super::patch::{advised_changes, advised_saving, cautions, changes};
use super::source_diff::DiffText;
use super::unpatched::{Compiler, advice, advice_cautions, doubt, reason};
use crate::analysis::patch::{Patch, PatchObstacle, PatchPlan, Rejection, Unpatched};
use crate::fix::Replacement;
use crate::gpu::Estimate;

/// What has checked a patch.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Trust {
    /// It ran in the user's program, which behaved as before and was faster.
    Measured,
    /// A compiler built it, and the new code was replayed.
    Compiled,
    /// Only our reading of the source supports it.
    Derived,
}

/// The patch of one kernel.
#[derive(Serialize, JsonSchema)]
pub struct PatchJson<'a> {
    kernel: &'a str,
    #[serde(flatten)]
    diff: DiffText,
    pub(super) trust: Trust,
    /// The kernel's excess wavefronts without the patch.
    excess_before: Option<u64>,
    /// Those that are predicted with it.
    excess_after: Option<u64>,
    /// The share of the kernel's time that the patch is estimated to save.
    time_saved: Option<Estimate>,
    /// What the patch does, in words.
    change: String,
    /// What to know before applying it, a sentence each.
    cautions: Vec<String>,
}

/// A conflict that got no patch.
#[derive(Serialize, JsonSchema)]
struct UnpatchedJson<'a> {
    kernel: &'a str,
    array: Option<&'a str>,
    /// Why there is no patch.
    reason: String,
    /// What to do by hand.
    advice: String,
    /// The share of the kernel's time that following the advice is estimated to save.
    time_saved: Option<Estimate>,
    /// The advice as a diff, if it was compiled.
    diff: Option<String>,
    /// The exact bytes of that diff in Base64, if they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    diff_base64: Option<String>,
}

/// The whole output of `fix --format json`.
// `P` describes a patch, of which `tune` has more to say.
#[derive(Serialize, JsonSchema)]
pub struct PlanJson<'a, P> {
    schema: u32,
    /// One for each kernel that gets a patch. Any of them can be applied together.
    patches: Vec<P>,
    unpatched: Vec<UnpatchedJson<'a>>,
    uncompiled: Vec<UncompiledJson<'a>>,
}

/// A kernel whose unpatched source nvcc could not compile.
#[derive(Serialize, JsonSchema)]
struct UncompiledJson<'a> {
    kernel: &'a str,
    /// The compiler's error. There is none if the file compiled, but did not hold the kernel.
    message: Option<&'a str>,
}

impl<'a> PatchJson<'a> {
    fn new(patch: &'a Patch<'a>, diff: &[u8]) -> Self {
        Self {
            kernel: patch.analysis.kernel(),
            diff: DiffText::new(diff),
            trust: if patch.measures.is_some() { Trust::Compiled } else { Trust::Derived },
            excess_before: patch.analysis.figures.excess(),
            excess_after: patch.excess_after(),
            time_saved: patch.time_saved(),
            change: changes(patch),
            cautions: cautions(patch),
        }
    }
}

impl<'a> UnpatchedJson<'a> {
    fn new(unpatched: &'a Unpatched<'a>, compiler: Compiler) -> Self {
        Self {
            kernel: unpatched.analysis.kernel(),
            array: unpatched.best.and_then(|best| best.array.name.as_deref()),
            reason: match &unpatched.obstacle {
                PatchObstacle::Rejected(Rejection::DoesNotBuild(message)) => {
                    format!("{}:\n{message}", reason(unpatched, compiler))
                }
                _ => reason(unpatched, compiler),
            },
            advice: [vec![advice(unpatched)], advice_cautions(unpatched)].concat().join(" "),
            time_saved: advised_saving(unpatched),
            diff: None,
            diff_base64: None,
        }
    }
}

impl<'a, P> PlanJson<'a, P> {
    /// The same plan, with each patch described by what `describe` makes of it and of the next of `details`.
    pub(super) fn with_patches<Detail, Q>(
        self,
        details: impl Iterator<Item = Detail>,
        describe: impl Fn(P, Detail) -> Q,
    ) -> PlanJson<'a, Q> {
        let Self { schema, patches, unpatched, uncompiled } = self;
        let patches = std::iter::zip(patches, details).map(|(patch, detail)| describe(patch, detail)).collect();
        PlanJson { schema, patches, unpatched, uncompiled }
    }
}

/// Builds the JSON. `diff` turns one patch's replacements into a diff against the user's files.
pub fn json<'a>(
    plan: &'a PatchPlan<'a>,
    compiler: Compiler,
    diff: &dyn Fn(&[Replacement]) -> Vec<u8>,
) -> PlanJson<'a, PatchJson<'a>> {
    let uncompiled = plan.uncompiled.iter().map(|(analysis, error)| UncompiledJson {
        kernel: analysis.kernel(),
        message: error.as_ref().map(|error| &*error.0),
    });
    let advised = plan.advised.iter().map(|advised| {
        let DiffText { diff, diff_base64 } = DiffText::new(&diff(&advised.patch.replacements()));
        UnpatchedJson {
            kernel: advised.patch.analysis.kernel(),
            array: None,
            reason: doubt(advised, compiler),
            advice: advised_changes(advised),
            time_saved: advised.patch.time_saved(),
            diff: Some(diff),
            diff_base64,
        }
    });
    PlanJson {
        schema: SCHEMA,
        patches: std::iter::zip(&plan.patches, plan.replacements_by_patch())
            .map(|(patch, replacements)| PatchJson::new(patch, &diff(&replacements)))
            .collect(),
        unpatched: advised
            .chain(plan.unpatched.iter().map(|unpatched| UnpatchedJson::new(unpatched, compiler)))
            .collect(),
        uncompiled: uncompiled.collect(),
    }
}
