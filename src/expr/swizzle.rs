//! CuTe's swizzle, and the text of an expression without the swizzles that it holds.

use std::ops::Range;

use super::Expr;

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
pub(super) struct Marks {
    /// Each `Swizzle<B,M,S>`, up to its argument.
    pub calls: Vec<Range<usize>>,
    /// The operands of each `^`.
    pub xors: Vec<[Range<usize>; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Left,
    Right,
}

impl Expr {
    pub fn calls_swizzle(&self) -> bool {
        !self.marks.calls.is_empty()
    }

    pub fn without_swizzle_calls(&self) -> Self {
        self.without(&self.marks.calls)
    }

    /// That operand of each `^`.
    pub fn xor_operands(&self, operand: Operand) -> Vec<Self> {
        let operands = self.marks.xors.iter().map(|operands| &self.text[operands[operand as usize].clone()]);
        operands.filter_map(|text| text.parse().ok()).collect()
    }

    /// With only the other operand in place of each `^`.
    pub fn without_xor_operands(&self, operand: Operand) -> Self {
        let cut = |[left, right]: &[Range<usize>; 2]| match operand {
            Operand::Left => left.start..right.start,
            Operand::Right => left.end..right.end,
        };
        self.without(&self.marks.xors.iter().map(cut).collect::<Vec<_>>())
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
        let index: Expr = "row*64 + (col ^ row%8 ^ 1)*8".parse().unwrap();
        assert_eq!(index.without_xor_operands(Operand::Right).text(), "row*64 + (col)*8");
        assert_eq!(index.without_xor_operands(Operand::Left).text(), "row*64 + (1)*8");
        let index: Expr = "cute::Swizzle<3,3,3>{}(row*64 + col)".parse().unwrap();
        assert_eq!(index.without_swizzle_calls().text(), "row*64 + col");
    }
}
