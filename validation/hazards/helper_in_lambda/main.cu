#include "h.h"
// One accessor serves the tile and, in a lambda, a matrix in global memory.
__device__ float cell(const float* matrix, int r, int c) { return matrix[r * 32 + c]; }
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = cell(tile, tx, r);
    auto bias = [&](int c) {
        const int taps[] = {1, 4, 9};
        float sum = 0;
        for (int tap : taps) sum += cell(in + WORDS, tap, c);
        return sum;
    };
    out[WORDS + blockIdx.x * 256 + t] = bias(tx);
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
