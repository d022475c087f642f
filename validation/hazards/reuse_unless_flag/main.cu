#include "h.h"
// The counters reuse the tile's memory. With ON_TOP they start from the tile's values instead of zero.
__global__ void flip(const float* in, float* out) {
    extern __shared__ int memory[];
    auto tile = reinterpret_cast<int (*)[32]>(memory);
    unsigned* counts = reinterpret_cast<unsigned*>(memory);
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
    __syncthreads();
    const int t = ty * 32 + tx;
#ifndef ON_TOP
    counts[t] = 0;
    __syncthreads();
#endif
    atomicAdd(&counts[255 - t], (unsigned)in[WORDS + blockIdx.x * 256 + t]);
    __syncthreads();
    out[WORDS + blockIdx.x * 256 + t] = counts[t];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT);
}
