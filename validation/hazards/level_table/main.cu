#include "h.h"
// Level 0 of a pyramid stays in global memory, and level 1 is in shared memory.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[1024];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < sizeof(tile) / sizeof(float); i += 256) tile[i] = in[base + i];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const float* levels[2];
    levels[0] = in + WORDS + base;
    levels[1] = tile;
    float sum = 0;
#pragma unroll
    for (int level = 0; level < 2; level++) sum = sum * 0.5f + levels[level][t];
    out[WORDS + blockIdx.x * 256 + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
