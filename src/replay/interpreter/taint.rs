//! The unknowns that a value depends on.

use std::num::NonZeroU32;
use std::ops::{BitOr, BitOrAssign};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Taint {
    bits: u64,
    /// One more than the position of an instruction on the way that replay did not compute.
    culprit: Option<NonZeroU32>,
}

impl Taint {
    pub const NONE: Self = Self::of_bits(0);
    /// Something that the kernel loaded, and that may differ from lane to lane.
    pub const LANE_DATA: Self = Self::of_bits(1 << 63);
    /// Something that the kernel loaded, the same in all lanes.
    pub const WARP_DATA: Self = Self::of_bits(1 << 62);
    /// Something that replay did not follow.
    pub const UNCOMPUTED: Self = Self::of_bits(1 << 61);
    /// The block's place in the grid, where one block stands for all.
    pub const BLOCK: Self = Self::of_bits(1 << 60);
    /// A choice between a generic address of shared memory and another.
    pub const SPACE: Self = Self::of_bits(1 << 59);
    /// All that no argument would settle.
    pub const UNFOLLOWED: Self = Self::of_bits(Self::LANE_DATA.bits | Self::WARP_DATA.bits | Self::UNCOMPUTED.bits);
    /// How many words of the kernel's arguments can be told apart.
    pub const ARGUMENT_SLOTS: usize = 59;
    pub const ARGUMENTS: Self = Self::of_bits((1 << Self::ARGUMENT_SLOTS) - 1);

    const fn of_bits(bits: u64) -> Self {
        Self { bits, culprit: None }
    }

    pub(super) fn argument(slot: usize) -> Self {
        if slot < Self::ARGUMENT_SLOTS { Self::of_bits(1 << slot) } else { Self::UNCOMPUTED }
    }

    pub(super) fn uncomputed_at(position: usize) -> Self {
        Self { culprit: NonZeroU32::new((position as u32).wrapping_add(1)), ..Self::UNCOMPUTED }
    }

    pub(super) fn culprit(self) -> Option<usize> {
        Some(self.culprit?.get() as usize - 1)
    }

    /// Whether it has any of `other`.
    pub fn include(self, other: Self) -> bool {
        self.bits & other.bits != 0
    }

    pub(super) fn argument_slots(self) -> impl Iterator<Item = usize> {
        (0..Self::ARGUMENT_SLOTS).filter(move |&slot| self.include(Self::argument(slot)))
    }

    /// Those of a value that has become the same in all lanes.
    pub(super) const fn made_uniform(self) -> Self {
        if self.bits & Self::LANE_DATA.bits == 0 {
            return self;
        }
        Self { bits: self.bits & !Self::LANE_DATA.bits | Self::WARP_DATA.bits, ..self }
    }
}

impl BitOr for Taint {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { bits: self.bits | other.bits, culprit: self.culprit.or(other.culprit) }
    }
}

impl BitOrAssign for Taint {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}
