#include "h.h"
template <class Tile> __device__ void store_transposed(const Tile& from, float* out) {
    float* mine = out + blockIdx.x * (sizeof(Tile) / sizeof(float));
    for (int r = threadIdx.y; r < 32; r += 8) mine[r * 32 + threadIdx.x] = from[threadIdx.x][r];
}
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][32];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    store_transposed(tile, out);
}
int main() {
    for (Run r("profiled"); r.next();) {
        flip<<<4096, dim3(32, 8)>>>(IN, OUT);
    }
}
