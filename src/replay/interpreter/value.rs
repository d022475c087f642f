//! What replay knows of a register or a predicate.
//!
//! Every value is computed with stand-ins for the unknowns. Its doubt says how far to trust that.

use std::ops::BitOr;

use super::strided_interval::StridedInterval;
use super::taint::Taint;
use crate::gpu::banks::LaneMask;
use crate::profile::LANES;

pub type PerLane<T = u32> = [T; LANES];

/// Stands in for the high word of the generic addresses of shared memory.
pub const SHARED_WINDOW: u32 = 0x5a5a_0000;

/// The lanes whose value is not exact.
#[derive(Clone, Copy, Debug, Default)]
pub struct Imprecision {
    /// Lanes that are off by one unknown addend, the same in each.
    pub shifted: LaneMask,
    /// Lanes that could hold anything.
    pub loose: LaneMask,
    pub origins: Taint,
}

impl Imprecision {
    pub const NONE: Self = Self { shifted: 0, loose: 0, origins: Taint::NONE };

    pub const fn shifted(origins: Taint) -> Self {
        Self { shifted: LaneMask::MAX, loose: 0, origins: origins.made_uniform() }
    }

    pub const fn loose(origins: Taint) -> Self {
        Self { shifted: 0, loose: LaneMask::MAX, origins }
    }

    pub fn lanes(self) -> LaneMask {
        self.shifted | self.loose
    }

    /// The doubt of these lanes alone. An addend that only some of them carry is no common one.
    pub fn within(self, mask: LaneMask) -> Self {
        match self.lanes() & mask {
            0 => Self::NONE,
            _ if self.shifted & mask == mask && self.loose & mask == 0 => Self::shifted(self.origins),
            loose => Self { shifted: 0, loose, origins: self.origins },
        }
    }

    /// `self` in the lanes of `mask`, and `other` in the rest.
    pub fn blend(self, mask: LaneMask, other: Self) -> Self {
        let origins = |doubt: Self, mask: LaneMask| if doubt.lanes() & mask == 0 { Taint::NONE } else { doubt.origins };
        Self {
            shifted: self.shifted & mask | other.shifted & !mask,
            loose: self.loose & mask | other.loose & !mask,
            origins: origins(self, mask) | origins(other, !mask),
        }
    }

    /// That of a result which is not linear in this value. `uniform` says that all inputs are.
    pub fn scrambled(self, uniform: impl FnOnce() -> bool) -> Self {
        if self.shifted == 0 || self.loose == 0 && uniform() {
            self
        } else {
            Self { shifted: 0, loose: self.lanes(), ..self }
        }
    }
}

/// The doubt of a sum.
impl BitOr for Imprecision {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            shifted: self.shifted | other.shifted,
            loose: self.loose | other.loose,
            origins: self.origins | other.origins,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RegisterValue {
    pub lanes: PerLane,
    pub doubt: Imprecision,
    /// The loose lanes for which `slack` holds.
    pub bounded: LaneMask,
    pub slack: StridedInterval,
}

impl RegisterValue {
    pub const fn all(value: u32, doubt: Imprecision) -> Self {
        Self { lanes: [value; LANES], doubt, bounded: 0, slack: StridedInterval::ZERO }
    }

    pub const fn exact(value: u32) -> Self {
        Self::all(value, Imprecision::NONE)
    }

    pub fn from_fn(doubt: Imprecision, lane: impl FnMut(usize) -> u32) -> Self {
        Self { lanes: std::array::from_fn(lane), doubt, bounded: 0, slack: StridedInterval::ZERO }
    }

    /// How far the lanes of `mask` can lie from their stand-ins, if that is known.
    pub fn slack(&self, mask: LaneMask) -> Option<StridedInterval> {
        if self.doubt.lanes() & mask == 0 {
            Some(StridedInterval::ZERO)
        } else {
            (self.bounded & mask == mask && self.doubt.shifted & mask == 0).then_some(self.slack)
        }
    }

    pub fn with_slack(self, slack: Option<StridedInterval>, mask: LaneMask) -> Self {
        match slack {
            Some(slack) if self.doubt.loose & mask != 0 => Self { bounded: mask, slack, ..self },
            _ => self,
        }
    }

    /// The bits of a lane that are not known.
    pub fn unknown_bits(&self, lane: usize) -> u32 {
        self.slack(1 << lane).map_or(u32::MAX, |slack| slack.bits(self.lanes[lane]))
    }

    pub fn first(&self, mask: LaneMask) -> u32 {
        self.lanes[mask.trailing_zeros() as usize % LANES]
    }

