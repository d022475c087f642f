//! This is the manual page and the message of the finding `debug-build`, which says that the kernel was compiled with
//! `-G`. `analysis::explain::findings::debug_build` decides when it applies.

use crate::analysis::explain::findings::debug_build::DebugBuild;

pub const MANUAL: &str = "
The kernel was compiled with `-G`.

That turns optimisation off. Accesses are neither merged into vectors nor kept in registers, and the kernel
runs many times as long. A conflict in the indexes is still there in a release build, but the counts and
times say nothing of it, so smemlens gives no estimate.

Build with `-lineinfo` in place of `-G`, which keeps the lines and changes no code, and profile again.
";

pub fn message(_: &DebugBuild) -> String {
    "This is a `-G` build, whose counts and times say nothing of a release build. Compile with `-lineinfo` in place \
     of `-G`."
        .into()
}
