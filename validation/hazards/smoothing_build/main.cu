#include "h.h"
// With SMOOTH, most of the time goes to reading whole rows, which the compiler does 16 bytes at a time.
__global__ void flip(const float* in, float* out) {
    __shared__ __align__(16) float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) {
        float x = tile[tx][r];
#ifdef SMOOTH
#pragma unroll 1
        for (int n = 0; n < 16; n++) {
            const float* row = tile[(r + n) & 31];
#pragma unroll
            for (int k = 0; k < 32; k++) x = x * 0.5f + row[k];
        }
#endif
        out[base + r * 32 + tx] = x;
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
