//! The rewriter: writes a layout into the CUDA source, or refuses and names the line that is in the way.
//!
//! The search calls [`rewrite`] with a [`BufferGroup`], which is the array's buffers in every instance of the kernel.
//! The layout's kind chooses a [`Rewriter`]. That visits each declaration and each use of the buffers, and asks a
//! `RewriteDraft` for the text that each one needs. The draft checks that the requests agree, and turns them into
//! [`Replacement`]s, from which `analysis/patch` makes a patch.
//!
//! # Invariants
//!
//! A wrong patch corrupts a program's results without a sign, so whatever is in doubt is refused.
//!
//! - Every use of the buffers follows the new layout, in every instance of the template that the group has.
//! - A patch is right for every launch and build that the source allows, not only the profiled one. What it relies on
//!   is proved (`bounds`, `alignment`) or becomes a `static_assert` (`assertions`). Only a subscript that C++ itself
//!   requires to stay in its dimension is judged by the block sizes of the known launches (`dimensions`).
//! - Text in a macro or helper changes only if every context that reaches it wants the same change (`contexts`).
//! - An index that may have side effects is still evaluated once, and in the same order among its neighbours.
//! - No launch that fitted in shared memory before can fail afterwards (`growth`, `launches`).
//!
//! # Example
//!
//! Rows of 128 bytes are padded by 4 bytes. `x` is `threadIdx.x` in a block of 32, and `n` is an argument.
//!
//! ```text
//! before                        after                              why
//! __shared__ float t[32][32];   __shared__ float t[32][33];
//! t[x][0]                       t[x][0]                            the column stays in its row
//! t[x][x + 1]                   t[x][x + 1 + (x + 1) / 32]         it may run on, and must skip the padding
//! t[x][x + n]                   t[x][t_column(x + n, 32, 1)]       it may also be negative
//! *(float4*)t[x]                refused, with the reason `Width`   rows of 132 bytes misalign the vector
//! ```
//!
//! # Files
//!
//! - The rewriters are `rows` (with `carry` and `widening`), `index_map`, `columns`, `flattening`, `pitch_swizzle`,
//!   `unpadding`, `reordering` and `structs`.
//! - `buffer_group`, `uses`, `dimensions`, `pool_parts` and `pitch` examine the buffers and their uses.
//! - `bounds`, `alignment`, `algebra` and `assertions` reason about the values of indexes.
//! - `draft`, `contexts`, `functions`, `naming`, `comments` and `spell` make and check the new text. `outcome` is the result.
//! - `growth` and `launches` make room for a buffer that grows.

mod algebra;
mod alignment;
mod assertions;
mod bounds;
mod buffer_group;
mod carry;
mod columns;
mod comments;
mod contexts;
mod dimensions;
mod draft;
mod flattening;
mod functions;
mod growth;
mod index_map;
mod launches;
mod naming;
mod outcome;
mod pitch;
mod pitch_swizzle;
mod pool_parts;
mod reordering;
mod rows;
mod spell;
mod structs;
#[cfg(test)]
mod tests;
mod unpadding;
mod uses;
mod widening;

pub use self::buffer_group::{BufferGroup, ProfiledFacts};
pub use self::comments::{PaddingChange, padding_comment, speaks_of_layout};
pub use self::contexts::was_compiled;
pub use self::draft::{TextEdit, insertion_before};
pub use self::functions::combined;
use self::index_map::SumHandling;
pub use self::naming::{names_a_pitch, unused_name};
pub use self::outcome::{EditStyle, MemoryGrowth, PADDING_PURPOSE, Replacement, Rewrite, check_string_takes};
pub use self::pitch::{pitches_in_bytes, signed_addends, written_pitch};
pub use self::pitch_swizzle::pitch_swizzles;
use super::layouts::{IndexMapRoom, Layout, Rewriter, SourceEdit};
use super::refusal::{Refusal, RefusalReason, RewriteResult};
use crate::cuda::Storage;

