//! Chooses a kernel's patch without a compiler. It may only lengthen declared rows, and only where that is sure to gain.

use super::candidate::{Patch, PatchEdit};
use super::trace::{self, DOES_NOT_FIT};
use super::unpatched::{PatchObstacle, RefusedArray};
use crate::analysis::explain::LaunchAnalysis;
use crate::fix::{BlocksPerSm, LayoutFix};
use crate::gpu::timing::NEGLIGIBLE;

/// Whether `patch`, to which the padding `fix` was just added, can be trusted to gain without being compiled. If fewer
/// blocks then fit on an SM, or a vector access is split, even the low end of its estimate must be no clear loss. If
/// the host asks for the occupancy, no block may be lost at all.
fn is_sure_to_gain(patch: &Patch<'_>, fix: &LayoutFix) -> bool {
    let loses_blocks = patch.blocks_per_sm().is_some_and(BlocksPerSm::is_loss);
    if loses_blocks && patch.analysis.seen_launches().queries_occupancy {
        return false;
    }
    !(loses_blocks || fix.splits_vectors()) || patch.time_saved().is_none_or(|saved| saved.low > -NEGLIGIBLE)
}

/// Whether the source launches the kernel with a block that is not known to be the profiled one. The present pitch may
/// suit that block, and a patch's time with it can be estimated only from compiled code.
fn may_have_another_block(analysis: &LaunchAnalysis<'_>) -> bool {
    let profiled = analysis.launch;
    analysis.seen_launches().of_instance(&profiled.name).any(|seen| seen.block != profiled.block)
}

/// Chooses a patch without a compiler: for each array, the first fix that only lengthens a row and is safe.
pub fn derive<'a>(
    analysis: &'a LaunchAnalysis<'a>,
    arrays: &[Vec<&'a LayoutFix>],
    refused: &mut Vec<RefusedArray<'a>>,
) -> Patch<'a> {
    let mut patch = Patch::empty(analysis);
    if may_have_another_block(analysis) {
        for fixes in arrays {
            trace::decision(
                analysis,
                PatchEdit::Layout(fixes[0]),
                "needs a compiler, since the kernel may be launched with another block",
            );
            refused.push(RefusedArray::new(fixes[0], PatchObstacle::NeedsCompiler));
        }
        return patch;
    }
    for fixes in arrays {
        match extended_without_compiler(&patch, fixes) {
            Some(larger) => patch = larger,
            None => refused.push(RefusedArray::new(fixes[0], PatchObstacle::NeedsCompiler)),
        }
    }
    patch
}

/// The patch with the first of one more array's fixes that is safe without a compiler.
fn extended_without_compiler<'a>(patch: &Patch<'a>, fixes: &[&'a LayoutFix]) -> Option<Patch<'a>> {
    for &fix in fixes {
        if !fix.needs_no_compiler() {
            trace::decision(patch.analysis, PatchEdit::Layout(fix), "needs a compiler to check it");
            continue;
        }
        let larger = patch.with(PatchEdit::Layout(fix));
        if !larger.is_possible() {
            trace::decision(patch.analysis, PatchEdit::Layout(fix), DOES_NOT_FIT);
        } else if !is_sure_to_gain(&larger, fix) {
            trace::decision(
                patch.analysis,
                PatchEdit::Layout(fix),
                "needs a compiler, since it loses blocks per SM or splits vectors",
            );
        } else {
            trace::decision(
                patch.analysis,
                PatchEdit::Layout(fix),
                "chosen without a compiler, as the first safe padding",
            );
            return Some(larger);
        }
    }
    None
}
