//! This words why a layout cannot be written into the source, and what the author can do about it.

use crate::cuda::Pin;
use crate::fix::{Refusal, RefusalReason};

/// A clause that says why there is no patch. "It" is the array, or the fix.
pub fn refusal(Refusal { reason, location }: &Refusal) -> String {
    match reason {
        RefusalReason::Pinned(Pin::NotFollowed) => {
            format!("{location} uses the array's address in a way that smemlens cannot follow")
        }
        RefusalReason::Pinned(Pin::Bulk) => format!("TMA moves it at {location}, by a layout that the host sets"),
        RefusalReason::Pinned(Pin::Overlap) => format!("{location} uses the same bytes through another name"),
        RefusalReason::Pinned(Pin::UnknownPlace) => {
            format!(
                "the source does not show where each part of its buffer starts (see {location}), so they may overlap"
            )
        }
        RefusalReason::Pinned(Pin::NotCompiled) => {
            format!("code that this build leaves out also declares or uses it (see {location})")
        }
        RefusalReason::Pinned(Pin::ConditionalCode) => {
            format!("an `#if` at {location} changes the kernel in a way that smemlens cannot follow")
        }
        RefusalReason::Pinned(Pin::OtherKernel) => format!("another function uses it at {location}"),
        RefusalReason::StrayAccess => {
            format!("the compiled code touches it from {location}, where smemlens sees no use of it")
        }
        RefusalReason::OtherConstants => {
            format!("it was compiled with another size than {location} gives, as by a `-D` flag")
        }
        RefusalReason::UnknownSize => format!(
            "smemlens cannot work out its size at {location}. If a flag defines it, add `--nvcc-arg=-DNAME=VALUE` or give --compile-commands"
        ),
        RefusalReason::Matrix => format!("wmma at {location} takes only a pointer and a leading dimension"),
        RefusalReason::Pinned(Pin::Overridable) => {
            format!("{location} reaches it through a macro, type or function that another build may define differently")
        }
        RefusalReason::Pinned(Pin::Reshaped) => format!("{location} uses it through a cast to other dimensions"),
        RefusalReason::Index => {
            format!("the address at {location} is built in several steps, and no single index can be changed")
        }
        RefusalReason::LeavesRow => {
            format!("the column index at {location} may run past the end of its row with another block, argument or build")
        }
        RefusalReason::LeavesPart => {
            format!("the index at {location} may run into the next part of the buffer")
        }
        RefusalReason::InHelper => format!(
            "{location} indexes it in a helper, and a swizzle for a run-time pitch is only written in the kernel"
        ),
        RefusalReason::RunTimePitch => "its pitch is set at run time, so longer rows may not fit every launch".into(),
        RefusalReason::RunTimeSize => format!(
            "it needs more shared memory, and the size at {location} is not a constant that is known to leave room"
        ),
        RefusalReason::UnseenLaunch => {
            format!("it may need more shared memory, and smemlens cannot see the size of every launch (see {location})")
        }
        RefusalReason::Cooperative => {
            "it needs more shared memory, and a cooperative launch may need all its blocks to fit at once".into()
        }
        RefusalReason::Width => format!("the new layout would split or misalign a vector that {location} needs in one piece"),
        RefusalReason::BareMacro => format!("a macro that {location} uses has no brackets around its body; add them"),
        RefusalReason::SharedCode => format!("the code at {location} also indexes other arrays, which would have to change too"),
        RefusalReason::Size => format!("{location} depends on the array's size, which would change"),
        RefusalReason::SharedType => format!("its struct also describes other memory, at {location}"),
        RefusalReason::Declaration => format!("smemlens cannot write this change into the declaration at {location}"),
        RefusalReason::Launch => {
            format!("the launch at {location} would need more shared memory, and its size cannot be edited")
        }
        RefusalReason::OtherInstance => {
            format!("{location} would need another edit for another instance of the template")
        }
        RefusalReason::UnpricedInstance => {
            format!("{location} did not run here, and might get slower in an instance that another file compiles")
        }
        RefusalReason::UnseenInstance => {
            format!("another file may compile an instance of the template that cannot be checked (see {location})")
        }
        RefusalReason::ReachesOtherCode => {
            format!("{location} would change too, and is not about this kernel's shared memory")
        }
        RefusalReason::FitsOnlyTheseSizes => "the new indexes are right only for the present sizes of the tile".into(),
        RefusalReason::ReordersSums => {
            "the sum would be taken in another order, which rounds floats differently and needs a length that is a power of two".into()
        }
        RefusalReason::UnknownBlock => {
            format!(
                "it needs blocks of whole warps, and smemlens cannot see the block of every launch (see {location})"
            )
        }
        RefusalReason::KindOfEdit => "smemlens does not write this kind of edit".into(),
        RefusalReason::Limit => format!("{location} would pass a limit of shared memory"),
        RefusalReason::BuiltString => format!("the string at {location} is filled in or joined with other text at run time"),
        RefusalReason::StringSyntax => format!("the edit at {location} would run into an escape or a quote of the Python string"),
        RefusalReason::WholeUse => format!("{location} uses the array as a whole, and may depend on its present layout"),
        RefusalReason::UnboundedColumn => {
            format!("smemlens cannot show that the last index at {location} is at least 0 and less than the length of a row")
        }
        RefusalReason::SharedLayout => format!("{location} uses the same layout; give this array one of its own"),
        RefusalReason::OverriddenConstant => {
            format!("other code may set the constant in the shape at {location}, and a padded copy of it would not follow")
        }
        RefusalReason::UnknownShape => format!("smemlens cannot work out the array's shape and type at {location}"),
        RefusalReason::UnknownFile => {
            format!("{location} would change, and that file is not shown to be the one that was compiled")
        }
    }
}
