#include "h.h"
// Skips N records of 8 cells, unrolled by recursion. Odd blocks have a header of four records.
template <int N> __device__ void skip_records(int& position) {
    position += 8;
    if constexpr (N > 1) skip_records<N - 1>(position);
}
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    int position = tx % 8;
    if (blockIdx.x % 2) skip_records<4>(position);
    out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = tile[ty * 32 + position];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
