//! The ncu metrics that smemlens reads, with every name that ncu has given them.
//!
//! Readers look each name of an input up here and skip what they do not find. To read one more metric, add a variant
//! and its names. If it is an exact count, declare it between `Conflicts` and `InstructionsExecuted`, as
//! [`Metric::is_count`] requires. List it in [`Metric::is_scaled`] if it is a time or a size.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use strum::{EnumCount, EnumIter, IntoEnumIterator};

use super::Arch;

/// A figure for a whole launch, in base units: nanoseconds, bytes, cycles, percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount, EnumIter)]
pub enum Metric {
    /// The launch's time on the GPU.
    Duration,
    /// The hardware's count of shared-memory bank conflicts, for all kinds of access.
    Conflicts,
    /// The hardware's count of conflicts in shared loads.
    LoadConflicts,
    /// The hardware's count of conflicts in shared stores.
    StoreConflicts,
    /// The hardware's count of conflicts in shared atomics.
    AtomicConflicts,
    /// The hardware's count of conflicts in `cp.async`.
    CopyConflicts,
    /// Conflicts in `ldmatrix`.
    MatrixConflicts,
    /// Conflicts that come from competing traffic in L1, and not from addresses.
    ArbitrationConflicts,
    /// The hardware's count of shared-memory wavefronts, for all kinds of access.
    Wavefronts,
    LoadWavefronts,
    StoreWavefronts,
    AtomicWavefronts,
    /// The wavefronts of `ldmatrix`.
    MatrixWavefronts,
    /// How often a warp executed a shared load.
    LoadRequests,
    /// How often a warp executed a shared store.
    StoreRequests,
    /// How often a warp executed `ldmatrix`.
    MatrixRequests,
    /// The requests that `cp.async.cg` made to global memory.
    BypassRequests,
    /// The sectors that `cp.async.cg` requested from global memory.
    BypassSectors,
    /// The launch's total of [`SourceMetric::Wavefronts`].
    SourceWavefronts,
    /// The launch's total of [`SourceMetric::Ideal`].
    SourceIdeal,
    /// The launch's total of [`SourceMetric::Excess`].
    SourceExcess,
    /// How often a warp executed any instruction.
    InstructionsExecuted,
    /// The number of warp stall samples.
    Samples,
    /// The launch's total of [`SourceMetric::ShortScoreboard`].
    ShortScoreboardSamples,
    /// The launch's total of [`SourceMetric::MioThrottle`].
    MioThrottleSamples,
    /// Bytes that L1 read from L2.
    FillBytes,
    /// Bytes that L1 wrote to L2.
    WriteBytes,
    /// Cycles in which L1 had work, summed over the SMs.
    L1ActiveCycles,
    /// The launch's cycles, summed over the SMs.
    L1ElapsedCycles,
    /// Cycles in which an SM had work, averaged over the SMs.
    ActiveCyclesPerSm,
    /// The launch's length in cycles.
    ElapsedCycles,
    /// The wavefronts through L1's data pipe, in percent of the peak over the whole launch.
    L1Use,
    /// L1's throughput, in percent of the peak over its active cycles.
    L1Throughput,
    /// DRAM's throughput, in percent of its peak.
    DramUse,
    /// L2's throughput, in percent of its peak.
    L2Use,
    /// The SMs' throughput, in percent of their peak.
    SmUse,
    /// The percentage of issue slots that were used.
    IssueUse,
    /// The grid's blocks, as a multiple of those that the GPU holds at once.
    Waves,
    /// A block's bytes of static shared memory.
    StaticShared,
    /// A block's bytes of dynamic shared memory.
    DynamicShared,
    /// The bytes of shared memory that the driver reserves in each block.
    DriverShared,
    /// The bytes of an SM's L1 that were configured as shared memory.
    CarveOut,
    /// The registers of each thread.
    Registers,
    /// How many blocks an SM's registers can hold.
    BlocksByRegisters,
    /// How many blocks an SM's limit on warps allows.
    BlocksByWarps,
    /// The most blocks that an SM holds, however small they are.
    BlocksBySm,
    /// The number of SMs in the GPU.
    Sms,
    /// The most bytes of shared memory that an SM can have.
    SharedPerSm,
    /// The most warps that an SM can hold.
    WarpsPerSm,
    CapabilityMajor,
    CapabilityMinor,
}

