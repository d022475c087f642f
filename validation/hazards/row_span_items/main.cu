#include "h.h"
#ifndef ITEMS
#define ITEMS 1
#endif
// Each warp loads ITEMS rows at a time, and each lane ITEMS neighbouring elements of them.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][32];
    const int lane = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty * ITEMS; r < 32; r += 8 * ITEMS) {
        float* rows = &tile[r][0];
        for (int k = 0; k < ITEMS; k++) rows[lane * ITEMS + k] = in[base + r * 32 + lane * ITEMS + k];
    }
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + lane] = tile[lane][r];
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
}
