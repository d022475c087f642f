//! Tells from a kernel's name whether it belongs to one of NVIDIA's closed libraries, which the user cannot edit.

use crate::profile::Launch;

/// One of NVIDIA's libraries that ship without source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// These two share their matrix products, so a kernel's name does not tell which one launched it.
    CublasOrCudnn,
    Cudnn,
    Cufft,
    Cusparse,
    Nccl,
}

impl Library {
    /// Recognises a library's kernel by its name. One with line information is the user's, whatever it is called.
    pub fn of(launch: &Launch) -> Option<Self> {
        let has_lines = launch.executions.iter().any(|execution| !execution.function.lines.rows.is_empty());
        if has_lines || !launch.line_costs.is_empty() {
            return None;
        }
        let name = &*launch.name.plain;
        if name.starts_with("cudnn::") {
            Some(Self::Cudnn)
        } else if is_matrix_product(name) {
            Some(Self::CublasOrCudnn)
        } else if starts_with_any(name, &["regular_fft", "vector_fft", "prime_fft", "composite_2way_fft"]) {
            Some(Self::Cufft)
        } else if name.starts_with("cusparse::") {
            Some(Self::Cusparse)
        } else if starts_with_any(name, &["ncclDevKernel", "ncclKernel"]) {
            Some(Self::Nccl)
        } else {
            None
        }
    }
}

/// Tells whether a name follows one of the schemes that cuBLAS and cuDNN use for their matrix products.
fn is_matrix_product(name: &str) -> bool {
    const GENERATIONS: [&str; 5] = ["maxwell_", "volta_", "turing_", "ampere_", "hopper_"];
    const PRODUCTS: [&str; 7] = ["sgemm_", "dgemm_", "hgemm_", "cgemm_", "zgemm_", "gemm_", "cudnn_"];
    const OTHER_PREFIXES: [&str; 5] = ["nvjet_", "cublas", "gemv2T_kernel", "gemv2N_kernel", "gemmSN_"];
    // Users name their kernels after these too, but seldom with a tile size, as in `ampere_sgemm_128x64_nn`.
    let is_tiled_product = starts_with_any(name, &GENERATIONS)
        && PRODUCTS.iter().any(|product| name.contains(product))
        && name.split('_').any(|part| part.split_once('x').is_some_and(|(rows, _)| rows.parse::<u32>().is_ok()));
    let is_xmma = name.starts_with("sm") && name.contains("_xmma_");
    let is_from_cutlass = name.starts_with("cutlass") && name.contains("Kernel") && name.contains("<cutlass_");
    is_tiled_product || is_xmma || is_from_cutlass || starts_with_any(name, &OTHER_PREFIXES)
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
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
