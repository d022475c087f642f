//! Builds a launch's grid and block from the six metrics that each give one *side*, the size along x, y or z, such as
//! `launch__grid_dim_x`.
//!
//! The report's reader and the counter pages' reader both meet these metrics one at a time, in any order.

use crate::profile::{Dim3, Launch};

/// One of the metrics `launch__grid_dim_x` to `launch__block_dim_z`. The number is the axis, with 0 for x.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DimensionMetric {
    Grid(usize),
    Block(usize),
}

impl DimensionMetric {
    /// Recognises the name of one of the six metrics.
    pub fn named(name: &str) -> Option<Self> {
        let (size, axis) = name.strip_prefix("launch__")?.split_once("_dim_")?;
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
        match size {
            "grid" => Some(Self::Grid(axis)),
            "block" => Some(Self::Block(axis)),
            _ => None,
        }
    }
}

/// The sides of one launch's grid and block that have been read so far.
#[derive(Clone, Copy, Default)]
pub struct ShapeBuilder {
    grid: [Option<u32>; 3],
    block: [Option<u32>; 3],
}

impl ShapeBuilder {
    /// Records a side's length. The first length above zero stays.
    pub fn set(&mut self, side: DimensionMetric, length: Option<u32>) {
        let known = match side {
            DimensionMetric::Grid(axis) => &mut self.grid[axis],
            DimensionMetric::Block(axis) => &mut self.block[axis],
        };
        *known = known.or(length.filter(|&length| length > 0));
    }

    /// Writes the known sides into `launch`. They override the sizes that it already has, which can be wrong in old
    /// reports.
    pub fn apply(self, launch: &mut Launch) {
        for (size, lengths) in [(&mut launch.grid, self.grid), (&mut launch.block, self.block)] {
            for (axis, length) in lengths.into_iter().enumerate() {
                if let Some(length) = length {
                    size.get_or_insert(Dim3([1; 3])).0[axis] = length;
                }
            }
        }
    }
}
