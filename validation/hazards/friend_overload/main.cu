#include "h.h"
// `fetch` has an overload for single cells, and a friend of Pair that reads a cell and the one below it.
__device__ void fetch(float& to, const float* from) { to = *from; }
struct Pair {
    float upper, lower;
    friend __device__ void fetch(Pair& to, const float* from) { to = {from[0], from[32]}; }
};
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    if (blockIdx.x % 2) {
        Pair pair;
        fetch(pair, &tile[ty * 32 + tx]);
        out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = pair.lower - pair.upper;
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