impl Metric {
    /// The name of the only metric whose value is text, and which therefore has no variant.
    pub const DEVICE_NAME: &str = "device__attribute_display_name";

    /// Every name of the metric: the current one first, then older ones and the Details page's labels.
    ///
    /// A sum that starts with `smsp__` is also found under `sm__`, and the other way round. The counters with
    /// `sass_l1tex` in their names count the same events, but only around the instructions that they name.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Duration => &["gpu__time_duration.sum", "gpu__time_duration.avg", "Duration"],
            Self::Conflicts => &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"],
            Self::LoadConflicts => &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"],
            Self::StoreConflicts => &[
                "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
                "smsp__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
            ],
            Self::AtomicConflicts => &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_atom.sum"],
            Self::CopyConflicts => &[
                "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ldgsts.sum",
                "smsp__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_ldgsts_cache_access.sum",
                "smsp__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_ldgsts.sum",
            ],
            Self::MatrixConflicts => &["sm__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_ldsm.sum"],
            Self::ArbitrationConflicts => &["l1tex__data_bank_conflicts_type_arbitration.sum"],
            Self::Wavefronts => &[
                "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
                "smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared.sum",
            ],
            Self::LoadWavefronts => &["l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"],
            Self::StoreWavefronts => &[
                "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
                "smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
            ],
            Self::AtomicWavefronts => &[
                "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum",
                "smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_atom.sum",
            ],
            Self::MatrixWavefronts => &["smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_ldsm.sum"],
            Self::LoadRequests => &[
                "smsp__inst_executed_op_shared_ld.sum",
                "smsp__sass_inst_executed_op_shared_ld.sum",
                "sass__inst_executed_shared_loads",
            ],
            Self::StoreRequests => &[
                "smsp__inst_executed_op_shared_st.sum",
                "smsp__sass_inst_executed_op_shared_st.sum",
                "sass__inst_executed_shared_stores",
            ],
            Self::MatrixRequests => &["smsp__inst_executed_op_ldsm.sum", "smsp__sass_inst_executed_op_ldsm.sum"],
            Self::BypassRequests => &["sm__sass_l1tex_t_requests_pipe_lsu_mem_global_op_ldgsts_cache_bypass.sum"],
            Self::BypassSectors => &["sm__sass_l1tex_t_sectors_pipe_lsu_mem_global_op_ldgsts_cache_bypass.sum"],
            Self::SourceWavefronts => SourceMetric::Wavefronts.names(),
            Self::SourceIdeal => SourceMetric::Ideal.names(),
            Self::SourceExcess => SourceMetric::Excess.names(),
            Self::InstructionsExecuted => &["inst_executed"],
            Self::Samples => &["smsp__pcsamp_sample_count"],
            Self::ShortScoreboardSamples => SourceMetric::ShortScoreboard.names(),
            Self::MioThrottleSamples => SourceMetric::MioThrottle.names(),
            Self::FillBytes => &["l1tex__m_xbar2l1tex_read_bytes.sum"],
            Self::WriteBytes => &["l1tex__m_l1tex2xbar_write_bytes.sum"],
            Self::L1ActiveCycles => &["l1tex__cycles_active.sum"],
            Self::L1ElapsedCycles => &["l1tex__cycles_elapsed.sum", "Total L1 Elapsed Cycles"],
            Self::ActiveCyclesPerSm => &["sm__cycles_active.avg", "SM Active Cycles"],
            Self::ElapsedCycles => &["gpc__cycles_elapsed.max", "Elapsed Cycles"],
            Self::L1Use => {
                &["l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed", "L1: Data Pipe Lsu Wavefronts"]
            }
            Self::L1Throughput => {
                &["l1tex__throughput.avg.pct_of_peak_sustained_active", "L1/TEX Cache Throughput", "SOL L1/TEX Cache"]
            }
            Self::DramUse => &[
                "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
                "dram__throughput.avg.pct_of_peak_sustained_elapsed",
                "DRAM Throughput",
                "SOL DRAM",
            ],
            Self::L2Use => {
                &["lts__throughput.avg.pct_of_peak_sustained_elapsed", "L2 Cache Throughput", "SOL L2 Cache"]
            }
            Self::SmUse => &[
                "sm__throughput.avg.pct_of_peak_sustained_elapsed",
                "Compute (SM) Throughput",
                "Compute (SM) [%]",
                "SM [%]",
            ],
            Self::IssueUse => &["sm__issue_active.avg.pct_of_peak_sustained_elapsed", "SM: Issue Active"],
            Self::Waves => &["launch__waves_per_multiprocessor", "Waves Per SM"],
            Self::StaticShared => &["launch__shared_mem_per_block_static", "Static Shared Memory Per Block"],
            Self::DynamicShared => &["launch__shared_mem_per_block_dynamic", "Dynamic Shared Memory Per Block"],
            Self::DriverShared => &["launch__shared_mem_per_block_driver", "Driver Shared Memory Per Block"],
            Self::CarveOut => &["launch__shared_mem_config_size", "Shared Memory Configuration Size"],
            Self::Registers => &["launch__registers_per_thread", "Registers Per Thread"],
            Self::BlocksByRegisters => &["launch__occupancy_limit_registers", "Block Limit Registers"],
            Self::BlocksByWarps => &["launch__occupancy_limit_warps", "Block Limit Warps"],
            Self::BlocksBySm => &["launch__occupancy_limit_blocks", "Block Limit SM"],
            Self::Sms => &["device__attribute_multiprocessor_count", "launch__sm_count", "# SMs"],
            Self::SharedPerSm => &["device__attribute_max_shared_memory_per_multiprocessor"],
            Self::WarpsPerSm => &["device__attribute_max_warps_per_multiprocessor"],
            Self::CapabilityMajor => &["device__attribute_compute_capability_major"],
            Self::CapabilityMinor => &["device__attribute_compute_capability_minor"],
        }
    }

    /// The name that `ncu --metrics` takes.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// Finds the metric with this name or label, ignoring case.
    pub fn named(name: &str) -> Option<Self> {
        Some(Self::with_rank(name)?.0)
    }

    /// Finds a metric as [`Self::named`] does, and gives the name's rank among the metric's names, where 0 is best. Of
    /// several names in one input the best one counts, whatever their order.
    pub fn with_rank(name: &str) -> Option<(Self, usize)> {
        static BY_NAME: LazyLock<FxHashMap<String, (Metric, usize)>> = LazyLock::new(|| {
            let mut by_name = FxHashMap::default();
            for metric in Metric::iter() {
                let all = metric.names().iter().flat_map(|name| spellings(&name.to_ascii_lowercase()));
                by_name.extend(all.enumerate().map(|(rank, name)| (name, (metric, rank))));
            }
            by_name
        });
        BY_NAME.get(&name.to_ascii_lowercase()).copied()
    }

    /// Whether answers print this metric as an exact count of events. Such variants are declared in one run, from
    /// `Conflicts` to `InstructionsExecuted`.
    pub fn is_count(self) -> bool {
        (Self::Conflicts as usize..=Self::InstructionsExecuted as usize).contains(&(self as usize))
    }

    /// Whether this is one of the hardware's counters of shared-memory bank conflicts.
    pub fn counts_conflicts(self) -> bool {
        (Self::Conflicts as usize..=Self::MatrixConflicts as usize).contains(&(self as usize))
    }

    /// Whether ncu prints the metric in a unit that it chooses to suit the value, such as `us` or `Kbyte`.
    pub fn is_scaled(self) -> bool {
        matches!(
            self,
            Self::Duration
                | Self::FillBytes
                | Self::WriteBytes
                | Self::StaticShared
                | Self::DynamicShared
                | Self::DriverShared
                | Self::CarveOut
        )
    }

    /// The names of the fewest metrics that ncu must collect for a full answer, on any GPU.
    pub fn needed() -> impl Iterator<Item = &'static str> {
        use Metric::*;
        let per_instruction =
            [SourceMetric::Executed, SourceMetric::Threads, SourceMetric::Wavefronts, SourceMetric::Ideal];
        let whole_launch = [
            Duration,
            Conflicts,
            LoadConflicts,
            StoreConflicts,
            LoadWavefronts,
            StoreWavefronts,
            FillBytes,
            WriteBytes,
            L1ActiveCycles,
            L1ElapsedCycles,
            L1Use,
            DramUse,
            L2Use,
            SmUse,
            IssueUse,
            Waves,
            Samples,
            ShortScoreboardSamples,
            MioThrottleSamples,
        ];
        per_instruction.map(SourceMetric::name).into_iter().chain(whole_launch.map(Self::name))
    }
}

