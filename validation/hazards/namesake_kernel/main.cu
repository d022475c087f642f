#include "h.h"
// Two kernels of one name. The one with a table of gains takes just the 48 KB that need no opt-in.
namespace plain {
__global__ void flip(const float* in, float* out) {
    extern __shared__ float tile[];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
}
}
namespace scaled {
__global__ void flip(const float* in, const float* table, float* out) {
    __shared__ float gains[4096];
    extern __shared__ float line[];
    const int t = threadIdx.y * 32 + threadIdx.x, base = blockIdx.x * 8192;
    for (int i = t; i < 4096; i += 256) gains[i] = table[i];
    for (int i = t; i < 8192; i += 256) line[i] = in[base + i];
    __syncthreads();
    for (int i = t; i < 8192; i += 256) out[base + i] = line[8191 - i] * gains[4095 - i % 4096];
}
}
int main() {
    for (Run r("profiled"); r.next();) plain::flip<<<4096, dim3(32, 8), 4096>>>(IN, OUT);
    for (Run r("gains"); r.next();) scaled::flip<<<512, dim3(32, 8), 32768>>>(IN, IN + WORDS, OUT);
}
