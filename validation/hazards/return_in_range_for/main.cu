#include "h.h"
__constant__ int JUMPS[3] = {40, 20, 5};
// The longest jump that a cell's energy pays for.
__device__ int jump_for(float energy) {
    for (int jump : JUMPS)
        if (energy >= jump) return jump;
    return 0;
}
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x & 31, ty = threadIdx.x >> 5, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) {
        float x = tile[tx * 32 + r];
        if (r < 29) x += tile[r * 32 + tx + jump_for(x)];
        out[base + r * 32 + tx] = x;
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, 256>>>(IN, OUT);
}
