//! Parses a CuTe layout, computes the addresses that it gives, and prints it again with a remedy applied.
//!
//! A layout is a nested shape with a stride for each size, optionally behind an offset and a swizzle. Each size with
//! its stride is a mode. An element's offset is the sum of each coordinate times its stride, and the swizzle acts on
//! that.
//!
//! ```text
//! Sw<3,3,3> o _0 o (_16,_64):(_64,_1)   at (2, 8)
//!
//! offset 2 * 64 + 8 = 136;   bits 6 to 8 of it are 2, and are XORed into bits 3 to 5;   element 152
//! ```

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use super::cute_source;
use super::element::ElementSize;
use super::error::PredictError;
use crate::cuda::index::{IndexError, IndexExpression, NameLookup, Tuple, swizzled};
use crate::cuda::is_identifier;

/// Why the text of a `--layout` cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    #[error(transparent)]
    Expression(#[from] IndexError),
    #[error(
        "expected a shape and its strides, as in (_16,_64):(_64,_1), Sw<3,3,3> o _0 o (_16,_64):(_64,_1) or \
         Layout<Shape<_16,_64>,Stride<_64,_1>>; `cute::print` gives any layout in such a form"
    )]
    Form,
    #[error("the shape and the strides are not nested alike")]
    Incongruent,
    #[error("an element has 1, 2, 4, 8, 16, 32, 64 or 128 bits; describe any other by its bytes")]
    ElementBits,
    #[error(
        "expected a layout of a matrix with numbers for its parameters: SwizzledSharedLayout(8, 1, 8, [1, 0]), \
         NVMMASharedLayout(128, 16), PaddedSharedLayout.with_identity_for([[64, 8]], [32, 64], [1, 0]) with one padding, or \
         one of these as Triton's IR prints it"
    )]
    TritonForm,
    #[error(
        "the shape and the layout's parameters must be powers of two. An NVMMA layout has at most 256 rows, and a swizzle of \
         0, 32, 64 or 128 bytes that fits into a row"
    )]
    TritonSizes,
}

/// A CuTe layout, whose sizes and strides may be expressions of the question's names.
#[derive(Clone, Debug)]
pub struct CuteLayout {
    /// Each size with its stride.
    modes: Tuple<(IndexExpression, IndexExpression)>,
    /// The offset in elements that is added before the swizzle.
    offset: Option<IndexExpression>,
    pub swizzle: Option<TypedSwizzle>,
    /// The size of an element, if the text has a pointer that gives it.
    pub element: Option<ElementSize>,
    pub(super) notation: LayoutNotation,
}

/// How the user wrote a layout. A remedy is written in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LayoutNotation {
    /// As CuTe prints it.
    Printed,
    /// As a C++ type or call.
    Source,
    Gluon,
}

/// A CuTe swizzle as the user typed it.
#[derive(Clone, Debug)]
pub struct TypedSwizzle {
    pub spelling: SwizzleSpelling,
    /// CuTe's B, M and S: how many bits are changed, how many lower ones are kept, and how far above the changed bits
    /// lie those that are XORed into them.
    pub parameters: [IndexExpression; 3],
    /// Whether the swizzle acts on the byte address and not on the element's number, as one that stands before a
    /// pointer does.
    pub is_on_bytes: bool,
}

/// How a swizzle's name is written: as C++ prints it, as Python prints it, or as the C++ type. A remedy keeps the
/// spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum SwizzleSpelling {
    #[strum(serialize = "Sw")]
    Printed,
    #[strum(serialize = "S")]
    Python,
    #[strum(serialize = "Swizzle")]
    Type,
}

impl FromStr for CuteLayout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        static COMPOSITION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\s+o\s+").expect("valid"));
        static SWIZZLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(?:cute::)?(Sw|S|Swizzle)<([^>]*)>").expect("valid"));
        static POINTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"ptr\[(\d+)b\]").expect("valid"));

        let is_source = !text.replace("::", "").contains(':');
        let text = if is_source { &cute_source::printed(text).ok_or(LayoutError::Form)? } else { text };
        // `print_tensor` ends its first line with a colon.
        let mut parts: Vec<_> = COMPOSITION.split(text.trim().trim_end_matches(':')).collect();
        let (shape, strides) = parts.pop().and_then(|last| last.split_once(':')).ok_or(LayoutError::Form)?;
        let modes = shape.parse::<Tuple<IndexExpression>>()?.zip(strides.parse()?).ok_or(LayoutError::Incongruent)?;
        let notation = if is_source { LayoutNotation::Source } else { LayoutNotation::Printed };
        let mut layout = Self { modes, offset: None, swizzle: None, element: None, notation };
        for part in parts {
            let (swizzle, pointer) = (SWIZZLE.captures(part), POINTER.captures(part));
            // A part that is neither a swizzle nor a pointer is the offset. There may be one offset and one swizzle.
            if swizzle.is_none() && pointer.is_none() && layout.offset.replace(part.parse()?).is_some() {
                return Err(LayoutError::Form);
            }
            if let Some(found) = swizzle
                && layout.swizzle.replace(TypedSwizzle::new(&found[1], &found[2])?).is_some()
            {
                return Err(LayoutError::Form);
            }
            if let Some(found) = pointer {
                let element = found[1].parse().ok().and_then(ElementSize::from_bits);
                layout.element = Some(element.ok_or(LayoutError::ElementBits)?);
                if let Some(swizzle) = &mut layout.swizzle {
                    swizzle.is_on_bytes = true;
                }
            }
        }
        Ok(layout)
    }
}

