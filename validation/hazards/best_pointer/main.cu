#include "h.h"
// Each thread keeps a pointer to the cell with the best score.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[1024];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < sizeof(tile) / sizeof(float); i += 256) tile[i] = in[base + i];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const float* best = nullptr;
    float top = -1;
#pragma unroll 1
    for (int k = 0; k < 4; k++) {
        const float score = in[WORDS + base + k * 256 + t];
        best = score <= top ? best : &tile[k * 33];
        top = fmaxf(top, score);
    }
    out[WORDS + blockIdx.x * 256 + t] = *best;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
