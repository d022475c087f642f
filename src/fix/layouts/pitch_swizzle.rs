//! Describes a swizzle that suits every value of a pitch that is known only at run time.
//!
//! With 4-byte elements, a walk down a column of pitch p conflicts `g = min(p & -p, 32)` ways, where `p & -p` is the
//! largest power of two that divides p. An XOR within aligned groups of g elements removes that conflict for every p,
//! and needs no more memory. For the profiled pitch this is an ordinary [`Layout::Swizzle`], whose wavefronts the
//! search counts. `rewrite/pitch_swizzle.rs` writes the general form.

use super::Layout;
use super::swizzle_key::SwizzleKey;
use crate::gpu::banks::WAVEFRONT_BYTES;

/// An XOR within aligned groups of g elements, where g is the largest power of two that divides the pitch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PitchSwizzle {
    /// The source text of the pitch.
    pub text: String,
    /// The pitch in the profiled launch, in elements.
    pub pitch: u32,
    pub element_bytes: u32,
    /// The size of the pieces that stay together, so that vectors remain whole.
    pub chunk_bytes: u32,
    pub index: SwizzledIndex,
}

/// The part of an index that a [`PitchSwizzle`] is applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwizzledIndex {
    /// The column alone is swizzled. This is cheaper, but the column must be proved to stay in its row.
    Column,
    /// The whole flat index is swizzled, which needs no such proof.
    Whole,
}

impl PitchSwizzle {
    /// The upper limit of g, which is the number of elements that span all banks once.
    pub fn largest_group(&self) -> u32 {
        WAVEFRONT_BYTES / self.element_bytes
    }

    /// The layout that results for the profiled pitch, or `None` if the swizzle moves nothing at that pitch.
    pub fn layout(&self) -> Option<Layout> {
        let pitch_bytes = self.pitch.checked_mul(self.element_bytes)?;
        let pitch_alignment = 1_u32.checked_shl(pitch_bytes.trailing_zeros())?;
        let group_bytes = pitch_alignment.min(WAVEFRONT_BYTES);
        // The key changes once in this many bytes, which follows from the shifts in `to_c`.
        let row_bytes = match self.index {
            SwizzledIndex::Column => pitch_bytes.checked_mul(WAVEFRONT_BYTES / group_bytes)?,
            SwizzledIndex::Whole => pitch_alignment.max(WAVEFRONT_BYTES),
        };
        let has_whole_chunks = self.element_bytes.is_power_of_two() && self.chunk_bytes.is_power_of_two();
        if !has_whole_chunks || group_bytes <= self.chunk_bytes {
            return None;
        }
        let bits = (group_bytes / self.chunk_bytes).ilog2();
        Some(Layout::Swizzle { row_bytes, chunk_bytes: self.chunk_bytes, bits, key: SwizzleKey::Low })
    }

    /// The C expression for the new value of `index`, which is a column of `row` or else the whole index. `pitch` and
    /// `group` are the C names of the pitch and of g.
    pub fn to_c(&self, row: &str, index: &str, pitch: &str, group: &str) -> String {
        let shift = self.largest_group().ilog2();
        let key = match self.index {
            SwizzledIndex::Column => format!("({row} * {group} >> {shift})"),
            SwizzledIndex::Whole => format!("({index} >> max({shift}, __ffs({pitch}) - 1))"),
        };
        match self.chunk_bytes / self.element_bytes {
            1 => format!("{index} ^ ({key} & ({group} - 1))"),
            chunk => format!("{index} ^ (({key} * {chunk}) & ({group} - 1))"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::cuda::index::IndexExpression;
    use crate::profile::LANES;

    /// The new position of each of `length` elements, as the C of a patch computes it when it runs with `pitch`.
    fn places(swizzle: &PitchSwizzle, pitch: i64, length: i64) -> Vec<i64> {
        let sizes = pitch | length | i64::from(swizzle.largest_group());
        let text = swizzle.to_c("row", "i", "p", "g").replace("__ffs(p)", &(pitch.trailing_zeros() + 1).to_string());
        let formula: IndexExpression = text.parse().unwrap();
        let place = |element: i64| {
            let start = if swizzle.index == SwizzledIndex::Column { element - element % pitch } else { 0 };
            let values = [("row", element / pitch), ("i", element - start), ("g", sizes & -sizes)];
            start
                + formula
                    .evaluate(&|name| values.iter().find(|(variable, _)| *variable == name).map(|&(_, value)| value))
                    .unwrap()
        };
        (0..length).map(place).collect()
    }

    fn swizzles() -> impl Strategy<Value = PitchSwizzle> {
        let index = prop::sample::select(vec![SwizzledIndex::Column, SwizzledIndex::Whole]);
        (1..6_u32, 0..7_u32, 0..4_u32, 2..5_u32, index).prop_map(|(odd, twos, element, chunk, index)| PitchSwizzle {
            text: String::new(),
            pitch: odd << twos,
            element_bytes: 1 << element,
            chunk_bytes: 1 << chunk.max(element),
            index,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_pitch_swizzle_permutes_any_array_and_keeps_its_vectors_whole(swizzle in swizzles(), rows in 1..12_i64, more in 0..3_i64) {
            let length = rows * i64::from(swizzle.pitch) + more * 8;
            let mut places = places(&swizzle, swizzle.pitch.into(), length);
            let chunk = i64::from(swizzle.chunk_bytes / swizzle.element_bytes);
            for (element, place) in (0..).zip(&places) {
                prop_assert_eq!(place - element % chunk, places[(element - element % chunk) as usize]);
                prop_assert_eq!(place % chunk, element % chunk);
            }
            places.sort_unstable();
            prop_assert!(places.into_iter().eq(0..length));
        }

        #[test]
        fn a_pitch_swizzle_gives_the_places_that_were_priced(swizzle in swizzles()) {
            let Some(layout) = swizzle.layout() else { return Ok(()) };
            let priced = layout.formula(swizzle.element_bytes);
            for (element, place) in (0..).zip(places(&swizzle, swizzle.pitch.into(), 8 * i64::from(swizzle.pitch))) {
                prop_assert_eq!(place, i64::from(priced.evaluate(&[element; LANES])[0]));
            }
        }
    }
}
