//! This words the fixes for arrays that Numba and Gluon declare, in Python's notation.

use super::words::counted;
use crate::fix::{PlacedArray, RowSwizzle};

/// Writes lengths as a shape, such as `(32, 33)`.
pub fn shape(lengths: impl IntoIterator<Item = impl ToString>) -> String {
    format!("({})", listed(lengths))
}

pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A clause that names the layout which the author gave a Gluon array, and says which to give it instead.
pub fn gluon_change(array: &PlacedArray, swizzle: Option<RowSwizzle>) -> String {
    let (Some(declared), Some(layout)) = (&array.in_script, array.gluon_layout()) else { return String::new() };
    let (name, present) = (&declared.array.name, format!("`{}` at {}", layout.text, declared.location()));
    match (swizzle.map(|swizzle| (swizzle, swizzle.in_gluon(array))), &layout.swizzle) {
        (Some((_, Some(new))), Some((_, order))) => format!(
            "give `{name}` the layout `SwizzledSharedLayout({}, {}, {}, [{}])`, in place of your {present}",
            new.vec,
            new.per_phase,
            new.max_phase,
            listed(order)
        ),
        (Some((RowSwizzle { row_bytes, chunk_bytes, bits }, _)), _) => format!(
            "change your {present} for `{name}`: make `vec` the elements in {}, `per_phase` the rows in {row_bytes} bytes, and `max_phase` {}",
            counted(chunk_bytes.into(), "byte"),
            1 << bits
        ),
        (None, _) => format!(
            "`{name}` has your layout {present}. Give it another, or load and store it with another register layout. \
             `smemlens predict --layout` counts the wavefronts of a layout"
        ),
    }
}
