#include "h.h"
// Only the device pass sees the helpers that use intrinsics.
#ifdef __CUDA_ARCH__
__device__ void fetch(float (&tile)[32][32], const float* from) {
    for (int r = threadIdx.y; r < 32; r += 8) tile[r][threadIdx.x] = __ldg(from + r * 32 + threadIdx.x);
}
#endif
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * (sizeof(tile) / sizeof(tile[0][0]));
#ifdef __CUDA_ARCH__
    fetch(tile, in + base);
#endif
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