impl TypedSwizzle {
    fn new(spelling: &str, parameters: &str) -> Result<Self, LayoutError> {
        let parameters: Vec<_> = parameters.parse::<Tuple<IndexExpression>>()?.leaves().into_iter().cloned().collect();
        Ok(Self {
            spelling: spelling.parse().map_err(|_| LayoutError::Form)?,
            parameters: parameters.try_into().map_err(|_| LayoutError::Form)?,
            is_on_bytes: false,
        })
    }

    /// Evaluates B, M and S.
    pub fn values(&self, names: NameLookup<'_>) -> Result<[i64; 3], IndexError> {
        let [bits, base, shift] = self.parameters.each_ref().map(|parameter| parameter.evaluate(names));
        Ok([bits?, base?, shift?])
    }
}

impl CuteLayout {
    /// The address in bits of the element at these coordinates. `thread` is only for error messages.
    pub(super) fn first_bit(
        &self,
        coordinates: &Tuple<IndexExpression>,
        element: ElementSize,
        thread: u64,
        names: NameLookup<'_>,
    ) -> Result<i64, PredictError> {
        let start = self.offset.as_ref().map_or(Ok(0), |offset| offset.evaluate(names))?;
        let offset = offset_in(&self.modes, coordinates, thread, names)?;
        let offset = start.checked_add(offset).ok_or(PredictError::LayoutSize)?;
        let in_bits = |offset: i64| offset.checked_mul(element.bits().into()).ok_or(PredictError::LayoutSize);
        let Some(swizzle) = &self.swizzle else { return in_bits(offset) };
        let moved = |offset| swizzled(swizzle.values(names)?, offset).ok_or(PredictError::Swizzle);
        if !swizzle.is_on_bytes {
            return in_bits(moved(offset)?);
        }
        let bit = in_bits(offset)?;
        Ok((moved(bit >> 3)? << 3) | (bit & 7))
    }

    /// The strides that are constant, in elements.
    pub(super) fn strides(&self, constants: NameLookup<'_>) -> Vec<i64> {
        self.modes.leaves().into_iter().filter_map(|(_, stride)| stride.evaluate(constants).ok()).collect()
    }

    /// The bits that the swizzle keeps together. None unless the layout has a constant swizzle with a positive shift
    /// that moves something.
    pub(super) fn piece_bits(&self, element: ElementSize, constants: NameLookup<'_>) -> Option<i64> {
        let swizzle = self.swizzle.as_ref()?;
        let [1..32, base @ 0..32, shift] = swizzle.values(constants).ok()? else { return None };
        let unit = if swizzle.is_on_bytes { 8 } else { i64::from(element.bits()) };
        (shift > 0).then_some(unit << base)
    }

    /// Each size with its stride, if all are constant.
    pub(super) fn known_modes(&self, constants: NameLookup<'_>) -> Option<Vec<(i64, i64)>> {
        let known = |(size, stride): &(IndexExpression, IndexExpression)| {
            size.evaluate(constants).ok().zip(stride.evaluate(constants).ok())
        };
        self.modes.leaves().into_iter().map(known).collect()
    }

    /// How many elements lie side by side in memory, starting at the layout's first element. None unless all modes are
    /// constant.
    pub(super) fn longest_run(&self, constants: NameLookup<'_>) -> Option<i64> {
        let mut modes = self.known_modes(constants)?;
        modes.sort_unstable_by_key(|&(size, stride)| (stride, size));
        let mut run = 1_i64;
        for (size, stride) in modes {
            if stride == run {
                run = run.saturating_mul(size);
            }
        }
        Some(run)
    }

