//! Proposes *adjustments*: small edits in the author's own terms, which are guessed from the source and not proved.
//!
//! `rewrite` changes an array only if it understands every use of it. Much real code is beyond that, and some conflicts
//! are not cured by any layout. So this module suggests the edits that the author would try:
//!
//! | file | edit | example |
//! |---|---|---|
//! | `pitches` | Another value for a padding or a pitch | `#define SKEW 16` becomes `8` |
//! | `rotations` | An XOR in place of a rotation | `(chunk + row / 2) % 4` becomes `(chunk ^ row / 2) % 4` |
//! | `cached_copies` | cp.async through L1 | `cp.async.cg` becomes `cp.async.ca` |
//! | `lane_swaps` | Other elements for each lane | `lane / 4` becomes `swapped_lane / 4` |
//! | `lane_runs` | Shorter runs of elements for each lane | `x * 8 + j` becomes `x * 4 + j % 4 + j / 4 * 64` |
//! | `halving` | A reduction that halves its stride | `part[2 * gap * t]` becomes `part[t]` |
//!
//! A guess may be wrong, so none is applied or advised until `analysis/patch` has compiled it and compared the results
//! of the new code with those of the old. That check sees only the kernel. So `reach` makes sure here that an edit
//! touches nothing else, and `dynamic_sizes` that every launch still fits.
//!
//! `launch_bounds` has one more edit, which is only ever made beside another.

mod cached_copies;
mod dynamic_sizes;
mod halving;
mod knobs;
mod lane_runs;
mod lane_swaps;
mod launch_bounds;
mod pitched_rows;
mod pitches;
mod reach;
mod rotations;
mod survey;

use std::sync::Arc;

use self::dynamic_sizes::ResizedLaunch;
pub use self::knobs::TemplateChange;
pub use self::launch_bounds::LaunchBounds;
use self::survey::KernelSurvey;
use super::arrays::{PlacedArray, PlacedArrays};
use super::proposal::LayoutFix;
use super::refusal::Refusal;
use super::rewrite::{Replacement, check_string_takes};
use crate::profile::{Launch, Location};
use crate::replay::evidence::Evidence;
use crate::sass::SharedAccesses;

/// An edit that may remove conflicts, and may as well break the kernel.
#[derive(Clone, Debug)]
pub struct Adjustment {
    pub kind: AdjustmentKind,
    /// The replacements, of which no two overlap.
    pub replacements: Vec<Replacement>,
    /// What keeps the edit from being a patch even if the kernel passes every check. It can then still be advice.
    pub refusal: Option<Refusal>,
    /// An edit without which this one gains nothing, and that is made together with it.
    pub prerequisite: Option<Box<Adjustment>>,
}

/// What an adjustment changes.
#[derive(Clone, Debug)]
pub enum AdjustmentKind {
    Pitch(PitchChange),
    /// The sums on these lines, which rotate a row's elements, become XORs.
    Xor {
        lines: Vec<Location>,
    },
    /// The cp.async on these lines go through L1.
    CachedCopies {
        lines: Vec<Location>,
    },
    LaneOrder(LaneOrder),
}

/// Rows get another length.
#[derive(Clone, Debug)]
pub struct PitchChange {
    /// The name of the author's constant. Without one, the number is that of the array's last dimension.
    pub constant: Option<String>,
    /// Where the number is written.
    pub location: Location,
    pub before: i64,
    pub after: i64,
    /// The arrays whose rows change.
    pub arrays: Vec<Arc<PlacedArray>>,
    /// Set if the constant is an argument of the kernel's template, so that the kernel gets another name.
    pub template: Option<TemplateChange>,
    /// The dynamic shared size of each launch in the source, before and after.
    pub launches: Vec<ResizedLaunch>,
}

