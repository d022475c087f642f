//! Puts a [`LayoutFix`] into words: what to change, how much excess is left, and what to watch out for.
//!
//! Every output that mentions a fix takes its sentences from here. The matches on edits and cautions are
//! exhaustive, so a new variant does not compile until it has a sentence.

use std::fmt::Display;

use super::python;
use super::refusal::refusal;
use super::words::{about_percent, count, counted, some_of};
use crate::fix::{
    BlocksPerSm, Caution, Formula, Interleaving, Layout, LayoutFix, PitchRounding, PlacedArray, SourceEdit,
    SwizzledIndex, TritonOperation,
};
use crate::profile::{ArgumentName, Location};

/// A caution about unchecked instructions lists at most this many of their lines.
const MAX_UNCHECKED_LINES: usize = 3;

/// The change, and its effect on excess and memory.
pub fn description(fix: &LayoutFix) -> String {
    if matches!(fix.edit, SourceEdit::InTriton(..) | SourceEdit::InGluon(None)) {
        return format!("{}.", change(fix));
    }
    format!("{}{}. {}, {}.", change(fix), cute_note(fix), excess_left(fix), memory(fix))
}

/// The change and its cautions, for places that have no room for the figures.
pub fn brief(fix: &LayoutFix) -> String {
    let mut sentences = vec![format!("{}.", change(fix))];
    sentences.extend(fix.cautions.iter().map(caution));
    sentences.join(" ")
}

/// The fix as a CuTe swizzle, in brackets after a space. It is empty if CuTe has no such swizzle.
fn cute_note(fix: &LayoutFix) -> String {
    // A swizzle that follows the pitch equals a fixed one only at the profiled pitch.
    if matches!(fix.edit, SourceEdit::SwizzleByPitch(_)) || fix.array.in_script.is_some() {
        return String::new();
    }
    let element_bytes = GuessedRows::of(fix).map_or(fix.element_bytes(), |rows| rows.element_bytes);
    let Some(swizzle) = fix.layout.cute(element_bytes) else { return String::new() };
    let on_bytes = if element_bytes == 1 { " on bytes" } else { "" };
    format!(" (CuTe: `{swizzle}`{on_bytes})")
}

/// A clause that tells the user what to change, such as "pad each row of `tile` by 4 bytes, `[32][33]`".
pub fn change(fix: &LayoutFix) -> String {
    let change = change_in_c(fix);
    if fix.array.in_script.is_some() && fix.array.gluon_layout().is_none() {
        // Python puts all subscripts into one pair of brackets, and has its own operator to divide integers.
        return change.replace("][", ", ").replace(" / ", " // ");
    }
    change
}

