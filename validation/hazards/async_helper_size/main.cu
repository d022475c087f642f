#include "h.h"
#include <cuda/pipeline>
// In odd blocks one thread replaces two neighbouring cells. They are aligned as floats only.
template <typename T> __device__ constexpr size_t bytes_of(int count) { return count * sizeof(T); }
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    if (blockIdx.x % 2 && tx == 0 && ty == 0) {
        const int at = blockIdx.x % 1000;
        auto pipe = cuda::make_pipeline();
        pipe.producer_acquire();
        cuda::memcpy_async(&tile[at], in + WORDS + base, bytes_of<float>(2), pipe);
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
