//! A layout as CuTe prints it, and the offsets that it gives.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use super::error::PredictError;
use crate::cuda::index::{IndexError, IndexExpression, NameLookup, Tuple, swizzled};

#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    #[error(transparent)]
    Expression(#[from] IndexError),
    #[error("expected a shape and its strides, as in (_16,_64):(_64,_1) or Sw<3,3,3> o _0 o (_16,_64):(_64,_1)")]
    Form,
    #[error("the shape and the strides are not nested alike")]
    Incongruent,
    #[error("an element has 8, 16, 32, 64 or 128 bits; describe narrower ones by their bytes")]
    ElementBits,
}

#[derive(Clone, Debug)]
pub struct CuteLayout {
    /// Each size with its stride.
    modes: Tuple<(IndexExpression, IndexExpression)>,
    /// Added before the swizzle.
    offset: Option<IndexExpression>,
    pub swizzle: Option<TypedSwizzle>,
    /// What its pointer says.
    pub element_bytes: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct TypedSwizzle {
    pub spelling: SwizzleSpelling,
    /// B, M and S.
    pub parameters: [IndexExpression; 3],
    /// One that stands before the pointer acts on the address, and not on the element's number.
    pub is_on_bytes: bool,
}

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

        // `print_tensor` ends its first line with a colon.
        let mut parts: Vec<_> = COMPOSITION.split(text.trim().trim_end_matches(':')).collect();
        let (shape, strides) = parts.pop().and_then(|last| last.split_once(':')).ok_or(LayoutError::Form)?;
        let modes = shape.parse::<Tuple<IndexExpression>>()?.zip(strides.parse()?).ok_or(LayoutError::Incongruent)?;
        let mut layout = Self { modes, offset: None, swizzle: None, element_bytes: None };
        for part in parts {
            let (swizzle, pointer) = (SWIZZLE.captures(part), POINTER.captures(part));
            if swizzle.is_none() && pointer.is_none() && layout.offset.replace(part.parse()?).is_some() {
                return Err(LayoutError::Form);
            }
            if let Some(found) = swizzle
                && layout.swizzle.replace(TypedSwizzle::new(&found[1], &found[2])?).is_some()
            {
                return Err(LayoutError::Form);
            }
            if let Some(found) = pointer {
                let bits = found[1].parse().ok().filter(|bits| matches!(bits, 8_u32 | 16 | 32 | 64 | 128));
                layout.element_bytes = Some(bits.ok_or(LayoutError::ElementBits)? / 8);
                layout.swizzle.iter_mut().for_each(|swizzle| swizzle.is_on_bytes = true);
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

    pub fn values(&self, names: NameLookup<'_>) -> Result<[i64; 3], IndexError> {
        let [bits, base, shift] = self.parameters.each_ref().map(|parameter| parameter.evaluate(names));
        Ok([bits?, base?, shift?])
    }
}

impl CuteLayout {
    /// The byte of the element at these coordinates.
    pub(super) fn address(
        &self,
        coordinates: &Tuple<IndexExpression>,
        element_bytes: u32,
        thread: u64,
        names: NameLookup<'_>,
    ) -> Result<i64, PredictError> {
        let start = self.offset.as_ref().map_or(Ok(0), |offset| offset.evaluate(names))?;
        let offset = offset_in(&self.modes, coordinates, thread, names)?;
        let offset = start.checked_add(offset).ok_or(PredictError::LayoutSize)?;
        let in_bytes = |offset: i64| offset.checked_mul(element_bytes.into()).ok_or(PredictError::LayoutSize);
        let Some(swizzle) = &self.swizzle else { return in_bytes(offset) };
        let moved = |offset| swizzled(swizzle.values(names)?, offset).ok_or(PredictError::Swizzle);
        if swizzle.is_on_bytes { moved(in_bytes(offset)?) } else { in_bytes(moved(offset)?) }
    }

    pub(super) fn strides(&self, constants: NameLookup<'_>) -> Vec<i64> {
        self.modes.leaves().into_iter().filter_map(|(_, stride)| stride.evaluate(constants).ok()).collect()
    }

    /// What its swizzle keeps together, if it moves anything.
    pub(super) fn piece_bytes(&self, element_bytes: u32, constants: NameLookup<'_>) -> Option<i64> {
        let swizzle = self.swizzle.as_ref()?;
        let [1..32, base @ 0..32, shift] = swizzle.values(constants).ok()? else { return None };
        let unit = if swizzle.is_on_bytes { 1 } else { i64::from(element_bytes) };
        (shift > 0).then_some(unit << base)
    }

    /// Each size with its stride, if all are constant.
    fn known_modes(&self, constants: NameLookup<'_>) -> Option<Vec<(i64, i64)>> {
        let known = |(size, stride): &(IndexExpression, IndexExpression)| {
            size.evaluate(constants).ok().zip(stride.evaluate(constants).ok())
        };
        self.modes.leaves().into_iter().map(known).collect()
    }

    /// How many elements from its first lie side by side.
    pub(super) fn longest_run(&self, constants: NameLookup<'_>) -> Option<i64> {
        let mut modes = self.known_modes(constants)?;
        modes.sort_unstable_by_key(|&(size, stride)| (stride, size));
        let longer = |run: i64, (size, stride)| if stride == run { run.saturating_mul(size) } else { run };
        Some(modes.into_iter().fold(1, longer))
    }

    /// The elements from its first to past its last, before any swizzle.
    pub(super) fn extent(&self, constants: NameLookup<'_>) -> Option<i64> {
        let longer =
            |extent: i64, (size, stride): (i64, i64)| extent.checked_add(size.checked_sub(1)?.checked_mul(stride)?);
        self.known_modes(constants)?.into_iter().try_fold(1, longer)
    }

    /// With `pad` elements free after every `row`, if longer strides can say that.
    pub(super) fn padded(&self, row: i64, pad: i64, constants: NameLookup<'_>) -> Option<Self> {
        let mut within_row = self.offset.as_ref().map_or(Ok(0), |offset| offset.evaluate(constants)).ok()?;
        for (size, stride) in self.known_modes(constants)? {
            let reach = size.checked_sub(1)?.checked_mul(stride % row).filter(|_| stride >= 0)?;
            within_row = within_row.checked_add(reach)?;
        }
        let longer = |(size, stride): &(IndexExpression, IndexExpression)| {
            let value = stride.evaluate(constants).ok()?;
            let padded = value.checked_add((value / row).checked_mul(pad)?)?;
            let stride = if padded == value { stride.clone() } else { respelled(stride, padded)? };
            Some((size.clone(), stride))
        };
        let modes = self.modes.try_map(&|mode| longer(mode).ok_or(())).ok()?;
        (0..row).contains(&within_row).then(|| Self { modes, ..self.clone() })
    }
}

/// Another number in the place of a stride, in its brackets and with its underscore.
fn respelled(stride: &IndexExpression, number: i64) -> Option<IndexExpression> {
    let old = stride.text().trim_matches(['(', ')', '_', ' ']);
    let text =
        if old.parse::<i64>().is_ok() { stride.text().replace(old, &number.to_string()) } else { number.to_string() };
    text.parse().ok()
}

/// A single coordinate into nested modes counts through them, the first fastest.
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
        (Tuple::Many(modes), Tuple::Many(coordinates)) if modes.len() == coordinates.len() => modes
            .iter()
            .zip(coordinates)
            .try_fold(0, |sum, (mode, coordinate)| add(sum, Some(offset_in(mode, coordinate, thread, names)?))),
        _ => Err(PredictError::Rank {
            coordinates: coordinates.to_string(),
            shape: modes.to_text(&|(size, _)| size.text().to_owned()),
        }),
    }
}

impl fmt::Display for CuteLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = self.offset.as_ref().map(IndexExpression::text);
        match &self.swizzle {
            Some(TypedSwizzle { spelling, parameters, is_on_bytes }) => {
                write!(f, "{spelling}<{}> o ", parameters.each_ref().map(IndexExpression::text).join(","))?;
                match self.element_bytes.filter(|_| *is_on_bytes) {
                    Some(bytes) => write!(f, "smem_ptr[{}b](unset) o ", bytes * 8)?,
                    None if offset.is_none() => f.write_str("_0 o ")?,
                    None => {}
                }
                offset.map_or(Ok(()), |offset| write!(f, "{offset} o "))?;
            }
            None => offset
                .filter(|offset| !matches!(*offset, "0" | "_0"))
                .map_or(Ok(()), |offset| write!(f, "{offset} o "))?,
        }
        let shape = self.modes.to_text(&|(size, _)| size.text().to_owned());
        write!(f, "{shape}:{}", self.modes.to_text(&|(_, stride)| stride.text().to_owned()))
    }
}
