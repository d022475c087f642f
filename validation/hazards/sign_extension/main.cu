#include "h.h"
// The top four bits of a word are a signed step. The cells form one long line, and a step to the right stops at the end of the row.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    const unsigned word = __float2uint_rn(in[WORDS + blockIdx.x * 256 + t] * 67108864.f);
    const int step = (int)word >> 28;
    const int row = ty + 1, column = min(tx + step, 31);
    out[WORDS + blockIdx.x * 256 + t] = tile[row * 32 + column];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
