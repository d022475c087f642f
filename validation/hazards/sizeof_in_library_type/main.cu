#include "h.h"
#include <cuda/std/array>
// The matrix in global memory is a list of rows as long as the tile's.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32][32];
    using Row = cuda::std::array<float, sizeof(tile[0]) / sizeof(float)>;
    const int tx = threadIdx.x, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    Row* rows = reinterpret_cast<Row*>(out);
    for (int r = ty; r < 32; r += 8) rows[blockIdx.x * 32 + r][tx] = tile[tx][r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
