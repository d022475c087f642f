//! CuTe's swizzle, and the text of an expression without the swizzles that it holds.

use std::ops::Range;

use super::IndexExpression;

pub const RULE_OF_SWIZZLE: &str = "Swizzle<B,M,S> needs B and M from 0 on, |S| of at least B, and B + M + |S| under 32";

/// XORs the `bits` bits that lie `shift` above them into the bits from `base` on. None where CuTe refuses.
pub fn swizzled([bits, base, shift]: [i64; 3], offset: i64) -> Option<i64> {
    let is_small = |number: i64| (0..32).contains(&number);
    let distance = shift.checked_abs()?;
    if ![bits, base, distance].into_iter().all(is_small) || distance < bits || !is_small(bits + base + distance) {
        return None;
    }
    let key = offset & (((1 << bits) - 1) << (base + shift.max(0)));
    Some(offset ^ if shift >= 0 { key >> distance } else { key << distance })
}

/// The bytes of an expression's text that may be a swizzle.
#[derive(Clone, Debug, Default)]
pub(super) struct SwizzleSpans {
    /// Each `Swizzle<B,M,S>`, up to its argument.
    pub calls: Vec<Range<usize>>,
    /// The operands of each `^`.
    pub xors: Vec<[Range<usize>; 2]>,
}

impl IndexExpression {
    pub fn calls_swizzle(&self) -> bool {
        !self.marks.calls.is_empty()
    }

    pub fn without_swizzle_calls(&self) -> Self {
        self.without(&self.marks.calls)
    }

    pub fn xors(&self) -> usize {
        self.marks.xors.len()
    }

    /// The expression without one operand of one `^`, and that operand: outer ones first, and right before left.
    pub fn xor_cuts(&self) -> impl Iterator<Item = (Self, Self)> {
        let cuts = self.marks.xors.iter().rev();
        let cuts = cuts.flat_map(|[left, right]| [(left.end..right.end, right), (left.start..right.start, left)]);
        cuts.filter_map(|(cut, operand)| Some((self.without(&[cut]), self.text[operand.clone()].parse().ok()?)))
    }

    fn without(&self, cuts: &[Range<usize>]) -> Self {
        let kept = self.text.char_indices().filter(|(at, _)| !cuts.iter().any(|cut| cut.contains(at)));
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
