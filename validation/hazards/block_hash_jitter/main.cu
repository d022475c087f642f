#include "h.h"
// Each block samples its inner rows with a jitter of -4 to 3 cells, from a hash of its number.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const int hash = blockIdx.x * 2654435761u;
    const int jitter = hash >> 29;
    out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = tile[(ty + 1) * 32 + tx + jitter] * (8 - abs(jitter));
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
