"""distinct_kernels.py FOLDER: writes a program with 104 kernels that all differ, in four long files.

benches/distinct.ncu-repz is its report. The kernels are model-written, in the styles of public matrix products,
attention and stencils. To make the report again, on a GPU and in a folder named /src/distinct:

    nvcc -O3 -lineinfo -arch=native *.cu -o program
    ncu --clock-control none --set full --import-source yes -o full ./program
    scripts/strip-report.py full.ncu-rep distinct.ncu-rep && zstd -17 --long distinct.ncu-rep -o distinct.ncu-repz
"""

import itertools
import sys
from pathlib import Path
from string import Template

SGEMM = Template("""
// A block computes $BM by $BN elements of C, and a thread $TM by $TN of those.
__global__ void __launch_bounds__($BM * $BN / ($TM * $TN)) $name(const float* A, const float* B, float* C, int n) {
    constexpr int BM = $BM, BN = $BN, BK = $BK, TM = $TM, TN = $TN, THREADS = BM * BN / (TM * TN);
    __shared__ __align__(16) float As[BM * BK];
    __shared__ __align__(16) float Bs[BK * BN];
    const int column = threadIdx.x % (BN / TN), row = threadIdx.x / (BN / TN);
    A += blockIdx.y * BM * n;
    B += blockIdx.x * BN;
    float sums[TM][TN] = {}, a[TM], b[TN];
    for (int k0 = 0; k0 < n; k0 += BK) {
        for (int i = threadIdx.x; i < BM * BK; i += THREADS) {
            const int m = i / BK, k = i % BK;
            As[$a_index] = A[m * n + k0 + k];
        }
        for (int i = threadIdx.x; i < BK * BN; i += THREADS) {
            Bs[i / BN * BN + i % BN] = B[(k0 + i / BN) * n + i % BN];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < BK; k++) {
#pragma unroll
            for (int i = 0; i < TM; i++) {
                const int m = row * TM + i;
                a[i] = As[$a_index];
            }
#pragma unroll
            for (int j = 0; j < TN; j++) b[j] = Bs[k * BN + column * TN + j];
#pragma unroll
            for (int i = 0; i < TM; i++) {
#pragma unroll
                for (int j = 0; j < TN; j++) sums[i][j] += a[i] * b[j];
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < TM; i++) {
        for (int j = 0; j < TN; j++) {
            C[(blockIdx.y * BM + row * TM + i) * n + blockIdx.x * BN + column * TN + j] = sums[i][j];
        }
    }
}
void run_$name(float* a, float* b, float* c) {
    $name<<<dim3(2048 / $BN, 2048 / $BM), $BM * $BN / ($TM * $TN)>>>(a, b, c, 2048);
}
""")

WMMA = Template("""
// Eight warps compute $BM by $BN elements of C on the tensor cores.
__global__ void __launch_bounds__(256) $name(const half* A, const half* B, float* C, int n) {
    using namespace nvcuda::wmma;
    constexpr int BM = $BM, BN = $BN, BK = $BK, PAD = $PAD, DOWN = BM / 32, ACROSS = BN / 64;
    __shared__ __align__(32) half As[BM][BK + PAD];
    __shared__ __align__(32) half Bs[BK][BN + PAD];
    const int top = threadIdx.x / 128 * (BM / 2), left = threadIdx.x / 32 % 4 * (BN / 4);
    fragment<accumulator, 16, 16, 16, float> sums[DOWN][ACROSS];
    for (int i = 0; i < DOWN; i++) {
        for (int j = 0; j < ACROSS; j++) fill_fragment(sums[i][j], 0.0f);
    }
    for (int k0 = 0; k0 < n; k0 += BK) {
        for (int i = threadIdx.x * 8; i < BM * BK; i += 2048) {
            *(int4*)&As[i / BK][i % BK] = *(const int4*)&A[(blockIdx.y * BM + i / BK) * n + k0 + i % BK];
        }
        for (int i = threadIdx.x * 8; i < BK * BN; i += 2048) {
            *(int4*)&Bs[i / BN][i % BN] = *(const int4*)&B[(k0 + i / BN) * n + blockIdx.x * BN + i % BN];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < BK; k += 16) {
            fragment<matrix_a, 16, 16, 16, half, row_major> a[DOWN];
            fragment<matrix_b, 16, 16, 16, half, row_major> b[ACROSS];
            for (int i = 0; i < DOWN; i++) load_matrix_sync(a[i], &As[top + i * 16][k], BK + PAD);
            for (int j = 0; j < ACROSS; j++) load_matrix_sync(b[j], &Bs[k][left + j * 16], BN + PAD);
            for (int i = 0; i < DOWN; i++) {
                for (int j = 0; j < ACROSS; j++) mma_sync(sums[i][j], a[i], b[j], sums[i][j]);
            }
        }
        __syncthreads();
    }
    for (int i = 0; i < DOWN; i++) {
        for (int j = 0; j < ACROSS; j++) {
            float* corner = &C[(blockIdx.y * BM + top + i * 16) * n + blockIdx.x * BN + left + j * 16];
            store_matrix_sync(corner, sums[i][j], n, mem_row_major);
        }
    }
}
void run_$name(float* a, float* b, float* c) {
    $name<<<dim3(2048 / $BN, 2048 / $BM), 256>>>((half*)a, (half*)b, c, 2048);
}
""")