/// A name, and the others that give the same number. A sum over the SMs is also one over their four partitions
/// (`smsp`). People who quote a count often leave its `.sum` out.
fn spellings(name: &str) -> Vec<String> {
    let Some(counter) = name.strip_suffix(".sum") else { return vec![name.to_owned()] };
    let mut counters = vec![counter.to_owned()];
    match counter.split_once("__") {
        Some(("sm", event)) => counters.push(format!("smsp__{event}")),
        Some(("smsp", event)) => counters.push(format!("sm__{event}")),
        _ => {}
    }
    counters.into_iter().flat_map(|counter| [format!("{counter}.sum"), counter]).collect()
}

/// A figure that ncu records for each instruction, and shows on its Source page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumIter)]
pub enum SourceMetric {
    /// How often a warp executed the instruction.
    Executed,
    /// How often a thread executed the instruction with a true guard.
    Threads,
    /// The shared-memory wavefronts that the instruction took.
    Wavefronts,
    /// The wavefronts that the instruction would take without bank conflicts.
    Ideal,
    /// The wavefronts beyond the ideal.
    Excess,
    /// The warp stall samples at the instruction.
    Samples,
    /// The samples in which a warp waited for a short-latency result, such as that of a shared load.
    ShortScoreboard,
    /// The samples in which a warp waited for room in the queue that shared accesses pass through.
    MioThrottle,
}

