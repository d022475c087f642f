#include "h.h"
__constant__ int STEPS[4] = {-1, 1, -32, 32};
// Each inner cell adds the neighbour that its own value points to. The cells form one long line, row after row.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) {
        float x = tile[tx * 32 + r];
        if (r > 0 && r < 31) {
            const unsigned column = threadIdx.x + STEPS[(int)x & 3];
            x += tile[r * 32 + column];
        }
        out[base + r * 32 + tx] = x;
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
