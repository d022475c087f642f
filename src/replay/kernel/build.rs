//! Who built a kernel and how, as far as its name and its code tell.

use crate::profile::{Launch, Offset};
use crate::sass::{Action, Listing, Operand};

/// So many of a kernel's first instructions are looked at.
const OPENING: usize = 64;
const LEAST_SELF_MOVES: usize = 3;

/// NVIDIA's libraries that ship without source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// They share their matrix products.
    CublasOrCudnn,
    Cudnn,
    Cufft,
    Cusparse,
    Nccl,
}

impl Library {
    /// A kernel with line information was compiled by the user, whatever its name.
    pub fn of(launch: &Launch) -> Option<Self> {
        const GENERATIONS: [&str; 5] = ["maxwell_", "volta_", "turing_", "ampere_", "hopper_"];
        const PRODUCTS: [&str; 7] = ["sgemm_", "dgemm_", "hgemm_", "cgemm_", "zgemm_", "gemm_", "cudnn_"];
        let has_lines = launch.executions.iter().any(|execution| !execution.function.lines.rows.is_empty());
        if has_lines || !launch.line_costs.is_empty() {
            return None;
        }
        let name = &*launch.name.plain;
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        // These names end in a tile's size and a layout, as in `ampere_sgemm_128x64_nn`.
        let is_tiled_product = starts(&GENERATIONS)
            && PRODUCTS.iter().any(|product| name.contains(product))
            && name.split('_').any(|part| part.split_once('x').is_some_and(|(rows, _)| rows.parse::<u32>().is_ok()));
        let is_generated = name.starts_with("sm") && name.contains("_xmma_")
            || name.starts_with("cutlass") && name.contains("Kernel") && name.contains("<cutlass_");
        if starts(&["cudnn::"]) {
            Some(Self::Cudnn)
        } else if is_tiled_product
            || is_generated
            || starts(&["nvjet_", "cublas", "gemv2T_kernel", "gemv2N_kernel", "gemmSN_"])
        {
            Some(Self::CublasOrCudnn)
        } else if starts(&["regular_fft", "vector_fft", "prime_fft", "composite_2way_fft"]) {
            Some(Self::Cufft)
        } else if starts(&["cusparse::"]) {
            Some(Self::Cusparse)
        } else {
            starts(&["ncclDevKernel", "ncclKernel"]).then_some(Self::Nccl)
        }
    }
}

/// Whether it was compiled with `-G`, which leaves moves of a register to itself all over the code.
pub fn is_debug_build(launch: &Launch) -> bool {
    let Some(kernel) = launch.executions.first() else { return false };
    let listing = Listing::new(&kernel.function.code, launch.arch);
    let opening = (0..OPENING).filter_map(|index| listing.at(Offset::of_index(index)));
    let self_moves = opening.filter(|instruction| {
        let Some(&register) = instruction.destinations.first() else { return false };
        instruction.action() == Action::Move && instruction.source(0) == Operand::Register { register, negated: false }
    });
    self_moves.count() >= LEAST_SELF_MOVES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::KernelName;

    #[test]
    fn closed_libraries_are_told_from_kernels_that_are_named_after_them() {
        let library = |name| Library::of(&Launch { name: KernelName::new(name, None), ..Launch::default() });
        for name in [
            "ampere_sgemm_128x64_nn",
            "sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize128x128x8_stage3",
            "nvjet_sm90_hsh_128x256_64x4_2x1_v_bz_coopA_TNN",
            "void cutlass::Kernel2<cutlass_80_tensorop_s16816gemm_f16_128x256_32x3_tn_align8>(T1::Params)",
        ] {
            assert_eq!(library(name), Some(Library::CublasOrCudnn), "{name}");
        }
        for name in ["hopper_gemm", "ampere_sgemm_naive", "cutlass::Kernel<cutlass::gemm::kernel::Gemm<int>>", "my_fft"]
        {
            assert_eq!(library(name), None, "{name}");
        }
    }
}
