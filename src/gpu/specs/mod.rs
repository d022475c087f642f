//! The table of GPUs: one row for each architecture, with everything that the models know of it.
//!
//! To add a GPU, add a row to [`GPUS`]. Occupancy reads the row's SM limits, the timing model its pipe cycles and
//! fitted constants, and the model of other traffic whether it was fitted there. Decoding the GPU's instructions is a
//! separate matter, which belongs to `sass`.
//!
//! To give a GPU timing constants of its own, list reports from it in `validation/timing/fitted/pairs.tsv` and run
//! `scripts/fit-timing sm_NN`. That writes `timing_sm_NN.rs` in this folder. Declare the module below, and name its
//! `CONSTANTS` in the GPU's row.

mod timing_constants;
mod timing_sm_90;

use strum::EnumCount;

pub use self::timing_constants::FittedConstants;
use crate::profile::Arch;
use crate::sass::Pipe;

/// The GPU that the timing model falls back on. Its constants serve every GPU that has none of its own, and its pipe
/// cycles serve a launch whose architecture is unknown. Its row must have timing constants.
pub const TIMING_FALLBACK: Arch = Arch(90);

/// What the models know of one architecture.
#[derive(Clone, Copy, Debug)]
pub struct GpuSpec {
    pub arch: Arch,
    pub sm: SmLimits,
    /// The cycles for which one warp's instruction holds each arithmetic pipe, indexed by [`Pipe`].
    pub pipe_cycles: [f64; Pipe::COUNT],
    pub models: MeasuredModels,
}

/// What one SM can hold, according to the CUDA Programming Guide and the device attributes in reports.
#[derive(Clone, Copy, Debug)]
pub struct SmLimits {
    /// The most warps that can be resident at once.
    pub warps: u64,
    /// The most blocks that can be resident at once.
    pub blocks: u64,
    /// The shared memory of the SM at its largest carve-out.
    pub shared_bytes: u64,
    /// The shared memory that the driver reserves for each block.
    pub driver_bytes: u64,
}

/// Which of the fitted models were measured on a GPU. A model that was not still gives estimates for that GPU, with
/// wider ranges.
#[derive(Clone, Copy, Debug)]
pub struct MeasuredModels {
    /// The timing constants that were fitted on this GPU, if any were.
    pub timing: Option<&'static FittedConstants>,
    /// Whether the constants in [`arbitration`](super::arbitration) were fitted on this GPU.
    pub other_traffic: bool,
}

/// The entry of a GPU on which no model was fitted.
const UNMEASURED: MeasuredModels = MeasuredModels { timing: None, other_traffic: false };
/// The entry of the H100, on which both models were fitted.
const ON_H100: MeasuredModels = MeasuredModels { timing: Some(&timing_sm_90::CONSTANTS), other_traffic: true };

/// Every GPU from Volta on, sorted by architecture.
#[rustfmt::skip]
pub const GPUS: &[GpuSpec] = &[
    //                  shared driver  pipe cycles
    //  sm  warps blocks  KiB  bytes   float mul  int  double transc. tensor
    row( 70,  64,   32,    96,     0,  [2.0, 2.0, 2.0,   4.0,   8.0,   2.0], UNMEASURED),
    row( 72,  64,   32,    96,     0,  [2.0, 2.0, 2.0,  64.0,   8.0,   2.0], UNMEASURED),
    row( 75,  32,   16,    64,     0,  [2.0, 2.0, 2.0,  64.0,   8.0,   8.0], UNMEASURED),
    row( 80,  64,   32,   164,  1024,  [2.0, 2.0, 2.0,   4.0,   8.0,   8.0], UNMEASURED),
    row( 86,  48,   16,   100,  1024,  [1.0, 2.0, 2.0,  64.0,   8.0,  16.0], UNMEASURED),
    row( 87,  48,   16,   164,  1024,  [1.0, 2.0, 2.0,  64.0,   8.0,   8.0], UNMEASURED),
    row( 89,  48,   24,   100,  1024,  [1.0, 2.0, 2.0,  64.0,   8.0,  16.0], UNMEASURED),
    row( 90,  64,   32,   228,  1024,  [1.0, 2.0, 2.0,   2.0,   8.0,   4.0], ON_H100),
    row(100,  64,   32,   228,  1024,  [1.0, 2.0, 2.0,   2.0,   8.0,   4.0], UNMEASURED),
    row(101,  48,   24,   228,  1024,  [1.0, 2.0, 2.0,   2.0,   8.0,   4.0], UNMEASURED),
    row(103,  64,   32,   228,  1024,  [1.0, 2.0, 2.0,  64.0,   4.0,   4.0], UNMEASURED),
    row(110,  48,   24,   228,  1024,  [1.0, 2.0, 2.0,  64.0,   8.0,   8.0], UNMEASURED),
    row(120,  48,   24,   100,  1024,  [1.0, 2.0, 2.0,  64.0,   8.0,  16.0], UNMEASURED),
    row(121,  48,   24,   100,  1024,  [1.0, 2.0, 2.0,  64.0,   8.0,  16.0], UNMEASURED),
];

