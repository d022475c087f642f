#include "h.h"
// Transposes a tile, and adds a nearest-neighbour sample of each row at a coordinate in [0, 1).
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    const float u = in[WORDS + blockIdx.x] / 64.0f;
    for (int r = ty; r < 32; r += 8) {
        const float sample = tile[r * 32 + (int)(u * 32)];
        out[base + r * 32 + tx] = tile[tx * 32 + r] + sample;
    }
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
}
