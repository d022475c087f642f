//! What a profiled launch's global accesses cost. An edit of shared memory leaves that as it is.

use super::constants::FittedConstants;
use super::work::{ExecutedInstruction, LaunchWork};
use crate::profile::{Launch, Metric};
use crate::sass::ExecutionUnit;

const LINE_BYTES: f64 = 128.0;
/// A copy fetches no sector more often than twice.
const MOST_FETCHES: f64 = 2.0;

/// Sums over the whole launch. Cycles are those of one SM, which has its share of L2 and DRAM.
#[derive(Clone, Copy, Debug)]
pub struct GlobalTraffic {
    pub sms: f64,
    /// The bytes that L1 fetches, without those that a copy fetches again.
    filled_bytes: f64,
    refetched_bytes: f64,
    written_bytes: f64,
    /// What the lanes asked for.
    loaded_bytes: f64,
    /// Those of global accesses.
    l1_wavefronts: f64,
    /// At the peak rate, as is the next.
    l2_cycles: f64,
    /// For each byte that passes between L1 and L2.
    dram_cycles: f64,
    /// The share of the bytes from L2 that come from DRAM.
    dram_share: f64,
    /// How much longer than usual a load takes, to account for the measured time.
    slowness: f64,
    /// Those of a request to a local array whose index is not a constant.
    indexed_wavefronts: f64,
}

/// How long one request holds each unit, and then waits.
#[derive(Clone, Copy, Debug, Default)]
pub struct RequestTiming {
    pub l1: f64,
    pub l2: f64,
    pub dram: f64,
    pub latency: f64,
}

impl GlobalTraffic {
    /// Notes in `work` what its copies fetch again.
    pub fn of(launch: &Launch, work: &mut LaunchWork) -> Option<Self> {
        let metrics = &launch.metrics;
        let (sms, elapsed) = (metrics.get(Metric::Sms).filter(|&sms| sms >= 1.0)?, metrics.elapsed_cycles()?);
        let loaded_bytes = work.sum(|op| op.loaded_bytes() * op.lanes);
        let all_filled = metrics.get(Metric::FillBytes).unwrap_or(loaded_bytes);
        let written_bytes =
            metrics.get(Metric::WriteBytes).unwrap_or_else(|| work.sum(|op| op.stored_bytes() * op.lanes));
        let filled_bytes = all_filled - note_refetches(work, all_filled - loaded_bytes);

        let of_others = work.sum(|op| match op.schedule.unit {
            ExecutionUnit::Shared(_) if !op.is_bypass_copy() => op.executed * op.wavefronts.max(op.excess + 1.0),
            ExecutionUnit::Shuffle => op.executed,
            ExecutionUnit::Local(local) => op.executed * f64::from(local.bytes.div_ceil(4)),
            _ => 0.0,
        });
        let measured = metrics.fraction(Metric::L1Use).map_or(0.0, |used| used * elapsed - of_others);
        // SMs without a block leave their share to the others.
        let busy = elapsed * (work.blocks as f64 / sms).min(1.0);
        let l2_use = metrics.fraction(Metric::L2Use)?;
        let dram_use = metrics.fraction(Metric::DramUse).unwrap_or(0.0);
        Some(Self {
            slowness: 1.0,
            indexed_wavefronts: 1.0,
            sms,
            filled_bytes,
            written_bytes,
            loaded_bytes,
            l1_wavefronts: measured.max(0.0),
            l2_cycles: l2_use * busy,
            refetched_bytes: all_filled - filled_bytes,
            dram_cycles: dram_use * busy / (filled_bytes + written_bytes).max(1.0),
            dram_share: (dram_use / l2_use.max(f64::MIN_POSITIVE)).min(1.0),
        })
    }

    pub fn with_slowness(self, slowness: f64) -> Self {
        Self { slowness, ..self }
    }

    pub fn with_indexed_wavefronts(self, indexed_wavefronts: f64) -> Self {
        Self { indexed_wavefronts, ..self }
    }

    /// Shares the traffic out among the requests of `work`, by their bytes.
    pub fn timings<'a>(
        &'a self,
        work: &LaunchWork,
        fitted: &'a FittedConstants,
    ) -> impl Fn(&ExecutedInstruction) -> RequestTiming + 'a {
        let (loaded, stored) = (
            work.sum(ExecutedInstruction::loaded_bytes).max(1.0),
            work.sum(ExecutedInstruction::stored_bytes).max(1.0),
        );
        let through_l1 =
            |op: &ExecutedInstruction| if op.shared().is_some() { 0.0 } else { op.loaded_bytes() + op.stored_bytes() };
        let wavefronts_per_byte = self.l1_wavefronts / work.sum(through_l1).max(1.0);
        let miss_share = (self.filled_bytes / self.loaded_bytes.max(1.0)).min(1.0);
        // A warp waits for the slowest of its loads, so that a few misses count for many.
        let latency = self.slowness * miss_share.sqrt() * (fitted.l2_latency + self.dram_share * fitted.dram_latency);
        let of_refetches = self.refetched_bytes * fitted.refetch_cycles / LINE_BYTES;
        let all_bytes = (self.filled_bytes + self.written_bytes).max(1.0);
        let l2_cycles =
            ((self.l2_cycles / fitted.l2_ceiling - of_refetches) / all_bytes).max(fitted.link_cycles / LINE_BYTES);
        move |op| {
            let filled = self.filled_bytes * op.loaded_bytes() / loaded / op.executed;
            let written = self.written_bytes * op.stored_bytes() / stored / op.executed;
            match op.schedule.unit {
                ExecutionUnit::Local(local) => {
                    let scattering = if local.is_indexed { self.indexed_wavefronts } else { 1.0 };
                    let l1 = f64::from(local.bytes.div_ceil(4)) * scattering;
                    let beyond_l1 = match local.is_store {
                        // Each lane then takes a line of its own, and L1 cannot keep them.
                        _ if scattering > 1.0 => 1.0,
                        true => fitted.spill_share,
                        false => 0.0,
                    };
                    RequestTiming { l1, l2: beyond_l1 * l1 * fitted.link_cycles, ..RequestTiming::default() }
                }
                _ => RequestTiming {
                    l1: wavefronts_per_byte * through_l1(op) / op.executed + fitted.fill_cycles * filled / LINE_BYTES,
                    l2: (filled + written) * l2_cycles
                        + filled * (op.fetches - 1.0) * fitted.refetch_cycles / LINE_BYTES,
                    dram: (filled + written) * self.dram_cycles / fitted.dram_ceiling,
                    latency: if op.loaded_bytes() > 0.0 { latency } else { 0.0 },
                },
            }
        }
    }
}

/// Bytes that L1 fetched beyond those asked for are put down to the copies with excess, as far as they can be.
fn note_refetches(work: &mut LaunchWork, surplus_bytes: f64) -> f64 {
    let is_suspect = |op: &ExecutedInstruction| op.is_bypass_copy() && op.excess > 0.0;
    let copied = work.sum(|op| if is_suspect(op) { op.loaded_bytes() * op.lanes } else { 0.0 });
    let fetches = (1.0 + surplus_bytes / copied.max(1.0)).clamp(1.0, MOST_FETCHES);
    for op in work.ops.iter_mut().filter(|op| is_suspect(op)) {
        op.fetches = fetches;
    }
    copied * (fetches - 1.0)
}
