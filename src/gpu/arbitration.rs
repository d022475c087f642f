//! The model of other traffic: predicts the bank conflicts that no address causes.
//!
//! Shared memory and the L1 cache use the same banks. A shared access *loses* to other traffic when it must wait
//! because that traffic holds the banks. The traffic may be a global store, or a *fill*: data that arrives in L1 from
//! L2. ncu's conflict counter counts such waits too, although no layout would help. `analysis::explain::interference`
//! sums a launch's work into an [`L1Traffic`], calls [`predict`], and shows the result beside what was counted.
//!
//! # The model
//!
//! The chance that a wavefront loses is the chance that competing traffic holds the banks in that cycle. So the
//! prediction is a sum of terms of this form:
//!
//! ```text
//! wavefronts × competing events per active cycle × a fitted weight × how far warps are out of step
//! ```
//!
//! Shared loads lose to global stores and to *turnover*, which is the start of new blocks' warps. Shared stores lose to
//! fills. Atomics, cp.async and shuffles lose to both fills and global stores. The last factor is there because warps
//! that run in step all fetch at one time and all use shared memory at another, so that the two kinds of traffic seldom
//! meet.
//!
//! # Invariants
//!
//! - The model reads only totals. It never reads the conflict counter, so the counter can be checked against it.
//! - The prediction is zero up to 0.2 waves. A *wave* is as many blocks as the GPU holds at once.
//! - The range is the estimate divided and multiplied by 4.9. It starts at zero below two waves, and on a GPU that the
//!   model was not fitted on.
//!
//! # Example
//!
//! ```text
//! A kernel streams 128 MB through shared memory in 100 waves, with 20,000,000 active cycles over all SMs.
//!
//! store wavefronts          1,000,000
//! fills per active cycle    128 MB / 128 bytes / 20,000,000 = 0.05
//! out of step               (99 of 100 blocks replace an earlier one) ^ 1.5 = 0.985
//! conflicts                 1,000,000 × 0.05 × 0.85 × 0.985 = about 41,900, in a range of 8,500 to 205,000
//! ```

use schemars::JsonSchema;
use serde::Serialize;

use super::Estimate;
use super::banks::WAVEFRONT_BYTES;

// These constants were fitted on an H100: to the mixes of `validation/other-traffic/fitted/competing_traffic.py`, to
// PyTorch's kernels, and to all of this project's kernels but `validation/other-traffic/held-out/heldout.cu`.

/// The weight of shared loads that lose to turnover, which is counted in warps that start.
const LOADS_BY_TURNOVER: f64 = 1.0;
/// The weight of shared loads that lose to global stores, for blocks of 256 threads with L1 in use 40% of the time.
const LOADS_BY_GLOBAL_STORES: f64 = 0.68;
/// The weight of shared stores that lose to fills from L2.
const STORES_BY_FILLS: f64 = 0.85;
/// The weight of atomics and cp.async that lose to fills or global stores.
const UPDATES_BY_TRAFFIC: f64 = 1.7;
/// The weight of shuffles that lose to fills or global stores.
const SHUFFLES_BY_TRAFFIC: f64 = 0.2;
/// Warps that start together are half out of step after this many cycles.
const DRIFT_CYCLES: f64 = 13_000.0;
/// Below this many waves, too few blocks share an SM for their warps to drift apart.
const DRIFT_START_WAVES: f64 = 0.2;
/// From this many waves on, enough blocks share an SM for their warps to drift freely.
const DRIFT_FULL_WAVES: f64 = 0.6;
/// The range runs from the prediction divided by this to the prediction times this.
const SPREAD: f64 = 4.9;

/// A launch's work in L1, summed over all SMs.
#[derive(Clone, Copy, Debug, Default)]
pub struct L1Traffic {
    /// The wavefronts of shared loads, without those that are repeated after losing to other traffic.
    pub loads: f64,
    /// The wavefronts of shared stores, also without repeats.
    pub stores: f64,
    /// The wavefronts of atomics and `cp.async.ca`, which both read and write the banks.
    pub updates: f64,
    /// The shuffle instructions that warps executed.
    pub shuffles: f64,
    /// The bytes that L1 fetched from L2.
    pub fill_bytes: f64,
    /// The bytes that L1 wrote to L2.
    pub write_bytes: f64,
    /// The warps in the grid.
    pub warps: f64,
    /// The threads in one block.
    pub block_threads: f64,
    /// The blocks in the grid, as a multiple of those that the GPU holds at once.
    pub waves: f64,
    /// The cycles in which L1 had work.
    pub active_cycles: f64,
    /// The cycles in which L1's data pipe was in use.
    pub l1_cycles: f64,
    /// The fewest cycles that the work can take, which are those that its busiest unit needs.
    pub busy_cycles: f64,
    /// The SMs of the GPU.
    pub sms: f64,
}

impl L1Traffic {
    /// Returns the traffic of a grid with `factor` times as many blocks, each of which does the same work.
    pub fn scaled(self, factor: f64) -> Self {
        let waves = self.waves * factor;
        // Up to one wave, more blocks fill idle room. From there on they queue, and the launch takes longer.
        let cycles_factor =
            waves.max(1.0) / self.waves.max(1.0) * self.busy_sms(self.warps * factor) / self.busy_sms(self.warps);
        Self {
            loads: self.loads * factor,
            stores: self.stores * factor,
            updates: self.updates * factor,
            shuffles: self.shuffles * factor,
            fill_bytes: self.fill_bytes * factor,
            write_bytes: self.write_bytes * factor,
            warps: self.warps * factor,
            waves,
            active_cycles: (self.active_cycles * cycles_factor).max(self.busy_cycles * factor),
            l1_cycles: self.l1_cycles * factor,
            busy_cycles: self.busy_cycles * factor,
            ..self
        }
    }

