#include "h.h"
// The accessor returns a reference. With a positive gain, each thread also adds up four neighbours in a row that the input picks.
template <typename Rows> __device__ decltype(auto) cell(Rows* rows, int r, int c) { return rows[r][c]; }
__global__ void flip(const float* in, float* out, float gain) {
    __shared__ __align__(16) float tile[32][32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r][tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx][r];
    if (gain > 0.5f) {
        const int picked = int(in[WORDS + blockIdx.x * 256 + ty * 32 + tx]) & 31;
        const float4 v = *reinterpret_cast<const float4*>(&cell(tile, picked, tx % 8 * 4));
        out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = gain * (v.x + v.y + v.z + v.w);
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 0.f);
    for (Run r("gain"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 1.f);
}
