//! The metrics that we read, with every name that ncu has given them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use strum::{EnumCount, EnumIter, IntoEnumIterator};

use super::Arch;

/// A figure for a whole launch, in base units: nanoseconds, bytes, cycles, percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount, EnumIter)]
pub enum Metric {
    Duration,
    Conflicts,
    LoadConflicts,
    StoreConflicts,
    AtomicConflicts,
    CopyConflicts,
    MatrixConflicts,
    ArbitrationConflicts,
    Wavefronts,
    LoadWavefronts,
    StoreWavefronts,
    AtomicWavefronts,
    LoadRequests,
    StoreRequests,
    MatrixRequests,
    BypassRequests,
    BypassSectors,
    SourceWavefronts,
    SourceIdeal,
    SourceExcess,
    InstructionsExecuted,
    Samples,
    ShortScoreboardSamples,
    MioThrottleSamples,
    FillBytes,
    WriteBytes,
    L1ActiveCycles,
    L1ElapsedCycles,
    ActiveCyclesPerSm,
    ElapsedCycles,
    L1Use,
    L1Throughput,
    DramUse,
    L2Use,
    SmUse,
    IssueUse,
    Waves,
    StaticShared,
    DynamicShared,
    DriverShared,
    CarveOut,
    Registers,
    BlocksByRegisters,
    BlocksByWarps,
    BlocksBySm,
    Sms,
    SharedPerSm,
    WarpsPerSm,
    CapabilityMajor,
    CapabilityMinor,
}

impl Metric {
    /// The one metric that we read as text.
    pub const DEVICE_NAME: &str = "device__attribute_display_name";

    /// Today's name first, then older names and the Details page's labels.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Duration => &["gpu__time_duration.sum", "gpu__time_duration.avg", "Duration"],
            Self::Conflicts => &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"],
            Self::LoadConflicts => &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"],
            Self::StoreConflicts => &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum"],
            Self::AtomicConflicts => &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_atom.sum"],
            Self::CopyConflicts => &["l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ldgsts.sum"],
            Self::MatrixConflicts => &[
                "sm__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_ldsm.sum",
                "smsp__sass_l1tex_data_bank_conflicts_pipe_lsu_mem_shared_op_ldsm.sum",
            ],
            Self::ArbitrationConflicts => &["l1tex__data_bank_conflicts_type_arbitration.sum"],
            Self::Wavefronts => &["l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"],
            Self::LoadWavefronts => &["l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum"],
            Self::StoreWavefronts => &["l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum"],
            Self::AtomicWavefronts => &["l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum"],
            Self::LoadRequests => &[
                "smsp__inst_executed_op_shared_ld.sum",
                "smsp__sass_inst_executed_op_shared_ld.sum",
                "sm__sass_inst_executed_op_shared_ld.sum",
                "sass__inst_executed_shared_loads",
            ],
            Self::StoreRequests => &[
                "smsp__inst_executed_op_shared_st.sum",
                "smsp__sass_inst_executed_op_shared_st.sum",
                "sm__sass_inst_executed_op_shared_st.sum",
                "sass__inst_executed_shared_stores",
            ],
            Self::MatrixRequests => &["smsp__inst_executed_op_ldsm.sum", "sm__inst_executed_op_ldsm.sum"],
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
            Self::Sms => &["device__attribute_multiprocessor_count", "# SMs"],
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

    /// In any case.
    pub fn named(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<FxHashMap<String, Metric>> = LazyLock::new(|| {
            let names = |metric: Metric| metric.names().iter().map(move |name| (name.to_ascii_lowercase(), metric));
            Metric::iter().flat_map(names).collect()
        });
        BY_NAME.get(&name.to_ascii_lowercase()).copied()
    }

    /// Whether answers print this metric as an exact count of events.
    pub fn is_count(self) -> bool {
        (Self::Conflicts as usize..=Self::InstructionsExecuted as usize).contains(&(self as usize))
    }

    /// Whether ncu prints it in a unit that depends on its size.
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

    /// The least that ncu must collect for a full answer, on any GPU.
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

/// A figure for each instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumIter)]
pub enum SourceMetric {
    Executed,
    Threads,
    Wavefronts,
    Ideal,
    Excess,
    Samples,
    ShortScoreboard,
    MioThrottle,
}

impl SourceMetric {
    /// Today's name first, then older names and the Source page's column titles.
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

    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::iter().find(|metric| metric.names().iter().any(|known| known.eq_ignore_ascii_case(name)))
    }

    /// Whether it is one of the three figures of a cost.
    pub fn is_cost(self) -> bool {
        matches!(self, Self::Wavefronts | Self::Ideal | Self::Excess)
    }

    /// Whether it comes from stall sampling, of which only the launch's totals are kept.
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

    pub fn count(&self, metric: Metric) -> Option<u64> {
        self.get(metric).map(|value| value.round() as u64)
    }

    /// A percentage as a fraction.
    pub fn fraction(&self, metric: Metric) -> Option<f64> {
        self.get(metric).map(|percent| percent / 100.0)
    }

    /// Keeps the first value of a metric. A negative or infinite one is a failed measurement.
    pub fn offer(&mut self, metric: Metric, value: f64) {
        if value.is_finite() && value >= 0.0 {
            self.0[metric as usize].get_or_insert(value);
        }
    }

    pub fn set(&mut self, metric: Metric, value: f64) {
        self.0[metric as usize] = Some(value);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Metric, f64)> {
        Metric::iter().filter_map(|metric| Some((metric, self.get(metric)?)))
    }

    /// Takes from `other` what is missing here.
    pub fn fill_from(&mut self, other: &Self) {
        other.iter().for_each(|(metric, value)| self.offer(metric, value));
    }

    pub fn arch(&self) -> Option<Arch> {
        Arch::new(self.get(Metric::CapabilityMajor)? as u32, self.get(Metric::CapabilityMinor)? as u32)
    }

    /// The share of stall samples in short scoreboard and MIO throttle.
    pub fn shared_stalls(&self) -> Option<f64> {
        /// With fewer samples, a share of them is noise.
        const ENOUGH: f64 = 100.0;
        let samples = self.get(Metric::Samples).filter(|&samples| samples >= ENOUGH)?;
        Some(((self.get(Metric::ShortScoreboardSamples)? + self.get(Metric::MioThrottleSamples)?) / samples).min(1.0))
    }

    /// Cycles in which L1 had work, summed over the SMs.
    pub fn active_cycles(&self) -> Option<f64> {
        self.summed_over_sms(Metric::L1ActiveCycles, Metric::ActiveCyclesPerSm)
    }

    /// Cycles of the launch, summed over the SMs.
    pub fn elapsed_cycles(&self) -> Option<f64> {
        self.summed_over_sms(Metric::L1ElapsedCycles, Metric::ElapsedCycles)
    }

    /// Reports from before 2023 and the Details page hold the figure for one SM alone.
    fn summed_over_sms(&self, sum: Metric, each: Metric) -> Option<f64> {
        self.get(sum).or_else(|| Some(self.get(each)? * self.get(Metric::Sms)?)).filter(|&cycles| cycles > 0.0)
    }
}
