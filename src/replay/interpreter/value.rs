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
    pub uniform_offset: LaneMask,
    /// Lanes that could hold anything.
    pub unknown: LaneMask,
    pub taint: Taint,
}

impl Imprecision {
    pub const NONE: Self = Self { uniform_offset: 0, unknown: 0, taint: Taint::NONE };

    pub const fn uniform_offset(taint: Taint) -> Self {
        Self { uniform_offset: LaneMask::MAX, unknown: 0, taint: taint.made_uniform() }
    }

    pub const fn unknown(taint: Taint) -> Self {
        Self { uniform_offset: 0, unknown: LaneMask::MAX, taint }
    }

    pub fn lanes(self) -> LaneMask {
        self.uniform_offset | self.unknown
    }

    /// The doubt of these lanes alone. An addend that only some of them carry is no common one.
    pub fn within(self, mask: LaneMask) -> Self {
        match self.lanes() & mask {
            0 => Self::NONE,
            _ if self.uniform_offset & mask == mask && self.unknown & mask == 0 => Self::uniform_offset(self.taint),
            unknown => Self { uniform_offset: 0, unknown, taint: self.taint },
        }
    }

    /// `self` in the lanes of `mask`, and `other` in the rest.
    pub fn blend(self, mask: LaneMask, other: Self) -> Self {
        let taint = |imprecision: Self, mask: LaneMask| {
            if imprecision.lanes() & mask == 0 { Taint::NONE } else { imprecision.taint }
        };
        Self {
            uniform_offset: self.uniform_offset & mask | other.uniform_offset & !mask,
            unknown: self.unknown & mask | other.unknown & !mask,
            taint: taint(self, mask) | taint(other, !mask),
        }
    }

    /// That of a result which is not linear in this value. `uniform` says that all inputs are.
    pub fn scrambled(self, uniform: impl FnOnce() -> bool) -> Self {
        if self.uniform_offset == 0 || self.unknown == 0 && uniform() {
            self
        } else {
            Self { uniform_offset: 0, unknown: self.lanes(), ..self }
        }
    }
}

/// The doubt of a sum.
impl BitOr for Imprecision {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            uniform_offset: self.uniform_offset | other.uniform_offset,
            unknown: self.unknown | other.unknown,
            taint: self.taint | other.taint,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct RegisterValue {
    pub lanes: PerLane,
    pub imprecision: Imprecision,
    /// The loose lanes for which `slack` holds.
    pub bounded: LaneMask,
    pub interval: StridedInterval,
}

impl RegisterValue {
    pub const fn all(value: u32, imprecision: Imprecision) -> Self {
        Self { lanes: [value; LANES], imprecision, bounded: 0, interval: StridedInterval::ZERO }
    }

    pub const fn exact(value: u32) -> Self {
        Self::all(value, Imprecision::NONE)
    }

    pub fn from_fn(imprecision: Imprecision, lane: impl FnMut(usize) -> u32) -> Self {
        Self { lanes: std::array::from_fn(lane), imprecision, bounded: 0, interval: StridedInterval::ZERO }
    }

    /// How far the lanes of `mask` can lie from their stand-ins, if that is known.
    pub fn interval(&self, mask: LaneMask) -> Option<StridedInterval> {
        if self.imprecision.lanes() & mask == 0 {
            Some(StridedInterval::ZERO)
        } else {
            (self.bounded & mask == mask && self.imprecision.uniform_offset & mask == 0).then_some(self.interval)
        }
    }

    pub fn with_interval(self, interval: Option<StridedInterval>, mask: LaneMask) -> Self {
        match interval {
            Some(interval) if self.imprecision.unknown & mask != 0 => Self { bounded: mask, interval, ..self },
            _ => self,
        }
    }

    /// The bits of a lane that are not known.
    pub fn unknown_bits(&self, lane: usize) -> u32 {
        self.interval(1 << lane).map_or(u32::MAX, |interval| interval.bits(self.lanes[lane]))
    }

    pub fn first(&self, mask: LaneMask) -> u32 {
        self.lanes[mask.trailing_zeros() as usize % LANES]
    }

