//! Chooses which blocks of a profiled launch are replayed, and for how long.
//!
//! An [`Effort`] applies to each warp. Its `patience` is how many iterations of a loop may show nothing new before the
//! loop is left, and its `steps` are the instructions after which every loop is left at once.

use crate::profile::Dim3;
use crate::replay::interpreter::{Effort, Replayer, Trace};
use crate::replay::kernel::Assignment;

/// This effort is enough where every iteration of a loop costs the same.
const QUICK: Effort = Effort { patience: 1, steps: 4_000 };
/// This effort is enough to see the source of a cp.async move through a whole cache line.
pub const COPY_SOURCES: Effort = Effort { patience: 8, steps: 20_000 };
/// The instructions that a thorough replay gives each block, split among its warps. No new block starts once the whole
/// replay has used this many.
pub const THOROUGH_STEPS: usize = 200_000;

/// Returns the effort for each warp in a thorough replay of a block of this size.
pub fn thorough(block: Dim3) -> Effort {
    Effort { patience: 256, steps: THOROUGH_STEPS / block.warps() as usize }
}

/// Replays the middle block with little effort, under the `assumed` values.
pub fn quick_trace(replayer: &Replayer<'_>, assumed: &[Assignment]) -> Trace {
    let mut run = replayer.start(assumed);
    run.run_block(middle_block(replayer.kernel.grid), QUICK);
    run.into_trace()
}

/// Returns the index of the block that is replayed first. Blocks at the edges of a grid are often special.
pub fn middle_block(grid: Dim3) -> [u32; 3] {
    grid.0.map(|side| side / 2)
}

/// Returns the indexes of up to four blocks: the middle one, then ones at the start, centre and end of launch order.
pub fn spread_blocks(grid: Dim3) -> impl Iterator<Item = [u32; 3]> {
    let half = (grid.count() - 1) / 2;
    let blocks = [middle_block(grid), grid.coordinates(0), grid.coordinates(half), grid.coordinates(2 * half)];
    blocks.into_iter().take(grid.count().min(4) as usize)
}
