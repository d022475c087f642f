#pragma once
namespace sums {
constexpr int per_block = 1024;
int blocks_for(int count);
#ifdef __CUDACC__
__global__ void tree(const float* in, float* out) {
    __shared__ float part[1024];
    const int t = threadIdx.x, base = blockIdx.x * per_block;
    part[t] = in[base + t];
    part[t + 512] = in[base + t + 512];
    for (int step = 1; step < 1024; step *= 2) {
        __syncthreads();
        const int i = 2 * step * t;
        if (i < 1024) part[i] += part[i + step];
    }
    __syncthreads();
    out[base + t] = part[t];
}
#endif
}
