//! Picks a few blocks to stand for a whole grid whose blocks do different work.
//!
//! `static_count` cannot replay millions of blocks, and most grids have few kinds of block: an inside, and some
//! boundaries. Two blocks are of one kind if they do the same work and get the same result from each comparison. If the
//! budget allows, every block is replayed. Otherwise the grid is cut into boxes, the largest box first:
//!
//! 1. If the box's corners differ in kind, it is split along an axis on which they do.
//! 2. If the corners agree, and so do some scattered blocks inside, the lowest corner stands for the box.
//! 3. If a scattered block disagrees, corners cannot be trusted in this grid, and all further boxes are split.
//! 4. Once the budget is spent, one scattered block stands for each remaining box. These are the uncertain boxes, from
//!    which the caller estimates the sampling error.
//!
//! ```text
//! a grid of 100,000 blocks, whose last block is only partly filled
//!
//! box 0..=99999      the corners differ: split into 0, 1..=99998 and 99999
//! box 1..=99998      the corners and the scattered blocks agree
//! weights            block 0: 1      block 1: 99,998      block 99999: 1
//! ```
//!
//! # Invariants
//!
//! - The boxes never overlap and always cover the grid, so the weights add up to its number of blocks.
//! - The choice of blocks depends only on the grid and the replayer's answers, so it is the same in every run.

use std::collections::{BTreeMap, BinaryHeap};

use super::access::scatter;
use crate::profile::Dim3;

/// A block's `blockIdx`.
pub type BlockIndex = [u32; 3];

/// The fewest scattered blocks that are tried inside a box whose corners agree.
const MIN_PROBES: u64 = 1;
/// The most scattered blocks that are tried inside such a box.
const MAX_PROBES: u64 = 256;

/// What the sampling needs to know about blocks.
pub trait BlockReplayer {
    /// Replays a block if need be, and returns a number that is the same for all blocks of its kind.
    fn kind(&mut self, block: BlockIndex) -> usize;
    /// How many more blocks the budget allows, going by the cost of those so far.
    fn blocks_left(&self) -> u64;
}

/// The blocks that stand for a grid.
pub struct BlockSample {
    /// The chosen blocks, each with the number of blocks that it stands for.
    pub weights: BTreeMap<BlockIndex, f64>,
    /// The boxes that the budget did not allow to examine.
    pub uncertain_boxes: Vec<UncertainBox>,
}

/// A box of the grid that one block stands for, although its blocks may differ.
pub struct UncertainBox {
    /// The kind of the block that stands for it.
    pub kind: usize,
    /// The number of blocks in it.
    pub blocks: f64,
}

/// A box-shaped part of the grid. Both `low` and `high` lie inside it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BlockBox {
    low: BlockIndex,
    high: BlockIndex,
}

impl BlockBox {
    fn blocks(self) -> u64 {
        Dim3([0, 1, 2].map(|axis| self.length(axis))).count()
    }

    fn length(self, axis: usize) -> u32 {
        self.high[axis] - self.low[axis] + 1
    }

    fn middle(self) -> BlockIndex {
        [0, 1, 2].map(|axis| self.low[axis] + self.length(axis) / 2)
    }

    /// The low corner, moved to the far end of one axis.
    fn far_corner(self, axis: usize) -> BlockIndex {
        let mut corner = self.low;
        corner[axis] = self.high[axis];
        corner
    }

    /// The part of the box that lies in `low..=high` on one axis.
    fn slice(mut self, axis: usize, low: u32, high: u32) -> Self {
        (self.low[axis], self.high[axis]) = (low, high);
        self
    }

    /// Cuts the box in half along an axis. If it spans the grid there, the two outer layers come off instead, since the
    /// boundaries are what usually differs.
    fn split(self, axis: usize, grid: Dim3) -> Vec<Self> {
        let (low, high) = (self.low[axis], self.high[axis]);
        if self.length(axis) == grid.0[axis] && self.length(axis) > 2 {
            return vec![self.slice(axis, low, low), self.slice(axis, low + 1, high - 1), self.slice(axis, high, high)];
        }
        let middle = self.middle()[axis];
        vec![self.slice(axis, low, middle - 1), self.slice(axis, middle, high)]
    }

    /// The pseudo-random block of the box with this number. The same box and number always give the same block.
    fn scattered(self, number: u64) -> BlockIndex {
        let mut seed = number;
        for &bound in self.low.iter().chain(&self.high) {
            seed = (seed << 32) | u64::from(scatter(seed ^ (u64::from(bound) << 32)));
        }
        [0, 1, 2].map(|axis| self.low[axis] + scatter(seed.wrapping_add(axis as u64)) % self.length(axis))
    }

    fn longest_axis(self) -> usize {
        (0..3).max_by_key(|&axis| self.length(axis)).unwrap_or(0)
    }

