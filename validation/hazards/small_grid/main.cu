#include "h.h"
// Each block filters across the tile once, then takes its share of the jobs. Both launches have only constants.
__global__ void flip(const float* in, float* out, int jobs) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 16; k++) sum = sum * 0.5f + tile[tx][ty + k];
#pragma unroll 1
    for (int job = blockIdx.x; job < jobs; job += gridDim.x) {
#pragma unroll
        for (int k = 0; k < 8; k++) sum = sum * 0.5f + tile[(job & 15) + (tx & 1) + k][tx];
    }
    out[blockIdx.x * 256 + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 4096);
    for (Run r("persistent"); r.next();) flip<<<396, dim3(32, 8)>>>(IN, OUT, 160000);
}
