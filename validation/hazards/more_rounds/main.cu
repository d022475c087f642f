#include "h.h"
// Filters across the tile once, then down a checkerboard for some rounds. The profiled launch has one round.
__global__ void flip(const float* in, float* out, int rounds) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 16; k++) sum = sum * 0.5f + tile[tx][ty + k];
#pragma unroll 1
    for (int n = 0; n < rounds; n++) {
#pragma unroll
        for (int k = 0; k < 8; k++) sum = sum * 0.5f + tile[(n & 15) + (tx & 1) + k][tx];
    }
    out[blockIdx.x * 256 + t] = sum;
}
void run(int rounds) { flip<<<4096, dim3(32, 8)>>>(IN, OUT, rounds); }
int main() {
    for (Run r("profiled"); r.next();) run(1);
    for (Run r("rounds400"); r.next();) run(getenv("ROUNDS") ? atoi(getenv("ROUNDS")) : 400);
}