/// The lanes of a warp take other elements.
#[derive(Clone, Debug)]
pub struct LaneOrder {
    pub scheme: LaneScheme,
    /// Each text of the source that changes, with the text that takes its place.
    pub substitutions: Vec<[String; 2]>,
    /// The lines on which they do.
    pub lines: Vec<Location>,
}

/// How a [`LaneOrder`] deals out the elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneScheme {
    /// Two bits of a thread's index change places.
    SwappedBits,
    /// A thread takes this many runs of `length` elements, which lie far apart, instead of one long run.
    Runs { count: u32, length: u32 },
    /// A tree reduction starts with its longest stride instead of its shortest.
    HalvedStride,
}

/// The adjustments of one kernel. Of each inner list at most one can be made, and the most promising comes first.
#[derive(Clone, Debug, Default)]
pub struct Adjustments {
    /// A list for each constant or array.
    pub pitches: Vec<Vec<Adjustment>>,
    /// The lists of the other kinds, in the order in which to try them.
    pub others: Vec<Vec<Adjustment>>,
    /// How to limit the kernel's registers, if every launch allows that.
    pub launch_bounds: Option<LaunchBounds>,
}

impl Adjustments {
    /// Finds the adjustments of a launch. `fixes` are its layouts, whose patches need not be proposed again.
    pub fn of(
        launch: &Launch,
        accesses: &SharedAccesses<'_>,
        evidence: &Evidence,
        arrays: &PlacedArrays,
        fixes: &[LayoutFix],
    ) -> Self {
        let Some(source) = &arrays.source else { return Self::default() };
        let survey = KernelSurvey { launch, accesses, evidence, source };
        let cached_copies = cached_copies::propose(&survey);
        let lane_swaps = lane_swaps::propose(&survey, cached_copies.as_ref());
        let mut others = vec![
            Vec::from_iter(rotations::propose(&survey)),
            Vec::from_iter(cached_copies),
            lane_swaps,
            lane_runs::propose(&survey).into_iter().chain(halving::propose(&survey)).collect(),
        ];
        let mut pitches = pitches::propose(&survey, &arrays.all, fixes);
        for groups in [&mut pitches, &mut others] {
            for alternatives in groups.iter_mut() {
                alternatives.retain(|edit| check_string_takes(arrays.string.as_ref(), &edit.replacements).is_ok());
            }
            groups.retain(|alternatives| !alternatives.is_empty());
        }
        Self { pitches, others, launch_bounds: LaunchBounds::of(source) }
    }
}

impl PitchChange {
    /// Whether the dynamic shared size of some launch follows the change.
    pub fn resizes_launches(&self) -> bool {
        self.launches.iter().any(|launch| launch.before != launch.after)
    }
}

impl Adjustment {
    pub fn pitch(&self) -> Option<&PitchChange> {
        if let AdjustmentKind::Pitch(change) = &self.kind { Some(change) } else { None }
    }

    /// Whether threads then handle other elements than before.
    pub fn moves_lanes(&self) -> bool {
        matches!(self.kind, AdjustmentKind::LaneOrder(_))
    }

    /// Whether numbers are then added in another order, so that sums of floats round differently.
    pub fn reorders_sums(&self) -> bool {
        matches!(self.kind, AdjustmentKind::LaneOrder(LaneOrder { scheme: LaneScheme::HalvedStride, .. }))
    }

    /// Whether the edit may move the elements of `array`. A layout for that array was found and proved without the edit,
    /// and so cannot be combined with it.
    pub fn may_move(&self, array: &PlacedArray) -> bool {
        match &self.kind {
            // Parts of dynamic memory follow each other, so the others move with any that grows.
            AdjustmentKind::Pitch(change) => change.arrays.iter().any(|changed| {
                changed.is_dynamic && array.is_dynamic
                    || changed.buffers().iter().any(|id| array.buffers().contains(id))
            }),
            AdjustmentKind::Xor { .. } => true,
            AdjustmentKind::CachedCopies { .. } | AdjustmentKind::LaneOrder(_) => false,
        }
    }
}
