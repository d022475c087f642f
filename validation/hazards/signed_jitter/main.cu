#include "h.h"
// The tile lies just before the next samples, so a negative jitter reaches back into its last row.
__global__ void flip(const float* in, float* out) {
    extern __shared__ float pool[];
    float* tile = pool;
    float* next = pool + 1024;
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < 288; i += 256) next[i] = in[base + 1024 + i];
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const int jitter = (int)in[WORDS + blockIdx.x * 256 + t] - 32;
    out[WORDS + blockIdx.x * 256 + t] = next[t + jitter];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 1312 * sizeof(float)>>>(IN, OUT);
}
