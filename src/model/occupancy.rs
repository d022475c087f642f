//! How many blocks fit on an SM when each takes more shared memory.

use crate::profile::{Launch, Metric};

/// Shared memory is handed out in units of this size from sm_80 on, and of twice this before.
const UNIT_BYTES: u64 = 128;
/// A block gets more shared memory only by opting in, or as static memory on a target such as sm_90a.
pub const DEFAULT_LIMIT_BYTES: u64 = 48 << 10;

/// Blocks that an SM holds at once, if each of this launch's took `extra_bytes` more.
pub fn blocks_per_sm(launch: &Launch, extra_bytes: u64) -> Option<u64> {
    let count = |metric| launch.metrics.count(metric);
    let unit = if launch.arch?.0 >= 80 { UNIT_BYTES } else { 2 * UNIT_BYTES };
    let bytes =
        launch.shared_bytes()?.saturating_add(count(Metric::DriverShared).unwrap_or(0)).saturating_add(extra_bytes);
    let by_shared = count(Metric::SharedPerSm)? / bytes.max(1).checked_next_multiple_of(unit)?;
    Some(
        by_shared
            .min(count(Metric::BlocksByRegisters)?)
            .min(count(Metric::BlocksByWarps)?)
            .min(count(Metric::BlocksBySm)?),
    )
}
