#include "h.h"
#ifndef AHEAD
#define AHEAD 0
#endif
// The first samples of the next block follow this block's, so that a filter can look ahead into them.
__global__ void filter(const float* in, float* out) {
    extern __shared__ float pool[];
    float* samples = pool;
    float* next = pool + 1024;
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    for (int i = t; i < 1024; i += 64) samples[i] = in[base + i];
    next[t] = in[base + 1024 + t];
    __syncthreads();
    float level = next[63 - t];
    for (int k = 0; k < 16; k++) level = level * 0.5f + samples[t * 16 + k];
    for (int i = t; i < 1024; i += 64) out[base + i] = level + samples[i + AHEAD];
}
int main() {
    for (Run r("profiled"); r.next();) filter<<<4096, 64, 4352>>>(IN, OUT);
}
