#include "h.h"
#ifndef SWEEPS
#define SWEEPS 1
#endif
// The tile lives through all sweeps. Each sweep trades partial sums through the words that follow it.
__global__ void flip(const float* in, float* out) {
    extern __shared__ float pool[];
    auto tile = reinterpret_cast<float (*)[32]>(pool);
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    const int t = ty * 32 + tx;
    float x = 0;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        for (int r = ty; r < 32; r += 8) x = x * 0.5f + tile[tx][r];
        __syncthreads();
        float* partial = pool + 1024;
        partial[t] = x;
        __syncthreads();
        x += partial[255 - t];
        __syncthreads();
    }
    out[blockIdx.x * 256 + t] = x;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 5120>>>(IN, OUT);
}