impl SourceMetric {
    /// Every name of the metric: the current one first, then older ones and the Source page's column titles.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Executed => &["inst_executed", "Instructions Executed"],
            Self::Threads => &["thread_inst_executed_true", "Predicated-On Thread Instructions Executed"],
            Self::Wavefronts => &[
                "memory_l1_wavefronts_shared",
                "memory_l1_sectors_shared",
                "memory_shared_transactions",
                "L1 Wavefronts Shared",
                "L1 Sectors Shared",
                "Memory L1 Transactions Shared",
            ],
            Self::Ideal => &[
                "memory_l1_wavefronts_shared_ideal",
                "memory_l1_sectors_shared_ideal",
                "memory_ideal_shared_transactions",
                "L1 Wavefronts Shared Ideal",
                "L1 Sectors Shared Ideal",
                "Memory Ideal L1 Transactions Shared",
            ],
            Self::Excess => &[
                "derived__memory_l1_wavefronts_shared_excessive",
                "derived__memory_l1_sectors_shared_excessive",
                "L1 Wavefronts Shared Excessive",
                "L1 Sectors Shared Excessive",
            ],
            Self::Samples => &[
                "smsp__pcsamp_sample_count",
                "smsp__pcsamp_sample_buffer",
                "# Samples",
                "Warp Stall Sampling (All Samples)",
                "Warp Stall Sampling (All Cycles)",
                "Sampling Data (All)",
            ],
            Self::ShortScoreboard => &["smsp__pcsamp_warps_issue_stalled_short_scoreboard", "stall_short_sb"],
            Self::MioThrottle => &["smsp__pcsamp_warps_issue_stalled_mio_throttle", "stall_mio"],
        }
    }

    /// The name that `ncu --metrics` takes.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// Finds the metric with this name or column title, ignoring case.
    pub fn named(name: &str) -> Option<Self> {
        Self::iter().find(|metric| metric.names().iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    /// Whether this is one of the three figures of a `Cost`.
    pub fn is_cost(self) -> bool {
        matches!(self, Self::Wavefronts | Self::Ideal | Self::Excess)
    }

    /// Whether the metric comes from stall sampling, of which only the launch's totals are kept.
    pub fn is_sampled(self) -> bool {
        matches!(self, Self::Samples | Self::ShortScoreboard | Self::MioThrottle)
    }
}

/// The launch-wide figures that an input held.
#[derive(Clone, Debug, PartialEq)]
pub struct Metrics([Option<f64>; Metric::COUNT]);

impl Default for Metrics {
    fn default() -> Self {
        Self([None; Metric::COUNT])
    }
}

impl Metrics {
    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0[metric as usize]
    }

    /// The metric's value, rounded to a whole number.
    pub fn count(&self, metric: Metric) -> Option<u64> {
        self.get(metric).map(|value| value.round() as u64)
    }

    /// The value of a metric that is a percentage, divided by 100.
    pub fn fraction(&self, metric: Metric) -> Option<f64> {
        self.get(metric).map(|percent| percent / 100.0)
    }

    /// Records a value unless the metric already has one. A negative or non-finite value is a failed measurement, and
    /// is ignored.
    pub fn offer(&mut self, metric: Metric, value: f64) {
        if value.is_finite() && value >= 0.0 {
            self.0[metric as usize].get_or_insert(value);
        }
    }

    /// Records a value, replacing any earlier one.
    pub fn set(&mut self, metric: Metric, value: f64) {
        self.0[metric as usize] = Some(value);
    }

    /// The metrics that have a value.
    pub fn iter(&self) -> impl Iterator<Item = (Metric, f64)> {
        Metric::iter().filter_map(|metric| Some((metric, self.get(metric)?)))
    }

    /// Takes from `other` the metrics that have no value here.
    pub fn fill_from(&mut self, other: &Self) {
        for (metric, value) in other.iter() {
            self.offer(metric, value);
        }
    }

    /// The architecture that the compute capability's two metrics give.
    pub fn arch(&self) -> Option<Arch> {
        Arch::new(self.get(Metric::CapabilityMajor)? as u32, self.get(Metric::CapabilityMinor)? as u32)
    }

    /// The fraction of stall samples in short scoreboard and MIO throttle, the two stalls that shared memory causes.
    pub fn shared_stalls(&self) -> Option<f64> {
        /// With fewer samples, a fraction of them is noise.
        const MIN_SAMPLES: f64 = 100.0;
        let samples = self.get(Metric::Samples).filter(|&samples| samples >= MIN_SAMPLES)?;
        let stalled = self.get(Metric::ShortScoreboardSamples)? + self.get(Metric::MioThrottleSamples)?;
        Some((stalled / samples).min(1.0))
    }

    /// Cycles in which L1 had work, summed over the SMs.
    pub fn active_cycles(&self) -> Option<f64> {
        self.summed_over_sms(Metric::L1ActiveCycles, Metric::ActiveCyclesPerSm)
    }

    /// Cycles of the launch, summed over the SMs.
    pub fn elapsed_cycles(&self) -> Option<f64> {
        self.summed_over_sms(Metric::L1ElapsedCycles, Metric::ElapsedCycles)
    }

    /// A positive number of cycles: `sum`, or else `per_sm` times the number of SMs. Reports from before 2023 and the
    /// Details page hold only the figure for one SM.
    fn summed_over_sms(&self, sum: Metric, per_sm: Metric) -> Option<f64> {
        let cycles = match self.get(sum) {
            Some(cycles) => cycles,
            None => self.get(per_sm)? * self.get(Metric::Sms)?,
        };
        (cycles > 0.0).then_some(cycles)
    }
}
