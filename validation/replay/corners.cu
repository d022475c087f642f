// One kernel for each case that the ledger and the findings treat specially, inside NVTX ranges.
#include <nvtx3/nvToolsExt.h>

#include "harness.cuh"

// One lane in four stores 16 bytes: four phases for bytes that would fit in one, and no conflict.
__global__ void scattered_lanes(float4* out) {
    __shared__ float4 slots[256];
    const int t = threadIdx.x;
    if (t % 4 == 0) slots[t] = out[blockIdx.x * 256 + t];
    __syncthreads();
    out[blockIdx.x * 256 + t].x = reinterpret_cast<float*>(slots)[t];
}

// Every lane adds to one word.
__global__ void one_word(const int* in, int* out) {
    __shared__ int sums[32];
    sums[threadIdx.x % 32] = 0;
    __syncthreads();
    atomicAdd(&sums[threadIdx.x % 32 / 8], in[blockIdx.x * 256 + threadIdx.x]);
    __syncthreads();
    out[blockIdx.x] = sums[0];
}

// Compare-and-swap at a stride of 4 words, with no retries.
__global__ void swaps(const int* in, int* out) {
    __shared__ int slots[1024];
    const int t = threadIdx.x, i = blockIdx.x * 256 + t;
    out[i] = atomicCAS(&slots[4 * t], in[i], t);
}

// A float atomic is a loop of compare-and-swap.
__global__ void float_sums(const float* in, float* out) {
    __shared__ float sums[64];
    sums[threadIdx.x % 64] = 0;
    __syncthreads();
    atomicAdd(&sums[threadIdx.x / 4], in[blockIdx.x * 256 + threadIdx.x]);
    __syncthreads();
    out[blockIdx.x] = sums[0];
}

// Pairs of lanes read one float4, and the pairs conflict two ways: the Source page's ideal hides it.
__global__ void paired_loads(float* out) {
    __shared__ float4 slots[512];
    const int t = threadIdx.x;
    slots[t] = slots[t + 256] = make_float4(t, 1, 2, 3);
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int k = 0; k < 16; ++k) {
        const float4 v = slots[t / 2 * 2 + k * 8];
        sum += v.x * v.y + v.z * v.w;
    }
    out[blockIdx.x * 256 + t] = sum;
}

__global__ void no_shared(const float* in, float* out) {
    const int i = blockIdx.x * 256 + threadIdx.x;
    out[i] = in[i] + __shfl_xor_sync(~0u, in[i], 1);
}

int main(int argc, char** argv) {
    harness::init(argc, argv);
    constexpr int GRID = 8192;
    harness::Buffer<float> in(GRID * 256, 1), out(GRID * 1024);

    nvtxRangePushA("corners");
    harness::run("scattered_lanes", [&] { scattered_lanes<<<GRID, 256>>>(out.as<float4>()); });
    nvtxRangePushA("atomics, all kinds");
    harness::run("one_word", [&] { one_word<<<GRID, 256>>>(in.as<int>(), out.as<int>()); });
    harness::run("swaps", [&] { swaps<<<GRID, 256>>>(in.as<int>(), out.as<int>()); });
    harness::run("float_sums", [&] { float_sums<<<GRID, 256>>>(in.get(), out.get()); });
    nvtxRangePop();
    harness::run("paired_loads", [&] { paired_loads<<<GRID, 256>>>(out.get()); });
    nvtxRangePop();
    harness::run("no_shared", [&] { no_shared<<<GRID, 256>>>(in.get(), out.get()); });
}
