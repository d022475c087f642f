#include "h.h"
__device__ void copy_row(float* to, const float* from, int lane) { to[lane] = from[lane]; }
struct Wide {
    static __device__ void copy_row(float* to, const float* from, int lane) {
        if (lane < 8) reinterpret_cast<float4*>(to)[lane] = reinterpret_cast<const float4*>(from)[lane];
    }
};
__global__ void flip(const float* in, float* out) {
    __shared__ __align__(16) float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) {
#ifdef ALIGNED_INPUT
        Wide::copy_row(tile[r], in + base + r * 32, tx);
#else
        copy_row(tile[r], in + base + r * 32, tx);
#endif
    }
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
}
