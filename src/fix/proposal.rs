//! The result of the search: a new layout for one array, what it gains, and what to know before applying it.
//!
//! `search` builds each [`LayoutFix`]. `analysis` estimates the time that it saves and chooses which ones go into a
//! patch, and `render/fix.rs` puts it into words.

use std::sync::Arc;

use super::arrays::PlacedArray;
use super::formula::Formula;
use super::layouts::{CuteSwizzle, Layout, Placement, SourceEdit};
use super::refusal::Refusal;
use super::rewrite::{EditStyle, Replacement, Rewrite};
use crate::gpu::banks::LaneRequest;
use crate::gpu::occupancy::blocks_per_sm;
use crate::gpu::timing::{AccessChange, LaunchChange};
use crate::profile::{Launch, Location, PerAccess, total};

/// A proposed layout for one array, with its predicted effect on the profiled launch.
#[derive(Clone, Debug)]
pub struct LayoutFix {
    pub array: Arc<PlacedArray>,
    pub layout: Layout,
    /// The layout as the array's author would describe it.
    pub edit: SourceEdit,
    /// The edit as replacements of source text. It is `None` without the array's source, or if a caution names a
    /// refusal.
    pub rewrite: Option<Rewrite>,
    /// What the layout does to each access of the array, for the timing model.
    pub changes: PerAccess<AccessChange>,
    /// The fewest bytes that a lane moves in any access to the array, if an access could be decoded.
    pub narrowest_access_bytes: Option<u32>,
    /// The excess wavefronts of the array's accesses in the present layout.
    pub excess_before: u64,
    /// The excess wavefronts under the layout. Accesses that are not trusted are assumed to stay as they are.
    pub excess_after: u64,
    /// The unreported excess in the present layout: wavefronts that replay finds and ncu's Source page does not show.
    pub hidden_before: u64,
    /// The unreported excess under the layout.
    pub hidden_after: u64,
    /// Whether the four figures of excess are totals for the launch. If it is unknown how often some access runs, only
    /// their ratios hold.
    pub has_totals: bool,
    /// The effect on occupancy, or `None` if the report lacks what that is computed from.
    pub blocks_per_sm: Option<BlocksPerSm>,
    pub cautions: Vec<Caution>,
}

/// How many blocks of the launch fit on one SM, without a fix and with it.
#[derive(Clone, Copy, Debug)]
pub struct BlocksPerSm {
    pub before: u64,
    pub after: u64,
}

impl BlocksPerSm {
    /// The effect of `extra_bytes` more shared memory in each block. Returns `None` if the launch's occupancy is unknown.
    pub fn with_extra_bytes(launch: &Launch, extra_bytes: u64) -> Option<Self> {
        Some(Self { before: blocks_per_sm(launch, 0)?, after: blocks_per_sm(launch, extra_bytes)? })
    }

    pub fn is_loss(self) -> bool {
        self.after < self.before
    }
}

/// Something that the user should know before applying a fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caution {
    /// The fix is advice only, because some use of the array cannot be rewritten.
    Refused(Refusal),
    /// Giving each lane other elements would do better than any layout.
    Interleave(Interleaving),
    /// The edit changes the template's other instances too, but its wavefronts were counted only for this one.
    OtherInstances,
    /// The array is a CuTe tensor, so its CuTe layout must change and not its indexes.
    InCute,
    /// wmma uses the array, and must be given the new leading dimension.
    LeadingDimension,
    /// Accesses that are wider than `bytes` are split into pieces of that size.
    SplitsVectors { bytes: u32 },
    /// cp.async.cg fills the array, and slows down when rows stop starting at multiples of 128 bytes.
    SlowsCopies,
    /// The fix could not be checked against this many instructions that may touch the array. `lines` is sorted.
    Unchecked { instructions: usize, lines: Vec<Location> },
    /// This line uses the array and never ran in the launch, so the fix may slow a launch that runs it.
    Unvisited(Location),
    /// TMA or wgmma uses the array too, and must be set to the swizzle mode of this many bytes.
    NeedsSwizzleMode { bytes: u32 },
    /// Replay saw the array only read or only written, so something else must use it too.
    UnseenUser,
    /// A swizzle adds instructions, and this kernel is limited by how fast it issues them.
    IssueBound,
    /// Static shared memory would pass 48 KB. `has_way_out` is set on a GPU whose own compiler target, such as
    /// sm_90a, has no such limit.
    PassesStaticLimit { has_way_out: bool },
    /// The block would need more than `bytes`, which is the most that this GPU gives one block.
    PassesBlockLimit { bytes: u64 },
    /// The launch must ask for more dynamic shared memory.
    GrowsDynamicSize,
    /// The block's shared memory would pass 48 KB, which the host must allow before the launch.
    NeedsOptIn,
    /// The new rows start at multiples of 128 bytes only if the array does.
    NeedsAlignment,
    /// Kernel arguments shape the addresses, and the fix was found for their values in this launch.
    ForTheseArguments,
    /// An argument is unknown, and the fix was checked with each value that fits the measured counts.
    ForEachAlternative,
    /// The pitch, which is the distance between rows, grows at run time, but the array has a fixed size that does not
    /// follow it.
    MustHoldWiderRows,
    /// Loaded data decides which lanes are active or which element each one takes, so the excess that is left depends
    /// on the data.
    DependsOnData,
}

