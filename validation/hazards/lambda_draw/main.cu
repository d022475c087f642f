#include "h.h"
// Each thread adds a few random cells of the tile. The generator is a lambda.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    unsigned state = (unsigned)in[WORDS + blockIdx.x * 256 + t] * 977u + t;
    auto draw = [&] {
        state = state * 1664525u + 1013904223u;
        return state >> 22;
    };
    float sum = 0;
    for (int k = 0; k < 2; k++) sum += tile[draw()];
    out[WORDS + blockIdx.x * 256 + t] = sum;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
