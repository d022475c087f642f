#include "h.h"
// The dynamic memory is aligned as for TMA, so the static memory before it is rounded up to 1 KB.
__global__ void flip(const float* in, float* out, int words) {
    __shared__ float tile[32][32];
    extern __shared__ __align__(1024) float table[];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < words; i += 256) table[i] = i;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
    out[WORDS + blockIdx.x * 256 + t] = table[words - 1 - t];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8), 256 * sizeof(float)>>>(IN, OUT, 256);
    for (Run r("large"); r.next();) flip<<<4096, dim3(32, 8), 11100 * sizeof(float)>>>(IN, OUT, 11100);
}
