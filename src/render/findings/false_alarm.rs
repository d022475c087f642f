//! This is the manual page and the message of the finding `false-alarm`, which says that ncu's own rule warns of
//! conflicts that need no fix. `analysis::explain::findings::false_alarm` decides when it applies.

use crate::analysis::explain::findings::false_alarm::FalseAlarm;

pub const MANUAL: &str = r#"
ncu warns of bank conflicts in a kernel that has none to fix.

The rule "Shared Memory Conflicts" divides the hardware counter by the wavefronts, and speaks up at
about 10%. Lost arbitration alone can reach that in a kernel that streams through shared memory.
The rule to trust is "Uncoalesced Shared Accesses", which reads the Source page's excess.
"#;

pub fn message(_: &FalseAlarm) -> String {
    "ncu's own bank-conflict warning is a false alarm here: its rule reads only that counter.".into()
}
