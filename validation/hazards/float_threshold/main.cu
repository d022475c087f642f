#include "h.h"
// A positive radius turns on a sum along the tile's anti-diagonals.
__global__ void flip(const float* in, float* out, float radius) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) {
        float x = tile[tx][r];
        if (radius > 0.25f)
            for (int k = 0; k < 8; k++) x = x * 0.5f + tile[tx][(r + k - tx) & 31];
        out[base + r * 32 + tx] = x;
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 0.f);
    for (Run r("other"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 1.5f);
}