fn change_in_c(fix: &LayoutFix) -> String {
    let (name, unit) = (array_name(&fix.array), index_unit(fix));
    if let Some(change) = GuessedRows::of(fix).and_then(|rows| rows.change(fix)) {
        return change;
    }
    match &fix.edit {
        SourceEdit::PadStruct { type_name, pad_bytes, bytes } => {
            format!(
                "put {pad_bytes} bytes of padding after each `{type_name}` in {name}, so that it takes {bytes} bytes"
            )
        }
        SourceEdit::PadDimension { pad_bytes, dimensions } => {
            let lengths = dimensions.iter().map(|length| length.map_or("…".to_owned(), |length| length.to_string()));
            match fix.array.in_script {
                Some(_) => {
                    format!("pad each row of {name} by {pad_bytes} bytes, to the shape `{}`", python::shape(lengths))
                }
                None => format!("pad each row of {name} by {pad_bytes} bytes, `{}`", in_brackets(lengths)),
            }
        }
        SourceEdit::PadPitch { pitch, before, after } => {
            let named = if pitch.parse::<u32>().is_ok() { String::new() } else { format!(" (`{pitch}`)") };
            format!("pad each row of {name}, from a pitch of {before}{named} to {after}")
        }
        SourceEdit::RoundPitch(rounding) => format!("pad each row of {name}: {}", round_pitch(*rounding)),
        SourceEdit::DropPadding { pad_bytes, width, key } => {
            let swizzle = key.as_ref().map_or(String::new(), |key| {
                format!(", and write `x ^ ({})` for column `x` of each such row `y`", key.to_c("y"))
            });
            format!(
                "drop the {pad_bytes} bytes of padding from each row of {name}, which leaves a pitch of {width} {unit}s{swizzle}"
            )
        }
        SourceEdit::PadFlat { row_bytes, pad_bytes, length } => format!(
            "leave a gap of {} after every {} in {name}: declare {}, and {}",
            counted((pad_bytes / fix.element_bytes()).into(), unit),
            count((row_bytes / fix.element_bytes()).into()),
            counted((*length).into(), unit),
            move_flat_index(fix)
        ),
        SourceEdit::SwizzleColumns { key } => format!("swizzle {name}: {}", move_column(key)),
        SourceEdit::SwizzleFlat => format!("swizzle {name}: {}", move_flat_index(fix)),
        SourceEdit::SwizzleByPitch(swizzle) => {
            let (new, old) = match swizzle.index {
                SwizzledIndex::Column => (swizzle.to_c("y", "x", "p", "g"), "column `x` of row `y`"),
                SwizzledIndex::Whole => (swizzle.to_c("", "i", "p", "g"), "each index `i`"),
            };
            format!(
                "swizzle {name}: at this pitch, {}. For any value `p` of `{}`, write `{new}` for {old}, where `g` is `min(p & -p, {})`",
                move_flat_index(fix),
                swizzle.text,
                swizzle.largest_group()
            )
        }
        SourceEdit::StructOfArrays { type_name } => {
            format!("make {name} a struct of arrays, with one array for each field of `{type_name}`")
        }
        SourceEdit::Reorder { order, lengths } => {
            let subscripts = ["i", "j", "k"];
            let old = in_brackets(&subscripts[..order.len()]);
            let new = in_brackets(order.iter().map(|&axis| subscripts[axis]));
            format!(
                "swap the dimensions of {name}, to `{}`, so that each `{old}` becomes `{new}`",
                in_brackets(lengths)
            )
        }
        SourceEdit::InGluon(swizzle) => python::gluon_change(&fix.array, *swizzle),
        SourceEdit::InTriton(operation, location) => {
            format!("Triton lays out this memory itself, {}", in_triton(*operation, location))
        }
    }
}

/// The word for what the fix's indexes and lengths count.
fn index_unit(fix: &LayoutFix) -> &'static str {
    if fix.element_bytes() == 1 { "byte" } else { "element" }
}

/// A clause that gives the layout's formula for a flat index.
fn move_flat_index(fix: &LayoutFix) -> String {
    let index = match (fix.element_bytes(), fix.array.rank()) {
        (1, _) => "byte offset",
        (_, 2..) => "flat index",
        _ => "index",
    };
    format!("write `{}` for each {index} `i`", fix.index().to_c("i"))
}

fn move_column(key: &Formula) -> String {
    format!("write `[y][x ^ ({})]` for each `[y][x]`", key.to_c("y"))
}

/// An array without a known declaration, taken as rows of the elements that its accesses move. That is how its author
/// most likely thinks of it.
struct GuessedRows {
    element_bytes: u32,
    columns: u32,
}

impl GuessedRows {
    /// There are none if all accesses are vectors or matrices, which do not show the size of an element.
    fn of(fix: &LayoutFix) -> Option<Self> {
        const WIDEST_ELEMENT_BYTES: u32 = 8;
        let element_bytes = fix.narrowest_access_bytes?;
        let has_rows = matches!(
            (&fix.edit, fix.layout),
            (SourceEdit::PadFlat { .. }, _) | (SourceEdit::SwizzleFlat, Layout::Swizzle { .. })
        );
        let is_guessable = element_bytes <= WIDEST_ELEMENT_BYTES && fix.layout.moves_whole(element_bytes);
        (fix.array.declaration.is_none() && has_rows && is_guessable)
            .then(|| Self { element_bytes, columns: fix.layout.row_bytes() / element_bytes })
    }

    fn change(&self, fix: &LayoutFix) -> Option<String> {
        let Self { element_bytes, columns } = *self;
        let (name, row_bytes) = (array_name(&fix.array), fix.layout.row_bytes());
        let rows = if fix.array.bytes().is_multiple_of(row_bytes) {
            (fix.array.bytes() / row_bytes).to_string()
        } else {
            "…".into()
        };
        match fix.layout {
            Layout::Pad { pad_bytes, .. } => Some(format!(
                "pad each {row_bytes}-byte row of {name} by {pad_bytes} bytes, which in {element_bytes}-byte elements makes \
                 `[{rows}][{columns}]` into `[{rows}][{}]`",
                columns + pad_bytes / element_bytes
            )),
            Layout::Swizzle { chunk_bytes, bits, key, .. } => Some(format!(
                "swizzle {name}, taken as `[{rows}][{columns}]` of {element_bytes}-byte elements: {}",
                move_column(&key.formula(1, chunk_bytes / element_bytes, bits))
            )),
            _ => None,
        }
    }
}

