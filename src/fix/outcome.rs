//! A layout as changes to the source's text, or why there are none.

use std::ops::Range;
use std::sync::Arc;

use crate::profile::Location;
use crate::source::{Pin, Position};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    /// As the compiler knew it.
    pub file: Arc<str>,
    pub range: Range<Position>,
    /// Its lines end in LF.
    pub text: String,
}

impl Replacement {
    pub fn location(&self) -> Location {
        Location { file: self.file.clone(), line: self.range.start.line }
    }

    /// Text that is inserted at either end of a range does not get in its way.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.file == other.file && self.range.start < other.range.end && other.range.start < self.range.end
    }
}

/// The kind of edit, the one that a person would rather make first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    Dimension,
    Pitch,
    Reordering,
    StructOfArrays,
    PaddedElement,
    IndexMap,
    Flattening,
}

#[derive(Clone, Debug)]
pub struct Rewrite {
    pub style: Style,
    pub replacements: Vec<Replacement>,
    /// One for each launch that must ask for more.
    pub launches: Vec<LaunchGrowth>,
    /// What the profiled launch then asks for more.
    pub extra_dynamic_bytes: u64,
}

/// What one buffer adds to the dynamic shared memory of one launch.
#[derive(Clone, Debug)]
pub struct LaunchGrowth {
    pub file: Arc<str>,
    pub kernel: String,
    pub size: Range<Position>,
    pub size_text: String,
    /// None if the size grows by itself, as a `sizeof` does.
    pub addition: Option<String>,
    /// The name that `addition` may have for the size.
    pub variable: String,
    /// How much the launch can grow before it must opt in. None if it always must.
    pub room: Option<u64>,
    pub statement: Range<Position>,
    /// What goes between statements there: a line end and the indentation, or a space.
    pub separator: String,
    pub enclosure: Enclosure,
}

/// What keeps a launch and the statements that are put before it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enclosure {
    /// The block that it is alone in.
    None,
    Braces,
    /// It is the argument of a macro, which adds the semicolon.
    DoWhile,
}

/// Why a layout cannot be written into the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: Reason,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Pinned(Pin),
    /// Compiled code touches the buffer from a line where we see no use of it.
    StrayAccess,
    /// The source gives another size than the compiler.
    OtherConstants,
    /// wmma takes only a pointer and a leading dimension.
    Matrix,
    /// The use runs across rows, or is not written in a form that can follow.
    Index,
    /// The layout would break up or misalign what this use moves in one piece.
    Width,
    /// The helper, macro or constant also serves other data.
    SharedCode,
    /// Something depends on the buffer's `sizeof`.
    Size,
    /// Its struct is used for other memory too.
    SharedType,
    /// The declaration cannot grow.
    Declaration,
    /// This launch would have to ask for more memory, and cannot be edited.
    Launch,
    /// It would not suit another instance of the template.
    OtherInstance,
    /// Shared memory would pass its limit.
    Limit,
    /// No patch makes such an edit.
    KindOfEdit,
    /// The file is not shown to be the one that was compiled.
    UnknownFile,
}

pub type Outcome<T = ()> = Result<T, Refusal>;
