//! A change of one array's layout, and what it would do.

use std::sync::Arc;

use super::array::Array;
use super::edit::{Edit, index_bytes};
use super::formula::Formula;
use super::layout::{Key, Layout, Placement};
use crate::profile::Location;

#[derive(Clone, Debug)]
pub struct Fix {
    pub array: Arc<Array>,
    pub layout: Layout,
    pub edit: Edit,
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

/// CuTe's `Swizzle<B, M, S>`.
#[derive(Clone, Copy, Debug)]
pub struct CuteSwizzle {
    pub bits: u32,
    pub base: u32,
    pub shift: u32,
}

impl Fix {
    /// The excess that it removes, shown or hidden.
    pub fn gain(&self) -> u64 {
        let after = self.excess_after.saturating_add(self.hidden_after);
        self.excess_before.saturating_add(self.hidden_before).saturating_sub(after)
    }

    /// For each block.
    pub fn extra_bytes(&self) -> u32 {
        self.layout.extra_bytes(self.array.bytes())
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
        let Layout::Swizzle { row_bytes, chunk_bytes, bits, key: Key::Low } = self.layout else { return None };
        let (base, shift) = ((chunk_bytes / self.element_bytes()).ilog2(), (row_bytes / chunk_bytes).ilog2());
        row_bytes.is_power_of_two().then_some(CuteSwizzle { bits, base, shift })
    }

    pub fn placement(&self) -> Placement {
        self.layout.at(self.array.addresses.start)
    }

    pub fn is_alternative_to(&self, other: &Self) -> bool {
        self.array.addresses.start == other.array.addresses.start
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