    /// The longest axis at whose far end the kind differs from that of the low corner. If only the high corner differs,
    /// it is the longest axis of all. It is `None` if all those corners agree.
    fn differing_axis(self, replayer: &mut impl BlockReplayer) -> Option<usize> {
        let kind = replayer.kind(self.low);
        let differing = (0..3).filter(|&axis| replayer.kind(self.far_corner(axis)) != kind);
        if let Some(axis) = differing.max_by_key(|&axis| self.length(axis)) {
            return Some(axis);
        }
        if replayer.kind(self.high) != kind { Some(self.longest_axis()) } else { None }
    }

    /// Whether some scattered block differs from the low corner. It may spend an eighth of the remaining budget.
    fn differs_inside(self, replayer: &mut impl BlockReplayer) -> bool {
        let kind = replayer.kind(self.low);
        let probes = (replayer.blocks_left() / 8).clamp(MIN_PROBES, MAX_PROBES).min(self.blocks());
        (0..probes).any(|number| replayer.kind(self.scattered(number)) != kind)
    }
}

/// Chooses the blocks that stand for the grid, replaying as many as the replayer's budget allows.
pub fn sample(grid: Dim3, replayer: &mut impl BlockReplayer) -> BlockSample {
    let whole = BlockBox { low: [0; 3], high: grid.0.map(|side| side - 1) };
    let mut sample = BlockSample { weights: BTreeMap::new(), uncertain_boxes: Vec::new() };
    // The replayer can only estimate its budget after it has seen a typical block.
    replayer.kind(whole.middle());
    if whole.blocks() <= replayer.blocks_left() / 2 {
        sample.weights.extend((0..whole.blocks()).map(|block| (grid.coordinates(block), 1.0)));
        return sample;
    }

    let mut do_corners_mislead = false;
    let mut pending = BinaryHeap::from([(whole.blocks(), whole)]);
    while let Some((blocks, block_box)) = pending.pop() {
        // Each pending box still needs one block of the budget.
        if block_box != whole && blocks > 1 && replayer.blocks_left() <= pending.len() as u64 {
            let representative = block_box.scattered(0);
            sample.uncertain_boxes.push(UncertainBox { kind: replayer.kind(representative), blocks: blocks as f64 });
            *sample.weights.entry(representative).or_default() += blocks as f64;
            continue;
        }
        let differing_axis = block_box.differing_axis(replayer);
        if differing_axis.is_none() && !do_corners_mislead {
            do_corners_mislead = block_box.differs_inside(replayer);
        }
        if differing_axis.is_some() || (do_corners_mislead && blocks > 1) {
            let parts = block_box.split(differing_axis.unwrap_or(block_box.longest_axis()), grid);
            pending.extend(parts.into_iter().map(|part| (part.blocks(), part)));
        } else {
            *sample.weights.entry(block_box.low).or_default() += blocks as f64;
        }
    }
    sample
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// A grid whose kinds a function gives, with a budget of 1000 blocks.
    struct FakeGrid<F> {
        kind_of: F,
        replayed: BTreeSet<BlockIndex>,
    }

    impl<F: Fn(BlockIndex) -> usize> BlockReplayer for FakeGrid<F> {
        fn kind(&mut self, block: BlockIndex) -> usize {
            self.replayed.insert(block);
            (self.kind_of)(block)
        }

        fn blocks_left(&self) -> u64 {
            1000_u64.saturating_sub(self.replayed.len() as u64)
        }
    }

    /// The sampled total of `work` over a grid, as a multiple of the true total. So 1.0 means that the sample is exact.
    fn accuracy(grid: [u32; 3], work: impl Fn(BlockIndex) -> usize) -> f64 {
        let truth: usize = (0..Dim3(grid).count()).map(|block| work(Dim3(grid).coordinates(block))).sum();
        let weights = sample(Dim3(grid), &mut FakeGrid { kind_of: &work, replayed: BTreeSet::new() }).weights;
        weights.into_iter().map(|(block, weight)| work(block) as f64 * weight).sum::<f64>() / truth as f64
    }

    #[test]
    fn edges_and_steps_are_exact_and_slopes_are_close() {
        assert_eq!(
            accuracy([100, 70, 3], |[x, y, _]| 9 - usize::from(x == 99) - 3 * usize::from(y == 0 || y == 69)),
            1.0
        );
        assert_eq!(accuracy([5000, 1, 1], |[x, ..]| 2 + usize::from(x < 1234)), 1.0);
        // These grids need more blocks than the budget allows, so their totals are only estimates.
        assert!((accuracy([100_000, 1, 1], |[x, ..]| usize::from(x % 4 == 0)) - 1.0).abs() < 0.3);
        assert!((accuracy([4096, 8, 1], |[x, ..]| x as usize + 1) - 1.0).abs() < 0.02);
        assert!((accuracy([64, 64, 1], |[x, y, _]| usize::from(x <= y)) - 1.0).abs() < 0.06);
    }
}
