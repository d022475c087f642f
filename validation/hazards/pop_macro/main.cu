#include "h.h"
#define SPAN 64
// This helper has a SPAN of its own, and puts the outer one back.
#pragma push_macro("SPAN")
#undef SPAN
#define SPAN 16
__device__ float coarse(float x) { return floorf(x / SPAN); }
#pragma pop_macro("SPAN")
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const unsigned key = (unsigned)in[WORDS + blockIdx.x * 256 + t];
    out[WORDS + blockIdx.x * 256 + t] = coarse(tile[ty * 32 + key % SPAN] * 16);
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
