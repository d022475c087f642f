//! This is the manual page and the message of the finding `hidden-conflict`, which says that the conflicts are real but
//! other work overlaps their cost. `analysis::explain::findings::hidden_conflict` decides when it applies.

use crate::analysis::explain::findings::hidden_conflict::HiddenConflict;
use crate::render::savings::of_the_time;
use crate::render::words::limit;

pub const MANUAL: &str = "
The conflicts are real, but removing them would save next to nothing.

Excess wavefronts cost time only while L1 is what the kernel waits for. Behind saturated DRAM or
busy arithmetic pipes they are free. ncu's estimated speedup ignores this, and can promise 85% for
a kernel that gains nothing.

This finding appears when the estimated cost is under 2% of the duration, and under 8% at most. Look again once the
other limit is gone. `smemlens check --ignore hidden-conflict` lets such launches pass.
";

pub fn message(finding: &HiddenConflict) -> String {
    format!("Not worth fixing: they cost {}, since {} is the limit.", of_the_time(finding.cost), limit(finding.limit))
}
