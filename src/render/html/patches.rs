//! This holds what `fix` would do for each kernel, in the words of its own summary, for the Fix box of the page.

use rustc_hash::FxHashMap;

use super::data::PagePatch;
use crate::analysis::explain::LaunchAnalysis;
use crate::analysis::patch::PatchPlan;
use crate::fix::{Layout, Replacement};
use crate::profile::Launch;
use crate::render::patch::{Compiler, cautions, changes, how_it_was_checked, no_patch, why_left_alone};
use crate::render::savings::saving;
use crate::render::source_diff::DiffText;

/// The outcome for each launch that a plan considered, by the launch's address.
#[derive(Default)]
pub struct PagePatches(FxHashMap<*const Launch, KernelOutcome>);

/// What a plan has for one kernel.
#[derive(Default)]
pub(super) struct KernelOutcome {
    pub patch: Option<PagePatch>,
    /// The layout that the patch gives each array, with the array's first address.
    pub layouts: Vec<(u32, Layout)>,
    /// Why the kernel or one of its arrays has no patch, a sentence each.
    pub reasons: Vec<String>,
}

impl PagePatches {
    /// Words a plan that was made without a compiler. `diff` turns one patch's replacements into a diff.
    pub fn new(plan: &PatchPlan<'_>, diff: &dyn Fn(&[Replacement]) -> Vec<u8>) -> Self {
        let mut patches = Self::default();
        for (patch, replacements) in std::iter::zip(&plan.patches, plan.replacements_by_patch()) {
            let outcome = patches.entry(patch.analysis);
            outcome.layouts = patch.fixes.iter().map(|fix| (fix.array.addresses.start, fix.layout)).collect();
            outcome.patch = Some(PagePatch {
                change: format!("{}.{}", changes(patch), saving(patch.time_saved())),
                trust: how_it_was_checked(patch, Compiler::NotFound),
                cautions: cautions(patch),
                text: DiffText::new(&diff(&replacements)),
            });
        }
        for unpatched in &plan.unpatched {
            patches.entry(unpatched.analysis).reasons.push(no_patch(unpatched, Compiler::OnPage));
        }
        for analysis in &plan.left_alone {
            patches.entry(analysis).reasons.push(why_left_alone(analysis));
        }
        patches
    }

    fn entry(&mut self, analysis: &LaunchAnalysis<'_>) -> &mut KernelOutcome {
        self.0.entry(analysis.launch).or_default()
    }

    pub(super) fn of(&self, analysis: &LaunchAnalysis<'_>) -> Option<&KernelOutcome> {
        self.0.get(&std::ptr::from_ref(analysis.launch))
    }
}
