//! Defines a kernel's [`Patch`], which grows by one edit at a time, and how two patches compare.

use super::effects::PatchEffects;
use super::outcome::{PatchMeasures, Rejection};
use crate::analysis::explain::LaunchAnalysis;
use crate::fix::{Adjustment, BlocksPerSm, LayoutFix, Refusal, Replacement, combined};
use crate::gpu::Estimate;
use crate::gpu::timing::NEGLIGIBLE;
use crate::profile::{Launch, total};

/// A patch whose estimated range reaches down to a clear loss, or that spills registers, is accepted only if its estimate
/// is a saving of at least this share of the time.
const LEAST_UNSURE_SAVING: f64 = 0.05;
/// The weight of wavefronts in a patch's cost. Where another bottleneck, such as DRAM, gives two patches the same time,
/// the one with fewer wavefronts is still better.
const WAVEFRONT_WEIGHT: f64 = 0.05;

/// One of the edits that a patch is made of.
#[derive(Clone, Copy)]
pub enum PatchEdit<'a> {
    Layout(&'a LayoutFix),
    Adjustment(&'a Adjustment),
}

/// The edits chosen for one kernel.
#[derive(Clone)]
pub struct Patch<'a> {
    pub analysis: &'a LaunchAnalysis<'a>,
    /// At most one layout for each array.
    pub fixes: Vec<&'a LayoutFix>,
    pub adjustments: Vec<&'a Adjustment>,
    /// The blocks on an SM that the patch asks for with `__launch_bounds__`, if it does.
    pub least_blocks: Option<u64>,
    /// What the compiled patch was found to do. None if it was not compiled.
    pub measures: Option<PatchMeasures>,
    /// Other edits, which the author could make instead and which may do better.
    pub alternative: Option<Box<AdvisedPatch<'a>>>,
    /// Other patches that passed every check too, the most promising first. There are some only if a measurement decides.
    pub runners_up: Vec<Patch<'a>>,
}

/// A patch with a guessed edit that was compiled, found faster and not refuted, but that is only advice.
#[derive(Clone)]
pub struct AdvisedPatch<'a> {
    pub patch: Patch<'a>,
    pub doubt: PatchDoubt,
}

/// Why an [`AdvisedPatch`] is not applied.
#[derive(Clone)]
pub enum PatchDoubt {
    /// The kernel passed every check, but the source has something else in the way.
    Refused(Refusal),
    /// The kernel's results could not be compared well enough.
    Unproved(Rejection),
}

impl<'a> Patch<'a> {
    /// The patch that changes nothing.
    pub fn empty(analysis: &'a LaunchAnalysis<'a>) -> Self {
        Self {
            analysis,
            fixes: Vec::new(),
            adjustments: Vec::new(),
            least_blocks: None,
            measures: None,
            alternative: None,
            runners_up: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.fixes.is_empty() && self.adjustments.is_empty()
    }

    /// This patch with one more edit. The result is not compiled yet.
    pub(super) fn with(&self, edit: PatchEdit<'a>) -> Self {
        let mut larger = Self { measures: None, ..self.clone() };
        match edit {
            PatchEdit::Layout(fix) => larger.fixes.push(fix),
            PatchEdit::Adjustment(adjustment) => {
                let is_missing =
                    |needed: &&Adjustment| self.adjustments.iter().all(|made| made.replacements != needed.replacements);
                larger.adjustments.extend(adjustment.prerequisite.as_deref().filter(is_missing));
                larger.adjustments.push(adjustment);
            }
        }
        larger
    }

    /// This patch with a request for as many blocks on an SM as there were, if its `measures` show that it loses some to
    /// its registers and the kernel can be given launch bounds. The result is not compiled yet.
    pub(super) fn with_launch_bounds(&self, measures: &PatchMeasures) -> Option<Self> {
        self.analysis.adjustments().launch_bounds.as_ref()?;
        let ([blocks_before, blocks_after], [registers_before, registers_after]) =
            (measures.blocks_per_sm?, measures.registers?);
        let loses_blocks = blocks_after < blocks_before && registers_after > registers_before;
        if !loses_blocks || self.least_blocks.is_some() {
            return None;
        }
        Some(Self { least_blocks: Some(blocks_before), measures: None, ..self.clone() })
    }

    /// All edits of the source, sorted by file and position.
    pub fn replacements(&self) -> Vec<Replacement> {
        replacements_of([self], &mut Vec::new())
    }

    /// The edits other than those of the layouts.
    fn other_replacements(&self) -> impl Iterator<Item = Replacement> {
        let bounds = self.analysis.adjustments().launch_bounds.as_ref().zip(self.least_blocks);
        let of_adjustments = self.adjustments.iter().flat_map(|adjustment| &adjustment.replacements);
        of_adjustments.cloned().chain(bounds.map(|(bounds, blocks)| bounds.for_blocks(blocks)))
    }

    pub(super) fn effects(&self) -> PatchEffects<'_> {
        PatchEffects { fixes: &self.fixes, adjustments: &self.adjustments }
    }

