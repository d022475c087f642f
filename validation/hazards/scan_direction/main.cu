#include "h.h"
// Each thread adds up to four cells from its own on. A backward scan goes on into the row before.
__global__ void flip(const float* in, float* out, int step, int first_scanned) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    if (blockIdx.x < first_scanned) return;
    float sum = 0;
    for (int c = tx, taps = 0; c < 32 && taps < 4; c += step, taps++) sum += tile[(ty + 1) * 32 + c];
    out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 1, 64);
    for (Run r("backwards"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, -1, 64);
}
