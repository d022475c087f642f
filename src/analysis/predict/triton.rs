//! Translates the shared layouts of Gluon and of Triton's IR into CuTe's terms.
//!
//! Triton's layouts leave out the shape, so the user gives it apart. For a shape of 32×64:
//!
//! ```text
//! SwizzledSharedLayout(8, 1, 8, [1, 0])                    Sw<3,3,3> o (32,64):(64,1)
//! NVMMASharedLayout(64, 16)                                Sw<2,4,3> o smem_ptr[16b] o (32,(32,2)):(32,(1,1024))
//! PaddedSharedLayout.with_identity_for([[64, 8]], …)       (32,64):(72,1)
//! ```

use std::sync::LazyLock;

use regex::Regex;

use super::cute::{CuteLayout, LayoutError, LayoutNotation};

/// TMA's boxes have at most this many elements in each dimension, and an NVMMA layout of more is cut into several.
const MAX_BOX_ELEMENTS: u32 = 256;

/// A layout of a matrix, without its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TritonLayout {
    kind: TritonLayoutKind,
    /// Whether the first dimension is the contiguous one, and not the second.
    is_column_major: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TritonLayoutKind {
    Swizzled {
        vec: u32,
        per_phase: u32,
        max_phase: u32,
    },
    Nvmma {
        swizzle_bytes: u32,
        element_bits: u32,
    },
    /// `pad` elements are left free after every `interval`.
    Padded {
        interval: u32,
        pad: u32,
    },
}

/// The arguments of a call, or the fields of an attribute of the IR. Each has its name, if it is written, and its numbers.
struct LayoutArguments(Vec<(Option<String>, Vec<u32>)>);

impl LayoutArguments {
    fn new(text: &str) -> Self {
        static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:(\w+)\s*=\s*)?(\[(?:[^\[\]]|\[[^\[\]]*\])*\]|\((?:\d|[\s,])*\)|\w+)").expect("valid")
        });
        let number = |word: &str| word.to_lowercase().parse::<bool>().map(u32::from).or(word.parse()).ok();
        let argument = |found: regex::Captures<'_>| {
            // Python's `per_phase` is the IR's `perPhase`.
            let name = found.get(1).map(|name| name.as_str().replace('_', "").to_lowercase());
            (
                name,
                found[2]
                    .split(|c: char| !c.is_alphanumeric())
                    .filter(|word| !word.is_empty())
                    .map_while(number)
                    .collect(),
            )
        };
        Self(ARGUMENT.captures_iter(text).map(argument).collect())
    }

    /// The numbers of the argument that has one of the `names`, or else of the unnamed one at `position`.
    fn numbers(&self, position: usize, names: &[&str]) -> Option<&[u32]> {
        let named = self.0.iter().find(|(name, _)| name.as_deref().is_some_and(|name| names.contains(&name)));
        named.or(self.0.get(position).filter(|(name, _)| name.is_none())).map(|(_, numbers)| &numbers[..])
    }

    fn number(&self, position: usize, names: &[&str]) -> Result<u32, LayoutError> {
        if let Some(&[number]) = self.numbers(position, names) { Ok(number) } else { Err(LayoutError::TritonForm) }
    }

    fn is_column_major(&self, position: usize) -> Result<bool, LayoutError> {
        match self.numbers(position, &["order"]) {
            Some([1, 0]) => Ok(false),
            Some([0, 1]) => Ok(true),
            _ => Err(LayoutError::TritonForm),
        }
    }
}

