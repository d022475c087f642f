#include "h.h"
// Each thread compares its cell with one further on, at a distance that the input gives.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const int cell = ty * 32 + (t & 31), distance = (int)in[WORDS + blockIdx.x * 256 + t];
    out[WORDS + blockIdx.x * 256 + t] = tile[cell + distance] - tile[cell];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
