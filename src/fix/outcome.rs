//! A layout as changes to the source's text, or why there are none.

use std::ops::Range;
use std::sync::Arc;

use crate::cuda::{FilePosition, Pin};
use crate::profile::Location;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    /// As the compiler knew it.
    pub file: Arc<str>,
    pub range: Range<FilePosition>,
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
pub enum EditStyle {
    Dimension,
    /// Some index may run on into the next row, and skips the padding there.
    DimensionWithCarry,
    Pitch,
    Reordering,
    StructOfArrays,
    PaddedElement,
    IndexMap,
    Flattening,
}

#[derive(Clone, Debug)]
pub struct Rewrite {
    pub style: EditStyle,
    pub replacements: Vec<Replacement>,
    pub growth: MemoryGrowth,
    /// Whether another buffer has the same bytes at another time, which only replay shows to be harmless.
    pub shares_bytes: bool,
}

/// What a rewrite adds to a block's shared memory, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryGrowth {
    /// To the dynamic memory of the profiled launch.
    pub dynamic_bytes: u64,
    /// To the launch that grows most, in memory of either kind.
    pub most_bytes: u64,
    /// How much every launch can grow before one passes a limit. None if nothing grows.
    pub room: Option<u64>,
    /// Whether some launch adds dynamic memory, so that only the compiler knows the total.
    pub has_dynamic_memory: bool,
}

/// Why a layout cannot be written into the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: RefusalReason,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalReason {
    Pinned(Pin),
    /// Compiled code touches the buffer from a line where we see no use of it.
    StrayAccess,
    /// The source gives another size than the compiler.
    OtherConstants,
    /// The source does not give its size, which a flag may set.
    UnknownSize,
    /// wmma takes only a pointer and a leading dimension.
    Matrix,
    /// The address is built in steps that no edit of one index can move.
    Index,
    /// A column is not proved to stay in its row.
    LeavesRow,
    /// An index of one part of a pool is not proved to end before the next part.
    LeavesPart,
    /// The index is in a helper, which does not see what the kernel works out at run time.
    InHelper,
    /// Rows whose length is set at run time would need more memory.
    RunTimePitch,
    /// The dynamic shared size of this launch is no constant, so more memory may not fit.
    RunTimeSize,
    /// The kernel may be launched here in a way that we cannot read, so more memory may not fit.
    UnseenLaunch,
    /// With more memory fewer blocks may fit on the GPU, and they may wait for each other.
    Cooperative,
    /// The layout would break up or misalign what this use moves in one piece.
    Width,
    /// The edit would stand beside a macro whose body lacks brackets.
    BareMacro,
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
    /// This use did not run, and may in an instance that only another file compiles.
    UnpricedInstance,
    /// Shared memory would pass its limit.
    Limit,
    /// No patch makes such an edit.
    KindOfEdit,
    /// The file is not shown to be the one that was compiled.
    UnknownFile,
}

pub type RewriteResult<T = ()> = Result<T, Refusal>;

impl RefusalReason {
    /// Whether the edit could be made if every launch were known to have room for more shared memory.
    pub fn is_lack_of_room(self) -> bool {
        matches!(
            self,
            Self::RunTimePitch
                | Self::RunTimeSize
                | Self::UnseenLaunch
                | Self::Cooperative
                | Self::Launch
                | Self::Limit
        )
    }
}
