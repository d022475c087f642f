//! Taint says which unknowns a value depends on.
//!
//! It is a set of causes that every operation passes on from its inputs to its result. When an address turns out to be
//! unknown, `evidence` reads its taint to decide whether to search for an argument's value, and to tell the user why
//! the access could not be replayed.

use std::num::NonZeroU32;
use std::ops::{BitOr, BitOrAssign};

/// A set of unknowns. `a | b` is the union of two sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Taint {
    /// One bit for each argument word, from bit 0 on, and the top five for the other causes.
    bits: u64,
    /// One instruction that the interpreter did not compute and that the value depends on. It is stored as its position
    /// plus one, which keeps the `Option` small.
    culprit: Option<NonZeroU32>,
}

impl Taint {
    /// The value depends on no unknown.
    pub const NONE: Self = Self::of_bits(0);
    /// The value depends on data that the kernel loaded, and that may differ from lane to lane.
    pub const LANE_DATA: Self = Self::of_bits(1 << 63);
    /// The value depends on data that the kernel loaded, and that is the same in all lanes.
    pub const WARP_DATA: Self = Self::of_bits(1 << 62);
    /// The value depends on something that the interpreter did not follow, such as an instruction that it lacks.
    pub const UNCOMPUTED: Self = Self::of_bits(1 << 61);
    /// The value depends on `blockIdx`, in a replay where one block stands for all.
    pub const BLOCK: Self = Self::of_bits(1 << 60);
    /// The value is an unknown choice between a generic address in shared memory and one elsewhere.
    pub const SPACE: Self = Self::of_bits(1 << 59);
    /// The causes that would remain even if all arguments and the block were known, apart from `SPACE`.
    pub const UNFOLLOWED: Self = Self::of_bits(Self::LANE_DATA.bits | Self::WARP_DATA.bits | Self::UNCOMPUTED.bits);
    /// How many words of the kernel's arguments can be told apart.
    pub const ARGUMENT_SLOTS: usize = 59;
    /// Every argument word. `ArgumentWords` knows which bit stands for which.
    pub const ARGUMENTS: Self = Self::of_bits((1 << Self::ARGUMENT_SLOTS) - 1);

    const fn of_bits(bits: u64) -> Self {
        Self { bits, culprit: None }
    }

    /// The taint of the argument word in this slot, which is the index of its bit. Words beyond the last slot get
    /// [`Self::UNCOMPUTED`].
    pub(super) fn argument(slot: usize) -> Self {
        if slot < Self::ARGUMENT_SLOTS { Self::of_bits(1 << slot) } else { Self::UNCOMPUTED }
    }

    /// The taint of a result of the instruction at `position`, which the interpreter does not compute.
    pub(super) fn uncomputed_at(position: usize) -> Self {
        Self { culprit: NonZeroU32::new((position as u32).wrapping_add(1)), ..Self::UNCOMPUTED }
    }

    /// The position of an instruction that the interpreter did not compute and that the value depends on.
    pub(super) fn culprit(self) -> Option<usize> {
        Some(self.culprit?.get() as usize - 1)
    }

    /// Whether the two sets have any cause in common.
    pub fn intersects(self, other: Self) -> bool {
        self.bits & other.bits != 0
    }

    /// The slots of the argument words in the set, in ascending order.
    pub(super) fn argument_slots(self) -> impl Iterator<Item = usize> {
        (0..Self::ARGUMENT_SLOTS).filter(move |&slot| self.intersects(Self::argument(slot)))
    }

    /// The taint after the value has become the same in all lanes: `LANE_DATA` turns into `WARP_DATA`.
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
