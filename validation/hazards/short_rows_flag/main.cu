#include "h.h"
// Rows of 16-bit samples. A build with 62 of them has no conflict.
#ifndef SAMPLES
#define SAMPLES 64
#endif
__global__ void filter(const float* in, float* out) {
    __shared__ short rows[64][SAMPLES];
    const int t = threadIdx.x, base = blockIdx.x * 1024;
    for (int r = 0; r < 64; r++)
        if (t < SAMPLES) rows[r][t] = (short)in[base + (r % 16) * 64 + t] + r;
    __syncthreads();
    float sum = 0;
#pragma unroll 2
    for (int k = 0; k < SAMPLES; k++) sum = sum * 0.5f + rows[t][k];
    out[blockIdx.x * 64 + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) filter<<<4096, 64>>>(IN, OUT);
}
