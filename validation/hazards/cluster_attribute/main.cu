#include "h.h"
// The size of the clusters is set through the kernel's attributes.
__global__ void flip(const float* in, float* out) {
    extern __shared__ float pool[];
    float* tile = pool;
    float* gains = pool + 1024;
    const int tx = threadIdx.x % 32, ty = threadIdx.y % 8, base = blockIdx.x * 1024;
    if (ty == 0) gains[tx] = in[WORDS + tx];
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r] * gains[tx];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 4224>>>(IN, OUT);
    cudaFuncSetAttribute(flip, cudaFuncAttributeRequiredClusterWidth, 2);
    cudaFuncSetAttribute(flip, cudaFuncAttributeRequiredClusterHeight, 1);
    cudaFuncSetAttribute(flip, cudaFuncAttributeRequiredClusterDepth, 1);
    for (Run r("clusters"); r.next();) flip<<<4096, dim3(32, 8), 4224>>>(IN, OUT);
}
