//! The values that the interpreter computes with, and how well they are known.
//!
//! Every register holds a concrete number in each lane. Where an input is unknown, a placeholder (usually 0) is used
//! for it, and the value's [`Imprecision`] says how far the numbers can be trusted. There are three levels:
//!
//! - **Exact**: the numbers are the real ones.
//! - **Uniform offset**: the real values are the numbers plus one unknown addend, the same in each lane. The distances
//!   between lanes are right, and they are what decides a bank conflict.
//! - **Unknown**: the numbers say nothing, unless a [`StridedInterval`] bounds the real values.
//!
//! ```text
//! n is an argument that nobody supplied     lanes 0, 1, 2   level             taint
//! a = threadIdx.x                           0, 1, 2         exact
//! b = a + n                                 0, 1, 2         uniform offset    n
//! c = b * 12                                0, 12, 24       uniform offset    n
//! d = b >> 2                                0, 0, 0         unknown           n
//! e = a * n                                 0, 0, 0         unknown           n
//! f = global[a] & 15                        0, 0, 0         unknown, 0..=15   loaded data
//! ```
//!
//! # Invariants
//!
//! - A uniform offset survives sums, and products with a constant. It survives other operations only if each input is
//!   the same in all lanes, since the result then is too. See [`Imprecision::nonlinear`].
//! - An offset counts as uniform only if all lanes that read the value carry it. See [`Imprecision::within`].
//! - A lane that is marked both as offset and as unknown is unknown.
//!
//! `registers` stores these values, `compute` combines them, and `access` turns them into requests.

use std::ops::BitOr;

use super::strided_interval::StridedInterval;
use super::taint::Taint;
use crate::gpu::banks::LaneMask;
use crate::profile::LANES;

/// One value for each lane of a warp.
pub type PerLane<T = u32> = [T; LANES];

/// The placeholder for the high word of a generic address that points into shared memory. The real word is chosen at
/// run time, so this one only has to be easy to recognise.
pub const SHARED_WINDOW: u32 = 0x5a5a_0000;

/// The truth table of `a & b`, for [`PredicateValue::logic`].
const AND_TABLE: u8 = 0xc0;
/// The truth table of `a ^ b`, for [`PredicateValue::logic`].
const XOR_TABLE: u8 = 0x3c;

/// Which lanes of a value are not exact, in which way, and why.
#[derive(Clone, Copy, Debug, Default)]
pub struct Imprecision {
    /// Lanes that are off by one unknown addend, the same in each.
    pub uniform_offset: LaneMask,
    /// Lanes that could hold anything.
    pub unknown: LaneMask,
    /// The unknowns that make those lanes imprecise.
    pub taint: Taint,
}

impl Imprecision {
    /// The imprecision of an exact value.
    pub const NONE: Self = Self { uniform_offset: 0, unknown: 0, taint: Taint::NONE };

    /// The imprecision of a value whose lanes are all off by one unknown addend.
    pub const fn uniform_offset(taint: Taint) -> Self {
        Self { uniform_offset: LaneMask::MAX, unknown: 0, taint: taint.made_uniform() }
    }

    /// The imprecision of a value that is unknown in all lanes.
    pub const fn unknown(taint: Taint) -> Self {
        Self { uniform_offset: 0, unknown: LaneMask::MAX, taint }
    }

    /// The lanes that are not exact.
    pub fn lanes(self) -> LaneMask {
        self.uniform_offset | self.unknown
    }

    /// The imprecision as the lanes of `mask` see it. An addend that only some of them carry is not uniform, so it
    /// makes those lanes unknown.
    pub fn within(self, mask: LaneMask) -> Self {
        match self.lanes() & mask {
            0 => Self::NONE,
            _ if self.uniform_offset & mask == mask && self.unknown & mask == 0 => Self::uniform_offset(self.taint),
            unknown => Self { uniform_offset: 0, unknown, taint: self.taint },
        }
    }

    /// Takes the imprecision of `self` in the lanes of `mask`, and that of `other` in the rest.
    pub fn blend(self, mask: LaneMask, other: Self) -> Self {
        Self {
            uniform_offset: self.uniform_offset & mask | other.uniform_offset & !mask,
            unknown: self.unknown & mask | other.unknown & !mask,
            taint: self.taint_within(mask) | other.taint_within(!mask),
        }
    }

