#include "h.h"
// Three taps around a column that the input gives. The cells form one long line, so column 0 has a left neighbour.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const int row = ty + 1, column = (int)in[WORDS + blockIdx.x * 256 + t] & 15;
    const float* p = tile + row * 32 + column - 1;
    const float left = *p++;
    const float middle = *p++;
    out[WORDS + blockIdx.x * 256 + t] = left + 2 * middle + *p;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