    /// The number of elements from the layout's first to its last, gaps included, before any swizzle.
    pub(super) fn extent(&self, constants: NameLookup<'_>) -> Option<i64> {
        let mut extent = 1_i64;
        for (size, stride) in self.known_modes(constants)? {
            extent = extent.checked_add(size.checked_sub(1)?.checked_mul(stride)?)?;
        }
        Some(extent)
    }

    /// The layout with `pad` free elements after every `row` elements, or with shorter rows if `pad` is negative. Other
    /// strides can express that only if no mode runs across the end of a row; otherwise this returns None.
    pub(super) fn padded(&self, row: i64, pad: i64, constants: NameLookup<'_>) -> Option<Self> {
        let mut last_column = self.offset.as_ref().map_or(Ok(0), |offset| offset.evaluate(constants)).ok()?;
        for (size, stride) in self.known_modes(constants)? {
            let reach = size.checked_sub(1)?.checked_mul(stride % row)?;
            if stride < 0 {
                return None;
            }
            last_column = last_column.checked_add(reach)?;
        }
        let padded_mode = |(size, stride): &(IndexExpression, IndexExpression)| {
            Some((size.clone(), padded_stride(stride, row, pad, constants)?))
        };
        let modes = self.modes.try_map(&|mode| padded_mode(mode).ok_or(())).ok()?;
        (0..row.min(row + pad)).contains(&last_column).then(|| Self { modes, ..self.clone() })
    }
}

/// A stride that is longer by `pad` for each whole `row` that it spans.
fn padded_stride(stride: &IndexExpression, row: i64, pad: i64, constants: NameLookup<'_>) -> Option<IndexExpression> {
    let value = stride.evaluate(constants).ok()?;
    let padded = value.checked_add((value / row).checked_mul(pad)?)?;
    if padded == value { Some(stride.clone()) } else { respelled(stride, padded) }
}

/// Writes `number` in place of a stride. A literal keeps its brackets and its underscore.
fn respelled(stride: &IndexExpression, number: i64) -> Option<IndexExpression> {
    let old = stride.text().trim_matches(['(', ')', '_', ' ']);
    let text =
        if old.parse::<i64>().is_ok() { stride.text().replace(old, &number.to_string()) } else { number.to_string() };
    text.parse().ok()
}

/// The offset in elements of `coordinates` within `modes`. A single coordinate into nested modes counts through them,
/// the first fastest.
fn offset_in(
    modes: &Tuple<(IndexExpression, IndexExpression)>,
    coordinates: &Tuple<IndexExpression>,
    thread: u64,
    names: NameLookup<'_>,
) -> Result<i64, PredictError> {
    let add = |sum: i64, part: Option<i64>| part.and_then(|part| sum.checked_add(part)).ok_or(PredictError::LayoutSize);
    match (modes, coordinates) {
        (_, Tuple::One(coordinate)) => {
            let value = coordinate.evaluate(names)?;
            let (mut offset, mut whole) = (0, 1_i64);
            for (size, stride) in modes.leaves() {
                let size = Some(size.evaluate(names)?).filter(|&size| size > 0).ok_or(PredictError::LayoutSize)?;
                offset = add(offset, (value / whole % size).checked_mul(stride.evaluate(names)?))?;
                whole = whole.checked_mul(size).ok_or(PredictError::LayoutSize)?;
            }
            let is_inside = (0..whole).contains(&value);
            if is_inside { Ok(offset) } else { Err(PredictError::OutOfShape { thread, value, size: whole }) }
        }
        (Tuple::Many(modes), Tuple::Many(coordinates)) if modes.len() == coordinates.len() => {
            let mut offset = 0;
            for (mode, coordinate) in modes.iter().zip(coordinates) {
                offset = add(offset, Some(offset_in(mode, coordinate, thread, names)?))?;
            }
            Ok(offset)
        }
        _ => Err(PredictError::Rank {
            coordinates: coordinates.to_string(),
            shape: modes.to_text(&|(size, _)| size.text().to_owned()),
        }),
    }
}

/// A shape or its strides as a C++ type, such as `Shape<_8,Int<72>>`. `template` is `Shape` or `Stride`.
fn tuple_type<T>(tuple: &Tuple<T>, template: &str, pick: fn(&T) -> &IndexExpression) -> String {
    match tuple {
        Tuple::One(leaf) => number_type(pick(leaf)),
        Tuple::Many(parts) => {
            let parts: Vec<_> = parts.iter().map(|part| tuple_type(part, template, pick)).collect();
            format!("{template}<{}>", parts.join(","))
        }
    }
}

