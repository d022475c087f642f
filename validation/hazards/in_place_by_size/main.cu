#include "h.h"
// Small problems work in place. Large ones keep the input beside the result, and subtract it at the end.
__global__ void flip(const float* in, float* out, int total) {
    extern __shared__ float pool[];
    float* tile = pool;
    float* result = pool + (total > 5000000 ? 1024 : 0);
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    float held[4];
    for (int k = 0; k < 4; k++) held[k] = tile[tx * 32 + ty + 8 * k];
    __syncthreads();
    for (int k = 0; k < 4; k++) result[(ty + 8 * k) * 32 + tx] = held[k];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = 2 * result[(31 - r) * 32 + tx] - tile[r * 32 + tx];
}
void run(int total) { flip<<<total / 1024, dim3(32, 8), 8192>>>(IN, OUT, total); }
int main() {
    for (Run r("profiled"); r.next();) run(WORDS);
    for (Run r("large"); r.next();) run(getenv("TOTAL") ? atoi(getenv("TOTAL")) : 2 * WORDS);
}