    /// The taint, if any lane of `mask` is imprecise.
    fn taint_within(self, mask: LaneMask) -> Taint {
        if self.lanes() & mask == 0 { Taint::NONE } else { self.taint }
    }

    /// The imprecision of a result that is not linear in inputs of this imprecision. A uniform offset becomes unknown,
    /// unless no lane is unknown and `keeps_offset_uniform` says that all lanes still share one addend.
    pub fn nonlinear(self, keeps_offset_uniform: impl FnOnce() -> bool) -> Self {
        if self.uniform_offset == 0 || (self.unknown == 0 && keeps_offset_uniform()) {
            self
        } else {
            Self { uniform_offset: 0, unknown: self.lanes(), ..self }
        }
    }
}

/// `a | b` is the imprecision of the sum of two values.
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

/// The contents of one 32-bit register in all lanes of a warp.
#[derive(Clone, Copy, Debug)]
pub struct RegisterValue {
    /// The number in each lane, computed with placeholders for the unknowns.
    pub lanes: PerLane,
    pub imprecision: Imprecision,
    /// The unknown lanes that `interval` applies to.
    pub bounded: LaneMask,
    /// How far above its number the real value of a `bounded` lane can lie.
    pub interval: StridedInterval,
}

impl RegisterValue {
    /// A value with the same number in all lanes.
    pub const fn all(value: u32, imprecision: Imprecision) -> Self {
        Self { lanes: [value; LANES], imprecision, bounded: 0, interval: StridedInterval::ZERO }
    }

    /// A constant that all lanes are known to hold.
    pub const fn exact(value: u32) -> Self {
        Self::all(value, Imprecision::NONE)
    }

    /// A value whose number in each lane is computed from the lane's index.
    pub fn from_fn(imprecision: Imprecision, lane: impl FnMut(usize) -> u32) -> Self {
        Self { lanes: std::array::from_fn(lane), imprecision, bounded: 0, interval: StridedInterval::ZERO }
    }

    /// How far above their numbers the real values in the lanes of `mask` can lie, if that is known.
    pub fn interval(&self, mask: LaneMask) -> Option<StridedInterval> {
        if self.imprecision.lanes() & mask == 0 {
            Some(StridedInterval::ZERO)
        } else if self.bounded & mask == mask && self.imprecision.uniform_offset & mask == 0 {
            Some(self.interval)
        } else {
            None
        }
    }

    /// Bounds the lanes of `mask` by `interval`, if there is one and some of those lanes are unknown.
    pub fn with_interval(self, interval: Option<StridedInterval>, mask: LaneMask) -> Self {
        match interval {
            Some(interval) if self.imprecision.unknown & mask != 0 => Self { bounded: mask, interval, ..self },
            _ => self,
        }
    }

    /// A mask of the bits whose real value is not known in this lane.
    pub fn unknown_bits(&self, lane: usize) -> u32 {
        match self.interval(1 << lane) {
            Some(interval) => interval.varying_bits(self.lanes[lane]),
            None => u32::MAX,
        }
    }

    /// The number in the lowest lane of `mask`, or in lane 0 if the mask is empty.
    pub fn first(&self, mask: LaneMask) -> u32 {
        self.lanes[mask.trailing_zeros() as usize % LANES]
    }

    /// Whether the lanes of `mask` hold one value, known or not.
    pub fn is_uniform(&self, mask: LaneMask) -> bool {
        let first = self.first(mask);
        self.imprecision.unknown & mask == 0
            && (self.lanes == [first; LANES] || ballot(|lane| self.lanes[lane] != first) & mask == 0)
    }

    /// Whether the lanes of `mask` hold one value, and it is exact.
    pub fn is_constant(&self, mask: LaneMask) -> bool {
        self.imprecision.lanes() & mask == 0 && self.is_uniform(mask)
    }

    /// The value that all lanes of `mask` are known to hold, if there is one.
    pub fn constant(&self, mask: LaneMask) -> Option<u32> {
        if self.is_constant(mask) { Some(self.first(mask)) } else { None }
    }

