//! How many blocks fit on an SM.

use crate::profile::{Arch, Dim3, Launch, MAX_BLOCK_THREADS, Metric, Metrics};

/// Shared memory is handed out in units of this size from sm_80 on, and of twice this before.
const UNIT_BYTES: u64 = 128;
/// A block gets more shared memory only by opting in, or as static memory on a target such as sm_90a.
pub const DEFAULT_LIMIT_BYTES: u64 = 48 << 10;
/// Each quarter of an SM has this many registers, and gives them to whole warps in units.
const QUARTER_REGISTERS: u64 = 16_384;
const REGISTER_UNIT: u64 = 256;

/// What one SM holds, by the CUDA Programming Guide and the device attributes in reports.
#[derive(Clone, Copy)]
pub struct SmLimits {
    warps: u64,
    blocks: u64,
    shared_bytes: u64,
    /// What the driver keeps for each block.
    driver_bytes: u64,
}

impl SmLimits {
    pub fn of(arch: Arch) -> Option<Self> {
        let (warps, blocks, kilobytes) = match arch.0 {
            70 | 72 => (64, 32, 96),
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            86 => (48, 16, 100),
            87 => (48, 16, 164),
            89 | 120 | 121 => (48, 24, 100),
            90 | 100 | 103 => (64, 32, 228),
            101 | 110 => (48, 24, 228),
            _ => return None,
        };
        Some(Self { warps, blocks, shared_bytes: kilobytes << 10, driver_bytes: if arch.0 >= 80 { 1024 } else { 0 } })
    }

    /// The most shared memory that a block can have.
    pub fn block_limit(self) -> u64 {
        self.shared_bytes - self.driver_bytes
    }

    /// Adds the limits that ncu would record for a launch of such blocks.
    pub fn describe(self, block: Dim3, metrics: &mut Metrics) {
        let by_registers = metrics.count(Metric::Registers).map(|registers| {
            let of_warp = (registers.clamp(1, QUARTER_REGISTERS) * 32).next_multiple_of(REGISTER_UNIT);
            (Metric::BlocksByRegisters, QUARTER_REGISTERS / of_warp * 4 / block.warps())
        });
        let limits = [
            (Metric::WarpsPerSm, self.warps),
            (Metric::SharedPerSm, self.shared_bytes),
            (Metric::DriverShared, self.driver_bytes),
            (Metric::BlocksBySm, self.blocks),
            (Metric::BlocksByWarps, self.warps / block.warps()),
        ];
        for (metric, value) in limits.into_iter().chain(by_registers) {
            metrics.offer(metric, value as f64);
        }
    }
}

/// None for a number that no GPU has.
pub fn shared_bytes_of_sm(arch: Arch) -> Option<u32> {
    let kilobytes = match arch.0 {
        10..=13 => 16,
        20 | 21 | 30 | 32 | 35 => 48,
        37 => 112,
        50 | 53 | 60 | 62 => 64,
        52 | 61 => 96,
        _ => return SmLimits::of(arch).map(|sm| sm.shared_bytes as u32),
    };
    Some(kilobytes << 10)
}

/// How much a block's shared memory can grow and still fit every GPU that it fits now, with or without the opt-in.
pub fn room_below_next_limit(bytes: u64) -> u64 {
    let limits = (70..=121)
        .filter_map(|number| SmLimits::of(Arch(number)))
        .map(SmLimits::block_limit)
        .chain([DEFAULT_LIMIT_BYTES]);
    limits.filter_map(|limit| limit.checked_sub(bytes)).min().unwrap_or(0)
}

/// The most threads that a block can have if each takes so many registers.
pub fn most_threads_with(registers: u64) -> u64 {
    let of_warp = (registers.clamp(1, QUARTER_REGISTERS) * 32).next_multiple_of(REGISTER_UNIT);
    (QUARTER_REGISTERS / of_warp * 4 * 32).min(MAX_BLOCK_THREADS)
}

/// The most static shared memory that the launch's code may declare.
pub fn static_limit(launch: &Launch) -> u64 {
    let is_specific = launch.executions.first().is_some_and(|kernel| kernel.function.is_arch_specific);
    match launch.arch.and_then(SmLimits::of) {
        Some(sm) if is_specific => sm.block_limit(),
        _ => DEFAULT_LIMIT_BYTES,
    }
}

/// Blocks that an SM holds at once, if each of this launch's took `extra_bytes` more.
pub fn blocks_per_sm(launch: &Launch, extra_bytes: u64) -> Option<u64> {
    let (bytes, all) = (block_bytes(launch, extra_bytes)?, launch.metrics.count(Metric::SharedPerSm)?);
    // The driver overrules a carve-out that would not hold one block.
    let room = chosen_carve_out(launch).map_or(all, |carve_out| carve_out.max(bytes).min(all));
    Some(blocks_by_other_limits(launch)?.min(room / bytes))
}

/// The share of L1 that is shared memory, if the user set it. Left alone, the driver takes one that costs no blocks.
pub fn chosen_carve_out(launch: &Launch) -> Option<u64> {
    let (bytes, carve_out) = (block_bytes(launch, 0)?, launch.metrics.count(Metric::CarveOut)?);
    let unhindered = blocks_by_other_limits(launch)?.min(launch.metrics.count(Metric::SharedPerSm)? / bytes);
    (launch.shared_bytes()? > 0 && carve_out / bytes < unhindered).then_some(carve_out)
}

fn block_bytes(launch: &Launch, extra_bytes: u64) -> Option<u64> {
    let unit = if launch.arch?.0 >= 80 { UNIT_BYTES } else { 2 * UNIT_BYTES };
    let driver_bytes = launch.metrics.count(Metric::DriverShared).unwrap_or(0);
    launch
        .shared_bytes()?
        .saturating_add(driver_bytes)
        .saturating_add(extra_bytes)
        .max(1)
        .checked_next_multiple_of(unit)
}

fn blocks_by_other_limits(launch: &Launch) -> Option<u64> {
    let count = |metric| launch.metrics.count(metric);
    Some(count(Metric::BlocksByRegisters)?.min(count(Metric::BlocksByWarps)?).min(count(Metric::BlocksBySm)?))
}