ATTENTION = Template("""
// Each thread takes one query. The head's size is an argument, and so sets the pitch.
__global__ void $name(const float* Q, const float* K, float* out, int length, int d) {
    constexpr int ROWS = $ROWS;
    extern __shared__ float memory[];
    float *queries = memory, *keys = memory + ROWS * d;
    const int t = threadIdx.x;
    for (int x = 0; x < d; x++) queries[t * d + x] = Q[(blockIdx.x * ROWS + t) * d + x];
    float highest = -1e30f, total = 0;
    for (int start = 0; start < length; start += ROWS) {
        for (int x = 0; x < d; x++) keys[t * d + x] = K[(start + t) * d + x];
        __syncthreads();
        for (int y = 0; y < ROWS; y++) {
            float score = 0;
#pragma unroll $UNROLL
            for (int x = 0; x < d; x++) score += queries[t * d + x] * keys[y * d + x];
            const float next = fmaxf(highest, score);
            total = total * __expf(highest - next) + __expf(score - next);
            highest = next;
        }
        __syncthreads();
    }
    out[blockIdx.x * ROWS + t] = highest + __logf(total);
}
void run_$name(float* a, float* b, float* c) {
    $name<<<512, $ROWS, 2 * $ROWS * $D * sizeof(float)>>>(a, b, c, 128, $D);
}
""")

STENCIL = Template("""
// A box filter of radius $R on tiles of $W by $H.
__global__ void $name(const float* in, float* out, int n) {
    constexpr int W = $W, H = $H, R = $R;
    __shared__ float tile[H + 2 * R][W + 2 * R];
    for (int y = threadIdx.y; y < H + 2 * R; y += H) {
        for (int x = threadIdx.x; x < W + 2 * R; x += W) {
            tile[y][x] = in[min(blockIdx.y * H + y, n - 1) * n + min(blockIdx.x * W + x, n - 1)];
        }
    }
    __syncthreads();
    float sum = 0;
#pragma unroll
    for (int y = 0; y <= 2 * R; y++) {
#pragma unroll
        for (int x = 0; x <= 2 * R; x++) sum += tile[threadIdx.y + y][threadIdx.x + x];
    }
    out[(blockIdx.y * H + threadIdx.y) * n + blockIdx.x * W + threadIdx.x] = sum;
}
void run_$name(float* a, float* b, float* c) {
    $name<<<dim3(2048 / $W, 2048 / $H), dim3($W, $H)>>>(a, c, 2048);
}
""")

FAMILIES = {
    "sgemm": (SGEMM, {"BM": [64, 128], "BN": [64, 128], "BK": [8, 16, 32], "TM": [8], "TN": [4, 8],
                      "a_index": ["m * BK + k", "k * BM + m"]}),
    "wmma": (WMMA, {"BM": [64, 128], "BN": [64, 128, 256], "BK": [16, 32], "PAD": [0, 8, 16]}),
    "attention": (ATTENTION, {"ROWS": [32, 64], "D": [32, 64], "UNROLL": [4, 8]}),
    "stencil": (STENCIL, {"W": [8, 16, 32], "H": [8, 16], "R": [1, 3]}),
}

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder, names = Path(sys.argv[1]), []
for family, (template, choices) in FAMILIES.items():
    kernels = []
    for number, values in enumerate(itertools.product(*choices.values())):
        names.append(f"{family}_{number}")
        kernels.append(template.substitute(dict(zip(choices, values, strict=True)), name=names[-1]))
    (folder / f"{family}.cu").write_text("#include <cuda_fp16.h>\n#include <mma.h>\n" + "".join(kernels))
(folder / "main.cu").write_text(
    "".join(f"void run_{name}(float*, float*, float*);\n" for name in names)
    + "int main() {\n    float* m[3];\n    for (auto& each : m) cudaMalloc(&each, 16 << 20);\n"
    + "".join(f"    run_{name}(m[0], m[1], m[2]);\n" for name in names)
    + "    return cudaDeviceSynchronize();\n}\n"
)
