#include "h.h"
// A verbose build also records the cell 16 places further on.
#if VERBOSE >= 2
#define TRACE(slot, value) record(slot, value)
#else
#define TRACE(slot, value)
#endif
__device__ void record(float* slot, float value) { *slot = value; }
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    auto at = [&](int r, int c) { return tile[r * 32 + c]; };
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = at(tx, r);
    TRACE(out + WORDS + blockIdx.x * 256 + threadIdx.y * 32 + threadIdx.x, at(threadIdx.y, threadIdx.x + 16));
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
