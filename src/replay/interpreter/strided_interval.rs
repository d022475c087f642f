//! Bounds on an unknown value, for addresses of which loaded data picks only a part.
//!
//! A radix sort counts digits in `counts[key & 15][threadIdx.x]`. The key is unknown, but each lane can only reach 16
//! addresses, a row apart, and no other lane reaches those. `compute` carries that knowledge through masks, shifts,
//! sums and products, and `access` uses it to tell the conflicts of such an access.
//!
//! ```text
//! digit = key & 15              step 1     max_offset 15
//! digit * 128                   step 128   max_offset 1920
//! digit * 128 + lane * 4        the same interval, above the numbers 0, 4, 8, ...
//! ```

/// In each lane, the real value is the computed number plus a multiple of `step` from 0 to `max_offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StridedInterval {
    /// The distance between possible values. It is a power of two.
    pub step: u32,
    /// The most by which the real value can exceed the computed number.
    pub max_offset: u32,
}

impl StridedInterval {
    /// The interval of an exact value. Its step is the largest there is, so that a sum keeps the other term's step.
    pub const ZERO: Self = Self { step: 1 << 31, max_offset: 0 };

    /// The interval of a value in which only these bits are unknown. They must be zero in the computed number.
    pub fn of_bits(bits: u32) -> Self {
        Self { step: 1 << bits.trailing_zeros().min(31), max_offset: bits }
    }

    /// A mask of the bits in which the real value may differ from the computed `number`.
    pub fn varying_bits(self, number: u32) -> u32 {
        let changed = match number.checked_add(self.max_offset) {
            Some(largest) => largest ^ number,
            None => u32::MAX,
        };
        // Any bit from the step up to the highest changed one can vary.
        u32::MAX.unbounded_shr(changed.leading_zeros()) & self.step.wrapping_neg()
    }

    /// The interval of a sum, or `None` if it overflows.
    pub fn plus(self, other: Self) -> Option<Self> {
        Some(Self { step: self.step.min(other.step), max_offset: self.max_offset.checked_add(other.max_offset)? })
    }

    /// The interval of a product with a constant, or `None` if it overflows.
    pub fn times(self, factor: u32) -> Option<Self> {
        let max_offset = self.max_offset.checked_mul(factor)?;
        Some(if max_offset == 0 { Self::ZERO } else { Self { step: self.step << factor.trailing_zeros(), max_offset } })
    }

    /// Whether two lanes whose computed numbers are `a` and `b` can really hold the same value.
    pub fn can_overlap(self, a: u32, b: u32) -> bool {
        a.abs_diff(b) <= self.max_offset && a.abs_diff(b).is_multiple_of(self.step)
    }
}