    /// Returns how many SMs get a block in a grid of this many warps.
    fn busy_sms(&self, warps: f64) -> f64 {
        (warps * 32.0 / self.block_threads.max(32.0)).clamp(1.0, self.sms.max(1.0))
    }

    fn per_active_cycle(&self, events: f64) -> f64 {
        events / self.active_cycles.max(1.0)
    }

    /// Returns how far the warps on an SM are out of step, from 0 to 1.
    ///
    /// Warps get out of step in two ways, and the larger effect counts: a block replaces one that has ended, or
    /// resident blocks drift apart over time.
    fn out_of_step(&self) -> f64 {
        let replacing_share = (1.0 - 1.0 / self.waves).max(0.0);
        let cycles_per_sm = self.active_cycles / self.sms.max(1.0);
        let crowding = ((self.waves - DRIFT_START_WAVES) / (DRIFT_FULL_WAVES - DRIFT_START_WAVES)).clamp(0.0, 1.0);
        let drift = crowding * cycles_per_sm / (cycles_per_sm + DRIFT_CYCLES);
        replacing_share.max(drift).powf(1.5)
    }

    /// Returns the weight of shared loads that lose to global stores in this launch.
    ///
    /// Many small blocks keep one block's loads beside another's stores, and an idle L1 lets stores leave in bursts.
    /// Both factors are 1 for the launch that [`LOADS_BY_GLOBAL_STORES`] describes: 256 threads, and L1 in use 40% of
    /// the time.
    fn global_store_weight(&self) -> f64 {
        let burstiness = (3.0 * (0.4 - self.per_active_cycle(self.l1_cycles).min(1.0))).exp();
        LOADS_BY_GLOBAL_STORES * 256.0 / self.block_threads.max(64.0) * burstiness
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

/// The conflicts that other traffic is predicted to add to a launch's counters.
#[derive(Clone, Copy, Debug)]
pub struct ArbitrationEstimate {
    /// The conflicts of all kinds of access, including shuffles.
    pub total: Estimate,
    /// The conflicts of shared loads.
    pub loads: Estimate,
    /// The conflicts of shared stores, atomics and cp.async.
    pub stores: Estimate,
    /// The traffic that causes the most conflicts, if any causes some.
    pub main_cause: Option<CompetingTraffic>,
}

/// Predicts the conflicts from other traffic. `is_fitted` says whether the model was fitted on the launch's GPU.
pub fn predict(traffic: L1Traffic, is_fitted: bool) -> ArbitrationEstimate {
    let fills = traffic.per_active_cycle(traffic.fill_bytes / f64::from(WAVEFRONT_BYTES));
    let writes = traffic.per_active_cycle(traffic.write_bytes / f64::from(WAVEFRONT_BYTES));
    let out_of_step = traffic.out_of_step();

    let by_turnover = traffic.loads * traffic.per_active_cycle(traffic.warps) * LOADS_BY_TURNOVER * out_of_step;
    let by_global_stores = traffic.loads * writes * traffic.global_store_weight() * out_of_step;
    let of_stores = traffic.stores * fills * STORES_BY_FILLS;
    let of_updates = traffic.updates * (fills + writes) * UPDATES_BY_TRAFFIC;
    let by_fills = (of_stores + of_updates) * out_of_step;
    let of_shuffles = traffic.shuffles * (fills + writes) * SHUFFLES_BY_TRAFFIC * out_of_step;

    let terms = [
        (CompetingTraffic::BlockTurnover, by_turnover),
        (CompetingTraffic::GlobalStores, by_global_stores),
        (CompetingTraffic::FillsFromL2, by_fills),
        (CompetingTraffic::Shuffles, of_shuffles),
    ];
    let largest = terms.into_iter().filter(|&(_, conflicts)| conflicts > 0.0).max_by(|a, b| a.1.total_cmp(&b.1));
    // Half of the measured launches under two waves have no such conflicts at all, and older GPUs often have none
    // either.
    let may_be_zero = traffic.waves < 2.0 || !is_fitted;
    ArbitrationEstimate {
        total: with_range(by_turnover + by_global_stores + by_fills + of_shuffles, may_be_zero),
        loads: with_range(by_turnover + by_global_stores, may_be_zero),
        stores: with_range(by_fills, may_be_zero),
        main_cause: largest.map(|(cause, _)| cause),
    }
}

/// Rounds a predicted number of conflicts, and puts the model's range around it.
fn with_range(conflicts: f64, may_be_zero: bool) -> Estimate {
    let estimate = conflicts.round();
    let low = if may_be_zero { 0.0 } else { (estimate / SPREAD).round() };
    Estimate { estimate, low, high: (estimate * SPREAD).round() }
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
        // This is the example in the file's header. A fill comes in one cycle of 20, and 99 blocks in 100 start out of
        // step, which gives 1,000,000 / 20 × 0.85 × 0.99^1.5.
        let prediction = predict(STREAMING, true);
        assert_eq!((prediction.total.estimate, prediction.loads.estimate), (41_864.0, 0.0));
        assert_eq!(prediction.main_cause, Some(CompetingTraffic::FillsFromL2));
    }

    #[test]
    fn a_few_blocks_stay_in_step() {
        // A thousandth of 100 waves is 0.1, which is below `DRIFT_START_WAVES`.
        let prediction = predict(STREAMING.scaled(0.001), true);
        assert_eq!((prediction.total, prediction.main_cause), (Estimate::ZERO, None));
    }
}
