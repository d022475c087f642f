#include "h.h"
#ifndef TAPS
#define TAPS 4
#endif
// Blocks of 1024 threads can have 64 registers each.
__global__ void flip(const float* in, float* out, int rounds) {
    __shared__ float tile[32][64];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * (sizeof(tile) / sizeof(float));
    float sums[TAPS] = {};
#pragma unroll 1
    for (int n = 0; n < rounds; n++) {
        for (int c = tx; c < 64; c += 32) tile[ty][c] = in[base + n * 2048 + ty * 64 + c];
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TAPS; k++) sums[k] = sums[k] * 0.5f + tile[tx][ty + k];
        __syncthreads();
    }
    float x = 0;
#pragma unroll
    for (int k = 0; k < TAPS; k++) x = x * 0.5f + sums[k];
    out[base + ty * 32 + tx] = x;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<1024, dim3(32, 32)>>>(IN, OUT, 2);
}