/// Builds a row of [`GPUS`] from its columns.
const fn row(
    arch: u16,
    warps: u64,
    blocks: u64,
    shared_kib: u64,
    driver_bytes: u64,
    pipe_cycles: [f64; Pipe::COUNT],
    models: MeasuredModels,
) -> GpuSpec {
    let sm = SmLimits { warps, blocks, shared_bytes: shared_kib << 10, driver_bytes };
    GpuSpec { arch: Arch(arch), sm, pipe_cycles, models }
}

impl GpuSpec {
    /// Returns the row of exactly this architecture, if the table has one.
    pub fn of(arch: Arch) -> Option<&'static Self> {
        GPUS.iter().find(|gpu| gpu.arch == arch)
    }

    /// Returns the newest row that is not newer than `arch`, or the first row if all of them are.
    pub fn nearest(arch: Arch) -> &'static Self {
        GPUS.iter().rfind(|gpu| gpu.arch <= arch).unwrap_or(&GPUS[0])
    }
}

impl SmLimits {
    /// Returns an architecture's limits, or None if the table lacks it, since limits are never guessed.
    pub fn of(arch: Arch) -> Option<Self> {
        Some(GpuSpec::of(arch)?.sm)
    }

    /// Returns the most bytes of shared memory that one block can have.
    pub fn block_limit(self) -> u64 {
        self.shared_bytes - self.driver_bytes
    }
}

impl MeasuredModels {
    /// Returns what was measured on a launch's architecture: nothing, if that is unknown or not in the table.
    pub fn on(arch: Option<Arch>) -> Self {
        arch.and_then(GpuSpec::of).map_or(UNMEASURED, |gpu| gpu.models)
    }
}

/// Returns the timing constants for GPUs that have none of their own.
pub fn fallback_timing() -> &'static FittedConstants {
    MeasuredModels::on(Some(TIMING_FALLBACK)).timing.expect("the fallback GPU has timing constants")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_sorted_and_names_each_architecture_once() {
        assert!(GPUS.is_sorted_by(|a, b| a.arch < b.arch));
    }

    #[test]
    fn the_fallback_gpu_has_timing_constants() {
        assert!(MeasuredModels::on(Some(TIMING_FALLBACK)).timing.is_some());
    }

    #[test]
    fn an_unlisted_gpu_has_a_nearest_row_but_no_limits_and_no_measurements() {
        for (unlisted, nearest) in [(Arch(61), Arch(70)), (Arch(91), Arch(90))] {
            assert_eq!(GpuSpec::nearest(unlisted).arch, nearest);
            assert!(SmLimits::of(unlisted).is_none());
            assert!(MeasuredModels::on(Some(unlisted)).timing.is_none());
            assert!(!MeasuredModels::on(Some(unlisted)).other_traffic);
        }
    }
}
