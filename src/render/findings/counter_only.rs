//! This is the manual page and the message of the finding `counter-only`, which says that ncu's hardware counter shows
//! conflicts although no access has excess. `analysis::explain::findings::counter_only` decides when it applies.

use crate::analysis::explain::findings::counter_only::CounterOnly;
use crate::render::words::{competing_traffic, counted};

pub const MANUAL: &str = "
The hardware counted conflicts, but every access is at its ideal.

ncu has two unrelated measurements. The Source page computes conflicts from the lanes' addresses.
The Details page reads a counter in L1, which also counts each time that a request lost its banks to
other traffic and went again: data arriving from L2, global stores leaving, new blocks starting.
That part depends on timing and differs from run to run.

No padding or swizzle changes it, and it costs little. Judge a layout by the excess.

There is one exception, which the answer points out. Wide loads whose lanes read in pairs need only half
of the Source page's ideal, so a 2-way conflict among them shows in the counter alone.
";

pub fn message(finding: &CounterOnly) -> String {
    match *finding {
        CounterOnly::Masked { counter, has_lines } => format!(
            "The Details page shows {} and the Source page none, because its ideal for wide loads is generous: \
             lanes that read in pairs could share a wavefront, and here bank conflicts keep them from it.{}",
            counted(counter, "conflict"),
            if has_lines { "" } else { " `smemlens predict` with the load's index finds a padding." }
        ),
        CounterOnly::OtherTraffic { counter, chief } => format!(
            "The Details page shows {} and the Source page none, and both are right. The Source page counts \
             conflicts between the lanes of a request. The Details page reads a hardware counter that also counts \
             requests which lost their turn to other L1 traffic{}. No layout changes those.",
            counted(counter, "conflict"),
            chief.map_or(String::new(), |chief| format!(
                " (here chiefly {}, by our estimate)",
                competing_traffic(chief)
            ))
        ),
    }
}
