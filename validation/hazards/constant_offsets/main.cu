#include "h.h"
struct Offsets { int weights, tile, sums; };
__constant__ Offsets offsets;
__global__ void flip(const float* in, float* out) {
    extern __shared__ float pool[];
    float* weights = pool + offsets.weights;
    float* tile = pool + offsets.tile;
    float* sums = pool + offsets.sums;
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) {
        weights[r * 32 + tx] = in[r * 32 + tx];
        tile[r * 32 + tx] = in[base + r * 32 + tx];
    }
    __syncthreads();
    for (int r = ty; r < 32; r += 8) sums[r * 32 + tx] = tile[tx * 32 + r] * weights[(31 - r) * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = sums[(31 - r) * 32 + tx];
}
int main() {
    const Offsets first = {0, 1024, 2048}, second = {2048, 0, 1024};
    cudaMemcpyToSymbol(offsets, &first, sizeof first);
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 3 * 4096>>>(IN, OUT);
    cudaMemcpyToSymbol(offsets, &second, sizeof second);
    for (Run r("reordered"); r.next();) flip<<<4096, dim3(32, 8), 3 * 4096>>>(IN, OUT);
}