/// Writes items as subscripts or lengths, such as `[32][33]`.
fn in_brackets(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("[{item}]")).collect()
}

/// The names of an array and of those that get the same layout, or its address if it has no name.
pub fn array_name(array: &PlacedArray) -> String {
    let names: Vec<_> = array.names().map(|name| format!("`{name}`")).collect();
    match &names[..] {
        [] if array.is_alone => "the shared array".into(),
        [] => format!("the array at shared address {:#x}", array.addresses.start),
        _ => some_of(names),
    }
}

/// Says what Triton uses the memory for, and what its user can try in place of a layout.
fn in_triton(operation: TritonOperation, line: &Location) -> String {
    match operation {
        TritonOperation::Dot { is_transposed: true } => format!(
            "for the `tl.dot` whose transposed operand is read at {line}. Drop the `tl.trans`: pass that matrix already \
             transposed, as (K, N) for the second operand, and load it so. Tensor cores (`input_precision=\"tf32\"`, or 16-bit \
             operands) also avoid it"
        ),
        TritonOperation::Dot { is_transposed: false } => format!(
            "for the operands of the `tl.dot` at {line}. Try the other memory order for an operand, tensor cores \
             (`input_precision=\"tf32\"`, or 16-bit operands), or other block sizes"
        ),
        TritonOperation::Transpose => format!(
            "for the transpose at {line}. Load or store with swapped strides in its place, or try other block sizes"
        ),
        TritonOperation::Reduction => format!(
            "for the reduction at {line}. Reduce once after the loop, along the contiguous axis, or try fewer `num_warps`"
        ),
        TritonOperation::Unknown => format!(
            "unless you chose its layout in Gluon. To say more, smemlens needs the text of {line} as it was compiled"
        ),
        TritonOperation::Conversion => format!(
            "to pass elements between threads at {line}. Make the same axis contiguous in its loads and stores, or try other block sizes and `num_warps`"
        ),
    }
}

/// A clause that gives the rule for a pitch that arguments set, and its result for the profiled launch.
fn round_pitch(rounding: PitchRounding) -> String {
    let PitchRounding { element_bytes, before, after, argument, .. } = rounding;
    let rounded = rounding.to_c("p");
    let source = match argument {
        Some(ArgumentName::Position(position)) => format!("argument {position}"),
        _ => "p".to_owned(),
    };
    format!(
        "the arguments set its pitch of p {element_bytes}-byte elements, so round that up to `{rounded}` \
         (a pitch of {after} where {source} is {before})"
    )
}

/// The start of a sentence that says how much excess the fix leaves, both reported and unreported.
pub fn excess_left(fix: &LayoutFix) -> String {
    if fix.hidden_before == 0 {
        return reported_excess_left(fix);
    }
    if !fix.has_totals {
        return share_left(fix.excess_after + fix.hidden_after, fix.excess_before + fix.hidden_before);
    }
    let all = counted(fix.hidden_before, "wavefront");
    let unreported = match fix.hidden_after {
        0 => format!("all {all} that the Source page does not show"),
        left if left >= fix.hidden_before => format!("none of the {all} that the Source page does not show"),
        left => format!("all but {} of the {all} that the Source page does not show", count(left)),
    };
    if fix.excess_before == 0 && fix.excess_after == 0 {
        format!("Removes {unreported}")
    } else {
        format!("{}, and removes {unreported}", reported_excess_left(fix))
    }
}

/// The start of a sentence that says how much is left of the excess that the Source page shows.
fn reported_excess_left(fix: &LayoutFix) -> String {
    match fix.excess_after {
        0 if fix.unchecked_instructions() > 0 => "No excess left in the accesses that were checked".to_owned(),
        0 => "No excess left".to_owned(),
        after => share_left(after, fix.excess_before),
    }
}

/// The excess that is left, as a share of what there was.
fn share_left(after: u64, before: u64) -> String {
    match after {
        0 => "No excess left".into(),
        _ if after >= before => "No less excess by ncu's count".into(),
        _ => format!("Leaves {} of its excess", about_percent(after as f64 / before as f64)),
    }
}

