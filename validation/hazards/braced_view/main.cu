#include "h.h"
// A view that reads a line of 1024 cells backwards. Every other block also writes its tile's end mirrored.
struct Reversed {
    const float* cells;
    __device__ float operator[](int i) const { return cells[1023 - i]; }
};
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    if (blockIdx.x % 2) {
        auto mirrored = Reversed{tile};
        out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = mirrored[ty * 32 + tx];
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