/// A number as a C++ type. Every version of CuTe has short names for the small powers of two.
fn number_type(number: &IndexExpression) -> String {
    match number.evaluate(&|_| None) {
        Ok(value @ 0..=512) if value.count_ones() <= 1 => format!("_{value}"),
        Ok(value) => format!("Int<{value}>"),
        Err(_) => format!("Int<{}>", number.text()),
    }
}

impl CuteLayout {
    /// The layout with values in place of the formulas that its translation from C++ made. Plain names stay.
    pub(super) fn with_formulas_folded(&self, constants: NameLookup<'_>) -> Self {
        let mut folded = self.clone();
        let numbers = folded.modes.leaves_mut().into_iter().flat_map(|(size, stride)| [size, stride]);
        for number in numbers.filter(|number| self.notation == LayoutNotation::Source && !is_identifier(number.text()))
        {
            if let Some(value) = number.evaluate(constants).ok().and_then(|value| u32::try_from(value).ok()) {
                *number = value.into();
            }
        }
        folded
    }

    /// The layout as Gluon writes it, if it is a matrix of plain rows with either a padding or a swizzle.
    pub(super) fn in_gluon(&self) -> Option<String> {
        let (shape, order, columns, pitch) = match self.known_modes(&|_| None)?[..] {
            [(rows, pitch), (columns, 1)] => ([rows, columns], [1, 0], columns, pitch),
            [(columns, 1), (rows, pitch)] => ([columns, rows], [0, 1], columns, pitch),
            _ => return None,
        };
        let Some(swizzle) = &self.swizzle else {
            return match u64::try_from(pitch - columns).ok()? {
                0 => Some(format!("SwizzledSharedLayout(1, 1, 1, {order:?})")),
                pad if pad.is_power_of_two() => {
                    Some(format!("PaddedSharedLayout.with_identity_for([[{columns}, {pad}]], {shape:?}, {order:?})"))
                }
                _ => None,
            };
        };
        let [bits, base, shift] = swizzle.values(&|_| None).ok()?;
        let element = if swizzle.is_on_bytes { self.element? } else { ElementSize::BYTE };
        let (base, column_bits) = (base + 3 - i64::from(element.bits().ilog2()), i64::from(columns.checked_ilog2()?));
        let power = |exponent: i64| 1_u64.checked_shl(exponent.try_into().ok()?);
        let [vec, per_phase, max_phase] = [power(base)?, power(base + shift - column_bits)?, power(bits)?];
        (pitch == columns && base + bits <= column_bits)
            .then(|| format!("SwizzledSharedLayout({vec}, {per_phase}, {max_phase}, {order:?})"))
    }

    /// The layout as a C++ type.
    fn to_source(&self) -> String {
        let shape = tuple_type(&self.modes, "Shape", |(size, _)| size);
        let plain = format!("Layout<{shape},{}>", tuple_type(&self.modes, "Stride", |(_, stride)| stride));
        let Some(swizzle) = &self.swizzle else { return plain };
        let parameters = swizzle.parameters.each_ref().map(IndexExpression::text).join(",");
        let offset = match (self.element, &self.offset) {
            (Some(element), _) if swizzle.is_on_bytes => format!("smem_ptr_flag_bits<{}>", element.bits()),
            (_, Some(offset)) => number_type(offset),
            (_, None) => "_0".to_owned(),
        };
        format!("ComposedLayout<Swizzle<{parameters}>,{offset},{plain}>")
    }
}

impl fmt::Display for CuteLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.notation {
            LayoutNotation::Source => return f.write_str(&self.to_source()),
            LayoutNotation::Gluon if let Some(text) = self.in_gluon() => return f.write_str(&text),
            LayoutNotation::Gluon | LayoutNotation::Printed => {}
        }
        let offset = self.offset.as_ref().map(IndexExpression::text);
        match &self.swizzle {
            Some(TypedSwizzle { spelling, parameters, is_on_bytes }) => {
                write!(f, "{spelling}<{}> o ", parameters.each_ref().map(IndexExpression::text).join(","))?;
                match self.element {
                    Some(element) if *is_on_bytes => write!(f, "smem_ptr[{}b](unset) o ", element.bits())?,
                    _ if offset.is_none() => f.write_str("_0 o ")?,
                    _ => {}
                }
                if let Some(offset) = offset {
                    write!(f, "{offset} o ")?;
                }
            }
            None => match offset {
                None | Some("0" | "_0") => {}
                Some(offset) => write!(f, "{offset} o ")?,
            },
        }
        let shape = self.modes.to_text(&|(size, _)| size.text().to_owned());
        write!(f, "{shape}:{}", self.modes.to_text(&|(_, stride)| stride.text().to_owned()))
    }
}