/// The end of a sentence that gives the extra memory of a fix and its effect on occupancy.
fn memory(fix: &LayoutFix) -> String {
    let bytes = counted(fix.extra_bytes().into(), "byte");
    match fix.blocks_per_sm {
        _ if fix.extra_bytes() == 0 => "no extra memory".to_owned(),
        None => format!("+{bytes}, occupancy unknown"),
        Some(BlocksPerSm { before, after }) if before == after => format!("+{bytes}, same occupancy"),
        Some(BlocksPerSm { before, after }) => format!("+{bytes}, and blocks on an SM drop from {before} to {after}"),
    }
}

/// Whether a caution asks for an edit that a patch makes itself, so that it need not be shown beside the patch.
pub fn is_in_patch(caution: &Caution) -> bool {
    matches!(caution, Caution::GrowsDynamicSize | Caution::NeedsOptIn | Caution::LeadingDimension)
}

/// The sentences for one caution.
pub fn caution(caution: &Caution) -> String {
    match caution {
        Caution::Refused(why) => {
            format!("This edit gets no patch, since {}. Make it by hand, at every use of the array.", refusal(why))
        }
        Caution::Interleave(Interleaving { location, lane, run, step, lanes }) => format!(
            "Better than any layout: give each thread the elements `{lane} + {step} * {lanes}` in place of \
             `{lane} * {run} + {step}`, at {location} and where it writes its results. Then \
             profile it again, since the best pitch changes."
        ),
        Caution::OtherInstances => "The template's other instances get this layout too, and may not gain by it.".into(),
        Caution::InCute => {
            "In CuTe, change the tensor's layout and no index: `composition(Swizzle<B,M,S>{}, layout)`, or a \
             longer stride for a padding."
                .into()
        }
        Caution::LeadingDimension => "Give wmma the new leading dimension.".into(),
        Caution::SplitsVectors { bytes } => {
            format!("The array's vector accesses must split into {bytes}-byte ones, which adds instructions.")
        }
        Caution::SlowsCopies => "cp.async.cg fills this array, and takes more wavefronts once rows are padded.".into(),
        Caution::Unchecked { instructions, lines } => {
            let lines: Vec<_> = lines.iter().take(MAX_UNCHECKED_LINES).map(ToString::to_string).collect();
            let places = if lines.is_empty() { String::new() } else { format!(" ({})", lines.join(", ")) };
            format!(
                "Its effect is unknown for {} that may touch the array{places}.",
                counted(*instructions as u64, "instruction")
            )
        }
        Caution::Unvisited(location) => {
            format!(
                "{location} also uses the array, but the report has no access on that line, so the effect there is unknown."
            )
        }
        Caution::NeedsSwizzleMode { bytes } => format!(
            "TMA or wgmma also uses this array, and gives wrong results unless its tensor map or descriptor changes \
             from no swizzle to the {bytes}-byte mode."
        ),
        Caution::UnseenUser => {
            "Something that replay does not see, such as TMA, also uses this array and must follow.".into()
        }
        Caution::IssueBound => {
            "The kernel is bound by instruction issue, so the XOR may cost more than it saves.".into()
        }
        Caution::PassesStaticLimit { has_way_out } => format!(
            "Static shared memory would pass 48 KB, so the array must become dynamic{}.",
            if *has_way_out { ", unless you compile for a target such as sm_90a" } else { "" }
        ),
        Caution::PassesBlockLimit { bytes } => {
            format!("The block would pass the {} bytes that this GPU allows, so it cannot be launched.", count(*bytes))
        }
        Caution::NeedsOptIn => {
            "The block's shared memory would pass 48 KB, so the launch fails unless you first raise \
             `cudaFuncAttributeMaxDynamicSharedMemorySize`."
                .into()
        }
        Caution::NeedsAlignment => {
            "This assumes that the array, and the global rows that fill it, start at multiples of 128 bytes. \
             Otherwise some excess stays."
                .into()
        }
        Caution::ForTheseArguments => "This holds for these arguments; others may need another layout.".into(),
        Caution::ForEachAlternative => "This holds for each value of the arguments that fits the counts.".into(),
        Caution::MustHoldWiderRows => "The declared size must hold the wider rows.".into(),
        Caution::DependsOnData => "What is left depends on the data.".into(),
        Caution::GrowsDynamicSize => "Add the extra bytes to the launch's dynamic shared size.".into(),
    }
}