    /// Whether the lanes of `mask` hold one value, known or not.
    pub fn is_uniform(&self, mask: LaneMask) -> bool {
        let first = self.first(mask);
        self.imprecision.unknown & mask == 0
            && (self.lanes == [first; LANES] || ballot(|lane| self.lanes[lane] != first) & mask == 0)
    }

    /// Whether multiplying by it keeps a common addend common.
    pub fn is_constant(&self, mask: LaneMask) -> bool {
        self.imprecision.lanes() & mask == 0 && self.is_uniform(mask)
    }

    /// The one known value of the lanes of `mask`.
    pub fn constant(&self, mask: LaneMask) -> Option<u32> {
        self.is_constant(mask).then(|| self.first(mask))
    }

    /// `self` where `condition` holds and `other` where not, in the lanes of `mask`.
    pub fn choose(&self, condition: PredicateValue, other: &Self, mask: LaneMask) -> Self {
        let mut chosen = Self::from_fn(self.imprecision.blend(condition.bits, other.imprecision), |lane| {
            if condition.bits >> lane & 1 == 1 { self.lanes[lane] } else { other.lanes[lane] }
        });
        let unsure = condition.imprecision.within(mask);
        if unsure.lanes() != 0 {
            let gap = Self::from_fn(self.imprecision.within(mask) | other.imprecision.within(mask), |lane| {
                self.lanes[lane].wrapping_sub(other.lanes[lane])
            });
            chosen.imprecision = (unsure | gap.imprecision).scrambled(|| gap.is_uniform(mask));
            if (self.first(mask) == SHARED_WINDOW) != (other.first(mask) == SHARED_WINDOW) {
                chosen.imprecision.taint |= Taint::SPACE;
            }
        }
        chosen
    }
}

pub fn ballot(holds: impl Fn(usize) -> bool) -> LaneMask {
    (0..LANES).fold(0, |mask, lane| mask | LaneMask::from(holds(lane)) << lane)
}

/// The doubt of any function of `inputs` in the lanes of `mask`.
pub fn imprecision_of(inputs: &[&RegisterValue], mask: LaneMask) -> Imprecision {
    let imprecision = inputs.iter().fold(Imprecision::NONE, |imprecision, input| imprecision | input.imprecision);
    imprecision.scrambled(|| inputs.iter().all(|input| input.is_uniform(mask)))
}

/// A predicate in each lane. A shifted one is unknown but the same in all.
#[derive(Clone, Copy, Debug)]
pub struct PredicateValue {
    pub bits: LaneMask,
    pub imprecision: Imprecision,
}

impl PredicateValue {
    pub const fn exact(bits: LaneMask) -> Self {
        Self { bits, imprecision: Imprecision::NONE }
    }

    pub fn holds_in(self, lane: usize) -> bool {
        self.bits >> lane & 1 == 1
    }

    pub fn as_value(self) -> RegisterValue {
        RegisterValue::from_fn(self.imprecision, |lane| self.bits >> lane & 1)
    }

    /// Looks three predicates up in a truth table. The result is known wherever the unknown inputs do not matter.
    pub fn logic(table: u8, inputs: [Self; 3]) -> Self {
        let (mut bits, mut possible) = (0, [0; 2]);
        for row in 0..8 {
            let matching = |n: usize| if row >> (2 - n) & 1 == 1 { inputs[n].bits } else { !inputs[n].bits };
            let result = table >> row & 1;
            bits |= (0..3).fold(LaneMask::from(result).wrapping_neg(), |mask, n| mask & matching(n));
            possible[usize::from(result)] |=
                (0..3).fold(LaneMask::MAX, |mask, n| mask & (matching(n) | inputs[n].imprecision.lanes()));
        }
        let uniform = || {
            inputs.iter().all(|input| input.imprecision.uniform_offset != 0 || matches!(input.bits, 0 | LaneMask::MAX))
        };
        let imprecision = (inputs[0].imprecision | inputs[1].imprecision | inputs[2].imprecision).scrambled(uniform);
        Self { bits, imprecision: imprecision.blend(possible[0] & possible[1], Imprecision::NONE) }
    }

    pub fn and(self, other: Self) -> Self {
        if other.bits == LaneMask::MAX && other.imprecision.lanes() == 0 {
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
