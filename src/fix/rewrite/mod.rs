//! Writes a layout into the source. Every use of the buffer follows it, or there is a refusal that names one that cannot.

mod alignment;
mod bounds;
mod draft;
mod facts;
mod family;
mod flattening;
mod growth;
mod launches;
mod map;

mod reordering;
mod rows;
mod spell;
mod structs;
#[cfg(test)]
mod tests;
mod widening;

pub use self::family::{Family, Setting};
pub use self::launches::replacements;

use self::map::Sums;
use self::widening::Widening;
use super::edit::Edit;
use super::layout::Layout;
use super::outcome::{Outcome, Reason, Rewrite};

/// `edit` is the layout in the terms of the declaration.
pub fn rewrite<'a>(family: &'a Family<'a>, layout: Layout, edit: &Edit) -> Outcome<Rewrite> {
    let element_bytes = family.first().element_bytes;
    let refusal = |reason| family.refusal(reason, family.first().buffer.declarator.statement);
    let pad_pitch = |widening| {
        let pitch = rows::pitch_of(family, layout.row_bytes()).ok_or_else(|| refusal(Reason::Index))?;
        rows::pad_pitch(family, pitch, widening)
    };
    let flattened = |refusal| {
        if family.first().rank() > 1 { flattening::flatten(family, layout).or(Err(refusal)) } else { Err(refusal) }
    };
    match (edit, layout) {
        (Edit::PadStruct { pad_bytes, .. }, _) => structs::pad_elements(family, *pad_bytes),
        (Edit::StructOfArrays { .. }, Layout::Transpose { field_bytes, .. }) => {
            structs::struct_of_arrays(family, field_bytes)
        }
        _ if !layout.moves_whole(element_bytes) => Err(refusal(Reason::Width)),
        (Edit::PadDimension { pad_bytes, .. }, _) => rows::pad_dimension(family, pad_bytes / element_bytes),
        (Edit::RoundPitch(rounding), _) if rounding.element_bytes == element_bytes => {
            pad_pitch(Widening::Rounded(*rounding))
        }
        (Edit::PadPitch { before, after, .. }, _) => pad_pitch(Widening::By(after - before)),
        (Edit::PadFlat { .. } | Edit::SwizzleFlat, _) => {
            // A macro's one index may come apart differently in each of its uses.
            let map = |sums| map::map_indexes(family, layout, sums);
            map(Sums::TakenApart).or_else(|_| map(Sums::Whole)).or_else(flattened)
        }
        (Edit::SwizzleColumns { key }, Layout::Swizzle { chunk_bytes, bits, .. }) => {
            map::swizzle_columns(family, layout, key, (chunk_bytes << bits) / element_bytes).or_else(flattened)
        }
        (Edit::Reorder { order, .. }, _) => reordering::reorder(family, order),
        _ => Err(refusal(Reason::KindOfEdit)),
    }
}

pub fn row_lengths(family: &Family<'_>) -> Vec<u32> {
    rows::pitches(family).map(|(_, bytes)| bytes).collect()
}

/// The text of the factor that the indexes make rows of this length with, and whether it is a constant.
pub fn pitch(family: &Family<'_>, row_bytes: u32) -> Option<(String, bool)> {
    let pitch = rows::pitch_of(family, row_bytes).filter(|_| row_bytes.is_multiple_of(family.first().element_bytes))?;
    let span = *family.text.spans(pitch.site?.tokens).first()?;
    Some((family.text.written(span).to_owned(), pitch.constant().is_some()))
}
