//! Writes a layout into the source. Every use of the buffer follows it, or there is a refusal that names one that cannot.

mod algebra;
mod alignment;
mod bounds;
mod buffer_group;
mod draft;
mod facts;
mod flattening;
mod growth;
mod launches;
mod map;
mod parts;
mod pitch;
mod pitch_swizzle;
mod reordering;
mod rows;
mod spell;
mod structs;
#[cfg(test)]
mod tests;
mod widening;

pub use self::buffer_group::{BufferGroup, ProfiledFacts};

use self::map::SumHandling;
use super::edit::{PitchSwizzle, SourceEdit, SwizzledIndex};
use super::layout::Layout;
use super::outcome::{RefusalReason, Rewrite, RewriteResult};
use crate::cuda::Storage;
use crate::gpu::banks::BANK_BYTES;

/// `edit` is the layout in the terms of the declaration.
pub fn rewrite<'a>(group: &'a BufferGroup<'a>, layout: Layout, edit: &SourceEdit) -> RewriteResult<Rewrite> {
    let buffer = group.first().buffer;
    let has_unknown_size = buffer.declarator.storage == Storage::Shared
        && buffer.buffer_type.dimensions().into_iter().flatten().any(|length| length.constant().is_none());
    // No proof about an index succeeds without the size, so that is the cause to name.
    let unknown_size = || group.refusal(RefusalReason::UnknownSize, buffer.declarator.statement);
    write_edit(group, layout, edit).map_err(|refusal| if has_unknown_size { unknown_size() } else { refusal })
}

fn write_edit<'a>(group: &'a BufferGroup<'a>, layout: Layout, edit: &SourceEdit) -> RewriteResult<Rewrite> {
    let element_bytes = group.first().element_bytes;
    let refusal = |reason| group.refusal(reason, group.first().buffer.declarator.statement);
    let pitch_of = |row_bytes| pitch::pitch_of(group, row_bytes).ok_or_else(|| refusal(RefusalReason::Index));
    let flattened = |refusal| {
        if group.first().rank() > 1 { flattening::flatten(group, layout).or(Err(refusal)) } else { Err(refusal) }
    };
    match (edit, layout) {
        (SourceEdit::PadStruct { pad_bytes, .. }, _) => structs::pad_elements(group, *pad_bytes),
        (SourceEdit::StructOfArrays { .. }, Layout::Transpose { field_bytes, .. }) => {
            structs::struct_of_arrays(group, field_bytes)
        }
        _ if !layout.moves_whole(element_bytes) => Err(refusal(RefusalReason::Width)),
        (SourceEdit::PadDimension { pad_bytes, .. }, _) => rows::pad_dimension(group, pad_bytes / element_bytes),
        (SourceEdit::PadPitch { before, after, .. }, _) if pitch_of(layout.row_bytes())?.constant().is_some() => {
            rows::pad_pitch(group, pitch_of(layout.row_bytes())?, after - before)
        }
        (SourceEdit::PadPitch { .. } | SourceEdit::RoundPitch(_), _) => Err(refusal(RefusalReason::RunTimePitch)),
        (SourceEdit::SwizzleByPitch(swizzle), _) => {
            pitch_swizzle::swizzle_by_pitch(group, pitch_of(swizzle.pitch * element_bytes)?, swizzle)
        }
        (SourceEdit::PadFlat { .. } | SourceEdit::SwizzleFlat, _) => {
            // A macro's one index may come apart differently in each of its uses.
            let map = |sums| map::map_indexes(group, layout, sums);
            map(SumHandling::TakenApart).or_else(|_| map(SumHandling::Whole)).or_else(flattened)
        }
        (SourceEdit::SwizzleColumns { key }, Layout::Swizzle { chunk_bytes, bits, .. }) => {
            map::swizzle_columns(group, layout, key, (chunk_bytes << bits) / element_bytes).or_else(flattened)
        }
        (SourceEdit::Reorder { order, .. }, _) => reordering::reorder(group, order),
        _ => Err(refusal(RefusalReason::KindOfEdit)),
    }
}

pub fn row_lengths(group: &BufferGroup<'_>) -> Vec<u32> {
    pitch::pitches(group).into_iter().map(|(_, bytes)| bytes).collect()
}

/// The swizzles that follow a pitch at run time, two for each pitch: the cheaper one, and the one that needs no proof.
pub fn pitch_swizzles(group: &BufferGroup<'_>) -> Vec<[PitchSwizzle; 2]> {
    let first = group.first();
    let is_dynamic = first.instance.buffer(first.buffer.root).declarator.storage == Storage::Dynamic;
    let widest_bytes = first.accesses().filter_map(|each| each.bytes).fold(BANK_BYTES, u32::max);
    let mut swizzles = Vec::new();
    for row_bytes in row_lengths(group) {
        let Some((text, _)) = pitch(group, row_bytes).filter(|&(_, is_constant)| is_dynamic || !is_constant) else {
            continue;
        };
        let (element_bytes, pitch) = (first.element_bytes, row_bytes / first.element_bytes);
        let pair = [SwizzledIndex::Column, SwizzledIndex::Whole].map(|index| PitchSwizzle {
            text: text.clone(),
            pitch,
            element_bytes,
            chunk_bytes: widest_bytes,
            index,
        });
        if !swizzles.contains(&pair) {
            swizzles.push(pair);
        }
    }
    swizzles
}

/// The text of the factor that the indexes make rows of this length with, and whether it is a constant.
pub fn pitch(group: &BufferGroup<'_>, row_bytes: u32) -> Option<(String, bool)> {
    let pitch = pitch::pitch_of(group, row_bytes).filter(|_| row_bytes.is_multiple_of(group.first().element_bytes))?;
    let span = *group.text.spans(pitch.site?.tokens).first()?;
    Some((group.text.written(span).to_owned(), pitch.constant().is_some()))
}
