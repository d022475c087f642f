//! A change of one array's layout, and what it would do.

use std::sync::Arc;

use super::array::PlacedArray;
use super::dialect::Interleaving;
use super::edit::{SourceEdit, index_bytes};
use super::formula::Formula;
use super::layout::{CuteSwizzle, Layout, Placement};
use super::outcome::{EditStyle, Refusal, Replacement, Rewrite};
use crate::gpu::banks::LaneRequest;
use crate::gpu::timing::{AccessChange, LaunchChange};
use crate::profile::{Location, PerAccess, total};

#[derive(Clone, Debug)]
pub struct LayoutFix {
    pub array: Arc<PlacedArray>,
    pub layout: Layout,
    pub edit: SourceEdit,
    /// The edit as changes to the source. None where a caution names a refusal, and without the array's source.
    pub rewrite: Option<Rewrite>,
    /// What it does to each access of the array.
    pub changes: PerAccess<AccessChange>,
    /// The array's excess.
    pub excess_before: u64,
    /// Predicted for verified accesses; the others are taken to stay as they are.
    pub excess_after: u64,
    /// Excess that replay shows and the Source page does not.
    pub hidden_before: u64,
    pub hidden_after: u64,
    /// False if an unknown decides those four figures, so that only their ratios hold.
    pub has_totals: bool,
    pub blocks_per_sm: Option<BlocksPerSm>,
    pub cautions: Vec<Caution>,
}

#[derive(Clone, Copy, Debug)]
pub struct BlocksPerSm {
    pub before: u64,
    pub after: u64,
}

/// What to know before applying a fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caution {
    /// It is advice only, since some use of the array cannot be rewritten.
    Refused(Refusal),
    /// Other elements for each lane would do better than any layout.
    Interleave(Interleaving),
    /// The edit holds for the template's other instances too, but was priced for this one.
    OtherInstances,
    /// The array is a tensor of CuTe, whose layout makes the addresses.
    InCute,
    /// wmma reads it, and its leading dimension must follow.
    LeadingDimension,
    /// Wider accesses become ones of this many bytes.
    SplitsVectors {
        bytes: u32,
    },
    /// cp.async.cg slows down when rows stop starting at multiples of 128 bytes.
    SlowsCopies,
    /// Instructions that may touch the array and against which the fix could not be checked. Their lines are sorted.
    Unchecked {
        instructions: usize,
        lines: Vec<Location>,
    },
    /// This line uses the array and never ran in the launch, so the fix may slow a launch that runs it.
    Unvisited(Location),
    /// TMA or wgmma uses the array too, and must be set to the swizzle mode of this many bytes.
    NeedsSwizzleMode {
        bytes: u32,
    },
    /// Replay saw the array only read, or only written.
    UnseenUser,
    /// A swizzle adds instructions, which costs time where issuing them is the limit.
    IssueBound,
    /// `has_way_out` on a GPU whose own target, such as sm_90a, has no such limit.
    PassesStaticLimit {
        has_way_out: bool,
    },
    /// No block of this GPU can have more than these bytes.
    PassesBlockLimit {
        bytes: u64,
    },
    GrowsDynamicSize,
    /// The block's memory passes 48 KB, which a launch must ask for.
    NeedsOptIn,
    /// Rows start lines only if the array does.
    NeedsAlignment,
    /// Arguments shape its addresses, and the fix was found for their values in this launch.
    ForTheseArguments,
    /// An argument is unknown, and the fix was checked with each value that fits.
    ForEachCandidate,
    /// The array has a fixed size, and its pitch is not part of that.
    MustHoldWiderRows,
    /// Data picks lanes or slots, so that the excess left depends on it.
    DependsOnData,
}

/// What fixes of different arrays do together.
pub fn change(fixes: &[&LayoutFix]) -> LaunchChange {
    let mut accesses: PerAccess<AccessChange> = PerAccess::new();
    for (&id, &change) in fixes.iter().flat_map(|fix| &fix.changes) {
        // An access through a pointer may go to several of them.
        let merge = |known: &mut AccessChange| known.removed += change.removed;
        accesses.entry(id).and_modify(merge).or_insert(change);
    }
    LaunchChange { accesses, unplaced: 0, extra_bytes: total(fixes.iter().map(|fix| fix.extra_launch_bytes())) }
}

impl LayoutFix {
    /// The excess that it removes, shown or hidden.
    pub fn gain(&self) -> u64 {
        let after = self.excess_after.saturating_add(self.hidden_after);
        self.excess_before.saturating_add(self.hidden_before).saturating_sub(after)
    }

    /// For each block.
    pub fn extra_bytes(&self) -> u32 {
        self.array.ranges().map(|range| self.layout.extra_bytes(range.end - range.start)).fold(0, u32::saturating_add)
    }

    /// What the launch's shared memory grows by. The host may allow for more than the array needs.
    pub fn extra_launch_bytes(&self) -> u64 {
        self.rewrite
            .as_ref()
            .filter(|_| self.array.is_dynamic)
            .map_or(self.extra_bytes().into(), |rewrite| rewrite.growth.dynamic_bytes)
    }

    /// Those of a patch that has only this fix.
    pub fn replacements(&self) -> &[Replacement] {
        self.rewrite.as_ref().map_or(&[], |rewrite| &rewrite.replacements)
    }

    /// Whether the source alone shows the patch to be right: a longer row of a declared array in static memory of its own,
    /// which makes no access slower.
    pub fn needs_no_compiler(&self) -> bool {
        self.rewrite.as_ref().is_some_and(|rewrite| {
            rewrite.style == EditStyle::Dimension && !rewrite.shares_bytes && !rewrite.growth.has_dynamic_memory
        }) && !self.array.is_dynamic
            && self.changes.values().all(|change| change.removed >= 0.0)
            && !self
                .cautions
                .iter()
                .any(|caution| matches!(caution, Caution::ForTheseArguments | Caution::Unvisited(_)))
    }

    /// Whether its patch computes new indexes, and does not leave the addresses to the array's type.
    pub fn rewrites_indexes(&self) -> bool {
        let styles = [EditStyle::DimensionWithCarry, EditStyle::Pitch, EditStyle::IndexMap, EditStyle::Flattening];
        self.rewrite.as_ref().is_some_and(|rewrite| styles.contains(&rewrite.style))
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.cautions
            .iter()
            .find_map(|caution| if let Caution::Refused(refusal) = caution { Some(refusal) } else { None })
    }

    /// The size of an element in [`Self::index`] and [`Self::cute`].
    pub fn element_bytes(&self) -> u32 {
        index_bytes(&self.array, self.layout)
    }

    /// The new place of an element of the flat array.
    pub fn index(&self) -> Formula {
        self.layout.formula(self.element_bytes())
    }

    pub fn cute(&self) -> Option<CuteSwizzle> {
        self.layout.cute(self.element_bytes())
    }

    /// For the range of the array that a request is in.
    pub fn placement(&self, request: &LaneRequest) -> Placement {
        let start = request.active_addresses().find_map(|address| self.array.start_around(address));
        self.layout.at(start.unwrap_or(self.array.addresses.start))
    }

    pub fn is_alternative_to(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.array, &other.array)
    }

    pub fn splits_vectors(&self) -> bool {
        self.cautions.iter().any(|caution| matches!(caution, Caution::SplitsVectors { .. }))
    }

    pub fn unchecked_instructions(&self) -> usize {
        let count = |caution: &Caution| match caution {
            Caution::Unchecked { instructions, .. } => *instructions,
            _ => 0,
        };
        self.cautions.iter().map(count).sum()
    }
}