/// An index of the form `lane * run + step`, where `lane + step * lanes` would have no conflict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interleaving {
    pub location: Location,
    /// The source text of the factor that depends on `threadIdx.x`.
    pub lane: String,
    /// The source text of the number of neighbouring elements that each thread takes.
    pub run: String,
    /// The source text of the loop counter that walks through those elements.
    pub step: String,
    /// One more than the highest value of `lane`.
    pub lanes: i64,
}

/// The combined effect of fixes for different arrays, in the form that the timing model takes.
pub fn combined_change(fixes: &[&LayoutFix]) -> LaunchChange {
    let mut accesses: PerAccess<AccessChange> = PerAccess::new();
    for (&id, &change) in fixes.iter().flat_map(|fix| &fix.changes) {
        // An access through a pointer may touch several of the arrays, and gains from the fix of each.
        accesses.entry(id).and_modify(|known| known.removed += change.removed).or_insert(change);
    }
    LaunchChange { accesses, unplaced: 0, extra_bytes: total(fixes.iter().map(|fix| fix.extra_launch_bytes())) }
}

impl LayoutFix {
    /// The excess wavefronts that the fix removes, reported and unreported together.
    pub fn gain(&self) -> u64 {
        let after = self.excess_after.saturating_add(self.hidden_after);
        self.excess_before.saturating_add(self.hidden_before).saturating_sub(after)
    }

    /// The bytes by which the array and its `alike_arrays`, which get the same layout, grow in each block.
    pub fn extra_bytes(&self) -> u32 {
        self.array.ranges().map(|range| self.layout.extra_bytes(range.end - range.start)).fold(0, u32::saturating_add)
    }

    /// The bytes by which a block's shared memory grows. A patched launch may ask for more dynamic memory than the
    /// array needs.
    pub fn extra_launch_bytes(&self) -> u64 {
        match &self.rewrite {
            Some(rewrite) if self.array.is_dynamic => rewrite.growth.dynamic_bytes,
            _ => self.extra_bytes().into(),
        }
    }

    /// The replacements of a patch that has only this fix. There are none if the fix is only advice.
    pub fn replacements(&self) -> &[Replacement] {
        self.rewrite.as_ref().map_or(&[], |rewrite| &rewrite.replacements)
    }

    /// Whether the source alone shows the patch to be right. That holds for a longer row of a declared array in static
    /// memory of its own and for another declared layout, if no access gets slower.
    pub fn needs_no_compiler(&self) -> bool {
        let Some(rewrite) = &self.rewrite else { return false };
        let has_own_static_memory =
            !rewrite.shares_bytes && !rewrite.growth.has_dynamic_memory && !self.array.is_dynamic;
        let may_slow_another_launch =
            self.cautions.iter().any(|caution| matches!(caution, Caution::ForTheseArguments | Caution::Unvisited(_)));
        let is_longer_row = rewrite.style == EditStyle::Dimension && !rewrite.is_guessed && has_own_static_memory;
        (is_longer_row || rewrite.style == EditStyle::DeclaredLayout)
            && self.changes.values().all(|change| change.removed >= 0.0)
            && !may_slow_another_launch
    }

    /// Whether only a comparison of results can show the patch to be right.
    pub fn is_guessed(&self) -> bool {
        self.rewrite.as_ref().is_some_and(|rewrite| rewrite.is_guessed)
    }

    /// Whether the patch computes new indexes, rather than leaving the addresses to the array's type.
    pub fn rewrites_indexes(&self) -> bool {
        let Some(rewrite) = &self.rewrite else { return false };
        match rewrite.style {
            EditStyle::DimensionWithCarry | EditStyle::Pitch | EditStyle::IndexMap | EditStyle::Flattening => true,
            EditStyle::Dimension
            | EditStyle::DeclaredLayout
            | EditStyle::Reordering
            | EditStyle::StructOfArrays
            | EditStyle::PaddedElement => false,
        }
    }

    /// Why the fix could not be written into the source, if that was tried and refused.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.cautions.iter().find_map(|caution| match caution {
            Caution::Refused(refusal) => Some(refusal),
            _ => None,
        })
    }

    /// The size in bytes of the elements that [`Self::index`] and [`Self::cute`] count.
    pub fn element_bytes(&self) -> u32 {
        self.layout.index_bytes(&self.array)
    }

    /// The formula for the new position of an element, with the array taken as flat.
    pub fn index(&self) -> Formula {
        self.layout.formula(self.element_bytes())
    }

    /// The layout as a CuTe swizzle, if it is one.
    pub fn cute(&self) -> Option<CuteSwizzle> {
        self.layout.cute(self.element_bytes())
    }

    /// The layout, placed at the start of the range that `request` touches: the array's own, or one of its
    /// `alike_arrays`.
    pub fn placement(&self, request: &LaneRequest) -> Placement {
        let start = request.active_addresses().find_map(|address| self.array.start_around(address));
        self.layout.placed_at(start.unwrap_or(self.array.addresses.start))
    }

    /// Whether both fixes are for the same array, so that only one of them can be applied.
    pub fn is_alternative_to(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.array, &other.array)
    }

    /// Whether some vector access becomes several narrower ones.
    pub fn splits_vectors(&self) -> bool {
        self.cautions.iter().any(|caution| matches!(caution, Caution::SplitsVectors { .. }))
    }

    /// The number of instructions that may touch the array and against which the fix could not be checked.
    pub fn unchecked_instructions(&self) -> usize {
        let mut count = 0;
        for caution in &self.cautions {
            if let Caution::Unchecked { instructions, .. } = caution {
                count += instructions;
            }
        }
        count
    }
}