    /// The layouts that were not tried, and that remove more excess than those which this patch gives the same arrays.
    pub fn better_advice(&self) -> impl Iterator<Item = &'a LayoutFix> {
        self.fixes.iter().filter_map(|patched| {
            let best = self.analysis.fixes().iter().find(|fix| fix.is_alternative_to(patched))?;
            let was_tried = best.rewrite.is_some() && (self.measures.is_some() || best.needs_no_compiler());
            (!was_tried && best.gain() > patched.gain()).then_some(best)
        })
    }

    /// The estimated share of the launch's time that the patch saves, from the compiled code if there is any.
    pub fn time_saved(&self) -> Option<Estimate> {
        match &self.measures {
            Some(measures) => measures.time_saved,
            None => self.analysis.saving_of(&self.fixes),
        }
    }

    /// The excess wavefronts that the launch is left with. None if its excess is unknown.
    pub fn excess_after(&self) -> Option<u64> {
        let before = self.analysis.figures.excess()?;
        let removed = total(self.fixes.iter().map(|fix| fix.excess_before.saturating_sub(fix.excess_after)));
        Some(self.measures.as_ref().map_or(before.saturating_sub(removed), |proof| proof.excess_after))
    }

    /// Whether the patch removes half of the excess, or saves half of what the excess costs.
    pub(super) fn leaves_little(&self) -> bool {
        let savings = self.time_saved().zip(self.analysis.savings.excess_cost);
        self.excess_after().zip(self.analysis.figures.excess()).is_none_or(|(after, before)| after <= before / 2)
            || savings.is_some_and(|(saved, cost)| saved.estimate >= cost.estimate / 2.0)
    }

    /// The bytes of dynamic, or else static, shared memory that the patch adds to the profiled launch.
    pub(super) fn extra_bytes(&self, is_dynamic: bool) -> u64 {
        total(self.fixes.iter().filter(|fix| fix.array.is_dynamic == is_dynamic).map(|fix| fix.extra_launch_bytes()))
    }

    /// How many blocks fit on an SM without the patch and with it. This counts the added shared memory, but no change
    /// in registers.
    pub fn blocks_per_sm(&self) -> Option<BlocksPerSm> {
        BlocksPerSm::with_extra_bytes(self.analysis.launch, self.extra_bytes(false) + self.extra_bytes(true))
    }

    /// Whether the edits leave each other's text and arrays alone, and together still fit in shared memory.
    pub(super) fn is_possible(&self) -> bool {
        let growths = || self.fixes.iter().filter_map(|fix| Some(fix.rewrite.as_ref()?.growth));
        let most_bytes = total(growths().map(|growth| growth.most_bytes));
        let is_moved = |fix: &&LayoutFix| self.adjustments.iter().any(|adjustment| adjustment.may_move(&fix.array));
        // Each pitch knows only what it alone does to the launches' sizes.
        let pitches = self.adjustments.iter().filter_map(|adjustment| adjustment.pitch());
        let resizing = pitches.filter(|pitch| pitch.resizes_launches());
        !has_overlap(&self.replacements())
            && !self.fixes.iter().any(is_moved)
            && resizing.count() <= 1
            && growths().filter_map(|growth| growth.room).all(|room| most_bytes <= room)
            && self.blocks_per_sm().is_none_or(|blocks| blocks.after > 0)
    }

    /// Ranks patches, the lowest first. The cost is the estimated time as a multiple of the unpatched time, plus a
    /// little for the wavefronts. Without an estimate, the time is taken to follow the wavefronts. A patch
    /// that is not compiled counts as no change.
    pub(super) fn cost(&self) -> f64 {
        let Some(measures) = &self.measures else { return 1.0 + WAVEFRONT_WEIGHT };
        match measures.time_saved {
            Some(saved) => 1.0 - saved.estimate + WAVEFRONT_WEIGHT * measures.work,
            None => measures.work + WAVEFRONT_WEIGHT * measures.work,
        }
    }

    /// Whether this patch costs less than `other`, and either cannot clearly lose time or promises enough to risk it.
    pub(super) fn is_faster_than(&self, other: &Self) -> bool {
        let spills = self.measures.as_ref().is_some_and(|measures| measures.more_stack_bytes > 0);
        let is_sure = |saved: Estimate| saved.low > -2.0 * NEGLIGIBLE && !spills;
        self.cost() < other.cost()
            && self.time_saved().is_none_or(|saved| is_sure(saved) || saved.estimate >= LEAST_UNSURE_SAVING)
    }

    /// Whether the compiled patch takes fewer wavefronts than no patch, and its range reaches up to a gain.
    pub(super) fn may_gain(&self) -> bool {
        self.measures.as_ref().is_some_and(|measures| measures.work < 1.0)
            && self.time_saved().is_none_or(|saved| saved.high > 0.0)
    }

    /// Gives each launch of an instance whose template arguments the patch changes the name that it had among the
    /// `unpatched` launches.
    pub fn restore_launch_names(&self, patched: &mut [Launch], unpatched: &[Launch]) {
        for launch in patched {
            if let Some(original) = unpatched.iter().find(|original| self.effects().renames(original, launch)) {
                launch.name = original.name.clone();
            }
        }
    }

    /// Whether this patch is worth naming beside `other`. A new order of lanes also is if it lies within the other's range,
    /// since it changes the global accesses too, and the estimate does not follow those.
    pub(super) fn may_beat(&self, other: &Self) -> bool {
        let is_in_range = self
            .time_saved()
            .zip(other.time_saved())
            .is_some_and(|(ours, theirs)| ours.estimate >= theirs.low.max(LEAST_UNSURE_SAVING));
        self.cost() + NEGLIGIBLE < other.cost() || is_in_range && !self.effects().keeps_lanes()
    }
}

/// The edits of several patches together, sorted by file and position. The functions that they define get names that are
/// not among `taken_names`, and are added to those.
pub fn replacements_of<'p>(
    patches: impl IntoIterator<Item = &'p Patch<'p>> + Clone,
    taken_names: &mut Vec<String>,
) -> Vec<Replacement> {
    let fixes = patches.clone().into_iter().flat_map(|patch| &patch.fixes);
    let mut all = combined(&Vec::from_iter(fixes.filter_map(|fix| fix.rewrite.as_ref())), taken_names);
    all.extend(patches.into_iter().flat_map(Patch::other_replacements));
    Replacement::sorted(all)
}

/// Whether any two of the replacements change the same text.
pub fn has_overlap(replacements: &[Replacement]) -> bool {
    for (position, replacement) in replacements.iter().enumerate() {
        if replacements[..position].iter().any(|earlier| earlier.overlaps(replacement)) {
            return true;
        }
    }
    false
}
