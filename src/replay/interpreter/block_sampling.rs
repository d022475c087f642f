//! Picks blocks to stand for a grid whose blocks differ.
//!
//! A box of the grid is taken as all alike if its corners and some scattered blocks do the same work and get the same
//! result from each comparison. The others are split, the largest first, for as long as there are steps to spare.
//! Once a box has differed between alike corners, none is taken as all alike.

use std::collections::{BTreeMap, BinaryHeap};

use super::access::scatter;
use crate::profile::Dim3;

pub type BlockIndex = [u32; 3];

/// Scattered blocks that are tried in a box, at least and at most.
const LEAST_PROBES: u64 = 1;
const MOST_PROBES: u64 = 256;

pub trait BlockReplayer {
    /// The same number for blocks that run alike.
    fn kind(&mut self, block: BlockIndex) -> usize;
    /// How many more blocks there are steps for, going by those so far.
    fn blocks_left(&self) -> u64;
}

pub struct BlockSample {
    /// How many blocks each stands for.
    pub weights: BTreeMap<BlockIndex, f64>,
    /// For each box that may not be all alike, the kind of the block that stands for it, and its blocks.
    pub unsorted: Vec<(usize, f64)>,
}

/// Both corners are inside.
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
    fn along(self, axis: usize) -> BlockIndex {
        let mut corner = self.low;
        corner[axis] = self.high[axis];
        corner
    }

    fn part(mut self, axis: usize, low: u32, high: u32) -> Self {
        (self.low[axis], self.high[axis]) = (low, high);
        self
    }

    /// The edges of the grid come off first, since they are what mostly differs.
    fn split(self, axis: usize, grid: Dim3) -> Vec<Self> {
        let (low, high) = (self.low[axis], self.high[axis]);
        if self.length(axis) == grid.0[axis] && self.length(axis) > 2 {
            return vec![self.part(axis, low, low), self.part(axis, low + 1, high - 1), self.part(axis, high, high)];
        }
        let middle = self.middle()[axis];
        vec![self.part(axis, low, middle - 1), self.part(axis, middle, high)]
    }

    /// The same blocks for the same box, with no pattern among them.
    fn scattered(self, number: u64) -> BlockIndex {
        let seed = self
            .low
            .iter()
            .chain(&self.high)
            .fold(number, |seed, &side| seed << 32 | u64::from(scatter(seed ^ u64::from(side) << 32)));
        [0, 1, 2].map(|axis| self.low[axis] + scatter(seed.wrapping_add(axis as u64)) % self.length(axis))
    }

    fn longest_axis(self) -> usize {
        (0..3).max_by_key(|&axis| self.length(axis)).unwrap_or(0)
    }

    /// The longest axis whose ends differ.
    fn differing_axis(self, replays: &mut impl BlockReplayer) -> Option<usize> {
        let kind = replays.kind(self.low);
        (0..3)
            .filter(|&axis| replays.kind(self.along(axis)) != kind)
            .max_by_key(|&axis| self.length(axis))
            .or_else(|| (replays.kind(self.high) != kind).then(|| self.longest_axis()))
    }

    fn differs_inside(self, replays: &mut impl BlockReplayer) -> bool {
        let kind = replays.kind(self.low);
        let probes = (replays.blocks_left() / 8).clamp(LEAST_PROBES, MOST_PROBES).min(self.blocks());
        (0..probes).any(|number| replays.kind(self.scattered(number)) != kind)
    }
}

pub fn sample(grid: Dim3, replays: &mut impl BlockReplayer) -> BlockSample {
    let whole = BlockBox { low: [0; 3], high: grid.0.map(|side| side - 1) };
    let mut sample = BlockSample { weights: BTreeMap::new(), unsorted: Vec::new() };
    replays.kind(whole.middle());
    if whole.blocks() <= replays.blocks_left() / 2 {
        sample.weights.extend((0..whole.blocks()).map(|block| (grid.coordinates(block), 1.0)));
        return sample;
    }

    let mut do_corners_mislead = false;
    let mut waiting = BinaryHeap::from([(whole.blocks(), whole)]);
    while let Some((blocks, cuboid)) = waiting.pop() {
        let stands_for = if cuboid != whole && blocks > 1 && replays.blocks_left() <= waiting.len() as u64 {
            let placeholder = cuboid.scattered(0);
            sample.unsorted.push((replays.kind(placeholder), blocks as f64));
            placeholder
        } else {
            let differing_axis = cuboid.differing_axis(replays);
            do_corners_mislead = do_corners_mislead || differing_axis.is_none() && cuboid.differs_inside(replays);
            if differing_axis.is_some() || do_corners_mislead && blocks > 1 {
                let parts = cuboid.split(differing_axis.unwrap_or(cuboid.longest_axis()), grid);
                waiting.extend(parts.into_iter().map(|part| (part.blocks(), part)));
                continue;
            }
            cuboid.low
        };
        *sample.weights.entry(stands_for).or_default() += blocks as f64;
    }
    sample
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    struct FakeGrid<F>(F, BTreeSet<BlockIndex>);

    impl<F: Fn(BlockIndex) -> usize> BlockReplayer for FakeGrid<F> {
        fn kind(&mut self, block: BlockIndex) -> usize {
            self.1.insert(block);
            self.0(block)
        }

        fn blocks_left(&self) -> u64 {
            1000_u64.saturating_sub(self.1.len() as u64)
        }
    }

    /// The sampled total as a multiple of the true one.
    fn accuracy(grid: [u32; 3], work: impl Fn(BlockIndex) -> usize) -> f64 {
        let truth: usize = (0..Dim3(grid).count()).map(|block| work(Dim3(grid).coordinates(block))).sum();
        let weights = sample(Dim3(grid), &mut FakeGrid(&work, BTreeSet::new())).weights;
        weights.into_iter().map(|(block, weight)| work(block) as f64 * weight).sum::<f64>() / truth as f64
    }

    #[test]
    fn edges_and_steps_are_exact_and_slopes_are_close() {
        assert_eq!(
            accuracy([100, 70, 3], |[x, y, _]| 9 - usize::from(x == 99) - 3 * usize::from(y == 0 || y == 69)),
            1.0
        );
        assert_eq!(accuracy([5000, 1, 1], |[x, ..]| 2 + usize::from(x < 1234)), 1.0);
        assert!((accuracy([100_000, 1, 1], |[x, ..]| usize::from(x % 4 == 0)) - 1.0).abs() < 0.3);
        assert!((accuracy([4096, 8, 1], |[x, ..]| x as usize + 1) - 1.0).abs() < 0.02);
        assert!((accuracy([64, 64, 1], |[x, y, _]| usize::from(x <= y)) - 1.0).abs() < 0.06);
    }
}
