#include "h.h"
// At quality 2, the cell that a thread samples is moved on by up to 15 cells.
__device__ void dither(int& position, unsigned seed) { position += seed * 2654435761u >> 28; }
#if QUALITY >= 2
#define DITHER(position) dither(position, threadIdx.x)
#else
#define DITHER(position)
#endif
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    int position = tx;
    DITHER(position);
    out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = tile[ty * 32 + position];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
