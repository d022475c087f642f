//! The result of a successful rewrite: the replacements of source text, and what they add to shared memory.
//! `analysis/patch` combines the rewrites of several arrays into a patch, and `project` applies it to the files.

use std::ops::Range;
use std::sync::Arc;

use crate::cuda::{FileSpan, PreprocessedText};
use crate::fix::refusal::{Refusal, RefusalReason, RewriteResult};
use crate::profile::{FilePosition, Location};
use crate::python::KernelString;

/// The words with which each new comment ends.
pub const PADDING_PURPOSE: &str = "against bank conflicts";

/// One layout, written into the source.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub style: EditStyle,
    /// The replacements, of which no two overlap.
    pub replacements: Vec<Replacement>,
    /// The functions that some of the replacements define.
    pub functions: Vec<NewFunction>,
    pub growth: MemoryGrowth,
    /// Whether another buffer has the same bytes at another time. Only replay can show that to be harmless.
    pub shares_bytes: bool,
    /// Whether only a comparison of results can show it to be right, as when it is proved for just one instance of a
    /// template.
    pub is_guessed: bool,
}

/// A function that a rewrite defines.
#[derive(Clone, Debug)]
pub struct NewFunction {
    pub(super) name: String,
    /// The name that it takes if it comes to serve arrays of other names too.
    pub(super) shared_name: String,
    /// Its parameters and body.
    pub(super) code: String,
    /// The arrays that its comment names.
    pub(super) arrays: Vec<String>,
    /// Whether every build compiles the definition, so that any later code of the file can call it.
    pub(super) is_in_every_build: bool,
    /// The one of the rewrite's replacements that defines it.
    pub(super) definition: Replacement,
}

/// New text for a range of a source file. An empty range inserts the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    /// The path of the file, as the compiler knew it.
    pub file: Arc<str>,
    pub range: Range<FilePosition>,
    /// The new text. Its lines end in LF, whatever the file uses.
    pub text: String,
}

impl Replacement {
    /// The replacement of a span of `source` by new text.
    pub(in crate::fix) fn new(source: &PreprocessedText, (span, text): (FileSpan, String)) -> Self {
        Self { file: source.path(span).clone(), range: source.positions(span), text }
    }

    /// Sorts replacements by file and position. A comment that two paddings add to one line stays once.
    pub fn sorted(mut replacements: Vec<Self>) -> Vec<Self> {
        replacements.sort_by_key(|edit| (edit.file.clone(), edit.range.start, edit.range.end));
        replacements.dedup_by(|a, b| a == b && a.text.contains(PADDING_PURPOSE));
        replacements
    }

    /// The line on which the range starts.
    pub fn location(&self) -> Location {
        Location { file: self.file.clone(), line: self.range.start.line }
    }

    /// Whether the two cannot both be applied. Text that is inserted at either end of a range is not in its way.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.file == other.file && self.range.start < other.range.end && other.range.start < self.range.end
    }
}

/// Refuses replacements that would change the meaning of the Python `string` that holds the kernel, if one does.
pub fn check_string_takes(string: Option<&KernelString>, replacements: &[Replacement]) -> RewriteResult {
    let Some(KernelString { script, string, .. }) = string else { return Ok(()) };
    let misfit = replacements.iter().find(|edit| edit.file == *script && !string.can_take(&edit.range, &edit.text));
    misfit.map_or(Ok(()), |edit| Err(Refusal { reason: RefusalReason::StringSyntax, location: edit.location() }))
}

/// The form of a patch. The variants are in the order in which a person would prefer to make them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EditStyle {
    /// The last dimension grows, and no index changes.
    Dimension,
    /// The last dimension grows, and an index that may run on into the next row skips the padding there.
    DimensionWithCarry,
    /// The pitch in the indexes of a flat array grows.
    Pitch,
    /// The dimensions and the subscripts change places.
    Reordering,
    StructOfArrays,
    /// Each element of an array of structs is wrapped in a struct with padding.
    PaddedElement,
    /// Indexes go through a new function.
    IndexMap,
    /// An array with rows becomes a flat one, whose indexes go through a new function.
    Flattening,
    /// The parameters of a layout change, and the kernel's compiler moves every access.
    DeclaredLayout,
}

/// What a rewrite adds to a block's shared memory, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryGrowth {
    /// The growth of the profiled launch's dynamic shared memory.
    pub dynamic_bytes: u64,
    /// The growth of the launch that grows most, in static and dynamic memory together.
    pub most_bytes: u64,
    /// How much every launch can grow before one passes a limit, or `None` if nothing grows.
    pub room: Option<u64>,
    /// Whether some launch asks for dynamic shared memory, so that only a compiled patch shows the total to fit.
    pub has_dynamic_memory: bool,
}
