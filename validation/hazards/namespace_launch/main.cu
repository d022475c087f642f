#include "h.h"
// The library launches its own kernel. A build for benchmarks also launches it directly.
namespace image {
constexpr int side = 32;
__global__ void flip(const float* in, float* out) {
    extern __shared__ float tile[];
    const int tx = threadIdx.x % side, ty = threadIdx.y, base = blockIdx.x * side * side;
    for (int r = ty; r < side; r += 8) tile[r * side + tx] = in[base + r * side + tx];
    __syncthreads();
    for (int r = ty; r < side; r += 8) out[base + r * side + tx] = tile[tx * side + r];
}
void transpose(const float* in, float* out) { flip<<<4096, dim3(32, 8), 4096>>>(in, out); }
}
int main() {
    for (Run r("profiled"); r.next();) image::transpose(IN, OUT);
#if BENCH_LEVEL >= 2
    for (Run r("small"); r.next();) image::flip<<<512, dim3(32, 8), 4096>>>(IN, OUT);
#endif
}
