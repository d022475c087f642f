//! The reasons why a layout cannot be written into the source.
//!
//! Most refusals come from `rewrite`; `arrays` raises those where the compiled code contradicts the source. A refused
//! layout can still be shown as advice, and `render/fix.rs` has the sentence for each reason.

use crate::cuda::Pin;
use crate::profile::Location;

/// Why a layout cannot be written into the source, and which line is in the way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: RefusalReason,
    pub location: Location,
}

/// The result of a step of rewriting, any of which may refuse.
pub type RewriteResult<T = ()> = Result<T, Refusal>;

/// What keeps a layout from being written. "The line" is the [`Refusal`]'s location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalReason {
    /// The source walk, which is `cuda`'s reading of the kernel, found a use that ties the buffer to its present
    /// layout.
    Pinned(Pin),
    /// The compiled code touches the buffer from a line on which the source walk found no use of it.
    StrayAccess,
    /// The source gives the buffer another size than the compiler did.
    OtherConstants,
    /// The source does not give the buffer's size, which a `-D` macro may set.
    UnknownSize,
    /// wmma uses the buffer, and takes only a pointer and a leading dimension.
    Matrix,
    /// An address is built in steps, and no edit of one index can move it.
    Index,
    /// A column is not proved to stay in its row.
    LeavesRow,
    /// An index into one part of a pool is not proved to end before the next part starts.
    LeavesPart,
    /// An index is in a helper function, which cannot see the values that the kernel computes at run time.
    InHelper,
    /// The pitch is set at run time, so longer rows would need an unknown amount of memory.
    RunTimePitch,
    /// The dynamic shared size on the line is not a constant, so more memory may not fit.
    RunTimeSize,
    /// The line may launch the kernel in a way that smemlens cannot read, so more memory may not fit.
    UnseenLaunch,
    /// With more memory fewer blocks may fit on the GPU at once, and the blocks may wait for each other.
    Cooperative,
    /// The layout would split or misalign something that the line moves in one piece.
    Width,
    /// New text would stand beside a macro whose body lacks brackets.
    BareMacro,
    /// The helper, macro or constant that must change also serves other data.
    SharedCode,
    /// The line depends on the buffer's size, as through `sizeof`.
    Size,
    /// The struct that holds the buffer also describes other memory.
    SharedType,
    /// The declaration is not of a form that this edit can change.
    Declaration,
    /// The launch on the line would have to ask for more memory, and its size cannot be edited.
    Launch,
    /// The edit would not suit another instance of the kernel's template.
    OtherInstance,
    /// The use on the line did not run, but may run in an instance that only another file compiles.
    UnpricedInstance,
    /// Another file may make instances of the kernel's template, in which an adjustment cannot be checked.
    UnseenInstance,
    /// The line depends on text that an adjustment changes, and is not about the kernel's shared memory.
    ReachesOtherCode,
    /// A launch may have a block that is not made of whole warps.
    UnknownBlock,
    /// The numbers in the new indexes fit only the present sizes of the tile and the block.
    FitsOnlyTheseSizes,
    /// A reduction would add its numbers in another order.
    ReordersSums,
    /// Shared memory would pass one of its limits.
    Limit,
    /// No rewriter makes this kind of edit.
    KindOfEdit,
    /// The file to edit is not known to be the one that was compiled.
    UnknownFile,
    /// The kernel is in a Python string that the script fills in or joins with other text.
    BuiltString,
    /// The edit would touch an escape or a quote of the Python string that holds the kernel.
    StringSyntax,
    /// A script uses the array as a whole, so that its shape or its layout may matter.
    WholeUse,
    /// A script's column index is not proved to be at least 0 and less than the length of a row.
    UnboundedColumn,
    /// A script uses the array's layout for something else too.
    SharedLayout,
    /// A script does not show the array's shape or the type of its elements.
    UnknownShape,
    /// Other Python code may assign to the constant that gives the length of a row.
    OverriddenConstant,
}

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
