#include "h.h"
// With statistics, a helper has 44 KB of its own, and the launch then takes just the 48 KB that need no opt-in.
#if STATS >= 2
__device__ void tally(float value, float* out) {
    __shared__ int bins[11264];
    const int t = threadIdx.y * 32 + threadIdx.x;
    for (int i = t; i < 11264; i += 256) bins[i] = 0;
    __syncthreads();
    atomicAdd(&bins[int(value) * 176 + t % 176], 1);
    __syncthreads();
    out[WORDS + blockIdx.x * 256 + t] = bins[t * 44];
}
#endif
__global__ void flip(const float* in, float* out) {
    extern __shared__ float tile[];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
#if STATS >= 2
    tally(in[base + ty * 32 + tx], out);
#endif
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT);
}
