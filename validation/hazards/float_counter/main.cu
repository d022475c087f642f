#include "h.h"
// Marches along the tile in steps of a half, from a start that the input gives.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[1024];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < sizeof(tile) / sizeof(float); i += 256) tile[i] = in[base + i];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    float sum = 0;
    for (float u = in[WORDS + blockIdx.x * 256 + t] / 129; u < 1; u += 0.5f) sum += tile[(int)(u * 1024)];
    out[WORDS + blockIdx.x * 256 + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
