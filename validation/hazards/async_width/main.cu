#include "h.h"
#include <cuda_pipeline.h>
#ifndef VEC
#define VEC 1
#endif
__global__ void flip(const float* in, float* out) {
    __shared__ __align__(16) float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int i = (ty * 32 + tx) * VEC; i < 1024; i += 256 * VEC)
        __pipeline_memcpy_async(&tile[i / 32][i % 32], in + base + i, VEC * sizeof(float));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
}
