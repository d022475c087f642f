//! Evaluates CuTe's `Swizzle<B,M,S>`, and cuts swizzles out of an expression's text.
//!
//! `smemlens predict` cuts them out to compare the user's own swizzle with the plain index.

use std::ops::Range;

use super::IndexExpression;

/// The error message for parameters that [`swizzled`] refuses.
pub const INVALID_SWIZZLE_MESSAGE: &str =
    "Swizzle<B,M,S> needs B and M from 0 on, |S| of at least B, and B + M + |S| under 32";

/// Applies `Swizzle<bits, base, shift>` to an offset: the `bits` bits from `base` on are XORed with those `shift` bits
/// higher. A negative shift changes the higher bits instead. Returns `None` for parameters that CuTe refuses.
pub fn swizzled([bits, base, shift]: [i64; 3], offset: i64) -> Option<i64> {
    let is_small = |number: i64| (0..32).contains(&number);
    let distance = shift.checked_abs()?;
    if ![bits, base, distance].into_iter().all(is_small) || distance < bits || !is_small(bits + base + distance) {
        return None;
    }
    let key = offset & (((1 << bits) - 1) << (base + shift.max(0)));
    Some(offset ^ if shift >= 0 { key >> distance } else { key << distance })
}

/// The byte ranges of an expression's text that may be a swizzle.
#[derive(Clone, Debug, Default)]
pub(super) struct SwizzleSpans {
    /// Each `Swizzle<B,M,S>`, up to its argument.
    pub calls: Vec<Range<usize>>,
    /// The left and right operand of each `^`.
    pub xors: Vec<[Range<usize>; 2]>,
}

impl IndexExpression {
    /// Whether the expression has a `Swizzle<B,M,S>`.
    pub fn calls_swizzle(&self) -> bool {
        !self.swizzle_spans.calls.is_empty()
    }

    /// The expression with each `Swizzle<B,M,S>(offset)` replaced by its offset.
    pub fn without_swizzle_calls(&self) -> Self {
        self.without(&self.swizzle_spans.calls)
    }

    /// The number of `^` operators.
    pub fn xors(&self) -> usize {
        self.swizzle_spans.xors.len()
    }

    /// Each way to remove one operand of one `^`, as the rest of the expression and the removed operand.
    /// Outer operators come first, and the right operand before the left.
    pub fn xor_cuts(&self) -> impl Iterator<Item = (Self, Self)> {
        let xors = self.swizzle_spans.xors.iter().rev();
        // A cut takes the `^` with the operand.
        let cuts = xors.flat_map(|[left, right]| [(left.end..right.end, right), (left.start..right.start, left)]);
        cuts.filter_map(|(cut, operand)| Some((self.without(&[cut]), self.text[operand.clone()].parse().ok()?)))
    }

    /// The expression with some bytes cut from its text, and without brackets around the whole. If the rest does not
    /// parse, nothing is cut.
    fn without(&self, cuts: &[Range<usize>]) -> Self {
        let kept = self.text.char_indices().filter(|(byte, _)| !cuts.iter().any(|cut| cut.contains(byte)));
        let text: String = kept.map(|(_, character)| character).collect();
        let inside_brackets = text.strip_prefix('(').and_then(|text| text.strip_suffix(')')?.parse().ok());
        inside_brackets.or_else(|| text.parse().ok()).unwrap_or_else(|| self.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bits_move_as_cute_defines() {
        // Row 5 of 64 elements, chunk 1 of 8 elements: chunk 1 ^ 5 = 4.
        assert_eq!(swizzled([3, 3, 3], 5 * 64 + 8 + 2), Some(5 * 64 + 32 + 2));
        assert_eq!(swizzled([2, 0, -2], 0b0011), Some(0b1111));
        assert_eq!(swizzled([0, 4, 3], 999), Some(999));
        for refused in [[3, 3, 2], [-1, 0, 3], [3, 30, 3], [1, 1, i64::MIN]] {
            assert_eq!(swizzled(refused, 0), None, "{refused:?}");
        }
    }

    #[test]
    fn a_swizzle_is_cut_from_the_text() {
        let index: IndexExpression = "row*64 + (col ^ row%8)*8".parse().unwrap();
        let cuts: Vec<_> = index.xor_cuts().map(|(rest, key)| [rest.text, key.text]).collect();
        assert_eq!(cuts, [["row*64 + (col)*8", "row%8"], ["row*64 + (row%8)*8", "col"]]);
        let index: IndexExpression = "cute::Swizzle<3,3,3>{}(row*64 + col)".parse().unwrap();
        assert_eq!(index.without_swizzle_calls().text(), "row*64 + col");
    }
}
