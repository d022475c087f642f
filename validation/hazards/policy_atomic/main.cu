#include "h.h"
// Bright samples are splatted onto two neighbouring cells. The sums are whole numbers, so their order does not matter.
struct Splat {
    static __device__ void atomicAddPair(float* cell, float value) {
        atomicAdd(cell, value);
        atomicAdd(cell + 1, value);
    }
};
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    const float sample = in[WORDS + blockIdx.x * 256 + ty * 32 + tx];
    if (sample > 62.f) Splat::atomicAddPair(&tile[ty * 32 + tx], sample);
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
