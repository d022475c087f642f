//! How far an unknown value can lie from its stand-in, as a digit does after `& 15`.

/// In each lane the value is its stand-in plus a multiple of `step`, from 0 to `most`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StridedInterval {
    /// A power of two.
    pub step: u32,
    pub most: u32,
}

impl StridedInterval {
    /// That of an exact value.
    pub const ZERO: Self = Self { step: 1 << 31, most: 0 };

    /// Where these bits are unknown, and zero in the stand-in.
    pub fn of_bits(bits: u32) -> Self {
        Self { step: 1 << bits.trailing_zeros().min(31), most: bits }
    }

    /// The bits that may differ from those of the stand-in.
    pub fn bits(self, placeholder: u32) -> u32 {
        let changed = placeholder.checked_add(self.most).map_or(u32::MAX, |largest| largest ^ placeholder);
        u32::MAX.unbounded_shr(changed.leading_zeros()) & self.step.wrapping_neg()
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        Some(Self { step: self.step.min(other.step), most: self.most.checked_add(other.most)? })
    }

    pub fn times(self, factor: u32) -> Option<Self> {
        let most = self.most.checked_mul(factor)?;
        Some(if most == 0 { Self::ZERO } else { Self { step: self.step << factor.trailing_zeros(), most } })
    }

    /// Whether values with these stand-ins can be equal.
    pub fn can_meet(self, a: u32, b: u32) -> bool {
        a.abs_diff(b) <= self.most && a.abs_diff(b).is_multiple_of(self.step)
    }
}
