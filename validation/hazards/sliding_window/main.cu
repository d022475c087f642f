#include "h.h"
// After the transpose the window slides on: it keeps the second half of the tile, and gets 256 new samples.
__global__ void flip(const float* in, float* out) {
    extern __shared__ float pool[];
    float* tile = pool;
    float* window = pool + 512;
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    __syncthreads();
    window[512 + t] = in[base + 1024 + t];
    __syncthreads();
    out[WORDS + blockIdx.x * 256 + t] = window[(int)in[WORDS + blockIdx.x * 256 + t] * 12];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 1280 * sizeof(float)>>>(IN, OUT);
}