impl TritonLayout {
    /// Reads a layout. Returns `None` if the text names none of Triton's.
    pub fn parse(text: &str) -> Option<Result<Self, LayoutError>> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(\w*SharedLayout|\w*SharedLinearLayout)(?:\.with_identity_for)?\(|#\w+\.(\w*shared\w*)<")
                .expect("valid")
        });
        let found = NAME.captures(text)?;
        let arguments = LayoutArguments::new(&text[found.get(0)?.end()..]);
        Some(Self::new(found.get(1).or(found.get(2))?.as_str(), &arguments))
    }

    fn new(name: &str, arguments: &LayoutArguments) -> Result<Self, LayoutError> {
        let is_set = |position, name| arguments.numbers(position, &[name]).is_some_and(|numbers| numbers != [0]);
        let (kind, is_column_major) = match name {
            "SwizzledSharedLayout" | "swizzled_shared" | "shared" if !is_set(usize::MAX, "hasleadingoffset") => {
                let (vec, per_phase) = (arguments.number(0, &["vec"])?, arguments.number(1, &["perphase"])?);
                let max_phase = arguments.number(2, &["maxphase"])?;
                (TritonLayoutKind::Swizzled { vec, per_phase, max_phase }, arguments.is_column_major(3)?)
            }
            "NVMMASharedLayout" | "nvmma_shared" if !is_set(4, "fp4padded") => {
                let swizzle_bytes = arguments.number(0, &["swizzlebytewidth", "swizzlingbytewidth"])?;
                let element_bits = arguments.number(1, &["elementbitwidth"])?;
                (TritonLayoutKind::Nvmma { swizzle_bytes, element_bits }, is_set(3, "transposed"))
            }
            "PaddedSharedLayout" | "padded_shared" => match arguments.numbers(0, &["intervalpaddingpairs"]) {
                Some(&[interval, pad]) => (TritonLayoutKind::Padded { interval, pad }, arguments.is_column_major(2)?),
                _ => return Err(LayoutError::TritonForm),
            },
            _ => return Err(LayoutError::TritonForm),
        };
        Ok(Self { kind, is_column_major })
    }

    /// The same layout in CuTe's terms, for a matrix of this `shape`.
    pub fn with_shape(self, shape: [u32; 2]) -> Result<CuteLayout, LayoutError> {
        let [rows, columns] = if self.is_column_major { [shape[1], shape[0]] } else { shape };
        let log = |number: u32| number.is_power_of_two().then(|| number.ilog2()).ok_or(LayoutError::TritonSizes);
        let (column_bits, _) = (log(columns)?, log(rows)?);
        let (rows, columns) = (u64::from(rows), u64::from(columns));
        let plain = |size: u64, stride: u64| [size.to_string(), stride.to_string()];
        // A dimension that is cut into pieces of `piece` elements has a stride within a piece, and one between pieces.
        let cut = |size: u64, piece: u64, within: u64, between: u64| match size / piece {
            0 | 1 => plain(size, within),
            pieces => [format!("({piece},{pieces})"), format!("({within},{between})")],
        };
        let (swizzle, row_mode, column_mode) = match self.kind {
            TritonLayoutKind::Swizzled { vec, per_phase, max_phase } => {
                let group_bits = column_bits.saturating_sub(log(vec)?);
                let (bits, base, shift) = (log(max_phase)?.min(group_bits), log(vec)?, group_bits + log(per_phase)?);
                let swizzle = if bits == 0 { String::new() } else { format!("Sw<{bits},{base},{shift}> o ") };
                (swizzle, plain(rows, columns), plain(columns, 1))
            }
            TritonLayoutKind::Nvmma { swizzle_bytes, element_bits } => {
                let (swizzle, width) = match swizzle_bytes {
                    0 => (String::new(), columns.min(MAX_BOX_ELEMENTS.into())),
                    32 | 64 | 128 => (
                        format!("Sw<{},4,3> o ", log(swizzle_bytes / 16)?),
                        u64::from(swizzle_bytes * 8) >> log(element_bits)?,
                    ),
                    _ => return Err(LayoutError::TritonSizes),
                };
                if !(1..=columns).contains(&width) || rows > MAX_BOX_ELEMENTS.into() {
                    return Err(LayoutError::TritonSizes);
                }
                (
                    format!("{swizzle}smem_ptr[{element_bits}b] o "),
                    plain(rows, width),
                    cut(columns, width, 1, rows * width),
                )
            }
            TritonLayoutKind::Padded { interval, pad } => {
                let (interval, padded) = (1_u64 << log(interval)?, u64::from(interval) + u64::from(pad));
                match columns / interval {
                    0 => (String::new(), cut(rows, interval / columns, columns, padded), plain(columns, 1)),
                    pieces => (String::new(), plain(rows, pieces * padded), cut(columns, interval, 1, padded)),
                }
            }
        };
        let [first, second] = if self.is_column_major { [column_mode, row_mode] } else { [row_mode, column_mode] };
        let mut layout: CuteLayout =
            format!("{swizzle}({},{}):({},{})", first[0], second[0], first[1], second[1]).parse()?;
        if layout.in_gluon().is_some() {
            layout.notation = LayoutNotation::Gluon;
        }
        Ok(layout)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::predict::ElementSize;

    fn layout(text: &str, shape: [u32; 2]) -> Result<CuteLayout, LayoutError> {
        TritonLayout::parse(text).expect(text)?.with_shape(shape)
    }

    /// The number of elements before the one at these coordinates.
    fn offset(layout: &CuteLayout, [row, column]: [u32; 2]) -> i64 {
        let element = layout.element.unwrap_or(ElementSize::BYTE);
        let coordinates = format!("{row}, {column}").parse().unwrap();
        layout.first_bit(&coordinates, element, 0, &|_| None).unwrap() / i64::from(element.bits())
    }

    #[test]
    fn each_element_is_where_triton_puts_it() {
        for row in include_str!("../../../tests/data/triton-layouts.tsv").lines() {
            let cells = Vec::from_iter(row.split('\t'));
            let pair = |cell: &&str| <[&str; 2]>::from(cell.split_once(',').unwrap()).map(|part| part.parse().unwrap());
            let (shape, bases) = (pair(&cells[2]), Vec::from_iter(cells[3..].iter().map(pair)));
            for text in &cells[..2] {
                let layout = layout(text, shape).unwrap();
                // Each step adds one more bit to the offset, so both single bits and sums are compared.
                let mut sum = [0, 0];
                for (bit, &base) in bases.iter().enumerate() {
                    sum = [sum[0] ^ base[0], sum[1] ^ base[1]];
                    assert_eq!([offset(&layout, base), offset(&layout, sum)], [1 << bit, (2 << bit) - 1], "{text}");
                }
            }
        }
    }

    #[test]
    fn a_padding_follows_each_interval() {
        for interval in [16, 64, 256] {
            for (order, place) in [("[1, 0]", [5, 40]), ("[0, 1]", [40, 5])] {
                let text = format!("PaddedSharedLayout.with_identity_for([[{interval}, 4]], [64, 64], {order})");
                let unpadded = 5 * 64 + 40;
                assert_eq!(
                    offset(&layout(&text, [64, 64]).unwrap(), place),
                    unpadded + unpadded / interval * 4,
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn what_cannot_be_translated_is_refused() {
        for text in [
            "SwizzledSharedLayout(VEC, 1, 8, [1, 0])",
            "SwizzledSharedLayout(3, 1, 8, [1, 0])",
            "SwizzledSharedLayout(1, 1, 8, [2, 1, 0])",
            "NVMMASharedLayout(128, 8)",
            "NVMMASharedLayout(32, 8, fp4_padded=True)",
            "PaddedSharedLayout.with_identity_for([[32, 4], [64, 8]], [32, 64], [1, 0])",
            "SharedLinearLayout([[0, 1], [1, 0]])",
        ] {
            assert!(layout(text, [32, 64]).is_err(), "{text}");
        }
    }
}
