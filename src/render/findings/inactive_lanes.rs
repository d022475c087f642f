//! This is the manual page and the message of the finding `inactive-lanes`, which says that a wide access has excess
//! only because its active lanes are scattered. `analysis::explain::findings::inactive_lanes` decides when it applies.

use crate::analysis::explain::findings::inactive_lanes::InactiveLanes;
use crate::render::words::places;

pub const MANUAL: &str = "
A wide access has excess without a conflict, because its active lanes are scattered.

A 64-bit access is served in two phases of 16 lanes, and a 128-bit one in four of 8. Each phase
with an active lane takes a wavefront, while ncu's ideal assumes that the active lanes are packed
together. The hardware counts no conflict, and no layout removes this excess.

If it matters, give the work to consecutive lanes: `lane < 8`, not `lane % 4 == 0`.
";

pub fn message(finding: &InactiveLanes) -> String {
    format!(
        "No layout removes the excess at {}. Only giving the work to consecutive lanes would.",
        places(&finding.places)
    )
}
