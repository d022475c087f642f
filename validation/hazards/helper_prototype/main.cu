#include "h.h"
__device__ void fetch(float tile[][32], const float* from);
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    fetch(tile, in + base);
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
__device__ void fetch(float tile[][32], const float* from) {
    for (int r = threadIdx.y; r < 32; r += 8) tile[r][threadIdx.x] = from[r * 32 + threadIdx.x];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
