#include "h.h"
// The kernel has a reach of its own, and odd blocks use the file's, which is longer.
constexpr int reach = 24;
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    constexpr int reach = 8;
    float sum = tile[ty * 32 + tx / 2 + reach];
    if (blockIdx.x % 2) sum += tile[ty * 32 + tx / 2 + ::reach];
    out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
