//! Detects `grows-with-grid`, from a sweep in which the conflicts from competing traffic start or rise with the grid.
//! The finding compares two grid sizes, and only launches of at least the larger size get it.

use super::facts::LaunchFacts;
use crate::analysis::explain::sweep::SweepPoint;

/// The counter is low on a small grid and rises with more blocks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GrowsWithGrid {
    pub growth: TrafficGrowth,
    pub smaller: GridSize,
    pub larger: GridSize,
    /// What the sweep shows of the conflicts from addresses, if it shows anything.
    pub addresses: Option<AddressPart>,
}

/// What other traffic does between the two sizes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrafficGrowth {
    /// Other traffic causes no conflicts at the smaller size, and some at the larger.
    Starts,
    /// Other traffic causes over twice as many conflicts per block at the larger size.
    Rises,
}

/// The size of a grid, in blocks and in waves. One wave is as many blocks as the GPU holds at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GridSize {
    pub blocks: u64,
    pub waves: Option<f64>,
}

/// What the sweep shows of the conflicts from addresses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AddressPart {
    /// Each block has the same excess at every size.
    Steady,
    /// The excess was not measured, but the smallest grid counted no conflict at all.
    LikelyNone,
}

impl GrowsWithGrid {
    pub(super) fn find(facts: &LaunchFacts<'_>) -> Option<Self> {
        let sweep = facts.sweep?;
        let (first, last) = (sweep.points.first()?, sweep.points.last()?);
        let per_block = |point: &SweepPoint| Some(point.observed? as f64 / point.blocks as f64);
        let (growth, smaller, larger) = match sweep.onset {
            Some(onset) => (TrafficGrowth::Starts, &sweep.points[onset - 1], &sweep.points[onset]),
            None if per_block(last)? > 2.0 * per_block(first)? => (TrafficGrowth::Rises, first, last),
            None => return None,
        };
        if facts.launch.grid?.count() < larger.blocks {
            return None;
        }
        let addresses = match first.excess {
            Some(_) if sweep.is_steady => Some(AddressPart::Steady),
            None if first.hardware_conflicts == Some(0) => Some(AddressPart::LikelyNone),
            _ => None,
        };
        let size = |point: &SweepPoint| GridSize { blocks: point.blocks, waves: point.waves };
        Some(Self { growth, smaller: size(smaller), larger: size(larger), addresses })
    }
}
