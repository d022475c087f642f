#include "h.h"
#include <cuda/std/array>
// The instance with 3072 bins takes just the 48 KB that need no opt-in.
template <int BINS> __global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][32];
    __shared__ cuda::std::array<float, BINS> bins;
    extern __shared__ float table[];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int i = ty * 32 + tx; i < BINS; i += 256) bins[i] = 2 * i;
    for (int i = ty * 32 + tx; i < 8192; i += 256) table[i] = i;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r] + bins[BINS - 1 - r] + table[8191 - r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<512><<<4096, dim3(32, 8), 32768>>>(IN, OUT);
    for (Run r("other"); r.next();) flip<3072><<<4096, dim3(32, 8), 32768>>>(IN, OUT);
}
