#include "h.h"
// Each thread starts at a cell that depends on the block, and then probes its own row until it meets a dark cell.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    int slot = tx + blockIdx.x % 64, probes = 0;
    float sum = 0, seen;
    do {
        seen = tile[ty * 32 + slot];
        sum += seen;
    } while ((slot = (slot + 1) & 31) != 0 && seen > 48 && ++probes < 4);
    out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
