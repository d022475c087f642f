#include "h.h"
// The type of the load is deduced from the destination. With a gain, odd blocks add sums of four neighbours, in rows that the input picks.
template <typename V = float> __device__ void load(V& to, const float* from) { to = *reinterpret_cast<const V*>(from); }
__global__ void flip(const float* in, float* out, float gain) {
    __shared__ __align__(16) float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    if (gain > 0.5f && blockIdx.x % 2) {
        const int picked = int(in[WORDS + blockIdx.x * 256 + ty * 32 + tx]) & 31;
        float4 v;
        load(v, &tile[picked * 32 + tx % 8 * 4]);
        out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = gain * (v.x + v.y + v.z + v.w);
    }
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 0.f);
    for (Run r("gain"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT, 1.f);
}
