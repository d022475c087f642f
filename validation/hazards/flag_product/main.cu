#include "h.h"
// The build may give the width as a product, as in -DCOLS=2*32.
#ifndef COLS
#define COLS 32
#endif
static_assert((COLS) % 32 == 0, "rows are whole warps");
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * COLS];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 32 * COLS;
    for (int i = ty * 32 + tx; i < 32 * COLS; i += 256) tile[i] = in[base + i];
    __syncthreads();
    for (int c = ty; c < COLS; c += 8) out[base + c * 32 + tx] = tile[tx * COLS + c];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
