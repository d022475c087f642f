#include "h.h"
// After the transpose, each thread looks for a bright element in its rows, and reports the one below it.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const float* hit = nullptr;
    for (int r = ty; r < 31; r += 8) {
        hit = &tile[r * 32 + tx];
        if (*hit > 40.0f) break;
        hit = nullptr;
    }
    if (hit) out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = hit[32];
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
}
