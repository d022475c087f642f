#include "h.h"
// The planner, which is plain C++, links to this.
extern const int TILE_COLUMNS = 32;
int count_tiles(int words, int rows);
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][TILE_COLUMNS];
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<count_tiles(WORDS, 32), dim3(32, 8)>>>(IN, OUT);
}