    /// Whether the lanes of `mask` hold one value, known or not.
    pub fn is_uniform(&self, mask: LaneMask) -> bool {
        let first = self.first(mask);
        self.doubt.loose & mask == 0
            && (self.lanes == [first; LANES] || ballot(|lane| self.lanes[lane] != first) & mask == 0)
    }

    /// Whether multiplying by it keeps a common addend common.
    pub fn is_constant(&self, mask: LaneMask) -> bool {
        self.doubt.lanes() & mask == 0 && self.is_uniform(mask)
    }

    /// The one known value of the lanes of `mask`.
    pub fn constant(&self, mask: LaneMask) -> Option<u32> {
        self.is_constant(mask).then(|| self.first(mask))
    }

    /// `self` where `condition` holds and `other` where not, in the lanes of `mask`.
    pub fn choose(&self, condition: PredicateValue, other: &Self, mask: LaneMask) -> Self {
        let mut chosen = Self::from_fn(self.doubt.blend(condition.bits, other.doubt), |lane| {
            if condition.bits >> lane & 1 == 1 { self.lanes[lane] } else { other.lanes[lane] }
        });
        let unsure = condition.doubt.within(mask);
        if unsure.lanes() != 0 {
            let gap = Self::from_fn(self.doubt.within(mask) | other.doubt.within(mask), |lane| {
                self.lanes[lane].wrapping_sub(other.lanes[lane])
            });
            chosen.doubt = (unsure | gap.doubt).scrambled(|| gap.is_uniform(mask));
            if (self.first(mask) == SHARED_WINDOW) != (other.first(mask) == SHARED_WINDOW) {
                chosen.doubt.origins |= Taint::SPACE;
            }
        }
        chosen
    }
}

pub fn ballot(holds: impl Fn(usize) -> bool) -> LaneMask {
    (0..LANES).fold(0, |mask, lane| mask | LaneMask::from(holds(lane)) << lane)
}

/// The doubt of any function of `inputs` in the lanes of `mask`.
pub fn doubt_of(inputs: &[&RegisterValue], mask: LaneMask) -> Imprecision {
    let doubt = inputs.iter().fold(Imprecision::NONE, |doubt, input| doubt | input.doubt);
    doubt.scrambled(|| inputs.iter().all(|input| input.is_uniform(mask)))
}

/// A predicate in each lane. A shifted one is unknown but the same in all.
#[derive(Clone, Copy, Debug)]
pub struct PredicateValue {
    pub bits: LaneMask,
    pub doubt: Imprecision,
}

impl PredicateValue {
    pub const fn exact(bits: LaneMask) -> Self {
        Self { bits, doubt: Imprecision::NONE }
    }

    pub fn holds_in(self, lane: usize) -> bool {
        self.bits >> lane & 1 == 1
    }

    pub fn as_value(self) -> RegisterValue {
        RegisterValue::from_fn(self.doubt, |lane| self.bits >> lane & 1)
    }

    /// Looks three predicates up in a truth table. The result is known wherever the unknown inputs do not matter.
    pub fn logic(table: u8, inputs: [Self; 3]) -> Self {
        let (mut bits, mut possible) = (0, [0; 2]);
        for row in 0..8 {
            let matching = |n: usize| if row >> (2 - n) & 1 == 1 { inputs[n].bits } else { !inputs[n].bits };
            let result = table >> row & 1;
            bits |= (0..3).fold(LaneMask::from(result).wrapping_neg(), |mask, n| mask & matching(n));
            possible[usize::from(result)] |=
                (0..3).fold(LaneMask::MAX, |mask, n| mask & (matching(n) | inputs[n].doubt.lanes()));
        }
        let uniform = || inputs.iter().all(|input| input.doubt.shifted != 0 || matches!(input.bits, 0 | LaneMask::MAX));
        let doubt = (inputs[0].doubt | inputs[1].doubt | inputs[2].doubt).scrambled(uniform);
        Self { bits, doubt: doubt.blend(possible[0] & possible[1], Imprecision::NONE) }
    }

    pub fn and(self, other: Self) -> Self {
        if other.bits == LaneMask::MAX && other.doubt.lanes() == 0 {
            self
        } else {
            Self::logic(0xc0, [self, other, Self::exact(0)])
        }
    }

    pub fn or(self, other: Self) -> Self {
        !(!self).and(!other)
    }

    pub fn xor(self, other: Self) -> Self {
        Self::logic(0x3c, [self, other, Self::exact(0)])
    }
}

impl std::ops::Not for PredicateValue {
    type Output = Self;

    fn not(self) -> Self {
        Self { bits: !self.bits, ..self }
    }
}
