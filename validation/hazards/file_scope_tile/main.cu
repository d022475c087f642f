#include "h.h"
__shared__ __align__(16) float stage[32][32];
__device__ float* stage_row(int r) { return stage[r]; }
__global__ void flip(const float* in, float* out) {
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) stage_row(r)[tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = stage_row(tx)[r];
}
__global__ void upside_down(const float4* in, float4* out) {
    const int r = threadIdx.x / 8, c = threadIdx.x % 8, i = blockIdx.x * 256 + threadIdx.x;
    reinterpret_cast<float4*>(stage_row(r))[c] = in[i];
    __syncthreads();
    out[i] = reinterpret_cast<float4*>(stage_row(31 - r))[c];
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
    for (Run r("second_kernel"); r.next();) {
        upside_down<<<4096, 256>>>((const float4*)IN, (float4*)OUT);
    }
}
