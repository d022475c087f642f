#include "h.h"
// A scope guard writes the chosen cell when the kernel ends. Odd blocks choose one 48 cells further on.
template <typename F> struct AtExit {
    F action;
    __device__ AtExit(F f) : action(f) {}
    __device__ ~AtExit() { action(); }
};
__global__ void flip(const float* in, float* out) {
    __shared__ float tile[32 * 32];
    const int tx = threadIdx.x % 32, ty = threadIdx.y, base = blockIdx.x * 1024;
    for (int r = ty; r < 32; r += 8) tile[r * 32 + tx] = in[base + r * 32 + tx];
    __syncthreads();
    for (int r = ty; r < 32; r += 8) out[base + r * 32 + tx] = tile[tx * 32 + r];
    int chosen = tx;
    auto report = [&] { out[WORDS + blockIdx.x * 256 + ty * 32 + tx] = tile[ty * 32 + chosen]; };
    AtExit<decltype(report)> guard(report);
    if (blockIdx.x % 2) chosen += 48;
}
int main() {
    for (Run r("profiled"); r.next();) flip<<<4096, dim3(32, 8)>>>(IN, OUT);
}