    /// Selects `self` where `condition` holds and `other` where it does not. `mask` has the lanes that will be used.
    pub fn choose(&self, condition: PredicateValue, other: &Self, mask: LaneMask) -> Self {
        let mut chosen = Self::from_fn(self.imprecision.blend(condition.bits, other.imprecision), |lane| {
            if condition.holds_in(lane) { self.lanes[lane] } else { other.lanes[lane] }
        });
        let condition_imprecision = condition.imprecision.within(mask);
        if condition_imprecision.lanes() != 0 {
            // A wrong guess of the condition leaves the result off by the difference between the two values.
            let difference = Self::from_fn(self.imprecision.within(mask) | other.imprecision.within(mask), |lane| {
                self.lanes[lane].wrapping_sub(other.lanes[lane])
            });
            chosen.imprecision =
                (condition_imprecision | difference.imprecision).nonlinear(|| difference.is_uniform(mask));
            if (self.first(mask) == SHARED_WINDOW) != (other.first(mask) == SHARED_WINDOW) {
                chosen.imprecision.taint |= Taint::SPACE;
            }
        }
        chosen
    }
}

/// The mask of the lanes for which `holds` is true, as CUDA's `__ballot_sync` makes it.
pub fn ballot(holds: impl Fn(usize) -> bool) -> LaneMask {
    (0..LANES).fold(0, |mask, lane| mask | LaneMask::from(holds(lane)) << lane)
}

/// The imprecision, in the lanes of `mask`, of an arbitrary function of `inputs`.
pub fn imprecision_of(inputs: &[&RegisterValue], mask: LaneMask) -> Imprecision {
    let imprecision = inputs.iter().fold(Imprecision::NONE, |imprecision, input| imprecision | input.imprecision);
    imprecision.nonlinear(|| inputs.iter().all(|input| input.is_uniform(mask)))
}

/// The contents of one predicate in all lanes of a warp. For a predicate, a uniform offset means that its value is
/// unknown but that all lanes agree on it.
#[derive(Clone, Copy, Debug)]
pub struct PredicateValue {
    /// The lanes in which it holds, computed with placeholders for the unknowns.
    pub bits: LaneMask,
    pub imprecision: Imprecision,
}

impl PredicateValue {
    /// A predicate that is known to hold in these lanes and no others.
    pub const fn exact(bits: LaneMask) -> Self {
        Self { bits, imprecision: Imprecision::NONE }
    }

    pub fn holds_in(self, lane: usize) -> bool {
        self.bits >> lane & 1 == 1
    }

    /// The predicate as an integer, 1 or 0 in each lane.
    pub fn as_value(self) -> RegisterValue {
        RegisterValue::from_fn(self.imprecision, |lane| self.bits >> lane & 1)
    }

    /// Applies a function of three predicates, given as the truth table of a `PLOP3`: bit `4a + 2b + c` of `table` is
    /// its result. The result is exact in every lane where the imprecise inputs do not matter.
    pub fn logic(table: u8, inputs: [Self; 3]) -> Self {
        let mut bits = 0;
        let (mut may_hold, mut may_fail) = (0, 0);
        for row in 0..8 {
            // The lanes whose inputs select this row as computed, and those whose real inputs could.
            let (mut selected, mut possible) = (LaneMask::MAX, LaneMask::MAX);
            for (input, row_bit) in inputs.iter().zip([4, 2, 1]) {
                let matching = if row & row_bit != 0 { input.bits } else { !input.bits };
                selected &= matching;
                possible &= matching | input.imprecision.lanes();
            }
            if table >> row & 1 == 1 {
                bits |= selected;
                may_hold |= possible;
            } else {
                may_fail |= possible;
            }
        }
        let imprecision = (inputs[0].imprecision | inputs[1].imprecision | inputs[2].imprecision)
            .nonlinear(|| inputs.iter().all(Self::looks_uniform));
        Self { bits, imprecision: imprecision.blend(may_hold & may_fail, Imprecision::NONE) }
    }

    /// Whether all lanes agree on the predicate, provided that none of them is unknown.
    fn looks_uniform(&self) -> bool {
        self.imprecision.uniform_offset != 0 || matches!(self.bits, 0 | LaneMask::MAX)
    }

    pub fn and(self, other: Self) -> Self {
        if other.bits == LaneMask::MAX && other.imprecision.lanes() == 0 {
            self
        } else {
            Self::logic(AND_TABLE, [self, other, Self::exact(0)])
        }
    }

    pub fn or(self, other: Self) -> Self {
        !(!self).and(!other)
    }

    pub fn xor(self, other: Self) -> Self {
        Self::logic(XOR_TABLE, [self, other, Self::exact(0)])
    }
}

impl std::ops::Not for PredicateValue {
    type Output = Self;

    fn not(self) -> Self {
        Self { bits: !self.bits, ..self }
    }
}
