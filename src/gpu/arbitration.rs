//! Conflicts that other L1 traffic causes. A wavefront loses its banks with the chance that a rival
//! holds them in that cycle, once warps have fallen out of step.

use schemars::JsonSchema;
use serde::Serialize;

use super::Estimate;
use super::banks::WAVEFRONT_BYTES;

// Fitted on an H100 to `validation/probes/rivals.py`, to PyTorch's kernels, and to all of ours but `heldout.cu`.
const LOADS_BY_TURNOVER: f64 = 1.0;
/// For blocks of 256 threads, with L1 in use 40% of the time.
const LOADS_BY_GLOBAL_STORES: f64 = 0.68;
const STORES_BY_FILLS: f64 = 0.85;
const UPDATES_BY_TRAFFIC: f64 = 1.7;
const SHUFFLES_BY_TRAFFIC: f64 = 0.2;
/// Warps that start together are half out of step after this many cycles.
const DRIFT_CYCLES: f64 = 13_000.0;
/// Below the first number of waves too few blocks share an SM to drift; at the second, enough do.
const ONSET_WAVES: (f64, f64) = (0.2, 0.6);
/// The range runs from the prediction divided by this to the prediction times this.
const SPREAD: f64 = 4.9;

/// A launch's work, summed over all SMs.
#[derive(Clone, Copy, Debug, Default)]
pub struct L1Traffic {
    /// Wavefronts, without those lost to arbitration.
    pub loads: f64,
    pub stores: f64,
    /// Atomics and cp.async.ca, which both read and write the banks.
    pub updates: f64,
    pub shuffles: f64,
    pub fill_bytes: f64,
    pub write_bytes: f64,
    pub warps: f64,
    pub block_threads: f64,
    pub waves: f64,
    pub active_cycles: f64,
    /// Cycles in which L1's data pipe was in use.
    pub l1_cycles: f64,
    /// Elapsed cycles times the use of the busiest unit: the least time that the work can take.
    pub busy_cycles: f64,
    pub sms: f64,
}

impl L1Traffic {
    /// The same work for each block at `factor` times the blocks.
    pub fn scaled(self, factor: f64) -> Self {
        let waves = self.waves * factor;
        // Up to one wave, more blocks fill idle room; from there on they queue.
        let blocks_per_sm = |waves: f64| waves.max(1.0);
        let busy_sms = |warps: f64| (warps * 32.0 / self.block_threads.max(32.0)).clamp(1.0, self.sms.max(1.0));
        let cycles =
            blocks_per_sm(waves) / blocks_per_sm(self.waves) * busy_sms(self.warps * factor) / busy_sms(self.warps);
        Self {
            loads: self.loads * factor,
            stores: self.stores * factor,
            updates: self.updates * factor,
            shuffles: self.shuffles * factor,
            fill_bytes: self.fill_bytes * factor,
            write_bytes: self.write_bytes * factor,
            warps: self.warps * factor,
            waves,
            active_cycles: (self.active_cycles * cycles).max(self.busy_cycles * factor),
            l1_cycles: self.l1_cycles * factor,
            busy_cycles: self.busy_cycles * factor,
            ..self
        }
    }
}

/// What takes the banks from a shared access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Rival")]
pub enum CompetingTraffic {
    FillsFromL2,
    GlobalStores,
    BlockTurnover,
    /// Shuffles cross the same pipe, and their lost turns count as shared conflicts.
    Shuffles,
}

#[derive(Clone, Copy, Debug)]
pub struct ArbitrationEstimate {
    pub total: Estimate,
    pub loads: Estimate,
    /// With atomics and cp.async.
    pub stores: Estimate,
    /// The largest term, if any is above zero.
    pub rival: Option<CompetingTraffic>,
}

/// `calibrated` says that the GPU is of the kind that the model was fitted on.
pub fn predict(traffic: L1Traffic, calibrated: bool) -> ArbitrationEstimate {
    let per_cycle = |events: f64| events / traffic.active_cycles.max(1.0);
    let [fills, writes] =
        [traffic.fill_bytes, traffic.write_bytes].map(|bytes| per_cycle(bytes / f64::from(WAVEFRONT_BYTES)));

    let replaced = (1.0 - 1.0 / traffic.waves).max(0.0);
    let cycles = traffic.active_cycles / traffic.sms.max(1.0);
    let crowded = ((traffic.waves - ONSET_WAVES.0) / (ONSET_WAVES.1 - ONSET_WAVES.0)).clamp(0.0, 1.0);
    let out_of_step = replaced.max(crowded * cycles / (cycles + DRIFT_CYCLES)).powf(1.5);

    // Many small blocks keep one block's loads beside another's stores, and an idle L1 lets stores leave in bursts.
    let burstiness = (3.0 * (0.4 - per_cycle(traffic.l1_cycles).min(1.0))).exp();
    let by_global_stores = LOADS_BY_GLOBAL_STORES * 256.0 / traffic.block_threads.max(64.0) * burstiness;
    let terms = [
        (CompetingTraffic::BlockTurnover, traffic.loads * per_cycle(traffic.warps) * LOADS_BY_TURNOVER),
        (CompetingTraffic::GlobalStores, traffic.loads * writes * by_global_stores),
        (
            CompetingTraffic::FillsFromL2,
            traffic.stores * fills * STORES_BY_FILLS + traffic.updates * (fills + writes) * UPDATES_BY_TRAFFIC,
        ),
        (CompetingTraffic::Shuffles, traffic.shuffles * (fills + writes) * SHUFFLES_BY_TRAFFIC),
    ]
    .map(|(rival, conflicts)| (rival, conflicts * out_of_step));

    // Half of the launches under two waves count nothing at all, and older GPUs often do not either.
    let may_be_none = traffic.waves < 2.0 || !calibrated;
    let ranged = |terms: &[(CompetingTraffic, f64)]| {
        let estimate = terms.iter().map(|(_, conflicts)| conflicts).sum::<f64>().round();
        Estimate {
            estimate,
            low: if may_be_none { 0.0 } else { (estimate / SPREAD).round() },
            high: (estimate * SPREAD).round(),
        }
    };
    let largest = terms.into_iter().filter(|&(_, conflicts)| conflicts > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
    ArbitrationEstimate {
        total: ranged(&terms),
        loads: ranged(&terms[..2]),
        stores: ranged(&terms[2..3]),
        rival: largest.map(|(rival, _)| rival),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STREAMING: L1Traffic = L1Traffic {
        loads: 0.0,
        stores: 1e6,
        updates: 0.0,
        shuffles: 0.0,
        fill_bytes: 128e6,
        write_bytes: 0.0,
        warps: 1e5,
        block_threads: 256.0,
        waves: 100.0,
        active_cycles: 2e7,
        l1_cycles: 0.0,
        busy_cycles: 0.0,
        sms: 132.0,
    };

    #[test]
    fn stores_lose_with_the_chance_that_a_fill_holds_the_banks() {
        // A fill in one cycle of 20, and 99 blocks in 100 started out of step: 50,000 × 0.85 × 0.99^1.5.
        let prediction = predict(STREAMING, true);
        assert_eq!((prediction.total.estimate, prediction.loads.estimate), (41_864.0, 0.0));
        assert_eq!(prediction.rival, Some(CompetingTraffic::FillsFromL2));
    }

    #[test]
    fn a_few_blocks_stay_in_step() {
        let prediction = predict(STREAMING.scaled(0.001), true);
        assert_eq!((prediction.total, prediction.rival), (Estimate::ZERO, None));
    }
}