/// Writes `layout` into the source of `group`, in the form that `edit` describes.
pub fn rewrite<'a>(group: &'a BufferGroup<'a>, layout: Layout, edit: &SourceEdit) -> RewriteResult<Rewrite> {
    let outcome = run_rewriter(group, layout, layout.rewriter(edit));
    let buffer = group.first().buffer;
    let has_unknown_size = buffer.declarator.storage == Storage::Shared
        && buffer.buffer_type.dimensions().into_iter().flatten().any(|length| length.constant().is_none());
    // No proof about an index succeeds without the array's size, so that is the cause to name.
    if outcome.is_err() && has_unknown_size {
        return Err(group.refusal_at_declaration(RefusalReason::UnknownSize, group.first()));
    }
    outcome
}

fn run_rewriter<'a>(group: &'a BufferGroup<'a>, layout: Layout, rewriter: Rewriter<'_>) -> RewriteResult<Rewrite> {
    let element_bytes = group.first().element_bytes;
    let refusal = |reason| group.refusal_at_declaration(reason, group.first());
    let find_pitch = |row_bytes| pitch::find_pitch(group, row_bytes).ok_or_else(|| refusal(RefusalReason::Index));
    // Only the rewriters of structs can change what lies inside an element.
    let changes_elements = matches!(rewriter, Rewriter::PadElements { .. } | Rewriter::StructOfArrays { .. });
    if !changes_elements && !layout.moves_whole(element_bytes) {
        return Err(refusal(RefusalReason::Width));
    }
    match rewriter {
        Rewriter::PadElements { pad_bytes } => structs::pad_elements(group, pad_bytes),
        Rewriter::StructOfArrays { field_bytes } => structs::struct_of_arrays(group, field_bytes),
        Rewriter::PadDimension { pad_bytes } => rows::pad_dimension(group, pad_bytes / element_bytes),
        Rewriter::PadPitch { pad_elements } => {
            let pitch = find_pitch(layout.row_bytes())?;
            if pitch.constant().is_none() {
                return Err(refusal(RefusalReason::RunTimePitch));
            }
            rows::pad_pitch(group, pitch, pad_elements)
        }
        Rewriter::PadRunTimePitch => Err(refusal(RefusalReason::RunTimePitch)),
        Rewriter::SwizzleByPitch(swizzle) => {
            pitch_swizzle::swizzle_by_pitch(group, find_pitch(swizzle.pitch * element_bytes)?, swizzle)
        }
        Rewriter::MapIndexes(map) => {
            // An index in a macro may split into other addends in each use of the macro, and must then go into the call
            // whole.
            index_map::map_indexes(group, layout, map, SumHandling::TakenApart)
                .or_else(|_| index_map::map_indexes(group, layout, map, SumHandling::Whole))
                .or_else(|refusal| flatten_instead(group, layout, map.room, refusal))
        }
        Rewriter::SwizzleColumns { key, group_bytes } => {
            columns::swizzle_columns(group, layout, key, group_bytes / element_bytes)
                .or_else(|refusal| flatten_instead(group, layout, IndexMapRoom::WholeGroups { group_bytes }, refusal))
        }
        Rewriter::DropPadding { width, key, group_bytes } => {
            unpadding::drop_padding(group, layout, width, key.map(|key| (key, group_bytes / element_bytes)))
        }
        Rewriter::Reorder { order } => reordering::reorder(group, order),
        Rewriter::None => Err(refusal(RefusalReason::KindOfEdit)),
    }
}

/// Tries to flatten an array with rows after a plainer edit was refused. If that fails too, the first `refusal` stands.
fn flatten_instead<'a>(
    group: &'a BufferGroup<'a>,
    layout: Layout,
    room: IndexMapRoom,
    refusal: Refusal,
) -> RewriteResult<Rewrite> {
    if group.first().rank() > 1 { flattening::flatten(group, layout, room).or(Err(refusal)) } else { Err(refusal) }
}
