#include "h.h"
#include <cuda/pipeline>
// One thread overwrites two neighbouring cells, at a place that the input gives. They are aligned as floats only.
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[1024];
    const int tx = threadIdx.x, ty = threadIdx.y, t = ty * 32 + tx, base = blockIdx.x * 1024;
    for (int i = t; i < sizeof(tile) / sizeof(float); i += 256) tile[i] = in[base + i];
    __syncthreads();
    if (t == 0) {
        auto pipe = cuda::make_pipeline();
        pipe.producer_acquire();
        cuda::memcpy_async(&tile[(int)in[WORDS + blockIdx.x] * 15], in + WORDS + base, 2 * sizeof(float), pipe);
        pipe.producer_commit();
        pipe.consumer_wait();
        pipe.consumer_release();
    }
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
