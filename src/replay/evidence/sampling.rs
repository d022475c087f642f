//! Which blocks are replayed, and for how long.

use crate::profile::Dim3;
use crate::replay::interpreter::Effort;

/// Enough where every round of a loop costs the same.
pub const QUICK: Effort = Effort { patience: 1, steps: 4_000 };
/// Enough to see the source of a copy move through a line.
pub const SOURCES: Effort = Effort { patience: 8, steps: 20_000 };
/// A thorough replay starts no further block after this many steps.
pub const THOROUGH_STEPS: usize = 200_000;

pub fn thorough(block: Dim3) -> Effort {
    Effort { patience: 256, steps: THOROUGH_STEPS / block.warps() as usize }
}

/// Blocks at the edges of a grid are often special.
pub fn middle_block(grid: Dim3) -> [u32; 3] {
    grid.0.map(|side| side / 2)
}

/// The middle block, then some that are spread over the grid.
pub fn spread_blocks(grid: Dim3) -> impl Iterator<Item = [u32; 3]> {
    let half = (grid.count() - 1) / 2;
    let blocks = [middle_block(grid), grid.coordinates(0), grid.coordinates(half), grid.coordinates(2 * half)];
    blocks.into_iter().take(grid.count().min(4) as usize)
}
