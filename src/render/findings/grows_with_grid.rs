//! This is the manual page and the message of the finding `grows-with-grid`, which says that the counter rises with the
//! grid because of other traffic. `analysis::explain::findings::grows_with_grid` decides when it applies.

use crate::analysis::explain::findings::grows_with_grid::{AddressPart, GridSize, GrowsWithGrid, TrafficGrowth};
use crate::render::words::count;

pub const MANUAL: &str = "
The counter is low on a small grid and rises with more blocks.

Conflicts from addresses are the same in every block, so they would show with a single one. What
appears only on a larger grid is lost arbitration, and it has two sources. Above one wave, new
blocks start while others use shared memory. And global traffic starts to collide with shared
accesses once the two meet in the same part of L1. On an H100, that is after an SM has moved 128 KiB
through its cache, or with a carve-out above 128 KiB, has given that much shared memory to blocks.

Nothing in the layout has changed. `smemlens explain --grid X,Y,Z` predicts both parts at another size.
";

pub fn message(finding: &GrowsWithGrid) -> String {
    let (smaller, larger) = (size(finding.smaller), size(finding.larger));
    let growth = match finding.growth {
        TrafficGrowth::Starts => format!("Other traffic starts to count between {smaller} and {larger}"),
        TrafficGrowth::Rises => format!("Other traffic counts for more in each block at {larger} than at {smaller}"),
    };
    let addresses = match finding.addresses {
        Some(AddressPart::Steady) => " What the addresses cost is the same in each block at every size.",
        Some(AddressPart::LikelyNone) => {
            " Conflicts from addresses would show in a single block too, so the layout is very likely fine."
        }
        None => "",
    };
    let replaces_blocks = finding.larger.waves.is_none_or(|waves| waves > 1.0);
    let turnover = if replaces_blocks { " and to new blocks starting" } else { "" };
    format!(
        "{growth}: with more blocks, shared accesses lose turns to other blocks' global traffic{turnover}.{addresses}"
    )
}

/// Writes a grid's size: `528 blocks (2.00 waves)`.
fn size(size: GridSize) -> String {
    let waves = size.waves.map_or(String::new(), |waves| format!(" ({waves:.2} waves)"));
    format!("{} blocks{waves}", count(size.blocks))
}
